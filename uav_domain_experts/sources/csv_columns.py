"""The columns of a telemetry CSV: their names, units and signs."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from uav_domain_experts.core.errors import SourceError
from uav_domain_experts.sources.options import SourceOptions
from uav_domain_experts.sources.readings import position
from uav_domain_experts.sources.tables import Column, Row, Table

Values = dict[str, Any]
"""Named as the fields of a `Reading` and of its state."""

SECONDS = (
    dict.fromkeys(("s", "sec", "secs", "second", "seconds"), 1.0)
    | dict.fromkeys(("ms", "millisecond", "milliseconds"), 1e-3)
    | {"us": 1e-6, "ns": 1e-9}
)
METRES = (
    dict.fromkeys(("m", "meter", "meters", "metre", "metres"), 1.0)
    | dict.fromkeys(("ft", "foot", "feet"), 0.3048)
    | {"cm": 0.01, "mm": 0.001}
)
DEGREES = dict.fromkeys(("", "°", "deg", "degree", "degrees"), 1.0) | dict.fromkeys(
    ("rad", "radian", "radians"), math.degrees(1)
)
SPEEDS = {"mps": 1.0, "m/s": 1.0, "km/h": 1 / 3.6, "kmh": 1 / 3.6, "mph": 0.44704}
_UNITS = {*SECONDS, *METRES, *DEGREES, *SPEEDS, "px"}

_ABOVE_GROUND = ("height_above_ground", "altitude_agl", "height_agl", "agl")
_METRES_BY_CONVENTION = ("rel_alt", "relative_altitude")
_ABOVE_HOME = ("height_above_takeoff", "height_above_home", "relative_alt", *_METRES_BY_CONVENTION)
_HEIGHTS = (*_ABOVE_GROUND, *_ABOVE_HOME, "altitude", "alt", "height")
_MOUNTS = ("gimbal_", "camera_", "gb_", "")
_PITCHES = tuple(f"{mount}pitch" for mount in _MOUNTS)
_CAMERA_HEADINGS = tuple(m + angle for m in _MOUNTS if m for angle in ("heading", "yaw"))
_LATITUDES = ("latitude", "lat", "gps_latitude")
_LONGITUDES = ("longitude", "lon", "lng", "long", "gps_longitude")
_LIGHTS = ("night", "is_night", "light")
_NIGHT_WORDS = dict.fromkeys(("1", "1.0", "true", "yes", "y"), True) | dict.fromkeys(
    ("0", "0.0", "false", "no", "n"), False
)
_HIGHEST_TILT_DEG = 35
"""Gimbals look further than this down, but not up, and so a larger angle shows the sign."""

_VELOCITIES = {"velocity_north": "x_speed", "velocity_east": "y_speed", "velocity_down": "z_speed"}
"""Our names, and those in DJI's logs."""

FILES = ("file", "file_name", "image", "image_name", "photo", "source_file", "name")
FRAMES = ("frame", "frame_index", "frame_number", "frame_no")
OFFSETS = ("video_time", "elapsed", "seconds", "time", "timestamp", "t")
CLOCKS = ("utc", "time_utc", "utc_time", "datetime_utc", "datetime", "timestamp", "time")
JOIN_KEYS = frozenset((*FILES, *FRAMES, *OFFSETS, *CLOCKS))
FLIGHT_KEYS = frozenset((*_HEIGHTS, *_PITCHES, *_CAMERA_HEADINGS, *_LATITUDES, *_LIGHTS))

_SPELLINGS = {
    key.replace("_", ""): key
    for key in (
        *JOIN_KEYS,
        *FLIGHT_KEYS,
        *_LONGITUDES,
        *_VELOCITIES,
        *_VELOCITIES.values(),
        *(f"{mount}{angle}" for mount in _MOUNTS for angle in ("roll", "heading", "yaw")),
        *("altitude_reference", "focal_length"),
    )
}


def standardised(column: Column) -> Column:
    """`rel_alt_m`, `Rel Alt (m)` and `RELALT [M]` are the same column."""
    key, unit = column.key, column.unit
    stem, _, suffix = key.rpartition("_")
    if stem and suffix in _UNITS:
        key, unit = stem, unit or suffix
    return replace(column, key=_SPELLINGS.get(key.replace("_", ""), key), unit=unit)


def factor(table: Table, column: Column, units: Mapping[str, float], example: str) -> float:
    if column.unit not in units:
        found = f"the unknown unit {column.unit!r}" if column.unit else "no unit"
        raise SourceError(f"{table.path}: the column {column.title!r} has {found}. {example}")
    return units[column.unit]


def flight_values(table: Table, options: SourceOptions) -> list[Values]:
    """What each row says about the flight."""
    series = _height(table, options) | _angles(table, options) | _light(table)
    for name, dji_name in _VELOCITIES.items():
        column = table.column(name, dji_name)
        if column and (column.unit or column.key == name):
            scale = factor(table, column, SPEEDS, f"Call it {name}_mps")
            series[f"{name}_mps"] = _numbers(table, column, scale)
    if (column := table.column("focal", "focal_length")) and column.unit == "px":
        series["focal_px"] = [v if v and v > 0 else None for v in _numbers(table, column)]
    rows = [
        {name: values[index] for name, values in series.items()} for index in range(len(table.rows))
    ]
    latitude, longitude = table.column(*_LATITUDES), table.column(*_LONGITUDES)
    if latitude and longitude:
        places = zip(_degrees(table, latitude, 90), _degrees(table, longitude, 180), strict=True)
        for values, place in zip(rows, places, strict=True):
            values |= position(*place)
    return rows


def _numbers(table: Table, column: Column, scale: float = 1.0) -> list[float | None]:
    numbers = (table.number(row, column) for row in table.rows)
    return [None if number is None else number * scale for number in numbers]


def _degrees(table: Table, column: Column, limit: float) -> list[float | None]:
    values = _numbers(table, column, factor(table, column, DEGREES, "Use degrees or radians"))
    for row, value in zip(table.rows, values, strict=True):
        if value is not None and abs(value) > limit:
            raise table.error(row, column, f"is not within {limit} degrees of zero")
    return values


def _height(table: Table, options: SourceOptions) -> dict[str, Sequence[Any]]:
    # Beside a width, a height is the picture's.
    column = table.column(*(_HEIGHTS[:-1] if table.column("width") else _HEIGHTS))
    if column is None:
        return {}
    usual = "m" if column.key in _METRES_BY_CONVENTION else ""
    column = replace(column, unit=column.unit or options.altitude_unit or usual)
    advice = f"Call it {column.key}_m or {column.key}_ft, or give --altitude-unit"
    metres = _numbers(table, column, factor(table, column, METRES, advice))
    heights = [None if value is None else round(value, 3) for value in metres]
    named = (
        "ground" if column.key in _ABOVE_GROUND else "home" if column.key in _ABOVE_HOME else None
    )
    references = [named] * len(heights)
    if stated := table.column("altitude_reference"):
        words = {"ground": "ground", "home": "home"}
        references = [_word(table, row, stated, words) or named for row in table.rows]
    return {
        "altitude_m": heights,
        "altitude_reference": [
            None if height is None else reference
            for height, reference in zip(heights, references, strict=True)
        ],
    }


def _angles(table: Table, options: SourceOptions) -> dict[str, Sequence[Any]]:
    """Bare angles are the airframe's in a DJI flight log and beside a gimbal's pitch."""
    is_dji_log = table.column("height_above_takeoff") and options.pitch_down is None
    pitch = table.column(*_PITCHES)
    if pitch is None or (is_dji_log and pitch.key == "pitch" and not _is_our_pitch(pitch)):
        return _heading(table, table.column(*_CAMERA_HEADINGS))
    angles = _degrees(table, pitch, 180)
    sign = _down_sign(table, pitch, [angle for angle in angles if angle], options)
    series: dict[str, Sequence[Any]] = {
        "pitch_deg": [None if angle is None else sign * angle + 0.0 for angle in angles]
    }
    mount = pitch.key.removesuffix("pitch")
    if roll := table.column(f"{mount}roll"):
        series["roll_deg"] = _degrees(table, roll, 360)
    heading = table.column(f"{mount}heading", f"{mount}yaw") or table.column(*_CAMERA_HEADINGS)
    return series | _heading(table, heading)


def _heading(table: Table, column: Column | None) -> dict[str, Sequence[Any]]:
    if column is None:
        return {}
    return {"heading_deg": [h if h is None else h % 360 for h in _degrees(table, column, 360)]}


def _is_our_pitch(column: Column) -> bool:
    return re.fullmatch(r"pitch[-_ ]?deg", column.title.lower()) is not None


def _down_sign(
    table: Table, column: Column, angles: Sequence[float], options: SourceOptions
) -> int:
    if not angles:
        return 1
    low, high = min(angles), max(angles)
    where = f"{table.path}: the column {column.title!r} runs from {low:g} to {high:g}"
    if not column.unit and 0.2 < max(-low, high) < 1.6 and any(a % 1 for a in angles):
        raise SourceError(f"{where}, which may be radians. End its name in _deg or _rad")
    if options.pitch_down is not None:
        return 1 if options.pitch_down == "positive" else -1
    if _is_our_pitch(column):
        if high > -low or low > -5:
            return 1
    elif high > _HIGHEST_TILT_DEG >= -low:
        return 1
    elif -low > _HIGHEST_TILT_DEG >= high or (high < 0 and column.key != "pitch"):
        return -1
    raise SourceError(
        f"{where}, which leaves in doubt which sign looks down. Give --pitch-down positive or "
        "--pitch-down negative, or rename the column if it is not the camera's pitch"
    )


def _light(table: Table) -> dict[str, Sequence[Any]]:
    if (column := table.column(*_LIGHTS)) is None:
        return {}
    words = {"night": True, "day": False} | ({} if column.key == "light" else _NIGHT_WORDS)
    return {"night": [_word(table, row, column, words) for row in table.rows]}


def _word(table: Table, row: Row, column: Column, meanings: Mapping[str, Any]) -> Any:
    if (text := table.text(row, column)) is None:
        return None
    if text.lower() not in meanings:
        raise table.error(row, column, f"is none of {', '.join(meanings)}")
    return meanings[text.lower()]
