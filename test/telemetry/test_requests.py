from support.telemetry import (
    LEVEL,
    airframe,
    feed,
    fix,
    gps_time,
    mount_orientation,
    ns,
    odometry,
    rangefinder,
    status,
)

from uav_domain_experts.telemetry.requests import StreamRequests
from uav_domain_experts.telemetry.settings import TelemetrySettings
from uav_domain_experts.telemetry.timeline import Telemetry


def asked(seconds, messages_at=lambda _: (), **settings):
    """The seconds at which each message id is asked for."""
    telemetry = Telemetry(TelemetrySettings(**settings))
    requests = StreamRequests(telemetry)
    times = {}
    for second in seconds:
        feed(telemetry, second, *messages_at(second))
        for request in requests.due(ns(second)):
            assert request.rate_hz <= 10
            times.setdefault(request.message_id, []).append(second)
    return times


def test_a_silent_arducopter_is_asked_for_all_but_altitude_ever_more_rarely():
    times = asked(range(200), lambda _: [status(mode="LOITER")])
    assert times.keys() == {2, 24, 30, 32, 33, 132, 285}
    assert times[33] == [3, 8, 18, 38, 78, 138, 198]


def test_px4_is_asked_for_altitude():
    assert 141 in asked(range(5), lambda _: [status(mode="POSCTL")])
    assert 141 in asked(range(5), autopilot="px4")


def test_only_what_is_silent_is_asked_for():
    raw_fix = fix(0, 0, topic="global_position/raw/fix")
    talking = [odometry(5), airframe(), raw_fix, mount_orientation(LEVEL), rangefinder(4)]
    assert asked(range(5), lambda _: talking) == {2: [3]}


def test_a_stream_that_stops_is_asked_for_again():
    assert asked(range(25), lambda second: [gps_time(0)] * (5 <= second < 20))[2] == [3, 22]


def test_it_listens_again_before_asking_once_mavros_is_back():
    assert asked([*range(5), *range(50, 55)])[33] == [3, 53]


def test_the_switches():
    assert asked(range(9), request_streams=False) == {}
    assert 285 not in asked(range(9), mount="fixed")
