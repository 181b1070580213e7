"""The output layouts that we know by name, and how each one's makers prepare an image."""

from collections.abc import Mapping
from dataclasses import dataclass

from uav_domain_experts.core.tensors import (
    AnchorsDecoder,
    BoxesDecoder,
    Columns,
    Decoder,
    QueriesDecoder,
)
from uav_domain_experts.inference.importing.facts import Facts, LayoutName

Shapes = Mapping[str, tuple[int, ...]]

DETR_OUTPUTS = ("pred_boxes", "logits")

_COMMON = Facts(
    mean=(0.0,), std=(255.0,), fit="centre", resampling="bilinear", pad_level=114, threshold=0.25
)
"""Ultralytics' habits, which most other detectors share."""

_RT_DETR = Facts(size=(640, 640), fit="stretch", resampling="antialiased", threshold=0.3)
_IMAGENET = Facts(
    size=(1333, 800), size_step=1, mean=(123.675, 116.28, 103.53), std=(58.395, 57.12, 57.375)
)
_YUNET = Facts(size=(640, 640), std=(1.0,), fit="corner", pad_level=0, threshold=0.6, nms_iou=0.3)
_YOLO_STRIDES = ((8, 16, 32), (8, 16, 32, 64), (4, 8, 16, 32))


@dataclass(frozen=True)
class Layout:
    """`other_columns` stand beside the class scores. Finished boxes have no such scores."""

    shapes: str
    makers: str
    other_columns: int | None
    habits: Facts


LAYOUTS: dict[LayoutName, Layout] = {
    "yolov5": Layout("(1, boxes, 5 + classes)", "YOLOv5's own repository", 5, Facts(nms_iou=0.45)),
    "yolov8": Layout(
        "(1, 4 + classes, boxes)", "Ultralytics YOLOv5u, v8, 11 and 26", 4, Facts(nms_iou=0.7)
    ),
    "yolo-boxes": Layout(
        "(1, boxes, 6) as x1, y1, x2, y2, score, class",
        "YOLO with NMS or end to end",
        None,
        _COMMON,
    ),
    "detr": Layout(
        "logits (1, queries, classes + 1) and pred_boxes",
        "DETR and YOLOS",
        1,
        Facts(threshold=0.5).over(_IMAGENET).over(_RT_DETR),
    ),
    "deformable-detr": Layout(
        "logits (1, queries, classes) and pred_boxes",
        "Deformable, Conditional and DAB DETR",
        0,
        _IMAGENET.over(_RT_DETR),
    ),
    "rt-detr": Layout(
        "logits (1, queries, classes) and pred_boxes", "RT-DETR and D-FINE", 0, _RT_DETR
    ),
    "yunet": Layout("cls_8, obj_8, bbox_8 and the same for 16 and 32", "YuNet", 0, _YUNET),
}


def with_habits(facts: Facts) -> Facts:
    """The facts, with what is usual for their layout where they are silent."""
    habits = LAYOUTS[facts.layout].habits if facts.layout else Facts()
    if facts.size:  # A size and its step go together.
        habits = habits.model_copy(update={"size_step": None})
    return facts.over(habits).over(_COMMON)


def recognise(shapes: Shapes, size: tuple[int, int], class_count: int | None) -> LayoutName | None:
    """The layout that these outputs can only be, for an input of this size."""
    if (logits := shapes.get("logits")) and class_count is not None:
        return "detr" if logits[-1] == class_count + 1 else None
    shape, *others = shapes.values()
    if others or len(shape) != 3:
        return None
    cells = {sum(-size[0] // s * (-size[1] // s) for s in strides) for strides in _YOLO_STRIDES}
    if shape[2] in cells:
        return "yolov8"
    return "yolov5" if shape[1] in {3 * count for count in cells} else None


def decoder_of(layout: LayoutName, shapes: Shapes) -> tuple[Decoder, int | None] | None:
    """How to read these outputs, and how many classes they score. `None` if they do not fit."""
    if layout == "yunet":  # Its graph has been given these outputs.
        is_decoded = set(shapes) == {"boxes", "scores"}
        return (AnchorsDecoder(box_format="cxcywh"), shapes["scores"][-1]) if is_decoded else None
    tensor = next(iter(shapes)) if layout.startswith("yolo") else DETR_OUTPUTS[1]
    shape, other_columns = shapes.get(tensor, ()), LAYOUTS[layout].other_columns
    if len(shape) != 3:
        return None
    boxes, fifth, sixth = (Columns(tensor=tensor, first=first) for first in (0, 4, 5))
    if other_columns is None:
        finished = BoxesDecoder(boxes=boxes, scores=fifth, classes=sixth, max_rows=shape[1] or None)
        return (finished, None) if shape[2] == 6 else None
    class_count = shape[1 if layout == "yolov8" else 2] - other_columns
    decoder: Decoder
    if layout == "yolov8":
        decoder = AnchorsDecoder(boxes=boxes, scores=fifth, box_format="cxcywh", transposed=True)
    elif layout == "yolov5":
        decoder = AnchorsDecoder(boxes=boxes, objectness=fifth, scores=sixth, box_format="cxcywh")
    elif shapes.get(DETR_OUTPUTS[0]) == (*shape[:2], 4):
        decoder = QueriesDecoder(
            boxes=Columns(tensor=DETR_OUTPUTS[0]),
            scores=Columns(tensor=tensor),
            box_format="cxcywh",
            box_unit="fractions",
            activation="softmax" if layout == "detr" else "sigmoid",
            multi_label=layout != "detr",
        )
    else:
        return None
    return (decoder, class_count) if class_count > 0 else None


def advice() -> str:
    """The options that describe a model, for one that we cannot make out."""
    lines = [f"--layout {name:<17}{each.shapes}: {each.makers}" for name, each in LAYOUTS.items()]
    lines += [
        "--decoder JSON            any other outputs, as a manifest describes them",
        "--classes NAMES           the classes, if the file does not name them",
        "--size, --channels, --mean, --std, --fit, --resampling, --pad-level: its input",
    ]
    return "Describe it with these options:" + "".join(f"\n  {line}" for line in lines)
