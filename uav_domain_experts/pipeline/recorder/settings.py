"""What can be set about a recording. The fields are flat, so each is also a node parameter."""

from pathlib import Path
from typing import Literal

from pydantic import Field

from uav_domain_experts.messages.codecs import JPEG_QUALITY
from uav_domain_experts.telemetry.lens import LensSettings
from uav_domain_experts.telemetry.settings import TelemetrySettings

CHANGEABLE_IN_FLIGHT = ("flight_name",)
MB = 2**20


class RecorderSettings(LensSettings, TelemetrySettings):
    output: str = Field(
        default="~/uav_recordings",
        min_length=1,
        description="The folder that gets bags/FLIGHT for each flight, and one dataset for all.",
    )
    flight_name: str = Field(
        default="flight",
        max_length=100,
        coerce_numbers_to_str=True,
        description="How the next flight's name begins. The UTC time follows.",
    )
    start_on: Literal["arming", "launch", "service"] = Field(
        default="arming",
        description="What starts a recording: arming, launch, or only the service, which always "
        "works.",
    )
    jpeg_quality: int = Field(
        default=JPEG_QUALITY, ge=1, le=100, description="For raw 8-bit frames."
    )
    lossless: bool = Field(
        default=False, description="Store raw 8-bit frames as PNG, as 16-bit ones always are."
    )
    sync_interval_s: float = Field(
        default=0.5, ge=0.01, le=1.0, description="How often to force what is written to the disk."
    )
    buffer_mb: int = Field(
        default=256,
        ge=1,
        le=65536,
        description="The memory for frames that wait for the disk. Beyond it they are dropped.",
    )
    min_free_mb: int = Field(
        default=500, ge=0, le=2**30, description="Stop when the disk has less than this free."
    )
    dataset: bool = Field(default=True, description="Build the dataset as well as the bag.")
    dataset_rate_hz: float = Field(
        default=1.0,
        ge=0.001,
        le=1000.0,
        description="The most frames a second that the dataset takes, in a domain that is thin.",
    )
    thin_below_frames: int = Field(
        default=300,
        ge=0,
        le=10**9,
        description="A domain with this many frames, and half as many as the fullest, is no "
        "longer thin, and is sampled at a third of the rate.",
    )
    same_view_interval_s: float = Field(
        default=10.0,
        ge=0.0,
        le=86400.0,
        description="How often to take a view again, if something in it has changed.",
    )
    prelabels: bool = Field(
        default=False, description="Store the detector node's boxes as unchecked labels."
    )

    @property
    def folder(self) -> Path:
        return Path(self.output).expanduser().absolute()

    @property
    def bags_folder(self) -> Path:
        return self.folder / "bags"

    @property
    def dataset_folder(self) -> Path:
        return self.folder / "dataset"
