"""`uav-experts detect`."""

from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from uav_domain_experts.cli.console import JsonOption, print_json, print_table, progress, remark
from uav_domain_experts.cli.model_options import (
    BackendOption,
    BlackHot,
    BudgetMs,
    MaxTiles,
    ModelOption,
    PrecisionOption,
    ScalingOption,
    ThresholdOption,
)
from uav_domain_experts.cli.source_options import SourceArguments, with_source_arguments
from uav_domain_experts.core.scaling import DEFAULT_MAX_TILES

if TYPE_CHECKING:
    from uav_domain_experts.pipeline.detecting import DetectionRun

app = typer.Typer()

_MOST_BOXES_LISTED = 50
_WHERE_TO_LOOK = (
    "To see where they are: --annotated draws the boxes, --json lists them, "
    "and `uav-experts replay` maps them"
)


@app.command()
@with_source_arguments
def detect(
    path: Annotated[
        Path,
        typer.Argument(metavar="SOURCE", help="A bag, a video, a photo, a folder or a dataset."),
    ],
    source: SourceArguments,
    model: ModelOption = "thermal",
    backend: BackendOption = "auto",
    precision: PrecisionOption = "auto",
    threshold: ThresholdOption = None,
    black_hot: BlackHot = False,
    scaling: ScalingOption = "auto",
    max_tiles: MaxTiles = DEFAULT_MAX_TILES,
    budget_ms: BudgetMs = 0.0,
    annotated: Annotated[
        Path | None, typer.Option(help="Draw the boxes into this new .mp4 file or new folder.")
    ] = None,
    results: Annotated[
        Path | None, typer.Option(help="Write the boxes to this new COCO results file.")
    ] = None,
    split: Annotated[str | None, typer.Option(help="Only this split of a dataset.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Detect in a bag, a video, photos or a dataset."""
    from uav_domain_experts.core.files import staged
    from uav_domain_experts.inference.detector import Detector
    from uav_domain_experts.pipeline.detecting import detect_source
    from uav_domain_experts.pipeline.detection_files import run_report, write_coco_results

    options = source.options()
    detector = Detector.load(
        model,
        backend=backend,
        precision=precision,
        threshold=threshold,
        black_hot=black_hot,
        scaling=scaling,
        max_tiles=max_tiles,
        budget_ms=budget_ms,
    )
    with staged(results) if results else nullcontext() as results_path:
        run = detect_source(
            path, detector, options, split=split, annotated=annotated, progress=progress
        )
        if results_path:
            write_coco_results(run, results_path)
    name = detector.bundle.manifest.name
    if as_json:
        used = {"model": name, "backend": detector.backend, "threshold": detector.threshold}
        print_json(used | run_report(run))
    else:
        print(f"Model {name} on {detector.backend}, threshold {detector.threshold:g}")
        _print_run(run)
        for output in filter(None, (annotated, results)):
            print(f"Wrote {output}")
        if run.kind in ("video", "photos"):
            remark(_WHERE_TO_LOOK)


def _print_run(run: "DetectionRun") -> None:
    objects = run.objects_per_class()
    if 0 < sum(objects.values()) <= _MOST_BOXES_LISTED:
        rows = [
            (frame.name, run.class_names[class_id], f"{score:.2f}", *map(round, corners))
            for frame in run.frames
            for found in [frame.detections]
            for class_id, score, corners in zip(
                found.class_ids, found.scores, found.xyxy.tolist(), strict=True
            )
        ]
        print_table(("frame", "class", "score", "left", "top", "right", "bottom"), rows)
    print(f"Frames: {len(run.frames)} judged, {run.skipped} left out")
    print("Boxes:", ", ".join(f"{name} {count}" for name, count in objects.items()))
    print("Frames by expert:", ", ".join(f"{e} {n}" for e, n in run.frames_per_expert().items()))
    for reason, count in run.fallbacks.most_common():
        print(f"A broader expert judged {count} of them: {reason}")
    if tiles := [frame.layout.tiles for frame in run.frames if frame.layout.tiles]:
        print(f"Frames in tiles: {len(tiles)}, with up to {max(tiles)} each")
    for limit, count in run.frames_per_scale_limit().items():
        print(f"Small objects may be missed in {count} of them, which were shrunk: {limit}")
    if run.focal_assumed:
        print("The lens is unknown and was taken to be the training camera's: see --focal-px")
