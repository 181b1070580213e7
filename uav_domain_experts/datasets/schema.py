"""Format version 1 of a dataset's files. Every later release must go on reading it."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Annotated, Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, ValidationError, model_validator

from uav_domain_experts.core.camera import Camera
from uav_domain_experts.core.domains import EVERYWHERE, Domain
from uav_domain_experts.core.errors import DatasetError
from uav_domain_experts.core.flight import FlightState, Provenance
from uav_domain_experts.core.validation import describe
from uav_domain_experts.datasets.labels import ALL_CLASSES, NO_IDENTITY, Attribute, Labels
from uav_domain_experts.datasets.records import UNKNOWN_STATE, Record, ScoringProtocol, Split

FORMAT_VERSION = 1
MANIFEST_FILE = "dataset.json"
FRAMES_FILE = "frames.jsonl"
EDITS_FOLDER = "edits"
IMAGES_FOLDER = "images"

MAX_BOXES_PER_FRAME = 100_000
MAX_CLASSES = 10_000
MAX_ATTRIBUTES = 256
MAX_LINE_BYTES = 2**25
LINE_TOO_LONG = f"a frame's line is past the limit of {MAX_LINE_BYTES:,} bytes"

_STRICT = ConfigDict(extra="forbid", allow_inf_nan=False)

Int64 = Annotated[int, Field(ge=-(2**63), lt=2**63)]
Id = Annotated[int, Field(ge=0, lt=2**63)]
Side = Annotated[int, Field(gt=0, lt=2**20)]
Coordinate = Annotated[float, Field(gt=-(2**31), lt=2**31)]
Box = tuple[Coordinate, Coordinate, Coordinate, Coordinate]
_ClassName = Annotated[str, Field(max_length=1000)]


class Manifest(BaseModel):
    """`frames` is the count at the last clean close. More may follow it, but never fewer."""

    model_config = _STRICT

    format: Literal["uav-experts-dataset"] = "uav-experts-dataset"
    version: Literal[1] = 1
    class_names: tuple[_ClassName, ...] = Field(default=(), max_length=MAX_CLASSES)
    category_ids: tuple[Int64, ...] = ()
    protocol: ScoringProtocol = "coco"
    frames: Id = 0

    @model_validator(mode="after")
    def _classes_are_distinct(self) -> "Manifest":
        names, ids = self.class_names, self.category_ids
        if not len(set(names)) == len(names) == len(set(ids)) == len(ids):
            raise ValueError("each class needs a name and a category id of its own")
        return self

    def with_classes(self, names: tuple[str, ...], category_ids: tuple[int, ...]) -> "Manifest":
        """Append the classes that are new. Each keeps its category id unless that is taken."""
        classes = dict(zip(self.class_names, self.category_ids, strict=True))
        taken = set(self.category_ids)
        check_class_count(len({*classes, *names}))
        for name, wanted in zip(names, category_ids, strict=True):
            taken.add(classes.setdefault(name, max(taken) + 1 if wanted in taken else wanted))
        fields = {"class_names": tuple(classes), "category_ids": tuple(classes.values())}
        try:
            return Manifest.model_validate(self.model_dump() | fields)
        except ValidationError as error:
            raise DatasetError(f"these classes cannot be stored: {describe(error)}") from None


def check_class_count(count: int) -> None:
    if count > MAX_CLASSES:
        raise DatasetError(f"{count:,} classes are past the limit of {MAX_CLASSES:,}")


@dataclass(slots=True)
class _LabelColumns:
    xyxy: Annotated[list[Box], Field(max_length=MAX_BOXES_PER_FRAME)]
    class_ids: list[Annotated[int, Field(ge=ALL_CLASSES, lt=2**31)]]
    ignore: list[bool] | None = None
    by_model: list[bool] | None = None
    checked: list[bool] | None = None
    scores: list[float | None] | None = None
    identities: list[Int64] | None = None
    areas: list[float | None] | None = None
    attributes: dict[str, list[Attribute]] | None = None
    draft: bool = False


@dataclass(slots=True)
class _FrameLine:
    __pydantic_config__ = _STRICT

    id: Id
    name: str
    flight: str
    image: str | None = None
    width: Side | None = None
    height: Side | None = None
    day: str | None = None
    split: Split | None = None
    stamp_ns: Int64 | None = None
    state: FlightState = UNKNOWN_STATE
    provenance: dict[str, tuple[str, float | None]] | None = None
    camera: Camera | None = None
    label_domain: Domain = EVERYWHERE
    labels: _LabelColumns | None = None
    duplicate_of: Id | None = None


class _EditLine(BaseModel):
    """Only the fields that a line names change, so `null` differs from leaving one out."""

    model_config = _STRICT

    id: Id
    split: Split | None = None
    labels: _LabelColumns | None = None
    duplicate_of: Id | None = None


@dataclass(frozen=True, slots=True, eq=False)
class _StoredProvenance(Mapping[str, Provenance]):
    """Builds values on demand: a dozen for every frame would double the time to open."""

    pairs: dict[str, tuple[str, float | None]] = field(default_factory=dict)

    def __getitem__(self, name: str) -> Provenance:
        return Provenance(*self.pairs[name])

    def __iter__(self) -> Iterator[str]:
        return iter(self.pairs)

    def __len__(self) -> int:
        return len(self.pairs)


_FRAME_LINE = TypeAdapter(_FrameLine)
_NO_PROVENANCE = _StoredProvenance()


def parse_frame(text: bytes, class_count: int) -> Record:
    """Raises `ValueError`."""
    line = _FRAME_LINE.validate_json(text)
    if line.image is not None and (line.image.startswith("/") or ".." in line.image.split("/")):
        raise ValueError(f"the image path {line.image!r} leaves the dataset's folder")
    return Record(
        id=line.id,
        name=line.name,
        image=line.image,
        width=line.width,
        height=line.height,
        flight=line.flight,
        day=line.day,
        split=line.split,
        stamp_ns=line.stamp_ns,
        state=line.state,
        provenance=_StoredProvenance(line.provenance) if line.provenance else _NO_PROVENANCE,
        camera=line.camera,
        label_domain=line.label_domain,
        labels=_labels(line.labels, class_count),
        duplicate_of=line.duplicate_of,
    )


def format_frame(record: Record, class_count: int) -> bytes:
    """Raises `ValueError` rather than give a line that would not be read back."""
    line = _FrameLine(
        id=record.id,
        name=record.name,
        flight=record.flight,
        image=record.image,
        width=record.width,
        height=record.height,
        day=record.day,
        split=record.split,
        stamp_ns=record.stamp_ns,
        state=record.state,
        provenance={name: (p.source, p.age_s) for name, p in record.provenance.items()} or None,
        camera=record.camera,
        label_domain=record.label_domain,
        labels=_columns(record.labels),
        duplicate_of=record.duplicate_of,
    )
    text = _FRAME_LINE.dump_json(line, exclude_defaults=True, warnings=False, fallback=_plain)
    parse_frame(text, class_count)
    return _ended(text)


def apply_edit(text: bytes, records: dict[int, Record], class_count: int) -> Record:
    """Change one of `records`, and return it. Raises `ValueError`."""
    line = _EditLine.model_validate_json(text)
    if line.id not in records:
        raise ValueError(f"there is no frame with id {line.id}")
    record, given = records[line.id], line.model_fields_set
    records[line.id] = replace(
        record,
        split=line.split if "split" in given else record.split,
        labels=_labels(line.labels, class_count) if "labels" in given else record.labels,
        duplicate_of=line.duplicate_of if "duplicate_of" in given else record.duplicate_of,
    )
    return records[line.id]


def format_edit(before: Record, after: Record) -> bytes:
    """The line that turns `before` into `after`; empty if they agree. Raises `ValueError`."""
    line = _EditLine(id=before.id)
    if after.split != before.split:
        line.split = after.split
    if after.duplicate_of != before.duplicate_of:
        line.duplicate_of = after.duplicate_of
    if not same_labels(before.labels, after.labels):
        line.labels = _columns(after.labels)
    if line.model_fields_set == {"id"}:
        return b""
    return _ended(line.model_dump_json(exclude_unset=True).encode())


def same_labels(first: Labels | None, second: Labels | None) -> bool:
    return first is second or _columns(first) == _columns(second)


def explain(error: Exception) -> str:
    return describe(error) if isinstance(error, ValidationError) else str(error)


def _ended(line: bytes) -> bytes:
    if len(line) + 1 >= MAX_LINE_BYTES:
        raise ValueError(LINE_TOO_LONG)
    return line + b"\n"


def _plain(value: np.generic) -> object:
    return value.item()


def _labels(columns: _LabelColumns | None, class_count: int) -> Labels | None:
    if columns is None:
        return None
    if columns.class_ids and max(columns.class_ids) >= class_count:
        raise ValueError(f"class id {max(columns.class_ids)} is not among {class_count} classes")
    for left, top, right, bottom in columns.xyxy:
        if right < left or bottom < top:
            raise ValueError(f"the box {[left, top, right, bottom]} ends before it starts")
    return Labels.of(
        list(chain.from_iterable(columns.xyxy)),
        columns.class_ids,
        ignore=columns.ignore,
        by_model=columns.by_model,
        checked=columns.checked,
        scores=None if columns.scores is None else np.array(columns.scores, np.float64),
        identities=columns.identities,
        areas=None if columns.areas is None else np.array(columns.areas, np.float64),
        attributes=columns.attributes,
        draft=columns.draft,
    )


def _columns(labels: Labels | None) -> _LabelColumns | None:
    if labels is None:
        return None
    return _LabelColumns(
        xyxy=[tuple(box) for box in labels.xyxy.tolist()],
        class_ids=labels.class_ids.tolist(),
        ignore=_unless_all(labels.ignore, False),
        by_model=_unless_all(labels.by_model, False),
        checked=_unless_all(labels.checked, True),
        scores=_known(labels.scores),
        identities=_unless_all(labels.identities, NO_IDENTITY),
        areas=_known(labels.stated_areas),
        attributes={name: list(values) for name, values in labels.attributes.items()} or None,
        draft=labels.draft,
    )


def _unless_all(column: NDArray[Any], default: int) -> list[Any] | None:
    return None if (column == default).all() else list(column.tolist())


def _known(column: NDArray[np.float64]) -> list[float | None] | None:
    if np.isnan(column).all():
        return None
    return [None if math.isnan(value) else value for value in column.tolist()]
