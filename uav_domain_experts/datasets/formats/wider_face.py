"""WIDER FACE: a list for each split, of an image's path, its number of faces, and a row a face."""

import re
from collections.abc import Iterator, Sequence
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
)
from uav_domain_experts.datasets.store import Labels, Record
from uav_domain_experts.sources.text_files import read_text
from uav_domain_experts.sources.walking import PHOTO_SUFFIXES

LIST_ENDING = "_bbx_gt.txt"

_COLUMNS = (
    "x",
    "y",
    "w",
    "h",
    "blur",
    "expression",
    "illumination",
    "invalid",
    "occlusion",
    "pose",
)
_NAME = re.compile(r".+\.(jpe?g|png)", re.IGNORECASE)
_COUNT = re.compile(r"\d{1,6}")
_ROW = re.compile(r"\s+".join([r"-?\d{1,9}"] * len(_COLUMNS)))


def read_wider_face(source: Path, images: Path | None = None) -> LabelledSet:
    """Each event is a flight. The lists name every split's images, and each is its own download."""
    paths = [path.resolve() for path in files_under(source, ".txt")]
    if source.is_dir():
        paths = [path for path in paths if path.name.lower().endswith(LIST_ENDING)]
    entries = [entry for path in paths for entry in _entries(path, images)]
    if not entries:
        raise DatasetError(f"{source} has no WIDER FACE labels, which are in *{LIST_ENDING}")
    notes = []
    present = [entry for entry in entries if entry.image]
    if 0 < len(present) < len(entries):
        notes.append(f"{len(entries) - len(present)} listed images are absent, and are left out")
        entries = present
    if source.is_dir() and (unlisted := _unlisted(images or source, present)):
        notes.append(f"{len(unlisted)} images are in no list, and are imported without labels")
        entries += unlisted
    return LabelledSet(("face",), entries, notes=notes)


def _unlisted(top: Path, listed: Sequence[Entry]) -> list[Entry]:
    """Such as the test split, whose labels were never published."""
    used = {entry.image.resolve() for entry in listed if isinstance(entry.image, Path)}
    return [
        Entry(Record(name=path.name, flight=path.parent.name, split=split_named(part.name)), path)
        for part in sorted(top.glob("WIDER_*"))
        for path in files_under(part, *PHOTO_SUFFIXES)
        if path.resolve() not in used
    ]


def _entries(path: Path, images: Path | None) -> Iterator[Entry]:
    split = split_named(path.name)
    home = path.parent.parent if path.parent.name.lower() == "wider_face_split" else path.parent
    top = images or home
    folders = [top / f"WIDER_{split}" / "images", top / "images", top]
    folders = [folder for folder in folders if folder.is_dir()]
    for name, rows in _blocks(path):
        event, _, file = name.replace("\\", "/").rpartition("/")
        record = Record(name=file, flight=event or path.stem, split=split, labels=_labels(rows))
        yield Entry(record, find_image(name, folders, top))


def _blocks(path: Path) -> Iterator[tuple[str, list[str]]]:
    """Each image's path and rows. One without faces has a row of zeros, or none."""
    numbered = enumerate(map(str.strip, read_text(path).split("\n")), 1)
    lines = [(number, text) for number, text in numbered if text][::-1]

    def take(pattern: re.Pattern[str], what: str) -> str:
        if not lines:
            raise DatasetError(f"{path} is cut short: expected {what}")
        number, text = lines.pop()
        if not pattern.fullmatch(text):
            raise DatasetError(f"{path}, line {number}: expected {what}, found {text!r:.80}")
        return text

    while lines:
        name = take(_NAME, "an image's path")
        count = int(take(_COUNT, f"the number of faces in {name}"))
        what = f"{count} rows of `{' '.join(_COLUMNS)}` for {name}"
        yield name, [take(_ROW, what) for _ in range(count)]
        if count == 0 and lines and set(lines[-1][1].split()) == {"0"}:
            lines.pop()


def _labels(rows: list[str]) -> Labels:
    """The official lists hold boxes without an area, which mark nothing."""
    table = np.array([row.split() for row in rows], np.int64).reshape(-1, len(_COLUMNS))
    table = table[(table[:, 2:4] > 0).all(axis=1)]
    flags = dict(zip(_COLUMNS[4:], table[:, 4:].T.tolist(), strict=True))
    invalid = flags.pop("invalid")
    return Labels.of(corners(table[:, :4]), [0] * len(table), ignore=invalid, attributes=flags)
