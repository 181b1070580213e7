"""What every reader of a label format gives, and the plumbing that they share."""

import json
import os
import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from uav_domain_experts.core.errors import DatasetError
from uav_domain_experts.core.files import is_inside
from uav_domain_experts.datasets.folder import collector_paused
from uav_domain_experts.datasets.labels import Attribute
from uav_domain_experts.datasets.records import Record, ScoringProtocol, Split
from uav_domain_experts.datasets.schema import MAX_ATTRIBUTES, explain
from uav_domain_experts.sources.text_files import read_text
from uav_domain_experts.sources.walking import find_files, last_part

MAX_JSON_BYTES = 2**30

REGION_NAMES = ("__ignore__", "ignored", "ignored regions", "dontcare")
"""Labels that mark a region to ignore, and not a class."""

_COMMENT = re.compile(r"#(?![A-Z/0]+[!?]|N/A)")
"""Not a spreadsheet's error, such as `#DIV/0!`, which stands for a number."""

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
    """A frame to import. `image` is its file, the bytes of one, or absent.

    The boxes of a `normalised` entry are in fractions of the image, whose size is not yet known.
    """

    record: Record
    image: Path | bytes | None = None
    normalised: bool = False


@dataclass(frozen=True, slots=True)
class LabelledSet:
    """`notes` tell the user what was left out or assumed."""

    class_names: Sequence[str]
    entries: Sequence[Entry]
    category_ids: Sequence[int] | None = None
    protocol: ScoringProtocol = "coco"
    notes: Sequence[str] = ()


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


def read_json(path: Path) -> Any:
    try:
        with collector_paused():
            return json.loads(read_text(path, MAX_JSON_BYTES))
    except (ValueError, RecursionError) as error:
        raise DatasetError(f"{path} is not valid JSON: {error}") from None


def validate(model: type[F], content: object, path: Path) -> F:
    try:
        with collector_paused():
            return model.model_validate(content)
    except ValidationError as error:
        raise DatasetError(f"{path}: {explain(error)}") from None


def files_under(source: Path, *suffixes: str) -> list[Path]:
    """`source` itself, or the files in and below it."""
    if source.is_dir():
        return find_files(source, suffixes)
    return [source] if source.suffix.lower() in suffixes else []


def labels_root(source: Path) -> Path:
    """The folder that holds both the labels at `source` and their images."""
    folder = (source if source.is_dir() else source.parent).resolve()
    return folder.parent if folder.name.lower() in ("annotations", "labels", "gt") else folder


def find_image(name: str, folders: Iterable[Path], root: Path) -> Path | None:
    """The first of `folders` to hold the file that a label names. It must lie within `root`.

    A path from the labeller's own computer is looked for by its last part.
    """
    parts = name.replace("\\", "/"), last_part(name)
    for spelling in dict.fromkeys(each for part in parts for each in _spellings(part)):
        for folder in folders:
            path = folder / spelling
            if os.path.isfile(path) and is_inside(root, os.path.relpath(path, root)):  # noqa: PTH113
                return path
    return None


def _spellings(name: str) -> tuple[str, ...]:
    """A Mac may store an accent apart from its letter, in the file's name or in the label."""
    return name, unicodedata.normalize("NFC", name), unicodedata.normalize("NFD", name)


def split_named(*names: str) -> Split | None:
    """The split that the first telling name speaks of, as in `instances_val2017` or `train`."""
    for name in names:
        words = re.findall("[a-z]+", name.lower())
        if len(splits := {_SPLIT_WORDS[word] for word in words if word in _SPLIT_WORDS}) == 1:
            return splits.pop()
    return None


def number_rows(path: Path, separators: str, layout: str) -> Iterator[tuple[str, list[float]]]:
    """Where each row of a list of numbers is, and its values: at least those of `layout`."""
    for line, text in enumerate(read_text(path).split("\n"), 1):
        cells = re.findall(f'[^\\s"{separators}]+', text)
        if not cells or _COMMENT.match(cells[0]):
            continue
        try:
            values = [float(cell.replace(",", ".")) for cell in cells]
        except ValueError:
            values = []
        gap = re.search(r"[,;]\s*[,;]", text.rstrip(' \t",;'))
        if gap or len(values) < len(layout.split()) or not all(abs(v) < 2**31 for v in values):
            raise DatasetError(f"{path}, line {line}: expected `{layout}`, found {text!r:.80}")
        yield f"{path}, line {line}", values


def whole_rows(path: Path, layout: str) -> Iterator[tuple[str, list[int]]]:
    """For lists of exactly those whole numbers, in which `1.005` may be anything."""
    for place, row in number_rows(path, ",;", layout):
        if len(row) > len(layout.split()) or not all(value.is_integer() for value in row):
            found = " ".join(f"{value:g}" for value in row[:12])
            raise DatasetError(f"{place}: expected the whole numbers `{layout}`, found {found}")
        yield place, [int(value) for value in row]


def corners(xywh: ArrayLike) -> NDArray[np.float64]:
    boxes = np.array(xywh, np.float64).reshape(-1, 4)
    boxes[:, 2:] += boxes[:, :2]
    return boxes


def attribute_columns(objects: Sequence[Mapping[str, Attribute]]) -> dict[str, list[Attribute]]:
    names = dict.fromkeys(name for each in objects for name in each)
    if len(names) > MAX_ATTRIBUTES:
        raise DatasetError(f"{len(names):,} attributes are past the limit of {MAX_ATTRIBUTES}")
    return {name: [each.get(name) for each in objects] for name in names}
