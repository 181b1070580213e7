"""Averaging a box with the candidates that it suppressed, whose errors are partly independent."""

import numpy as np
from numpy.typing import NDArray

from uav_domain_experts.core.detections import Detections

VOTER_SHARE = 0.5
"""Of a box's own score, the least that a candidate needs for a say in it."""

_VOTER_IOU = 0.6
_CLASS_GAP_PX = 1e9


def voted(kept: Detections, candidates: Detections) -> NDArray[np.float32]:
    """The mean of each kept box's voters, weighted by their scores squared."""
    rows, voters = _near_pairs(kept, candidates)
    scores = candidates.scores[voters]
    own, other = kept.xyxy[rows].T, candidates.xyxy[voters].T
    shared = _area(np.maximum(own[:2], other[:2]), np.minimum(own[2:], other[2:]))
    union = _area(own[:2], own[2:]) + _area(other[:2], other[2:]) - shared
    has_say = (shared > _VOTER_IOU * union) & (scores >= VOTER_SHARE * kept.scores[rows])
    weights = np.square(scores) * has_say
    shifts = [np.bincount(rows, weights * edge, len(kept)) for edge in other - own]
    total = np.bincount(rows, weights, len(kept)).clip(min=1e-30)
    return np.asarray(kept.xyxy + (np.array(shifts) / total).T, np.float32)


def _near_pairs(boxes: Detections, others: Detections) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """The pairs of one class whose corners are near enough to overlap so much."""
    across, down = np.maximum(boxes.xyxy[:, 2:] - boxes.xyxy[:, :2], 0).T * (1 / _VOTER_IOU - 1)
    own, other = (each.xyxy[:, 0] + each.class_ids * _CLASS_GAP_PX for each in (boxes, others))
    order = np.argsort(other)
    first, last = np.searchsorted(other[order], [own - across, own + across])
    counts = last - first
    rows = np.repeat(np.arange(len(boxes)), counts)
    columns = order.take(np.arange(len(rows)) + (last - counts.cumsum()).repeat(counts))
    gaps = others.xyxy[:, 1].take(columns) - boxes.xyxy[:, 1].repeat(counts)
    near = np.flatnonzero(np.abs(gaps) <= down.repeat(counts))
    return rows[near], columns[near]


def _area(low: NDArray[np.float32], high: NDArray[np.float32]) -> NDArray[np.float32]:
    width, height = np.maximum(high - low, 0)
    return np.asarray(width * height)
