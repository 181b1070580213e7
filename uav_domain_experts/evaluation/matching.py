"""Which detection takes which label, decided once for every IoU threshold and object size.

Matching never crosses a frame, so any slice of the frames reuses the same verdicts.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from uav_domain_experts.core.errors import EvaluationError
from uav_domain_experts.datasets.store import Record
from uav_domain_experts.evaluation.boxes import (
    Floats,
    Found,
    Ints,
    Mask,
    Truth,
    box_areas,
    pairs_with_equal_keys,
    places_in_runs,
)
from uav_domain_experts.evaluation.protocols import IOUS, Contest, Protocol, protocol_named

SIZES = {"all": (0, 1e10), "small": (0, 32**2), "medium": (32**2, 96**2), "large": (96**2, 1e10)}
"""COCO's ranges of area in square pixels, closed at both ends."""


@dataclass(frozen=True, slots=True, eq=False)
class Matches:
    """`found` is in order of class, then of falling score.

    `hits` and `false_alarms` are (size, IoU, detection); a detection that is neither is excused.
    `wanted` is (size, label). `taken` is (IoU, detection): the label that was hit, or -1.
    """

    records: Sequence[Record]
    protocol: Protocol
    class_names: tuple[str, ...]
    truth: Truth
    found: Found
    wanted: Mask
    hits: Mask
    false_alarms: Mask
    taken: NDArray[np.int32]

    def every_frame(self) -> Mask:
        return np.ones(len(self.records), bool)

    def rows(self, class_id: int, frames: Mask) -> Ints:
        """The detections of one class in some frames, best first."""
        start, stop = np.searchsorted(self.found.class_ids, [class_id, class_id + 1])
        return np.flatnonzero(frames[self.found.frames[start:stop]]) + int(start)

    def labels(self, class_id: int, frames: Mask) -> Ints:
        """The objects of one class in some frames, without the ignored ones."""
        chosen = self.wanted[0] & (self.truth.class_ids == class_id) & frames[self.truth.frames]
        return np.flatnonzero(chosen)


def match(
    records: Sequence[Record],
    found: Found,
    class_names: Sequence[str],
    protocol: str = "coco",
    min_size_px: float = 0.0,
) -> Matches:
    """Match detections, whose class ids are those of the labels, by the protocol's rules.

    A label narrower or lower than `min_size_px` need not be found, and a detection that small is
    no false alarm.
    """
    if ((found.class_ids < 0) | (found.class_ids >= len(class_names))).any():
        raise EvaluationError(f"a detection's class is not one of {', '.join(class_names)}")
    rules = protocol_named(protocol)
    contest = rules.apply(Contest(Truth.of(records), found, tuple(class_names)), records)
    truth, found = contest.truth, contest.found
    ids = np.array([record.id for record in records], np.int64)
    # Equal scores go in order of image id, as they do in pycocotools.
    found = found.select(np.lexsort((ids[found.frames], -found.scores, found.class_ids)))

    wanted = _in_sizes(truth.areas) & ~truth.ignore & _reach(truth.xyxy, min_size_px)
    shape = (len(SIZES), len(IOUS), len(found))
    hits = np.zeros(shape, bool)
    counted = _in_sizes(box_areas(found.xyxy)) & _reach(found.xyxy, min_size_px)
    false_alarms = np.broadcast_to(counted[:, None], shape).copy()
    taken = np.full(shape[1:], -1, np.int32)
    free = np.ones((len(truth), len(SIZES), len(IOUS)), bool)
    sizes = np.arange(len(SIZES))[:, None]
    for turn in _turns(truth, found, len(records)):
        rows, labels = _choose(turn, free, wanted)
        matched = labels >= 0
        hit = matched & wanted[sizes, labels]
        hits[..., rows] = np.moveaxis(hit, 0, -1)
        false_alarms[..., rows] &= ~np.moveaxis(matched, 0, -1)
        taken[:, rows] = np.where(hit[:, 0], labels[:, 0], -1).T
        used = matched & ~truth.ignore[labels]  # A crowd excuses any number of detections.
        _, size, iou = np.nonzero(used)
        free[labels[used], size, iou] = False
    return Matches(
        records, rules, contest.class_names, truth, found, wanted, hits, false_alarms, taken
    )


def _reach(xyxy: Floats, side_px: float) -> Mask:
    return (abs(xyxy[:, 2] - xyxy[:, 0]) >= side_px) & (abs(xyxy[:, 3] - xyxy[:, 1]) >= side_px)


def _in_sizes(areas: Floats) -> Mask:
    return np.array([(low <= areas) & (areas <= high) for low, high in SIZES.values()])


@dataclass(frozen=True, slots=True, eq=False)
class _Pairs:
    """Detections and labels that overlap, in order of detection and then of rising overlap."""

    rows: Ints
    labels: Ints
    overlaps: Floats

    def select(self, chosen: Ints) -> "_Pairs":
        return _Pairs(self.rows[chosen], self.labels[chosen], self.overlaps[chosen])


def _turns(truth: Truth, found: Found, frame_count: int) -> list[_Pairs]:
    """The n-th turn holds the n-th best contender of every frame and class, which cannot clash."""
    groups = found.class_ids * frame_count + found.frames
    pairs = _overlapping(truth, found, truth.class_ids * frame_count + truth.frames, groups)
    if not len(pairs.rows):
        return []
    contenders, inverse = np.unique(pairs.rows, return_inverse=True)
    order = np.argsort(groups[contenders], kind="stable")
    places = np.empty(len(contenders), np.int64)
    places[order] = places_in_runs(groups[contenders][order])
    turns = places[inverse]
    order = np.lexsort((pairs.overlaps, pairs.rows, turns))
    return [pairs.select(part) for part in np.split(order, np.cumsum(np.bincount(turns))[:-1])]


def _overlapping(truth: Truth, found: Found, truth_groups: Ints, found_groups: Ints) -> _Pairs:
    ours, theirs = found.xyxy.T.copy(), truth.xyxy.T.copy()
    found_areas, truth_areas = box_areas(found.xyxy), box_areas(truth.xyxy)

    def shared(axis: int, rows: Ints, labels: Ints) -> Floats:
        end = np.minimum(ours[axis + 2][rows], theirs[axis + 2][labels])
        length: Floats = end - np.maximum(ours[axis][rows], theirs[axis][labels])
        return length

    parts = []
    for rows, labels in pairs_with_equal_keys(found_groups, truth_groups):
        for axis in (0, 1):
            touching = shared(axis, rows, labels) > 0
            rows, labels = rows[touching], labels[touching]
        inside = shared(0, rows, labels) * shared(1, rows, labels)
        union = found_areas[rows] + truth_areas[labels] - inside
        overlaps = inside / np.where(truth.ignore[labels], found_areas[rows], union)
        enough = overlaps >= IOUS[0]
        parts.append((rows[enough], labels[enough], overlaps[enough]))
    return _Pairs(*map(np.concatenate, zip(*parts, strict=True)))


def _choose(turn: _Pairs, free: Mask, wanted: Mask) -> tuple[Ints, Ints]:
    """Each detection's label as (detection, size, IoU), or -1: wanted first, then the closest."""
    count = len(turn.rows)
    starts = np.flatnonzero(np.diff(turn.rows, prepend=-1))
    merit = (np.arange(count)[:, None] + count * wanted[:, turn.labels].T).astype(np.int32)
    allowed = free[turn.labels] & (turn.overlaps[:, None, None] >= IOUS)
    best = np.maximum.reduceat(np.where(allowed, merit[..., None], -1), starts)
    return turn.rows[starts], np.where(best >= 0, turn.labels[best % count], -1)
