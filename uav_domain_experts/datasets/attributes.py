"""Giving a dataset's objects attributes, such as the pose of each face."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

import numpy as np

from uav_domain_experts.core.errors import DatasetError
from uav_domain_experts.datasets.formats.attribute_table import Listed, read_attribute_table
from uav_domain_experts.datasets.formats.common import attribute_columns
from uav_domain_experts.datasets.formats.drawn import ClassList, Shape
from uav_domain_experts.datasets.formats.drone_face import with_poses
from uav_domain_experts.datasets.formats.writing import attributes_of
from uav_domain_experts.datasets.store import ALL_CLASSES, Dataset, Labels, Record
from uav_domain_experts.sources.walking import folded

_SAME_OBJECT_IOU = 0.25
"""Low, because AFLW's and Pointing'04's squares take in the hair, and a tight label does not."""


@dataclass(frozen=True, slots=True)
class AttributeReport:
    """`unmatched` counts the rows of a table that found no object."""

    frames: int
    objects: int
    unmatched: int = 0
    notes: Sequence[str] = ()


def attach_table(dataset: Dataset, path: Path, new_class: str | None = None) -> AttributeReport:
    """With `new_class`, the rows' boxes become the labels of the frames that have none."""
    listed = read_attribute_table(path)
    by_frame, unmatched = _by_frame(dataset, listed)
    classes, changed = ClassList(dataset.class_names), []
    for record, rows in by_frame.items():
        if record.labels is None and new_class:
            changed.append(replace(record, labels=_drawn(rows, new_class, classes)))
            continue
        labels, spare = _joined(record.labels or Labels.of(), rows)
        unmatched += spare
        if len(spare) < len(rows):
            changed.append(replace(record, labels=labels))
    if not changed:
        raise DatasetError(
            f"none of the {len(listed)} rows of {path} names a labelled object of {dataset.root}. "
            "To make labels of the rows' boxes, give --label CLASS"
        )
    dataset.edit("attributes", changed, classes.names)
    notes = [f"{len(unmatched)} rows match no labelled object: {r.place}" for r in unmatched[:1]]
    return AttributeReport(len(changed), len(listed) - len(unmatched), len(unmatched), notes)


def attach_drone_face(dataset: Dataset) -> AttributeReport:
    """For boxes that were drawn after the photos were imported."""
    changed = [posed for r in dataset.all_records if r.labels and (posed := with_poses(r))]
    if not changed:
        raise DatasetError(f"{dataset.root} has no labelled frame named like ab_gp_3_eo_12.jpg")
    dataset.edit("attributes", changed)
    return AttributeReport(len(changed), sum(record.object_count for record in changed))


def _by_frame(
    dataset: Dataset, listed: Sequence[Listed]
) -> tuple[dict[Record, list[Listed]], list[Listed]]:
    """The rows of each frame, and those of none. Folders tell frames of one name apart."""
    named: dict[str, list[Record]] = defaultdict(list)
    for record in dataset.all_records:
        name = PurePosixPath(folded(record.name))
        for key in {name.name, name.stem}:
            named[key].append(record)
    by_frame, unknown = defaultdict(list), []
    for row in listed:
        path = PurePosixPath(folded(row.file).replace("\\", "/"))
        records = named.get(path.name, [])
        if len(records) > 1:
            tail = path.parts[-2:-1]
            there = [r for r in records if _folder_of(r) in tail]
            if len(records := there or records) > 1:
                raise DatasetError(
                    f"{row.place}: {len(records)} frames are called {row.file}. Put the folder or "
                    f"flight before it, as in {_folder_of(records[0])}/{path.name}"
                )
        if records:
            by_frame[records[0]].append(row)
        else:
            unknown.append(row)
    return by_frame, unknown


def _folder_of(record: Record) -> str:
    return folded(PurePosixPath(record.name).parent.name or record.flight)


def _drawn(rows: Sequence[Listed], class_name: str, classes: ClassList) -> Labels:
    shapes = []
    for row in rows:
        if row.box is None:
            raise DatasetError(f"{row.place}: a new label needs a box, as x, y, w and h")
        shapes.append(Shape(class_name, row.box, attributes=row.values))
    return classes.labels(shapes, draft=False)


def _joined(labels: Labels, rows: Sequence[Listed]) -> tuple[Labels, list[Listed]]:
    """The best-fitting pairs go first. Also returns the rows that are left over."""
    fits = np.array([_fits(labels, row, alone=len(rows) == 1) for row in rows])
    values = [dict(attributes_of(labels, index)) for index in range(len(labels))]
    spare = dict(enumerate(rows))
    while fits.size and fits.max() >= _SAME_OBJECT_IOU:
        row, index = divmod(int(fits.argmax()), len(labels))
        values[index].update(spare.pop(row).values)
        fits[row], fits[:, index] = 0, 0
    columns = {name: tuple(column) for name, column in attribute_columns(values).items()}
    return replace(labels, attributes=columns), list(spare.values())


def _fits(labels: Labels, row: Listed, *, alone: bool) -> list[float]:
    """The row's IoU with each label. A row without a box can only mean a frame's one object."""
    if row.box is None:
        if not alone or (~labels.ignore).sum() > 1:
            raise DatasetError(
                f"{row.place}: {row.file} has several objects or rows, so each row needs its box, "
                "as x, y, w and h"
            )
        return [float(not ignored) for ignored in labels.ignore]
    box = np.array(row.box)
    sides = np.minimum(labels.xyxy[:, 2:], box[2:]) - np.maximum(labels.xyxy[:, :2], box[:2])
    shared = sides.clip(min=0).prod(axis=1)
    iou = shared / (labels.sizes.prod(axis=1) + (box[2:] - box[:2]).prod() - shared)
    return list(iou * (labels.class_ids != ALL_CLASSES))
