"""Scoring bundles and results files on a dataset."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from uav_domain_experts.core.errors import EvaluationError, SettingError
from uav_domain_experts.core.progress import Progress, quietly
from uav_domain_experts.datasets.store import Dataset
from uav_domain_experts.evaluation.assessment import Assessment, Criteria, assess
from uav_domain_experts.evaluation.falsify import parse_falsehood
from uav_domain_experts.evaluation.gate import Baseline, find_regressions
from uav_domain_experts.evaluation.protocols import protocol_named
from uav_domain_experts.evaluation.results_file import ResultsFile
from uav_domain_experts.evaluation.runs import ClassJoin, check_renames, class_called, run_model
from uav_domain_experts.evaluation.selection import (
    choose_frames,
    seen_in_training,
    with_checked_labels,
)
from uav_domain_experts.inference.detector import Detector
from uav_domain_experts.inference.preprocess import is_focal_length


@dataclass(frozen=True, slots=True, kw_only=True)
class Candidates:
    """What to score: the detectors and then the files. The first is the others' baseline.

    `telemetry` holds the texts that `falsify.parse_falsehood` reads.
    """

    detectors: Sequence[Detector] = ()
    results_files: Sequence[Path] = ()
    renames: Mapping[str, str] = field(default_factory=dict)
    telemetry: Sequence[str] = ()
    focal_px: float | None = None
    expert: str | None = None

    def __post_init__(self) -> None:
        if not (self.detectors or self.results_files):
            raise SettingError("name a --model to run, or a file of --detections to score")
        if not self.detectors and (self.renames or self.telemetry or self.focal_px or self.expert):
            raise SettingError("--rename, --telemetry, --focal-px and --expert need a --model")
        if self.focal_px is not None and not is_focal_length(self.focal_px):
            raise SettingError(f"a focal length is above 0 pixels, and {self.focal_px} is not")
        check_renames(self.renames, self.detectors)

    def names(self) -> list[str]:
        bundles, files = [detector.bundle for detector in self.detectors], self.results_files
        return told_apart(
            [*(bundle.manifest.name for bundle in bundles), *(file.name for file in files)],
            [*(bundle.path for bundle in bundles), *files],
        )


def told_apart(names: Sequence[str], paths: Sequence[Path]) -> list[str]:
    """Names that clash give way to the last parts of their paths, and then to the whole paths."""
    for others in (
        [path.resolve().name for path in paths],
        [str(path) for path in paths],
        [f"{path} #{number}" for number, path in enumerate(paths, 1)],
    ):
        counts = Counter(names)
        names = [new if counts[old] > 1 else old for old, new in zip(names, others, strict=True)]
    return list(names)


@dataclass(frozen=True, slots=True)
class Gate:
    """Holds every run to the saved `baseline`, or with none, the later runs to the first."""

    max_drop: float = 0.0
    baseline: Baseline | None = None

    def check_usable(self, run_count: int, protocol: str) -> None:
        if not 0 <= self.max_drop < math.inf:
            raise SettingError(f"the drop to allow is 0 or more points, not {self.max_drop}")
        if self.baseline is None and run_count < 2:
            raise SettingError("a regression needs a second model to compare, or a --baseline")
        if self.baseline and self.baseline.protocol != protocol:
            raise EvaluationError(
                f"the baseline was scored by the {self.baseline.protocol} protocol, not {protocol}"
            )

    def apply(self, assessment: Assessment) -> Assessment:
        results = assessment.results
        baseline = self.baseline or results[0].scores
        regressions = [
            regression
            for result in results
            for regression in find_regressions(
                result.run.name, result.scores, baseline, self.max_drop
            )
        ]
        return replace(assessment, regressions=regressions)


def evaluate(
    dataset: Dataset,
    candidates: Candidates,
    criteria: Criteria,
    *,
    split: str | None = None,
    trained_on: Sequence[Dataset] | None = (),
    gate: Gate | None = None,
    progress: Progress = quietly,
) -> tuple[Assessment, str]:
    """Returns the assessment, and the name of the split that was scored.

    `trained_on` adds to the data that is searched for near-duplicates; `None` skips the search.
    """
    names, model_count = candidates.names(), len(candidates.detectors)
    protocol_named(criteria.protocol)
    if criteria.class_name is not None and criteria.protocol != "uavdt":  # It merges the classes.
        criteria = replace(
            criteria, class_name=class_called(criteria.class_name, dataset.class_names)
        )
    if gate:
        gate.check_usable(len(names), criteria.protocol)
    falsehoods = [parse_falsehood(text) for text in candidates.telemetry]
    joins = [
        ClassJoin(name, detector.class_names, dataset.class_names, candidates.renames)
        for name, detector in zip(names[:model_count], candidates.detectors, strict=True)
    ]
    files = [ResultsFile(path, dataset) for path in candidates.results_files]
    chosen, split = choose_frames(dataset, split, {s for file in files for s in file.splits})
    records, warnings = with_checked_labels(chosen)
    criteria.slices(records)  # A mistyped axis or weight fails now, and not after the long part.
    if candidates.telemetry:
        warnings.append(f"Models were given false telemetry: {', '.join(candidates.telemetry)}.")

    runs = [
        run_model(
            *(detector, join, dataset, records),
            falsehoods=falsehoods,
            focal_px=candidates.focal_px,
            expert=candidates.expert,
            progress=progress,
        )
        for detector, join in zip(candidates.detectors, joins, strict=True)
    ]
    runs += [file.run(name, records) for name, file in zip(names[model_count:], files, strict=True)]
    seen = set() if trained_on is None else seen_in_training(dataset, records, trained_on, progress)
    assessment = assess(records, dataset.class_names, runs, criteria, seen, progress)
    assessment = replace(assessment, warnings=[*warnings, *assessment.warnings])
    return gate.apply(assessment) if gate else assessment, split
