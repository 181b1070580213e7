"""Scoring 12 domains and the total, against pycocotools run once for each.

Run with `python benchmarks/scoring.py`. Neither side's time includes reading files. pycocotools
keeps one index for all slices, and accumulates only for 100 detections, not also for 1 and 10.
"""

import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

from uav_domain_experts.core.detections import Detections
from uav_domain_experts.core.domains import DEFAULT_EDGES, EVERYWHERE, Axis, grid
from uav_domain_experts.core.flight import FlightState
from uav_domain_experts.datasets.store import Labels, Record
from uav_domain_experts.evaluation.metrics import score

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "test"))
from support.scoring import as_coco, coco_precision

FRAMES, OBJECTS, DETECTIONS = 1500, 15, 50
CLASSES = ("person", "car", "bicycle", "other_vehicle")
AXES = [Axis(name, edges) for name, edges in DEFAULT_EDGES.items()]


def survey(frames: int) -> tuple[list[Record], list[Detections]]:
    """Half of the detections lie near an object, and the rest anywhere."""
    rng = np.random.default_rng(0)
    records, detections = [], []
    for number in range(frames):
        corners = rng.uniform(0, 1000, (DETECTIONS, 2))
        boxes = np.hstack([corners, corners + rng.lognormal(3.4, 0.7, (DETECTIONS, 1))])
        classes = rng.integers(0, len(CLASSES), DETECTIONS)
        state = FlightState(rng.uniform(5, 130), rng.uniform(30, 90), bool(rng.integers(2)))
        labels = Labels.of(boxes[:OBJECTS], classes[:OBJECTS])
        records.append(Record(id=number, state=state, labels=labels))
        near, rows = slice(DETECTIONS // 2), rng.integers(0, OBJECTS, DETECTIONS // 2)
        shake = rng.normal(0, 0.06, (len(rows), 4)) * labels.sizes[rows, :1]
        boxes[near], classes[near] = boxes[rows] + shake, classes[rows]
        scores = rng.random(DETECTIONS) * np.where(np.arange(DETECTIONS) < len(rows), 1, 0.5)
        detections.append(Detections(boxes.astype(np.float32), scores.astype(np.float32), classes))
    return records, detections


def best_seconds(work: Callable[[], object]) -> float:
    times = []
    for _ in range(3):
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return min(times)


def main() -> None:
    small, large = survey(FRAMES), survey(10 * FRAMES)
    ours_s = best_seconds(lambda: score(*small, CLASSES, AXES))
    large_s = best_seconds(lambda: score(*large, CLASSES, AXES))

    indexes = as_coco(*small, len(CLASSES))
    slices = [[r.id for r in small[0] if r.lies_in(domain)] for domain in (EVERYWHERE, *grid(AXES))]
    started = time.perf_counter()
    theirs = [np.nanmean(coco_precision(indexes, ids)[..., 0]) for ids in slices]
    theirs_s = time.perf_counter() - started
    scores = score(*small, CLASSES, AXES)
    ours = np.array([each.ap for each in (scores, *scores.domains)])

    print(f"{FRAMES} frames of {OBJECTS} objects and {DETECTIONS} detections, {len(slices)} slices")
    print(f"pycocotools   {theirs_s:6.2f} s")
    print(f"uav-experts   {ours_s:6.2f} s, {theirs_s / ours_s:.0f} times as fast")
    print(f"10x the size  {large_s:6.2f} s, {large_s / ours_s:.1f} times as long")
    print(f"largest difference in AP: {np.abs(ours - theirs).max():.1e}")


if __name__ == "__main__":
    main()
