"""Live stand-ins for MAVROS and for PX4's DDS agent, with their QoS, rates, frames and quirks.

They share no code with the package's own simulator, so that a sign cannot be wrong in both.
"""

import math
from dataclasses import dataclass

import pytest

pytest.importorskip("rclpy", reason="needs rclpy: run `make test`, or source ROS")

from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from rclpy.serialization import serialize_message
from rclpy.time import Time

from support.telemetry import looking
from uav_domain_experts.ros.entities import interface, now_ns

SENSOR = QoSProfile(depth=5, reliability=ReliabilityPolicy.BEST_EFFORT)
RELIABLE = QoSProfile(depth=10)
LATCHED = QoSProfile(depth=10, durability=DurabilityPolicy.TRANSIENT_LOCAL)
PX4_QOS = QoSProfile(
    depth=1, reliability=ReliabilityPolicy.BEST_EFFORT, durability=DurabilityPolicy.TRANSIENT_LOCAL
)
HOME_ABOVE_SEA_M, HOME_ABOVE_ORIGIN_M = 488.0, 3.0
_YAW_FROM_VEHICLE_AND_LOCKED = 60


@dataclass
class Vehicle:
    """The truth, which a test may change at any time. The gimbal's yaw is from the nose."""

    armed: bool = False
    height_m: float = 0.0
    clearance_m: float = math.nan
    heading_deg: float = 350.0
    nose_down_deg: float = 10.0
    gimbal_down_deg: float = 45.0
    gimbal_yaw_deg: float = 20.0
    latitude_deg: float = 47.4
    longitude_deg: float = 8.5
    north_east_down_mps: tuple = (3.0, 4.0, -1.0)


def filled(type_name, stamp_ns=0, /, **fields):
    """A message. `a__b` names the field a.b, and a tuple gives x, y, z and w."""
    message = interface(type_name)()
    if hasattr(message, "header"):
        message.header.stamp = Time(nanoseconds=stamp_ns).to_msg()
    for path, value in fields.items():
        *parents, name = path.split("__")
        target = message
        for parent in parents:
            target = getattr(target, parent)
        if isinstance(value, tuple):
            for axis, number in zip("xyzw", value, strict=False):
                setattr(getattr(target, name), axis, float(number))
        else:
            setattr(target, name, value)
    return message


def as_bytes(message):
    return serialize_message(message)


def ros_orientation(heading_deg, nose_down_deg):
    """Forward, left, up in east, north, up."""
    return looking(-nose_down_deg, 90 - heading_deg)


class _Autopilot:
    def __init__(self, peer):
        self.peer, self.vehicle = peer, Vehicle()
        self.clock_error_ns = 0
        self.publishers = {}

    def _now_ns(self):
        return now_ns(self.peer.node) + self.clock_error_ns


class Mavros(_Autopilot):
    """PX4 streams from the start. ArduCopter's topics exist, and are silent until asked for."""

    def __init__(self, peer, firmware, prefix="mavros"):
        super().__init__(peer)
        self._is_px4 = firmware == "px4"
        self._messages = {
            0: {"state": (LATCHED, self._state)},
            2: {"time_reference": (SENSOR, self._time)},
            24: {"global_position/raw/fix": (SENSOR, self._fix)},
            30: {"imu/data": (SENSOR, self._imu)},
            32: {"local_position/velocity_local": (SENSOR, self._velocity)},
            33: {
                "global_position/global": (SENSOR, self._fix),
                "global_position/rel_alt": (SENSOR, self._rel_alt),
                "global_position/local": (SENSOR, self._odometry),
            },
            285: {"gimbal_control/device/attitude_status": (RELIABLE, self._gimbal)},
        }
        if self._is_px4:
            self._messages[141] = {"altitude": (SENSOR, self._altitude)}
        for topics in self._messages.values():
            for topic, (qos, make) in topics.items():
                self.publishers[topic] = peer.node.create_publisher(
                    type(make()), f"{prefix}/{topic}", qos
                )
        self.streams = {}
        rates_hz = {0: 1, 2: 1, 24: 5, 30: 20, 32: 10, 33: 10, 141: 10, 285: 1}
        for message_id, rate_hz in rates_hz.items() if self._is_px4 else [(0, 1)]:
            self.stream(message_id, rate_hz)
        service = interface("mavros_msgs/srv/MessageInterval")
        self._service = peer.node.create_service(
            service, f"{prefix}/set_message_interval", self._on_request
        )

    def stop(self):
        node = self.peer.node
        node.destroy_service(self._service)
        for timer in self.streams.values():
            node.destroy_timer(timer)
        for publisher in self.publishers.values():
            node.destroy_publisher(publisher)

    def stream(self, message_id, rate_hz):
        def send():
            for topic, (_, make) in self._messages[message_id].items():
                self.publishers[topic].publish(make())

        if earlier := self.streams.get(message_id):
            earlier.cancel()
        self.streams[message_id] = self.peer.node.create_timer(1 / rate_hz, send)

    def _on_request(self, request, response):
        response.success = request.message_id in self._messages
        if response.success:
            self.stream(request.message_id, request.message_rate)
        return response

    def _new(self, type_name, **fields):
        return filled(type_name, self._now_ns(), **fields)

    def _state(self):
        mode = "POSCTL" if self._is_px4 else "LOITER"
        return self._new(
            "mavros_msgs/msg/State", connected=True, armed=self.vehicle.armed, mode=mode
        )

    def _time(self):
        noon = Time(seconds=1_718_971_200).to_msg()
        return self._new("sensor_msgs/msg/TimeReference", time_ref=noon, source="fcu")

    def _fix(self):
        return self._new(
            "sensor_msgs/msg/NavSatFix",
            status__status=0,
            latitude=self.vehicle.latitude_deg,
            longitude=self.vehicle.longitude_deg,
            altitude=HOME_ABOVE_SEA_M + 47 + self.vehicle.height_m,
        )

    def _imu(self):
        orientation = ros_orientation(self.vehicle.heading_deg, self.vehicle.nose_down_deg)
        return self._new("sensor_msgs/msg/Imu", orientation=orientation)

    def _velocity(self):
        north, east, down = self.vehicle.north_east_down_mps
        return self._new("geometry_msgs/msg/TwistStamped", twist__linear=(east, north, -down))

    def _relative_m(self):
        """PX4 gives the height above the sea until it has a home."""
        homeless = self._is_px4 and not self.vehicle.armed
        return self.vehicle.height_m + homeless * HOME_ABOVE_SEA_M

    def _rel_alt(self):
        return self._new("std_msgs/msg/Float64", data=self._relative_m())

    def _odometry(self):
        north, east, down = self.vehicle.north_east_down_mps
        return self._new(
            "nav_msgs/msg/Odometry",
            pose__pose__position=(0, 0, self._relative_m()),
            twist__twist__linear=(east, north, down),
        )

    def _gimbal(self):
        return self._new(
            "mavros_msgs/msg/GimbalDeviceAttitudeStatus",
            flags=_YAW_FROM_VEHICLE_AND_LOCKED,
            q=looking(self.vehicle.gimbal_down_deg, self.vehicle.gimbal_yaw_deg),
        )

    def _altitude(self):
        local_m = self.vehicle.height_m + HOME_ABOVE_ORIGIN_M
        return self._new(
            "mavros_msgs/msg/Altitude",
            amsl=self.vehicle.height_m + HOME_ABOVE_SEA_M,
            local=local_m,
            relative=self.vehicle.height_m,
            terrain=local_m - self.vehicle.clearance_m,
            bottom_clearance=self.vehicle.clearance_m,
        )


class Px4Agent(_Autopilot):
    """It needs the `px4_msgs` fixture. `versions` replaces those of that px4_msgs, by topic."""

    def __init__(self, peer, versions=None):
        super().__init__(peer)
        self._makers = {
            "vehicle_status": self._status,
            "vehicle_local_position": self._local_position,
            "vehicle_global_position": self._global_position,
            "vehicle_attitude": self._attitude,
            "gimbal_device_attitude_status": self._gimbal,
        }
        for topic, make in self._makers.items():
            version = (versions or {}).get(topic, getattr(make(), "MESSAGE_VERSION", 0))
            name = f"fmu/out/{topic}_v{version}" if version else f"fmu/out/{topic}"
            self.publishers[topic] = peer.node.create_publisher(type(make()), name, PX4_QOS)
        self.timer = peer.node.create_timer(0.05, self._send)

    def _send(self):
        for topic, make in self._makers.items():
            self.publishers[topic].publish(make())

    def _new(self, name, **fields):
        return filled(f"px4_msgs/msg/{name}", timestamp=self._now_ns() // 1000, **fields)

    def _status(self):
        return self._new(
            "VehicleStatus",
            arming_state=2 if self.vehicle.armed else 1,
            takeoff_time=60_000_000 if self.vehicle.height_m else 0,
        )

    def _local_position(self):
        measured = math.isfinite(self.vehicle.clearance_m)
        return self._new(
            "VehicleLocalPosition",
            z=-(self.vehicle.height_m + HOME_ABOVE_ORIGIN_M),
            dist_bottom=self.vehicle.clearance_m if measured else 0.1,
            dist_bottom_valid=measured,
            **dict(zip(("vx", "vy", "vz"), self.vehicle.north_east_down_mps, strict=True)),
            **dict.fromkeys(("z_valid", "v_xy_valid", "v_z_valid"), True),
        )

    def _global_position(self):
        message = self._new(
            "VehicleGlobalPosition", lat=self.vehicle.latitude_deg, lon=self.vehicle.longitude_deg
        )
        if hasattr(message, "lat_lon_valid"):
            message.lat_lon_valid = True
        return message

    def _attitude(self):
        x, y, z, w = looking(self.vehicle.nose_down_deg, self.vehicle.heading_deg)
        return self._new("VehicleAttitude", q=[w, x, y, z])

    def _gimbal(self):
        x, y, z, w = looking(self.vehicle.gimbal_down_deg, self.vehicle.gimbal_yaw_deg)
        return self._new(
            "GimbalDeviceAttitudeStatus", q=[w, x, y, z], device_flags=_YAW_FROM_VEHICLE_AND_LOCKED
        )
