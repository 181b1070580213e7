"""Reading and durably writing the files in a dataset's folder."""

import codecs
import fcntl
import gc
import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from uav_domain_experts.core.errors import DatasetError
from uav_domain_experts.core.files import is_inside, read_limited, replace_durably
from uav_domain_experts.datasets import schema
from uav_domain_experts.datasets.records import Record
from uav_domain_experts.datasets.schema import FRAMES_FILE, MANIFEST_FILE, Manifest


def is_dataset(path: Path) -> bool:
    return (path / MANIFEST_FILE).is_file() and (path / FRAMES_FILE).is_file()


def read_manifest(root: Path) -> Manifest:
    path = root / MANIFEST_FILE
    if not path.is_file():
        raise DatasetError(
            f"{root} is not a dataset: "
            + (f"it has no {MANIFEST_FILE}" if root.exists() else "there is no such folder")
            + ". Make one with `uav-experts dataset import`"
        )
    try:
        content = read_limited(_own(root, MANIFEST_FILE), schema.MAX_LINE_BYTES)
        fields = json.loads(content.decode("utf-8-sig"))
        version = fields.get("version") if isinstance(fields, dict) else None
        if not isinstance(version, int):
            raise ValueError("it names no format version")
        if version > schema.FORMAT_VERSION:
            raise DatasetError(
                f"{root} has format version {version}, and this release reads up to "
                f"{schema.FORMAT_VERSION}: upgrade uav_domain_experts"
            )
        return Manifest.model_validate(fields)
    except (ValueError, RecursionError) as error:
        raise DatasetError(f"{path} is damaged: {schema.explain(error)}") from None
    except OSError as error:
        raise DatasetError(f"cannot read {path}: {error.strerror}") from None


def write_manifest(root: Path, manifest: Manifest) -> None:
    replace_durably(root / MANIFEST_FILE, manifest.model_dump_json(indent=2).encode() + b"\n")


def read_frames(root: Path, manifest: Manifest) -> Iterator[tuple[Record, int]]:
    """Each frame as it was added, with the offset at which its line ends.

    A power cut leaves the last write cut short or filled with zeros. That is passed over, but only
    beyond the frames that the manifest vouches for.
    """
    path = _frames_path(root)
    seen: set[int] = set()
    for number, line, end in _lines(path):
        try:
            record = schema.parse_frame(line, len(manifest.class_names))
            if record.id in seen:
                raise ValueError(f"id {record.id} is used twice")
        except ValueError as error:
            torn = b"\0" in line or not line.endswith(b"\n")
            if torn and len(seen) >= manifest.frames:
                return
            raise _damaged(path, number, schema.explain(error)) from None
        seen.add(record.id)
        yield record, end
    if len(seen) < manifest.frames:
        raise DatasetError(
            f"{path} is cut short: it has {len(seen)} frames, and {MANIFEST_FILE} counts "
            f'{manifest.frames}. If you removed them on purpose, lower "frames" there'
        )


def read_history(root: Path, manifest: Manifest) -> Iterator[Record]:
    """Every frame as it was added, and again as each edit left it."""
    edits = edit_files(root)  # Listed first: an edit made meanwhile may name a newer frame.
    records = {record.id: record for record, _ in read_frames(root, manifest)}
    yield from records.copy().values()
    for path in edits:
        for number, line, _ in _lines(path):
            try:
                yield schema.apply_edit(line, records, len(manifest.class_names))
            except ValueError as error:
                raise _damaged(path, number, schema.explain(error)) from None


def edit_files(root: Path) -> list[Path]:
    found = _own(root, schema.EDITS_FOLDER).glob("[0-9][0-9][0-9][0-9][0-9]-*.jsonl")
    return [_own(root, f"{schema.EDITS_FOLDER}/{p.name}") for p in sorted(found)]


def lock(root: Path) -> BinaryIO:
    """Open the frames for appending, unbuffered. No one else can write until that is closed."""
    file = _frames_path(root).open("ab", buffering=0)
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        file.close()
        raise DatasetError(f"another program is writing to {root}: wait for it to end") from None
    return file


@contextmanager
def collector_paused() -> Iterator[None]:
    """The cycle collector would spend as long rescanning new records as it takes to make them."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def _frames_path(root: Path) -> Path:
    if not (root / FRAMES_FILE).is_file():
        raise DatasetError(f"{root} is damaged: {FRAMES_FILE} is missing")
    return _own(root, FRAMES_FILE)


def _own(root: Path, name: str) -> Path:
    """Through a link, a dataset from elsewhere could have any file read, cut or written to."""
    if not is_inside(root, name):
        raise DatasetError(f"{root / name} is a link out of the dataset's folder")
    return root / name


def _lines(path: Path) -> Iterator[tuple[int, bytes, int]]:
    if not path.is_file():
        raise DatasetError(f"{path} is not a plain file")
    with path.open("rb") as file:
        number = end = 0
        while line := file.readline(schema.MAX_LINE_BYTES):
            number, end = number + 1, end + len(line)
            if len(line) == schema.MAX_LINE_BYTES and b"\0" not in line:
                raise _damaged(path, number, schema.LINE_TOO_LONG)
            if (line := line.removeprefix(codecs.BOM_UTF8)) and not line.isspace():
                yield number, line, end


def _damaged(path: Path, number: int, cause: str) -> DatasetError:
    return DatasetError(f"{path} is damaged at line {number}: {cause}")
