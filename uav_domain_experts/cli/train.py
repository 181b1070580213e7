"""`uav-experts train`."""

import logging
import os
from pathlib import Path
from typing import Annotated

import typer

from uav_domain_experts.cli.console import JsonOption, print_json, print_table, progress
from uav_domain_experts.cli.extras import require, require_onnxruntime
from uav_domain_experts.cli.model import print_accuracy
from uav_domain_experts.core.progress import quietly

app = typer.Typer()


@app.command()
def train(
    recipe: Annotated[
        str, typer.Argument(help="A YAML file, or a shipped name such as fine-tune.")
    ],
    dataset: Annotated[
        Path | None, typer.Option(help="The dataset, in place of the recipe's.")
    ] = None,
    out: Annotated[
        Path | None, typer.Option(help="The run's folder.", show_default="runs/NAME")
    ] = None,
    changes: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="NAME=VALUE", help="Such as schedule.steps=500. Repeatable."),
    ] = None,
    device: Annotated[str, typer.Option(help="auto, cpu or cuda.")] = "auto",
    as_json: JsonOption = False,
) -> None:
    """Train a model and its experts, and write a bundle. Run it again to resume."""
    from uav_domain_experts.training.recipe_files import read_recipe

    settings = read_recipe(recipe, dataset, changes or ())
    require("train", "torch", "timm", "onnxscript", "safetensors", "tensorboard")
    require_onnxruntime()  # Writing the bundle needs it, hours from now.
    from uav_domain_experts.training import train as training
    from uav_domain_experts.training.judge import MIN_OBJECTS

    speaks = os.environ.get("RANK", "0") == "0"  # Of torchrun's processes, only the first.
    logging.getLogger("uav_domain_experts.training").setLevel("INFO" if speaks else "ERROR")
    folder = out or Path("runs", settings.name)
    outcome = training.train(settings, folder, device, progress if speaks else quietly)
    if not speaks:
        return
    if as_json:
        print_json(outcome.as_json())
        return
    if outcome.verdicts:
        print_table(
            ("Domain", "Held-out objects", "Generalist AP", "Expert AP", "Flies with"),
            [
                (v.name, v.held_out_objects, v.generalist_ap, v.expert_ap, v.head)
                for v in outcome.verdicts
            ],
        )
        print(f"These APs, and the log's, omit classes with under {MIN_OBJECTS} held-out objects.")
        share = outcome.expert_seconds / outcome.shared_seconds
        print(f"The experts added {share:.0%} to the training time.")
    print_accuracy(outcome.bundle.manifest.accuracy)
    print(f"The bundle is {outcome.bundle.path}")
