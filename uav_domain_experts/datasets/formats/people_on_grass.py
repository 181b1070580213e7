"""PeopleOnGrass: COCO files beside a `meta.csv` in feet, with the pitch negative down."""

import csv
import itertools
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from pathlib import Path

from uav_domain_experts.core.errors import DatasetError
from uav_domain_experts.core.progress import Progress
from uav_domain_experts.datasets.formats.coco import read_coco
from uav_domain_experts.datasets.formats.coco_export import write_annotations
from uav_domain_experts.datasets.formats.common import Entry, LabelledSet, files_under, labels_root
from uav_domain_experts.datasets.formats.writing import copy_images, file_names
from uav_domain_experts.datasets.store import Dataset, Record
from uav_domain_experts.messages.stamps import NS_PER_S
from uav_domain_experts.sources.csv_columns import METRES, SPEEDS
from uav_domain_experts.sources.options import SourceOptions
from uav_domain_experts.sources.readings import Reading
from uav_domain_experts.sources.telemetry_csv import TelemetryCsv

META_FILE = "meta.csv"

_BETWEEN_FLIGHTS_NS = 600 * NS_PER_S


def find_meta(source: Path) -> Path | None:
    root = labels_root(source)
    tables = files_under(root, ".csv") if source.is_dir() else root.iterdir()
    return next((path for path in tables if path.name.lower() == META_FILE), None)


def read_people_on_grass(source: Path, images: Path | None = None) -> LabelledSet:
    if (meta := find_meta(source)) is None:
        raise DatasetError(f"{labels_root(source)} has no {META_FILE}")
    look_up = TelemetryCsv(meta, SourceOptions(pitch_down="negative")).for_photos()
    found = read_coco(source, images)
    entries, unlisted = [], []
    for place, entry in enumerate(found.entries):
        if reading := look_up(entry.record.name, place, Reading()):
            known = {n: p for n, p in reading.provenance.items() if hasattr(reading.state, n)}
            entry = replace(
                entry, record=replace(entry.record, state=reading.state, provenance=known)
            )
        else:
            unlisted.append(entry.record.name)
        entries.append(entry)
    notes = [
        f"{meta} has no row for {len(unlisted)} frames, such as {name}" for name in unlisted[:1]
    ]
    return replace(found, entries=_in_flights(entries, labels_root(source).name), notes=notes)


def _in_flights(entries: Sequence[Entry], unnamed: str) -> list[Entry]:
    """The files name no flights, so a new one starts after ten minutes without a frame."""
    flights: dict[int | None, str] = {}
    last, name = -_BETWEEN_FLIGHTS_NS, unnamed
    for time_ns in sorted(filter(None, (entry.record.state.utc_ns for entry in entries))):
        if time_ns - last > _BETWEEN_FLIGHTS_NS:
            name = f"{_utc(time_ns):%Y-%m-%d-%H%M}"
        flights[time_ns], last = name, time_ns
    return [
        replace(e, record=replace(e.record, flight=flights.get(e.record.state.utc_ns, unnamed)))
        if e.record.flight == unnamed
        else e
        for e in entries
    ]


def write_people_on_grass(
    dataset: Dataset, records: Sequence[Record], folder: Path, progress: Progress
) -> None:
    names = file_names(records)
    for split, group in itertools.groupby(sorted(records, key=_part), _part):
        members = list(group)
        copy_images(dataset, {r: folder / "images" / split / names[r] for r in members}, progress)
        path = folder / f"instances_{split}.json"
        write_annotations(dataset, {r: names[r] for r in members}, path, with_meta=False)
    rows = [{"image_name": names[record], **_meta_row(record)} for record in records]
    with (folder / META_FILE).open("w", encoding="utf-8", newline="") as file:
        table = csv.DictWriter(file, list(rows[0]))
        table.writeheader()
        table.writerows(rows)


def _part(record: Record) -> str:
    return record.split or "all"


def _utc(time_ns: int) -> datetime:
    return datetime(1970, 1, 1) + timedelta(microseconds=time_ns // 1000)


def _meta_row(record: Record) -> Mapping[str, object]:
    def scaled(value: float | None, unit: float) -> float | None:
        return None if value is None else round(value / unit, 6) + 0.0

    state = record.state
    return {
        "datetime(utc)": state.utc_ns and _utc(state.utc_ns).isoformat(" "),
        "latitude": state.latitude_deg,
        "longitude": state.longitude_deg,
        "height_above_takeoff(feet)": scaled(state.altitude_m, METRES["ft"]),
        "xSpeed(mph)": scaled(state.velocity_north_mps, SPEEDS["mph"]),
        "ySpeed(mph)": scaled(state.velocity_east_mps, SPEEDS["mph"]),
        "zSpeed(mph)": scaled(state.velocity_down_mps, SPEEDS["mph"]),
        "gimbal_heading(degrees)": state.heading_deg,
        "gimbal_pitch(degrees)": scaled(state.pitch_deg, -1),
        "gimbal_roll(degrees)": state.roll_deg,
        "altitude_reference": state.altitude_reference,
        "night": None if state.night is None else int(state.night),
    }
