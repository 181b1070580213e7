"""From a network's output tensors to boxes in the source image."""

from dataclasses import replace

import cv2
import numpy as np
from numpy.typing import NDArray

from uav_domain_experts.core.detections import Detections
from uav_domain_experts.core.errors import ModelError
from uav_domain_experts.core.tensors import AnchorsDecoder, Decoder, DenseDecoder
from uav_domain_experts.inference.preprocess import Placement
from uav_domain_experts.inference.tables import (
    MAX_CANDIDATES,
    Outputs,
    best_candidates,
    finite,
    table_candidates,
)
from uav_domain_experts.inference.voting import VOTER_SHARE, voted

MAX_DETECTIONS = 500
"""Per pass. Beyond it the best are kept, and the result is marked `capped`."""

_MIN_SIDE_PX = 1e-3


def decode(
    outputs: Outputs,
    decoder: Decoder,
    class_count: int,
    threshold: float,
    placement: Placement,
) -> Detections:
    """The boxes that score at least `threshold`, best first."""
    least = lowest_score(decoder, threshold)
    found = candidates(outputs, decoder, class_count, least, placement.input_size)
    return finish(found, decoder, threshold, placement)


def lowest_score(decoder: Decoder, threshold: float) -> float:
    """Of the candidates that `finish` needs, so that no box depends on the threshold."""
    votes = isinstance(decoder, DenseDecoder) and decoder.voting
    return threshold * VOTER_SHARE if votes else threshold


def candidates(
    outputs: Outputs,
    decoder: Decoder,
    class_count: int,
    threshold: float,
    input_size: tuple[int, int],
) -> Detections:
    """The boxes that score at least `threshold`, in pixels of the input and in no order."""
    if isinstance(decoder, DenseDecoder):
        return _dense_candidates(outputs[decoder.tensor], decoder.stride, class_count, threshold)
    return table_candidates(outputs, decoder, class_count, threshold, input_size)


def finish(
    found: Detections, decoder: Decoder, threshold: float, placement: Placement
) -> Detections:
    """The candidates without their duplicates, in the source image's pixels and best first."""
    if isinstance(decoder, DenseDecoder) and decoder.voting:
        passes = found.scores >= threshold
        kept = found.select(passes)
        kept = kept.select(_suppress(kept, decoder.nms_iou))
        found = replace(kept, xyxy=voted(kept, found), capped=found.capped and bool(passes.all()))
    elif isinstance(decoder, DenseDecoder | AnchorsDecoder):
        found = found.select(_suppress(found, decoder.nms_iou))
    else:
        found = found.select(np.argsort(-found.scores, kind="stable"))
    xyxy = placement.to_source(found.xyxy)
    in_view = np.flatnonzero((xyxy[:, 2:] - xyxy[:, :2] > _MIN_SIDE_PX).all(axis=1))
    rows = in_view[:MAX_DETECTIONS]
    capped = found.capped or len(in_view) > MAX_DETECTIONS
    return Detections(xyxy[rows], found.scores[rows], found.class_ids[rows], capped=capped)


def _dense_candidates(
    tensor: NDArray[np.float32], stride: int, class_count: int, threshold: float
) -> Detections:
    if tensor.ndim != 4 or tensor.shape[:2] != (1, class_count + 4):
        raise ModelError(
            f"{class_count} classes need an output of shape (1, {class_count + 4}, rows, columns), "
            f"and the model gives {tensor.shape}"
        )
    cells = finite(tensor).reshape(class_count + 4, -1)
    logits = cells[:class_count].ravel()
    with np.errstate(divide="ignore"):
        picked = np.flatnonzero(logits >= np.log(threshold) - np.log1p(-threshold))
    capped = len(picked) > MAX_CANDIDATES
    if capped:
        picked = best_candidates(picked, logits)
    class_ids, cell = np.divmod(picked, cells.shape[1])
    row, column = np.divmod(cell, tensor.shape[3])
    centres = (np.array([column, row, column, row], np.float32) + 0.5) * stride
    xyxy = (centres + cells[class_count:, cell]).T
    return Detections(xyxy, 1 / (1 + np.exp(-logits[picked])), class_ids, capped=capped)


def _suppress(found: Detections, iou: float) -> NDArray[np.intp]:
    """The rows that survive non-maximum suppression within each class, best first."""
    # To OpenCV, a box of negative area overlaps every smaller box in the frame.
    sides = np.maximum(found.xyxy[:, 2:] - found.xyxy[:, :2], 0)
    xywh = np.hstack([found.xyxy[:, :2], sides], dtype=np.float64)
    # Classes are kept apart by hand: NMSBoxesBatched is newer than Ubuntu's OpenCV.
    xywh[:, 0] += found.class_ids * (2.0 * float(abs(found.xyxy).max(initial=0)) + 1)
    kept = cv2.dnn.NMSBoxes(xywh, found.scores, 0.0, iou)  # type: ignore[arg-type]
    return np.asarray(kept, np.intp).reshape(-1)
