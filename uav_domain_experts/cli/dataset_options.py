"""The arguments that the dataset commands share."""

from pathlib import Path
from typing import Annotated

import typer

DatasetPath = Annotated[Path, typer.Argument(metavar="DATASET", help="A dataset's folder.")]
NewFolder = Annotated[Path, typer.Argument(metavar="DEST", help="The folder to make.")]
OneSplit = Annotated[str | None, typer.Option(help="Only train, val or test.")]
Axes = Annotated[
    list[str] | None,
    typer.Option(
        "--by",
        metavar="AXIS[=EDGES]",
        help="Domains by altitude, pitch or light, such as altitude=30,80. Repeat to combine.",
    ),
]
