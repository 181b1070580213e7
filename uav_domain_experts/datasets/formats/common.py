"""What every reader of a label format gives, and the plumbing that they share."""

import json
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from uav_domain_experts.core.errors import DatasetError
from uav_domain_experts.core.files import is_inside
from uav_domain_experts.datasets.folder import collector_paused
from uav_domain_experts.datasets.records import Record, ScoringProtocol, Split
from uav_domain_experts.datasets.schema import explain

MAX_LABEL_FILE_BYTES = 2**30
IMAGE_SUFFIXES = (".jpg", ".jpeg", ".png", ".webp", ".tif", ".tiff", ".bmp")

_SEARCH_DEPTH = 4
_SPLIT_WORDS: dict[str, Split] = {
    "train": "train",
    "training": "train",
    "val": "val",
    "valid": "val",
    "validation": "val",
    "test": "test",
    "testset": "test",
}


@dataclass(frozen=True, slots=True)
class Entry:
    """A frame to import. `image` is its file, the bytes of one, or absent."""

    record: Record
    image: Path | bytes | None = None


@dataclass(frozen=True, slots=True)
class LabelledSet:
    """`notes` tell the user what was left out or assumed."""

    class_names: Sequence[str]
    entries: Sequence[Entry]
    category_ids: Sequence[int] | None = None
    protocol: ScoringProtocol = "coco"
    notes: Sequence[str] = field(default_factory=tuple)


@dataclass(frozen=True, slots=True)
class LabelOptions:
    """What a label format may not say for itself."""

    images: Path | None = None
    domains: Path | None = None
    image_size: tuple[int, int] | None = None


class Fields(BaseModel):
    """An object in someone else's JSON or YAML: keys in any letter case, unknown ones skipped."""

    model_config = ConfigDict(allow_inf_nan=False, coerce_numbers_to_str=True)

    @model_validator(mode="before")
    @classmethod
    def _fold_keys(cls, fields: object) -> object:
        if not isinstance(fields, dict):
            return fields
        return {str(key).strip().lower(): value for key, value in fields.items()}


F = TypeVar("F", bound=Fields)


def read_text(path: Path) -> str:
    if path.stat().st_size > MAX_LABEL_FILE_BYTES:
        raise DatasetError(f"{path} is past the limit of {MAX_LABEL_FILE_BYTES >> 30} GB of labels")
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise DatasetError(f"{path} is not UTF-8 text (byte {error.start}): save it so") from None


def read_json(path: Path) -> Any:
    try:
        with collector_paused():
            return json.loads(read_text(path))
    except (ValueError, RecursionError) as error:
        raise DatasetError(f"{path} is not valid JSON: {error}") from None


def validate(model: type[F], content: object, path: Path) -> F:
    try:
        with collector_paused():
            return model.model_validate(content)
    except ValidationError as error:
        raise DatasetError(f"{path}: {explain(error)}") from None


def files_under(source: Path, suffixes: Sequence[str]) -> list[Path]:
    """`source` itself or the files in it, by name, without hidden ones and links that leave it."""
    if not source.is_dir():
        return [source] if source.suffix.lower() in suffixes else []
    found: list[Path] = []
    for parent, folders, names in os.walk(source):
        too_deep = len(Path(parent).relative_to(source).parts) >= _SEARCH_DEPTH
        folders[:] = [] if too_deep else [name for name in folders if not name.startswith(".")]
        found += (
            Path(parent, name)
            for name in names
            if name.lower().endswith(tuple(suffixes)) and not name.startswith(".")
        )
    root = source.resolve()
    return sorted(p for p in found if not p.is_symlink() or p.resolve().is_relative_to(root))


def find_image(name: str, folders: Iterable[Path], root: Path) -> Path | None:
    """The first of `folders` to hold the file that a label names. It must lie within `root`.

    A path from the labeller's own computer is looked for by its last part.
    """
    name = name.replace("\\", "/")
    for spelling in dict.fromkeys((name, name.rpartition("/")[2])):
        for folder in folders:
            path = folder / spelling
            if os.path.isfile(path) and is_inside(root, os.path.relpath(path, root)):  # noqa: PTH113
                return path
    return None


def split_named(*names: str) -> Split | None:
    """The split that the first telling name speaks of, as in `instances_val2017` or `train`."""
    for name in names:
        words = re.findall("[a-z]+", name.lower())
        if len(splits := {_SPLIT_WORDS[word] for word in words if word in _SPLIT_WORDS}) == 1:
            return splits.pop()
    return None


def number_rows(path: Path, lengths: range) -> Iterator[tuple[int, list[float]]]:
    """The line number and values of each row of a headless list of numbers."""
    for line, text in enumerate(read_text(path).splitlines(), 1):
        cells = re.findall(r"[^\s,;\"]+", text)
        if not cells or cells[0].startswith("#"):
            continue
        try:
            values = [float(cell) for cell in cells]
        except ValueError:
            values = []
        if len(values) not in lengths or not all(abs(value) < 2**31 for value in values):
            wanted = f"{lengths[0]} to {lengths[-1]}" if len(lengths) > 1 else lengths[0]
            raise DatasetError(
                f"{path}, line {line}: expected {wanted} numbers, found {text!r:.80}"
            )
        yield line, values
