"""`uav-experts demo`."""

import importlib.util
import itertools
from pathlib import Path
from typing import Annotated

import typer

from uav_domain_experts.cli.console import JsonOption, print_json, print_table, progress
from uav_domain_experts.cli.model_options import ModelOption
from uav_domain_experts.core.errors import SettingError

app = typer.Typer()


@app.command()
def demo(
    out: Annotated[Path, typer.Option(help="Where the video, maps and report go.")] = Path(
        "out/demo"
    ),
    model: ModelOption = "thermal",
    frames: Annotated[int, typer.Option(min=1, max=3000, help="Over a 30 s flight.")] = 300,
    night: Annotated[bool, typer.Option("--night/--day", help="When to fly.")] = True,
    ardupilot: Annotated[
        bool, typer.Option("--ardupilot/--px4", help="Whose telemetry to send.")
    ] = False,
    as_json: JsonOption = False,
) -> None:
    """Fly a simulated mission through the real detector node, on this host only."""
    for package in ("rclpy", "vision_msgs", "mavros_msgs", "visualization_msgs"):
        if importlib.util.find_spec(package) is None:
            raise SettingError(
                f"the demo needs {package}: source ROS 2 with that package, "
                "or run `make demo` in a clone, which installs them"
            )
    from uav_domain_experts.ros.demo import fly_demo
    from uav_domain_experts.sources.simulator import Mission

    mission = Mission(night=night, duration_s=30, rate_hz=frames / 30)
    flown = fly_demo(mission, out, model, "ardupilot" if ardupilot else "px4", progress)

    found = [outcome.detections for outcome in flown.outcomes if outcome.detections is not None]
    legs = [(name, list(run)) for name, run in itertools.groupby(found, lambda each: each.expert)]
    rows = [(name, len(run), sum(map(len, run))) for name, run in legs]
    columns = ("expert", "frames", "detections")
    if as_json:
        experts = [dict(zip(columns, row, strict=True)) for row in rows]
        files = {"video": flown.video, "report": flown.report, "sightings": flown.sightings}
        print_json({**{name: str(path) for name, path in files.items()}, "experts": experts})
    else:
        print_table(columns, rows)
        print(f"Video:  {flown.video}\nMaps:   {flown.sightings}\nReport: {flown.report}")
