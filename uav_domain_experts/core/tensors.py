"""The tensors that networks and the flight code agree on."""

from typing import Literal

from pydantic import Field

from uav_domain_experts.core.validation import Fraction, Section

UNKNOWN = -1.0
"""Stands for a value that is not known in the flight input, which is float32 (batch, 3): altitude
in metres, pitch in degrees, and 1 for night or 0 for day."""


class DenseDecoder(Section):
    """One map (1, classes + 4, rows, columns), with a cell every `stride` pixels.

    A cell holds class logits, then the box's left, top, right and bottom as offsets in pixels from
    the cell's centre.
    """

    kind: Literal["dense"] = "dense"
    tensor: str = "predictions"
    stride: int = Field(gt=0)
    nms_iou: Fraction = 0.6
