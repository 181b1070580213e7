"""Whatever the camera or the autopilot does, the flight is kept and the recorder says so."""

import math
from dataclasses import replace

import numpy as np
import pytest
from support.faults import UNJUDGEABLE, altered, frame
from support.recording import bag_frames, dataset_of, new_recorder, ns, offer, scene, wait_until

from uav_domain_experts.core.flight import FlightState
from uav_domain_experts.messages.codecs import encode_image
from uav_domain_experts.messages.images import decode_image
from uav_domain_experts.sources.mavros_messages import telemetry_messages

YEAR_S = 31_557_600
FLYING = FlightState(50, 60)


@pytest.fixture
def recorder(tmp_path):
    recorder = new_recorder(tmp_path, start_on="service")
    recorder.start(ns(0))
    yield recorder
    recorder.close()


def arriving(at_s, *messages):
    return [replace(message, arrival_ns=ns(at_s)) for message in messages]


def fly(recorder, at_s, picture=None, state=FLYING, mavros_error_s=0):
    offer(recorder, arriving(at_s, *telemetry_messages(state, ns(at_s + mavros_error_s))))
    offer(recorder, arriving(at_s, picture or frame(scene(at_s % 1000), ns(at_s))))


def said(recorder):
    return " ".join(status.message for status in recorder.statuses() if status.level)


def test_unsound_frames_are_counted_or_kept_as_sent_and_never_reach_the_dataset(recorder):
    too_wide_for_jpeg = frame(np.zeros((1, 70_000), np.uint8), ns(0))
    for second, make in enumerate(UNJUDGEABLE.values()):
        fly(recorder, second, make(scene(second), ns(second)))
        if make is UNJUDGEABLE["cut JPEG"]:
            assert "A frame cannot be read: the JPEG is cut short" in said(recorder)
    fly(recorder, 8, too_wide_for_jpeg)
    fly(recorder, 9)
    assert "4 frames recorded, 0 dropped, 4 bad, 1 added" in recorder.stop()
    assert [record.stamp_ns for record in dataset_of(recorder).records] == [ns(9)]


def test_a_video_codec_is_kept_in_the_bag_and_named(recorder):
    packet = np.frombuffer(b"\0\0\0\1gd\0(", np.uint8)
    fly(recorder, 0, altered(frame(encode_image(scene(0)), ns(0)), format="h264", data=packet))
    assert "found the format 'h264'" in said(recorder)
    assert "1 frames recorded, 0 dropped, 0 bad, 0 added" in recorder.stop()


def test_a_camera_may_change_its_size_or_encoding(recorder):
    images = {
        "160x128 mono8": scene(0),
        "64x48 mono8": scene(1, (64, 48)),
        "160x128 mono16": scene(2).astype(np.uint16) * 40,
        "160x128 bgr8": np.dstack([scene(3)] * 3),
        "160x128 jpeg": encode_image(scene(4)),
    }
    for second, (format, image) in enumerate(images.items()):
        fly(recorder, second, frame(image, ns(second)))
        assert not second or f" to {format}" in said(recorder)
    path = recorder.recording.path
    assert "5 frames recorded, 0 dropped, 0 bad, 5 added" in recorder.stop()
    assert [decode_image(each).shape[0] for each in bag_frames(path)] == [128, 48, 128, 128, 128]


@pytest.mark.parametrize(
    ("stamps_ns", "words"),
    [([0] * 3, "are zero"), ([ns(0)] * 3, "repeat"), ([3, -(10**9), -(10**10)], "ran backwards")],
)
def test_bad_stamps_cost_no_frame_and_no_state(recorder, stamps_ns, words):
    for index, stamp_ns in enumerate(stamps_ns):
        picture = frame(scene(index), stamp_ns)
        fly(recorder, 2 * index, picture, FlightState(50 + 10 * index, 60))
    assert f"stamps {words}" in said(recorder)
    assert "3 frames recorded, 0 dropped, 0 bad, 3 added" in recorder.stop()
    assert [record.state.altitude_m for record in dataset_of(recorder).records] == [50, 60, 70]


@pytest.mark.parametrize(
    ("ours_s", "its_s"), [(0, 9 * YEAR_S), (0, -50 * YEAR_S), (9 * YEAR_S, 0), (-9 * YEAR_S, 0)]
)
def test_either_clock_may_jump_by_years(recorder, ours_s, its_s):
    fly(recorder, 0)
    fly(recorder, 2 + ours_s, state=FlightState(70, 60), mavros_error_s=its_s)
    fly(recorder, 4 + ours_s, state=FlightState(90, 60), mavros_error_s=its_s)
    assert bool(recorder.telemetry.take_clock_jump()) == bool(its_s)
    path = recorder.recording.path
    recorder.stop()
    assert len(bag_frames(path)) == 3
    assert [record.state.altitude_m for record in dataset_of(recorder).records] == [50, 70, 90]


@pytest.mark.parametrize(
    ("state", "lack"), [(FlightState(math.nan, 60), "height"), (FlightState(50), "camera pitch")]
)
def test_frames_that_lack_their_state_are_kept_with_a_warning(recorder, state, lack):
    for second in (0, 2):
        fly(recorder, second, state=state)
    wait_until(lambda: said(recorder) == f"Frames are stored with no {lack}")
    for second in (4, 6):
        fly(recorder, second)
    wait_until(lambda: not said(recorder))
    assert "4 added" in recorder.stop()
