"""Losses for a dense map as `DenseDecoder` describes it.

No shape depends on the data and nothing is read back, so a step can run as one CUDA graph.
"""

import torch
from torch import Tensor
from torch.nn import functional as F

from uav_domain_experts.networks.base import Targets, loss_divisor

_REACH_CELLS = 2
_CELLS_PER_OBJECT = 7
_BOX_WEIGHT = 2.5
_TINY = 1e-9


def overlaps(a: Tensor, b: Tensor) -> tuple[Tensor, Tensor]:
    """IoU and generalised IoU of paired xyxy boxes."""
    inner = (torch.minimum(a[..., 2:], b[..., 2:]) - torch.maximum(a[..., :2], b[..., :2])).relu()
    outer = torch.maximum(a[..., 2:], b[..., 2:]) - torch.minimum(a[..., :2], b[..., :2])
    shared = _area(inner)
    union = _area(a[..., 2:] - a[..., :2]) + _area(b[..., 2:] - b[..., :2]) - shared
    iou = shared / union.clamp(min=_TINY)
    return iou, iou - 1 + union / _area(outer).clamp(min=_TINY)


def _area(sides: Tensor) -> Tensor:
    return sides[..., 0] * sides[..., 1]


def _quality_focal(logits: Tensor, wanted: Tensor) -> Tensor:
    entropy = F.binary_cross_entropy_with_logits(logits, wanted, reduction="none")
    return entropy * (logits.sigmoid() - wanted).square()


def dense_loss(predictions: Tensor, targets: Targets, stride: int) -> Tensor:
    """Quality focal loss and GIoU, with task-aligned assignment among the cells near each box."""
    batch, channels, rows, columns = predictions.shape
    logits, offsets = torch.split(predictions.flatten(2), [channels - 4, 4], dim=1)
    logits = logits.flatten(1)
    cells, centres, eligible = _nearby_cells(targets, rows, columns, stride)
    slots = (targets.class_ids[..., None] * (rows * columns) + cells).flatten(1)

    picked = offsets.gather(2, cells.view(batch, 1, -1).expand(-1, 4, -1))
    boxes = picked.transpose(1, 2).reshape(*cells.shape, 4) + centres.repeat(1, 1, 1, 2)
    iou, giou = overlaps(boxes, targets.xyxy[:, :, None])
    with torch.no_grad():
        scores = logits.gather(1, slots).view_as(cells).sigmoid()
        quality = _assign(scores, iou, cells, eligible, rows * columns)
        wanted = torch.zeros_like(logits).scatter_reduce(1, slots, quality.flatten(1), "amax")
        ignored = _ignored_cells(targets, rows, columns, stride).repeat(1, channels - 4)
        counted = (wanted > 0) | ~ignored

    class_loss = (_quality_focal(logits, wanted) * counted).sum()
    box_loss = ((1 - giou) * quality).sum()
    return (class_loss + _BOX_WEIGHT * box_loss) / loss_divisor(quality.sum())


def _nearby_cells(
    targets: Targets, rows: int, columns: int, stride: int
) -> tuple[Tensor, Tensor, Tensor]:
    """For each box, the cells round its centre: their indices, centres, and which may answer."""
    low, high = targets.xyxy[:, :, None, :2], targets.xyxy[:, :, None, 2:]
    middle = (low + high) / 2
    steps = torch.arange(-_REACH_CELLS, _REACH_CELLS + 1, device=middle.device)
    around = torch.stack(torch.meshgrid(steps, steps, indexing="xy"), dim=-1).view(-1, 2)
    position = (middle / stride).floor().long() + around
    centres = (position + 0.5) * stride
    near = ((centres - middle).abs() <= ((high - low) / 2).clamp(min=stride)).all(dim=-1)
    x, y = position.unbind(dim=-1)
    on_map = (x >= 0) & (x < columns) & (y >= 0) & (y < rows)
    return (y * columns + x) * on_map, centres, near & on_map & targets.is_object[..., None]


def _assign(scores: Tensor, iou: Tensor, cells: Tensor, eligible: Tensor, count: int) -> Tensor:
    """The score that each nearby cell should give its box: zero for the cells not chosen."""
    alignment = (scores.sqrt() * iou.pow(4)).clamp(min=_TINY) * eligible
    cutoff = alignment.topk(_CELLS_PER_OBJECT, dim=-1).values[..., -1:]
    claim = (iou + _TINY) * (eligible & (alignment >= cutoff))
    # A cell that several boxes want goes to the one that it already fits best.
    best = claim.new_zeros(len(claim), count)
    best.scatter_reduce_(1, cells.flatten(1), claim.flatten(1), "amax")
    won = (claim > 0) & (claim >= best.gather(1, cells.flatten(1)).view_as(claim))
    alignment = alignment * won
    ceiling = (iou * won).amax(dim=-1, keepdim=True)
    return alignment / alignment.amax(dim=-1, keepdim=True).clamp(min=_TINY) * ceiling


def _ignored_cells(targets: Targets, rows: int, columns: int, stride: int) -> Tensor:
    """(batch, cells): which cells touch a region to ignore."""

    def touched(count: int, axis: int) -> Tensor:
        starts = torch.arange(count, device=targets.xyxy.device) * stride
        low, high = targets.xyxy[..., axis, None], targets.xyxy[..., axis + 2, None]
        return ((starts + stride > low) & (starts < high) & targets.is_ignored[..., None]).float()

    return (touched(rows, 1).transpose(1, 2) @ touched(columns, 0)).flatten(1) > 0


def imitation_loss(predictions: Tensor, taught: Tensor) -> Tensor:
    """The same two losses, with a teacher's scores and boxes in place of the labels."""
    wanted = taught[:, :-4].sigmoid()
    weight = wanted.amax(dim=1).square()
    _, giou = overlaps(predictions[:, -4:].movedim(1, -1), taught[:, -4:].movedim(1, -1))
    class_loss = _quality_focal(predictions[:, :-4], wanted).sum()
    box_loss = ((1 - giou) * weight).sum()
    return (class_loss + _BOX_WEIGHT * box_loss) / loss_divisor(weight.sum())
