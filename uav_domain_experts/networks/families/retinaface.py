"""RetinaFace (Deng et al., 2020) on MobileNet-0.25, as Drone LAMS trains it: boxes only."""

import math
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torchvision.ops import box_iou, sigmoid_focal_loss

from uav_domain_experts.core.tensors import AnchorsDecoder
from uav_domain_experts.networks.base import Network, Targets, loss_divisor
from uav_domain_experts.networks.dense_loss import overlaps
from uav_domain_experts.networks.inputs import Modulation, Normalise

_STAGE_WIDTHS = ((8, 16), (16, 32, 32), (32, 64, 64), (64, *[128] * 6), (128, 256, 256))
_LEVEL_WIDTHS = (64, 128, 256)
_HEAD_WIDTH = 64
_ANCHOR_SIDES = {8: (16, 32), 16: (64, 128), 32: (256, 512)}  # By stride.
_ANCHORS_PER_CELL = 2
_SHIFT_UNIT, _GROWTH_UNIT, _MAX_LOG_GROWTH = 0.1, 0.2, 5.0
_MATCH_IOU, _BEST_MATCH_IOU = 0.35, 0.2
_FIRST_SCORE = 0.01


def _conv(
    inputs: int, outputs: int, kernel: int = 3, stride: int = 1, groups: int = 1
) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, groups=groups, bias=False),
        nn.BatchNorm2d(outputs),
        nn.LeakyReLU(0.1, inplace=True),
    )


def _stage(widths: tuple[int, ...], stride: int) -> nn.Sequential:
    """Depthwise separable convolutions, of which the first has the stride."""
    stage = nn.Sequential()
    for inputs, outputs in pairwise(widths):
        stage.append(_conv(inputs, inputs, stride=1 if len(stage) else stride, groups=inputs))
        stage.append(_conv(inputs, outputs, kernel=1))
    return stage


class Context(nn.Module):
    """SSH's context module: fields of 3, 5 and 7 cells, side by side."""

    def __init__(self) -> None:
        super().__init__()
        narrow = _HEAD_WIDTH // 4
        self.near, self.narrow = _conv(_HEAD_WIDTH, 2 * narrow), _conv(_HEAD_WIDTH, narrow)
        self.middle = _conv(narrow, narrow)
        self.far = nn.Sequential(_conv(narrow, narrow), _conv(narrow, narrow))

    def forward(self, x: Tensor) -> Tensor:
        narrow = self.narrow(x)
        return torch.cat([self.near(x), self.middle(narrow), self.far(narrow)], dim=1)


class Head(nn.Module):
    """The feature pyramid, and on each level a context module and the two outputs."""

    def __init__(self, class_count: int) -> None:
        super().__init__()
        self.modulation = Modulation(_LEVEL_WIDTHS)
        self.lateral = nn.ModuleList(_conv(width, _HEAD_WIDTH, 1) for width in _LEVEL_WIDTHS)
        self.merge = nn.ModuleList(_conv(_HEAD_WIDTH, _HEAD_WIDTH) for _ in _LEVEL_WIDTHS[1:])
        self.context = nn.ModuleList(Context() for _ in _LEVEL_WIDTHS)
        first_logit = math.log(_FIRST_SCORE / (1 - _FIRST_SCORE))
        self.classes = nn.ModuleList(_output(class_count, first_logit) for _ in _LEVEL_WIDTHS)
        self.boxes = nn.ModuleList(_output(4, 0.0) for _ in _LEVEL_WIDTHS)

    def forward(self, features: list[Tensor], flight: Tensor) -> tuple[Tensor, Tensor]:
        """Class logits and box codes, as (batch, anchors, columns)."""
        levels = _each(self.lateral, self.modulation.applied(features, flight))
        for index in reversed(range(len(self.merge))):
            coarse = F.interpolate(levels[index + 1], scale_factor=2.0)
            levels[index] = self.merge[index](levels[index] + coarse)
        levels = _each(self.context, levels)
        return _rows(_each(self.classes, levels)), _rows(_each(self.boxes, levels))


def _output(columns: int, bias: float) -> nn.Conv2d:
    layer = nn.Conv2d(_HEAD_WIDTH, _ANCHORS_PER_CELL * columns, 1)
    nn.init.normal_(layer.weight, std=0.01)
    layer.bias = nn.Parameter(torch.full((layer.out_channels,), bias))
    return layer


def _each(layers: nn.ModuleList, levels: list[Tensor]) -> list[Tensor]:
    return [layer(x) for layer, x in zip(layers, levels, strict=True)]


def _rows(levels: list[Tensor]) -> Tensor:
    columns = levels[0].shape[1] // _ANCHORS_PER_CELL
    rows = [x.movedim(1, -1).reshape(len(x), -1, columns) for x in levels]
    return torch.cat(rows, dim=1).float()


def _anchors(features: list[Tensor]) -> tuple[Tensor, Tensor]:
    """The centres (anchors, 2) and sides (anchors, 1) of the square anchors, in the rows' order."""
    levels = []
    for level, (stride, sides) in zip(features, _ANCHOR_SIDES.items(), strict=True):
        ys, xs = ((torch.arange(n, device=level.device) + 0.5) * stride for n in level.shape[2:])
        # Made on the device, since a CUDA graph cannot hold an upload.
        lengths = torch.cat([xs.new_full((1,), side) for side in sides])
        y, x, side = torch.meshgrid(ys, xs, lengths, indexing="ij")
        levels.append(torch.stack([x, y, side], dim=-1).view(-1, 3))
    anchors = torch.cat(levels)
    return anchors[:, :2], anchors[:, 2:]


def _decoded(codes: Tensor, centres: Tensor, sides: Tensor) -> Tensor:
    middle = centres + codes[..., :2] * (_SHIFT_UNIT * sides)
    half = (codes[..., 2:] * _GROWTH_UNIT).clamp(max=_MAX_LOG_GROWTH).exp() * (sides / 2)
    return torch.cat([middle - half, middle + half], dim=-1)


def _matched(xyxy: Tensor, anchors: Tensor) -> tuple[Tensor, Tensor]:
    """The anchors that answer for a box, and which. Each box gets its best one, if that is near."""
    if not len(xyxy):
        nothing = torch.zeros(0, dtype=torch.long, device=anchors.device)
        return nothing, nothing
    iou = box_iou(xyxy, anchors)
    is_best = (iou == iou.amax(dim=1, keepdim=True)) & (iou >= _BEST_MATCH_IOU)
    claim, boxes = (iou + is_best).max(dim=0)
    (rows,) = (claim >= _MATCH_IOU).nonzero(as_tuple=True)
    return rows, boxes[rows]


class RetinaFace(Network):
    variants = ("mobilenet-0.25",)
    learning_rate = 4e-3
    head_inputs = 3
    class_layers = ("head.classes.",)
    decoder = AnchorsDecoder(activation="sigmoid", nms_iou=0.4)

    def __init__(self, variant: str, class_count: int, channels: int, pretrained: bool) -> None:
        super().__init__(variant, class_count, channels, pretrained)
        first, *later = _STAGE_WIDTHS
        stem = nn.Sequential(Normalise(), _conv(channels, first[0], stride=2), _stage(first, 1))
        self.stages = nn.ModuleList([stem, *(_stage(widths, 2) for widths in later)])
        self.head = Head(class_count)

    def predict(self, features: list[Tensor], flight: Tensor) -> dict[str, Tensor]:
        logits, codes = self.head(features, flight)
        return {"boxes": _decoded(codes, *_anchors(features)), "scores": logits}

    def loss(
        self,
        features: list[Tensor],
        flight: Tensor,
        targets: Targets,
        taught: dict[str, Tensor] | None = None,
    ) -> Tensor:
        """Focal loss on every anchor, and generalised IoU on those that match a box."""
        logits, codes = self.head(features, flight)
        centres, sides = _anchors(features)
        anchors = torch.cat([centres - sides / 2, centres + sides / 2], dim=1)
        wanted, wanted_xyxy = torch.zeros_like(logits), torch.zeros_like(codes)
        for image in range(len(flight)):
            xyxy, class_ids = targets.objects(image)
            rows, boxes = _matched(xyxy, anchors)
            wanted[image, rows, class_ids[boxes]] = 1.0
            wanted_xyxy[image, rows] = xyxy[boxes]
        positive = wanted.any(dim=-1)
        excused = torch.stack([targets.excuses(image, anchors) for image in range(len(flight))])
        class_loss = sigmoid_focal_loss(logits, wanted).sum(dim=-1) * (positive | ~excused)
        _, giou = overlaps(_decoded(codes, centres, sides)[positive], wanted_xyxy[positive])
        total: Tensor = (class_loss.sum() + (1 - giou).sum()) / loss_divisor(positive.sum())
        return total


NETWORK = RetinaFace
