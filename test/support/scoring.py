"""Small labelled frames, and pycocotools as the reference that scores them."""

import contextlib
import io

import numpy as np

from uav_domain_experts.core.detections import Detections
from uav_domain_experts.core.flight import FlightState
from uav_domain_experts.datasets.store import Labels, Record

REGION = -1


def labelled(*objects, id=1, altitude_m=None, pitch_deg=None, flight="flight", stamp_ns=None):
    """Each object is (left, top, right, bottom, class)."""
    return Record(
        id=id,
        name=f"frame-{id}",
        width=1000,
        height=1000,
        flight=flight,
        stamp_ns=stamp_ns,
        state=FlightState(altitude_m=altitude_m, pitch_deg=pitch_deg),
        labels=Labels.of([row[:4] for row in objects], [row[4] for row in objects]),
    )


def detected(*boxes):
    """Each box is (left, top, right, bottom, class, score)."""
    rows = np.array(boxes, np.float32).reshape(-1, 6)
    return Detections(rows[:, :4], rows[:, 5], rows[:, 4].astype(np.int64))


def _xywh(box):
    left, top, right, bottom = map(float, box)
    return [left, top, right - left, bottom - top]


def as_coco(records, detections, class_count):
    """pycocotools' two indexes. A region for all classes is a crowd of each."""
    from pycocotools.coco import COCO

    annotations, results = [], []
    for record, found in zip(records, detections, strict=True):
        labels = record.labels
        for box, class_id, area, ignore in zip(
            labels.xyxy, labels.class_ids.tolist(), labels.areas, labels.ignore, strict=True
        ):
            for category in range(class_count) if class_id == REGION else [class_id]:
                label = {"bbox": _xywh(box), "area": area, "iscrowd": int(ignore)}
                annotations.append({**label, "image_id": record.id, "category_id": category})
        for box, class_id, score in zip(found.xyxy, found.class_ids, found.scores, strict=True):
            bbox = _xywh(box)
            result = {"bbox": bbox, "area": bbox[2] * bbox[3], "score": float(score)}
            results.append({**result, "image_id": record.id, "category_id": int(class_id)})
    indexes = COCO(), COCO()
    for index, rows in zip(indexes, (annotations, results), strict=True):
        index.dataset = {
            "images": [{"id": record.id} for record in records],
            "categories": [{"id": category} for category in range(class_count)],
            "annotations": [{**row, "id": number} for number, row in enumerate(rows, 1)],
        }
        with contextlib.redirect_stdout(io.StringIO()):
            index.createIndex()
    return indexes


def coco_precision(indexes, image_ids):
    """Precision from 0 to 100 as (IoU, recall, class, size), and NaN where nothing is labelled."""
    from pycocotools.cocoeval import COCOeval

    evaluation = COCOeval(*indexes, "bbox")
    evaluation.params.imgIds, evaluation.params.maxDets = image_ids, [100]
    with contextlib.redirect_stdout(io.StringIO()):
        evaluation.evaluate()
        evaluation.accumulate()
    precision = evaluation.eval["precision"][..., 0]
    return np.where(precision < 0, np.nan, 100 * precision)
