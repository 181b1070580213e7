import numpy as np
import pytest
from support.blob_model import FOCAL_PX, blob_image, write_blob_bundle
from support.telemetry import altitude, feed, ns

from uav_domain_experts import Detector, FlightState
from uav_domain_experts.core.camera import Camera
from uav_domain_experts.core.errors import ImageError
from uav_domain_experts.core.frame import Frame
from uav_domain_experts.messages.deserialise import deserialise
from uav_domain_experts.messages.images import RAW_IMAGE
from uav_domain_experts.messages.serialise import serialise_image
from uav_domain_experts.pipeline.flight import FlightPipeline, PipelineSettings

IMAGE = blob_image((3, 4))


@pytest.fixture(scope="module")
def detector(blob_bundle):
    return Detector.load(blob_bundle)


def fly(pipeline, at_s, altitude_m=None, image=IMAGE):
    if altitude_m is not None:
        feed(pipeline.telemetry, at_s, altitude(altitude_m))
    message = deserialise(serialise_image(ns(at_s), "camera", image), RAW_IMAGE)
    return pipeline.process(message, ns(at_s + 0.05))


def test_a_message_gets_its_expert_boxes_and_header(detector):
    result = fly(FlightPipeline(detector), 0, 50)
    assert (result.detections.expert, result.fallback) == ("under80m", None)
    assert result.detections.xyxy.tolist() == [[48, 64, 64, 80]]
    assert (result.header.frame_id, result.frame.stamp_ns) == ("camera", ns(0))
    assert result.frame.provenance["altitude_m"].source == "altitude"


def test_a_frame_is_judged_with_no_telemetry_and_with_stale_telemetry(detector):
    pipeline = FlightPipeline(detector)
    results = [fly(pipeline, 0), fly(pipeline, 1, 50), fly(pipeline, 9)]
    assert [r.detections.expert for r in results] == ["generalist", "under80m", "generalist"]
    assert all(len(result.detections) == 1 for result in results)
    assert "the altitude is unknown" in results[-1].fallback


def test_without_hysteresis_it_equals_the_detector(detector):
    plain = FlightPipeline(detector, PipelineSettings(hysteresis=False))
    steady = FlightPipeline(detector)
    for second, altitude_m in enumerate((79, 81, 79, 80)):
        ours = fly(plain, second, altitude_m).detections
        alone = detector.detect(IMAGE, FlightState(altitude_m=altitude_m))
        assert (ours.expert, ours.scores.tolist()) == (alone.expert, alone.scores.tolist())
        assert fly(steady, second, altitude_m).detections.expert == "under80m"


def test_the_lens_scales_the_altitude_and_an_unknown_one_is_reported(detector):
    assumed = fly(FlightPipeline(detector), 0, 50)
    wide = fly(FlightPipeline(detector, PipelineSettings(focal_px=FOCAL_PX / 2)), 0, 50)
    assert (assumed.focal_assumed, assumed.detections.expert) == (True, "under80m")
    assert (wide.focal_assumed, wide.detections.expert) == (False, "from80m")
    assert wide.frame.state.altitude_m == 50


def test_a_frame_brings_its_own_state_and_lens(detector):
    camera = Camera.centred(640, 512, FOCAL_PX / 2)
    frame = Frame(IMAGE, state=FlightState(altitude_m=50, night=True), camera=camera)
    result = FlightPipeline(detector).process_frame(frame)
    assert (result.detections.expert, result.header) == ("from80m+night", None)


def test_a_routed_frame_keeps_its_expert_while_later_ones_are_routed(detector):
    pipeline = FlightPipeline(detector)
    feed(pipeline.telemetry, 0, altitude(50))
    early = pipeline.route(deserialise(serialise_image(ns(0), "", IMAGE), RAW_IMAGE), ns(0))
    assert fly(pipeline, 1, 120).detections.expert == "from80m"
    assert early.detect().detections.expert == "under80m"


def test_a_closed_shutter_gets_no_result(detector):
    with pytest.raises(ImageError, match="flat"):
        fly(FlightPipeline(detector), 0, image=np.full((512, 640), 7000, np.uint16))


def test_a_new_model_does_not_inherit_the_old_ones_expert(detector, tmp_path):
    pipeline = FlightPipeline(detector)
    fly(pipeline, 0, 79)
    pipeline.detector = Detector.load(write_blob_bundle(tmp_path / "plain", experts=()))
    assert fly(pipeline, 1, 81).detections.expert == "generalist"
