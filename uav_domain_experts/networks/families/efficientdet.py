"""EfficientDet (Tan et al., 2020), with the network, anchors and losses of `effdet`."""

import functools

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from uav_domain_experts.core.tensors import AnchorsDecoder
from uav_domain_experts.networks.base import Network, Targets, loss_divisor
from uav_domain_experts.networks.inputs import Modulation, Normalise
from uav_domain_experts.networks.torchscript import scripting_optional

with scripting_optional():
    from effdet import EfficientDet, get_efficientdet_config
    from effdet.anchors import AnchorLabeler, Anchors, decode_box_outputs
    from effdet.efficientdet import Interpolate2d
    from effdet.loss import DetectionLoss

_CONFIG = get_efficientdet_config("efficientdet_d0")
_ANCHOR_STRIDES = 2.0  # Half of COCO's: seen from the air, most objects are under 32 pixels.
_MATCH_IOU = 0.4  # Anchors this small overlap little: at COCO's 0.5, a fifth of objects match none.
_MAX_LOG_GROWTH = 5.0
_BACKGROUND, _IGNORED = -1, -2


@functools.cache  # Never evicted: a CUDA graph in flight keeps their address.
def _anchors(height: int, width: int, device: torch.device) -> Anchors:
    levels = _CONFIG.min_level, _CONFIG.max_level
    shapes = _CONFIG.num_scales, _CONFIG.aspect_ratios, _ANCHOR_STRIDES
    return Anchors(*levels, *shapes, (height, width)).to(device)


def _levelled(x: Tensor) -> Tensor:
    """Each cell's channels at unit size.

    An unusual image opens the backbone's excitation gates, and its maps grow tenfold or more.
    A batch's statistics hide that in training. In flight it would saturate every score.
    """
    return F.layer_norm(x.movedim(1, -1), x.shape[1:2]).movedim(-1, 1)


class Head(nn.Module):
    """The BiFPN and the two prediction nets."""

    def __init__(self, whole: EfficientDet) -> None:
        super().__init__()
        self.fpn, self.class_net, self.box_net = whole.fpn, whole.class_net, whole.box_net
        self.modulation = Modulation(whole.backbone.feature_info.channels())
        for module in self.fpn.modules():
            if isinstance(module, Interpolate2d):  # Built for one image size, and crops differ.
                module.size, module.scale_factor = None, 2.0

    def forward(
        self, features: list[Tensor], flight: Tensor
    ) -> tuple[list[Tensor], list[Tensor], Anchors]:
        """Each level's class logits and box codes, and the anchors that they refer to."""
        rows, columns = features[-1].shape[2:]
        down, across = -rows % 4, -columns % 4  # The two levels above stride 32 must halve evenly.
        maps = self.modulation.applied([_levelled(x) for x in features], flight)
        if down or across:
            steps = zip(maps, (4, 2, 1), strict=True)
            maps = [F.pad(x, (0, across * step, 0, down * step)) for x, step in steps]
        levels = self.fpn(maps)
        anchors = _anchors((rows + down) * 32, (columns + across) * 32, features[0].device)
        return self.class_net(levels), self.box_net(levels), anchors


def _rows(levels: list[Tensor], columns: int) -> Tensor:
    """(batch, anchors, columns), in the anchors' order."""
    return torch.cat([x.movedim(1, -1).reshape(len(x), -1, columns) for x in levels], dim=1)


class EfficientDetD0(Network):
    variants = ("d0",)
    learning_rate = 2e-3
    head_inputs = 3
    class_layers = ("head.class_net.predict.conv_pw.",)
    decoder = AnchorsDecoder(activation="sigmoid", multi_label=True, nms_iou=0.5)

    def __init__(self, variant: str, class_count: int, channels: int, pretrained: bool) -> None:
        super().__init__(variant, class_count, channels, pretrained)
        config = _CONFIG.copy()
        config.num_classes = class_count
        config.backbone_args.in_chans = channels
        config.norm_kwargs.momentum = 0.1  # The usual 0.01 lags behind a short run's weights.
        whole = EfficientDet(config, pretrained_backbone=pretrained)
        net = whole.backbone
        first = nn.Sequential(Normalise(), net.conv_stem, net.bn1, net.blocks[0])
        later = (nn.Sequential(*net.blocks[start : start + 2]) for start in (3, 5))
        self.stages = nn.ModuleList([first, net.blocks[1], net.blocks[2], *later])
        self.head = Head(whole)
        self.criterion = DetectionLoss(config)

    def predict(self, features: list[Tensor], flight: Tensor) -> dict[str, Tensor]:
        logits, codes, anchors = self.head(features, flight)
        rows = _rows(codes, 4).float().clamp(max=_MAX_LOG_GROWTH)
        boxes = [decode_box_outputs(each, anchors.boxes, output_xyxy=True) for each in rows]
        return {"boxes": torch.stack(boxes), "scores": _rows(logits, self.class_count).float()}

    def loss(
        self,
        features: list[Tensor],
        flight: Tensor,
        targets: Targets,
        taught: dict[str, Tensor] | None = None,
    ) -> Tensor:
        logits, codes, anchors = self.head(features, flight)
        images = range(len(flight))
        objects = [targets.objects(row) for row in images]
        labeler = AnchorLabeler(anchors, self.class_count, _MATCH_IOU)
        classes, wanted_codes, positives = labeler.batch_label_anchors(
            [_swapped(xyxy) for xyxy, _ in objects],
            [class_ids + 1 for _, class_ids in objects],
            filter_valid=False,
        )
        excused = torch.stack([targets.excuses(row, _swapped(anchors.boxes)) for row in images])
        masks = torch.split(excused, [level[0].numel() for level in classes], dim=1)
        for level, mask in zip(classes, masks, strict=True):
            level.masked_fill_((level == _BACKGROUND) & mask.reshape(level.shape), _IGNORED)
        # The criterion divides by one more than the count that it is given.
        count = loss_divisor(positives.sum()) - 1
        total: Tensor = self.criterion(logits, codes, classes, wanted_codes, count)[0]
        return total


def _swapped(boxes: Tensor) -> Tensor:
    """Between our xyxy and the library's yxyx."""
    return boxes.view(-1, 2, 2).flip(-1).view(-1, 4)


NETWORK = EfficientDetD0
