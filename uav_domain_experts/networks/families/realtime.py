"""The real-time family: a dense detector at stride 8, conditioned on the flight state."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

import timm
import torch
from timm.models.byobnet import RepVggBlock
from timm.utils.model import reparameterize_model
from torch import Tensor, nn
from torch.nn import functional as F

from uav_domain_experts.core.tensors import DenseDecoder
from uav_domain_experts.networks.base import Network, Targets
from uav_domain_experts.networks.dense_loss import dense_loss, imitation_loss
from uav_domain_experts.networks.inputs import Modulation, Normalise
from uav_domain_experts.networks.narrowing import narrow

STRIDE = 8
_INITIAL_SCORE = 0.01
_INITIAL_SIDE_PX = 24.0


@dataclass(frozen=True)
class Size:
    """`backbone` names a timm MobileNet, or gives RepVGG (width, depth) at strides 8, 16 and 32.

    The head works at `fine_width` at stride 8 and `coarse_width` beyond it, through mixers whose
    layers have the widths given. `narrowed` gives some of a MobileNet's layers fewer outputs.
    """

    backbone: str | tuple[tuple[int, int], ...]
    fine_width: int
    coarse_width: int
    fine_mixer: tuple[int, ...]
    coarse_mixer: tuple[int, ...]
    narrowed: Mapping[str, int] = field(default_factory=dict)


_MOBILENET = "mobilenetv4_conv_small.e2400_r224_in1k"
_MEDIUM_WIDTHS = {
    "conv_stem": 16,
    "blocks.1.0.conv": 48,
    "blocks.2.0.pw_exp.conv": 112,
    **{f"blocks.2.{block}.pw_exp.conv": 96 for block in range(1, 5)},
    "blocks.2.5.pw_exp.conv": 160,
    "blocks.3.0.pw_exp.conv": 192,
    **{f"blocks.3.{block}.pw_exp.conv": 128 for block in range(1, 6)},
}
SIZES = {
    "small": Size(((32, 2), (64, 3), (96, 4)), 32, 48, (32,), (48,)),
    "medium": Size(_MOBILENET, 64, 96, (48, 32), (48, 48), _MEDIUM_WIDTHS),
    "large": Size(_MOBILENET, 64, 96, (64, 64), (96, 96)),
}


def _conv(inputs: int, outputs: int, kernel: int = 1, stride: int = 1) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, kernel, stride, (kernel - stride) // 2, bias=False),
        nn.BatchNorm2d(outputs),
        nn.ReLU(inplace=True),
    )


def _blocks(inputs: int, outputs: int, depth: int, stride: int = 1) -> nn.Sequential:
    """Blocks that train with three branches, and fly as one plain 3x3 convolution each."""
    rest = (RepVggBlock(outputs, outputs) for _ in range(depth - 1))
    return nn.Sequential(RepVggBlock(inputs, outputs, stride=stride), *rest)


def _mixer(size: Size, *widths: int) -> nn.Sequential:
    """A narrowed network has no branches, since it starts from a wider one's plain layers."""
    return nn.Sequential(
        *(_conv(*pair, 3) if size.narrowed else RepVggBlock(*pair) for pair in pairwise(widths))
    )


def _backbone(size: Size, channels: int, pretrained: bool) -> tuple[list[nn.Module], list[int]]:
    """Four stages, at strides 4 to 32, and the widths of the last three."""
    if isinstance(size.backbone, str):
        net: Any = timm.create_model(
            size.backbone, pretrained=pretrained, in_chans=channels, features_only=True
        )
        narrow(net, size.narrowed)
        first = nn.Sequential(Normalise(), net.conv_stem, net.bn1, net.act1, net.blocks[0])
        widths = [
            [m for m in stage.modules() if isinstance(m, nn.Conv2d)][-1].out_channels
            for stage in net.blocks[1:4]
        ]
        return [first, *net.blocks[1:4]], widths
    # Going straight to stride 4 spares the largest feature map, which would cost the most.
    widths = [16, *(width for width, _ in size.backbone)]
    stages: list[nn.Module] = [nn.Sequential(Normalise(), _conv(channels, widths[0], 6, 4))]
    for inputs, (width, depth) in zip(widths, size.backbone, strict=False):
        stages.append(_blocks(inputs, width, depth, stride=2))
    return stages, widths[1:]


class Head(nn.Module):
    """A top-down neck whose inputs the flight state scales and shifts."""

    def __init__(self, widths: list[int], size: Size, class_count: int) -> None:
        super().__init__()
        fine, coarse = size.fine_width, size.coarse_width
        self.class_count = class_count
        self.laterals = nn.ModuleList(map(_conv, widths, (fine, coarse, coarse)))
        self.modulation = Modulation((fine, coarse, coarse))
        self.coarse_mixer = nn.Sequential(
            _mixer(size, coarse, *size.coarse_mixer), _conv(size.coarse_mixer[-1], fine)
        )
        self.fine_mixer = _mixer(size, fine, *size.fine_mixer)
        self.output = nn.Conv2d(size.fine_mixer[-1], class_count + 4, 1)
        for tensor in self.output.parameters():
            nn.init.normal_(tensor, std=0.01)
        assert self.output.bias is not None
        nn.init.constant_(self.output.bias[:class_count], math.log(_INITIAL_SCORE))

    def forward(self, features: list[Tensor], flight: Tensor) -> Tensor:
        narrowed = [lateral(x) for lateral, x in zip(self.laterals, features, strict=True)]
        s8, s16, s32 = self.modulation.applied(narrowed, flight)
        x = self.coarse_mixer(s16 + _doubled(s32))
        x = self.fine_mixer(s8 + _doubled(x))
        with torch.autocast(x.device.type, enabled=False):
            logits, shift, log_size = self.output(x.float()).split([self.class_count, 2, 2], dim=1)
            centre = shift * STRIDE
            half = log_size.clamp(max=5).exp() * (_INITIAL_SIDE_PX / 2)
            return torch.cat([logits, centre - half, centre + half], dim=1)


def _doubled(x: Tensor) -> Tensor:
    with torch.autocast(x.device.type, enabled=False):  # Autocast would widen it to float32.
        return F.interpolate(x, scale_factor=2.0)


class Realtime(Network):
    variants = tuple(SIZES)
    learning_rate = 3e-3
    capturable = True
    teachable = True
    head_inputs = 3
    class_layers = ("head.output.",)
    decoder: DenseDecoder = DenseDecoder(stride=STRIDE, nms_iou=0.5, voting=True)

    def __init__(self, variant: str, class_count: int, channels: int, pretrained: bool) -> None:
        super().__init__(variant, class_count, channels, pretrained)
        stages, widths = _backbone(SIZES[variant], channels, pretrained)
        self.stages = nn.ModuleList(stages)
        self.head = Head(widths, SIZES[variant], class_count)

    def predict(self, features: list[Tensor], flight: Tensor) -> dict[str, Tensor]:
        return {self.decoder.tensor: self.head(features, flight)}

    def loss(
        self,
        features: list[Tensor],
        flight: Tensor,
        targets: Targets,
        taught: dict[str, Tensor] | None = None,
    ) -> Tensor:
        predictions = self.head(features, flight)
        loss = dense_loss(predictions, targets, STRIDE)
        if taught is not None:
            loss = loss + imitation_loss(predictions, taught[self.decoder.tensor])
        return loss

    def for_export(self) -> Network:
        fused: Network = reparameterize_model(super().for_export(), inplace=True)  # type: ignore[assignment]
        return fused.eval()


NETWORK = Realtime
