"""Camera orientation and flat ground.

An orientation turns the camera's forward, right, down axes into north, east, down. Quaternions are
plain tuples because telemetry handles hundreds a second, one at a time, where NumPy is slower.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Quaternion = tuple[float, float, float, float]
"""x, y, z, w, of unit length."""

_MIN_NORM = 0.1
_NEARLY_PARALLEL = 0.999999


class CameraAngles(NamedTuple):
    """As in `FlightState`: yaw, then roll, then pitch, the order of a gimbal's joints.

    Unlike an aircraft's Euler angles, all three stay defined when looking straight down.
    """

    pitch_deg: float
    roll_deg: float
    heading_deg: float


def normalised(x: float, y: float, z: float, w: float) -> Quaternion | None:
    """`None` if the numbers are no rotation: not finite, or all near zero."""
    norm = math.hypot(x, y, z, w)
    if not _MIN_NORM < norm < math.inf:
        return None
    return (x / norm, y / norm, z / norm, w / norm)


def compose(outer: Quaternion, inner: Quaternion) -> Quaternion:
    """The rotation `inner`, taken in the axes that `outer` leads to."""
    ax, ay, az, aw = outer
    bx, by, bz, bw = inner
    return (
        aw * bx + ax * bw + ay * bz - az * by,
        aw * by - ax * bz + ay * bw + az * bx,
        aw * bz + ax * by - ay * bx + az * bw,
        aw * bw - ax * bx - ay * by - az * bz,
    )


def slerp(start: Quaternion, end: Quaternion, fraction: float) -> Quaternion:
    """Turn from `start` to `end` at a steady rate, the short way round."""
    ax, ay, az, aw = start
    bx, by, bz, bw = end
    dot = ax * bx + ay * by + az * bz + aw * bw
    a, b = 1 - fraction, fraction
    if abs(dot) < _NEARLY_PARALLEL:
        angle = math.acos(abs(dot))
        a, b = math.sin(a * angle) / math.sin(angle), math.sin(b * angle) / math.sin(angle)
    if dot < 0:
        b = -b
    return (a * ax + b * bx, a * ay + b * by, a * az + b * bz, a * aw + b * bw)


def about_forward(angle_deg: float) -> Quaternion:
    """Roll: positive lowers the right side."""
    half = math.radians(angle_deg) / 2
    return (math.sin(half), 0.0, 0.0, math.cos(half))


def about_right(angle_deg: float) -> Quaternion:
    """Pitch as an autopilot means it: positive raises the nose."""
    half = math.radians(angle_deg) / 2
    return (0.0, math.sin(half), 0.0, math.cos(half))


def about_down(angle_deg: float) -> Quaternion:
    """Yaw: positive is clockwise from above."""
    half = math.radians(angle_deg) / 2
    return (0.0, 0.0, math.sin(half), math.cos(half))


def from_euler(roll_deg: float, nose_up_deg: float, yaw_deg: float) -> Quaternion:
    """An aircraft's Euler angles: yaw, then pitch, then roll."""
    return compose(compose(about_down(yaw_deg), about_right(nose_up_deg)), about_forward(roll_deg))


def swap_ros_axes(orientation: Quaternion) -> Quaternion:
    """Forward, left, up in east, north, up to our convention, or back: it is its own inverse."""
    x, y, z, w = orientation
    half = math.sqrt(0.5)
    return (half * (x + y), half * (x - y), half * (w - z), half * (w + z))


def yaw_deg(airframe: Quaternion) -> float:
    """Where the nose points, clockwise from north, from -180 to 180."""
    x, y, z, w = airframe
    return math.degrees(math.atan2(2 * (x * y + w * z), 1 - 2 * (y * y + z * z)))


def tilt_cosine(airframe: Quaternion) -> float:
    """The cosine of the angle between the airframe's down axis and the vertical."""
    x, y, _, _ = airframe
    return 1 - 2 * (x * x + y * y)


def camera_angles(orientation: Quaternion) -> CameraAngles:
    """Past the vertical the depression falls again, and the heading stays that of the image's top.

    So these angles do not say on which side of the vertical a camera looks: cast rays with the
    quaternion.
    """
    x, y, z, w = orientation
    level = math.hypot(1 - 2 * (y * y + z * z), 2 * (x * y + w * z))
    right_north, right_east = 2 * (x * y - w * z), 1 - 2 * (x * x + z * z)
    return CameraAngles(
        math.degrees(math.atan2(2 * (x * z - w * y), level)),
        math.degrees(math.atan2(2 * (y * z + w * x), math.hypot(right_north, right_east))),
        math.degrees(math.atan2(-right_north, right_east)) % 360,
    )


def camera_orientation(
    pitch_deg: float, roll_deg: float = 0.0, heading_deg: float = 0.0
) -> Quaternion:
    """The inverse of `camera_angles`. A rolled camera cannot look straight down, and gets close."""
    sine = math.sin(math.radians(pitch_deg)) / math.cos(math.radians(roll_deg))
    joint_deg = math.degrees(math.asin(max(-1.0, min(1.0, sine)))) if roll_deg else pitch_deg
    rolled = compose(about_down(heading_deg), about_forward(roll_deg))
    return compose(rolled, about_right(-joint_deg))


def rotation_matrix(orientation: Quaternion) -> NDArray[np.float64]:
    """Its columns are the forward, right and down axes."""
    x, y, z, w = orientation
    return np.array(
        [
            [1 - 2 * (y * y + z * z), 2 * (x * y - w * z), 2 * (x * z + w * y)],
            [2 * (x * y + w * z), 1 - 2 * (x * x + z * z), 2 * (y * z - w * x)],
            [2 * (x * z - w * y), 2 * (y * z + w * x), 1 - 2 * (x * x + y * y)],
        ]
    )


def ground_offsets_m(rays: NDArray[np.float64], height_m: float) -> NDArray[np.float64]:
    """North and east (..., 2) to where rays meet flat ground. NaN at and above the horizon."""
    down = rays[..., 2:]
    return rays[..., :2] * height_m / np.where(down > 0, down, np.nan)
