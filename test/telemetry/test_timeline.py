import dataclasses
import sys
import threading
import tracemalloc

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.telemetry import (
    NAN,
    START_NS,
    airframe,
    altitude,
    feed,
    fix,
    gimbal,
    gps_time,
    looking,
    ns,
    odometry,
    rel_alt,
    state_at,
    velocity,
)

from uav_domain_experts.core.flight import FlightState, Provenance
from uav_domain_experts.telemetry.settings import TelemetrySettings
from uav_domain_experts.telemetry.sun import sun_elevation_deg
from uav_domain_experts.telemetry.timeline import Telemetry
from uav_domain_experts.telemetry.track import KEPT_SAMPLES

HOUR_NS = 3600 * 10**9
YEAR_NS = 365 * 24 * HOUR_NS
ZURICH = (47.4, 8.5)


def climb(stamp_of=ns, message=altitude, start_s=0, **settings):
    """Ten metres a second for ten seconds, reported at 10 Hz."""
    telemetry = Telemetry(TelemetrySettings(**settings))
    for step in range(101):
        feed(telemetry, start_s + step / 10, message(step), stamp_ns=stamp_of(step / 10))
    return telemetry


def test_nothing_is_known_without_messages():
    assert Telemetry().state_at(5, 7) == (FlightState(), {})


def test_a_late_image_gets_the_state_at_its_stamp():
    state, provenance = climb().state_at(ns(9.43), ns(10))
    assert state.altitude_m == 94.3
    assert provenance["altitude_m"] == Provenance("altitude", 0.03)


def test_the_camera_delay_moves_the_exposure_back():
    telemetry = climb(camera_delay_s=0.15)
    assert state_at(telemetry, 10).altitude_m == 98.5
    assert telemetry.state_at(0, ns(10))[0].altitude_m == 98.5


def test_the_last_sample_is_held_until_it_is_too_old():
    assert state_at(climb(), 11.9).altitude_m == 100
    assert state_at(climb(), 12.1).altitude_m is None
    assert state_at(climb(max_age_s=5), 14).altitude_m == 100


def test_a_long_gap_is_not_bridged():
    telemetry = feed(feed(Telemetry(), 0, altitude(10)), 60, altitude(100))
    assert [state_at(telemetry, at_s).altitude_m for at_s in (1, 30, 59)] == [10, None, 100]


@pytest.mark.parametrize(
    "stamp_of",
    [
        pytest.param(lambda _: 0, id="zero"),
        pytest.param(lambda _: 1, id="stuck"),
        pytest.param(lambda at_s: ns(at_s) - START_NS + 10**9, id="boot time"),
        pytest.param(lambda at_s: ns(at_s) + START_NS, id="decades ahead"),
        pytest.param(lambda at_s: ns(at_s - 3), id="booted 3 s later"),
        pytest.param(lambda at_s: ns(at_s + 3), id="booted 3 s earlier"),
        pytest.param(lambda at_s: ns(-20 - at_s), id="backwards"),
    ],
)
def test_stamps_from_another_clock_give_way_to_arrival_times(stamp_of):
    assert state_at(climb(stamp_of), 5.05).altitude_m == 50.5
    assert climb().state_at(stamp_of(5.05), ns(5.05))[0].altitude_m == 50.5
    assert state_at(climb(stamp_of), 12.5).altitude_m is None


def test_headerless_messages_go_by_arrival():
    assert climb(message=rel_alt).state_at(ns(9.43), ns(10))[0].altitude_m == 94.3


def test_a_headerless_message_that_arrives_just_after_an_images_stamp_is_of_that_moment():
    telemetry = feed(feed(Telemetry(), 0, rel_alt(60)), 0.105, rel_alt(80))
    assert telemetry.state_at(ns(0.1), ns(0.11))[0].altitude_m == 80


def test_a_bag_played_years_later_still_goes_by_its_stamps():
    telemetry = climb(lambda at_s: ns(at_s) - YEAR_NS)
    assert telemetry.state_at(ns(9.43) - YEAR_NS, ns(10))[0].altitude_m == 94.3


def test_a_bag_played_ten_times_as_fast_still_goes_by_its_stamps():
    telemetry = Telemetry()
    for second in range(11):
        feed(telemetry, second / 10, altitude(10 * second), stamp_ns=ns(second) - YEAR_NS)
    assert telemetry.state_at(ns(9.5) - YEAR_NS, ns(1))[0].altitude_m == 95


def test_a_bag_that_loops_on_the_wall_clock():
    telemetry = climb()
    for step in range(3):
        feed(telemetry, 10.1 + step / 10, altitude(step), stamp_ns=ns(step / 10))
    assert telemetry.state_at(ns(0.15), ns(10.3))[0].altitude_m == 1.5


def test_a_bag_that_loops_in_simulated_time_forgets_its_last_lap():
    telemetry = climb()
    feed(telemetry, 0, altitude(7))
    assert state_at(telemetry, 0.5).altitude_m == 7
    assert state_at(telemetry, 5).altitude_m is None


def test_simulated_time_from_zero_gives_a_height_but_no_date():
    telemetry = Telemetry()
    for second in (0, 1):
        feed(telemetry, second - START_NS / 1e9, altitude(10 + second), fix(*ZURICH))
    state, _ = telemetry.state_at(10**9 // 2, 10**9)
    assert (state.altitude_m, state.utc_ns, state.night) == (10.5, None, None)


@pytest.mark.parametrize("jump_s", [-3e8, 3e8])
def test_the_companions_clock_jumps_by_years(jump_s):
    telemetry = climb()
    assert state_at(telemetry, jump_s).altitude_m is None
    assert state_at(feed(telemetry, jump_s, altitude(101)), jump_s + 0.05).altitude_m == 101


def test_stamps_step_back_when_time_sync_starts():
    telemetry = climb()
    feed(telemetry, 10.1, altitude(101), stamp_ns=ns(9.95))
    feed(telemetry, 10.2, altitude(102), stamp_ns=ns(10.05))
    assert telemetry.state_at(ns(10), ns(10.2))[0].altitude_m == 101.5


@pytest.mark.parametrize(
    "message", [fix(0, 0), fix(*ZURICH, -1), fix(*ZURICH, -2), fix(NAN, 8), fix(91, 8)]
)
def test_a_position_needs_a_fix(message):
    state = state_at(feed(Telemetry(), 0, message), 0)
    assert (state.latitude_deg, state.longitude_deg, state.night) == (None, None, None)


def test_the_raw_fix_stands_in_for_the_fused_one():
    raw = fix(*ZURICH, topic="global_position/raw/fix")
    assert state_at(feed(Telemetry(), 0, fix(0, 0), raw), 0).latitude_deg == ZURICH[0]


def test_a_position_is_interpolated_across_the_date_line():
    telemetry = feed(feed(Telemetry(), 0, fix(-17, 179.9999)), 1, fix(-17, -179.9997))
    assert state_at(telemetry, 0.4).longitude_deg == pytest.approx(-179.99994, abs=1e-9)


@pytest.mark.parametrize("message", [velocity((1, 2, 3)), odometry(50, (1, 2, -3))])
def test_velocity_is_north_east_and_down(message):
    state = state_at(feed(Telemetry(), 0, message), 0)
    assert (state.velocity_north_mps, state.velocity_east_mps) == (2, 1)
    assert state.velocity_down_mps == -3


@pytest.mark.parametrize(
    ("place", "hours_on", "night"),
    [(ZURICH, 0, False), (ZURICH, 12, True), ((-33.9, 151.2), 0, True), ((78, 15), 13, False)],
)
def test_night_comes_from_gps_time_and_not_the_companions_clock(place, hours_on, night):
    utc_ns = START_NS + hours_on * HOUR_NS
    telemetry = feed(Telemetry(), -9 * 3600, fix(*place), gps_time(utc_ns))
    state = state_at(telemetry, -9 * 3600 + 0.5)
    assert (state.night, state.utc_ns) == (night, utc_ns + 500_000_000)


def test_the_sun_at_noon_on_the_solstice():
    assert sun_elevation_deg(47.4, 30.45, START_NS) == pytest.approx(90 - 47.4 + 23.44, abs=0.05)


def test_without_gps_time_a_clock_that_is_set_serves():
    telemetry = feed(Telemetry(), 0, fix(*ZURICH), gps_time(0))
    state, provenance = telemetry.state_at(ns(0), ns(0))
    assert (state.night, provenance["night"].source) == (False, "image stamp")
    assert telemetry.state_at(12345, ns(0))[1]["utc_ns"].source == "system clock"


def test_the_light_outlasts_a_lost_fix_and_can_be_overridden():
    telemetry = feed(Telemetry(), 0, fix(*ZURICH))
    assert state_at(telemetry, 0).night is False
    assert state_at(telemetry, 60) == FlightState(night=False, utc_ns=ns(60))
    assert state_at(Telemetry(TelemetrySettings(light="night")), 0).night is True


@given(st.lists(st.tuples(st.floats(-5, 5), st.integers(0, 2**62), st.floats()), max_size=12))
def test_whatever_arrives_each_value_is_finite_and_has_a_source(samples):
    telemetry = Telemetry()
    for at_s, stamp_ns, number in samples:
        messages = (altitude(number, number), gimbal((number, 0.3, 0, 1)), fix(number, number))
        feed(telemetry, at_s, *messages, velocity((number, 0, 0)), airframe(), stamp_ns=stamp_ns)
        state, provenance = telemetry.state_at(stamp_ns // 2, ns(at_s + 0.3))
        known = {name: v for name, v in dataclasses.asdict(state).items() if v is not None}
        known.pop("altitude_reference", None)
        assert known.keys() == provenance.keys()
        assert all(abs(value) < 2**63 for value in known.values())


def test_memory_is_bounded():
    telemetry = Telemetry()
    tracemalloc.start()
    peaks = []
    for lap in range(3):
        for step in range(2 * KEPT_SAMPLES):
            feed(telemetry, lap * 100 + step / 100, altitude(step))
        peaks.append(tracemalloc.get_traced_memory()[1])
    tracemalloc.stop()
    assert peaks[-1] < 1.1 * peaks[0]


def test_a_slow_source_is_forgotten_by_its_age():
    telemetry = Telemetry()
    tracemalloc.start()
    peaks = []
    for lap in range(3):
        for second in range(200):
            feed(telemetry, lap * 200 + second, altitude(second))
        peaks.append(tracemalloc.get_traced_memory()[1])
    tracemalloc.stop()
    assert peaks[-1] < 1.5 * peaks[0]


def test_another_thread_may_add_meanwhile():
    telemetry = feed(Telemetry(), 0, gimbal(looking(40)))

    def keep_rewinding():
        for step in range(5000):
            feed(telemetry, step % 3, gimbal(looking(40)))

    adder = threading.Thread(target=keep_rewinding)
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        adder.start()
        pitches = {state_at(telemetry, 1.5).pitch_deg for _ in range(5000)}
    finally:
        adder.join()
        sys.setswitchinterval(interval)
    assert pitches == {40}
