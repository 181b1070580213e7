"""What may be said to the autopilot: a line of text, and angles for the gimbal. Nothing else."""

import math
from collections import Counter
from typing import NamedTuple

from uav_domain_experts.core import geometry
from uav_domain_experts.core.errors import UavExpertsError
from uav_domain_experts.core.flight import FlightState
from uav_domain_experts.sightings.ground import LocalFrame, wrapped_deg
from uav_domain_experts.sightings.register import Sighting
from uav_domain_experts.sightings.survey import Chart, counts_text
from uav_domain_experts.sightings.viewpoint import inverse
from uav_domain_experts.telemetry.settings import TelemetrySettings

TEXT_BYTES = 49
"""MAVROS cuts a status text here."""

_MOST_WAITING = 30
_AIM_EVERY_S = 1.0


class AimError(UavExpertsError):
    """The gimbal cannot be pointed at a sighting now."""


class Announcer:
    """A line for each new sighting, in turn. A long queue is summed up in one line instead."""

    def __init__(self, every_s: float) -> None:
        self._every_s = every_s
        self._spoke_s = -math.inf
        self._last_id = 0

    def due(self, chart: Chart, now_s: float) -> str | None:
        waiting = [sighting for sighting in chart.sightings if sighting.id > self._last_id]
        if not waiting or now_s < self._spoke_s + self._every_s:
            return None
        self._spoke_s = now_s
        if len(waiting) > _MOST_WAITING:
            self._last_id = waiting[-1].id
            counts = Counter(sighting.class_name for sighting in waiting)
            return _ascii(f"{len(waiting)} more: {counts_text(counts)}")[:TEXT_BYTES]
        self._last_id = waiting[0].id
        return status_text(waiting[0], chart.origin)


def status_text(sighting: Sighting, origin: LocalFrame) -> str:
    """Such as "person 3 47.39774,8.54559 +-6m". It is the name that is cut, never the place."""
    latitude_deg, longitude_deg = origin.to_degrees(*sighting.place[:2])
    radius_m = math.ceil(sighting.place.radius_m)
    rest = f" {sighting.id} {latitude_deg:.5f},{longitude_deg:.5f} +-{radius_m}m"
    return _ascii(sighting.class_name)[: TEXT_BYTES - len(rest)] + rest


def _ascii(text: str) -> str:
    return text.encode("ascii", "replace").decode()


class Aim(NamedTuple):
    """As MAVLink has them: pitch is negative down, and yaw is from north."""

    sighting: Sighting
    pitch_deg: float
    yaw_deg: float


class Aimer:
    """Angles, and not a region of interest, which an autopilot may turn the vehicle to follow."""

    def __init__(self, settings: TelemetrySettings) -> None:
        self._settings = settings
        self._aimed_s = -math.inf

    def aim(self, chart: Chart | None, sighting_id: int, state: FlightState, now_s: float) -> Aim:
        """At the newest sighting, if the id is 0. Raises `AimError`."""
        settings = self._settings
        if settings.mount == "fixed":
            raise AimError("the camera is fixed to the airframe")
        if now_s < self._aimed_s + _AIM_EVERY_S:
            raise AimError(f"the gimbal is pointed at most once in {_AIM_EVERY_S:g} s")
        chosen = [s for s in chart.sightings if sighting_id in (0, s.id)] if chart else []
        if not (chart and chosen):
            raise AimError(f"there is no sighting {sighting_id or 'yet'}")
        if state.latitude_deg is None or state.longitude_deg is None or state.altitude_m is None:
            raise AimError("the telemetry has no position or no height")
        self._aimed_s, place = now_s, chosen[-1].place
        north_m, east_m = chart.origin.to_metres(state.latitude_deg, state.longitude_deg)
        north_m, east_m = place.north_m - north_m, place.east_m - east_m
        wanted = geometry.camera_orientation(
            math.degrees(math.atan2(state.altitude_m, math.hypot(north_m, east_m))),
            heading_deg=math.degrees(math.atan2(east_m, north_m)),
        )
        mount = geometry.from_euler(0.0, -settings.mount_pitch_deg, settings.mount_yaw_deg)
        angles = geometry.camera_angles(geometry.compose(wanted, inverse(mount)))
        return Aim(chosen[-1], -angles.pitch_deg, wrapped_deg(angles.heading_deg))
