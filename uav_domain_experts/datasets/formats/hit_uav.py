"""HIT-UAV: nearly COCO, with each frame's light, altitude and pitch in its file name."""

import re
from dataclasses import replace
from datetime import datetime
from pathlib import Path

from uav_domain_experts.core.flight import FlightState, Provenance
from uav_domain_experts.datasets.formats.coco import CocoImage, read_coco
from uav_domain_experts.datasets.formats.common import LabelledSet
from uav_domain_experts.datasets.records import Record

NAME = re.compile(r"([01])_(\d{2,3})_(\d{2})_\d_\d+\.\w+")
_PROVENANCE = dict.fromkeys(("altitude_m", "pitch_deg", "night"), Provenance("file name"))


def read_hit_uav(source: Path, images: Path | None = None) -> LabelledSet:
    # The full download has the same frames again, with rotated boxes, in `rotate_json`.
    if (source / "normal_json").is_dir():
        source = source / "normal_json"
    found = read_coco(source, images, _describe)
    names = [re.sub("(?<=[a-z])(?=[A-Z])", "_", name).lower() for name in found.class_names]
    return replace(found, class_names=names)


def _describe(record: Record, image: CocoImage) -> Record:
    if not (parts := NAME.fullmatch(record.name)):
        raise ValueError(f"{record.name!r} is not named night_altitude_pitch_weather_serial.jpg")
    night, altitude, pitch = map(int, parts.groups())
    captured = image.date_captured
    day = datetime.strptime(captured, "%Y%m%d").date().isoformat() if captured else None
    return replace(
        record,
        flight="-".join(filter(None, (day, "night" if night else "day", f"{altitude}m"))),
        day=day,
        state=FlightState(float(altitude), float(pitch), bool(night)),
        provenance=_PROVENANCE,
    )
