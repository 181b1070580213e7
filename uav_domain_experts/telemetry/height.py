"""Height above the ground where something measures it, and otherwise above home."""

import math
from functools import partial
from typing import Any

from uav_domain_experts.core.flight import AltitudeReference, Provenance
from uav_domain_experts.core.geometry import Quaternion, tilt_cosine
from uav_domain_experts.telemetry import topics
from uav_domain_experts.telemetry.settings import TelemetrySettings
from uav_domain_experts.telemetry.track import Moment, Track, blend_numbers, first_known

_MAX_HEIGHT_M = 30_000.0
_MIN_TILT_COSINE = math.cos(math.radians(35))
"""Tilted further, a beam measures a slope or a wall rather than the ground below."""
_UNSTATED_RANGE_M = 1000.0
"""The limit that MAVROS writes when the autopilot gives none."""
_PX4_MODES = ("AUTO.", "POSCTL", "ALTCTL", "OFFBOARD", "STABILIZED", "RATTITUDE")


class Height:
    def __init__(self, settings: TelemetrySettings) -> None:
        track = partial(
            Track[float], max_age_s=settings.max_age_s, max_skew_s=settings.max_clock_skew_s
        )
        self._prefer_ground = settings.height_reference == "ground"
        self._max_range_m = settings.rangefinder_max_m
        estimators = (topics.ALTITUDE, topics.PX4_LOCAL_POSITION)
        self._clearances = {source: track(source) for source in estimators}
        self._terrain = track(topics.TERRAIN)
        rangefinders = (topics.OWN_RANGEFINDER, *topics.STOCK_RANGEFINDERS)
        self._ranges = {source: track(source) for source in rangefinders}
        self._unbounded_ranges = {source: track(source) for source in rangefinders}
        self._above_home = {
            source: track(source)
            for source in (*estimators, topics.ODOMETRY, topics.RELATIVE_ALTITUDE)
        }
        self.armed = False
        self.is_px4 = settings.autopilot == "px4"
        self._may_be_px4 = settings.autopilot != "ardupilot"

    def add_state(self, message: Any, moment: Moment) -> None:
        if message.connected:
            self.armed = message.armed
            self.is_px4 |= self._may_be_px4 and message.mode.startswith(_PX4_MODES)

    def add_altitude(self, message: Any, moment: Moment) -> None:
        """The message's `terrain` is the ground's elevation, not a height, and is left alone."""
        self.is_px4 |= _height(message.relative) is not None
        self.add_heights(topics.ALTITUDE, message.relative, message.bottom_clearance, moment)

    def add_heights(
        self, source: topics.Source, above_home_m: float, clearance_m: float, moment: Moment
    ) -> None:
        """NaN is unknown."""
        self._above_home[source].add(moment, _height(above_home_m))
        self._clearances[source].add(moment, _clearance(clearance_m))

    def add_odometry(self, message: Any, moment: Moment) -> None:
        self._above_home[topics.ODOMETRY].add(moment, self._rel_alt(message.pose.pose.position.z))

    def add_relative_altitude(self, message: Any, moment: Moment) -> None:
        self._above_home[topics.RELATIVE_ALTITUDE].add(moment, self._rel_alt(message.data))

    def _rel_alt(self, value: float) -> float | None:
        # PX4 sends the height above sea level here until home is set, which arming makes sure of.
        return None if self.is_px4 and not self.armed else _height(value)

    def add_terrain(self, message: Any, moment: Moment) -> None:
        self._terrain.add(moment, _clearance(message.current_height) if message.spacing else None)

    def add_range(self, source: topics.Source, message: Any, moment: Moment) -> None:
        stated = 0 < message.max_range != _UNSTATED_RANGE_M
        limit_m = min(message.max_range if stated else math.inf, self._max_range_m or math.inf)
        range_m = _clearance(message.range) if message.min_range < message.range < limit_m else None
        tracks = self._unbounded_ranges if math.isinf(limit_m) else self._ranges
        tracks[source].add(moment, range_m)

    def at(
        self, moment: Moment, airframe: Quaternion | None
    ) -> tuple[float, Provenance, AltitudeReference] | None:
        if self._prefer_ground:
            found = (
                first_known(self._clearances.values(), moment, blend_numbers)
                or _vertical(first_known(self._ranges.values(), moment, blend_numbers), airframe)
                or self._terrain.at(moment, blend_numbers)
            )
            if found:
                return *found, "ground"
        if found := first_known(self._above_home.values(), moment, blend_numbers):
            return *found, "home"
        # A rangefinder with no known limit may be stuck at it, so it is the last resort.
        beam = first_known(self._unbounded_ranges.values(), moment, blend_numbers)
        if self._prefer_ground and (found := _vertical(beam, airframe)):
            return *found, "ground"
        return None


def _height(value: float) -> float | None:
    return float(value) if abs(value) < _MAX_HEIGHT_M else None


def _clearance(value: float) -> float | None:
    return _height(value) if value > 0 else None


def _vertical(
    beam: tuple[float, Provenance] | None, airframe: Quaternion | None
) -> tuple[float, Provenance] | None:
    if beam is None or airframe is None:
        return beam
    cosine = tilt_cosine(airframe)
    return (beam[0] * cosine, beam[1]) if cosine >= _MIN_TILT_COSINE else None
