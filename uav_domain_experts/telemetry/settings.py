"""What can be set about telemetry. The fields are flat, so each is also a node parameter."""

from typing import Literal

from pydantic import Field

from uav_domain_experts.core.validation import Section

Autopilot = Literal["auto", "px4", "ardupilot", "px4_dds", "none"]


class TelemetrySettings(Section):
    autopilot: Autopilot = Field(
        default="auto",
        description="Which telemetry to read: px4, ardupilot or auto (either) through MAVROS, "
        "px4_dds for PX4's own topics, or none.",
    )
    mavros_prefix: str = Field(default="/mavros", description="The namespace of MAVROS's topics.")
    px4_prefix: str = Field(
        default="/fmu/out", description="The namespace of PX4's own topics, for px4_dds."
    )
    request_streams: bool = Field(
        default=True, description="Ask the autopilot for the messages that stay silent."
    )
    max_age_s: float = Field(
        default=2.0,
        ge=0.01,
        le=600.0,
        description="A height, position, velocity or airframe attitude older than this is unknown.",
    )
    gimbal_max_age_s: float = Field(
        default=3.0, ge=0.01, le=600.0, description="A gimbal attitude older than this is unknown."
    )
    max_clock_skew_s: float = Field(
        default=1.0,
        ge=0.0,
        le=600.0,
        description="Stamps that disagree with arrival times by more than this are taken to come "
        "from different clocks, and arrival times are used.",
    )
    camera_delay_s: float = Field(
        default=0.0,
        ge=-5.0,
        le=5.0,
        description="How long after the exposure the camera's driver stamps an image.",
    )
    mount: Literal["gimbal", "fixed"] = Field(
        default="gimbal",
        description="What carries the camera: a gimbal, or the airframe itself (fixed).",
    )
    mount_pitch_deg: float = Field(
        default=0.0,
        ge=-180.0,
        le=180.0,
        description="How far the camera looks down from its mount's forward axis.",
    )
    mount_roll_deg: float = Field(
        default=0.0,
        ge=-180.0,
        le=180.0,
        description="How far the camera is turned clockwise about its own line of sight.",
    )
    mount_yaw_deg: float = Field(
        default=0.0,
        ge=-180.0,
        le=180.0,
        description="How far the camera looks right of its mount's forward axis.",
    )
    gimbal_id: int = Field(
        default=0,
        ge=0,
        le=255,
        description="With px4_dds, the device id of the camera's gimbal. 0 takes any.",
    )
    gimbal_yaw_frame: Literal["auto", "vehicle", "north"] = Field(
        default="auto",
        description="What the gimbal's yaw is measured from: auto (as its flags say), vehicle or "
        "north.",
    )
    gimbal_pitch_reference: Literal["horizon", "body"] = Field(
        default="horizon",
        description="What the gimbal's angles are measured from: horizon, or body for a servo "
        "mount that reports its joints.",
    )
    height_reference: Literal["ground", "home"] = Field(
        default="ground",
        description="ground: the clearance where one is measured, else the height above home. "
        "home: always the height above home.",
    )
    rangefinder_topic: str = Field(
        default="",
        description="A downward sensor_msgs/Range topic to read in place of MAVROS's stock ones.",
    )
    rangefinder_max_m: float = Field(
        default=0.0,
        ge=0.0,
        le=10000.0,
        description="Readings from this length on are out of range. 0 takes the sensor's limit.",
    )
    light: Literal["auto", "day", "night"] = Field(
        default="auto", description="auto (from the sun's elevation), day or night."
    )

    @property
    def telemetry_prefix(self) -> str:
        """The namespace that this autopilot's topics are under, with no slash at the end."""
        return (self.px4_prefix if self.autopilot == "px4_dds" else self.mavros_prefix).rstrip("/")
