"""Everything that is said about one or more runs over the same labelled frames."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, dataclass, field

import numpy as np

from uav_domain_experts.core.domains import Axis
from uav_domain_experts.core.errors import EvaluationError, SettingError
from uav_domain_experts.core.progress import Progress, quietly
from uav_domain_experts.datasets.store import Record
from uav_domain_experts.evaluation.attributes import AttributeCurve, CurveChoice, attribute_curves
from uav_domain_experts.evaluation.bootstrap import Bootstrap, Comparison
from uav_domain_experts.evaluation.gate import Regression
from uav_domain_experts.evaluation.matching import Matches, match
from uav_domain_experts.evaluation.metrics import Scores, SliceScores, score_slice, summarise
from uav_domain_experts.evaluation.runs import Run
from uav_domain_experts.evaluation.slices import Slices, varied_axes
from uav_domain_experts.evaluation.thresholds import Curve, OperatingPoint


@dataclass(frozen=True, slots=True, kw_only=True)
class Criteria:
    """How to score. With no `axes`, the frames are cut on each axis on which they vary.

    `recall` (a percentage) and `false_alarms` (per frame) ask for a threshold, for the class
    `class_name` or for all classes pooled. Objects under `min_size_px` are not scored.
    """

    protocol: str = "coco"
    axes: Sequence[Axis] = ()
    weights: Mapping[str, float] = field(default_factory=dict)
    recall: float | None = None
    false_alarms: float | None = None
    class_name: str | None = None
    min_size_px: float = 0.0
    curves: CurveChoice = field(default_factory=CurveChoice)

    def __post_init__(self) -> None:
        if not 0 <= self.min_size_px < math.inf:
            raise SettingError(f"the least size is 0 or more pixels, not {self.min_size_px}")
        if self.recall is not None and not 0 < self.recall <= 100:
            raise SettingError(f"a recall is above 0 and at most 100 %, not {self.recall}")
        if self.false_alarms is not None and not 0 <= self.false_alarms < math.inf:
            raise SettingError(f"false alarms per frame are 0 or more, not {self.false_alarms}")

    def slices(self, records: Sequence[Record]) -> Slices:
        return Slices.of(records, self.axes or varied_axes(records), self.weights)


@dataclass(frozen=True, slots=True)
class Suggestion:
    """`point` is `None` where no threshold meets the goal."""

    goal: str
    point: OperatingPoint | None


@dataclass(frozen=True, slots=True, eq=False)
class Result:
    """`pooled` and `by_class` are at the model's own threshold, or else that of the best F1.

    `unseen` scores only the frames with no twin in the training data. `comparison` is against the
    first run.
    """

    run: Run
    matches: Matches
    scores: Scores
    pooled: OperatingPoint
    by_class: Mapping[str, OperatingPoint]
    suggestions: Sequence[Suggestion]
    unseen: SliceScores | None
    comparison: Comparison | None
    curves: Sequence[AttributeCurve]

    def as_json(self) -> dict[str, object]:
        return {
            "model": self.run.name,
            **asdict(self.scores),
            "at_threshold": {
                **asdict(self.pooled),
                "classes": {name: asdict(point) for name, point in self.by_class.items()},
            },
            "suggestions": [asdict(suggestion) for suggestion in self.suggestions],
            "unseen": self.unseen and asdict(self.unseen),
            "comparison": self.comparison and asdict(self.comparison),
            "attributes": [asdict(curve) for curve in self.curves],
        }


@dataclass(frozen=True, slots=True, eq=False)
class Assessment:
    """`regressions` is `None` where no gate was asked for."""

    criteria: Criteria
    results: Sequence[Result]
    warnings: Sequence[str]
    regressions: Sequence[Regression] | None = None

    def as_json(self) -> dict[str, object]:
        """The first run's figures are at the top level, and the rest are under `others`."""
        first, *others = self.results
        return {
            **first.as_json(),
            "protocol": self.criteria.protocol,
            "min_size_px": self.criteria.min_size_px,
            "others": [result.as_json() for result in others],
            "regressions": self.regressions and [asdict(each) for each in self.regressions],
            "warnings": list(self.warnings),
        }


def assess(
    records: Sequence[Record],
    class_names: Sequence[str],
    runs: Sequence[Run],
    criteria: Criteria,
    seen: Collection[Record] = (),
    progress: Progress = quietly,
) -> Assessment:
    """`seen` are the frames that the training data holds, or holds a near-duplicate of."""
    slices = criteria.slices(records)
    unseen = np.array([record not in seen for record in records])
    results: list[Result] = []
    warnings, bootstrap = [], None
    if seen:
        warnings.append(
            f"{len(seen)} of the {len(records)} scored frames are in the training data or have a "
            "near-duplicate there, so a model trained on it scores higher than on new flights."
        )
    for run in progress(runs, "Scoring", len(runs)):
        matches = match(records, run.found, class_names, criteria.protocol, criteria.min_size_px)
        scores = summarise(matches, slices)
        if not scores.objects:
            least = f" of {criteria.min_size_px:g} pixels" if criteria.min_size_px else ""
            raise EvaluationError(
                f"the {len(records)} frames hold no labelled object{least} to find"
            )
        if len(results) == 1:
            bootstrap = Bootstrap(results[0].matches, slices)
        results.append(
            Result(
                *(run, matches, scores),
                *_at_threshold(matches, run.threshold),
                _suggestions(Curve.of(matches, criteria.class_name), criteria),
                score_slice(matches, "unseen", unseen) if seen and unseen.any() else None,
                bootstrap.compare(matches) if bootstrap else None,
                attribute_curves(matches, criteria.curves),
            )
        )
        warnings += run.warnings
        labelled = [name for name, figures in scores.classes.items() if figures.objects]
        if lacking := ", ".join(name for name in labelled if name in run.lacking_classes):
            warnings.append(f"{run.name}: it has no class for {lacking}, so they count as missed.")
    return Assessment(criteria, results, warnings)


def _at_threshold(
    matches: Matches, threshold: float | None
) -> tuple[OperatingPoint, dict[str, OperatingPoint]]:
    pooled = Curve.of(matches)
    if threshold is None:
        best = pooled.best_f1()
        threshold = best.threshold if best else 0.0
    by_class = {name: Curve.of(matches, name).at(threshold) for name in matches.class_names}
    return pooled.at(threshold), by_class


def _suggestions(curve: Curve, criteria: Criteria) -> list[Suggestion]:
    scope = "" if criteria.class_name is None else f" for {criteria.class_name}"
    suggestions = [Suggestion(f"best F1{scope}", curve.best_f1())]
    if (recall := criteria.recall) is not None:
        suggestions.append(Suggestion(f"{recall:g} % recall{scope}", curve.for_recall(recall)))
    if (rate := criteria.false_alarms) is not None:
        goal = f"{rate:g} false alarms per frame{scope}"
        suggestions.append(Suggestion(goal, curve.for_false_alarms(rate)))
    return suggestions
