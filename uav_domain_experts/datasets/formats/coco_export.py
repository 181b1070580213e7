"""Writing COCO's JSON, with each frame's flight state as `meta`."""

import math
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from uav_domain_experts.core.progress import Progress
from uav_domain_experts.datasets.formats.facts import facts_of
from uav_domain_experts.datasets.formats.writing import (
    attributes_of,
    copy_images,
    file_names,
    write_json,
)
from uav_domain_experts.datasets.labels import ALL_CLASSES, NO_IDENTITY, Labels
from uav_domain_experts.datasets.store import Dataset, Record


def write_coco(
    dataset: Dataset, records: Sequence[Record], folder: Path, progress: Progress
) -> None:
    names = file_names(records)
    copy_images(dataset, {r: folder / "images" / name for r, name in names.items()}, progress)
    write_annotations(dataset, names, folder / "annotations.json")


def write_annotations(
    dataset: Dataset, names: Mapping[Record, str], path: Path, *, with_meta: bool = True
) -> None:
    images: list[dict[str, object]] = []
    annotations: list[dict[str, object]] = []
    for record, name in names.items():
        image = {"id": record.id, "file_name": name, "width": record.width, "height": record.height}
        facts = facts_of(record)
        if not with_meta:
            del facts["meta"]
        if record.labels is None:
            facts["labelled"] = False
        elif record.labels.draft:
            facts["draft"] = True
        images.append({**image, **facts})
        for fields in _annotations(record.labels or Labels.of(), dataset.category_ids):
            annotations.append({"id": len(annotations) + 1, "image_id": record.id, **fields})
    classes = zip(dataset.category_ids, dataset.class_names, strict=True)
    content = {
        "info": {"description": dataset.root.resolve().name},
        "protocol": dataset.protocol,
        "images": images,
        "annotations": annotations,
        "categories": [{"id": number, "name": name} for number, name in classes],
    }
    write_json(path, content)


def _annotations(labels: Labels, category_ids: Sequence[int]) -> Iterator[dict[str, object]]:
    """COCO has no region for all classes, so one becomes a crowd of each."""
    areas = labels.areas.tolist()
    for row, (left, top, right, bottom) in enumerate(labels.xyxy.tolist()):
        fields: dict[str, object] = {
            "bbox": [left, top, round(right - left, 9), round(bottom - top, 9)],
            "area": round(areas[row], 9),
            "iscrowd": int(labels.ignore[row]),
        }
        if not math.isnan(labels.scores[row]):
            fields["score"] = float(labels.scores[row])
        if labels.by_model[row] or not labels.checked[row] or "score" in fields:
            fields |= {"by_model": bool(labels.by_model[row]), "checked": bool(labels.checked[row])}
        if labels.identities[row] != NO_IDENTITY:
            fields["track_id"] = int(labels.identities[row])
        if attributes := attributes_of(labels, row):
            fields["attributes"] = attributes
        if labels.class_ids[row] == ALL_CLASSES:
            yield from ({"category_id": n, **fields, "all_classes": True} for n in category_ids)
        else:
            yield {"category_id": category_ids[labels.class_ids[row]], **fields}
