"""Position, velocity and the time of day."""

import math
from typing import Any

from uav_domain_experts.core.flight import Provenance
from uav_domain_experts.messages.stamps import time_ns
from uav_domain_experts.telemetry import topics
from uav_domain_experts.telemetry.settings import TelemetrySettings
from uav_domain_experts.telemetry.track import (
    Moment,
    Track,
    blend_degrees,
    blend_numbers,
    first_known,
)

Position = tuple[float, float]
"""Latitude and longitude in degrees."""
Velocity = tuple[float, float, float]
"""North, east and down in metres per second."""

_NOWHERE = (math.nan, math.nan)
_MAX_SPEED_MPS = 1000.0
_TIME_MAX_AGE_S = 600.0
"""Clocks drift slowly, so one GPS time serves long after it was sent."""
_YEAR_2010_NS, _YEAR_2060_NS = 1_262_304_000 * 10**9, 2_840_140_800 * 10**9
_STAMP, _CLOCK = Provenance("image stamp", 0.0), Provenance("system clock", 0.0)


class Navigation:
    def __init__(self, settings: TelemetrySettings) -> None:
        age_s, skew_s = settings.max_age_s, settings.max_clock_skew_s
        self._positions = {
            source: Track[Position](source, age_s, skew_s)
            for source in (topics.POSITION, topics.RAW_FIX, topics.PX4_GLOBAL_POSITION)
        }
        self._velocities = {
            source: Track[Velocity](source, age_s, skew_s)
            for source in (topics.VELOCITY, topics.ODOMETRY, topics.PX4_LOCAL_POSITION)
        }
        self._utc = Track[int](topics.TIME_REFERENCE, _TIME_MAX_AGE_S, skew_s)

    def add_fix(self, source: topics.Source, message: Any, moment: Moment) -> None:
        position = float(message.latitude), float(message.longitude)
        self.add_position(source, position if message.status.status >= 0 else _NOWHERE, moment)

    def add_position(self, source: topics.Source, position: Position, moment: Moment) -> None:
        on_earth = abs(position[0]) <= 90 and abs(position[1]) <= 180
        # ArduPilot goes on sending, with zeros, when it has no position.
        self._positions[source].add(moment, position if on_earth and position != (0, 0) else None)

    def add_north_east_down(
        self, source: topics.Source, velocity: Velocity, moment: Moment
    ) -> None:
        self._velocities[source].add(moment, _velocity(*velocity))

    def add_velocity(self, message: Any, moment: Moment) -> None:
        linear = message.twist.linear
        self.add_north_east_down(topics.VELOCITY, (linear.y, linear.x, -linear.z), moment)

    def add_odometry(self, message: Any, moment: Moment) -> None:
        """MAVROS leaves this topic's z pointing down."""
        linear = message.twist.twist.linear
        self.add_north_east_down(topics.ODOMETRY, (linear.y, linear.x, linear.z), moment)

    def add_time(self, message: Any, moment: Moment) -> None:
        utc_ns = time_ns(message.time_ref)
        if _is_date(utc_ns):
            self._utc.add(moment, utc_ns)

    def position_at(self, moment: Moment) -> tuple[Position, Provenance] | None:
        return first_known(self._positions.values(), moment, _blend_positions)

    def velocity_at(self, moment: Moment) -> tuple[Velocity, Provenance] | None:
        return first_known(self._velocities.values(), moment, _blend_velocities)

    def utc_at(self, moment: Moment) -> tuple[int, Provenance] | None:
        """The autopilot's time, or else the companion computer's if that has been set."""
        if found := self._utc.nearest(moment):
            utc_ns, since_ns = found
            return utc_ns + since_ns, Provenance(topics.TIME_REFERENCE.name, abs(since_ns) / 1e9)
        if _is_date(moment.stamp_ns):
            return moment.stamp_ns, _STAMP
        return (moment.arrival_ns, _CLOCK) if _is_date(moment.arrival_ns) else None


def _is_date(moment_ns: int) -> bool:
    """An unset or simulated clock reads 1970, and one with its offset added twice 2070 or later."""
    return _YEAR_2010_NS <= moment_ns < _YEAR_2060_NS


def _velocity(north: float, east: float, down: float) -> Velocity | None:
    if abs(north) + abs(east) + abs(down) < _MAX_SPEED_MPS:
        return float(north), float(east), float(down)
    return None


def _blend_positions(start: Position, end: Position, fraction: float) -> Position:
    longitude = blend_degrees(start[1], end[1], fraction)
    if abs(longitude) > 180:
        longitude = (longitude + 180) % 360 - 180
    return blend_numbers(start[0], end[0], fraction), longitude


def _blend_velocities(start: Velocity, end: Velocity, fraction: float) -> Velocity:
    return (
        blend_numbers(start[0], end[0], fraction),
        blend_numbers(start[1], end[1], fraction),
        blend_numbers(start[2], end[2], fraction),
    )
