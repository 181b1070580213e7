import pytest
from support.rays import camera_rays
from support.telemetry import (
    LEVEL,
    NAN,
    airframe,
    compass,
    feed,
    gimbal,
    imu,
    looking,
    mount_orientation,
    mount_status,
    ns,
    state_at,
)

from uav_domain_experts.core.camera import Camera
from uav_domain_experts.core.geometry import ground_offsets_m
from uav_domain_experts.telemetry.settings import TelemetrySettings
from uav_domain_experts.telemetry.timeline import Telemetry

EXAMPLES = {  # The message, the vehicle's heading, and the camera's depression and heading.
    "A": (gimbal((0, -0.258819, 0, 0.965926), 12), 90, 30, 90),
    "B": (gimbal((0.066452, -0.376870, 0.160430, 0.909844), 60), 350, 45, 10),
    "C": (gimbal((-0.433013, -0.25, -0.75, 0.433013), 28), 123, 60, 240),
    "C with the earth flag": (gimbal((-0.433013, -0.25, -0.75, 0.433013), 92), 123, 60, 240),
    "D": (gimbal((0.241845, -0.664463, 0.241845, 0.664463), 44), 100, 90, 140),
    "E": (gimbal((0, -0.766044, 0, 0.642788), 44), 10, 80, 10),
    "F": (mount_status((0, -1.047198, 0.261799)), 200, 60, 215),
}


def angles(*messages, **settings):
    state = state_at(feed(Telemetry(TelemetrySettings(**settings)), 0, *messages), 0)
    return state.pitch_deg, state.heading_deg


@pytest.mark.parametrize("heading_from", [airframe, compass])
@pytest.mark.parametrize("name", EXAMPLES)
def test_worked_examples(name, heading_from):
    message, vehicle_deg, *expected = EXAMPLES[name]
    assert angles(message, heading_from(vehicle_deg)) == pytest.approx(expected, abs=0.01)


def test_worked_example_of_a_fixed_camera():
    nose_down = imu((-0.022558, 0.084186, 0.257834, 0.962250))
    assert angles(nose_down, mount="fixed", mount_pitch_deg=45) == pytest.approx((55, 60), abs=0.01)


def ground_point(name, pixel):
    message, vehicle_deg, *_ = EXAMPLES[name]
    pointing = feed(Telemetry(), 0, message, airframe(vehicle_deg)).pointing_at(ns(0), ns(0))
    camera = Camera(1920, 1080, 1000, 1000, 960, 540)
    return ground_offsets_m(camera_rays(camera, pointing.orientation, pixel), 50)


@pytest.mark.parametrize(
    ("name", "pixel", "north_east_m"),
    [
        ("B", (960, 540), (49.240, 8.682)),
        ("B", (1160, 640), (38.055, 19.765)),
        ("D", (960, 540), (0, 0)),
        ("D", (1160, 640), (-2.598, -10.874)),
        ("E", (960, 540), (-8.682, -1.531)),  # Past the vertical, so on a bearing of 190.
    ],
)
def test_worked_examples_of_geolocation(name, pixel, north_east_m):
    assert ground_point(name, pixel) == pytest.approx(north_east_m, abs=0.002)


def test_a_stabilised_gimbal_ignores_the_airframes_tilt():
    assert angles(gimbal(looking(40)), airframe(30, nose_down_deg=20)) == (40, 30)


def test_a_servo_mount_that_reports_its_joints_adds_the_airframes_tilt():
    messages = (gimbal(looking(40)), airframe(30, nose_down_deg=20))
    assert angles(*messages, gimbal_pitch_reference="body") == (60, 30)
    assert angles(messages[0], gimbal_pitch_reference="body") == (None, None)


def test_the_pitch_needs_no_heading():
    assert angles(gimbal(looking(40, 15))) == (40, None)
    assert angles(gimbal(looking(40, 15)), compass(NAN)) == (40, None)
    assert angles(gimbal(looking(40, 15), flags=32 | 64), airframe(30)) == (40, None)


@pytest.mark.parametrize(
    ("flags", "setting", "heading_deg"), [(30, "auto", 15), (30, "vehicle", 45), (44, "north", 15)]
)
def test_the_yaw_frame_can_be_overridden(flags, setting, heading_deg):
    messages = (gimbal(looking(40, 15), flags), airframe(30))
    assert angles(*messages, gimbal_yaw_frame=setting) == (40, heading_deg)


def test_the_headerless_legacy_topic_serves_when_the_gimbal_does_not():
    legacy = (mount_orientation(looking(25, 10)), airframe(100))
    assert angles(*legacy) == (25, 110)
    assert angles(*legacy, gimbal(looking(50))) == (50, 100)
    assert angles(*legacy, gimbal((0, 0, 0, 0))) == (25, 110)


@pytest.mark.parametrize(
    "message",
    [
        gimbal((0, 0, 0, 0)),
        gimbal((NAN, 0, 0, 1)),
        gimbal(looking(40), failure_flags=8),
        gimbal(looking(40), failure_flags=256),
        mount_orientation((NAN,) * 4),
        mount_status((0, NAN, 0)),
        mount_status((0, float("inf"), 0)),
    ],
)
def test_a_bad_report_leaves_the_pitch_unknown(message):
    assert angles(message, airframe(0)) == (None, None)


def test_a_gimbal_at_its_limits_is_believed():
    assert angles(gimbal(looking(90), failure_flags=1 | 2 | 4 | 512), airframe(0)) == (90, 0)


def test_no_gimbal_is_not_taken_for_a_camera_that_looks_ahead():
    assert angles(airframe(0)) == (None, None)


def test_an_imu_with_no_orientation_estimate_is_ignored():
    assert angles(imu(LEVEL, covariance=-1), mount="fixed") == (None, None)


def test_mount_offsets_apply_on_a_gimbal():
    assert angles(gimbal(looking(40)), airframe(30), mount_pitch_deg=5) == (45, 30)
    assert angles(gimbal(LEVEL), airframe(30), mount_yaw_deg=90, mount_pitch_deg=20) == (20, 120)
    rolled = feed(Telemetry(TelemetrySettings(mount_roll_deg=10)), 0, gimbal(LEVEL))
    assert state_at(rolled, 0).roll_deg == 10


def test_a_slow_gimbal_is_interpolated_across_north_then_held_then_forgotten():
    telemetry = feed(Telemetry(), 0, gimbal(looking(40, -10), 64))
    feed(telemetry, 1, gimbal(looking(40, 10), 64))
    assert state_at(telemetry, 0.5).heading_deg == 0
    state, provenance = telemetry.state_at(ns(3.5), ns(3.5))
    assert (state.pitch_deg, state.heading_deg, provenance["pitch_deg"].age_s) == (40, 10, 2.5)
    assert state_at(telemetry, 4.1).pitch_deg is None


@pytest.mark.parametrize(("flags", "heading_deg"), [(44, 70), (60, 20)])
def test_between_reports_a_gimbal_follows_the_vehicle_unless_it_is_locked(flags, heading_deg):
    telemetry = feed(Telemetry(), 0, gimbal(looking(45, 20), flags), airframe(0))
    feed(telemetry, 0.9, airframe(50))
    assert state_at(telemetry, 0.9).heading_deg == heading_deg


def test_a_change_of_yaw_frame_between_reports_does_not_swing_the_heading():
    telemetry = feed(Telemetry(), 0, gimbal(looking(45, 10), 32), airframe(100))
    feed(telemetry, 1, gimbal(looking(45, 110), 64), airframe(100))
    assert state_at(telemetry, 0.5).heading_deg == 110
