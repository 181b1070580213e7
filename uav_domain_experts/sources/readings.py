"""Telemetry that comes in files: what one file says of one moment, and logs of such moments."""

import dataclasses
import math
from bisect import bisect_left
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta, timezone
from typing import Any

from uav_domain_experts.core.camera import Camera
from uav_domain_experts.core.flight import FlightState, Provenance
from uav_domain_experts.core.geometry import camera_angles, from_euler
from uav_domain_experts.messages.stamps import NS_PER_S
from uav_domain_experts.sources.options import SourceOptions
from uav_domain_experts.telemetry.lens import Lens
from uav_domain_experts.telemetry.settings import TelemetrySettings
from uav_domain_experts.telemetry.sun import is_night
from uav_domain_experts.telemetry.track import blend_degrees, blend_numbers

NS_PER_HOUR = 3600 * NS_PER_S

_STATE_FIELDS = tuple(field.name for field in dataclasses.fields(FlightState))
_CLOCKS = ("utc_ns", "local_ns")
_EPOCH = datetime(1970, 1, 1)
_FILM_DIAGONAL_MM = math.hypot(36, 24)
_ZONE_ERRORS_H = (-1.5, 0.0, 1.5, 3.0)
"""How far civil time, summer time included, runs ahead of the longitude's own."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Reading:
    """`local_ns` is the camera's clock, whose zone is unknown, counted as if it were UTC."""

    state: FlightState = field(default_factory=FlightState)
    local_ns: int | None = None
    focal_px: float | None = None
    focal_35mm: float | None = None
    provenance: Mapping[str, Provenance] = field(default_factory=dict)

    @classmethod
    def of(cls, values: Mapping[str, Any], provenance: Mapping[str, Provenance]) -> "Reading":
        """From values named as the fields of a reading and of its state."""
        return cls(
            state=FlightState(**{name: values.get(name) for name in _STATE_FIELDS}),
            local_ns=values.get("local_ns"),
            focal_px=values.get("focal_px"),
            focal_35mm=values.get("focal_35mm"),
            provenance=provenance,
        )

    def known(self) -> dict[str, Any]:
        values = {name: getattr(self.state, name) for name in _STATE_FIELDS}
        values |= {name: getattr(self, name) for name in ("local_ns", "focal_px", "focal_35mm")}
        return {name: value for name, value in values.items() if value is not None}

    def credited(self, source: str) -> "Reading":
        origins = dict.fromkeys(self.known(), Provenance(source))
        return dataclasses.replace(self, provenance=origins)

    def over(self, other: "Reading") -> "Reading":
        """This reading, with its gaps filled from another."""
        values = other.known() | self.known()
        if self.state.altitude_m is not None:
            values["altitude_reference"] = self.state.altitude_reference
        return Reading.of(values, {**other.provenance, **self.provenance})

    @property
    def day(self) -> str | None:
        if self.local_ns is None:
            return None
        return (_EPOCH + timedelta(seconds=self.local_ns // NS_PER_S)).date().isoformat()


class FlightLog:
    """Readings in time. Each value is interpolated on its own, and expires as in flight."""

    def __init__(
        self, readings: Iterable[tuple[int, Reading]], source: str, settings: TelemetrySettings
    ) -> None:
        self._source = source
        self._max_age_ns = round(settings.max_age_s * NS_PER_S)
        self._series: dict[str, tuple[list[int], list[Any]]] = {}
        ordered = sorted(readings, key=lambda pair: pair[0])
        for time_ns, reading in ordered:
            for name, value in reading.known().items():
                times, values = self._series.setdefault(name, ([], []))
                times.append(time_ns)
                values.append(value)
        self.start_ns, self.end_ns = (ordered[0][0], ordered[-1][0]) if ordered else (0, 0)

    def knows(self, name: str) -> bool:
        return name in self._series

    def at(self, time_ns: int) -> Reading:
        found: dict[str, Any] = {}
        provenance = {}
        for name, (times, values) in self._series.items():
            after = min(bisect_left(times, time_ns), len(times) - 1)
            before = max(after - 1, 0)
            near, far = sorted((before, after), key=lambda index: abs(times[index] - time_ns))
            offset_ns = time_ns - times[near]
            if abs(offset_ns) > self._max_age_ns:
                continue
            found[name] = values[near] + offset_ns if name in _CLOCKS else values[near]
            provenance[name] = Provenance(self._source, abs(offset_ns) / NS_PER_S)
            between = times[before] < time_ns < times[after]
            if between and name in _BLENDS and abs(times[far] - time_ns) <= self._max_age_ns:
                fraction = offset_ns / (times[far] - times[near])
                found[name] = _BLENDS[name](values[near], values[far], fraction)
        return Reading.of(found, provenance)


def _blend_signed(start: float, end: float, fraction: float) -> float:
    return math.remainder(blend_degrees(start, end, fraction), 360)


_BLENDS: dict[str, Callable[[float, float, float], float]] = {
    "altitude_m": blend_numbers,
    "pitch_deg": blend_numbers,
    "roll_deg": _blend_signed,
    "heading_deg": lambda start, end, fraction: blend_degrees(start, end, fraction) % 360,
    "latitude_deg": blend_numbers,
    "longitude_deg": _blend_signed,
    "velocity_north_mps": blend_numbers,
    "velocity_east_mps": blend_numbers,
    "velocity_down_mps": blend_numbers,
}


def with_given(reading: Reading, given: FlightState) -> Reading:
    return Reading(state=given).credited("given").over(reading)


def completed(reading: Reading, options: SourceOptions) -> Reading:
    """With what was given by hand, and with UTC and the light where they follow from the rest."""
    given = options.given
    if given.night is None and options.telemetry.light != "auto":
        given = dataclasses.replace(given, night=options.telemetry.light == "night")
    reading = with_given(reading, given)
    values, provenance = reading.known(), dict(reading.provenance)
    if "utc_ns" not in values and "local_ns" in values and options.utc_offset_h is not None:
        values["utc_ns"] = values["local_ns"] - round(options.utc_offset_h * NS_PER_HOUR)
        provenance["utc_ns"] = provenance["local_ns"]
    if "night" not in values and (night := _night(Reading.of(values, {}))) is not None:
        values["night"] = night
        clock = "utc_ns" if "utc_ns" in values else "local_ns"
        provenance["night"] = provenance.get(clock, Provenance("sun"))
    measured = (name for name in _STATE_FIELDS if name != "altitude_reference")
    return Reading.of(values, {name: provenance[name] for name in measured if name in provenance})


def _night(reading: Reading) -> bool | None:
    """By a clock of unknown zone, only where every plausible zone gives the same answer."""
    latitude, longitude = reading.state.latitude_deg, reading.state.longitude_deg
    if latitude is None or longitude is None:
        return None
    if reading.state.utc_ns is not None:
        return is_night(latitude, longitude, reading.state.utc_ns)
    if reading.local_ns is None:
        return None
    offsets_ns = (round((longitude / 15 + error) * NS_PER_HOUR) for error in _ZONE_ERRORS_H)
    answers = {is_night(latitude, longitude, reading.local_ns - offset) for offset in offsets_ns}
    return answers.pop() if len(answers) == 1 else None


def camera_for(width: int, height: int, options: SourceOptions, reading: Reading) -> Camera | None:
    """The lens given by hand, or else the one that the reading names."""
    focal_px = reading.focal_px
    if not focal_px and reading.focal_35mm:
        # The equivalent refers to the sensor's diagonal, and a wide picture is cut from 4:3.
        diagonal_px = max(math.hypot(width, height), 1.25 * max(width, height))
        focal_px = reading.focal_35mm * diagonal_px / _FILM_DIAGONAL_MM
    own = Camera.centred(width, height, focal_px) if focal_px else None
    return Lens(options.lens).camera(width, height, own)


def clock_ns(time: datetime) -> int | None:
    """Since 1970, taking a time with no zone as UTC. None for a clock that was never set."""
    if not 2000 < time.year < 2200:
        return None
    if time.tzinfo is not None:
        time = time.astimezone(timezone.utc).replace(tzinfo=None)
    return (time - _EPOCH) // timedelta(microseconds=1) * 1000


def position(latitude_deg: float | None, longitude_deg: float | None) -> dict[str, float]:
    """Nothing for half a position, an impossible one, or the 0, 0 of a receiver with no fix."""
    if latitude_deg is None or longitude_deg is None or latitude_deg == longitude_deg == 0:
        return {}
    if not (abs(latitude_deg) <= 90 and abs(longitude_deg) <= 180):
        return {}
    return {"latitude_deg": latitude_deg, "longitude_deg": longitude_deg}


def dji_angles(pitch: float | None, roll: float | None, yaw: float | None) -> dict[str, float]:
    """DJI's pitch is negative down, and straight down it may turn both roll and yaw by 180."""
    if pitch is None:
        return {}
    angles = camera_angles(from_euler(roll or 0.0, pitch, yaw or 0.0))
    found = {"pitch_deg": round(angles.pitch_deg, 3) + 0.0}
    if roll is not None:
        found["roll_deg"] = round(angles.roll_deg, 3) + 0.0
    if yaw is not None:
        found["heading_deg"] = round(angles.heading_deg, 3) % 360
    return found
