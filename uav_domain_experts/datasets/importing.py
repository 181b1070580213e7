"""Building a dataset from a bag, a video, photos, a label format or other datasets."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from uav_domain_experts.core.errors import DatasetError, SettingError
from uav_domain_experts.core.progress import Progress, quietly
from uav_domain_experts.datasets.destination import ImportReport, open_destination
from uav_domain_experts.datasets.formats.names import ImportFormat
from uav_domain_experts.datasets.schema import Manifest
from uav_domain_experts.datasets.store import Dataset, Record, is_dataset
from uav_domain_experts.sources.bags import is_bag
from uav_domain_experts.sources.frames import SourceKind, SourceOptions, open_frames, source_kind

_log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True, kw_only=True)
class ImportOptions:
    """`images`, `domains` and `image_size` say what a label format may not.

    With `lossless`, frames that have to be encoded become PNG and not JPEG.
    """

    format: ImportFormat | None = None
    append: bool = False
    flight: str | None = None
    lossless: bool = False
    images: Path | None = None
    domains: Path | None = None
    image_size: tuple[int, int] | None = None
    source: SourceOptions = field(default_factory=SourceOptions)


def import_dataset(
    source: Path,
    destination: Path,
    options: ImportOptions | None = None,
    progress: Progress = quietly,
) -> ImportReport:
    """Nothing in `source` is changed, and a failure leaves `destination` as it was."""
    options = options or ImportOptions()
    for path in (source, options.images, options.domains, options.source.telemetry_file):
        if path is not None and not path.exists():
            raise DatasetError(f"{path} does not exist")
    format = options.format or _recognised(source)
    if format == "dataset":
        _check_nothing_overrides(source, options)
        return merge_datasets(
            [source], destination, append=options.append, flight=options.flight, progress=progress
        )
    if format in ("bag", "video", "photos", None):
        return _import_frames(source, destination, format, options, progress)
    # Imported here, so that a bag does not wait for the label formats to load.
    from uav_domain_experts.datasets.label_import import import_labels

    return import_labels(source, destination, format, options, progress)


def _check_nothing_overrides(source: Path, options: ImportOptions) -> None:
    plain = SourceOptions(telemetry=options.source.telemetry)
    if options.source != plain or options.images or options.domains or options.image_size:
        raise SettingError(
            f"{source} is a dataset, which is copied as it is: options such as --altitude and "
            "--every are for its original source"
        )


def _recognised(source: Path) -> ImportFormat | None:
    """`None` leaves it to the readers of frames."""
    if is_dataset(source):
        return "dataset"
    if is_bag(source):
        return "bag"
    if source.is_file() and (kind := source_kind(source)):
        return kind
    from uav_domain_experts.datasets.formats.common import files_under
    from uav_domain_experts.datasets.formats.recognise import LABEL_SUFFIXES, recognise

    if labels := recognise(source):
        return labels
    unread = [path for path in files_under(source, *LABEL_SUFFIXES) if path.name != "metadata.yaml"]
    if unread and source_kind(source) is None:
        raise DatasetError(f"{unread[0]} is in no format that is recognised: name it with --format")
    if unread:
        _log.warning("%s is in no label format that is known, so it is not read", unread[0])
    return None


def _import_frames(
    source: Path, root: Path, kind: SourceKind | None, options: ImportOptions, progress: Progress
) -> ImportReport:
    with open_frames(source, options.source, kind) as frames:
        if options.images or options.domains or options.image_size:
            raise SettingError(
                f"--images, --domains and --image-size are for labels, and {source} has none"
            )
        report = ImportReport(frames.kind, notes=frames.problems)
        with open_destination(root, report, options.append) as destination:
            encoded = frames.encoded(lossless=options.lossless)
            for frame, image in progress(encoded, "Importing", frames.total):
                record = Record(
                    name=frame.name,
                    flight=options.flight or frames.name,
                    day=frame.day,
                    stamp_ns=frame.stamp_ns,
                    state=frame.state,
                    provenance=frame.provenance,
                    camera=frame.camera,
                )
                destination.add(record, image)
    return replace(report, skipped=frames.skipped)


def merge_datasets(
    sources: Sequence[Path],
    root: Path,
    *,
    append: bool = False,
    flight: str | None = None,
    progress: Progress = quietly,
) -> ImportReport:
    """The frames as they now are. Their earlier versions stay in `sources`."""
    datasets, report = [Dataset.open(source) for source in sources], ImportReport("dataset")
    joined = Manifest(protocol=datasets[0].protocol)
    for dataset in datasets:
        joined = joined.with_classes(dataset.class_names, dataset.category_ids)
    with open_destination(
        root, report, append, joined.class_names, joined.category_ids, joined.protocol
    ) as destination:
        for dataset in datasets:
            class_ids = [joined.class_names.index(name) for name in dataset.class_names]
            records = sorted(dataset.all_records, key=lambda r: r.duplicate_of is not None)
            stored = []
            new_ids: dict[int | None, int] = {}
            for record in progress(records, f"Adding {dataset.root}"):
                moved = replace(
                    record,
                    flight=flight or record.flight,
                    labels=record.labels and record.labels.renumbered(class_ids),
                    duplicate_of=new_ids.get(record.duplicate_of, record.duplicate_of),
                )
                image = None if record.image is None else dataset.read_encoded(record)
                stored.append(destination.add(moved, image))
                new_ids[record.id] = stored[-1].id
            destination.remember(stored)
    return report
