"""UAVDT: for each sequence, its objects, its ignore regions and one line of domain flags."""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import compress
from pathlib import Path

import numpy as np

from uav_domain_experts.core.domains import EVERYWHERE, Domain
from uav_domain_experts.core.errors import DatasetError
from uav_domain_experts.datasets.formats import domain_labels as words
from uav_domain_experts.datasets.formats.common import (
    Entry,
    LabelledSet,
    corners,
    files_under,
    labels_root,
    split_named,
    whole_rows,
)
from uav_domain_experts.datasets.labels import NO_IDENTITY
from uav_domain_experts.datasets.store import Labels, Record

CLASS_NAMES = ("car", "truck", "bus")
OBJECTS_ENDING = "_gt_whole.txt"
MAX_FRAMES = 100_000

_LAYOUT = "frame id left top width height out_of_view occlusion category"
_FLAGS = "daylight night fog low medium high front side bird long_term"
_IMAGE = re.compile(r"img(\d{6})\.jpg", re.IGNORECASE)


def read_uavdt(source: Path, images: Path | None = None) -> LabelledSet:
    root = labels_root(source)
    sequences = [p for p in files_under(source, ".txt") if _tidy(p).endswith(OBJECTS_ENDING)]
    if not sequences:
        raise DatasetError(f"{source} has no UAVDT labels, which are named *{OBJECTS_ENDING}")
    texts = {_tidy(path): path for path in files_under(root, ".txt")}
    pictures: dict[str, dict[int, Path]] = defaultdict(dict)
    for path in files_under(images or root, ".jpg"):
        if number := _IMAGE.fullmatch(path.name):
            pictures[path.parent.name.lower()][int(number[1])] = path
    entries: list[Entry] = []
    unflagged = 0
    for path in sequences:
        key = _tidy(path).removesuffix(OBJECTS_ENDING)
        flags = texts.get(f"{key}_attr.txt")
        unflagged += flags is None
        regions = texts.get(f"{key}_gt_ignore.txt")
        entries += _sequence(key.upper(), path, regions, flags, pictures[key])
    note = f"{unflagged} sequences have no M_attr file, so their domains and splits are unknown"
    return LabelledSet(CLASS_NAMES, entries, protocol="uavdt", notes=[note] if unflagged else [])


def _tidy(path: Path) -> str:
    """One of the published files has a space in its name."""
    return path.name.replace(" ", "").lower()


def _sequence(
    name: str, objects: Path, regions: Path | None, flags: Path | None, images: dict[int, Path]
) -> Iterator[Entry]:
    """A frame that no row mentions has nothing in it."""
    frames: dict[int, list[list[int]]] = defaultdict(list)
    for place, row in _rows(objects):
        if row[8] not in range(1, len(CLASS_NAMES) + 1):
            raise DatasetError(f"{place}: the category is 1 to 3, not {row[8]}")
        frames[row[0]].append(row)
    for _, row in _rows(regions) if regions else ():
        frames[row[0]].append([*row[:8], 0])
    domain = _domain(flags) if flags else EVERYWHERE
    split = split_named(flags.parent.name) if flags else None
    for number in range(1, max([0, *frames, *images]) + 1):
        record = Record(
            name=f"{name}_img{number:06d}.jpg",
            flight=name,
            split=split,
            label_domain=domain,
            labels=_labels(frames[number]),
        )
        yield Entry(record, images.get(number))


def _rows(path: Path) -> Iterator[tuple[str, list[int]]]:
    for place, row in whole_rows(path, _LAYOUT):
        if not 1 <= row[0] <= MAX_FRAMES:
            raise DatasetError(f"{place}: the frame is 1 to {MAX_FRAMES:,}, not {row[0]}")
        if min(row[4:6]) < 0:
            raise DatasetError(f"{place}: the box has a negative width or height")
        yield place, row


def _labels(rows: list[list[int]]) -> Labels:
    table = np.array(rows, np.int64).reshape(-1, 9)
    return Labels.of(
        corners(table[:, 2:6]),
        table[:, 8] - 1,
        identities=np.where(table[:, 8] > 0, table[:, 1], NO_IDENTITY),
        attributes={"out_of_view": table[:, 6].tolist(), "occlusion": table[:, 7].tolist()},
    )


def _domain(path: Path) -> Domain:
    """Front and side are one band. Fog counts as day, unless night is set too."""
    rows = [row for _, row in whole_rows(path, _FLAGS)]
    if len(rows) != 1 or not set(rows[0]) <= {0, 1}:
        raise DatasetError(f"{path}: expected one line of ten flags, 0 or 1: {_FLAGS}")
    daylight, night, fog, low, medium, high, front, side, bird, _ = rows[0]
    return Domain(
        words.spanning(compress((words.LOW, words.MEDIUM, words.HIGH), (low, medium, high))),
        words.spanning(compress((words.ACUTE, words.BIRD), (front or side, bird))),
        None if night == daylight and (night or not fog) else bool(night),
    )
