"""CVAT's own XML, which it calls "CVAT for images 1.1"."""

import math
import re
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

from uav_domain_experts.core.errors import DatasetError
from uav_domain_experts.core.files import read_limited
from uav_domain_experts.core.progress import Progress
from uav_domain_experts.datasets.formats.common import (
    REGION_NAMES,
    Entry,
    LabelledSet,
    files_under,
    find_image,
    labels_root,
    split_named,
)
from uav_domain_experts.datasets.formats.drawn import (
    CHECKED,
    ClassList,
    Shape,
    bounds,
    not_boxes,
    shapes_of,
)
from uav_domain_experts.datasets.formats.writing import copy_images, size_of, write_json
from uav_domain_experts.datasets.schema import Box
from uav_domain_experts.datasets.store import Dataset, Record
from uav_domain_experts.sources.text_files import MAX_TEXT_BYTES
from uav_domain_experts.sources.walking import last_part

ANNOTATIONS_FILE = "annotations.xml"

_MODEL_SOURCES = ("auto", "semi-auto")
_DAMAGED_ZIP = (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, ValueError)


def read_cvat(source: Path, images: Path | None = None, *, checked: bool = True) -> LabelledSet:
    """From the XML, a folder with it, or the zip file that CVAT exports.

    A frame is a draft until it is tagged as checked. `checked` is for tasks without that tag.
    """
    paths = files_under(source, ".xml") or files_under(source, ".zip")
    if len(paths) != 1:
        raise DatasetError(
            f"expected one XML or zip file from CVAT at {source}, found {len(paths)}"
        )
    path, document = paths[0], _parse(paths[0])
    if document.tag != "annotations" or document.find("track") is not None:
        raise DatasetError(f'{path} is not in the format "CVAT for images 1.1": export that')
    kinds = {
        label.findtext("name", ""): label.findtext("type")
        for label in document.iterfind("meta/*/labels/label")
    }
    top = images or labels_root(path)
    classes, entries = ClassList(), []
    for name, kind in kinds.items():
        if kind != "tag" and name != CHECKED:
            classes.id_of(name)
    skipped: Counter[str] = Counter()
    for image in document.iterfind("image"):
        name, subset = image.get("name", ""), image.get("subset", "")
        tagged = any(tag.get("label") == CHECKED for tag in image.iterfind("tag"))
        is_checked = tagged or (checked and CHECKED not in kinds)
        try:
            record = Record(
                name=last_part(name),
                width=int(image.attrib["width"]),
                height=int(image.attrib["height"]),
                flight=labels_root(path).name,
                split=split_named(subset),
                labels=classes.labels(list(_shapes(image, skipped)), not is_checked),
            )
        except KeyError as error:
            raise DatasetError(f"{path}, image {name!r}: {error} is missing") from None
        except ValueError as error:
            raise DatasetError(f"{path}, image {name!r}: {error}") from None
        folders = (top / "images" / subset, top / "images", top)
        entries.append(Entry(record, find_image(name, folders, top)))
    return LabelledSet(classes.names, entries, notes=not_boxes(skipped))


def _parse(path: Path) -> Element:
    is_zip = path.suffix.lower() == ".zip"
    data = _unzipped(path) if is_zip else read_limited(path, MAX_TEXT_BYTES)
    try:
        return ElementTree.fromstring(data)
    except (ElementTree.ParseError, LookupError, ValueError) as error:  # Or of unknown encoding.
        raise DatasetError(f"{path} is damaged: {error}") from None


def _unzipped(path: Path) -> bytes:
    try:
        with zipfile.ZipFile(path) as archive, archive.open(ANNOTATIONS_FILE) as member:
            if (size := archive.getinfo(ANNOTATIONS_FILE).file_size) > MAX_TEXT_BYTES:
                raise DatasetError(
                    f"{path} unpacks to {size:,} bytes, past the limit of {MAX_TEXT_BYTES:,}"
                )
            return member.read(size)
    except KeyError:
        raise DatasetError(
            f'{path} has no {ANNOTATIONS_FILE}: export as "CVAT for images 1.1"'
        ) from None
    except _DAMAGED_ZIP as error:
        raise DatasetError(f"{path} is damaged: {error}") from None


def _shapes(image: Element, skipped: Counter[str]) -> Iterator[Shape]:
    for element in image:
        if element.tag == "tag":
            continue
        if (box := _box(element)) is None:
            skipped[element.tag] += 1
            continue
        attributes = {each.get("name", ""): each.text for each in element.iterfind("attribute")}
        yield Shape(
            element.attrib["label"],
            box,
            ignore=attributes.pop("ignore", None) == "true",
            by_model=element.get("source") in _MODEL_SOURCES,
            attributes=attributes,
        )


def _box(element: Element) -> Box | None:
    def numbers(*names: str) -> list[float]:
        return [float(element.attrib[name]) for name in names]

    turn = math.radians(float(element.get("rotation", 0)))
    cos, sin = abs(math.cos(turn)), abs(math.sin(turn))
    if element.tag == "polygon":
        values = [float(text) for text in re.split("[,;]", element.attrib["points"])]
        return bounds(list(zip(values[::2], values[1::2], strict=True)))
    if element.tag == "mask":
        left, top, width, height = numbers("left", "top", "width", "height")
        return left, top, left + width, top + height
    if element.tag == "ellipse":
        x, y, rx, ry = numbers("cx", "cy", "rx", "ry")
        across, down = math.hypot(rx * cos, ry * sin), math.hypot(rx * sin, ry * cos)
        return x - across, y - down, x + across, y + down
    if element.tag == "box":
        left, top, right, bottom = bounds([numbers("xtl", "ytl"), numbers("xbr", "ybr")])
        width, height = right - left, bottom - top
        wider = (width * cos + height * sin - width) / 2
        taller = (width * sin + height * cos - height) / 2
        return left - wider, top - taller, right + wider, bottom + taller
    return None


def write_cvat(
    dataset: Dataset, names: Mapping[Record, str], folder: Path, progress: Progress
) -> None:
    """The images, their boxes, and the labels to paste into a new task's raw editor."""
    paths = {record: folder / "images" / name for record, name in names.items()}
    copy_images(dataset, paths, progress, in_8_bits=True)
    ignore = {
        "name": "ignore",
        "input_type": "checkbox",
        "mutable": False,
        "values": ["false"],
        "default_value": "false",
    }
    shapes = (*dataset.class_names, REGION_NAMES[0])
    labels = [{"name": name, "type": "rectangle", "attributes": [ignore]} for name in shapes]
    labels.append({"name": CHECKED, "type": "tag", "attributes": []})
    write_json(folder / "labels.json", labels, indent=2)
    document = Element("annotations")
    SubElement(document, "version").text = "1.1"
    listed = SubElement(SubElement(SubElement(document, "meta"), "task"), "labels")
    for name in (*shapes, CHECKED):
        SubElement(SubElement(listed, "label"), "name").text = name
    # CVAT numbers a task's frames in the order of their names.
    for number, record in enumerate(sorted(names, key=names.__getitem__)):
        width, height = map(str, size_of(record))
        image = SubElement(
            document, "image", id=str(number), name=names[record], width=width, height=height
        )
        for shape in shapes_of(record.labels, dataset.class_names):
            edges = zip(("xtl", "ytl", "xbr", "ybr"), shape.box, strict=True)
            box = SubElement(
                image,
                "box",
                {name: f"{value:.2f}" for name, value in edges},
                label=shape.label,
                source="auto" if shape.by_model else "manual",
                occluded="0",
            )
            SubElement(box, "attribute", name="ignore").text = str(shape.ignore).lower()
        if record.is_checked:
            SubElement(image, "tag", label=CHECKED, source="manual")
    ElementTree.indent(document)
    ElementTree.ElementTree(document).write(folder / ANNOTATIONS_FILE, "utf-8", True)
