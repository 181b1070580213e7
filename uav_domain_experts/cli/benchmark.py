"""`uav-experts benchmark`."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from uav_domain_experts.cli.console import JsonOption, print_json, print_table, progress
from uav_domain_experts.cli.model_options import (
    BackendOption,
    ModelOption,
    PrecisionOption,
    ScalingOption,
    ThresholdOption,
)
from uav_domain_experts.cli.sizes import parse_size

if TYPE_CHECKING:
    from uav_domain_experts.pipeline.benchmark import Speed

app = typer.Typer()


@app.command()
def benchmark(
    model: ModelOption = "thermal",
    backend: BackendOption = "auto",
    precision: PrecisionOption = "auto",
    threads: Annotated[
        int | None, typer.Option(help="Inference threads. [default: the cores, up to four]")
    ] = None,
    scaling: ScalingOption = "auto",
    threshold: ThresholdOption = None,
    sizes: Annotated[
        list[str] | None,
        typer.Option(
            "--size",
            metavar="WIDTHxHEIGHT",
            help="The camera's. Repeat for several. [default: the model's input]",
        ),
    ] = None,
    encoding: Annotated[
        Literal["mono8", "mono16", "bgr8", "jpeg"], typer.Option(help="What the camera sends.")
    ] = "mono8",
    frames: Annotated[int, typer.Option(min=1, help="How many to time at each size.")] = 100,
    rate: Annotated[
        float, typer.Option(min=0, metavar="HZ", help="The camera's. 0 runs frames back to back.")
    ] = 0.0,
    as_json: JsonOption = False,
) -> None:
    """Time the flight code on this machine, stage by stage."""
    from uav_domain_experts.core.cores import usable_cores
    from uav_domain_experts.inference.detector import Detector
    from uav_domain_experts.pipeline.benchmark import time_pipeline

    wanted = list(map(parse_size, sizes or ()))
    detector = Detector.load(
        model,
        backend=backend,
        precision=precision,
        threshold=threshold,
        threads=threads,
        scaling=scaling,
    )
    manifest = detector.bundle.manifest
    speeds = [
        time_pipeline(detector, size, encoding, frames=frames, rate_hz=rate, progress=progress)
        for size in wanted or [(manifest.image.width, manifest.image.height)]
    ]
    if as_json:
        used = {"model": manifest.name, "backend": detector.backend, "device": detector.device}
        used["precision"] = detector.precision
        print_json({**used, "cores": usable_cores(), "runs": list(map(asdict, speeds))})
        return
    print(
        f"Model {manifest.name} on {detector.backend} ({detector.device}, {detector.precision}), "
        f"with {usable_cores()} cores"
    )
    for speed in speeds:
        _print_speed(speed)


def _print_speed(speed: "Speed") -> None:
    tiles = f", in {speed.tiles} tiles" if speed.tiles else ""
    print(f"\n{speed.width}x{speed.height} {speed.encoding}{tiles}, {speed.boxes:g} boxes a frame")
    *before, after = speed.stages.items()
    rows = [*before, ("= latency", speed.latency), after]
    print_table(
        ("Stage", "p50 ms", "p99 ms"),
        [(name, f"{each.p50_ms:.2f}", f"{each.p99_ms:.2f}") for name, each in rows],
    )
    print(f"At most {speed.fps:g} frames a second, without the time that DDS takes")
