"""`uav-experts evaluate`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from uav_domain_experts.cli import scoring
from uav_domain_experts.cli.console import JsonOption, print_json, progress, remark
from uav_domain_experts.cli.model_options import (
    BackendOption,
    BlackHot,
    BudgetMs,
    MaxTiles,
    PrecisionOption,
    ScalingOption,
)
from uav_domain_experts.core.errors import SettingError
from uav_domain_experts.core.scaling import DEFAULT_MAX_TILES

if TYPE_CHECKING:
    from uav_domain_experts.evaluation.sets import SetScores

app = typer.Typer()

_REGRESSION_EXIT_CODE = 3


@app.command()
def evaluate(
    paths: Annotated[
        list[Path],
        typer.Argument(
            metavar="DATASET...", help="With labels. Several give a table of models against sets."
        ),
    ],
    model: Annotated[
        list[str] | None,
        typer.Option(help="A shipped bundle's name, or a folder. Repeat it to compare models."),
    ] = None,
    detections: Annotated[
        list[Path] | None,
        typer.Option(metavar="FILE", help="A COCO results file. These come after the models."),
    ] = None,
    by: scoring.By = None,
    weight: Annotated[
        list[str] | None,
        typer.Option(metavar="DOMAIN=WEIGHT", help="In the domain mean, where the others weigh 1."),
    ] = None,
    split: Annotated[
        str | None,
        typer.Option(
            help="train, val, test or all. [default: the splits that --detections covers, else "
            "val, else test, else all]"
        ),
    ] = None,
    protocol: Annotated[
        Literal["coco", "visdrone", "uavdt"] | None,
        typer.Option(help="The rules of scoring. [default: the dataset's own]"),
    ] = None,
    min_size: Annotated[
        float, typer.Option(metavar="PIXELS", help="Do not score narrower or lower objects.")
    ] = 0.0,
    attribute: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME[=EDGES]",
            help="Plot AP against this value of each object. [default: pitch, yaw and distance]",
        ),
    ] = None,
    hold: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=LOW[,HIGH]", help="In the other curves, only such objects."),
    ] = None,
    recall: Annotated[
        float | None, typer.Option(help="Suggest a threshold for this recall: 90, or 0.9.")
    ] = None,
    false_alarms: Annotated[
        float | None, typer.Option(help="Suggest a threshold for this many per frame.")
    ] = None,
    class_name: Annotated[
        str | None, typer.Option("--class", help="Suggest thresholds for this class alone.")
    ] = None,
    max_drop: Annotated[
        float | None,
        typer.Option(
            metavar="POINTS",
            help="Exit with 3 if AP or AP50, overall or in any domain, is further than this under "
            "the first model's or the baseline's.",
        ),
    ] = None,
    baseline: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="The --json of an earlier run, not to fall below."),
    ] = None,
    trained_on: Annotated[
        list[Path] | None,
        typer.Option(metavar="DATASET", help="More training data to search for near-duplicates."),
    ] = None,
    leak_check: scoring.LeakCheck = True,
    telemetry: Annotated[
        list[str] | None,
        typer.Option(
            metavar="CHANGE",
            help="Give models false telemetry: none, altitude=15, pitch=flipped, light=unknown...",
        ),
    ] = None,
    focal_px: Annotated[
        float | None,
        typer.Option(
            metavar="PIXELS", help="Tell models this focal length, in place of the frames'."
        ),
    ] = None,
    expert: Annotated[
        str | None, typer.Option(help="Use this head for every frame, such as generalist.")
    ] = None,
    rename: scoring.Rename = None,
    backend: BackendOption = "auto",
    precision: PrecisionOption = "auto",
    black_hot: BlackHot = False,
    scaling: ScalingOption = "auto",
    max_tiles: MaxTiles = DEFAULT_MAX_TILES,
    budget_ms: BudgetMs = 0.0,
    report: scoring.ReportFile = None,
    as_json: JsonOption = False,
) -> None:
    """Score models or COCO results files, overall and by domain."""
    from uav_domain_experts.core.domains import Axis
    from uav_domain_experts.datasets.store import Dataset
    from uav_domain_experts.evaluation import evaluate as evaluation
    from uav_domain_experts.evaluation.assessment import Criteria
    from uav_domain_experts.evaluation.attributes import CurveChoice
    from uav_domain_experts.evaluation.gate import Baseline
    from uav_domain_experts.evaluation.sets import evaluate_sets
    from uav_domain_experts.inference.detector import Detector

    if report:
        from uav_domain_experts.evaluation.report import Report, check_destination

        check_destination(report)
    datasets = [Dataset.open(path) for path in paths]
    criteria = Criteria(
        axes=[Axis.parse(text) for text in by or ()],
        weights=_weights(weight),
        recall=100 * recall if recall is not None and 0 < recall <= 1 else recall,
        false_alarms=false_alarms,
        class_name=class_name,
        min_size_px=min_size,
        curves=CurveChoice.parse(attribute or (), hold or ()),
    )
    candidates = evaluation.Candidates(
        detectors=[
            Detector.load(
                m,
                backend=backend,
                precision=precision,
                black_hot=black_hot,
                scaling=scaling,
                max_tiles=max_tiles,
                budget_ms=budget_ms,
            )
            for m in model or ()
        ],
        results_files=detections or (),
        renames=scoring.renames(rename),
        telemetry=telemetry or (),
        focal_px=focal_px,
        expert=expert,
    )
    gate = None
    if max_drop is not None or baseline:
        gate = evaluation.Gate(max_drop or 0.0, Baseline.read(baseline) if baseline else None)
    sets = evaluate_sets(
        *(datasets, candidates, criteria),
        protocol=protocol,
        split=split,
        trained_on=[Dataset.open(other) for other in trained_on or ()] if leak_check else None,
        gate=gate,
        progress=progress,
    )

    first, several = sets[0], sets if len(sets) > 1 else []
    warnings = [warning for each in sets for warning in each.assessment.warnings]
    if as_json:
        print_json({**first.as_json(), "other_sets": [each.as_json() for each in sets[1:]]})
    else:
        _print_sets(sets)
    for warning in warnings:
        remark(f"Warning: {warning}")
    if report:
        Report(
            title=first.title,
            subtitle=" against ".join(candidates.names()),
            assessment=first.assessment,
            sets=several,
            read_image=datasets[0].read_image,
            warnings=warnings,
        ).write(report)
        remark(f"Wrote {report}")
    regressions = [fall for each in sets for fall in each.assessment.regressions or ()]
    for regression in regressions:
        remark(f"Regression: {regression}")
    if regressions:
        raise typer.Exit(_REGRESSION_EXIT_CODE)
    if gate:
        remark(f"No figure fell by more than {gate.max_drop:g} points.")


def _print_sets(sets: "list[SetScores]") -> None:
    from uav_domain_experts.evaluation.tables import sets_table

    for each in sets:
        criteria = each.assessment.criteria
        least = f", for objects from {criteria.min_size_px:g} pixels" * bool(criteria.min_size_px)
        print(f"{each.title}, by the {criteria.protocol} protocol{least}")
        scoring.print_assessment(each.assessment)
    if len(sets) > 1:
        scoring.show(sets_table(sets))


def _weights(texts: list[str] | None) -> dict[str, float]:
    given = scoring.pairs(texts, "--weight from80m=2")
    try:
        return {name: float(number) for name, number in given.items()}
    except ValueError:
        raise SettingError(f"a weight is a number, not one of {list(given.values())}") from None
