"""A copy of a dataset that can be shared: objects painted out, and no place or time in it."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from uav_domain_experts.core.detections import Detections
from uav_domain_experts.core.errors import DatasetError, ImageError, SettingError
from uav_domain_experts.core.files import staged
from uav_domain_experts.core.flight import FlightState
from uav_domain_experts.core.pixels import Image, to_uint8
from uav_domain_experts.core.progress import Progress, quietly
from uav_domain_experts.datasets import covering
from uav_domain_experts.datasets.store import ALL_CLASSES, Dataset, DatasetWriter, Labels, Record
from uav_domain_experts.inference.detector import Detector
from uav_domain_experts.messages.codecs import EncodedImage, encode_image
from uav_domain_experts.sources.walking import folded

_DOUBTFUL_SHARE = 0.4
"""Of a model's threshold, which weighs a miss no more than a false alarm."""
_FIRST_STAMP_NS = 10**9
_HARMLESS_ATTRIBUTES = frozenset(("pitch_deg", "yaw_deg", "roll_deg", "distance_m")) | frozenset(
    ("occlusion", "truncation", "out_of_view", "blur", "expression", "illumination", "pose")
)


@dataclass(slots=True)
class AnonymiseReport:
    """`covered_percent` is the mean share of an image that was painted out.

    `labelled` counts the chosen classes' labels, which are all covered. `also_found` counts those
    that the model would have covered by itself, and so shows how well it does on the other frames.
    """

    classes: Sequence[str]
    threshold: float
    frames: int = 0
    images: int = 0
    images_covered: int = 0
    covered_percent: float = 0.0
    labelled: int = 0
    also_found: int = 0
    notes: list[str] = field(default_factory=list)


def anonymise(
    dataset: Dataset,
    destination: Path,
    detector: Detector,
    classes: Sequence[str] = ("face",),
    *,
    upright: bool = False,
    progress: Progress = quietly,
) -> AnonymiseReport:
    """Nothing is copied: each image is encoded anew from its pixels, and each record built anew.

    `upright` says that no object lies on its side or head, which saves three quarters of the work.
    """
    if destination.resolve().is_relative_to(dataset.root.resolve()):
        raise SettingError(f"{destination} lies in the dataset: name a new folder outside it")
    records = dataset.in_split(None)
    _check_classes(classes, detector, dataset)
    report = AnonymiseReport(classes, detector.threshold)
    painter = _Painter(detector, dataset.class_names, upright, report)
    disguise, unreadable = _Disguise(records), []
    with (
        staged(destination) as folder,
        DatasetWriter(
            folder,
            dataset.class_names,
            category_ids=dataset.category_ids,
            protocol=dataset.protocol,
        ) as writer,
    ):
        for record in progress(records, "Anonymising"):
            try:
                image = None if record.image is None else dataset.read_image(record)
            except DatasetError as error:
                unreadable.append(str(error))
                continue
            writer.add(disguise.of(record), None if image is None else painter.paint(record, image))
            report.frames += 1
        if not report.images:
            raise DatasetError(": ".join([f"{dataset.root} has no image to read", *unreadable[:1]]))
    if unreadable:
        report.notes.append(f"{len(unreadable)} unreadable frames are left out: {unreadable[0]}")
    if duplicates := len(dataset.all_records) - len(records):
        report.notes.append(f"{duplicates} frames that were set aside as duplicates are left out")
    if disguise.dropped:
        report.notes.append(f"Attributes left out: {', '.join(sorted(disguise.dropped))}")
    return report


def _ids_of(chosen: Sequence[str], class_names: Sequence[str]) -> list[int]:
    wanted = set(map(folded, chosen))
    return [number for number, name in enumerate(class_names) if folded(name) in wanted]


def _check_classes(chosen: Sequence[str], detector: Detector, dataset: Dataset) -> None:
    """Labels can stand in for the model only where a person has checked every image."""
    if not chosen:
        raise SettingError("name at least one class to cover")
    unchecked = sum(r.image is not None and not r.is_checked for r in dataset.records)
    for name in chosen:
        is_labelled = _ids_of([name], dataset.class_names)
        if not _ids_of([name], detector.class_names) and (unchecked or not is_labelled):
            why = f", and {unchecked} images have no checked labels" if is_labelled else ""
            raise SettingError(
                f"the model has no class {name!r}{why}: use another --model, or choose --classes "
                f"from {', '.join(detector.class_names)}"
            )


class _Painter:
    """Paints out what the model finds and what is labelled, and keeps the report's counts."""

    def __init__(
        self, detector: Detector, label_names: Sequence[str], upright: bool, report: AnonymiseReport
    ) -> None:
        self._detector, self._upright, self._report = copy.copy(detector), upright, report
        self._detector.threshold *= _DOUBTFUL_SHARE
        self._model_ids = _ids_of(report.classes, detector.class_names)
        self._label_ids = _ids_of(report.classes, label_names)

    def paint(self, record: Record, image: Image) -> EncodedImage:
        found = covering.mask_of(self._search(record, image), image.shape)
        labels = record.labels or Labels.of()
        # A region to ignore is often a crowd that nobody cared to label one by one.
        hidden = labels.select(np.isin(labels.class_ids, [*self._label_ids, ALL_CLASSES]))
        mask = found | covering.mask_of(hidden.xyxy, image.shape)

        report = self._report
        report.images += 1
        report.images_covered += bool(mask.any())
        share = 100 * np.count_nonzero(mask) / mask.size
        report.covered_percent += (share - report.covered_percent) / report.images
        for left, top, right, bottom in hidden.xyxy[~hidden.ignore].clip(min=0).round().astype(int):
            report.labelled += 1
            report.also_found += bool(found[top:bottom, left:right].all())
        was_jpeg = (record.image or "").endswith(".jpg")
        return encode_image(covering.painted_out(image, mask), lossless=not was_jpeg)

    def _search(self, record: Record, image: Image) -> covering.Boxes:
        def look(tile: Image) -> Detections:
            # The flight state describes the whole frame, and would mislead the model on a tile.
            found = self._detector.detect(tile)
            return found.select(np.isin(found.class_ids, self._model_ids))

        spec = self._detector.bundle.manifest.image
        size = spec.width, spec.height
        try:
            return covering.search(
                to_uint8(image), look, size, self._report.threshold, upright=self._upright
            )
        except ImageError as error:
            raise DatasetError(f"cannot search {record.name}: {error}") from None


class _Disguise:
    """Builds records from the fields that are known to be harmless, so a new one cannot leak.

    Names may tell a place. Headings and speeds add up to a route, and a time with the shadows
    gives a position.
    """

    def __init__(self, records: Sequence[Record]) -> None:
        self._flights = _numbered("flight", [record.flight for record in records])
        self._days = _numbered("day", [record.day for record in records if record.day])
        self._starts_ns: dict[str, int] = {}
        for record in records:
            if (stamp_ns := record.stamp_ns) is not None:
                earliest = self._starts_ns.get(record.flight, stamp_ns)
                self._starts_ns[record.flight] = min(stamp_ns, earliest)
        self.dropped: set[str] = set()

    def of(self, record: Record) -> Record:
        state, stamp_ns = record.state, record.stamp_ns
        if stamp_ns is not None:
            stamp_ns += _FIRST_STAMP_NS - self._starts_ns[record.flight]
        return Record(
            id=record.id,
            width=record.width,
            height=record.height,
            flight=self._flights[record.flight],
            day=self._days[record.day] if record.day else None,
            split=record.split,
            stamp_ns=stamp_ns,
            state=FlightState(
                altitude_m=state.altitude_m,
                pitch_deg=state.pitch_deg,
                night=state.night,
                altitude_reference=state.altitude_reference,
                roll_deg=state.roll_deg,
            ),
            camera=record.camera,
            label_domain=record.label_domain,
            labels=None if record.labels is None else self._harmless(record.labels),
        )

    def _harmless(self, labels: Labels) -> Labels:
        kept = {
            name: values
            for name, values in labels.attributes.items()
            if name in _HARMLESS_ATTRIBUTES and not any(isinstance(each, str) for each in values)
        }
        self.dropped |= labels.attributes.keys() - kept.keys()
        return replace(labels, attributes=kept)


def _numbered(word: str, names: Sequence[str]) -> dict[str, str]:
    return {name: f"{word}-{number:03d}" for number, name in enumerate(dict.fromkeys(names), 1)}
