import math

import pytest
from support.telemetry import (
    NAN,
    airframe,
    altitude,
    feed,
    odometry,
    rangefinder,
    rel_alt,
    state_at,
    status,
    terrain,
)

from uav_domain_experts.telemetry.settings import TelemetrySettings
from uav_domain_experts.telemetry.timeline import Telemetry

UNKNOWN = (None, None)


def height(*messages, **settings):
    state = state_at(feed(Telemetry(TelemetrySettings(**settings)), 0, *messages), 0)
    return state.altitude_m, state.altitude_reference


def legacy_range(metres):
    return rangefinder(metres, (0, 1000), "rangefinder/rangefinder")


@pytest.mark.parametrize(
    ("messages", "expected"),
    [
        ([altitude(80, clearance=55)], (55, "ground")),
        ([altitude(80)], (80, "home")),
        ([altitude(80, clearance=-1)], (80, "home")),
        ([altitude(80, clearance=0)], (80, "home")),
        ([altitude(-12)], (-12, "home")),
        ([altitude()], UNKNOWN),
        ([altitude(math.inf)], UNKNOWN),
        ([altitude(), rel_alt(70)], (70, "home")),
        ([rel_alt(70)], (70, "home")),
        ([rel_alt(NAN)], UNKNOWN),
        ([odometry(71), rel_alt(70)], (71, "home")),
        ([rel_alt(70), terrain(64)], (64, "ground")),
        ([rel_alt(70), terrain(0, spacing=0)], (70, "home")),
        ([rel_alt(70), terrain(64), rangefinder(58)], (58, "ground")),
        ([rel_alt(70), rangefinder(60)], (70, "home")),
        ([rel_alt(70), rangefinder(0.2)], (70, "home")),
        ([rel_alt(70), rangefinder(NAN)], (70, "home")),
        ([rel_alt(70), rangefinder(math.inf)], (70, "home")),
        ([legacy_range(12)], (12, "ground")),
        ([legacy_range(0)], UNKNOWN),
    ],
)
def test_the_best_valid_source_gives_the_height(messages, expected):
    assert height(*messages) == expected


def test_a_rangefinder_that_may_be_saturated_outranks_home_only_once_its_limit_is_set():
    assert height(rel_alt(70), legacy_range(12)) == (70, "home")
    assert height(rel_alt(70), legacy_range(12), rangefinder_max_m=12) == (70, "home")
    assert height(rel_alt(15), legacy_range(11), rangefinder_max_m=12) == (11, "ground")


def test_a_beam_is_corrected_for_tilt_and_dropped_when_steep():
    assert height(rangefinder(50), airframe(nose_down_deg=30)) == (43.301, "ground")
    assert height(rangefinder(50), rel_alt(40), airframe(nose_down_deg=50)) == (40, "home")


def test_a_rangefinder_of_ones_own():
    assert height(rangefinder(9, topic="/lidar"), rangefinder_topic="/lidar") == (9, "ground")


def test_the_ground_can_be_ignored():
    messages = (altitude(80, clearance=55), rangefinder(50))
    assert height(*messages, height_reference="home") == (80, "home")


@pytest.mark.parametrize("relative", [rel_alt, odometry])
def test_px4s_height_above_sea_level_is_not_taken_for_its_height_above_home(relative):
    assert height(status(mode="AUTO.LOITER"), relative(488)) == UNKNOWN
    assert height(status(mode="POSCTL", armed=True), relative(30)) == (30, "home")
    assert height(status(mode="LOITER"), relative(30)) == (30, "home")

    telemetry = feed(Telemetry(), 0, altitude(0.2))
    assert state_at(feed(telemetry, 5, relative(488)), 5).altitude_m is None


def test_a_lost_link_does_not_unset_home():
    messages = (status(True, "POSCTL"), status(False, "", connected=False), rel_alt(30))
    assert height(*messages) == (30, "home")


def test_ground_and_home_are_never_blended():
    telemetry = feed(Telemetry(), 0, altitude(80, clearance=40))
    feed(telemetry, 1, altitude(90))
    assert state_at(telemetry, 0.25).altitude_m == 40
    assert state_at(telemetry, 0.75).altitude_m == 87.5
