"""Cutting planned crops out of frames and varying their tone, on the training device."""

import torch
from torch import Tensor
from torch.nn import functional as F

from uav_domain_experts.training.crops import Crops

_GAMMA = 0.7
_CONTRAST = 0.6
_BRIGHTNESS = 0.2
_SHARPNESS = 1.2
_NOISE = 0.03


def render(frames: Tensor, crops: Crops, pad_level: int, noise: Tensor) -> Tensor:
    """Float images in 0..255 from uint8 `frames`. `noise` is a unit normal field of their shape."""
    image = _sample(frames, crops, pad_level) / 255
    image = torch.where(crops.transposed[:, None, None, None], image.transpose(2, 3), image)
    image = torch.where(crops.inverted[:, None, None, None], 1 - image, image)
    gamma, contrast, brightness, sharpness, grain = crops.tone[:, :, None, None, None].unbind(1)
    image = torch.lerp(image, _smoothed(image), (sharpness * _SHARPNESS).clamp(max=1)).clamp(0, 1)
    image = image ** torch.exp(gamma * _GAMMA)
    mean = image.mean(dim=(1, 2, 3), keepdim=True)
    gain = torch.exp(contrast * _CONTRAST)
    image = torch.addcmul(mean * (1 - gain) + brightness * _BRIGHTNESS, image, gain)
    return torch.addcmul(image, noise, grain.relu() * _NOISE).clamp(0, 1) * 255


def _smoothed(image: Tensor) -> Tensor:
    """The mean of 3x3 pixels. On a CPU this is nine times as fast as `avg_pool2d`."""
    x = F.pad(image, (1, 1, 1, 1), mode="replicate")
    x = x[..., :-2] + x[..., 1:-1] + x[..., 2:]
    return (x[..., :-2, :] + x[..., 1:-1, :] + x[..., 2:, :]) / 9


def _sample(frames: Tensor, crops: Crops, pad_level: int) -> Tensor:
    """Bilinear sampling that reads only the rows it needs, however large the frames are."""
    _, channels, height, width = frames.shape
    xs, ys = crops.xs[:, None, None, :], crops.ys[:, None, :, None]
    planes = crops.frames[:, None] * channels + torch.arange(channels, device=frames.device)

    def along_rows(down: int) -> Tensor:
        y = (crops.ys.floor().long() + down).clamp(0, height - 1)
        picked = (planes[:, :, None] * height + y[:, None]).flatten()
        rows = frames.view(-1, width).index_select(0, picked).view(*planes.shape, -1, width)
        columns = ((xs.floor().long() + across).clamp(0, width - 1) for across in (0, 1))
        left, right = (rows.gather(3, x.expand(*rows.shape[:3], -1)).float() for x in columns)
        return torch.lerp(left, right, xs - xs.floor())

    inside = ((xs >= -0.5) & (xs <= width - 0.5)) & ((ys >= -0.5) & (ys <= height - 0.5))
    return torch.where(inside, torch.lerp(along_rows(0), along_rows(1), ys - ys.floor()), pad_level)
