"""MAVROS's messages with values given by hand, each as a topic and a message for `Telemetry.add`.

Only the fields that telemetry reads are there. Times are in seconds after `START_NS`.
"""

import math
from types import SimpleNamespace as Fields

START_NS = 1_718_964_000 * 10**9  # 2024-06-21 10:00 UTC
NAN = math.nan
LEVEL = (0.0, 0.0, 0.0, 1.0)


def ns(seconds):
    return START_NS + round(seconds * 1e9)


def ros_time(time_ns):
    return Fields(sec=time_ns // 10**9, nanosec=time_ns % 10**9)


def feed(telemetry, at_s, *messages, stamp_ns=None):
    """Add messages that arrive at `at_s`, stamped with that time unless told otherwise."""
    for name, message in messages:
        if hasattr(message, "header"):
            message.header = Fields(stamp=ros_time(ns(at_s) if stamp_ns is None else stamp_ns))
        telemetry.add(name if name.startswith("/") else f"/mavros/{name}", message, ns(at_s))
    return telemetry


def state_at(telemetry, at_s):
    return telemetry.state_at(ns(at_s), ns(at_s))[0]


def _stamped(**fields):
    return Fields(header=None, **fields)


def _xyzw(values):
    return Fields(**dict(zip("xyzw", values, strict=False)))


def altitude(relative=NAN, clearance=NAN):
    return "altitude", _stamped(relative=relative, bottom_clearance=clearance, terrain=3.0)


def rel_alt(metres):
    return "global_position/rel_alt", Fields(data=metres)


def odometry(metres, east_north_down=(0, 0, 0)):
    return "global_position/local", _stamped(
        pose=Fields(pose=Fields(position=Fields(z=metres))),
        twist=Fields(twist=Fields(linear=_xyzw(east_north_down))),
    )


def terrain(metres, spacing=100):
    return "terrain/report", _stamped(current_height=metres, spacing=spacing)


def rangefinder(metres, limits=(0.2, 60.0), topic="rangefinder_pub"):
    return topic, _stamped(range=metres, min_range=limits[0], max_range=limits[1])


def status(armed=False, mode="LOITER", connected=True):
    return "state", _stamped(armed=armed, mode=mode, connected=connected)


def imu(orientation, covariance=0.0):
    return "imu/data", _stamped(orientation=_xyzw(orientation), orientation_covariance=[covariance])


def airframe(heading_deg=0.0, nose_down_deg=0.0):
    """In ROS's axes yaw runs anticlockwise from east, and positive pitch lowers the nose."""
    yaw, pitch = math.radians(90 - heading_deg) / 2, math.radians(nose_down_deg) / 2
    sy, cy, sp, cp = math.sin(yaw), math.cos(yaw), math.sin(pitch), math.cos(pitch)
    return imu((-sy * sp, cy * sp, sy * cp, cy * cp))


def compass(degrees):
    return "global_position/compass_hdg", Fields(data=degrees)


def looking(down_deg, yaw_deg=0.0):
    yaw, pitch = math.radians(yaw_deg) / 2, math.radians(-down_deg) / 2
    sy, cy, sp, cp = math.sin(yaw), math.cos(yaw), math.sin(pitch), math.cos(pitch)
    return (-sy * sp, cy * sp, sy * cp, cy * cp)


def gimbal(orientation, flags=44, failure_flags=0):
    return "gimbal_control/device/attitude_status", _stamped(
        q=_xyzw(orientation), flags=flags, failure_flags=failure_flags
    )


def mount_orientation(orientation):
    return "mount_control/orientation", _xyzw(orientation)


def mount_status(radians):
    return "mount_control/status", _stamped(vector=_xyzw(radians))


def fix(latitude, longitude, fix_status=0, topic="global_position/global"):
    return topic, _stamped(latitude=latitude, longitude=longitude, status=Fields(status=fix_status))


def velocity(east_north_up):
    return "local_position/velocity_local", _stamped(twist=Fields(linear=_xyzw(east_north_up)))


def gps_time(utc_ns):
    return "time_reference", _stamped(time_ref=ros_time(utc_ns))
