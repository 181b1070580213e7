"""From a recipe to a bundle."""

from dataclasses import dataclass
from pathlib import Path

import torch

from uav_domain_experts.core.errors import TrainingError
from uav_domain_experts.core.progress import Progress, quietly
from uav_domain_experts.inference.bundle import Bundle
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


def train(
    recipe: Recipe, folder: Path, device: str = "auto", progress: Progress = quietly
) -> Outcome:
    """Train in `folder`, going on from its checkpoints, and write the bundle there as `bundle`."""
    if (folder / "bundle").exists():
        raise TrainingError(f"{folder} holds a finished run: choose another --out, or remove it")
    run = Run(recipe, folder, _device(device), progress)
    trained = run.train()
    bundle = write_bundle(run, trained, folder / "bundle")
    return Outcome(bundle, trained.verdicts, trained.shared.seconds)


def _device(name: str) -> torch.device:
    if name not in ("auto", "cpu", "cuda"):
        raise TrainingError(f"unknown device {name!r}: choose from auto, cpu, cuda")
    has_gpu = name != "cpu" and torch.cuda.is_available()
    if name == "cuda" and not has_gpu:
        raise TrainingError("the device is cuda, and torch finds no CUDA GPU")
    return torch.device("cuda" if has_gpu else "cpu")
