"""labelme: a JSON file of shapes beside each image."""

import base64
import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from pydantic import Field

from uav_domain_experts.core.errors import DatasetError
from uav_domain_experts.core.progress import Progress
from uav_domain_experts.datasets.formats.common import (
    REGION_NAMES,
    Entry,
    Fields,
    LabelledSet,
    files_under,
    find_image,
    labels_root,
    read_json,
    split_named,
    validate,
)
from uav_domain_experts.datasets.formats.drawn import (
    CHECKED,
    ClassList,
    Shape,
    bounds,
    not_boxes,
    shapes_of,
)
from uav_domain_experts.datasets.formats.facts import FrameFacts, facts_of
from uav_domain_experts.datasets.formats.writing import copy_images, write_json
from uav_domain_experts.datasets.labels import Attribute
from uav_domain_experts.datasets.schema import Int64, Side, explain
from uav_domain_experts.datasets.store import Dataset, Record
from uav_domain_experts.sources.text_files import read_text
from uav_domain_experts.sources.walking import PHOTO_SUFFIXES, last_part

_CLASS_LIST = "labels.txt"
_VERSION = "5.5.0"
_WITH_AREA = ("rectangle", "polygon", "circle", "mask", "oriented_rectangle", "rotation")


class _Shape(Fields):
    label: str = Field(pattern=r"\S")
    points: list[tuple[float, float]]
    shape_type: str | None = None
    group_id: Int64 | None = None
    flags: dict[str, bool] | None = None
    score: float | None = None
    attributes: dict[str, Attribute] | None = None


class _File(FrameFacts):
    shapes: list[_Shape]
    flags: dict[str, bool] | None = None
    image_path: str = Field("", alias="imagepath")
    image_data: str | None = Field(None, alias="imagedata")
    width: Side | None = Field(None, alias="imagewidth")
    height: Side | None = Field(None, alias="imageheight")


def read_labelme(source: Path, images: Path | None = None, *, checked: bool = True) -> LabelledSet:
    """An image without a file of shapes is unlabelled. `checked` is for files with no flag."""
    root = labels_root(source)
    classes, entries = ClassList(), []
    if (root / _CLASS_LIST).is_file():
        for name in filter(str.strip, read_text(root / _CLASS_LIST).split("\n")):
            if name.strip() != "_background_":
                classes.id_of(name)
    skipped: Counter[str] = Counter()
    for path in files_under(source.resolve(), ".json"):
        content = read_json(path)
        if isinstance(content, dict) and "shapes" in map(str.lower, content):
            file = validate(_File, content, path)
            draft = not (file.flags or {}).get(CHECKED, checked)
            name = last_part(file.image_path) or f"{path.stem}.jpg"
            record = Record(
                # The file's own name is the surer one: people rename both and not what is inside.
                name=path.stem + Path(name).suffix,
                width=file.width,
                height=file.height,
                flight=path.parent.name,
                split=split_named(*path.relative_to(root).parent.parts),
                labels=classes.labels(_shapes(file, path, skipped), draft),
            )
            try:
                entries.append(Entry(file.applied_to(record), _image(file, path, root, images)))
            except ValueError as error:
                raise DatasetError(f"{path}: {explain(error)}") from None
    if not entries:
        raise DatasetError(f'{source} has no labelme files, which are JSON with "shapes"')
    used = {entry.image.resolve() for entry in entries if isinstance(entry.image, Path)}
    folders = {path.parent for path in used}
    entries += (
        Entry(Record(name=path.name, flight=path.parent.name), path)
        for path in files_under(source.resolve(), *PHOTO_SUFFIXES)
        if path.parent in folders and path not in used
    )
    return LabelledSet(classes.names, entries, notes=not_boxes(skipped))


def _image(file: _File, path: Path, root: Path, images: Path | None) -> Path | bytes | None:
    folders, top = ([images], images) if images else ([path.parent], root)
    beside = path.stem + Path(file.image_path).suffix
    found = find_image(beside, folders, top) or find_image(file.image_path, folders, top)
    return found or (base64.b64decode(file.image_data) if file.image_data else None)


def _shapes(file: _File, path: Path, skipped: Counter[str]) -> list[Shape]:
    """Outlines of one label and group are parts of one object. A box's group is its identity."""
    shapes: dict[object, Shape] = {}
    for index, each in enumerate(file.shapes):
        kind = (each.shape_type or "polygon").strip().lower()
        if kind not in _WITH_AREA:
            skipped[kind] += 1
            continue
        if len(each.points) < 2:
            raise DatasetError(f"{path}: shapes.{index} is a {kind} of {len(each.points)} points")
        box = bounds(each.points)
        if kind == "circle":
            (x, y), radius = each.points[0], math.dist(*each.points[:2])
            box = x - radius, y - radius, x + radius, y + radius
        is_part = kind != "rectangle" and each.group_id is not None
        key = (each.label, each.group_id) if is_part else index
        if key in shapes:
            other = shapes[key].box
            shapes[key] = replace(shapes[key], box=bounds([box[:2], box[2:], other[:2], other[2:]]))
            continue
        flags = dict(each.flags or {})
        shapes[key] = Shape(
            each.label,
            box,
            ignore=flags.pop("ignore", False),
            by_model=flags.pop("by_model", False),
            score=each.score,
            identity=each.group_id if kind == "rectangle" else None,
            attributes={**(each.attributes or {}), **flags},
        )
    return list(shapes.values())


def write_labelme(
    dataset: Dataset,
    names: Mapping[Record, str],
    folder: Path,
    progress: Progress,
    *,
    in_8_bits: bool = False,
) -> None:
    """An unlabelled frame gets a file too, for its flight state, and is marked as not checked."""
    paths = {record: folder / name for record, name in names.items()}
    copy_images(dataset, paths, progress, in_8_bits=in_8_bits)
    for record, path in paths.items():
        content = {
            "version": _VERSION,
            "flags": {CHECKED: record.is_checked},
            "shapes": [_written(s) for s in shapes_of(record.labels, dataset.class_names)],
            "imagePath": path.name,
            "imageData": None,
            "imageHeight": record.height,
            "imageWidth": record.width,
            **facts_of(record),
        }
        write_json(path.with_suffix(".json"), content, indent=2)
    _write_class_list(folder / _CLASS_LIST, dataset.class_names)


def _write_class_list(path: Path, class_names: Sequence[str]) -> None:
    path.write_text("".join(f"{name}\n" for name in (REGION_NAMES[0], *class_names)), "utf-8")


def _written(shape: Shape) -> dict[str, object]:
    flags = {"ignore": shape.ignore, "by_model": shape.by_model}
    extras = {"score": shape.score, "attributes": shape.attributes}
    return {
        "label": shape.label,
        "points": [shape.box[:2], shape.box[2:]],
        "group_id": shape.identity,
        "description": "" if shape.score is None else f"score {shape.score:.2f}",
        "shape_type": "rectangle",
        "flags": {name: True for name, is_set in flags.items() if is_set},
        **{name: value for name, value in extras.items() if value},
    }
