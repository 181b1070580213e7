"""The choices that a source cannot make for itself."""

import math
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from uav_domain_experts.core.errors import SettingError
from uav_domain_experts.core.flight import FlightState
from uav_domain_experts.telemetry.lens import LensSettings
from uav_domain_experts.telemetry.settings import TelemetrySettings


@dataclass(frozen=True, slots=True, kw_only=True)
class SourceOptions:
    """What `given` knows replaces what the source says, and so does a lens given here.

    `every_s` keeps at most one frame in so many seconds. `utc_offset_h` is the zone of a camera's
    clock. `video_start_s` is how far into its telemetry CSV a video begins. `pitch_down` is the
    sign of a CSV's pitch when the camera looks down.
    """

    image_topic: str | None = None
    telemetry_file: Path | None = None
    pitch_down: Literal["positive", "negative"] | None = None
    altitude_unit: Literal["m", "ft"] | None = None
    utc_offset_h: float | None = None
    video_start_s: float | None = None
    every_s: float | None = None
    given: FlightState = field(default_factory=FlightState)
    focal_px: float | None = None
    field_of_view_deg: float | None = None
    telemetry: TelemetrySettings = field(default_factory=TelemetrySettings)

    def __post_init__(self) -> None:
        for name, value, low, high in (
            ("the UTC offset in hours", self.utc_offset_h, -14, 14),
            ("the video's start in seconds", self.video_start_s, -1e6, 1e6),
            ("the time between frames in seconds", self.every_s, 0, 1e6),
            ("the altitude in metres", self.given.altitude_m, 0, 1e5),
            ("the pitch, from 0 at the horizon to 90 straight down,", self.given.pitch_deg, 0, 90),
            ("the focal length in pixels", self.focal_px, 1, 1e6),
            ("the field of view in degrees", self.field_of_view_deg, 0.1, 179),
        ):
            if value is not None and not (math.isfinite(value) and low <= value <= high):
                raise SettingError(f"{name} must be from {low:g} to {high:g}, not {value:g}")
        if self.focal_px is not None and self.field_of_view_deg is not None:
            raise SettingError("give the focal length or the field of view, not both")

    @property
    def lens(self) -> LensSettings:
        """The lens given here, or else in `telemetry` if those settings describe one too."""
        if self.focal_px or self.field_of_view_deg or not isinstance(self.telemetry, LensSettings):
            return LensSettings(
                focal_px=self.focal_px or 0, field_of_view_deg=self.field_of_view_deg or 0
            )
        return self.telemetry
