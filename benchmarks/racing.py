"""What the races against other detection libraries share: frames, matching and timing."""

import statistics
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from uav_domain_experts.core.detections import Detections
from uav_domain_experts.core.pixels import Image

SHARED = Path(__file__).resolve().parents[2] / "shared"
WORK = Path(tempfile.gettempdir()) / "uav-experts-peers"

MIN_IOU = 0.98
MAX_SCORE_GAP = 0.02

Detect = Callable[[Image], Detections]


def colour_frames() -> list[Image]:
    """The ten VisDrone frames of the sample data, then six of SeaDronesSee's."""
    streets = sorted((SHARED / "data" / "visdrone").rglob("*.jpg"))
    sea = sorted((SHARED / "data" / "seadronessee" / "images" / "val").iterdir())[::4]
    return [cv2.imread(str(path)) for path in (*streets, *sea)]


@dataclass
class Agreement:
    """Every box of each side against its closest of the same class on the other side."""

    boxes: int = 0
    unmatched: int = 0
    worst_iou: float = 1.0
    worst_score_gap: float = 0.0

    def add(self, ours: Detections, theirs: Detections, threshold: float) -> None:
        """Run both a little under `threshold`, so that a box right at it finds its twin."""
        self.boxes += int((theirs.scores >= threshold).sum())
        for one, other in ((ours, theirs), (theirs, ours)):
            for row in np.flatnonzero(one.scores >= threshold):
                twins = other.select(other.class_ids == one.class_ids[row])
                ious = _ious(one.xyxy[row], twins.xyxy)
                gaps = np.abs(twins.scores - one.scores[row])
                best = int(np.argmax(ious - gaps)) if len(twins) else None
                iou, gap = (0.0, 1.0) if best is None else (ious[best], gaps[best])
                self.unmatched += bool(iou < MIN_IOU or gap > MAX_SCORE_GAP)
                self.worst_iou = min(self.worst_iou, float(iou))
                self.worst_score_gap = max(self.worst_score_gap, float(gap))

    def __str__(self) -> str:
        return (
            f"{self.boxes} boxes, {self.unmatched} unmatched, least IoU {self.worst_iou:.4f}, "
            f"largest score gap {self.worst_score_gap:.5f}"
        )


def _ious(box: np.ndarray, others: np.ndarray) -> np.ndarray:
    sides = np.minimum(box[2:], others[:, 2:]) - np.maximum(box[:2], others[:, :2])
    overlap = sides.clip(0).prod(axis=1)
    areas = (others[:, 2:] - others[:, :2]).prod(axis=1) + (box[2:] - box[:2]).prod()
    return overlap / (areas - overlap)


def visible(
    xyxy: np.ndarray, scores: np.ndarray, class_ids: np.ndarray, frame: Image
) -> Detections:
    """A peer's boxes cut to the frame, as ours are, less those with nothing left."""
    xyxy = xyxy.clip(0, frame.shape[1::-1] * 2)
    found = Detections(xyxy, scores, class_ids.astype(np.int64))
    return found.select((xyxy[:, 2:] - xyxy[:, :2] > 1e-3).all(axis=1))


def agreement(ours: Detect, theirs: Detect, frames: Sequence[Image], threshold: float) -> Agreement:
    result = Agreement()
    for frame in frames:
        result.add(ours(frame), theirs(frame), threshold)
    return result


def race(runners: Sequence[Detect], frames: Sequence[Image], rounds: int = 3) -> list[float]:
    """Each runner's median milliseconds a frame. They take turns, so that load hits all alike."""
    times: list[list[float]] = [[] for _ in runners]
    for _ in range(rounds):
        for runner, own in zip(runners, times, strict=True):
            runner(frames[0])  # Meanwhile the last runner's threads stop spinning.
            for frame in frames:
                start = time.perf_counter()
                runner(frame)
                own.append(1000 * (time.perf_counter() - start))
    return [statistics.median(own) for own in times]
