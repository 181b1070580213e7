"""What can be set about sightings. The fields are flat, so each is also a node parameter."""

from pydantic import Field, model_validator

from uav_domain_experts.core.validation import Section


class ErrorBudget(Section):
    """Standard deviations, for a small drone with a compass and no RTK."""

    position_error_m: float = Field(
        default=1.5, ge=0.01, le=1000.0, description="The error of the drone's position, each way."
    )
    height_error_m: float = Field(
        default=1.0, ge=0.0, le=1000.0, description="The error of a height above the ground."
    )
    home_height_error_m: float = Field(
        default=3.0, ge=0.0, le=1000.0, description="The error of a height above home."
    )
    tilt_error_deg: float = Field(
        default=1.0, ge=0.0, le=10.0, description="The error of the camera's pitch and roll."
    )
    heading_error_deg: float = Field(
        default=2.5, ge=0.0, le=45.0, description="The error of the camera's heading."
    )
    timing_error_s: float = Field(
        default=0.15,
        ge=0.0,
        le=5.0,
        description="The error of the exposure's time, after camera_delay_s.",
    )
    ground_slope_deg: float = Field(
        default=2.0, ge=0.0, le=45.0, description="How far from level the ground usually is."
    )


class SurveySettings(ErrorBudget):
    sighting_frames: int = Field(
        default=3,
        ge=1,
        le=1000,
        description="In how many frames a track must get a position to become a sighting.",
    )
    sighting_time_s: float = Field(
        default=0.3,
        ge=0.001,
        le=3600.0,
        description="At a low frame rate, fewer frames do: as many as are judged in this time.",
    )
    searched_pixel_m: float = Field(
        default=0.2,
        ge=0.001,
        le=10.0,
        description="Ground counts as searched where a pixel is no wider than this.",
    )
    origin_latitude_deg: float | None = Field(
        default=None,
        ge=-89.0,
        le=89.0,
        description="The local frame's origin. Unset, it is the drone's first position.",
    )
    origin_longitude_deg: float | None = Field(
        default=None, ge=-180.0, le=180.0, description="Goes with origin_latitude_deg."
    )

    @model_validator(mode="after")
    def _check_the_origin_is_whole(self) -> "SurveySettings":
        if (self.origin_latitude_deg is None) != (self.origin_longitude_deg is None):
            raise ValueError("set both origin_latitude_deg and origin_longitude_deg, or neither")
        return self
