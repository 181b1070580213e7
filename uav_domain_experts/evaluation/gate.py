"""Failing a build when a model has got worse, overall or in any one domain."""

from dataclasses import dataclass
from pathlib import Path

from uav_domain_experts.core.errors import EvaluationError
from uav_domain_experts.datasets.formats.common import Fields, read_json, validate
from uav_domain_experts.evaluation.metrics import Scores


class _Slice(Fields):
    name: str
    frames: int
    objects: int
    ap: float | None
    ap50: float | None


class Baseline(_Slice):
    """The part of `evaluate --json` that a later model is held to."""

    protocol: str
    domains: list[_Slice]
    unknown: _Slice | None = None

    @classmethod
    def read(cls, path: Path) -> "Baseline":
        return validate(cls, read_json(path), path)


@dataclass(frozen=True, slots=True)
class Regression:
    model: str
    domain: str
    figure: str
    baseline: float
    value: float

    def __str__(self) -> str:
        fall = f"fell from {self.baseline:.2f} to {self.value:.2f}"
        return f"{self.model}: {self.figure} {fall} in {self.domain}"


def find_regressions(
    model: str, scores: Scores, baseline: Scores | Baseline, max_drop: float
) -> list[Regression]:
    """Every AP and AP50 that is more than `max_drop` points under the baseline's."""
    before = {s.name: s for s in (baseline, *baseline.domains, baseline.unknown) if s is not None}
    after = {s.name: s for s in (scores, *scores.domains, scores.unknown) if s is not None}
    if set(before) != set(after):
        raise EvaluationError(
            f"the baseline has the domains {', '.join(before)}, and this run has "
            f"{', '.join(after)}: score both with the same --by"
        )
    regressions = []
    for name, new in after.items():
        old = before[name]
        if (old.frames, old.objects) != (new.frames, new.objects):
            raise EvaluationError(
                f"the baseline was scored on other data: {name} had {old.frames} frames and "
                f"{old.objects} objects, and now has {new.frames} and {new.objects}"
            )
        for figure, was, now in (("AP", old.ap, new.ap), ("AP50", old.ap50, new.ap50)):
            if was is not None and now is not None and was - now > max_drop + 1e-9:
                regressions.append(Regression(model, name, figure, was, now))
    return regressions
