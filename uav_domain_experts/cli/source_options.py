"""The options of the commands that read a bag, a video or photos."""

import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

if TYPE_CHECKING:
    from uav_domain_experts.pipeline.flight import PipelineSettings
    from uav_domain_experts.sources.options import SourceOptions

ImageTopic = Annotated[
    str | None, typer.Option(metavar="TOPIC", help="The camera, in a bag that has several.")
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


@dataclass(frozen=True, kw_only=True)
class SourceArguments:
    """Each field is an option of the commands that have `with_source_arguments`."""

    altitude: Annotated[
        float | None, typer.Option(metavar="METRES", help="The height above the ground, by hand.")
    ] = None
    pitch: Annotated[
        float | None,
        typer.Option(
            metavar="DEGREES", help="The camera's pitch by hand: 0 level, 90 straight down."
        ),
    ] = None
    night: Annotated[bool | None, typer.Option("--night/--day", help="The light, by hand.")] = None
    focal_px: Annotated[
        float | None, typer.Option(metavar="PIXELS", help="The focal length in the image's pixels.")
    ] = None
    field_of_view: Annotated[
        float | None, typer.Option(metavar="DEGREES", help="The horizontal field of view.")
    ] = None
    every: Annotated[
        float | None, typer.Option(metavar="SECONDS", help="Take at most one frame in this time.")
    ] = None
    image_topic: ImageTopic = None
    telemetry: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="An SRT or CSV, if it is not beside the video or photos."
        ),
    ] = None
    pitch_down: Annotated[
        Literal["positive", "negative"] | None,
        typer.Option(help="The sign of a CSV's pitch when the camera looks down."),
    ] = None
    altitude_unit: Annotated[
        Literal["m", "ft"] | None,
        typer.Option(help="The unit of a CSV's height, if it names none."),
    ] = None
    utc_offset: Annotated[
        float | None,
        typer.Option(metavar="HOURS", help="How far the camera's clock is ahead of UTC."),
    ] = None
    video_start: Annotated[
        float | None, typer.Option(metavar="SECONDS", help="How far into its CSV the video begins.")
    ] = None
    params_file: ParamsFile = None
    assignments: Assignments = None

    def options(self, settings: "PipelineSettings | None" = None) -> "SourceOptions":
        """`settings` are for a command that has read --params and --set itself."""
        from uav_domain_experts.core.flight import FlightState
        from uav_domain_experts.pipeline.flight import PipelineSettings
        from uav_domain_experts.sources.options import SourceOptions
        from uav_domain_experts.sources.parameters import read_settings

        return SourceOptions(
            image_topic=self.image_topic,
            telemetry_file=self.telemetry,
            pitch_down=self.pitch_down,
            altitude_unit=self.altitude_unit,
            utc_offset_h=self.utc_offset,
            video_start_s=self.video_start,
            every_s=self.every,
            given=FlightState(self.altitude, self.pitch, self.night),
            focal_px=self.focal_px,
            field_of_view_deg=self.field_of_view,
            telemetry=settings
            or read_settings(PipelineSettings, self.params_file, self.assignments or ()),
        )


def with_source_arguments(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command those options, gathered in its parameter `source`.

    Typer has no groups of options, so it is shown a signature with the fields in that one's place.
    """
    shared = inspect.signature(SourceArguments).parameters
    own = [each for each in inspect.signature(command).parameters.values() if each.name != "source"]

    @functools.wraps(command)
    def gathering(**given: Any) -> None:
        source = SourceArguments(**{name: given.pop(name) for name in shared})
        command(source=source, **given)

    gathering.__signature__ = inspect.Signature([*own, *shared.values()])  # type: ignore[attr-defined]
    return gathering
