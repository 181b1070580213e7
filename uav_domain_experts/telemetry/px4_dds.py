"""PX4's own uXRCE-DDS messages as samples. They are north, east, down already."""

import math
from typing import Any

from uav_domain_experts.core import geometry
from uav_domain_experts.telemetry import topics
from uav_domain_experts.telemetry.attitude import Attitude
from uav_domain_experts.telemetry.height import Height
from uav_domain_experts.telemetry.navigation import Navigation
from uav_domain_experts.telemetry.track import Moment

_ARMED = 2


class Px4Dds:
    """Home is where the vehicle last stood, and the estimator's origin until that has been seen.

    PX4 sends `home_position` only when it changes, and older releases not at all.
    """

    def __init__(
        self, height: Height, attitude: Attitude, navigation: Navigation, gimbal_id: int
    ) -> None:
        self._height, self._attitude, self._navigation = height, attitude, navigation
        self._gimbal_id = gimbal_id
        self._down_m = math.nan
        self._home_down_m = 0.0

    def add_status(self, message: Any, moment: Moment) -> None:
        self._height.armed = message.arming_state == _ARMED
        if not message.takeoff_time and math.isfinite(self._down_m):
            self._home_down_m = self._down_m

    def add_local_position(self, message: Any, moment: Moment) -> None:
        self._down_m = message.z if message.z_valid else math.nan
        clearance_m = message.dist_bottom if message.dist_bottom_valid else math.nan
        self._height.add_heights(
            topics.PX4_LOCAL_POSITION, self._home_down_m - self._down_m, clearance_m, moment
        )
        valid = message.v_xy_valid and message.v_z_valid
        velocity = (message.vx, message.vy, message.vz) if valid else (math.nan,) * 3
        self._navigation.add_north_east_down(topics.PX4_LOCAL_POSITION, velocity, moment)

    def add_global_position(self, message: Any, moment: Moment) -> None:
        position = (message.lat, message.lon) if message.lat_lon_valid else (math.nan,) * 2
        self._navigation.add_position(topics.PX4_GLOBAL_POSITION, position, moment)

    def add_attitude(self, message: Any, moment: Moment) -> None:
        self._attitude.add_airframe(topics.PX4_ATTITUDE, _orientation(message), moment)

    def add_gimbal(self, message: Any, moment: Moment) -> None:
        if self._gimbal_id in (0, message.gimbal_device_id):
            self._attitude.add_gimbal_report(
                topics.PX4_GIMBAL,
                _orientation(message),
                message.device_flags,
                message.failure_flags,
                moment,
            )


def _orientation(message: Any) -> geometry.Quaternion | None:
    w, x, y, z = message.q
    return geometry.normalised(x, y, z, w)
