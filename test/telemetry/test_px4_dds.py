import sys

import pytest
from support.px4_dds import DEFINITIONS, TOPICS, fake_px4_msgs, serialise, wxyz
from support.telemetry import looking, ns, state_at

from uav_domain_experts.core.errors import SettingError
from uav_domain_experts.messages.deserialise import deserialise
from uav_domain_experts.telemetry.settings import TelemetrySettings
from uav_domain_experts.telemetry.timeline import Telemetry

DISARMED, ARMED = 1, 2


def under(prefix):
    return {f"{prefix}/{topic}": f"px4_msgs/msg/{name}" for name, topic in TOPICS.items()}


def new(**settings):
    return Telemetry(TelemetrySettings(autopilot="px4_dds", **settings), under("/fmu/out"))


def feed(telemetry, at_s, name, **fields):
    type_name = f"px4_msgs/msg/{name}"
    data = serialise(name, **{"timestamp": ns(at_s) // 1000, **fields})
    message = deserialise(data, type_name, DEFINITIONS[type_name])
    telemetry.add(f"/fmu/out/{TOPICS[name]}", message, ns(at_s))
    return state_at(telemetry, at_s)


def test_the_subscribed_names_carry_the_versions_of_the_installed_px4_msgs(monkeypatch):
    settings = TelemetrySettings(autopilot="px4_dds", px4_prefix="/px4_1/fmu/out/")
    monkeypatch.setitem(sys.modules, "px4_msgs.msg", fake_px4_msgs())
    assert Telemetry(settings).topics == under("/px4_1/fmu/out")


@pytest.mark.parametrize("autopilot", ["auto", "px4", "px4_dds"])
def test_a_bags_topics_are_found_in_any_namespace_and_version(autopilot):
    wanted = under("/px4_2/fmu/out")
    others = {
        "/px4_2/fmu/in/aux_global_position": "px4_msgs/msg/VehicleGlobalPosition",
        "/px4_2/fmu/out/vehicle_attitude_groundtruth": "px4_msgs/msg/VehicleAttitude",
    }
    assert Telemetry(TelemetrySettings(autopilot=autopilot), wanted | others).topics == wanted


def test_in_a_bag_mavros_comes_first_and_two_vehicles_need_a_choice():
    mavros = {"/mavros/altitude": "mavros_msgs/msg/Altitude"}
    assert Telemetry(available=mavros | under("/fmu/out")).topics == mavros
    both = under("/a/fmu/out") | under("/b/fmu/out")
    with pytest.raises(SettingError, match="set px4_prefix"):
        Telemetry(available=both)
    assert Telemetry(TelemetrySettings(px4_prefix="/b/fmu/out"), both).topics == under("/b/fmu/out")


def test_home_is_where_the_vehicle_last_stood():
    telemetry = new()
    assert feed(telemetry, 0, "VehicleLocalPosition", z=-7, z_valid=True).altitude_m == 7
    feed(telemetry, 1, "VehicleStatus", arming_state=ARMED, takeoff_time=0)
    feed(telemetry, 2, "VehicleLocalPosition", z=-30, z_valid=True)
    feed(telemetry, 3, "VehicleStatus", arming_state=ARMED, takeoff_time=5)
    state = feed(telemetry, 4, "VehicleLocalPosition", z=-87, z_valid=True)
    assert (state.altitude_m, state.altitude_reference) == (80, "home")

    assert telemetry.is_armed
    feed(telemetry, 5, "VehicleStatus", arming_state=DISARMED)
    assert not telemetry.is_armed


@pytest.mark.parametrize(
    ("valid", "reference", "expected"),
    [
        ({"z_valid": True, "dist_bottom_valid": True}, "ground", (42, "ground")),
        ({"z_valid": True, "dist_bottom_valid": True}, "home", (60, "home")),
        ({"z_valid": True}, "ground", (60, "home")),
        ({}, "ground", (None, None)),
    ],
)
def test_only_valid_heights_count(valid, reference, expected):
    telemetry = new(height_reference=reference)
    state = feed(telemetry, 0, "VehicleLocalPosition", z=-60, dist_bottom=42, **valid)
    assert (state.altitude_m, state.altitude_reference) == expected


@pytest.mark.parametrize("valid", [True, False])
def test_position_and_velocity(valid):
    telemetry = new()
    feed(telemetry, 0, "VehicleLocalPosition", vx=1, vy=2, vz=3, v_xy_valid=valid, v_z_valid=True)
    state = feed(telemetry, 0, "VehicleGlobalPosition", lat=47.4, lon=8.5, lat_lon_valid=valid)
    velocity = state.velocity_north_mps, state.velocity_east_mps, state.velocity_down_mps
    found = (*velocity, state.latitude_deg, state.longitude_deg, state.night)
    assert found == ((1, 2, 3, 47.4, 8.5, False) if valid else (None,) * 6)


def test_the_airframe_carries_a_fixed_camera():
    telemetry = new(mount="fixed", mount_pitch_deg=45)
    state = feed(telemetry, 0, "VehicleAttitude", q=wxyz(looking(10, yaw_deg=60)))
    assert (state.pitch_deg, state.heading_deg) == pytest.approx((55, 60), abs=0.01)


def test_each_camera_follows_its_own_gimbal_and_not_a_faulty_one():
    telemetry, name = new(gimbal_id=154), "GimbalDeviceAttitudeStatus"
    feed(telemetry, 0, "VehicleAttitude", q=wxyz(looking(0, yaw_deg=350)))
    feed(telemetry, 0, name, q=wxyz(looking(45, 20)), device_flags=60, gimbal_device_id=154)
    state = feed(telemetry, 0.1, name, q=wxyz(looking(5)), gimbal_device_id=171)
    assert (state.pitch_deg, state.heading_deg) == pytest.approx((45, 10), abs=0.01)

    broken = {"q": wxyz(looking(45)), "failure_flags": 32, "gimbal_device_id": 154}
    assert feed(telemetry, 0.2, name, **broken).pitch_deg is None


@pytest.mark.parametrize(("clock_s", "at_s"), [(ns(0) // 10**9, 0.75), (30, 0.95)])
def test_timestamps_date_samples_unless_they_count_from_boot(clock_s, at_s):
    """Each sample arrives 0.2 s after it was taken."""
    telemetry = new()
    for taken_s, z in [(0, -10), (1, -14)]:
        timestamp = (clock_s + taken_s) * 10**6
        feed(telemetry, taken_s + 0.2, "VehicleLocalPosition", timestamp=timestamp, z=z, z_valid=1)
    assert state_at(telemetry, at_s).altitude_m == 13
