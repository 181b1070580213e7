"""What the detector node publishes, on real rclpy and DDS."""

import numpy as np
import pytest
from support.blob_model import FOCAL_PX, SCORES, blob_image
from support.detector_rig import Rig, hypotheses
from support.ros import BEST_EFFORT, values

from uav_domain_experts.core.camera import Camera
from uav_domain_experts.core.flight import FlightState
from uav_domain_experts.messages.codecs import encode_image
from uav_domain_experts.messages.images import (
    CAMERA_INFO,
    COMPRESSED_IMAGE,
    RAW_IMAGE,
    decode_image,
)
from uav_domain_experts.messages.results import read_frame_state
from uav_domain_experts.messages.serialise import serialise_compressed_image
from uav_domain_experts.ros.entities import LATCHED
from uav_domain_experts.sources.mavros_messages import camera_messages, with_stand_in_sun


def test_every_frame_gets_its_boxes_under_its_own_header(peer, blob_bundle):
    rig = Rig(peer, blob_bundle).start_camera()

    found = rig.detect(blob_image((3, 2)), stamp=12_000_000_345)
    assert (found.header.stamp.sec, found.header.stamp.nanosec) == (12, 345)
    assert found.header.frame_id == "thermal"
    assert hypotheses(found) == [("0", SCORES["generalist"])]
    (detection,) = found.detections
    box = detection.bbox
    assert (box.center.position.x, box.center.position.y) == pytest.approx((56, 40))
    assert (box.size_x, box.size_y) == pytest.approx((16, 16))
    assert detection.header == found.header

    assert rig.detect(blob_image()).detections == []
    doubled = blob_image((3, 2)).repeat(2, 0).repeat(2, 1)
    assert rig.detect(doubled).detections[0].bbox.center.position.x == pytest.approx(112)

    labels = peer.listen("label_info", "vision_msgs/msg/LabelInfo", LATCHED)
    methods = peer.listen("vision_info", "vision_msgs/msg/VisionInfo", LATCHED)
    peer.wait_for(lambda: labels and methods, "the latched descriptions")
    assert [(c.class_id, c.class_name) for c in labels[0].class_map] == [(0, "person"), (1, "car")]
    assert labels[0].threshold == 0.5
    assert methods[0].method.startswith("blob on ")
    assert methods[0].database_location == f"{peer.namespace}/label_info"

    pictures = peer.listen("debug_image", RAW_IMAGE)
    peer.wait_for(lambda: rig.detect() and pictures, "a debug image")
    assert decode_image(pictures[0]).shape == (512, 640, 3)
    assert pictures[0].header.frame_id == "thermal"


@pytest.mark.parametrize("firmware", ["px4", "ardupilot"])
def test_telemetry_picks_the_expert_with_no_configuration(peer, blob_bundle, firmware):
    rig = Rig(peer, blob_bundle, max_age_s=60).start_camera()
    for altitude_m, night, expert in [
        (50, False, "under80m"),
        (120, False, "from80m"),
        (120, True, "from80m+night"),
        (5000, True, "generalist"),
    ]:
        stamp = rig.fly(with_stand_in_sun(FlightState(altitude_m, 60, night)), firmware)
        assert hypotheses(rig.detect(stamp=stamp)) == [("0", SCORES[expert])]
        state, named = read_frame_state(rig.answer(rig.states, stamp))
        assert (named, state.altitude_m, state.night) == (expert, altitude_m, night)

    routing = rig.status("routing", lambda status: "outside the range" in status.message)
    assert values(routing)["expert"] == "generalist"
    assert float(values(routing)["telemetry_age_s"]) < 60


def test_a_latched_calibration_beside_the_image_scales_the_altitude(peer, blob_bundle):
    wide = Camera.centred(640, 512, FOCAL_PX / 2)
    calibration = peer.publisher("boson/camera_info", CAMERA_INFO, LATCHED)
    calibration.publish(camera_messages(blob_image(), wide, 1)[0].data)
    rig = Rig(peer, blob_bundle, {"image": "boson/image_raw"}, max_age_s=60)
    rig.start_camera("boson/image_raw")
    peer.wait_for(calibration.get_subscription_count, "a subscription to the calibration")

    assert hypotheses(rig.detect(stamp=rig.fly(FlightState(60, 60)))) == [("0", SCORES["from80m"])]


def test_cameras_that_start_late_restart_and_change_their_terms(peer, blob_bundle):
    rig = Rig(peer, blob_bundle)
    assert rig.lifecycle_state() == "active"
    full_hd = np.zeros((1080, 1920, 3), np.uint8)
    full_hd[:512, :640] = blob_image()[..., None]

    rig.start_camera(qos=10)
    assert len(rig.detect().detections) == 1
    rig.stop_camera()

    rig.start_camera(qos=BEST_EFFORT)
    assert len(rig.detect().detections) == 1
    for _ in range(5):  # Default Fast DDS would lose nearly all of these.
        assert rig.detect(full_hd).detections == []
    rig.stop_camera()

    png = encode_image(blob_image((3, 2), (9, 9)), lossless=True)
    for topic in ("image/compressed", "image"):
        rig.start_camera(topic, COMPRESSED_IMAGE)
        assert len(rig.detect(png, serialise=serialise_compressed_image).detections) == 2
        rig.stop_camera()


def test_the_newest_frame_wins_and_every_frame_is_accounted_for(peer, blob_bundle):
    rig = Rig(peer, blob_bundle).start_camera(type_name=COMPRESSED_IMAGE)
    slow_to_decode = encode_image(np.tile(blob_image(), (8, 8)) // 64 * 8 + 40, lossless=True)
    for _ in range(12):
        last = rig.send(slow_to_decode, serialise=serialise_compressed_image)
        rig.lifecycle_state()  # The node answers while it works on a frame.
    rig.answer(rig.detections, last)

    def is_settled(status):
        return int(values(status)["processed"]) + int(values(status)["dropped"]) == 12

    counts = values(rig.status("detector", is_settled))
    assert int(counts["dropped"]) > 0
    assert int(counts["processed"]) == len(rig.detections)
    assert counts["backend"] in ("openvino", "onnxruntime")
    assert values(rig.status("camera"))["received"] == "12"
