"""Where an import goes: a new dataset, or the end of one that exists."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from pathlib import Path

from uav_domain_experts.core.errors import DatasetError
from uav_domain_experts.core.files import staged
from uav_domain_experts.core.flight import FlightState
from uav_domain_experts.datasets.schema import same_labels
from uav_domain_experts.datasets.store import (
    Dataset,
    DatasetWriter,
    Record,
    ScoringProtocol,
    is_dataset,
)
from uav_domain_experts.messages.codecs import EncodedImage
from uav_domain_experts.sources.problems import Problems


@dataclass(slots=True)
class ImportReport:
    """`already_there` counts the frames that an earlier import had brought."""

    format: str
    frames: int = 0
    labelled: int = 0
    unchecked: int = 0
    objects: int = 0
    without_image: int = 0
    with_altitude: int = 0
    with_pitch: int = 0
    already_there: int = 0
    skipped: int = 0
    notes: list[str] = field(default_factory=list)


class Destination:
    """Adds frames and counts them. A frame that an earlier source brought is not added again."""

    def __init__(self, writer: DatasetWriter, present: Dataset, report: ImportReport) -> None:
        self._writer = writer
        self._present = present
        self._report = report
        self._known: dict[tuple[str, int | None], list[Record]] = defaultdict(list)
        self._flights: set[str] = set()
        self.remember(present.all_records)
        self.relabelled: list[Record] = []
        self.conflicts = 0
        self.other_states = 0
        self.joined_flights: set[str] = set()

    def remember(self, stored: Iterable[Record]) -> None:
        self._writer.wait()
        for record in stored:
            self._known[record.name, record.stamp_ns].append(record)
            self._flights.add(record.flight)

    def add(self, record: Record, image: EncodedImage | None) -> Record:
        report = self._report
        if twin := self._twin(record, image):
            report.already_there += 1
            self.other_states += _would_change(twin.state, record.state)
            labels = self._writer.numbered(record.labels)
            if labels is not None and not same_labels(labels, twin.labels):
                if twin.is_checked:
                    self.conflicts += 1
                else:
                    self.relabelled.append(replace(twin, labels=labels))
            return twin
        stored = self._writer.add(record, image)
        if record.flight in self._flights:
            self.joined_flights.add(record.flight)
        report.frames += 1
        report.labelled += record.labels is not None
        report.unchecked += record.labels is not None and not record.is_checked
        report.objects += record.object_count
        report.without_image += image is None
        report.with_altitude += bool(
            record.state.altitude_m is not None or record.label_domain.altitude_m
        )
        report.with_pitch += bool(
            record.state.pitch_deg is not None or record.label_domain.pitch_deg
        )
        return stored

    def _twin(self, record: Record, image: EncodedImage | None) -> Record | None:
        """Cameras reuse names, so the bytes decide. Without any, the flight and split do."""
        for other in self._known.get((record.name, record.stamp_ns), ()):
            if image is None or other.image is None:
                if (other.flight, other.split) != (record.flight, record.split):
                    continue
                if image is not None:
                    raise DatasetError(
                        f"{record.name} is there already without its image, which cannot be "
                        "added later: use a new folder, and bring the frames with images first"
                    )
                return other
            if self._present.read_encoded(other).data == image.data:
                return other
        return None


def _would_change(stored: FlightState, brought: FlightState) -> bool:
    return any(
        new is not None and (old is None or not math.isclose(old, new, abs_tol=0.01))
        for old, new in (
            (stored.altitude_m, brought.altitude_m),
            (stored.pitch_deg, brought.pitch_deg),
            (stored.night, brought.night),
        )
    )


@contextmanager
def open_destination(
    root: Path,
    report: ImportReport,
    append: bool,
    class_names: Sequence[str] = (),
    category_ids: Sequence[int] | None = None,
    protocol: ScoringProtocol = "coco",
) -> Iterator[Destination]:
    """If the block fails, no frame has been added."""
    appending = is_dataset(root)
    if appending and not append:
        raise DatasetError(
            f"{root} is a dataset already: name a new folder for the result, or add to it with "
            "--append"
        )
    with nullcontext(root) if appending else staged(root) as folder:
        with DatasetWriter(
            folder,
            class_names,
            category_ids=category_ids,
            protocol=protocol,
            all_or_nothing=appending,
        ) as writer:
            present = Dataset.open(folder)
            destination = Destination(writer, present, report)
            yield destination
        if not report.frames + report.already_there:
            raise DatasetError(": ".join(["there is no frame to import", *report.notes[:1]]))
        if destination.relabelled:
            Dataset.open(folder).edit("import", destination.relabelled)
    problems = Problems()
    if destination.relabelled:
        problems.report(f"{len(destination.relabelled)} frames that were there now have labels")
    if destination.conflicts:
        problems.report(
            f"{destination.conflicts} frames were there with other checked labels, which are kept"
        )
    if destination.other_states:
        problems.report(
            f"{destination.other_states} frames were there with another altitude, pitch or light, "
            "which is kept: to correct it, import into a new folder"
        )
    if destination.joined_flights and not report.already_there:
        problems.report(
            f"The new frames join the flight {min(destination.joined_flights)} that was there, and "
            "`split` keeps a flight together. To keep flights apart, import with --flight NAME"
        )
    if class_names and protocol != present.protocol:
        problems.report(f"{root} is still scored by the rules of {present.protocol}")
    report.notes = [*report.notes, *problems]
