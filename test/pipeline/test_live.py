import queue
import threading
from dataclasses import replace

import pytest
from support.blob_model import blob_image

from uav_domain_experts.core.errors import ImageError, ModelError, WrongCameraError
from uav_domain_experts.core.flight import FlightState
from uav_domain_experts.core.frame import Frame
from uav_domain_experts.messages.codecs import encode_image
from uav_domain_experts.messages.deserialise import deserialise
from uav_domain_experts.messages.images import COMPRESSED_IMAGE, RAW_IMAGE
from uav_domain_experts.messages.serialise import serialise_compressed_image, serialise_image
from uav_domain_experts.pipeline.flight import FlightPipeline
from uav_domain_experts.pipeline.health import Health
from uav_domain_experts.pipeline.live import LiveDetection, LiveSettings, detector_for
from uav_domain_experts.pipeline.status import Level


@pytest.fixture
def pipeline(blob_bundle):
    settings = LiveSettings(model=str(blob_bundle))
    return FlightPipeline(detector_for(settings), settings)


def message(stamp_ns):
    return deserialise(serialise_image(stamp_ns, "", blob_image((1, 1))), RAW_IMAGE)


def test_the_newest_frame_wins_and_a_failure_stops_nothing(pipeline):
    published, go_on = queue.Queue(), threading.Event()

    def publish(result, _detector):
        published.put(result.frame.stamp_ns)
        assert go_on.wait(60)
        if result.frame.stamp_ns == 1:
            raise MemoryError("out of buffers")

    live = LiveDetection(pipeline, publish)
    live.offer(message(1), 1)
    assert published.get(timeout=60) == 1
    for stamp_ns in (2, 3, 4):
        live.offer(message(stamp_ns), stamp_ns)
    go_on.set()
    assert published.get(timeout=60) == 4
    live.close()

    status = live.statuses()[0]
    assert [status.values[name] for name in ("processed", "dropped", "skipped")] == ["1", "2", "1"]
    assert "MemoryError('out of buffers')" in status.message
    assert live.statuses()[0].level is Level.OK


def test_behind_a_fast_camera_compressed_frames_stay_in_order_and_all_are_counted(pipeline):
    published, go_on = queue.Queue(), threading.Event()

    def publish(result, _detector):
        published.put((result.frame.stamp_ns, len(result.detections)))
        assert go_on.wait(60)

    whole = encode_image(blob_image((1, 1)))
    holed = replace(whole, data=whole.data[:5000] + whole.data[-2:])
    live = LiveDetection(pipeline, publish)
    for stamp_ns in range(1, 31):
        data = serialise_compressed_image(stamp_ns, "", holed if stamp_ns % 7 == 0 else whole)
        live.offer(deserialise(data, COMPRESSED_IMAGE), stamp_ns)
    go_on.set()
    answers = [published.get(timeout=60)]
    while answers[-1][0] != 30:
        answers.append(published.get(timeout=60))
    live.close()

    assert answers == sorted(answers)
    assert {count for _, count in answers} == {1}
    counts = live.statuses()[0].values
    assert sum(int(counts[name]) for name in ("processed", "dropped", "skipped")) == 30
    assert int(counts["dropped"]) > 0


def test_an_unset_threshold_is_the_models_own(pipeline):
    detector = detector_for(LiveSettings(threshold=0.0), pipeline.detector)
    assert detector.threshold == 0
    assert detector_for(LiveSettings(), detector).threshold == 0.5


@pytest.mark.parametrize(
    ("error", "among_good_frames"),
    [
        (ImageError("cut short"), Level.WARN),
        (WrongCameraError("colour"), Level.ERROR),
        (ModelError("the backend threw"), Level.ERROR),
    ],
)
def test_a_fault_stands_until_a_frame_gets_through(pipeline, error, among_good_frames):
    health = Health()
    health.skipped(error)
    assert [health.detector_status("", "").level for _ in range(2)] == [Level.ERROR] * 2

    health.processed(pipeline.process_frame(Frame(blob_image())), 1)
    assert [health.detector_status("", "").level for _ in range(2)] == [among_good_frames, Level.OK]


def test_rate_latency_and_a_hit_cap_are_those_since_the_last_report(pipeline):
    now = 0.0
    health = Health(lambda: now)
    result = pipeline.process_frame(Frame(blob_image()))
    health.processed(replace(result, detections=replace(result.detections, capped=True)), 30)
    for latency_ms in (4, 5):
        health.processed(result, latency_ms)
    now = 2.0
    status = health.detector_status("blob", "openvino")
    assert "More objects" in status.message
    figures = [status.values[name] for name in ("rate_hz", "latency_ms", "worst_latency_ms")]
    assert figures == ["1.5", "5.0", "30.0"]

    now = 3.0
    status = health.detector_status("blob", "openvino")
    assert (status.message, status.values["rate_hz"]) == ("running blob on openvino", "0.0")


def test_a_broader_expert_is_a_warning_unless_telemetry_is_off(pipeline):
    health = Health()
    health.processed(pipeline.process_frame(Frame(blob_image(), state=FlightState(100))), 1)
    status = health.routing_status(expects_telemetry=True)
    assert status.level is Level.WARN
    assert "from80m: day or night is unknown" in status.message
    assert status.values["focal_px"] == "assumed"
    assert health.routing_status(expects_telemetry=False).level is Level.OK
