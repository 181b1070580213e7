"""The same models on one test set or several."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from uav_domain_experts.core.errors import SettingError
from uav_domain_experts.core.progress import Progress, quietly
from uav_domain_experts.datasets.store import Dataset
from uav_domain_experts.evaluation.assessment import Assessment, Criteria
from uav_domain_experts.evaluation.evaluate import Candidates, Gate, evaluate, told_apart


@dataclass(frozen=True, slots=True)
class SetScores:
    name: str
    split: str
    assessment: Assessment

    @property
    def title(self) -> str:
        return f"{self.name}, {'all frames' if self.split == 'all' else f'{self.split} split'}"

    def as_json(self) -> dict[str, object]:
        return {**self.assessment.as_json(), "dataset": self.name, "split": self.split}


def evaluate_sets(
    datasets: Sequence[Dataset],
    candidates: Candidates,
    criteria: Criteria,
    *,
    protocol: str | None = None,
    split: str | None = None,
    trained_on: Sequence[Dataset] | None = (),
    gate: Gate | None = None,
    progress: Progress = quietly,
) -> list[SetScores]:
    """Each set is scored by `protocol`, or else its own. Among several, its remarks name it."""
    several = len(datasets) > 1
    if several and (candidates.results_files or (gate and gate.baseline)):
        raise SettingError("--detections and --baseline belong to one dataset: name only that")
    criteria.curves.check_known([record for each in datasets for record in each.records])
    roots, sets = [dataset.root for dataset in datasets], []
    names = told_apart([root.resolve().name for root in roots], roots)
    for name, dataset in zip(names, datasets, strict=True):
        assessment, scored = evaluate(
            *(dataset, candidates, replace(criteria, protocol=protocol or dataset.protocol)),
            split=split,
            trained_on=trained_on,
            gate=gate,
            progress=progress,
        )
        sets.append(SetScores(name, scored, _named(assessment, name) if several else assessment))
    return sets


def _named(assessment: Assessment, name: str) -> Assessment:
    fallen = assessment.regressions
    return replace(
        assessment,
        warnings=[f"{name}: {warning}" for warning in assessment.warnings],
        regressions=fallen and [replace(each, model=f"{each.model} on {name}") for each in fallen],
    )
