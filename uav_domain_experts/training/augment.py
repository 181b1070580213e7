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
    smooth = F.avg_pool2d(image, 3, stride=1, padding=1, count_include_pad=False)
    image = torch.lerp(image, smooth, (sharpness * _SHARPNESS).clamp(max=1)).clamp(0, 1)
    image = image ** torch.exp(gamma * _GAMMA)
    mean = image.mean(dim=(1, 2, 3), keepdim=True)
    gain = torch.exp(contrast * _CONTRAST)
    image = torch.addcmul(mean * (1 - gain) + brightness * _BRIGHTNESS, image, gain)
    return torch.addcmul(image, noise, grain.relu() * _NOISE).clamp(0, 1) * 255


def _sample(frames: Tensor, crops: Crops, pad_level: int) -> Tensor:
    """Bilinear sampling that reads only the pixels it needs, however large the frames are."""
    _, channels, height, width = frames.shape
    xs, ys = crops.xs[:, None, None, :], crops.ys[:, None, :, None]
    frame = crops.frames[:, None, None, None]
    channel = torch.arange(channels, device=frames.device)[None, :, None, None]

    def at(down: int, across: int) -> Tensor:
        y = (ys.floor().long() + down).clamp(0, height - 1)
        x = (xs.floor().long() + across).clamp(0, width - 1)
        return frames[frame, channel, y, x].float()

    upper, lower = (torch.lerp(at(down, 0), at(down, 1), xs - xs.floor()) for down in (0, 1))
    inside = ((xs >= -0.5) & (xs <= width - 0.5)) & ((ys >= -0.5) & (ys <= height - 0.5))
    return torch.where(inside, torch.lerp(upper, lower, ys - ys.floor()), pad_level)
