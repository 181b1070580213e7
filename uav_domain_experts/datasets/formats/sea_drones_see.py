"""SeaDronesSee: COCO, with each frame's telemetry under one of two sets of names."""

from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import Annotated

from pydantic import AliasChoices, Field

from uav_domain_experts.datasets.formats.coco import CocoImage, read_coco
from uav_domain_experts.datasets.formats.common import Fields, LabelledSet
from uav_domain_experts.datasets.records import Record
from uav_domain_experts.sources.options import SourceOptions
from uav_domain_experts.sources.readings import Reading, clock_ns, completed, position

_NumberOrText = Annotated[float | str | None, Field(union_mode="left_to_right")]


class _Meta(Fields):
    """Metres, with the pitch positive down. The speeds are to the north, the east and down."""

    above_takeoff: float | None = Field(None, alias="height_above_takeoff(meter)")
    altitude: float | None = None
    pitch: float | None = Field(
        None, validation_alias=AliasChoices("gimbal_pitch(degrees)", "gimbal_pitch")
    )
    heading: float | None = Field(
        None, validation_alias=AliasChoices("gimbal_heading(degrees)", "gimbal_heading")
    )
    # Some frames have their position where the hemisphere should be.
    latitude: _NumberOrText = Field(
        None, validation_alias=AliasChoices("latitude", "gps_latitude", "gps_latitude_ref")
    )
    longitude: _NumberOrText = Field(
        None, validation_alias=AliasChoices("longitude", "gps_longitude", "gps_longitude_ref")
    )
    north: float | None = Field(None, validation_alias=AliasChoices("xspeed(m/s)", "xspeed"))
    east: float | None = Field(None, validation_alias=AliasChoices("yspeed(m/s)", "yspeed"))
    down: float | None = Field(None, validation_alias=AliasChoices("zspeed(m/s)", "zspeed"))
    utc: datetime | None = Field(None, alias="datetime(utc)")
    date_time: datetime | None = None


def read_sea_drones_see(source: Path, images: Path | None = None) -> LabelledSet:
    return read_coco(source, images, _describe)


def _describe(record: Record, image: CocoImage) -> Record:
    meta = _Meta.model_validate(image.meta_fields)
    speeds = {"north": meta.north, "east": meta.east, "down": meta.down}
    place = (v if isinstance(v, float) else None for v in (meta.latitude, meta.longitude))
    values = {
        "altitude_m": meta.altitude if meta.above_takeoff is None else meta.above_takeoff,
        "altitude_reference": None if meta.above_takeoff is None else "home",
        "pitch_deg": None if meta.pitch is None else meta.pitch + 0.0,
        "heading_deg": meta.heading,
        "utc_ns": meta.utc and clock_ns(meta.utc),
        "local_ns": meta.date_time and clock_ns(meta.date_time),
        **position(*place),
        **{f"velocity_{way}_mps": speed for way, speed in speeds.items() if speed != -1},
    }
    reading = completed(Reading.of(values, {}).credited("meta"), SourceOptions())
    day = image.date_time[:10] if image.date_time else reading.day
    origin = image.source if isinstance(image.source, dict) else {}
    # Stills share one folder over several days.
    parts = origin.get("drone"), origin.get("folder_name"), None if "video" in origin else day
    return replace(
        record,
        flight="-".join(str(part) for part in parts if part) or record.flight,
        day=day,
        state=reading.state,
        provenance=reading.provenance,
    )
