"""Where the camera points: from a gimbal, or from a fixed mount and the airframe."""

import math
from enum import Enum, auto
from typing import Any, NamedTuple

from uav_domain_experts.core import geometry
from uav_domain_experts.core.flight import Provenance
from uav_domain_experts.core.geometry import Quaternion, compose, slerp
from uav_domain_experts.telemetry import topics
from uav_domain_experts.telemetry.settings import TelemetrySettings
from uav_domain_experts.telemetry.track import Moment, Track, blend_degrees, first_known

_YAW_LOCK, _YAW_IN_VEHICLE_FRAME, _YAW_IN_EARTH_FRAME = 16, 32, 64
_BAD_ANGLES = 8 | 16 | 32 | 64 | 128 | 256
"""Encoder, power, motor, software and link faults, and calibration. Not the joint limits."""


class _Yaw(Enum):
    """What a gimbal's yaw is measured from."""

    NORTH = auto()
    VEHICLE = auto()
    VEHICLE_BUT_LOCKED = auto()
    INVALID = auto()


class _GimbalSample(NamedTuple):
    orientation: Quaternion
    yaw: _Yaw
    moment: Moment


class Pointing(NamedTuple):
    """Without `has_heading`, the orientation is right but for a turn about the vertical."""

    orientation: Quaternion
    has_heading: bool
    provenance: Provenance


class Attitude:
    def __init__(self, settings: TelemetrySettings) -> None:
        skew_s = settings.max_clock_skew_s
        self._settings = settings
        self._airframes = {
            source: Track[Quaternion](source, settings.max_age_s, skew_s)
            for source in (topics.IMU, topics.PX4_ATTITUDE)
        }
        self._compass = Track[float](topics.COMPASS, settings.max_age_s, skew_s)
        self._gimbals = {
            source: Track[_GimbalSample](source, settings.gimbal_max_age_s, skew_s)
            for source in topics.GIMBALS
        }
        self._mount = geometry.from_euler(
            settings.mount_roll_deg, -settings.mount_pitch_deg, settings.mount_yaw_deg
        )

    def add_imu(self, message: Any, moment: Moment) -> None:
        estimated = message.orientation_covariance[0] != -1
        orientation = _quaternion(message.orientation) if estimated else None
        self.add_airframe(topics.IMU, orientation and geometry.swap_ros_axes(orientation), moment)

    def add_airframe(
        self, source: topics.Source, orientation: Quaternion | None, moment: Moment
    ) -> None:
        self._airframes[source].add(moment, orientation)

    def add_compass(self, message: Any, moment: Moment) -> None:
        self._compass.add(moment, float(message.data) if 0 <= message.data <= 360 else None)

    def add_gimbal(self, message: Any, moment: Moment) -> None:
        self.add_gimbal_report(
            topics.GIMBAL, _quaternion(message.q), message.flags, message.failure_flags, moment
        )

    def add_gimbal_report(
        self,
        source: topics.Source,
        orientation: Quaternion | None,
        flags: int,
        failure_flags: int,
        moment: Moment,
    ) -> None:
        """The flags are MAVLink's."""
        self._add(source, None if failure_flags & _BAD_ANGLES else orientation, flags, moment)

    def add_mount_orientation(self, message: Any, moment: Moment) -> None:
        self._add(topics.MOUNT_ORIENTATION, _quaternion(message), 0, moment)

    def add_mount_status(self, message: Any, moment: Moment) -> None:
        vector = message.vector
        angles = [math.degrees(angle) for angle in (vector.x, vector.y, vector.z)]
        orientation = geometry.from_euler(*angles) if all(map(math.isfinite, angles)) else None
        self._add(topics.MOUNT_STATUS, orientation, 0, moment)

    def _add(
        self, source: topics.Source, orientation: Quaternion | None, flags: int, moment: Moment
    ) -> None:
        sample = orientation and _GimbalSample(orientation, self._yaw_frame(flags), moment)
        self._gimbals[source].add(moment, sample)

    def _yaw_frame(self, flags: int) -> _Yaw:
        if self._settings.gimbal_yaw_frame != "auto":
            return _Yaw.NORTH if self._settings.gimbal_yaw_frame == "north" else _Yaw.VEHICLE
        if flags & _YAW_IN_VEHICLE_FRAME:
            if flags & _YAW_IN_EARTH_FRAME:
                return _Yaw.INVALID
            return _Yaw.VEHICLE_BUT_LOCKED if flags & _YAW_LOCK else _Yaw.VEHICLE
        return _Yaw.NORTH if flags & (_YAW_IN_EARTH_FRAME | _YAW_LOCK) else _Yaw.VEHICLE

    def airframe_at(self, moment: Moment) -> tuple[Quaternion, Provenance] | None:
        return first_known(self._airframes.values(), moment, slerp)

    def camera_at(
        self, moment: Moment, airframe: tuple[Quaternion, Provenance] | None
    ) -> Pointing | None:
        if self._settings.mount == "fixed":
            return airframe and Pointing(compose(airframe[0], self._mount), True, airframe[1])
        if self._settings.gimbal_pitch_reference == "body":
            found = first_known(self._gimbals.values(), moment, _blend_joints)
            if found is None or airframe is None:
                return None
            orientation = compose(airframe[0], found[0].orientation)
            return Pointing(compose(orientation, self._mount), True, found[1])

        def from_north(sample: _GimbalSample) -> _GimbalSample:
            return self._from_north(sample, moment, airframe)

        def blend(start: _GimbalSample, end: _GimbalSample, fraction: float) -> _GimbalSample:
            return _blend_joints(from_north(start), from_north(end), fraction)

        found = first_known(self._gimbals.values(), moment, blend)
        if found is None:
            return None
        sample = from_north(found[0])
        orientation = compose(sample.orientation, self._mount)
        return Pointing(orientation, sample.yaw is _Yaw.NORTH, found[1])

    def _from_north(
        self, sample: _GimbalSample, moment: Moment, airframe: tuple[Quaternion, Provenance] | None
    ) -> _GimbalSample:
        """Only the heading is added: a stabilised gimbal's roll and pitch are from the horizon."""
        if sample.yaw in (_Yaw.NORTH, _Yaw.INVALID):
            return sample
        if sample.yaw is _Yaw.VEHICLE_BUT_LOCKED:
            # It has held its bearing since it reported, however the vehicle has turned.
            heading_deg = self._heading_deg(sample.moment, self.airframe_at(sample.moment))
        else:
            heading_deg = self._heading_deg(moment, airframe)
        if heading_deg is None:
            return sample
        turned = compose(geometry.about_down(heading_deg), sample.orientation)
        return _GimbalSample(turned, _Yaw.NORTH, sample.moment)

    def _heading_deg(
        self, moment: Moment, airframe: tuple[Quaternion, Provenance] | None
    ) -> float | None:
        if airframe:
            return geometry.yaw_deg(airframe[0])
        compass = self._compass.at(moment, blend_degrees)
        return None if compass is None else compass[0]


def _quaternion(message: Any) -> Quaternion | None:
    return geometry.normalised(message.x, message.y, message.z, message.w)


def _blend_joints(nearer: _GimbalSample, other: _GimbalSample, fraction: float) -> _GimbalSample:
    if nearer.yaw is not other.yaw:
        return nearer
    orientation = slerp(nearer.orientation, other.orientation, fraction)
    return _GimbalSample(orientation, nearer.yaw, nearer.moment)
