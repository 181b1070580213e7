"""An assessment as rows of text, for the terminal and the report alike."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from uav_domain_experts.evaluation.assessment import Result
from uav_domain_experts.evaluation.attributes import Step
from uav_domain_experts.evaluation.metrics import Figures, SliceScores
from uav_domain_experts.evaluation.sets import SetScores
from uav_domain_experts.evaluation.thresholds import OperatingPoint

_FIGURES = ("Objects", "AP", "AP50", "AP70")
_POINT = ("Recall", "Prec.", "FA/frame")
_SIZE_NAMES = {"small": "small (to 32² px)", "medium": "medium", "large": "large (from 96² px)"}


@dataclass(frozen=True, slots=True)
class Table:
    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[str]]


def points(value: float | None) -> str:
    return "-" if value is None else f"{value:.1f}"


def threshold_text(threshold: float) -> str:
    """Rounded down, so that typing it in keeps the detection that set it."""
    return f"{math.floor(round(threshold * 1e4, 6)) / 1e4:g}"


def _figures(figures: Figures) -> list[str]:
    return [str(figures.objects), *map(points, (figures.ap, figures.ap50, figures.ap70))]


def _point(point: OperatingPoint) -> list[str]:
    return [points(point.recall), points(point.precision), f"{point.false_alarms_per_frame:.2f}"]


def domain_table(result: Result) -> Table:
    """Domains that hold no frame are left out."""

    def row(name: str, scores: SliceScores) -> list[str]:
        return [name, str(scores.frames), *_figures(scores)]

    scores, rows = result.scores, []
    if len(scores.domains) > 1:
        for domain in (each for each in scores.domains if each.frames):
            rows.append(
                row(domain.name + " (worst)" * (domain.name == scores.worst_domain), domain)
            )
        means = scores.ap_avg, scores.ap50_avg, scores.ap70_avg
        rows.append(["domain mean", "", "", *map(points, means)])
    if scores.unknown:
        rows.append(row("unknown domain", scores.unknown))
    rows.append(row("all frames", scores))
    if result.unseen:
        rows.append(row("frames new to training", result.unseen))
    return Table("By domain", ("Domain", "Frames", *_FIGURES), rows)


def class_table(result: Result) -> Table:
    rows = [
        [name, *_figures(figures), *_point(point)]
        for name, figures in result.scores.classes.items()
        if (point := result.by_class[name]).false_alarms_per_frame or figures.objects
    ]
    rows.append(["all classes", *_figures(result.scores), *_point(result.pooled)])
    threshold = threshold_text(result.pooled.threshold)
    title = f"By class, with recall, precision and false alarms (FA) at {threshold}"
    return Table(title, ("Class", *_FIGURES, *_POINT), rows)


def size_table(result: Result) -> Table:
    rows = [[_SIZE_NAMES[name], *_figures(each)] for name, each in result.scores.sizes.items()]
    return Table("By object size", ("Size", *_FIGURES), rows)


def suggestion_table(result: Result) -> Table:
    rows = [
        [each.goal, threshold_text(each.point.threshold), *_point(each.point)]
        if each.point
        else [each.goal, "none meets it", "-", "-", "-"]
        for each in result.suggestions
    ]
    return Table("Thresholds", ("Goal", "Threshold", *_POINT), rows)


def attribute_tables(results: Sequence[Result]) -> list[Table]:
    """One for each curve, with a column for each run."""
    tables = []
    for curves in zip(*(result.curves for result in results), strict=True):
        rows = [
            [_step_name(steps[0]), str(steps[0].objects), *(points(step.ap50) for step in steps)]
            for steps in zip(*(curve.steps for curve in curves), strict=True)
        ]
        columns = (curves[0].name, "Objects", *(result.run.name for result in results))
        tables.append(Table(f"AP50 by {curves[0].title}", columns, rows))
    return tables


def _step_name(step: Step) -> str:
    return f"{step.low:.4g}" if step.low == step.high else f"{step.low:.4g} to {step.high:.4g}"


def sets_table(sets: Sequence[SetScores]) -> Table:
    """A row for each model, and so for each training set, and a column for each test set."""
    rows = [
        [
            results[0].run.name,
            *(f"{points(each.scores.ap50)} ({points(each.scores.ap)})" for each in results),
        ]
        for results in zip(*(each.assessment.results for each in sets), strict=True)
    ]
    rows.append(["objects", *(str(each.assessment.results[0].scores.objects) for each in sets)])
    return Table("AP50 (AP) on each test set", ("Model", *(each.title for each in sets)), rows)


def side_by_side_table(results: Sequence[Result]) -> Table:
    rows = [
        [
            result.run.name,
            *map(points, (result.scores.ap, result.scores.ap50, result.scores.ap50_avg)),
            result.scores.worst_domain or "-",
        ]
        for result in results
    ]
    return Table("Side by side", ("Model", "AP", "AP50", "Domain mean AP50", "Worst domain"), rows)


def comparison_tables(results: Sequence[Result]) -> list[Table]:
    """One for each run after the first."""
    tables = []
    for result in results:
        if comparison := result.comparison:
            domains = [each for each in comparison.domains if each.ap.value is not None]
            slices = [*domains, comparison.domain_mean] if len(comparison.domains) > 1 else []
            rows = [
                [
                    each.name,
                    str(each.ap),
                    str(each.ap50),
                    "biased labels" if comparison.biased else each.ap50.verdict,
                ]
                for each in (*slices, comparison.overall)
            ]
            title = (
                f'Gain of "{result.run.name}" over "{results[0].run.name}", with 95 % '
                f"intervals from resampling {comparison.resampled}"
            )
            tables.append(Table(title, ("Domain", "AP", "AP50", "On AP50"), rows))
    return tables
