"""Faster R-CNN from torchvision's parts, on a ResNet or ResNeXt, with or without an FPN.

The pyramid has no P6, as in DE-FPN. Without a pyramid, the last stage is dilated to stride 16.
Proposals and pooling are written here, with fixed counts, so that they export to plain ONNX.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import timm
import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torchvision.models.detection.anchor_utils import AnchorGenerator
from torchvision.models.detection.faster_rcnn import FastRCNNPredictor, TwoMLPHead
from torchvision.models.detection.roi_heads import RoIHeads
from torchvision.models.detection.rpn import (
    RegionProposalNetwork,
    RPNHead,
    concat_box_prediction_layers,
)
from torchvision.ops import FeaturePyramidNetwork, clip_boxes_to_image, nms, roi_align

from uav_domain_experts.core.tensors import AnchorsDecoder
from uav_domain_experts.networks.base import Network, Targets
from uav_domain_experts.networks.inputs import Modulation, Normalise

_BACKBONES = {
    "resnet18": ("resnet18.a1_in1k", 96),
    "resnet50": ("resnet50.a1_in1k", 256),
    "resnet101": ("resnet101.a1_in1k", 256),
    "resnext101": ("resnext101_64x4d.c1_in1k", 256),
}
"""timm's name, and the width of the maps that the head makes."""

_ANCHOR_SIDES_PX = (16, 32, 64, 128)
_ANCHOR_RATIOS = (0.5, 1.0, 2.0)
_CANDIDATES = 3000
_PROPOSALS = 600
_PROPOSAL_IOU = 0.7
_POOLED_SIDE = 7
_FINEST_LEVEL_UNDER_PX = 112


class Pooler(nn.Module):
    """RoIAlign from the level that suits each box. Stacked into one map, they need one call."""

    def __init__(self, strides: Sequence[int]) -> None:
        super().__init__()
        self.strides = strides

    def forward(
        self, maps: Mapping[str, Tensor], proposals: list[Tensor], sizes: object = None
    ) -> Tensor:
        width = maps["0"].shape[3]
        strips = [F.pad(x, (0, width - x.shape[3], 0, 1)) for x in maps.values()]
        boxes = torch.cat(proposals)
        area = (boxes[:, 2:3] - boxes[:, :1]) * (boxes[:, 3:] - boxes[:, 1:2])
        placed, top = boxes / self.strides[0], 0
        for level, stride in enumerate(self.strides[1:]):
            top += strips[level].shape[2]
            moved = boxes / stride + boxes.new_tensor([0, top, 0, top])
            placed = torch.where(area >= (_FINEST_LEVEL_UNDER_PX * 2**level) ** 2, moved, placed)
        images = [torch.full_like(each[:, :1], row) for row, each in enumerate(proposals)]
        rois = torch.cat([torch.cat(images), placed], dim=1)
        pooled: Tensor = roi_align(
            torch.cat(strips, dim=2), rois, _POOLED_SIDE, sampling_ratio=2, aligned=True
        )
        return pooled


class Head(nn.Module):
    def __init__(
        self, inputs: list[int], width: int, strides: Sequence[int], class_count: int
    ) -> None:
        super().__init__()
        self.strides = strides
        self.pyramid = FeaturePyramidNetwork(inputs, width)
        self.modulation = Modulation([width] * len(inputs))
        sides = [(side,) for side in _ANCHOR_SIDES_PX] if len(inputs) > 1 else [_ANCHOR_SIDES_PX]
        anchors = AnchorGenerator(sides, [_ANCHOR_RATIOS] * len(sides))
        self.rpn = RegionProposalNetwork(
            anchors,
            RPNHead(width, anchors.num_anchors_per_location()[0]),
            fg_iou_thresh=0.7,
            bg_iou_thresh=0.3,
            batch_size_per_image=256,
            positive_fraction=0.5,
            pre_nms_top_n={},
            post_nms_top_n={},
            nms_thresh=_PROPOSAL_IOU,
        )
        self.rois = RoIHeads(
            Pooler(strides),
            TwoMLPHead(width * _POOLED_SIDE**2, 4 * width),
            FastRCNNPredictor(4 * width, class_count + 1),
            fg_iou_thresh=0.5,
            bg_iou_thresh=0.5,
            batch_size_per_image=256,
            positive_fraction=0.25,
            bbox_reg_weights=None,
            score_thresh=0,
            nms_thresh=0.5,
            detections_per_img=_PROPOSALS,
        )

    def maps(self, features: list[Tensor], flight: Tensor) -> dict[str, Tensor]:
        levels = self.pyramid({str(level): x for level, x in enumerate(features)})
        modulated = self.modulation.applied(list(levels.values()), flight)
        return dict(zip(levels, modulated, strict=True))

    def first_stage(self, maps: Mapping[str, Tensor]) -> tuple[Tensor, Tensor, Tensor]:
        """The anchors (anchors, 4), with their logits and box codes for each image."""
        levels = list(maps.values())
        grids = self.rpn.anchor_generator.grid_anchors(
            [x.shape[2:] for x in levels], [(stride, stride) for stride in self.strides]
        )
        anchors = torch.cat(grids).to(levels[0].device)
        logits, codes = concat_box_prediction_layers(*self.rpn.head(levels))
        return (
            anchors,
            logits.float().view(-1, len(anchors)),
            codes.float().view(-1, len(anchors), 4),
        )

    def propose(self, anchors: Tensor, logits: Tensor, codes: Tensor, finest: Tensor) -> Tensor:
        """One image's likeliest boxes. Suppressed ones fill the count when too few survive."""
        scores, rows = logits.detach().topk(min(_CANDIDATES, len(anchors)))
        boxes = self.rpn.box_coder.decode_single(codes.detach()[rows], anchors[rows])
        rank = torch.arange(len(scores), 0, -1, dtype=scores.dtype, device=scores.device)
        kept = nms(boxes, rank, _PROPOSAL_IOU)
        promoted = rank.scatter(0, kept, rank.gather(0, kept) + len(scores))
        best = promoted.topk(min(_PROPOSALS, len(scores))).indices
        size = [side * self.strides[0] for side in finest.shape[2:]]
        clipped: Tensor = clip_boxes_to_image(boxes[best], size)
        return clipped


class FasterRcnn(Network):
    variants = tuple(name + neck for name in _BACKBONES for neck in ("", "-fpn"))
    learning_rate = 4e-4
    static_shapes = False
    class_layers = ("head.rois.box_predictor.",)
    decoder = AnchorsDecoder(activation="softmax", multi_label=True, nms_iou=0.5)
    head: Head

    def __init__(self, variant: str, class_count: int, channels: int, pretrained: bool) -> None:
        super().__init__(variant, class_count, channels, pretrained)
        name, width = _BACKBONES[variant.removesuffix("-fpn")]
        strides = (4, 8, 16, 32) if variant.endswith("-fpn") else (16,)
        net: Any = timm.create_model(
            name, pretrained, in_chans=channels, output_stride=strides[-1], features_only=True
        )
        stem = nn.Sequential(Normalise(), net.conv1, net.bn1, net.act1, net.maxpool)
        self.stages = nn.ModuleList([stem, net.layer1, net.layer2, net.layer3, net.layer4])
        self.head_inputs = len(strides)
        inputs = net.feature_info.channels()[-len(strides) :]
        self.head = Head(inputs, width, strides, class_count)

    def predict(self, features: list[Tensor], flight: Tensor) -> dict[str, Tensor]:
        head, rois = self.head, self.head.rois
        maps = head.maps(features, flight)
        anchors, logits, codes = head.first_stage(maps)
        proposals = [
            head.propose(anchors, *image, maps["0"]) for image in zip(logits, codes, strict=True)
        ]
        logits, codes = rois.box_predictor(rois.box_head(rois.box_roi_pool(maps, proposals)))
        best_class = logits[:, 1:].argmax(dim=1) + 1
        own = codes.view(len(codes), -1, 4).gather(1, best_class.view(-1, 1, 1).expand(-1, 1, 4))
        boxes = rois.box_coder.decode_single(own[:, 0].float(), torch.cat(proposals))
        scores = torch.cat([logits[:, 1:], logits[:, :1]], dim=1).float()  # Background goes last.
        return {
            "boxes": boxes.view(len(proposals), -1, 4),
            "scores": scores.view(len(proposals), -1, self.class_count + 1),
        }

    def loss(
        self,
        features: list[Tensor],
        flight: Tensor,
        targets: Targets,
        taught: dict[str, Tensor] | None = None,
    ) -> Tensor:
        head, rpn, images = self.head, self.head.rpn, range(len(flight))
        maps = head.maps(features, flight)
        anchors, logits, codes = head.first_stage(maps)
        truths = [{"boxes": xyxy, "labels": ids + 1} for xyxy, ids in map(targets.objects, images)]
        labels, matched = rpn.assign_targets_to_anchors([anchors] * len(images), truths)
        proposals = []
        for row in images:
            labels[row].masked_fill_((labels[row] == 0) & targets.excuses(row, anchors), -1)
            boxes = head.propose(anchors, logits[row], codes[row], maps["0"])
            proposals.append(boxes[~targets.excuses(row, boxes)])
        wanted = rpn.box_coder.encode(matched, [anchors] * len(images))
        first = rpn.compute_loss(logits, codes.view(-1, 4), labels, wanted)
        _, second = head.rois(maps, proposals, None, truths)
        # A stage whose every sample lies in a region to ignore has a mean of nothing, which is NaN.
        has_anchors = (torch.cat(labels) >= 0).any()
        has_proposals = targets.is_object.any() | any(map(len, proposals))
        anchor_loss = torch.stack(first).where(has_anchors, 0).sum()
        return anchor_loss + torch.stack([*second.values()]).where(has_proposals, 0).sum()


NETWORK = FasterRcnn
