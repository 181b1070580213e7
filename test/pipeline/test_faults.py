"""Whatever the camera, the autopilot or the backend does, the next frame gets its result."""

import math
import threading
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import telemetry as mavros
from support.blob_model import FOCAL_PX, blob_image
from support.faults import UNJUDGEABLE, frame
from support.recording import wait_until
from support.telemetry import feed, ns

from uav_domain_experts.core.camera import Camera
from uav_domain_experts.inference.backends.host import HostRunner
from uav_domain_experts.inference.decode import MAX_DETECTIONS
from uav_domain_experts.inference.detector import Detector
from uav_domain_experts.messages.codecs import encode_image
from uav_domain_experts.messages.deserialise import deserialise
from uav_domain_experts.pipeline import health
from uav_domain_experts.pipeline.flight import FlightPipeline, PipelineSettings
from uav_domain_experts.pipeline.live import LiveDetection
from uav_domain_experts.pipeline.status import Level
from uav_domain_experts.sources.mavros_messages import camera_messages

IMAGE = blob_image((20, 16))
YEAR_NS = 31_557_600 * 10**9


def read(message):
    return deserialise(message.data, message.type)


class Hover:
    """Ten frames a second of one person, from 50 m."""

    def __init__(self, detector):
        self.pipeline = FlightPipeline(detector, PipelineSettings(light="day"))
        self.calibrate(Camera.centred(640, 512, FOCAL_PX))
        self.results, self.at_s = [], 0.0
        self.live = LiveDetection(self.pipeline, lambda result, _: self.results.append(result))
        self.sources = {
            "altitude": mavros.altitude(50),
            "gimbal": mavros.gimbal(mavros.looking(60)),
            "imu": mavros.airframe(),
            "fix": mavros.fix(47.4, 8.5),
        }

    def calibrate(self, camera):
        self.pipeline.on_camera_info(read(camera_messages(IMAGE[:1, :1], camera, 1)[0]))

    def offer(self, make=frame, image=IMAGE, stamp_ns=None, *, after_s=0.1, mavros_error_ns=0):
        self.at_s += after_s
        now_ns = ns(self.at_s)
        sent_ns = now_ns + mavros_error_ns
        feed(self.pipeline.telemetry, self.at_s, *self.sources.values(), stamp_ns=sent_ns)
        self.live.offer(read(make(image, now_ns if stamp_ns is None else stamp_ns)), now_ns)

    def step(self, *arguments, **options):
        """The frame's result, if it gets one."""
        count, finished = len(self.results), self.live._health.finished
        self.offer(*arguments, **options)
        wait_until(lambda: self.live._health.finished > finished)
        with self.live._handing_on:
            return self.results[count] if self.results[count:] else None

    def problems(self):
        return {each.name: each.message for each in self.live.statuses() if each.level}

    def is_sound(self):
        result = self.step()
        self.problems()
        self.step()
        found = result.detections
        return (found.expert, len(found), self.problems()) == ("under80m", 1, {})


@pytest.fixture(scope="module")
def detector(blob_bundle):
    return Detector.load(blob_bundle, threads=1)


@pytest.fixture
def hover(detector):
    hover = Hover(detector)
    assert hover.is_sound()
    yield hover
    hover.live.close()


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("short buffer", "needs 327680 bytes, found 10"),
        ("zero size", "empty: 0x0"),
        ("unknown encoding", "32FC1"),
        ("shutter", "shutter"),
        ("cut JPEG", "cut short"),
        ("holed JPEG", "corrupt"),
    ],
)
def test_a_frame_that_cannot_be_judged_gets_no_result_and_a_cause(hover, fault, cause):
    assert hover.step(UNJUDGEABLE[fault]) is None
    assert cause in hover.problems()["detector"]
    assert hover.is_sound()


@pytest.mark.parametrize(
    ("image", "format", "left"),
    [
        (IMAGE.repeat(2, 0).repeat(2, 1), "1280x1024 mono8", 640),
        (IMAGE.astype(np.uint16) * 40, "640x512 mono16", 320),
        (np.dstack([IMAGE] * 3), "640x512 bgr8", 320),
        (encode_image(IMAGE), "640x512 jpeg", 320),
    ],
)
def test_a_camera_may_change_its_size_or_encoding(hover, image, format, left):
    assert hover.step(image=image).detections.xyxy[:, 0].tolist() == [left]
    assert hover.problems() == {"stream": f"The camera changed from 640x512 mono8 to {format}"}
    assert hover.is_sound()


@pytest.mark.parametrize(
    ("stamps_ns", "said"),
    [
        ([0, 0, 0], "are zero"),
        ([ns(0.3)] * 3, "repeat"),
        ([ns(0.1), ns(0), ns(-0.1)], "ran backwards"),
        ([10**8, 2 * 10**8, 3 * 10**8], "jumped 54 years back"),
        ([ns(at_s) + 3 * YEAR_NS for at_s in (0.3, 0.4, 0.5)], "jumped 3 years ahead"),
    ],
)
def test_bad_stamps_cost_no_result_state_or_track(hover, stamps_ns, said):
    results = [hover.step(stamp_ns=stamp_ns) for stamp_ns in stamps_ns]
    assert [each.frame.stamp_ns for each in results] == stamps_ns
    assert [each.frame.state.altitude_m for each in results] == [50] * 3
    assert f"stamps {said}" in hover.problems()["stream"]
    assert hover.is_sound()
    assert {tuple(each.tracked.ids) for each in hover.results} == {(1,)}


@pytest.mark.parametrize(("years", "said"), [(30, "30 years ahead"), (-50, "50 years back")])
def test_the_autopilots_clock_may_jump_by_years(hover, years, said):
    hover.sources["altitude"] = mavros.altitude(120)
    for after_s in (0.1, 1.5, 60):
        result = hover.step(after_s=after_s, mavros_error_ns=years * YEAR_NS)
        assert result.frame.state.altitude_m == 120
    assert said in hover.pipeline.telemetry.take_clock_jump()
    assert hover.pipeline.telemetry.take_clock_jump() is None


@pytest.mark.parametrize(
    ("sources", "expert", "said"),
    [
        ({"gimbal": None}, "under80m", "with no camera pitch"),
        ({"gimbal": mavros.gimbal((0, 0, 0, 0))}, "under80m", "with no camera pitch"),
        ({"altitude": mavros.altitude(math.nan)}, "generalist", "the altitude is unknown"),
        ({"altitude": mavros.altitude(-12)}, "generalist", "altitude"),
        (dict.fromkeys(("altitude", "gimbal", "imu", "fix")), "generalist", "is unknown"),
    ],
)
def test_failing_telemetry_is_named_and_costs_no_frame(hover, sources, expert, said):
    sound = hover.sources
    hover.sources = {name: each for name, each in (sound | sources).items() if each}
    found = hover.step(after_s=4).detections
    assert (found.expert, len(found)) == (expert, 1)
    assert said in hover.problems()["routing"]
    hover.sources = sound
    assert hover.is_sound()


@given(
    focal_px=st.floats(1e-300, 1e300),
    centre_px=st.floats(-1e300, 1e300),
    distortion=st.lists(st.floats(), max_size=8),
    height_m=st.floats(),
    speed_mps=st.floats(),
)
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_no_calibration_or_telemetry_costs_a_frame_its_boxes(
    detector, focal_px, centre_px, distortion, height_m, speed_mps
):
    hover = Hover(detector)
    camera = Camera(640, 512, focal_px, focal_px, centre_px, centre_px, "plumb_bob")
    hover.calibrate(replace(camera, distortion=tuple(distortion)))
    hover.sources["speed"] = mavros.velocity((speed_mps, 0, 0))
    hover.step()
    hover.sources["altitude"] = mavros.altitude(height_m)
    hover.step()
    hover.live.close()
    assert hover.live.summary == "2 processed, 0 dropped, 0 skipped"


def test_past_the_cap_the_best_boxes_go_out_and_it_says_so(hover, detector, monkeypatch):
    monkeypatch.setattr(detector, "threshold", 0.0)  # Each of 1,280 cells is a person and a car.
    found = hover.step().detections
    assert (len(found), found.xyxy[0].tolist()) == (MAX_DETECTIONS, [320, 256, 336, 272])
    assert f"the best {MAX_DETECTIONS}" in hover.problems()["detector"]
    monkeypatch.undo()
    assert hover.is_sound()


def test_a_backend_that_throws_is_quoted(hover, detector, monkeypatch):
    def throw(*_):
        raise RuntimeError("device lost")

    monkeypatch.setattr(HostRunner, "candidates", throw)
    assert hover.step() is None
    assert "device lost" in hover.problems()["detector"]
    monkeypatch.undo()
    assert hover.is_sound()


@pytest.mark.parametrize("step", ["track", "locate"])
def test_boxes_go_out_though_the_map_fails(hover, monkeypatch, step):
    monkeypatch.setattr(hover.pipeline, step, lambda _: 1 / 0)
    assert len(hover.step().detections) == 1
    assert "cannot be tracked or placed: ZeroDivisionError" in hover.problems()["detector"]
    hover.live.close()
    assert hover.live.summary == "3 processed, 0 dropped, 0 skipped"


def test_a_backend_that_hangs_is_reported_and_left_behind(hover, detector, monkeypatch):
    entered, released, detect = threading.Event(), threading.Event(), detector.detect

    def hang(*arguments, **options):
        entered.set()
        released.wait(60)
        return detect(*arguments, **options)

    monkeypatch.setattr(detector, "detect", hang)
    monkeypatch.setattr(health, "STALLED_AFTER_S", 0.0)
    hover.offer()
    assert entered.wait(60)
    for _ in range(10):
        hover.offer()
    status = hover.live.statuses()[0]
    assert (status.level, "restart the node" in status.message) == (Level.ERROR, True)

    hover.live.close()
    assert hover.live.summary == "2 processed, 11 dropped, 0 skipped"
    released.set()
    hover.live._thread.join()
    assert len(hover.results) == 2
