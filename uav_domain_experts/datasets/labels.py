"""The labelled objects of one frame."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from uav_domain_experts.core.detections import Detections

ALL_CLASSES = -1
"""The class id of a region in which every class is ignored."""

NO_IDENTITY = -1

Attribute = bool | int | float | str | None


@dataclass(frozen=True, slots=True, eq=False)
class Labels:
    """Read-only parallel arrays, one row an object. Build them with `Labels.of`.

    An `ignore` row is a region in which its class is neither taught nor scored. `checked` boxes
    were made or accepted by a person. `scores` is NaN and `identities` is `NO_IDENTITY` where
    there is none; an identity holds within a flight. `draft` says that no person has looked at the
    frame, so objects may be missing even where there is no box to check.
    """

    xyxy: NDArray[np.float64]
    class_ids: NDArray[np.int64]
    ignore: NDArray[np.bool_]
    by_model: NDArray[np.bool_]
    checked: NDArray[np.bool_]
    scores: NDArray[np.float64]
    identities: NDArray[np.int64]
    stated_areas: NDArray[np.float64]
    attributes: Mapping[str, tuple[Attribute, ...]]
    draft: bool

    @classmethod
    def of(
        cls,
        xyxy: ArrayLike = (),
        class_ids: ArrayLike = (),
        *,
        ignore: ArrayLike | None = None,
        by_model: ArrayLike | None = None,
        checked: ArrayLike | None = None,
        scores: ArrayLike | None = None,
        identities: ArrayLike | None = None,
        areas: ArrayLike | None = None,
        attributes: Mapping[str, Sequence[Attribute]] | None = None,
        draft: bool = False,
    ) -> "Labels":
        """What is left out describes an ordinary object that a person labelled."""
        boxes = np.array(xyxy, np.float64).reshape(-1, 4)
        count = len(boxes)
        classes = _column(class_ids, count, np.int64, 0)
        ignored = _column(ignore, count, np.bool_, False)
        if ALL_CLASSES in classes.tolist():
            ignored = ignored | (classes == ALL_CLASSES)
        columns = {name: tuple(values) for name, values in (attributes or {}).items()}
        for name, values in columns.items():
            if len(values) != count:
                raise ValueError(f"{count} boxes have {len(values)} values of {name!r}")
        return cls(
            boxes,
            classes,
            ignored,
            _column(by_model, count, np.bool_, False),
            _column(checked, count, np.bool_, True),
            _column(scores, count, np.float64, np.nan),
            _column(identities, count, np.int64, NO_IDENTITY),
            _column(areas, count, np.float64, np.nan),
            columns,
            draft,
        )

    @classmethod
    def from_detections(cls, detections: Detections) -> "Labels":
        """A model's boxes as a draft for a person to correct."""
        everything = np.ones(len(detections), bool)
        return cls.of(
            detections.xyxy.astype(np.float64).round(2),
            detections.class_ids,
            by_model=everything,
            checked=~everything,
            scores=detections.scores.astype(np.float64).round(4),
            draft=True,
        )

    def __len__(self) -> int:
        return len(self.class_ids)

    @property
    def sizes(self) -> NDArray[np.float64]:
        """Each box's width and height."""
        return self.xyxy[:, 2:] - self.xyxy[:, :2]

    @property
    def areas(self) -> NDArray[np.float64]:
        """The area that the source states (COCO gives the mask's), else the box's."""
        return np.where(np.isnan(self.stated_areas), self.sizes.prod(axis=1), self.stated_areas)

    @property
    def is_checked(self) -> bool:
        """Whether a person stands behind the whole frame, so that it may be trained on."""
        return not self.draft and bool(self.checked.all())

    def reach(self, side_px: float) -> NDArray[np.bool_]:
        """Which boxes are at least this wide and this high."""
        return np.asarray((self.sizes >= side_px).all(axis=1))

    def select(self, rows: NDArray[Any]) -> "Labels":
        """The objects picked by a mask or indices."""
        picked = np.arange(len(self))[rows]
        return Labels(
            self.xyxy[picked],
            self.class_ids[picked],
            self.ignore[picked],
            self.by_model[picked],
            self.checked[picked],
            self.scores[picked],
            self.identities[picked],
            self.stated_areas[picked],
            {name: tuple(values[i] for i in picked) for name, values in self.attributes.items()},
            self.draft,
        )

    def renumbered(self, new_ids: Sequence[int]) -> "Labels":
        """The same objects in a class list where class `i` has become `new_ids[i]`."""
        if len(self) and self.class_ids.max() >= len(new_ids):
            raise ValueError(f"class id {self.class_ids.max()} is not among {len(new_ids)} classes")
        table = np.array([*new_ids, ALL_CLASSES], np.int64)
        return replace(self, class_ids=table[self.class_ids])


def _column(values: ArrayLike | None, count: int, dtype: type, default: float) -> NDArray[Any]:
    if values is None:
        return _filled(count, dtype, default)
    column: NDArray[Any] = np.array(values, dtype)
    if column.shape != (count,):
        raise ValueError(f"{count} boxes have a column of shape {column.shape}")
    return column


@functools.lru_cache(maxsize=4096)
def _filled(count: int, dtype: type, value: float) -> NDArray[Any]:
    """Most columns hold only their default, so frames share them."""
    return np.broadcast_to(np.array(value, dtype), (count,))
