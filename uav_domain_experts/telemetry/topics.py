"""The topics that telemetry comes from, and how to find them in a bag or a running system."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from uav_domain_experts.core.errors import SettingError
from uav_domain_experts.messages import px4
from uav_domain_experts.telemetry.settings import Autopilot, TelemetrySettings


@dataclass(frozen=True, slots=True, eq=False)
class Source:
    """A topic under the autopilot's prefix. `name` is also what a `Provenance` calls it."""

    name: str
    type: str
    stamped: bool = True


ALTITUDE = Source("altitude", "mavros_msgs/msg/Altitude")
RELATIVE_ALTITUDE = Source("global_position/rel_alt", "std_msgs/msg/Float64", stamped=False)
ODOMETRY = Source("global_position/local", "nav_msgs/msg/Odometry")
TERRAIN = Source("terrain/report", "mavros_msgs/msg/TerrainReport")
DISTANCE_SENSOR = Source("rangefinder_pub", "sensor_msgs/msg/Range")
LIDAR = Source("lidarlite_pub", "sensor_msgs/msg/Range")
SONAR = Source("hrlv_ez4_pub", "sensor_msgs/msg/Range")
LEGACY_RANGEFINDER = Source("rangefinder/rangefinder", "sensor_msgs/msg/Range")
OWN_RANGEFINDER = Source("rangefinder", "sensor_msgs/msg/Range")
IMU = Source("imu/data", "sensor_msgs/msg/Imu")
COMPASS = Source("global_position/compass_hdg", "std_msgs/msg/Float64", stamped=False)
GIMBAL = Source(
    "gimbal_control/device/attitude_status", "mavros_msgs/msg/GimbalDeviceAttitudeStatus"
)
MOUNT_ORIENTATION = Source(
    "mount_control/orientation", "geometry_msgs/msg/Quaternion", stamped=False
)
MOUNT_STATUS = Source("mount_control/status", "geometry_msgs/msg/Vector3Stamped")
POSITION = Source("global_position/global", "sensor_msgs/msg/NavSatFix")
RAW_FIX = Source("global_position/raw/fix", "sensor_msgs/msg/NavSatFix")
VELOCITY = Source("local_position/velocity_local", "geometry_msgs/msg/TwistStamped")
TIME_REFERENCE = Source("time_reference", "sensor_msgs/msg/TimeReference")
STATE = Source("state", "mavros_msgs/msg/State")

PX4_LOCAL_POSITION = Source("vehicle_local_position", px4.LOCAL_POSITION)
PX4_GLOBAL_POSITION = Source("vehicle_global_position", px4.GLOBAL_POSITION)
PX4_ATTITUDE = Source("vehicle_attitude", px4.ATTITUDE)
PX4_STATUS = Source("vehicle_status", px4.STATUS)
PX4_GIMBAL = Source("gimbal_device_attitude_status", px4.GIMBAL)

_MAVROS_GIMBALS = (GIMBAL, MOUNT_STATUS, MOUNT_ORIENTATION)
GIMBALS = (*_MAVROS_GIMBALS, PX4_GIMBAL)
"""Best first."""
HEARTBEATS = (STATE, PX4_STATUS)
"""They say whether the vehicle is armed, and go on while every other stream is off."""
STOCK_RANGEFINDERS = (DISTANCE_SENSOR, LIDAR, SONAR, LEGACY_RANGEFINDER)

_COMMON = (STATE, IMU, POSITION, RAW_FIX, VELOCITY, TIME_REFERENCE, *_MAVROS_GIMBALS)
_PX4 = (ALTITUDE, LIDAR, SONAR)
_ARDUPILOT = (ODOMETRY, RELATIVE_ALTITUDE, TERRAIN, DISTANCE_SENSOR, LEGACY_RANGEFINDER, COMPASS)
_PRESETS: dict[Autopilot, tuple[Source, ...]] = {
    "auto": (*_PX4, *_ARDUPILOT, *_COMMON),
    "px4": (*_PX4, *_COMMON),
    "ardupilot": (*_ARDUPILOT, *_COMMON),
    "px4_dds": (PX4_STATUS, PX4_LOCAL_POSITION, PX4_GLOBAL_POSITION, PX4_ATTITUDE, PX4_GIMBAL),
    "none": (),
}

_ALSO_OTHER_DRIVERS = (IMU, TIME_REFERENCE)
"""Cameras and receivers publish these names too, so they do not mark a vehicle."""
_KNOWN_BY_TYPE = (ALTITUDE, GIMBAL, TERRAIN, STATE, POSITION, TIME_REFERENCE)
"""Their type says what they mean, whatever their topic is called."""


def mavros_topic(settings: TelemetrySettings, name: str) -> str:
    """The full name of one of MAVROS's topics or services."""
    return f"{settings.mavros_prefix.rstrip('/')}/{name}"


def subscribed_name(source: Source) -> str:
    """PX4 adds a message's version to its topic, so px4_msgs of another version hears nothing."""
    version = px4.installed_version(source.type) if px4.is_px4(source.type) else 0
    return f"{source.name}_v{version}" if version else source.name


def configured_topics(settings: TelemetrySettings) -> dict[str, Source]:
    """The topics to subscribe to."""
    prefix = settings.telemetry_prefix
    topics = {f"{prefix}/{subscribed_name(source)}": source for source in _sources(settings)}
    if settings.rangefinder_topic:
        topics[settings.rangefinder_topic] = OWN_RANGEFINDER
    return topics


def vehicle_prefixes(available: Mapping[str, str]) -> list[str]:
    """The namespaces that hold MAVROS's topics, among topics given with their types."""
    return sorted(
        {
            topic.removesuffix(f"/{source.name}")
            for topic, type_name in available.items()
            for source in _PRESETS["auto"]
            if type_name == source.type
            and topic.endswith(f"/{source.name}")
            and source not in _ALSO_OTHER_DRIVERS
        }
    )


def px4_vehicles(available: Mapping[str, str]) -> dict[str, dict[str, Source]]:
    """PX4's own topics, of any version, by their namespace."""
    vehicles: dict[str, dict[str, Source]] = {}
    for topic, type_name in sorted(available.items()):
        prefix, _, name = topic.rpartition("/")
        for source in _PRESETS["px4_dds"]:
            if type_name == source.type and re.fullmatch(rf"{source.name}(_v\d+)?", name):
                vehicles.setdefault(prefix, {})[topic] = source
    return vehicles


def matching_topics(settings: TelemetrySettings, available: Mapping[str, str]) -> dict[str, Source]:
    """Pick one vehicle's telemetry, under any namespace, from topics given with their types.

    Where there is no MAVROS, `auto` and `px4` take PX4's own topics.
    """
    may_be_px4 = settings.autopilot in ("auto", "px4") and not vehicle_prefixes(available)
    if settings.autopilot == "px4_dds" or (may_be_px4 and px4_vehicles(available)):
        found = _matching_px4(settings.model_copy(update={"autopilot": "px4_dds"}), available)
    else:
        found = _matching_mavros(settings, available)
    if settings.rangefinder_topic:
        if available.get(settings.rangefinder_topic) != OWN_RANGEFINDER.type:
            raise SettingError(f"there is no Range topic called {settings.rangefinder_topic}")
        found[settings.rangefinder_topic] = OWN_RANGEFINDER
    return found


def _matching_px4(settings: TelemetrySettings, available: Mapping[str, str]) -> dict[str, Source]:
    vehicles = px4_vehicles(available)
    found = vehicles.get(_choose_prefix(settings, list(vehicles)), {})
    return {topic: source for topic, source in found.items() if source in _sources(settings)}


def _matching_mavros(
    settings: TelemetrySettings, available: Mapping[str, str]
) -> dict[str, Source]:
    prefixes = vehicle_prefixes(available) if _sources(settings) else []
    prefix = _choose_prefix(settings, prefixes)
    others = tuple(f"{other}/" for other in prefixes if not f"{prefix}/".startswith(f"{other}/"))
    found: dict[str, Source] = {}
    for source in _sources(settings):
        # In a component container, MAVROS can lose the plugin's part of a name.
        for name in (source.name, source.name.split("/", 1)[-1]):
            if available.get(f"{prefix}/{name}") == source.type:
                found[f"{prefix}/{name}"] = source
                break
    for source in _sources(settings):
        if source in _KNOWN_BY_TYPE and all(used.type != source.type for used in found.values()):
            of_type = [topic for topic, type_name in available.items() if type_name == source.type]
            if len(of_type) == 1 and not of_type[0].startswith(others):
                found[of_type[0]] = source
    return found


def _choose_prefix(settings: TelemetrySettings, prefixes: list[str]) -> str:
    wanted = settings.telemetry_prefix
    if wanted in prefixes or not prefixes:
        return wanted
    if len(prefixes) > 1:
        setting = "px4_prefix" if settings.autopilot == "px4_dds" else "mavros_prefix"
        raise SettingError(
            f"there is telemetry under {' and '.join(prefixes)}: "
            f"set {setting} to the vehicle that carried the camera"
        )
    return prefixes[0]


def _sources(settings: TelemetrySettings) -> list[Source]:
    unused: list[Source] = []
    if settings.mount == "fixed":
        unused += GIMBALS
    if settings.rangefinder_topic:
        unused += STOCK_RANGEFINDERS
    return [source for source in _PRESETS[settings.autopilot] if source not in unused]
