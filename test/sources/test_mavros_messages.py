from dataclasses import asdict, replace

import numpy as np
import pytest

from uav_domain_experts.core.camera import Camera
from uav_domain_experts.core.flight import FlightState
from uav_domain_experts.messages.codecs import encode_image
from uav_domain_experts.messages.deserialise import deserialise
from uav_domain_experts.messages.images import decode_image, read_camera
from uav_domain_experts.sources.mavros_messages import (
    camera_messages,
    telemetry_messages,
    with_stand_in_sun,
)
from uav_domain_experts.telemetry.timeline import Telemetry

STAMP_NS = 50 * 10**9
FULL = FlightState(80.5, 60, True, "ground", 5, 240, 47.4, 8.5, 3, -4, -1, 1_726_434_000 * 10**9)
FIRMWARES = pytest.mark.parametrize("firmware", ["px4", "ardupilot"])


def heard(states, firmware):
    """What the flight code makes of the last of some states, sent a tenth of a second apart."""
    telemetry = Telemetry()
    for step, state in enumerate(states):
        stamp_ns = STAMP_NS + step * 10**8
        for sent in telemetry_messages(state, stamp_ns, firmware):
            telemetry.add(sent.topic, deserialise(sent.data, sent.type), sent.arrival_ns)
    return telemetry.state_at(stamp_ns, stamp_ns)[0]


@FIRMWARES
@pytest.mark.parametrize(
    "state",
    [FULL, replace(FULL, altitude_reference="home", pitch_deg=90, roll_deg=0), FlightState()],
)
def test_the_flight_code_reads_back_what_was_sent(state, firmware):
    assert asdict(heard([state], firmware)) == pytest.approx(asdict(state))


@FIRMWARES
def test_an_unknown_value_does_not_inherit_the_last_frames(firmware):
    state = heard([FULL, FlightState()], firmware)
    assert (state.altitude_m, state.pitch_deg, state.heading_deg) == (None, None, None)


@FIRMWARES
def test_light_alone_travels_as_a_place_and_time(firmware):
    day, night = (with_stand_in_sun(FlightState(night=night)) for night in (False, True))
    assert heard([day, night], firmware).night is True
    assert heard([night, day], firmware).night is False
    assert with_stand_in_sun(FULL) == FULL


def test_messages_follow_mavros_conventions():
    """30 degrees down is a negative turn about y, and ArduPilot never sends Altitude."""
    sent = telemetry_messages(FlightState(pitch_deg=30), STAMP_NS, "ardupilot")
    by_topic = {each.topic: deserialise(each.data, each.type) for each in sent}
    q = by_topic["/mavros/gimbal_control/device/attitude_status"].q
    assert (q.x, q.y, q.z, q.w) == pytest.approx((0, -0.258819, 0, 0.965926), abs=1e-6)
    assert "/mavros/altitude" not in by_topic


@pytest.mark.parametrize("compressed", [False, True])
def test_the_camera_sends_its_calibration_and_then_the_image(compressed):
    image = np.arange(48, dtype=np.uint16).reshape(6, 8)
    camera = Camera(8, 6, 100, 101, 4, 3, "plumb_bob", (0.1, 0, 0, 0, 0))
    sent = camera_messages(encode_image(image) if compressed else image, camera, STAMP_NS, 5)
    info, picture = (deserialise(each.data, each.type) for each in sent)
    assert read_camera(info) == camera
    assert np.array_equal(decode_image(picture), image)
    assert [each.arrival_ns for each in sent] == [STAMP_NS + 5] * 2
