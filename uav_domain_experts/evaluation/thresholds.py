"""What a score threshold finds and what it costs. Recall and precision run from 0 to 100."""

from dataclasses import dataclass

import numpy as np

from uav_domain_experts.core.errors import SettingError
from uav_domain_experts.evaluation.boxes import Floats, Ints
from uav_domain_experts.evaluation.matching import Matches


@dataclass(frozen=True, slots=True)
class OperatingPoint:
    """The result of keeping the detections that score `threshold` or more."""

    threshold: float
    recall: float | None
    precision: float | None
    false_alarms_per_frame: float


@dataclass(frozen=True, slots=True, eq=False)
class Curve:
    """Running totals at each distinct score, from the highest down."""

    thresholds: Floats
    hits: Ints
    false_alarms: Ints
    objects: int
    frames: int

    @classmethod
    def of(cls, matches: Matches, class_name: str | None = None) -> "Curve":
        """The curve of one class, or of all pooled, at IoU 0.5 (0.7 under UAVDT's rules)."""
        names = matches.class_names
        if class_name is not None and class_name not in names:
            raise SettingError(f"no class is called {class_name!r}: they are {', '.join(names)}")
        frames = matches.every_frame()
        class_ids = range(len(names)) if class_name is None else [names.index(class_name)]
        rows = np.concatenate([matches.rows(class_id, frames) for class_id in class_ids])
        rows = rows[np.argsort(-matches.found.scores[rows], kind="stable")]
        scores, iou = matches.found.scores[rows], matches.protocol.ap_ious[0]
        last = np.flatnonzero(np.diff(scores, append=-np.inf))
        return cls(
            scores[last],
            matches.hits[0, iou, rows].cumsum()[last],
            matches.false_alarms[0, iou, rows].cumsum()[last],
            sum(len(matches.labels(class_id, frames)) for class_id in class_ids),
            len(frames),
        )

    def at(self, threshold: float) -> OperatingPoint:
        kept = np.count_nonzero(self.thresholds >= threshold)
        hits = int(self.hits[kept - 1]) if kept else 0
        alarms = int(self.false_alarms[kept - 1]) if kept else 0
        return OperatingPoint(
            float(threshold),
            100 * hits / self.objects if self.objects else None,
            100 * hits / (hits + alarms) if hits + alarms else None,
            alarms / max(self.frames, 1),
        )

    def best_f1(self) -> OperatingPoint | None:
        """`None` if no threshold finds anything."""
        if not self.hits.any():
            return None
        f1 = self.hits / (self.hits + self.false_alarms + self.objects)
        return self.at(self.thresholds[np.argmax(f1)])

    def for_recall(self, recall: float) -> OperatingPoint | None:
        """The highest threshold that finds this percentage of the objects, if any does."""
        enough = np.flatnonzero(100 * self.hits >= recall * max(self.objects, 1) - 1e-9)
        return self.at(self.thresholds[enough[0]]) if len(enough) else None

    def for_false_alarms(self, per_frame: float) -> OperatingPoint | None:
        """The highest threshold with the best recall within this rate, if any finds something."""
        most = self.hits[self.false_alarms <= per_frame * self.frames + 1e-9].max(initial=0)
        return self.at(self.thresholds[np.searchsorted(self.hits, most)]) if most else None
