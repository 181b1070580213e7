"""The rules by which COCO, VisDrone and UAVDT score, where they differ."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from uav_domain_experts.core.errors import SettingError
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

IOUS = np.linspace(0.5, 0.95, 10)
AT_50, AT_70 = 0, 4
"""Positions in `IOUS`."""

_COCO_CAP = 100
_VISDRONE_CAP = 500
_VISDRONE_UNSCORED = "others"


@dataclass(frozen=True, slots=True, eq=False)
class Contest:
    """What is left to match once a protocol has dropped, capped and merged."""

    truth: Truth
    found: Found
    class_names: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Protocol:
    """`ap_ious` are the positions in `IOUS` that AP averages; recall is judged at the first.

    `sampled` reads precision at 101 recalls instead of at every one. `weigh_by_frames` weights
    each class by the frames that contain it.
    """

    name: str
    apply: Callable[[Contest, Sequence[Record]], Contest]
    ap_ious: range = range(len(IOUS))
    sampled: bool = False
    weigh_by_frames: bool = False


def _best_of_each(found: Found, groups: Ints, cap: int) -> Found:
    if np.bincount(found.frames).max(initial=0) <= cap:
        return found
    order = np.lexsort((-found.scores, groups))
    return found.select(np.sort(order[places_in_runs(groups[order]) < cap]))


def _coco(contest: Contest, records: Sequence[Record]) -> Contest:
    """Ignore regions become crowds, of every class where they name none."""
    truth, found, classes = contest.truth, contest.found, len(contest.class_names)
    rows = np.repeat(np.arange(len(truth)), np.where(truth.class_ids < 0, classes, 1))
    truth = truth.select(rows)
    truth = replace(truth, class_ids=np.maximum(truth.class_ids, 0) + places_in_runs(rows))
    found = _best_of_each(found, found.frames * classes + found.class_ids, _COCO_CAP)
    return Contest(truth, found, contest.class_names)


def _visdrone(contest: Contest, records: Sequence[Record]) -> Contest:
    """Whatever the merged regions cover by half is deleted, and "others" excuses nothing."""
    truth = contest.truth
    found = contest.found.select(np.argsort(contest.found.frames, kind="stable"))
    scored = np.array([name != _VISDRONE_UNSCORED for name in contest.class_names])
    regions = truth.select(truth.class_ids < 0)
    truth = truth.select((truth.class_ids >= 0) & ~truth.ignore & scored[truth.class_ids])
    keep_truth, keep_found = np.ones(len(truth), bool), np.ones(len(found), bool)
    for frame in np.unique(regions.frames):
        region_rows, truth_rows, found_rows = (
            slice(*np.searchsorted(boxes.frames, [frame, frame + 1]))
            for boxes in (regions, truth, found)
        )
        cover = _Cover(regions.xyxy[region_rows], records[frame])
        keep_truth[truth_rows] = ~cover.hides(truth.xyxy[truth_rows])
        keep_found[found_rows] = ~cover.hides(found.xyxy[found_rows])
    found = found.select(keep_found)
    found = _best_of_each(found, found.frames, _VISDRONE_CAP)
    found = found.select(scored[found.class_ids])
    return Contest(truth.select(keep_truth), found, contest.class_names)


class _Cover:
    """The union of a frame's regions, as the cells between their edges."""

    def __init__(self, regions: Floats, record: Record) -> None:
        regions = np.clip(regions, 0, [record.width or np.inf, record.height or np.inf] * 2)
        self._xs, self._ys = np.unique(regions[:, ::2]), np.unique(regions[:, 1::2])
        self._cells = np.zeros((len(self._ys) - 1, len(self._xs) - 1))
        columns = np.searchsorted(self._xs, regions[:, ::2])
        rows = np.searchsorted(self._ys, regions[:, 1::2])
        for (left, right), (top, bottom) in zip(columns, rows, strict=True):
            self._cells[top:bottom, left:right] = 1

    def hides(self, xyxy: Floats) -> Mask:
        widths = np.diff(np.clip(self._xs, xyxy[:, [0]], xyxy[:, [2]]))
        heights = np.diff(np.clip(self._ys, xyxy[:, [1]], xyxy[:, [3]]))
        covered: Floats = ((heights @ self._cells) * widths).sum(axis=1)
        return (covered > 0) & (2 * covered >= box_areas(xyxy))


def _uavdt(contest: Contest, records: Sequence[Record]) -> Contest:
    """One class, no cap, and only a detection strictly inside one region is deleted."""
    truth, found = contest.truth, contest.found
    regions = truth.select(truth.ignore)
    keep = np.ones(len(found), bool)
    for rows, region_rows in pairs_with_equal_keys(found.frames, regions.frames):
        margins = (found.xyxy[rows] - regions.xyxy[region_rows]) * [1, 1, -1, -1]
        keep[rows[(margins > 0).all(axis=1)]] = False
    truth, found = truth.select(~truth.ignore), found.select(keep)
    return Contest(
        replace(truth, class_ids=np.zeros_like(truth.class_ids)),
        replace(found, class_ids=np.zeros_like(found.class_ids)),
        ("vehicle",),
    )


PROTOCOLS = {
    protocol.name: protocol
    for protocol in (
        Protocol("coco", _coco, sampled=True),
        Protocol("visdrone", _visdrone, weigh_by_frames=True),
        Protocol("uavdt", _uavdt, ap_ious=range(AT_70, AT_70 + 1)),
    )
}


def protocol_named(name: str) -> Protocol:
    if name not in PROTOCOLS:
        raise SettingError(f"unknown protocol {name!r}: choose from {', '.join(PROTOCOLS)}")
    return PROTOCOLS[name]
