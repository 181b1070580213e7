"""Where the camera was for each frame, and how it has moved since the one before."""

import math
from collections import deque
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from uav_domain_experts.core import geometry
from uav_domain_experts.core.camera import Camera
from uav_domain_experts.core.flight import FlightState
from uav_domain_experts.core.frame import Frame
from uav_domain_experts.core.geometry import Quaternion
from uav_domain_experts.sightings import optics
from uav_domain_experts.sightings.ground import Floats, LocalFrame
from uav_domain_experts.telemetry.clock import LEAST_JUMP_NS

MIN_HEIGHT_M = 3.0
"""Below this the drone is taken to be on the ground, with its crew in view."""

_TURN_WINDOW_S = 0.25

Vector = tuple[float, float, float]


@dataclass(frozen=True, slots=True, eq=False)
class Viewpoint:
    """What one frame's telemetry says. Vectors are north, east and down.

    Without a heading in the `state`, `rotation` is right but for a turn about the vertical.
    """

    time_s: float
    state: FlightState
    camera: Camera | None
    rotation: Floats | None
    north_east_m: tuple[float, float] | None
    velocity_mps: Vector | None
    turn_rad_per_s: Vector
    attitude_age_s: float
    position_age_s: float
    height_age_s: float

    def lacks(self) -> str | None:
        """Why nothing in this frame can be given a position, if that is so."""
        if self.camera is None:
            return "the lens is unknown: publish camera_info, or set field_of_view_deg"
        if not optics.is_understood(self.camera):
            return f"the distortion model {self.camera.distortion_model!r} is not supported"
        if missing := self.unknowns():
            return f"the telemetry has no {' or '.join(missing)}"
        return None

    def unknowns(self) -> list[str]:
        """What a position needs of the telemetry, and does not have."""
        known = {
            "position": self.north_east_m,
            "height": self.state.altitude_m,
            "camera pitch": self.rotation,
            "heading": self.state.heading_deg,
        }
        return [name for name, value in known.items() if value is None]

    @property
    def sees_ground(self) -> bool:
        """Whether there is a `camera`, a `rotation`, a position and a height to cast rays from."""
        return self.is_airborne and not self.lacks()

    @property
    def is_airborne(self) -> bool:
        return (self.state.altitude_m or 0.0) >= MIN_HEIGHT_M

    def motion_since(self, earlier: "Viewpoint") -> Floats:
        """The homography that takes the ground's undistorted pixels from then to now.

        It holds as much as is known of the zoom, the turn and the travel.
        """
        if self.camera is None or earlier.camera is None:
            return np.eye(3)
        rays = optics.ray_matrix(earlier.camera)
        same_north = (self.state.heading_deg is None) == (earlier.state.heading_deg is None)
        if self.rotation is not None and earlier.rotation is not None and same_north:
            rays = earlier.rotation @ rays
            if travel := self._travel_since(earlier):
                rays -= np.outer(travel, rays[2])
            rays = self.rotation.T @ rays
        return optics.pixel_matrix(self.camera) @ rays

    def _travel_since(self, earlier: "Viewpoint") -> Vector | None:
        """In heights. Velocity comes first, since positions arrive in steps."""
        height_m = earlier.state.altitude_m
        if self.state.heading_deg is None or height_m is None or not earlier.is_airborne:
            return None
        if self.velocity_mps and earlier.velocity_mps:
            half_s = (self.time_s - earlier.time_s) / 2
            pairs = zip(self.velocity_mps, earlier.velocity_mps, strict=True)
            north_m, east_m, down_m = ((now + then) * half_s for now, then in pairs)
        elif self.north_east_m and earlier.north_east_m:
            north_m = self.north_east_m[0] - earlier.north_east_m[0]
            east_m = self.north_east_m[1] - earlier.north_east_m[1]
            down_m = height_m - (self.state.altitude_m or height_m)
        else:
            return None
        return north_m / height_m, east_m / height_m, down_m / height_m


class _Attitude(NamedTuple):
    time_s: float
    age_s: float
    orientation: Quaternion


class Viewpoints:
    """Makes each frame's `Viewpoint`, on a clock that starts at 0 and never runs backwards.

    With no `origin`, the first position becomes it.
    """

    def __init__(self, origin: LocalFrame | None = None) -> None:
        self.origin = origin
        self._time_s = 0.0
        self._last_ns: tuple[int, int] | None = None
        self._attitudes: deque[_Attitude] = deque(maxlen=256)

    def of(
        self, frame: Frame, orientation: Quaternion | None = None, arrival_ns: int = 0
    ) -> Viewpoint:
        """`orientation` is better than the state's angles, which fold over past the vertical."""
        state = frame.state
        self._tick(frame.stamp_ns or arrival_ns, arrival_ns)
        if orientation is None and state.pitch_deg is not None:
            orientation = geometry.camera_orientation(
                state.pitch_deg, state.roll_deg or 0.0, state.heading_deg or 0.0
            )
        north_east_m = None
        if state.latitude_deg is not None and state.longitude_deg is not None:
            self.origin = self.origin or LocalFrame(state.latitude_deg, state.longitude_deg)
            north_east_m = self.origin.to_metres(state.latitude_deg, state.longitude_deg)
        velocity_mps = None
        if state.velocity_north_mps is not None and state.velocity_east_mps is not None:
            down_mps = state.velocity_down_mps or 0.0
            velocity_mps = state.velocity_north_mps, state.velocity_east_mps, down_mps
        attitude_age_s = _age_s(frame, "pitch_deg")
        from_north = None if state.heading_deg is None else orientation
        return Viewpoint(
            time_s=self._time_s,
            state=state,
            camera=frame.camera,
            rotation=None if orientation is None else geometry.rotation_matrix(orientation),
            north_east_m=north_east_m,
            velocity_mps=velocity_mps,
            turn_rad_per_s=self._turn_rate(from_north, attitude_age_s),
            attitude_age_s=attitude_age_s,
            position_age_s=_age_s(frame, "latitude_deg"),
            height_age_s=_age_s(frame, "altitude_m"),
        )

    def _tick(self, stamp_ns: int, arrival_ns: int) -> None:
        """Where stamps stand still, step back or leap ahead, arrival times stand in."""
        if self._last_ns:
            step_ns, waited_ns = stamp_ns - self._last_ns[0], max(arrival_ns - self._last_ns[1], 0)
            leapt = arrival_ns and step_ns - waited_ns >= LEAST_JUMP_NS
            self._time_s += (waited_ns if step_ns <= 0 or leapt else step_ns) / 1e9
        self._last_ns = stamp_ns, arrival_ns

    def _turn_rate(self, orientation: Quaternion | None, age_s: float) -> Vector:
        """Measured from before the latest sample, so that a held one does not look like rest."""
        attitudes = self._attitudes
        if orientation is None:
            attitudes.clear()
            return 0.0, 0.0, 0.0
        attitudes.append(_Attitude(self._time_s, age_s, orientation))
        since_s = self._time_s - age_s - _TURN_WINDOW_S
        while len(attitudes) > 2 and attitudes[1].time_s <= since_s:
            attitudes.popleft()
        then = attitudes[0]
        *axis, w = geometry.compose(orientation, inverse(then.orientation))
        sine = math.hypot(*axis)
        elapsed_s = max(self._time_s - then.time_s + then.age_s - age_s, _TURN_WINDOW_S)
        rate = math.copysign(2 * math.atan2(sine, abs(w)), w) / sine / elapsed_s if sine else 0.0
        return axis[0] * rate, axis[1] * rate, axis[2] * rate


def inverse(orientation: Quaternion) -> Quaternion:
    x, y, z, w = orientation
    return -x, -y, -z, w


def _age_s(frame: Frame, name: str) -> float:
    origin = frame.provenance.get(name)
    return (origin and origin.age_s) or 0.0
