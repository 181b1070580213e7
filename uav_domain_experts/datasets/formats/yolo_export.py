"""Writing a YOLO dataset, whole or once for each domain."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

import numpy as np
import yaml

from uav_domain_experts.core.domains import Axis, grid
from uav_domain_experts.core.errors import DatasetError
from uav_domain_experts.core.progress import Progress
from uav_domain_experts.datasets.formats.writing import (
    copy_images,
    file_names,
    size_of,
    write_json,
)
from uav_domain_experts.datasets.records import SPLITS
from uav_domain_experts.datasets.store import Dataset, Record


def write_yolo(
    dataset: Dataset, records: Sequence[Record], folder: Path, progress: Progress
) -> None:
    """Frames without a split are for training. Ignore regions, which YOLO lacks, are dropped."""
    places = {r: Path(r.split or "train", name) for r, name in file_names(records).items()}
    for record, place in places.items():
        path = folder / "labels" / place.with_suffix(".txt")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(_rows(record), encoding="utf-8")
    images = {record: folder / "images" / place for record, place in places.items()}
    copy_images(dataset, images, progress, in_8_bits=True)
    present = {place.parent.name for place in places.values()}
    config: dict[str, object] = {split: f"images/{split}" for split in SPLITS if split in present}
    config["names"] = dict(enumerate(dataset.class_names))
    text = yaml.safe_dump(config, sort_keys=False, allow_unicode=True)
    (folder / "data.yaml").write_text(text, encoding="utf-8")


def write_yolo_by_domain(
    dataset: Dataset,
    records: Sequence[Record],
    folder: Path,
    axes: Sequence[Axis],
    progress: Progress,
) -> int:
    """A dataset for each domain that has frames, and their ranges. Returns the frames written."""
    listed, written = [], 0
    for domain in grid(axes):
        if members := [record for record in records if record.lies_in(domain)]:
            write_yolo(dataset, members, folder / domain.name, progress)
            listed.append({"name": domain.name, "frames": len(members), **asdict(domain)})
            written += len(members)
    if not listed:
        names = " and ".join(axis.name for axis in axes)
        raise DatasetError(f"no frame of {dataset.root} has a known {names}")
    write_json(folder / "domains.json", listed, indent=2)
    return written


def _rows(record: Record) -> str:
    if not record.labels:
        return ""
    objects = record.labels.select(~record.labels.ignore)
    boxes = (objects.xyxy / np.tile(size_of(record), 2)).clip(0, 1)
    centres, sizes = (boxes[:, :2] + boxes[:, 2:]) / 2, boxes[:, 2:] - boxes[:, :2]
    return "".join(
        f"{number} {x:.7f} {y:.7f} {width:.7f} {height:.7f}\n"
        for number, (x, y), (width, height) in zip(objects.class_ids, centres, sizes, strict=True)
        if width and height
    )
