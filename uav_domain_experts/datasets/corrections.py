"""Reading back what a person did in a labelling tool."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from uav_domain_experts.core.errors import DatasetError, ImageError
from uav_domain_experts.datasets.formats.common import LabelledSet, attribute_columns
from uav_domain_experts.datasets.formats.cvat import read_cvat
from uav_domain_experts.datasets.formats.drawn import ClassList
from uav_domain_experts.datasets.formats.labelme import read_labelme
from uav_domain_experts.datasets.formats.recognise import recognise
from uav_domain_experts.datasets.formats.writing import attributes_of, own_stem, unique_stem
from uav_domain_experts.datasets.hashes import distance, phash
from uav_domain_experts.datasets.labels import NO_IDENTITY, Labels
from uav_domain_experts.datasets.schema import same_labels
from uav_domain_experts.datasets.store import Dataset, Record
from uav_domain_experts.sources.photo_frames import read_photo

_UNMOVED_PX = 0.51
"""Some tools save whole pixels."""
_SAME_PICTURE_BITS = 12
"""A stretched or recompressed copy differs in a few bits of its hash, and another view in half."""


@dataclass(slots=True)
class CorrectionReport:
    """Of the boxes of the frames just checked: `accepted` are unchanged, and `drawn` are new."""

    checked: int = 0
    still_unchecked: int = 0
    unchanged: int = 0
    accepted: int = 0
    drawn: int = 0
    removed: int = 0
    too_small: int = 0
    new_classes: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def count(self, labels: Labels, earlier: Labels, too_small: int) -> None:
        kept = int((_origins(labels, earlier) >= 0).sum())
        self.checked += 1
        self.accepted += kept
        self.drawn += len(labels) - kept
        self.removed += len(earlier) - kept
        self.too_small += too_small


def read_corrections(
    dataset: Dataset,
    source: Path,
    *,
    all_checked: bool = False,
    new_classes: bool = False,
    min_size_px: float = 0.0,
) -> CorrectionReport:
    """A frame counts as checked if a person marked it so, or changed any of its boxes.

    A file that still holds a model's draft, even an earlier one, changes nothing. Boxes under
    `min_size_px` become ignore regions: dropping them would teach that nothing is there.
    """
    found = _read(source)
    classes = ClassList(dataset.class_names)
    used = {n for e in found.entries if e.record.labels for n in e.record.labels.class_ids.tolist()}
    class_ids = [
        classes.id_of(name) if n in used else 0 for n, name in enumerate(found.class_names)
    ]
    report = CorrectionReport(
        new_classes=classes.names[len(dataset.class_names) :], notes=list(found.notes)
    )
    if report.new_classes and dataset.class_names and not new_classes:
        new = [n for n, class_id in enumerate(class_ids) if class_id >= len(dataset.class_names)]
        frames = (entry.record for entry in found.entries)
        first = next(r.name for r in frames if r.labels and np.isin(r.labels.class_ids, new).any())
        raise DatasetError(
            f"{source} uses {report.new_classes}, first in {first}, and the classes of "
            f"{dataset.root} are {list(dataset.class_names)}: correct the spelling, or give "
            "--new-classes"
        )
    drafts = _drafts(dataset)
    changed = []
    for record, name, drawn in _paired(dataset, found, source):
        labels, earlier = drawn.renumbered(class_ids), record.labels or Labels.of()
        untouched = labels.draft and _was_handed_out(labels, name, record, drafts[record.id])
        if untouched and not (all_checked or record.is_checked):
            report.still_unchecked += 1
            continue
        labels = _credited(labels, earlier)
        small = ~labels.reach(min_size_px) & ~labels.ignore
        labels = replace(labels, ignore=labels.ignore | small)
        if record.is_checked and (untouched or same_labels(labels, earlier)):
            report.unchanged += 1
            continue
        report.count(labels, earlier, int(small.sum()))
        changed.append(replace(record, labels=labels))
    dataset.edit("labels", changed, classes.names)
    return report


def _read(source: Path) -> LabelledSet:
    if not source.exists():
        raise DatasetError(f"{source} does not exist")
    format = recognise(source)
    if format not in ("labelme", "cvat"):
        raise DatasetError(f"{source} is not from labelme, nor a CVAT for images 1.1 export")
    return (read_labelme if format == "labelme" else read_cvat)(source, checked=False)


def _drafts(dataset: Dataset) -> dict[int, list[Labels | None]]:
    """Each state in which a frame may have been handed out unchecked."""
    drafts: dict[int, list[Labels | None]] = defaultdict(list)
    for version in dataset.history():
        if not version.is_checked:
            drafts[version.id].append(version.labels)
    return drafts


def _was_handed_out(labels: Labels, stem: str, record: Record, drafts: list[Labels | None]) -> bool:
    """Under the name that `prelabel` gives, no boxes means that a person removed the model's."""
    boxes = [draft for draft in drafts if draft is not None]
    if None in drafts and not (boxes and stem == unique_stem(record)):
        boxes.append(Labels.of())
    return any(_same_boxes(labels, draft) for draft in boxes)


def _paired(
    dataset: Dataset, found: LabelledSet, source: Path
) -> Iterator[tuple[Record, str, Labels]]:
    by_stem: dict[str, set[Record]] = defaultdict(set)
    for record in dataset.all_records:
        for stem in (unique_stem(record), own_stem(record), Path(record.image or "").stem):
            by_stem[stem].add(record)
    seen: set[Record] = set()
    for drawn, image in ((entry.record, entry.image) for entry in found.entries):
        if drawn.labels is None:
            continue
        matches = by_stem[own_stem(drawn)]
        if len(matches) != 1:
            count = len(matches) or "none of the"
            raise DatasetError(f"{source}: {drawn.name} names {count} frames of {dataset.root}")
        (record,) = matches
        if record in seen:
            raise DatasetError(f"{source} has labels for {drawn.name} twice")
        sizes = [f"{each.width}x{each.height}" for each in (drawn, record) if each.width]
        if len(set(sizes)) > 1:
            raise DatasetError(f"{source}: {drawn.name} was labelled at {sizes[0]}, not {sizes[1]}")
        if isinstance(image, Path) and _shows_something_else(image, dataset, record):
            raise DatasetError(
                f"{image} is another picture than {dataset.root} has under that name: "
                "read the labels into the dataset that they were handed out from"
            )
        seen.add(record)
        yield record, own_stem(drawn), drawn.labels


def _shows_something_else(path: Path, dataset: Dataset, record: Record) -> bool:
    """Cameras reuse names and a merge renumbers frames, so a name alone can mislead."""
    if record.image is None:
        return False
    try:
        theirs, ours = read_photo(path), dataset.read_encoded(record)
        return (
            theirs.data != ours.data
            and distance(phash(theirs.decode()), phash(ours.decode())) > _SAME_PICTURE_BITS
        )
    except ImageError:
        return False


def _origins(labels: Labels, earlier: Labels) -> NDArray[np.int64]:
    """For each box, the row of `earlier` that it still is, or -1."""
    rows = np.full(len(labels), -1)
    unused = np.ones(len(earlier), bool)
    for row, box in enumerate(labels.xyxy):
        same = unused & (earlier.class_ids == labels.class_ids[row])
        same &= abs(earlier.xyxy - box).max(axis=1) <= _UNMOVED_PX
        if same.any():
            rows[row] = same.argmax()
            unused[rows[row]] = False
    return rows


def _same_boxes(labels: Labels, earlier: Labels) -> bool:
    rows = _origins(labels, earlier)
    if len(labels) != len(earlier) or (rows < 0).any():
        return False
    return bool((labels.ignore == earlier.ignore[rows]).all())


def _credited(labels: Labels, earlier: Labels) -> Labels:
    """A box that was left alone keeps its maker and all else; any other is the person's."""
    rows = _origins(labels, earlier)
    kept = rows >= 0

    def inherited(own: NDArray[Any], theirs: NDArray[Any]) -> NDArray[Any]:
        column = own.copy()
        column[kept] = theirs[rows[kept]]
        return column

    attributes = [
        (attributes_of(earlier, origin) if origin >= 0 else {}) | attributes_of(labels, row)
        for row, origin in enumerate(rows)
    ]
    identities = inherited(labels.identities, earlier.identities)
    return Labels.of(
        inherited(labels.xyxy, earlier.xyxy),
        labels.class_ids,
        ignore=labels.ignore,
        by_model=inherited(np.zeros(len(labels), bool), earlier.by_model),
        scores=inherited(np.full(len(labels), np.nan), earlier.scores),
        identities=np.where(labels.identities == NO_IDENTITY, identities, labels.identities),
        areas=inherited(labels.stated_areas, earlier.stated_areas),
        attributes=attribute_columns(attributes),
    )
