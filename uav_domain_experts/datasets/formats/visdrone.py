"""VisDrone's detection labels: a text file for each image."""

from pathlib import Path

import numpy as np

from uav_domain_experts.core.errors import DatasetError
from uav_domain_experts.datasets.formats.common import (
    Entry,
    LabelledSet,
    corners,
    files_under,
    find_image,
    split_named,
    whole_rows,
)
from uav_domain_experts.datasets.store import Labels, Record

CLASS_NAMES = (
    *("pedestrian", "people", "bicycle", "car", "van", "truck"),
    *("tricycle", "awning-tricycle", "bus", "motor", "others"),
)
"""Categories 1 to 11. Category 0 is a region to ignore."""

_LAYOUT = "left top width height score category truncation occlusion"


def read_visdrone(source: Path, images: Path | None = None) -> LabelledSet:
    paths = [path.absolute() for path in files_under(source, ".txt")]
    paths = [path for path in paths if path.parent.name.lower() == "annotations"] or paths
    if not paths:
        raise DatasetError(f"{source} has no VisDrone labels, which are annotations/*.txt")
    entries = []
    for path in paths:
        home = path.parent.parent if path.parent.name.lower() == "annotations" else path.parent
        record = Record(
            name=f"{path.stem}.jpg",
            flight=path.stem.partition("_")[0],
            split=split_named(home.name),
            labels=_labels(path),
        )
        top = images or home
        entries.append(Entry(record, find_image(record.name, (top / "images", top), top)))
    return LabelledSet(CLASS_NAMES, entries, protocol="visdrone")


def _labels(path: Path) -> Labels:
    rows = []
    for place, row in whole_rows(path, _LAYOUT):
        if min(row[2:4]) < 0:
            raise DatasetError(f"{place}: the box has a negative width or height")
        if row[4] not in (0, 1):
            raise DatasetError(f"{place}: a label's score is 0 or 1, not {row[4]}")
        if row[5] not in range(len(CLASS_NAMES) + 1):
            raise DatasetError(f"{place}: the category is 0 to 11, not {row[5]}")
        rows.append(row)
    table = np.array(rows, np.int64).reshape(-1, 8)
    scored, categories, truncation, occlusion = table[:, 4:].T
    return Labels.of(
        corners(table[:, :4]),
        categories - 1,
        ignore=scored == 0,
        attributes={"truncation": truncation.tolist(), "occlusion": occlusion.tolist()},
    )
