"""Averaging a box with the candidates that it suppressed, whose errors are partly independent."""

import numpy as np
from numpy.typing import NDArray

from uav_domain_experts.core.detections import Detections

VOTER_SHARE = 0.5
"""Of a box's own score, the least that a candidate needs for a say in it."""

_VOTER_IOU = 0.6


def voted(kept: Detections, candidates: Detections) -> NDArray[np.float32]:
    """The mean of each kept box's voters, weighted by their scores squared."""
    rows, voters = _near_pairs(kept.xyxy, candidates.xyxy)
    scores = candidates.scores[voters]
    has_say = (candidates.class_ids[voters] == kept.class_ids[rows]) & (
        scores >= VOTER_SHARE * kept.scores[rows]
    )
    rows, voters, scores = rows[has_say], voters[has_say], scores[has_say]
    own, other = kept.xyxy[rows].T, candidates.xyxy[voters].T
    shared = _area(np.maximum(own[:2], other[:2]), np.minimum(own[2:], other[2:]))
    union = _area(own[:2], own[2:]) + _area(other[:2], other[2:]) - shared
    weights = np.square(scores) * (shared > _VOTER_IOU * union)
    shifts = [np.bincount(rows, weights * edge, len(kept)) for edge in other - own]
    total = np.bincount(rows, weights, len(kept)).clip(min=1e-30)
    return np.asarray(kept.xyxy + (np.array(shifts) / total).T, np.float32)


def _near_pairs(
    boxes: NDArray[np.float32], others: NDArray[np.float32]
) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """The pairs whose left edges are near enough to overlap so much. All pairs would be slow."""
    order = np.argsort(others[:, 0])
    reach = np.maximum(boxes[:, 2] - boxes[:, 0], 0) * (1 / _VOTER_IOU - 1)
    first, last = np.searchsorted(others[order, 0], [boxes[:, 0] - reach, boxes[:, 0] + reach])
    counts = last - first
    rows = np.repeat(np.arange(len(boxes)), counts)
    return rows, order[np.arange(len(rows)) + (last - counts.cumsum())[rows]]


def _area(low: NDArray[np.float32], high: NDArray[np.float32]) -> NDArray[np.float32]:
    width, height = np.maximum(high - low, 0)
    return np.asarray(width * height)
