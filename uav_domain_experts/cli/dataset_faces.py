"""`uav-experts dataset attributes` and `anonymize`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from uav_domain_experts.cli.console import JsonOption, print_json, progress, remark
from uav_domain_experts.cli.dataset_options import DatasetPath, NewFolder
from uav_domain_experts.cli.model_options import BackendOption, BlackHot
from uav_domain_experts.core.errors import SettingError

app = typer.Typer()


@app.command()
def attributes(
    path: DatasetPath,
    table: Annotated[
        Path | None,
        typer.Argument(metavar="[CSV]", help="A row for each object: file, its box, pitch, yaw..."),
    ] = None,
    label: Annotated[
        str | None,
        typer.Option(metavar="CLASS", help="Label the unlabelled frames with the rows' boxes."),
    ] = None,
    drone_face: Annotated[
        bool, typer.Option("--droneface", help="Take poses from DroneFace's file names instead.")
    ] = False,
    as_json: JsonOption = False,
) -> None:
    """Give labelled objects a pose, a distance or other values, for `evaluate` to plot."""
    from uav_domain_experts.datasets.attributes import attach_drone_face, attach_table
    from uav_domain_experts.datasets.store import Dataset

    if drone_face == (table is not None) or (drone_face and label):
        raise SettingError("give either a CSV file, or --droneface alone")
    dataset = Dataset.open(path)
    report = attach_table(dataset, table, label) if table else attach_drone_face(dataset)
    if as_json:
        print_json(asdict(report))
        return
    print(f"{report.objects} objects in {report.frames} frames have their attributes")
    for note in report.notes:
        remark(note)


@app.command()
def anonymize(
    path: DatasetPath,
    destination: NewFolder,
    model: Annotated[str, typer.Option(help="A bundle that finds the classes, such as YuNet.")],
    classes: Annotated[
        list[str] | None,
        typer.Option(metavar="NAMES", help="What to cover, such as person,car. [default: face]"),
    ] = None,
    threshold: Annotated[
        float | None,
        typer.Option(help="Lower covers more. [default: the model's own]"),
    ] = None,
    upright: Annotated[
        bool,
        typer.Option("--upright", help="Nothing lies on its side or head: four times as fast."),
    ] = False,
    backend: BackendOption = "auto",
    black_hot: BlackHot = False,
    as_json: JsonOption = False,
) -> None:
    """Write a copy to share, with faces or other classes blurred, and no place or time."""
    from uav_domain_experts.datasets.anonymising import anonymise
    from uav_domain_experts.datasets.store import Dataset
    from uav_domain_experts.inference.detector import Detector

    dataset = Dataset.open(path)
    detector = Detector.load(model, backend=backend, threshold=threshold, black_hot=black_hot)
    names = [name.strip() for text in classes or ["face"] for name in text.split(",")]
    report = anonymise(
        dataset,
        destination,
        detector,
        list(filter(None, names)),
        upright=upright,
        progress=progress,
    )
    if as_json:
        print_json(asdict(report))
        return
    print(f"Wrote {report.frames} frames to {destination}, without places, times, names or tags")
    print(
        f"Covered {', '.join(report.classes)} in {report.images_covered} of {report.images} "
        f"images: {report.covered_percent:.1f} % of the picture, on average"
    )
    if report.labelled:
        print(
            f"All {report.labelled} labelled ones are covered. The model alone covers "
            f"{report.also_found} of them whole"
        )
    for note in report.notes:
        remark(note)
    remark("A model misses some: look through the images before you share them.")
