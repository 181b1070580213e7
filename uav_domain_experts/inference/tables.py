"""Candidate boxes from outputs that have a row for each box."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from uav_domain_experts.core.detections import Detections
from uav_domain_experts.core.errors import ModelError
from uav_domain_experts.core.tensors import (
    Activation,
    AnchorsDecoder,
    BoxesDecoder,
    ClassScoresDecoder,
    Columns,
    TableDecoder,
)

Outputs = Mapping[str, NDArray[Any]]

MAX_CANDIDATES = 3000


def table_candidates(
    outputs: Outputs,
    decoder: BoxesDecoder | ClassScoresDecoder,
    class_count: int,
    threshold: float,
    input_size: tuple[int, int],
) -> Detections:
    """The rows that score at least `threshold`, in pixels of the input and in no order."""
    table = _Table(outputs, decoder)
    named = np.ones(class_count + len(decoder.skipped_classes), bool)
    named[list(decoder.skipped_classes)] = False
    # Models fill their spare rows with zeros, which must not pass a threshold of 0.
    threshold = max(threshold, float(np.finfo(np.float32).tiny))
    if isinstance(decoder, BoxesDecoder):
        rows, classes, scores = _finished(table, decoder, len(named), threshold)
        capped = len(rows) == decoder.max_rows
    else:
        rows, classes, scores = _scored(table, decoder, len(named), threshold)
        capped = False
    kept = np.flatnonzero(named[classes])
    if len(kept) > MAX_CANDIDATES:
        kept, capped = best_candidates(kept, scores), True
    class_ids = (np.cumsum(named, dtype=np.int64) - 1)[classes[kept]]
    return Detections(table.xyxy(rows[kept], input_size), scores[kept], class_ids, capped=capped)


def best_candidates(picked: NDArray[np.intp], scores: NDArray[np.float32]) -> NDArray[np.intp]:
    return picked[np.argpartition(scores[picked], -MAX_CANDIDATES)[-MAX_CANDIDATES:]]


def finite(values: NDArray[np.float32]) -> NDArray[np.float32]:
    if not np.isfinite(values).all():
        raise ModelError("the model's output is not finite")
    return values


class _Table:
    def __init__(self, outputs: Outputs, decoder: TableDecoder) -> None:
        self._outputs, self._decoder = outputs, decoder
        self._row_count = outputs[decoder.boxes.tensor].shape[-1 if decoder.transposed else -2]

    def read(self, part: Columns, width: int) -> NDArray[np.float32]:
        """A view (rows, width) of an output."""
        output, rows = self._outputs[part.tensor], self._row_count
        table = output[0] if output.ndim == 3 and len(output) == 1 else output
        if output.shape in ((rows,), (1, rows)) and width == 1 and part.first == 0:
            table = output.reshape(rows, 1)
        elif self._decoder.transposed:
            table = table.T
        if table.ndim != 2 or len(table) != rows or table.shape[1] < part.first + width:
            raise ModelError(
                f"expected {rows} rows and at least {part.first + width} columns in the output "
                f"{part.tensor!r}, and the model gives {output.shape}"
            )
        return table[:, part.first : part.first + width].astype(np.float32, copy=False)

    def xyxy(self, rows: NDArray[np.intp], input_size: tuple[int, int]) -> NDArray[np.float32]:
        boxes = finite(self.read(self._decoder.boxes, 4)[rows])
        if self._decoder.box_format == "cxcywh":
            centres, halves = boxes[:, :2], boxes[:, 2:] / 2
            boxes = np.hstack([centres - halves, centres + halves])
        if self._decoder.box_unit == "fractions":
            boxes *= np.array(input_size * 2, np.float32)
        return boxes


_Picked = tuple[NDArray[np.intp], NDArray[np.intp], NDArray[np.float32]]
"""Rows, the model's own class numbers, and scores."""


def _finished(table: _Table, decoder: BoxesDecoder, class_count: int, threshold: float) -> _Picked:
    scores = finite(table.read(decoder.scores, 1)[:, 0])
    rows = np.flatnonzero(scores >= threshold)
    numbers = table.read(decoder.classes, 1)[rows, 0]
    known = (numbers >= 0) & (numbers < class_count) & (numbers == np.round(numbers))
    if not known.all():
        raise ModelError(
            f"the model gives the class number {numbers[~known][0]:g}, and the bundle has "
            f"0 to {class_count - 1}"
        )
    return rows, numbers.astype(np.intp), scores[rows]


def _scored(
    table: _Table, decoder: ClassScoresDecoder, class_count: int, threshold: float
) -> _Picked:
    no_object = decoder.activation == "softmax"
    raw = table.read(decoder.scores, class_count + no_object)
    weights = np.ones((len(raw), 1), np.float32)
    if isinstance(decoder, AnchorsDecoder) and decoder.objectness:
        weights = table.read(decoder.objectness, 1)
        weights = _activated(weights, "sigmoid" if decoder.activation != "none" else "none")
    if no_object:
        rows = np.arange(len(raw))
    else:  # Nearly every row is background, so look at each row's best score first.
        best = _activated(raw.max(axis=1, keepdims=True), decoder.activation)
        rows = np.flatnonzero(finite(best * weights) >= threshold)
    scores = finite(_activated(raw[rows], decoder.activation)[:, :class_count] * weights[rows])
    if decoder.multi_label:
        picked, classes = np.nonzero(scores >= threshold)
    else:
        picked = np.flatnonzero(scores.max(axis=1) >= threshold)
        classes = scores[picked].argmax(axis=1)
    return rows[picked], classes, scores[picked, classes]


def _activated(values: NDArray[np.float32], activation: Activation) -> NDArray[np.float32]:
    if activation == "sigmoid":
        with np.errstate(over="ignore"):
            values = 1 / (1 + np.exp(-values))
    elif activation == "softmax":
        values = np.exp(values - finite(values.max(axis=1, keepdims=True)))
        values /= values.sum(axis=1, keepdims=True)
    return values
