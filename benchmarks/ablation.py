"""What telemetry and experts are worth on HIT-UAV days that training never saw.

Every model starts from ImageNet weights, and the expert rows of a seed share one base model.
After a stop, give the same command again.
"""

import argparse
import copy
import shutil
import statistics
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import torch
from pydantic import BaseModel
from unseen_days import (
    CLASSES,
    DAYS,
    HELD_OUT,
    TRIAL_SETTINGS,
    add_options,
    leave_out,
    main_classes,
    show_training_log,
)

from uav_domain_experts.core.domains import EVERYWHERE, GENERALIST, Axis
from uav_domain_experts.core.errors import UavExpertsError
from uav_domain_experts.core.files import staged
from uav_domain_experts.evaluation.metrics import summarise
from uav_domain_experts.evaluation.slices import Slices
from uav_domain_experts.networks.families import network_class
from uav_domain_experts.training import processes
from uav_domain_experts.training.bundling import match_routed
from uav_domain_experts.training.fit import Fit
from uav_domain_experts.training.recipe import Experts, Recipe, Schedule
from uav_domain_experts.training.recipe_files import read_recipe
from uav_domain_experts.training.run import Run, Trained

AXES = (Axis("altitude", (85, 115)), Axis("light", ()))

SETTINGS = (
    HELD_OUT,
    "model.start_from=null",
    "model.teacher=null",
    "model.frozen_stages=0",
    "schedule.steps=6000",
    "experts.split=altitude@backbone",
    "experts.edges={}",
    "experts.schedule.steps=null",
)
CPU_SETTINGS = (
    "model.variant=medium",
    "augmentation={crop_px: 192, near_object_share: 0.8}",
    "schedule={steps: 2500, batch: 16, learning_rate: 0.003, checks: 1}",
    "experts.schedule={learning_rate: 0.0002, checks: 1}",
)
EFFORTS = {"gpu": (), "cpu": CPU_SETTINGS, "trial": TRIAL_SETTINGS}


@dataclass(frozen=True)
class Row:
    """The experts of any row together take the same number of steps, and two controls match it.

    `longer` adds those steps to the base model's schedule, and `one_head` gives them to one head.
    """

    name: str
    title: str
    conditioned: bool = False
    axes: str | None = None
    longer: bool = False
    one_head: bool = False

    @property
    def base(self) -> "Row | None":
        """The row whose model it goes on from."""
        if not (self.axes or self.one_head):
            return None
        return CONDITIONED if self.conditioned else PLAIN


PLAIN = Row("plain", "Plain")
LONGER = Row("longer", "Plain, trained as long", longer=True)
CONDITIONED = Row("conditioned", "Conditioning", conditioned=True)
ROWS = (
    PLAIN,
    LONGER,
    Row("one-head", "Plain, one head tuned as long", one_head=True),
    Row("altitude-3", "Altitude experts, 3 bands", axes="3xaltitude"),
    Row("altitude-6", "Altitude experts, 6 bands", axes="6xaltitude"),
    Row("pitch", "Pitch experts", axes="pitch"),
    Row("light", "Light experts", axes="light"),
    Row("combined", "Altitude, pitch and light experts", axes="3xaltitude-pitch-light"),
    CONDITIONED,
    Row("both", "Conditioning and 3 altitude experts", conditioned=True, axes="3xaltitude"),
)


class Result(BaseModel):
    recipe: Recipe
    ap50: float
    ap: float
    ap50_avg: float
    ap_avg: float
    experts_kept: int
    experts_tried: int


def experts_of(recipe: Recipe) -> Experts:
    if recipe.experts is None:
        sys.exit("The ablation needs the recipe's experts section.")
    return recipe.experts


def whole_budget(recipe: Recipe) -> Schedule:
    """The schedule of an expert that has all the experts' steps to itself."""
    usual_rate = network_class(recipe.model.family).learning_rate
    return experts_of(recipe).schedule.following(recipe.schedule, usual_rate, 1)


def recipe_of(row: Row, common: Recipe) -> Recipe:
    fields = common.model_dump()
    fields["model"]["conditioned"] = row.conditioned
    if row.longer:
        fields["schedule"]["steps"] += whole_budget(common).steps
    if row.axes:
        fields["experts"]["split"] = f"{row.axes}@{fields['experts']['split'].partition('@')[2]}"
    return Recipe.model_validate(fields)


def train(row: Row, recipe: Recipe, folder: Path, device: torch.device) -> tuple[Run, Trained]:
    """`folder` holds one seed's runs. A row with a base finds that model already trained there."""
    own = recipe if row.axes else recipe.model_copy(update={"experts": None})
    run = Run(own, folder / row.name, device)
    checkpoints = run.folder / "checkpoints"
    if row.base and not checkpoints.exists():
        with staged(checkpoints) as made:
            shutil.copytree(folder / row.base.name / checkpoints.name, made)
    trained = run.train()
    return run, with_one_head(run, trained, recipe) if row.one_head else trained


def with_one_head(run: Run, trained: Trained, recipe: Recipe) -> Trained:
    """An expert whose domain is everything, trained and gated as the others are."""
    experts, network = experts_of(recipe), copy.deepcopy(run.network)
    shared = experts.shared_stages
    network.train_after(len(network.stages) if shared is None else shared)
    stepper = run.stepper(network, whole_budget(recipe))
    fit = Fit(
        stepper,
        EVERYWHERE,
        lambda each: run.judge.ap(each, run.parts.held_out),
        run.folder / "head",
    )
    gained = fit.run(run.progress).best_ap > trained.shared.best_ap + experts.min_gain_ap
    return replace(trained, networks={GENERALIST: network}) if gained else trained


def measure(row: Row, common: Recipe, folder: Path, device: torch.device) -> Result:
    recipe, file = recipe_of(row, common), folder / f"{row.name}.json"
    if file.exists() and (saved := Result.model_validate_json(file.read_bytes())).recipe == recipe:
        return saved
    run, trained = train(row, recipe, folder, device)
    unseen = run.parts.validation
    slices = Slices.of([example.record for example in unseen], AXES)
    scores = summarise(match_routed(run, trained, unseen), slices)
    (ap50, ap), (ap50_avg, ap_avg) = main_classes([scores]), main_classes(scores.domains)
    result = Result(
        recipe=recipe,
        ap50=ap50,
        ap=ap,
        ap50_avg=ap50_avg,
        ap_avg=ap_avg,
        experts_kept=len(trained.networks) - 1,
        experts_tried=sum(verdict.expert_ap is not None for verdict in trained.verdicts),
    )
    with staged(file, replace=True) as path:
        path.write_text(result.model_dump_json(indent=2), encoding="utf-8")
    return result


def spread(values: Sequence[float], sign: str = "") -> str:
    deviation = f" ± {statistics.stdev(values):.1f}" if len(values) > 1 else ""
    return f"{statistics.mean(values):{sign}.1f}{deviation}"


def table(days: Sequence[str], results: Mapping[Row, Sequence[Result]]) -> str:
    recipes = [each.recipe for each in next(iter(results.values()))]
    seeds = ", ".join(str(recipe.seed) for recipe in recipes)
    lines = [
        f"Unseen days {' and '.join(days)}; {', '.join(CLASSES)}; "
        f"{recipes[0].schedule.steps:,} steps. Mean ± standard deviation over the "
        f"seeds {seeds}. Domains are three altitude bands by day and by night.",
        "",
        "| Model | AP50 | AP | Domain-averaged AP50 | Domain-averaged AP | AP50 over plain "
        "| AP50 over plain, as long | Experts kept |",
        "|---" * 8 + "|",
    ]
    for row, own in results.items():
        figures = zip(*((r.ap50, r.ap, r.ap50_avg, r.ap_avg) for r in own), strict=True)
        gains = [
            spread([a.ap50 - b.ap50 for a, b in zip(own, results[control], strict=True)], "+")
            if row not in (PLAIN, control) and control in results
            else ""
            for control in (PLAIN, LONGER)
        ]
        kept, tried = sum(r.experts_kept for r in own), sum(r.experts_tried for r in own)
        cells = [row.title, *map(spread, figures), *gains, f"{kept} of {tried}" if row.axes else ""]
        lines.append(f"| {' | '.join(cells)} |")
    return "\n".join(lines) + "\n"


def ablate(choice: str, options: argparse.Namespace, device: torch.device) -> str:
    folder = options.out.resolve() / f"{choice}-{options.effort}"
    settings = [*SETTINGS, *EFFORTS[options.effort], *options.set]
    recipe = read_recipe(options.recipe, folder / "dataset", settings)
    if recipe.model.start_from or recipe.model.teacher:
        sys.exit("A model.start_from or model.teacher may have seen the days that are left out.")
    leave_out(options.dataset, DAYS[choice], folder / "dataset", trial=options.effort == "trial")
    asked = [row for row in ROWS if row.name in options.rows]
    needed = {*asked, *(row.base for row in asked)}
    results: dict[Row, list[Result]] = {row: [] for row in ROWS if row in needed}
    for seed in dict.fromkeys(options.seeds):
        common = recipe.model_copy(update={"seed": seed})
        for row, own in results.items():
            own.append(measure(row, common, folder / f"seed-{seed}", device))
            print(f"{choice} days, seed {seed}, {row.name}: {own[-1].ap50:.1f}", file=sys.stderr)
    text = table(DAYS[choice], results)
    with staged(folder / "table.md", replace=True) as path:
        path.write_text(text, encoding="utf-8")
    return text


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_options(parser, "runs/ablation")
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    parser.add_argument("--recipe", default="thermal-large")
    names = [row.name for row in ROWS]
    parser.add_argument("--rows", nargs="+", choices=names, default=names)
    parser.add_argument(
        "--effort",
        choices=EFFORTS,
        default="gpu",
        help="cpu is a short run of a narrower network, and trial only shows that it runs",
    )
    options = parser.parse_args()
    show_training_log()
    try:
        with processes.joined("cuda" if options.effort == "gpu" else "auto") as device:
            for choice in options.days:
                print(ablate(choice, options, device), flush=True)
    except UavExpertsError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
