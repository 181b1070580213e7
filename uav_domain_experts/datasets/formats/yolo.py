"""YOLO's labels: a text file for each image, with boxes in fractions of its size."""

import math
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from uav_domain_experts.core.errors import DatasetError
from uav_domain_experts.datasets.formats.common import (
    Entry,
    Fields,
    LabelledSet,
    files_under,
    labels_root,
    number_rows,
    split_named,
    validate,
)
from uav_domain_experts.datasets.records import SPLITS
from uav_domain_experts.datasets.schema import MAX_CLASSES
from uav_domain_experts.datasets.store import Labels, Record, Split
from uav_domain_experts.sources.text_files import read_text, read_yaml
from uav_domain_experts.sources.walking import PHOTO_SUFFIXES

ROW = re.compile(r"\s*\d+(\.0*|\.\d+e\+\d+)?([ \t]+-?[\d.,]+(e[-+]?\d+)?){4,}\s*", re.IGNORECASE)

_LAYOUT = "class x y width height"
_CLASS_LISTS = ("classes.txt", "obj.names", "classes.names")
_OVERHANG = 0.5

_Key = tuple[str, ...]


class _Config(Fields):
    names: list[str] | dict[int, str]
    train: str | list[str] | None = None
    val: str | list[str] | None = None
    test: str | list[str] | None = None
    kpt_shape: list[int] | None = None


def read_yolo(source: Path, images: Path | None = None) -> LabelledSet:
    """An image with no label file has nothing in it, as YOLO's trainers take it."""
    root = labels_root(source)
    config = _read_config(source, root)
    texts = files_under(root, ".txt")
    names = _class_names(config, root)
    pictures = _by_key(files_under(images or root, *PHOTO_SUFFIXES), images or root)
    is_one_frame = source.suffix.lower() == ".txt"
    candidates = [source.parent.resolve() / source.name] if is_one_frame else texts
    labels = _by_key([p for p in candidates if _is_label_file(p, _key(p, root) in pictures)], root)
    if not labels:
        raise DatasetError(f"{root} has no YOLO labels, which are text files of `{_LAYOUT}`")
    if not labels.keys() & pictures.keys() and pictures:
        labels, pictures = (_by_stem(each) for each in (labels, pictures))
    # A plot beside the folders of images is not a frame.
    folders = {key[:-1] for key in labels if not is_one_frame}
    bare = [key for key in pictures if key not in labels and key[:-1] in folders]
    splits = _Splits(config, texts)
    entries = []
    for key in [*labels, *bare]:
        boxes = _labels(labels[key], len(names), config) if key in labels else Labels.of()
        record = Record(
            name=pictures[key].name if key in pictures else f"{labels[key].stem}.jpg",
            flight=root.name,
            split=splits.of(key),
            labels=boxes,
        )
        entries.append(Entry(record, pictures.get(key), normalised=True))
    notes = [f"{len(bare)} images have no label file, and count as empty"] if bare else []
    if not names:
        count = max(
            int(e.record.labels.class_ids.max()) + 1 if e.record.labels else 0 for e in entries
        )
        names = [f"class_{number}" for number in range(count)]
        notes.append("There is no data.yaml or classes.txt, so the classes are only numbered")
    return LabelledSet(names, entries, range(len(names)), notes=notes)


def _key(path: Path, root: Path) -> _Key:
    """The same for an image and its label file."""
    parts = (*path.relative_to(root).parent.parts, path.stem)
    return tuple(p for p in parts[:-1] if p.lower() not in ("images", "labels")) + parts[-1:]


def _by_key(paths: Sequence[Path], root: Path) -> dict[_Key, Path]:
    return _distinct([(_key(path, root), path) for path in paths])


def _by_stem(paths: dict[_Key, Path]) -> dict[_Key, Path]:
    return _distinct([(key[-1:], path) for key, path in paths.items()])


def _distinct(pairs: Sequence[tuple[_Key, Path]]) -> dict[_Key, Path]:
    found: dict[_Key, Path] = {}
    for key, path in pairs:
        if found.setdefault(key, path) != path:
            raise DatasetError(f"{found[key]} and {path} stand for one frame: rename one")
    return found


def _is_label_file(path: Path, has_image: bool) -> bool:
    if path.name.lower() in _CLASS_LISTS:
        return False
    if has_image or "labels" in (path.parent.name.lower(), path.parent.parent.name.lower()):
        return True
    return bool(ROW.fullmatch(read_text(path).lstrip().partition("\n")[0]))


def _read_config(source: Path, root: Path) -> _Config | None:
    paths = files_under(source, ".yaml", ".yml") if source.is_file() else []
    configs = {}
    for path in paths or sorted(root.glob("[!.]*.y*ml")):
        content = read_yaml(path)
        if isinstance(content, dict) and "names" in map(str.lower, content):
            configs[path] = validate(_Config, {k: v for k, v in content.items() if v != ""}, path)
    if len(configs) > 1:
        raise DatasetError(f"{' and '.join(map(str, configs))} both name classes: import one")
    return next(iter(configs.values()), None)


def _class_names(config: _Config | None, root: Path) -> list[str]:
    if config is None:
        lists = [p for p in files_under(root, ".txt", ".names") if p.name.lower() in _CLASS_LISTS]
        names = [n.strip() for n in read_text(lists[0]).split("\n") if n.strip()] if lists else []
    elif isinstance(config.names, list):
        names = config.names
    elif all(0 <= number < MAX_CLASSES for number in config.names):
        count = max(config.names, default=-1) + 1
        names = [config.names.get(number) or f"class_{number}" for number in range(count)]
    else:
        raise DatasetError(f"{root}: the classes must be numbered from 0 to {MAX_CLASSES - 1}")
    if len(set(names)) < len(names):
        raise DatasetError(f"{root}: two classes have the same name, among {names!r:.300}")
    return names


class _Splits:
    """By the lists and folders that data.yaml names, or else by the names of folders."""

    def __init__(self, config: _Config | None, texts: Sequence[Path]) -> None:
        self._by_folder: dict[str, Split] = {}
        self._by_stem: dict[str, Split] = {}
        lists = {path.name: path for path in texts}
        for split in SPLITS:
            given = (config and getattr(config, split)) or f"{split}.txt"
            for place in map(_as_path, [given] if isinstance(given, str) else given):
                if place.name in lists:
                    for line in filter(str.strip, read_text(lists[place.name]).split("\n")):
                        self._by_stem.setdefault(_as_path(line).stem, split)
                elif parts := [part for part in place.parts if part.lower() != "images"]:
                    self._by_folder.setdefault(parts[-1], split)

    def of(self, key: _Key) -> Split | None:
        named = (self._by_folder[part] for part in reversed(key[:-1]) if part in self._by_folder)
        return self._by_stem.get(key[-1]) or next(named, None) or split_named(*key[:-1])


def _as_path(text: str) -> Path:
    return Path(text.strip().replace("\\", "/"))


def _labels(path: Path, class_count: int, config: _Config | None) -> Labels:
    has_keypoints = bool(config and config.kpt_shape)
    table = np.array(list(_rows(path, class_count or MAX_CLASSES, has_keypoints))).reshape(-1, 6)
    predicted = ~np.isnan(table[:, 5])
    return Labels.of(
        table[:, 1:5],
        table[:, 0],
        by_model=predicted,
        checked=~predicted,
        scores=table[:, 5],
        draft=bool(predicted.any()),
    )


def _rows(path: Path, class_count: int, has_keypoints: bool) -> Iterator[list[float]]:
    """Class, corners and score. A sixth number is a model's score, and more are an outline."""
    for place, (number, *values) in number_rows(path, ";", _LAYOUT):
        if number not in range(class_count):
            raise DatasetError(f"{place}: the class is 0 to {class_count - 1}, not {number:g}")
        values = values[:4] if has_keypoints else values
        if not all(-_OVERHANG <= value <= 1 + _OVERHANG for value in values):
            raise DatasetError(f"{place}: expected fractions of the image, found {values[:8]}")
        score = values.pop() if len(values) % 2 else math.nan
        xs, ys = values[::2], values[1::2]
        if len(values) == 4:
            x, y, width, height = values
            if min(width, height) < 0:
                raise DatasetError(f"{place}: the box has a negative width or height")
            xs, ys = [x - width / 2, x + width / 2], [y - height / 2, y + height / 2]
        yield [number, min(xs), min(ys), max(xs), max(ys), score]
