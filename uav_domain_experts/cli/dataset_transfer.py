"""`uav-experts dataset import`, `merge` and `export`."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from uav_domain_experts.cli.console import JsonOption, print_json, progress, remark
from uav_domain_experts.cli.dataset_options import Axes, DatasetPath, NewFolder, OneSplit
from uav_domain_experts.cli.sizes import parse_size
from uav_domain_experts.cli.source_options import SourceArguments, with_source_arguments
from uav_domain_experts.datasets.formats.names import ExportFormat, ImportFormat

if TYPE_CHECKING:
    from uav_domain_experts.datasets.destination import ImportReport

app = typer.Typer()

Append = Annotated[bool, typer.Option("--append", help="Add to the dataset DEST.")]


@app.command("import")
@with_source_arguments
def import_(
    path: Annotated[
        Path, typer.Argument(metavar="SOURCE", help="A bag, a video, photos, labels or a dataset.")
    ],
    destination: NewFolder,
    source: SourceArguments,
    format: Annotated[
        ImportFormat | None,
        typer.Option(case_sensitive=False, help="Needed only where it is not recognised."),
    ] = None,
    append: Append = False,
    flight: Annotated[str | None, typer.Option(help="A name for the flight.")] = None,
    lossless: Annotated[
        bool, typer.Option("--lossless", help="Store raw and video frames as PNG, not JPEG.")
    ] = False,
    images: Annotated[
        Path | None, typer.Option(help="The labels' images, if they are kept elsewhere.")
    ] = None,
    domains: Annotated[
        Path | None, typer.Option(help="A CSV of domain labels, such as high, bird and night.")
    ] = None,
    image_size: Annotated[
        str | None, typer.Option(metavar="WIDTHxHEIGHT", help="For labels without their images.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Build a dataset from a bag, a video, photos or a label format."""
    from uav_domain_experts.datasets.importing import ImportOptions, import_dataset

    options = ImportOptions(
        format=format,
        append=append,
        flight=flight,
        lossless=lossless,
        images=images,
        domains=domains,
        image_size=None if image_size is None else parse_size(image_size),
        source=source.options(),
    )
    report = import_dataset(path, destination, options, progress)
    if as_json:
        print_json(asdict(report))
    else:
        _print_import(report, destination)


@app.command()
def merge(
    paths: Annotated[list[Path], typer.Argument(metavar="DATASET...", help="The datasets to add.")],
    destination: NewFolder,
    append: Append = False,
    as_json: JsonOption = False,
) -> None:
    """Join datasets. Classes are matched by name, and no frame is added twice."""
    from uav_domain_experts.datasets.importing import merge_datasets

    report = merge_datasets(paths, destination, append=append, progress=progress)
    if as_json:
        print_json(asdict(report))
    else:
        _print_import(report, destination)


@app.command()
def export(
    path: DatasetPath,
    destination: NewFolder,
    format: Annotated[ExportFormat, typer.Option(case_sensitive=False)],
    split: OneSplit = None,
    labelled: Annotated[
        bool, typer.Option("--labelled", help="Leave out the frames without labels.")
    ] = False,
    unchecked: Annotated[
        bool, typer.Option("--unchecked", help="Let a model's unchecked boxes pass as labels.")
    ] = False,
    by: Axes = None,
    autopilot: Annotated[
        Literal["px4", "ardupilot"], typer.Option(help="Whose MAVROS topics a bag has.")
    ] = "px4",
    rate: Annotated[float, typer.Option(metavar="HZ", help="A bag's frame rate.")] = 10.0,
    as_json: JsonOption = False,
) -> None:
    """Write a dataset for another tool, or as a flight to replay."""
    from uav_domain_experts.core.domains import Axis
    from uav_domain_experts.datasets.exporting import ExportOptions, export_dataset
    from uav_domain_experts.datasets.store import Dataset

    options = ExportOptions(
        split=split,
        unchecked=unchecked,
        labelled_only=labelled,
        axes=[Axis.parse(text) for text in by or ()],
        autopilot=autopilot,
        rate_hz=rate,
    )
    report = export_dataset(Dataset.open(path), destination, format, options, progress)
    if as_json:
        print_json(asdict(report))
        return
    print(f"Wrote {report.frames} frames to {destination}")
    for note in report.notes:
        remark(note)


def _print_import(report: "ImportReport", destination: Path) -> None:
    print(f"Added {report.frames} frames to {destination} (format: {report.format})")
    print(f"Altitude is known for {report.with_altitude}, and pitch for {report.with_pitch}")
    for count, text in (
        (report.labelled, f"are labelled, with {report.objects} objects"),
        (report.unchecked, "of those have not been checked by a person"),
        (report.without_image, "have no image; if they are elsewhere, import afresh with --images"),
        (report.already_there, "more were there already"),
        (report.skipped, "could not be read"),
    ):
        if count:
            print(count, text)
