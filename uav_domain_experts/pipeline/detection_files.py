"""A detection run as JSON: our own report, and COCO's results format."""

import json
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path

import numpy as np

from uav_domain_experts.core.detections import Detections
from uav_domain_experts.pipeline.detecting import DetectionRun


def run_report(run: DetectionRun) -> dict[str, object]:
    return {
        "objects": run.objects_per_class(),
        "experts": run.frames_per_expert(),
        "fallbacks": dict(run.fallbacks),
        "scale_limits": run.frames_per_scale_limit(),
        "focal_assumed": run.focal_assumed,
        "skipped": run.skipped,
        "problems": list(run.problems),
        "frames": [
            {
                "id": frame.id,
                "name": frame.name,
                "stamp_ns": frame.stamp_ns,
                "state": asdict(frame.state),
                "expert": frame.detections.expert,
                "scale": frame.layout.scale,
                "tiles": frame.layout.tiles,
                "detections": [
                    {"class": run.class_names[class_id], "score": score, "xyxy": xyxy}
                    for class_id, score, xyxy in _rows(frame.detections)
                ],
            }
            for frame in run.frames
        ],
    }


def write_coco_results(run: DetectionRun, path: Path) -> None:
    """Classes that the dataset lacks have no category, and are left out."""
    pairs = zip(run.class_names, run.category_ids, strict=True)
    if lacking := [name for name, category in pairs if category is None]:
        run.problems.report(f"The dataset has no class {', '.join(lacking)}: not in the results.")
    with path.open("w", encoding="utf-8") as file:
        separator = "\n"
        file.write("[")
        for frame in run.frames:
            for class_id, score, (left, top, right, bottom) in _rows(frame.detections):
                if (category := run.category_ids[class_id]) is not None:
                    result = {
                        "image_id": frame.id,
                        "category_id": category,
                        "bbox": [left, top, round(right - left, 3), round(bottom - top, 3)],
                        "score": score,
                        "file_name": frame.name,
                        "category_name": run.class_names[class_id],
                    }
                    file.write(separator + json.dumps(result))
                    separator = ",\n"
        file.write("\n]\n")


def _rows(found: Detections) -> Iterator[tuple[int, float, list[float]]]:
    scores = found.scores.astype(np.float64).round(6)
    corners = found.xyxy.astype(np.float64).round(3)
    return zip(found.class_ids.tolist(), scores.tolist(), corners.tolist(), strict=True)
