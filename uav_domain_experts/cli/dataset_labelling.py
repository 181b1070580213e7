"""`uav-experts dataset prelabel` and `labels`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from uav_domain_experts.cli.console import JsonOption, print_json, progress, remark
from uav_domain_experts.cli.dataset_options import DatasetPath, NewFolder, OneSplit
from uav_domain_experts.cli.model_options import BackendOption, BlackHot, ThresholdOption
from uav_domain_experts.datasets.formats.names import LabellingTool

app = typer.Typer()


@app.command()
def prelabel(
    path: DatasetPath,
    destination: NewFolder,
    format: Annotated[LabellingTool, typer.Option(case_sensitive=False)] = "labelme",
    model: Annotated[
        str | None,
        typer.Option(help="A bundle. [default: the recorded boxes, else thermal]"),
    ] = None,
    backend: BackendOption = "auto",
    threshold: ThresholdOption = None,
    black_hot: BlackHot = False,
    min_size: Annotated[
        float, typer.Option(min=0, metavar="PIXELS", help="Leave out narrower or lower boxes.")
    ] = 0.0,
    split: OneSplit = None,
    draft_held_out: Annotated[
        bool, typer.Option("--draft-held-out", help="Give val and test frames boxes too.")
    ] = False,
    as_json: JsonOption = False,
) -> None:
    """Write the unchecked frames with a model's boxes, to correct in labelme or CVAT."""
    from uav_domain_experts.datasets import prelabelling
    from uav_domain_experts.datasets.store import Dataset
    from uav_domain_experts.inference.detector import Detector

    report = prelabelling.prelabel(
        Dataset.open(path),
        destination,
        lambda: Detector.load(
            model or "thermal", backend=backend, threshold=threshold, black_hot=black_hot
        ),
        tool=format,
        redo=model is not None or threshold is not None or black_hot or draft_held_out,
        min_size_px=min_size,
        split=split,
        draft_held_out=draft_held_out,
        progress=progress,
    )
    if as_json:
        print_json(asdict(report))
        return
    print(f"Wrote {report.frames} frames with {report.boxes} model-labelled boxes to {destination}")
    if report.too_small:
        print(f"{report.too_small} boxes under {min_size:g} pixels are left out")
    if report.blank:
        print(f"{report.blank} held-out frames have none: draw theirs, so that scores are fair")
    print(f'Correct them in {format}, and mark as "checked" the frames that need no change.')
    print("Then read them back with `uav-experts dataset labels`.")


@app.command()
def labels(
    path: DatasetPath,
    source: Annotated[
        Path, typer.Argument(metavar="SOURCE", help="A labelme folder, or CVAT's XML or zip file.")
    ],
    all_checked: Annotated[
        bool, typer.Option("--all-checked", help="A person has seen every frame, changed or not.")
    ] = False,
    new_classes: Annotated[
        bool, typer.Option("--new-classes", help="Take unknown labels as new classes.")
    ] = False,
    min_size: Annotated[
        float,
        typer.Option(
            min=0, metavar="PIXELS", help="Narrower or lower boxes become ignore regions."
        ),
    ] = 0.0,
    as_json: JsonOption = False,
) -> None:
    """Read corrected labels back from labelme or CVAT."""
    from uav_domain_experts.datasets.corrections import read_corrections
    from uav_domain_experts.datasets.store import Dataset

    report = read_corrections(
        Dataset.open(path),
        source,
        all_checked=all_checked,
        new_classes=new_classes,
        min_size_px=min_size,
    )
    if as_json:
        print_json(asdict(report))
        return
    print(
        f"{report.checked} frames are newly checked: {report.accepted} boxes accepted, "
        f"{report.drawn} drawn and {report.removed} removed"
    )
    for count, text in (
        (report.too_small, f"boxes under {min_size:g} pixels became ignore regions"),
        (report.unchanged, "checked frames are as they were"),
        (report.still_unchecked, "frames are untouched; if they are right, give --all-checked"),
    ):
        if count:
            print(count, text)
    if report.new_classes:
        print("New classes:", ", ".join(report.new_classes))
    for note in report.notes:
        remark(note)
