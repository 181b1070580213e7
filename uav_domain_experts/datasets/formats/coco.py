"""Reading COCO's JSON, and the parts that HIT-UAV, SeaDronesSee and PeopleOnGrass share with it."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from pydantic import AliasChoices, Field, JsonValue

from uav_domain_experts.core.errors import DatasetError
from uav_domain_experts.datasets.formats.common import (
    REGION_NAMES,
    Entry,
    Fields,
    LabelledSet,
    attribute_columns,
    corners,
    files_under,
    find_image,
    labels_root,
    read_json,
    split_named,
    validate,
)
from uav_domain_experts.datasets.formats.facts import FrameFacts
from uav_domain_experts.datasets.labels import ALL_CLASSES, NO_IDENTITY, Attribute, Labels
from uav_domain_experts.datasets.records import NEW, Record, ScoringProtocol
from uav_domain_experts.datasets.schema import Box, Int64, Side, check_class_count, explain
from uav_domain_experts.sources.walking import last_part

_KEEPS_ID = ("val", "test", None, "train")


class CocoImage(FrameFacts):
    """`source` and `date_time` are SeaDronesSee's; `labelled` and `draft` are ours."""

    id: Int64 | str = Field(union_mode="left_to_right")
    file_name: str = Field(validation_alias=AliasChoices("file_name", "filename"))
    width: Side | None = None
    height: Side | None = None
    date_captured: str | None = None
    date_time: str | None = None
    source: JsonValue = None
    labelled: bool = True
    draft: bool = False


class CocoAnnotation(Fields):
    image_id: Int64 | str = Field(union_mode="left_to_right")
    category_id: Int64
    bbox: Box
    area: float | None = None
    iscrowd: bool | None = None
    track_id: Int64 | None = None
    score: float | None = None
    by_model: bool | None = None
    checked: bool | None = None
    all_classes: bool = False
    attributes: JsonValue = None

    @property
    def is_models(self) -> bool:
        return self.score is not None if self.by_model is None else self.by_model


class CocoCategory(Fields):
    id: Int64
    name: str = Field(pattern=r"\S")


class CocoDocument(Fields):
    images: list[CocoImage]
    categories: list[CocoCategory]
    annotations: list[CocoAnnotation] | None = Field(
        None, validation_alias=AliasChoices("annotations", "annotation")
    )
    protocol: ScoringProtocol = "coco"


class CocoFile(NamedTuple):
    path: Path
    document: CocoDocument


Describe = Callable[[Record, CocoImage], Record]
"""Adds what one dialect knows about a frame. Raises `ValueError`."""


def read_coco(
    source: Path, images: Path | None = None, describe: Describe | None = None
) -> LabelledSet:
    """Every JSON file that lists images. Results files and the like are passed over."""
    contents = ((path, read_json(path)) for path in files_under(source, ".json"))
    files = [
        CocoFile(path, validate(CocoDocument, content, path))
        for path, content in contents
        if isinstance(content, dict) and "images" in (key.strip().lower() for key in content)
    ]
    if not files:
        raise DatasetError(f'{source} has no JSON file with a list of "images"')
    classes = _classes(files)
    entries: list[Entry] = []
    listed_in: dict[object, Path] = {}
    for file in files:
        for entry in _entries(file, list(classes), labels_root(source), images, describe):
            key = entry.image or (entry.record.id, entry.record.name, entry.record.split)
            if (first := listed_in.setdefault(key, file.path)) != file.path:
                raise DatasetError(
                    f"{first} and {file.path} both label {entry.record.name}: name one to import"
                )
            entries.append(entry)
    notes = _make_ids_distinct(entries)
    return LabelledSet(
        list(classes), entries, list(classes.values()), files[0].document.protocol, notes
    )


def _make_ids_distinct(entries: list[Entry]) -> list[str]:
    """Files often number from 1 each. Results are for held-out frames, so those keep their ids."""
    first_free = max((entry.record.id for entry in entries), default=0) + 1
    taken: set[int] = set()
    changed = 0
    for place in sorted(
        range(len(entries)), key=lambda i: _KEEPS_ID.index(entries[i].record.split)
    ):
        record = entries[place].record
        if record.id == NEW or record.id in taken:
            entries[place] = replace(
                entries[place], record=replace(record, id=first_free + changed)
            )
            changed += 1
        taken.add(record.id)
    return (
        [f"{changed} images have new ids, as theirs were taken or not numbers"] if changed else []
    )


def _classes(files: Iterable[CocoFile]) -> dict[str, int]:
    classes: dict[str, int] = {}
    for file in files:
        categories = sorted(file.document.categories, key=lambda category: category.id)
        if len({category.id for category in categories}) < len(categories):
            raise DatasetError(f"{file.path}: two categories have the same id")
        # Roboflow lists a parent under the name of a real class, and before it.
        for name, number in {each.name.strip(): each.id for each in categories}.items():
            if name.lower() not in REGION_NAMES:
                classes.setdefault(name, number)
    check_class_count(len(classes))
    return classes


def _entries(
    file: CocoFile,
    class_names: list[str],
    root: Path,
    images: Path | None,
    describe: Describe | None,
) -> Iterable[Entry]:
    document, path = file.document, file.path.parent.resolve() / file.path.name
    places = {name: place for place, name in enumerate(class_names)}
    class_ids = {
        each.id: places.get(each.name.strip(), ALL_CLASSES) for each in document.categories
    }
    objects = _objects_by_image(file, class_ids)
    split = split_named(path.stem, path.parent.name)
    folders = _image_folders(path, images)
    for image in document.images:
        labelled = document.annotations is not None and image.labelled
        record = Record(
            id=image.id if isinstance(image.id, int) and image.id >= 0 else NEW,
            name=last_part(image.file_name),
            width=image.width,
            height=image.height,
            flight=root.name,
            split=split,
            labels=_labels(objects[image.id], class_ids, image.draft) if labelled else None,
        )
        try:
            record = describe(record, image) if describe else image.applied_to(record)
        except ValueError as error:
            raise DatasetError(f"{file.path}, image {image.id}: {explain(error)}") from None
        yield Entry(record, find_image(image.file_name, folders, images or root))


def _objects_by_image(
    file: CocoFile, class_ids: Mapping[int, int]
) -> dict[int | str, list[CocoAnnotation]]:
    objects: dict[int | str, list[CocoAnnotation]] = defaultdict(list)
    image_ids: set[int | str] = set()
    for image in file.document.images:
        if image.id in image_ids:
            raise DatasetError(f"{file.path}: two images have the id {image.id}")
        image_ids.add(image.id)
    for index, each in enumerate(file.document.annotations or ()):
        fault = None
        if each.image_id not in image_ids:
            fault = f"is for image {each.image_id}, which is not listed"
        elif each.category_id not in class_ids:
            fault = f"has category {each.category_id}, which is not listed"
        elif min(each.bbox[2:]) < 0:
            fault = f"has a negative width or height: {list(each.bbox)}"
        if fault:
            raise DatasetError(f"{file.path}: annotations.{index} {fault}")
        objects[each.image_id].append(each)
    return objects


def _image_folders(labels: Path, given: Path | None) -> list[Path]:
    """Where the usual layouts keep the images, the likeliest first."""
    home = given or labels_root(labels)
    parts = (labels.stem.removeprefix("instances_"), split_named(labels.stem) or "", "")
    folders = [home / top / part for part in parts for top in ("images", "data", "")]
    return [folder for folder in dict.fromkeys(folders) if folder.is_dir()]


def _labels(objects: list[CocoAnnotation], class_ids: Mapping[int, int], draft: bool) -> Labels:
    """Our exports repeat a region for every class, so that COCO's tools honour it."""
    repeats = {each.bbox: each for each in objects if each.all_classes}
    objects = [each for each in objects if not each.all_classes or repeats[each.bbox] is each]
    areas = np.array([each.area for each in objects], np.float64)
    labels = Labels.of(
        corners([each.bbox for each in objects]),
        [ALL_CLASSES if each.all_classes else class_ids[each.category_id] for each in objects],
        ignore=[bool(each.iscrowd) for each in objects],
        by_model=[each.is_models for each in objects],
        checked=[not each.is_models if each.checked is None else each.checked for each in objects],
        scores=np.array([each.score for each in objects], np.float64),
        identities=[NO_IDENTITY if each.track_id is None else each.track_id for each in objects],
        attributes=attribute_columns([_attributes(each) for each in objects]),
        draft=draft,
    )
    return replace(labels, stated_areas=np.where(abs(areas - labels.areas) < 1e-9, np.nan, areas))


def _attributes(annotation: CocoAnnotation) -> dict[str, Attribute]:
    given = annotation.attributes if isinstance(annotation.attributes, dict) else {}
    return {name: value for name, value in given.items() if not isinstance(value, list | dict)}
