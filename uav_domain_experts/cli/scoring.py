"""The options and the printing that `evaluate` and `replay` share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from uav_domain_experts.cli.console import print_table
from uav_domain_experts.core.errors import SettingError

if TYPE_CHECKING:
    from uav_domain_experts.evaluation.assessment import Assessment
    from uav_domain_experts.evaluation.tables import Table

By = Annotated[
    list[str] | None,
    typer.Option(
        metavar="AXIS[=EDGES]",
        help="Cut into domains: altitude=30,80, pitch=70 or light. Repeat it to combine axes. "
        "[default: each axis on which the frames vary]",
    ),
]
Rename = Annotated[
    list[str] | None,
    typer.Option(metavar="CLASS=LABEL", help="Score a model's class as another of the labels'."),
]
LeakCheck = Annotated[bool, typer.Option(help="Look for the scored frames in the training data.")]
ReportFile = Annotated[
    Path | None, typer.Option("--report", metavar="FILE.html", help="Write a report to look at.")
]


def pairs(texts: list[str] | None, example: str) -> dict[str, str]:
    parts = [text.rpartition("=") for text in texts or ()]
    if not all(name.strip() and value.strip() for name, _, value in parts):
        raise SettingError(f"expected something like {example}, found {' '.join(texts or ())}")
    return {name.strip(): value.strip() for name, _, value in parts}


def renames(texts: list[str] | None) -> dict[str, str]:
    return pairs(texts, "--rename person=pedestrian")


def show(table: "Table") -> None:
    print(table.title)
    print_table(table.columns, table.rows)


def print_assessment(assessment: "Assessment") -> None:
    from uav_domain_experts.evaluation import tables

    for result in assessment.results:
        scores = result.scores
        print(
            f"\n{result.run.name}: AP {tables.points(scores.ap)}, AP50 {tables.points(scores.ap50)}"
            f", domain mean AP50 {tables.points(scores.ap50_avg)}\n"
        )
        show(tables.domain_table(result))
        show(tables.class_table(result))
        show(tables.size_table(result))
        show(tables.suggestion_table(result))
    for table in tables.attribute_tables(assessment.results):
        show(table)
    if len(assessment.results) > 1:
        show(tables.side_by_side_table(assessment.results))
    for table in tables.comparison_tables(assessment.results):
        show(table)
