"""Joining a label format's frames with their images, and with what those say of the flight."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from uav_domain_experts.core.errors import DatasetError, ImageError, SettingError
from uav_domain_experts.core.progress import Progress
from uav_domain_experts.datasets.destination import ImportReport, open_destination
from uav_domain_experts.datasets.formats.common import Entry, labels_root
from uav_domain_experts.datasets.formats.domain_labels import DomainTable
from uav_domain_experts.datasets.formats.names import ImportFormat
from uav_domain_experts.datasets.formats.recognise import READERS
from uav_domain_experts.datasets.store import Record
from uav_domain_experts.messages.codecs import EncodedImage, encode_image
from uav_domain_experts.sources.photo_frames import read_photo, upright
from uav_domain_experts.sources.photo_tags import read_tags
from uav_domain_experts.sources.problems import Problems
from uav_domain_experts.sources.readings import Reading, camera_for, completed
from uav_domain_experts.sources.telemetry_csv import TelemetryCsv

if TYPE_CHECKING:
    from uav_domain_experts.datasets.importing import ImportOptions


def import_labels(
    source: Path, root: Path, format: ImportFormat, options: "ImportOptions", progress: Progress
) -> ImportReport:
    if options.source.every_s:
        raise SettingError(f"--every would drop labelled frames of {source}: use `dataset dedupe`")
    found = READERS[format](source, options.images)
    problems = Problems()
    for note in found.notes:
        problems.report(note)
    entries = found.entries
    if options.domains:
        entries = _with_domains(entries, options.domains, problems)
    csv = options.source.telemetry_file
    look_up = TelemetryCsv(csv, options.source).for_photos() if csv else None
    if not (csv or options.domains or format == "peopleongrass"):
        for unread in labels_root(source).glob("*.csv") if source.is_dir() else ():
            problems.report(f"{unread} is not read: give it as --telemetry or --domains")
    report = ImportReport(format, notes=problems)
    with open_destination(
        root, report, options.append, found.class_names, found.category_ids, found.protocol
    ) as destination:
        for place, entry in enumerate(progress(entries, "Importing")):
            image, tags = _image(entry, problems)
            record = _sized(entry, image, options.image_size)
            stated = Reading(state=record.state, provenance=record.provenance)
            reading = stated.over(tags) if tags.known() else stated
            if look_up and (listed := look_up(record.name, place, reading)):
                reading = listed.over(reading)
            destination.add(_with_flight(record, reading, options), image)
    return report


def _with_domains(entries: Sequence[Entry], path: Path, problems: Problems) -> list[Entry]:
    table = DomainTable(path)
    records = [table.applied_to(entry.record) for entry in entries]
    if unlisted := [e.record.name for e, r in zip(entries, records, strict=True) if r is None]:
        problems.report(f"{path} has no row for {len(unlisted)} frames, such as {unlisted[0]}")
    return [replace(e, record=r or e.record) for e, r in zip(entries, records, strict=True)]


def _image(entry: Entry, problems: Problems) -> tuple[EncodedImage | None, Reading]:
    """Labelling tools show a photo upright, so one that lies on its side is stored turned."""
    if entry.image is None:
        return None, Reading()
    try:
        photo = (
            read_photo(entry.image)
            if isinstance(entry.image, Path)
            else EncodedImage.from_bytes(entry.image)
        )
        tags, orientation = read_tags(photo)
        if orientation == 1:
            return photo, tags
        stated = entry.record.width, entry.record.height
        drawn_unturned = orientation >= 5 and stated == (photo.width, photo.height) != stated[::-1]
        pixels = photo.decode() if drawn_unturned else upright(photo, orientation)
        return encode_image(pixels, lossless=True), tags
    except ImageError as error:
        problems.report(f"{entry.record.name} is imported without its image: {error}")
        return None, Reading()


def _sized(entry: Entry, image: EncodedImage | None, given: tuple[int, int] | None) -> Record:
    record = entry.record
    stated = (record.width, record.height) if record.width and record.height else None
    if image and stated and stated != (image.width, image.height):
        where = entry.image if isinstance(entry.image, Path) else record.name
        raise DatasetError(
            f"{where} is {image.width}x{image.height}, but its labels are for "
            f"{record.width}x{record.height}: they would not fit"
        )
    size = (image.width, image.height) if image else stated or given
    labels = record.labels
    if entry.normalised and labels:
        if size is None:
            raise DatasetError(
                f"the labels of {record.name} are fractions of an image that is not there: "
                "give --images, or --image-size"
            )
        labels = replace(labels, xyxy=(labels.xyxy * np.tile(size, 2)).round(3))
    return replace(record, width=size and size[0], height=size and size[1], labels=labels)


def _with_flight(record: Record, reading: Reading, options: "ImportOptions") -> Record:
    reading, camera = completed(reading, options.source), record.camera
    if record.width and record.height:
        given = camera_for(record.width, record.height, options.source, Reading())
        camera = given or camera or camera_for(record.width, record.height, options.source, reading)
    return replace(
        record,
        flight=options.flight or record.flight,
        day=record.day or reading.day,
        state=reading.state,
        provenance=reading.provenance,
        camera=camera,
    )
