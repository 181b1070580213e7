"""The options of the commands that read a bag, a video or photos."""

from pathlib import Path
from typing import Annotated, Literal

import typer

ImageTopic = Annotated[
    str | None, typer.Option(metavar="TOPIC", help="The camera, in a bag that has several.")
]
TelemetryFile = Annotated[
    Path | None,
    typer.Option(
        "--telemetry",
        metavar="FILE",
        help="An SRT or CSV, if it is not beside the video or photos.",
    ),
]
PitchDown = Annotated[
    Literal["positive", "negative"] | None,
    typer.Option(help="The sign of a CSV's pitch when the camera looks down."),
]
AltitudeUnit = Annotated[
    Literal["m", "ft"] | None, typer.Option(help="The unit of a CSV's height, if it names none.")
]
UtcOffset = Annotated[
    float | None,
    typer.Option(
        "--utc-offset", metavar="HOURS", help="How far the camera's clock is ahead of UTC."
    ),
]
VideoStart = Annotated[
    float | None,
    typer.Option("--video-start", metavar="SECONDS", help="How far into its CSV the video begins."),
]
Every = Annotated[
    float | None,
    typer.Option("--every", metavar="SECONDS", help="Take at most one frame in this time."),
]
Altitude = Annotated[
    float | None,
    typer.Option("--altitude", metavar="METRES", help="The height above the ground, by hand."),
]
Pitch = Annotated[
    float | None,
    typer.Option(
        "--pitch", metavar="DEGREES", help="The camera's pitch by hand: 0 level, 90 straight down."
    ),
]
Night = Annotated[bool | None, typer.Option("--night/--day", help="The light, by hand.")]
FocalPx = Annotated[
    float | None, typer.Option(metavar="PIXELS", help="The focal length in the image's pixels.")
]
FieldOfView = Annotated[
    float | None,
    typer.Option("--field-of-view", metavar="DEGREES", help="The horizontal field of view."),
]
ParamsFile = Annotated[
    Path | None,
    typer.Option(
        "--params", metavar="FILE", help="The ROS parameter file that the drone flew with."
    ),
]
Assignments = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="NAME=VALUE", help="A node parameter, such as mount=fixed."),
]
