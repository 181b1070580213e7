"""What MAVROS and a camera driver would publish for a frame, as serialised messages."""

import math
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from uav_domain_experts.core import geometry
from uav_domain_experts.core.camera import Camera
from uav_domain_experts.core.flight import FlightState
from uav_domain_experts.core.pixels import Image
from uav_domain_experts.messages.codecs import EncodedImage
from uav_domain_experts.messages.images import CAMERA_INFO, COMPRESSED_IMAGE, RAW_IMAGE
from uav_domain_experts.messages.serialise import serialise_compressed_image, serialise_image
from uav_domain_experts.messages.stamps import NS_PER_S
from uav_domain_experts.messages.types import typestore
from uav_domain_experts.telemetry import topics
from uav_domain_experts.telemetry.settings import TelemetrySettings

Firmware = Literal["px4", "ardupilot"]

IMAGE_TOPIC = "/image"
COMPRESSED_IMAGE_TOPIC = "/image/compressed"
CAMERA_INFO_TOPIC = "/camera_info"
CAMERA_FRAME = "camera"

_STOCK = TelemetrySettings()
_LEVEL_WITH_YAW_FROM_VEHICLE = 4 | 8 | 32
_FIX, _NO_FIX, _GPS, _ACTIVE = 0, -1, 1, 4
_OPEN_SEA_DEG = (0.0, -30.0)
_EQUINOX_NS = 1_584_662_400 * NS_PER_S
_MIDNIGHT_H, _NOON_H = 2, 14
"""In UTC, at that longitude."""


@dataclass(frozen=True, slots=True)
class Outgoing:
    """`data` is CDR, which rclpy publishes and a bag stores as it is."""

    topic: str
    type: str
    arrival_ns: int
    data: bytes


def telemetry_messages(
    state: FlightState, stamp_ns: int, firmware: Firmware = "px4"
) -> list[Outgoing]:
    """One round of messages. What is unknown is sent as such, so that no older value stands in.

    The airframe is level, and faces the way the camera does.
    """
    header = _header(stamp_ns, "base_link")
    mode = "AUTO.MISSION" if firmware == "px4" else "AUTO"
    fields: dict[topics.Source, tuple[Any, ...]] = {
        topics.STATE: (header, True, True, True, False, mode, _ACTIVE),
        **(_px4 if firmware == "px4" else _ardupilot)(state, header),
        topics.IMU: _imu(state, header),
        topics.GIMBAL: _gimbal(state, header),
        topics.POSITION: _fix(state, header),
    }
    if state.utc_ns is not None:
        fields[topics.TIME_REFERENCE] = (header, _time(state.utc_ns), "fcu")
    return [
        _outgoing(topics.mavros_topic(_STOCK, source.name), source.type, stamp_ns, values)
        for source, values in fields.items()
    ]


def with_stand_in_sun(state: FlightState) -> FlightState:
    """MAVROS has no word for night, so a state that knows only that gets a place and time to match.

    The place is in the open Atlantic, where nobody will take it for the real one.
    """
    if state.night is None or None not in (state.latitude_deg, state.longitude_deg, state.utc_ns):
        return state
    utc_ns = _EQUINOX_NS + (_MIDNIGHT_H if state.night else _NOON_H) * 3600 * NS_PER_S
    latitude_deg, longitude_deg = _OPEN_SEA_DEG
    return replace(state, latitude_deg=latitude_deg, longitude_deg=longitude_deg, utc_ns=utc_ns)


def camera_messages(
    image: Image | EncodedImage, camera: Camera | None, stamp_ns: int, delay_ns: int = 0
) -> list[Outgoing]:
    """The calibration, where there is one, and then the image, arriving `delay_ns` late."""
    arrival_ns = stamp_ns + delay_ns
    if isinstance(image, EncodedImage):
        data = serialise_compressed_image(stamp_ns, CAMERA_FRAME, image)
        picture = Outgoing(COMPRESSED_IMAGE_TOPIC, COMPRESSED_IMAGE, arrival_ns, data)
    else:
        data = serialise_image(stamp_ns, CAMERA_FRAME, image)
        picture = Outgoing(IMAGE_TOPIC, RAW_IMAGE, arrival_ns, data)
    if camera is None:
        return [picture]
    calibration = _camera_info(camera, _header(stamp_ns, CAMERA_FRAME))
    return [_outgoing(CAMERA_INFO_TOPIC, CAMERA_INFO, arrival_ns, calibration), picture]


def _outgoing(topic: str, type_name: str, arrival_ns: int, fields: tuple[Any, ...]) -> Outgoing:
    data = typestore().serialize_cdr(_new(type_name, *fields), type_name)
    return Outgoing(topic, type_name, arrival_ns, bytes(data))


def _new(type_name: str, *fields: Any) -> Any:
    return typestore().types[type_name](*fields)


def _geometry(name: str, *fields: object) -> Any:
    return _new(f"geometry_msgs/msg/{name}", *fields)


def _time(time_ns: int) -> Any:
    return _new("builtin_interfaces/msg/Time", *divmod(time_ns, NS_PER_S))


def _header(stamp_ns: int, frame_id: str) -> Any:
    return _new("std_msgs/msg/Header", _time(stamp_ns), frame_id)


def _or_nan(value: float | None) -> float:
    return math.nan if value is None else float(value)


def _heights(state: FlightState) -> tuple[float, float]:
    """Above home, and above the ground."""
    height_m = _or_nan(state.altitude_m)
    return height_m, height_m if state.altitude_reference == "ground" else math.nan


def _twist(state: FlightState, down_sign: int) -> Any:
    east, north = _or_nan(state.velocity_east_mps), _or_nan(state.velocity_north_mps)
    linear = _geometry("Vector3", east, north, down_sign * _or_nan(state.velocity_down_mps))
    return _geometry("Twist", linear, _geometry("Vector3", 0.0, 0.0, 0.0))


def _px4(state: FlightState, header: Any) -> dict[topics.Source, tuple[Any, ...]]:
    home_m, ground_m = _heights(state)
    return {
        topics.ALTITUDE: (header, math.nan, math.nan, home_m, home_m, home_m - ground_m, ground_m),
        topics.VELOCITY: (header, _twist(state, -1)),
    }


def _ardupilot(state: FlightState, header: Any) -> dict[topics.Source, tuple[Any, ...]]:
    """It sends no Altitude, and MAVROS leaves the odometry's vertical speed pointing down."""
    home_m, ground_m = _heights(state)
    level = _geometry("Quaternion", 0.0, 0.0, 0.0, 1.0)
    pose = _geometry("Pose", _geometry("Point", 0.0, 0.0, home_m), level)
    place = state.latitude_deg or 0.0, state.longitude_deg or 0.0
    spacing_m, clearance_m = (0, 0.0) if math.isnan(ground_m) else (100, ground_m)
    return {
        topics.ODOMETRY: (
            header,
            "base_link",
            _geometry("PoseWithCovariance", pose, np.zeros(36)),
            _geometry("TwistWithCovariance", _twist(state, 1), np.zeros(36)),
        ),
        topics.RELATIVE_ALTITUDE: (home_m,),
        topics.COMPASS: (_or_nan(state.heading_deg),),
        topics.TERRAIN: (header, *place, spacing_m, 0.0, clearance_m, 0, 0),
    }


def _imu(state: FlightState, header: Any) -> tuple[Any, ...]:
    attitude = geometry.swap_ros_axes(geometry.about_down(state.heading_deg or 0.0))
    covariance = np.zeros(9)
    covariance[0] = -1 if state.heading_deg is None else 0
    return (
        *(header, _geometry("Quaternion", *attitude), covariance),
        *(_geometry("Vector3", 0.0, 0.0, 0.0), np.zeros(9)),
        *(_geometry("Vector3", 0.0, 0.0, 9.81), np.zeros(9)),
    )


def _gimbal(state: FlightState, header: Any) -> tuple[Any, ...]:
    orientation = (math.nan,) * 4
    if state.pitch_deg is not None:
        orientation = geometry.camera_orientation(state.pitch_deg, state.roll_deg or 0.0)
    rates, failures = (math.nan,) * 3, 0
    attitude = _geometry("Quaternion", *orientation)
    return header, 0, 0, _LEVEL_WITH_YAW_FROM_VEHICLE, attitude, *rates, failures


def _fix(state: FlightState, header: Any) -> tuple[Any, ...]:
    known = state.latitude_deg is not None and state.longitude_deg is not None
    status = _new("sensor_msgs/msg/NavSatStatus", _FIX if known else _NO_FIX, _GPS)
    place = state.latitude_deg or 0.0, state.longitude_deg or 0.0
    return header, status, *place, math.nan, np.zeros(9), 0


def _camera_info(camera: Camera, header: Any) -> tuple[Any, ...]:
    matrix = np.array(
        [[camera.fx_px, 0, camera.cx_px], [0, camera.fy_px, camera.cy_px], [0, 0, 1]], float
    )
    return (
        *(header, camera.height, camera.width),
        *(camera.distortion_model, np.array(camera.distortion, float)),
        *(matrix.ravel(), np.eye(3).ravel(), np.column_stack([matrix, np.zeros(3)]).ravel()),
        *(0, 0, _new("sensor_msgs/msg/RegionOfInterest", 0, 0, 0, 0, False)),
    )
