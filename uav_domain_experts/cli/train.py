"""`uav-experts train`."""

import logging
from dataclasses import asdict
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer

from uav_domain_experts.cli.console import JsonOption, print_json, print_table, progress
from uav_domain_experts.cli.model import print_accuracy
from uav_domain_experts.core.errors import TrainingError

app = typer.Typer()


@app.command()
def train(
    recipe: Annotated[Path, typer.Argument(help="A YAML file, such as those in config/recipes.")],
    dataset: Annotated[
        Path | None, typer.Option(help="The dataset, in place of the recipe's.")
    ] = None,
    out: Annotated[
        Path | None, typer.Option(help="The run's folder.", show_default="runs/NAME")
    ] = None,
    device: Annotated[str, typer.Option(help="auto, cpu or cuda.")] = "auto",
    as_json: JsonOption = False,
) -> None:
    """Train a model and its experts, and write a bundle. Run it again to resume."""
    from uav_domain_experts.training.recipe import read_recipe

    settings = read_recipe(recipe, dataset)
    if find_spec("torch") is None:
        raise TrainingError('training needs torch: run pip install ".[train]" in the checkout')
    from uav_domain_experts.training import train as training

    logging.getLogger("uav_domain_experts.training").setLevel(logging.INFO)
    outcome = training.train(settings, out or Path("runs", settings.name), device, progress)
    accuracy = outcome.bundle.manifest.accuracy
    if as_json:
        print_json(
            {
                "bundle": str(outcome.bundle.path),
                "domains": [asdict(verdict) for verdict in outcome.verdicts],
                "accuracy": [each.model_dump() for each in accuracy],
                "shared_seconds": outcome.shared_seconds,
                "expert_seconds": outcome.expert_seconds,
            }
        )
        return
    if outcome.verdicts:
        print_table(
            ("Domain", "Held-out objects", "Generalist AP", "Expert AP", "Flies with"),
            [
                (v.name, v.held_out_objects, v.generalist_ap, v.expert_ap, v.head)
                for v in outcome.verdicts
            ],
        )
        share = outcome.expert_seconds / outcome.shared_seconds
        print(f"The experts added {share:.0%} to the training time.")
    print_accuracy(accuracy)
    print(f"The bundle is {outcome.bundle.path}")
