"""`uav-experts doctor`."""

import importlib.util
import shutil
import textwrap
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from uav_domain_experts.cli.console import JsonOption, print_json, remark
from uav_domain_experts.cli.source_options import Assignments
from uav_domain_experts.core.errors import SettingError

if TYPE_CHECKING:
    from uav_domain_experts.pipeline.status import Status

app = typer.Typer()

_NARROWEST_COLUMNS = 60
_COLOURS = {"OK": typer.colors.GREEN, "WARN": typer.colors.YELLOW, "ERROR": typer.colors.RED}


@app.command()
def doctor(
    launch_arguments: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[NAME:=VALUE]...",
            help="What you give `ros2 launch`, such as image:=/camera/image_raw.",
        ),
    ] = None,
    params_files: Annotated[
        list[Path] | None,
        typer.Option(
            "--params", metavar="FILE", help="The detector's or the recorder's parameter file."
        ),
    ] = None,
    assignments: Assignments = None,
    pitch: Annotated[
        float | None,
        typer.Option(
            min=-90,
            max=90,
            metavar="DEGREES",
            help="How far down the camera really looks now: 90 is straight down.",
        ),
    ] = None,
    seconds: Annotated[float, typer.Option(min=1, max=600, help="How long to listen.")] = 7.0,
    strict: Annotated[bool, typer.Option("--strict", help="Fail on a warning too.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Check the camera, autopilot, model and disk before a flight. Exits 1 if not ready."""
    if importlib.util.find_spec("rclpy") is None:
        raise SettingError("the doctor listens to ROS, and needs rclpy: source ROS 2 first")
    from uav_domain_experts.pipeline.doctor.examination import Examination, is_ready
    from uav_domain_experts.pipeline.doctor.settings import read_doctor_settings
    from uav_domain_experts.ros.doctor import examine

    given = [*(launch_arguments or ()), *(assignments or ())]
    examination = Examination(read_doctor_settings(params_files or (), given), pitch)
    remark(f"Listening for {seconds:g} s...")
    findings = examine(examination, seconds)
    ready = is_ready(findings, strict=strict)
    if as_json:
        print_json({"ready": ready, "checks": [_as_json(finding) for finding in findings]})
    else:
        for finding in findings:
            _print(finding)
        problems = ", ".join(finding.name for finding in findings if finding.level)
        verdict = "Ready to fly" if ready else "NOT READY"
        print(f"\n{verdict}. See: {problems}" if problems else f"\n{verdict}.")
    raise typer.Exit(0 if ready else 1)


def _as_json(finding: "Status") -> dict[str, object]:
    return {
        "name": finding.name,
        "level": finding.level.name.lower(),
        "message": finding.message,
        "values": dict(finding.values),
    }


def _print(finding: "Status") -> None:
    """Paths and settings are never broken over lines, so that they can be copied."""
    level = f"{finding.level.name:<6}"
    head = f"{level}{finding.name:<13}"
    text = textwrap.fill(
        finding.message,
        max(shutil.get_terminal_size((100, 24)).columns, _NARROWEST_COLUMNS),
        initial_indent=head,
        subsequent_indent=" " * len(head),
        break_long_words=False,
        break_on_hyphens=False,
    )
    typer.echo(typer.style(level, fg=_COLOURS[finding.level.name]) + text.removeprefix(level))
