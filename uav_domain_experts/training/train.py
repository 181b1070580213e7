"""From a recipe to a bundle."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

from uav_domain_experts.core.errors import TrainingError
from uav_domain_experts.core.files import staged
from uav_domain_experts.core.progress import Progress, quietly
from uav_domain_experts.inference.bundle import Bundle
from uav_domain_experts.training import processes
from uav_domain_experts.training.bundling import write_bundle
from uav_domain_experts.training.recipe import Recipe
from uav_domain_experts.training.run import Run, Verdict


@dataclass(frozen=True)
class Outcome:
    bundle: Bundle
    verdicts: list[Verdict]
    shared_seconds: float

    @property
    def expert_seconds(self) -> float:
        return sum(verdict.seconds for verdict in self.verdicts)

    def as_json(self) -> dict[str, object]:
        return {
            "bundle": str(self.bundle.path),
            "domains": [asdict(verdict) for verdict in self.verdicts],
            "accuracy": [each.model_dump() for each in self.bundle.manifest.accuracy],
            "shared_seconds": self.shared_seconds,
            "expert_seconds": self.expert_seconds,
        }


def train(
    recipe: Recipe, folder: Path, device: str = "auto", progress: Progress = quietly
) -> Outcome:
    """Train in `folder`, going on from its checkpoints, and write the bundle there as `bundle`."""
    if (folder / "bundle").exists():
        raise TrainingError(f"{folder} holds a finished run: choose another --out, or remove it")
    with processes.joined(device) as own_device:
        run = Run(recipe, folder, own_device, progress)
        trained = run.train()
        refitted = run.refit(trained, recipe.refit) if recipe.refit else None
        bundle = write_bundle(run, trained, folder / "bundle", refitted)
        outcome = Outcome(bundle, trained.verdicts, trained.shared.seconds)
        if processes.rank() == 0:
            with staged(folder / "results.json", replace=True) as path:
                path.write_text(json.dumps(outcome.as_json(), indent=2) + "\n", encoding="utf-8")
    return outcome
