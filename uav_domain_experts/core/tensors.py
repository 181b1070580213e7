"""The tensors that networks and the flight code agree on."""

from typing import Annotated, Literal

from pydantic import Field, NonNegativeInt, PositiveInt

from uav_domain_experts.core.validation import Fraction, Section

UNKNOWN = -1.0
"""Stands for a value that is not known in the flight input, which is float32 (batch, 3): altitude
in metres, pitch in degrees, and 1 for night or 0 for day."""

BoxFormat = Literal["xyxy", "cxcywh"]
BoxUnit = Literal["pixels", "fractions"]
Activation = Literal["none", "sigmoid", "softmax"]


class DenseDecoder(Section):
    """One map (1, classes + 4, rows, columns), with a cell every `stride` pixels.

    A cell holds class logits, then the box's left, top, right and bottom as offsets in pixels from
    the cell's centre. With `voting`, a box is averaged with those that it suppresses.
    """

    kind: Literal["dense"] = "dense"
    tensor: str = "predictions"
    stride: int = Field(gt=0)
    nms_iou: Fraction = 0.6
    voting: bool = False


class Columns(Section):
    """The columns of an output from `first` on. Several parts of a box may share one output."""

    tensor: str
    first: NonNegativeInt = 0


class TableDecoder(Section):
    """Outputs with a row for each box: (1, rows, columns), (rows, columns), (1, rows) or (rows,).

    `transposed` outputs are (1, columns, rows). Boxes are in pixels or fractions of the input.
    `skipped_classes` are the model's own class numbers that have no name in the bundle, such as a
    background class. The others take the bundle's names in order.
    """

    boxes: Columns = Columns(tensor="boxes")
    scores: Columns = Columns(tensor="scores")
    box_format: BoxFormat = "xyxy"
    box_unit: BoxUnit = "pixels"
    transposed: bool = False
    skipped_classes: tuple[NonNegativeInt, ...] = ()


class BoxesDecoder(TableDecoder):
    """Finished boxes, each with a score and a class number. The model gives `max_rows` at most."""

    kind: Literal["boxes"] = "boxes"
    classes: Columns = Columns(tensor="classes")
    max_rows: PositiveInt | None = None


class ClassScoresDecoder(TableDecoder):
    """Each row has a score for every class. With softmax, one more column stands for no object.

    A row gives one box, of its best class, or with `multi_label` one for each class that passes.
    """

    activation: Activation = "none"
    multi_label: bool = False


class QueriesDecoder(ClassScoresDecoder):
    """Rows that need no suppression, as the DETR family gives them."""

    kind: Literal["queries"] = "queries"


class AnchorsDecoder(ClassScoresDecoder):
    """Rows that still need non-maximum suppression. `objectness` multiplies a row's scores."""

    kind: Literal["anchors"] = "anchors"
    objectness: Columns | None = None
    nms_iou: Fraction = 0.6


Decoder = Annotated[
    DenseDecoder | BoxesDecoder | QueriesDecoder | AnchorsDecoder, Field(discriminator="kind")
]
