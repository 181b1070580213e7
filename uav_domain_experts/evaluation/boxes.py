"""The boxes of many frames as flat arrays, so that no step of scoring loops over frames."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from uav_domain_experts.core.detections import Detections
from uav_domain_experts.core.errors import EvaluationError
from uav_domain_experts.datasets.store import Record

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Mask = NDArray[np.bool_]

_PAIRS_AT_ONCE = 1 << 18


@dataclass(frozen=True, slots=True, eq=False)
class Truth:
    """Labels in frame order. An ignored box of class -1 is a region for every class.

    `places` counts through all the records' labels, so it finds one again after a `select`.
    """

    frames: Ints
    xyxy: Floats
    class_ids: Ints
    areas: Floats
    ignore: Mask
    places: Ints

    @classmethod
    def of(cls, records: Sequence[Record]) -> "Truth":
        labels = [record.labels for record in records if record.labels is not None]
        if len(labels) < len(records):
            name = next(record.name for record in records if record.labels is None)
            raise EvaluationError(f"the frame {name} has no labels to be scored against")
        return cls(
            _frame_numbers([len(each.xyxy) for each in labels]),
            _join([each.xyxy for each in labels], np.float64).reshape(-1, 4),
            _join([each.class_ids for each in labels], np.int64),
            _join([each.areas for each in labels], np.float64),
            _join([each.ignore for each in labels], np.bool_),
            np.arange(sum(map(len, labels))),
        )

    def __len__(self) -> int:
        return len(self.frames)

    def select(self, rows: NDArray[Any]) -> "Truth":
        columns = (self.frames, self.xyxy, self.class_ids, self.areas, self.ignore, self.places)
        return Truth(*(column[rows] for column in columns))


@dataclass(frozen=True, slots=True, eq=False)
class Found:
    """Detections in double precision, which a results file needs to score as it does elsewhere."""

    frames: Ints
    xyxy: Floats
    class_ids: Ints
    scores: Floats

    @classmethod
    def of(cls, detections: Sequence[Detections]) -> "Found":
        return cls(
            _frame_numbers([len(each) for each in detections]),
            _join([each.xyxy for each in detections], np.float64).reshape(-1, 4),
            _join([each.class_ids for each in detections], np.int64),
            _join([each.scores for each in detections], np.float64),
        )

    def __len__(self) -> int:
        return len(self.frames)

    def select(self, rows: NDArray[Any]) -> "Found":
        return Found(self.frames[rows], self.xyxy[rows], self.class_ids[rows], self.scores[rows])


def _frame_numbers(counts: Sequence[int]) -> Ints:
    return np.repeat(np.arange(len(counts)), np.array(counts, np.int64))


def _join(arrays: Sequence[ArrayLike], dtype: DTypeLike) -> NDArray[Any]:
    return np.concatenate(arrays).astype(dtype, copy=False) if arrays else np.empty(0, dtype)


def box_areas(xyxy: Floats) -> Floats:
    return (xyxy[:, 2] - xyxy[:, 0]) * (xyxy[:, 3] - xyxy[:, 1])


def places_in_runs(keys: Ints) -> Ints:
    """For sorted keys, how many equal keys come before each."""
    return np.arange(len(keys)) - np.searchsorted(keys, keys)


def pairs_with_equal_keys(left: Ints, right: Ints) -> Iterator[tuple[Ints, Ints]]:
    """Every (left row, right row) whose keys agree, in order, in batches that fit the cache."""
    order = np.argsort(right, kind="stable")
    first = np.searchsorted(right[order], left, "left")
    counts = np.searchsorted(right[order], left, "right") - first
    cuts = np.flatnonzero(np.diff(np.cumsum(counts) // _PAIRS_AT_ONCE)) + 1
    for rows in np.split(np.arange(len(left)), cuts):
        shift = first[rows] - (np.cumsum(counts[rows]) - counts[rows])
        repeated = np.repeat(rows, counts[rows])
        yield repeated, order[np.repeat(shift, counts[rows]) + np.arange(len(repeated))]
