"""Making scenes that no flight saw out of rendered crops, on the training device.

A few flights show each class on only a few kinds of ground, and a network would learn the ground.
No shape depends on the data, so all of it can be part of a CUDA graph.
"""

import torch
from torch import Tensor
from torch.nn import functional as F

from uav_domain_experts.networks.base import Targets
from uav_domain_experts.training.crops import Crops
from uav_domain_experts.training.recipe import Augmentation

_GROUND_PX = 32
"""Brightness that varies more slowly than this belongs to the ground."""
_FADED_CONTRAST = (0.35, 1.2)
_MIXED_WEIGHT = (0.35, 0.65)
_LIKE_RANGE, _LIKE_PITCH_DEG, _LIKE_LIGHT = 0.15, 15.0, 1.4
"""Differences between two views that count alike: in log range, in pitch, and in being night."""


def restaged(image: Tensor, crops: Crops, settings: Augmentation) -> tuple[Tensor, Targets]:
    """The images, in 0..255, and what is then to be found in them."""
    draws, targets = crops.staging[:, :, None, None, None].unbind(1), crops.targets
    if settings.faded_share:
        change = _between(_FADED_CONTRAST, draws[1]) - 1
        image = _faded(image, targets, (draws[0] < settings.faded_share) * change)
    if settings.pasted_share or settings.mixed_share:
        pasted, mixed = draws[2] > 1 - settings.pasted_share, draws[2] < settings.mixed_share
        weight = _between(_MIXED_WEIGHT, draws[3])
        image, targets = _joined(image, targets, _partners(crops), pasted, mixed, weight)
    return image.clamp(0, 255), targets


def _between(ends: tuple[float, float], draw: Tensor) -> Tensor:
    return ends[0] + (ends[1] - ends[0]) * draw


def _faded(image: Tensor, targets: Targets, change: Tensor) -> Tensor:
    """By day an object may be hardly warmer than the ground."""
    inside = _mask(targets.xyxy, targets.is_object | targets.is_ignored, image, 4, 8)
    open_share = _blurred(1 - inside, _GROUND_PX)
    ground = _blurred(image * (1 - inside), _GROUND_PX) / open_share.clamp(min=0.02)
    return image + inside * (open_share > 0.02) * (image - ground) * change


def _partners(crops: Crops) -> Tensor:
    """For each crop, that of another frame which has the most similar view."""
    altitude_m, pitch_deg, night = crops.true_flight.unbind(1)
    range_m = altitude_m.clamp(min=1) / torch.sin(torch.deg2rad(pitch_deg.clamp(min=5)))
    view = torch.stack(
        [range_m.log() / _LIKE_RANGE, pitch_deg / _LIKE_PITCH_DEG, night / _LIKE_LIGHT], dim=1
    )
    same_frame = crops.frames[:, None] == crops.frames
    return ((view[:, None] - view).square().sum(dim=2) + 1e4 * same_frame).argmin(dim=1)


def _joined(
    image: Tensor, own: Targets, partners: Tensor, pasted: Tensor, mixed: Tensor, weight: Tensor
) -> tuple[Tensor, Targets]:
    """A `pasted` crop gets its partner's objects behind its own, and a `mixed` one all of it."""
    other, theirs = image[partners], Targets(*(part[partners] for part in own))
    in_front = _mask(own.xyxy, own.is_object | own.is_ignored, image, 1, 3)
    # Bare ground is pasted too, where a third crop has objects, so that a seam gives nothing away.
    patches = _mask(theirs.xyxy, theirs.is_object | theirs.is_ignored, image, 3, 4)
    patches += _mask(own.xyxy.roll(1, 0), own.is_object.roll(1, 0), image, 3, 4)
    levelled = other + _blurred(image - other, _GROUND_PX)
    with_patches = torch.lerp(image, levelled, patches.clamp(max=1) * (1 - in_front))

    mean = image.mean(dim=(1, 2, 3), keepdim=True)
    overlaid = torch.lerp(image - mean, other - mean[partners], weight)
    overlaid = mean + overlaid / torch.hypot(weight, 1 - weight)  # Keeps the contrast.

    x, y = ((theirs.xyxy[..., :2] + theirs.xyxy[..., 2:]) / 2).long().unbind(dim=2)
    side = image.shape[3]
    middles = y.clamp(0, side - 1) * side + x.clamp(0, side - 1)
    hidden = pasted.view(-1, 1) & (in_front.flatten(1).gather(1, middles) > 0.5)
    used = (pasted | mixed).view(-1, 1)
    theirs = theirs._replace(
        is_object=used & theirs.is_object & ~hidden,
        is_ignored=used & (theirs.is_ignored | (theirs.is_object & hidden)),
    )
    return (
        torch.where(mixed, overlaid, torch.where(pasted, with_patches, image)),
        Targets(*(torch.cat(pair, dim=1) for pair in zip(own, theirs, strict=True))),
    )


def _mask(xyxy: Tensor, chosen: Tensor, like: Tensor, margin_px: float, soft_px: float) -> Tensor:
    """1 in the chosen boxes and a margin round them, and then falling to 0."""
    pixels = torch.arange(like.shape[3], device=like.device) + 0.5
    depths = (
        torch.minimum(pixels - xyxy[..., axis, None], xyxy[..., axis + 2, None] - pixels)
        for axis in (0, 1)
    )
    across, down = (((depth + margin_px) / soft_px + 1).clamp(0, 1) for depth in depths)
    return ((down * chosen[..., None]).transpose(1, 2) @ across).clamp(max=1)[:, None]


def _blurred(image: Tensor, size_px: int) -> Tensor:
    coarse = F.avg_pool2d(F.avg_pool2d(image, size_px // 2), 3, 1, 1, count_include_pad=False)
    return F.interpolate(coarse, size=image.shape[2:], mode="bilinear")
