"""Writing a dataset in a format for other tools."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from uav_domain_experts.core.domains import Axis
from uav_domain_experts.core.errors import DatasetError, SettingError
from uav_domain_experts.core.files import staged
from uav_domain_experts.core.progress import Progress, quietly
from uav_domain_experts.datasets.formats.coco_export import write_coco
from uav_domain_experts.datasets.formats.cvat import write_cvat
from uav_domain_experts.datasets.formats.labelme import write_labelme
from uav_domain_experts.datasets.formats.names import ExportFormat
from uav_domain_experts.datasets.formats.people_on_grass import write_people_on_grass
from uav_domain_experts.datasets.formats.rosbag import write_rosbag
from uav_domain_experts.datasets.formats.writing import file_names
from uav_domain_experts.datasets.formats.yolo_export import write_yolo, write_yolo_by_domain
from uav_domain_experts.datasets.store import Dataset, Record
from uav_domain_experts.sources.mavros_messages import Firmware


@dataclass(frozen=True, slots=True, kw_only=True)
class ExportOptions:
    """`unchecked` lets a model's drafts pass as labels. `labelled_only` drops frames with none.

    `axes` make a YOLO dataset for each domain. `autopilot` and `rate_hz` are for a bag.
    """

    split: str | None = None
    unchecked: bool = False
    labelled_only: bool = False
    axes: Sequence[Axis] = ()
    autopilot: Firmware = "px4"
    rate_hz: float = 10.0


@dataclass(slots=True)
class ExportReport:
    format: ExportFormat
    frames: int = 0
    notes: list[str] = field(default_factory=list)

    def note(self, count: int, text: str) -> None:
        if count:
            self.notes.append(f"{count} {text}")


def export_dataset(
    dataset: Dataset,
    destination: Path,
    format: ExportFormat,
    options: ExportOptions | None = None,
    progress: Progress = quietly,
) -> ExportReport:
    options = options or ExportOptions()
    if options.axes and format != "yolo":
        raise SettingError("--by makes a dataset for each domain, which is for --format yolo")
    report = ExportReport(format)
    records = _chosen(dataset, options, report)
    report.frames = len(records)
    with staged(destination) as folder:
        folder.mkdir()
        if format == "coco":
            write_coco(dataset, records, folder, progress)
        elif format == "peopleongrass":
            write_people_on_grass(dataset, records, folder, progress)
        elif format == "labelme":
            write_labelme(dataset, file_names(records), folder, progress)
        elif format == "cvat":
            write_cvat(dataset, file_names(records), folder, progress)
        elif format == "rosbag":
            write_rosbag(dataset, records, folder, options.autopilot, options.rate_hz, progress)
        elif options.axes:
            report.frames = write_yolo_by_domain(dataset, records, folder, options.axes, progress)
            report.note(len(records) - report.frames, "frames of unknown domain are left out")
        else:
            write_yolo(dataset, records, folder, progress)
    return report


def _chosen(dataset: Dataset, options: ExportOptions, report: ExportReport) -> Sequence[Record]:
    records, format = dataset.in_split(options.split), report.format
    for_training = format in ("coco", "peopleongrass", "yolo")
    if (for_training or options.labelled_only) and not options.unchecked:
        drafts = {r for r in records if r.labels is not None and not r.is_checked}
        report.note(len(drafts), "frames have unchecked boxes, which only --unchecked writes")
        records = [replace(r, labels=None) if r in drafts else r for r in records]
    unlabelled = sum(record.labels is None for record in records)
    if format == "yolo" or options.labelled_only:
        records = [record for record in records if record.labels is not None]
        report.note(unlabelled, "frames without labels are left out")
    elif for_training:
        report.note(unlabelled, "frames have no labels: for training, drop them with --labelled")
    absent = sum(record.image is None for record in records)
    if format == "rosbag":
        records = [record for record in records if record.image is not None]
        report.note(absent, "frames without an image are left out")
    else:
        report.note(absent, "frames have no image to copy")
    if not records:
        raise DatasetError(f"{dataset.root} has nothing to export: {'; '.join(report.notes)}")
    return _for_yolo(records, report) if format == "yolo" else records


def _for_yolo(records: Sequence[Record], report: ExportReport) -> Sequence[Record]:
    """A frame without a split may come from a held-out flight, so it does not go to training."""
    if split := [record for record in records if record.split]:
        report.note(len(records) - len(split), "frames are left out until `dataset split` is run")
        records = split
    if all(record.split != "val" for record in records):
        report.notes.append("There is no validation split, which YOLO's trainers ask for")
    regions = sum(int(record.labels.ignore.sum()) for record in records if record.labels)
    report.note(regions, "ignore regions are dropped, since YOLO has none")
    return records
