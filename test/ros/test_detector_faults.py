"""The detector node keeps going, and says what is wrong."""

import signal

import numpy as np
import pytest
from support.blob_model import blob_image
from support.detector_rig import Rig
from support.ros import BEST_EFFORT, values, wait_for_log

from uav_domain_experts.core.flight import FlightState
from uav_domain_experts.messages.images import RAW_IMAGE
from uav_domain_experts.messages.serialise import serialise_image
from uav_domain_experts.ros.entities import interface

ERROR = b"\x02"


def test_bad_frames_are_counted_and_get_no_result(peer, blob_bundle):
    rig = Rig(peer, blob_bundle).start_camera()
    image = interface(RAW_IMAGE)
    bad_frames = {
        "32FC1": image(height=1, width=1, step=4, encoding="32FC1", data=bytes(4)),
        "bytes": image(height=512, width=640, step=640, encoding="mono8", data=bytes(10)),
        "shutter": serialise_image(0, "", np.full((512, 640), 128, np.uint8)),
    }
    for count, (cause, frame) in enumerate(bad_frames.items(), 1):
        rig.camera.publish(frame)
        status = rig.status("detector", lambda s, n=count: values(s)["skipped"] == str(n))
        assert cause in status.message
    assert rig.detections == []

    assert len(rig.detect().detections) == 1
    wait_for_log(peer, rig.node, "The detector is fine now")


def test_a_colour_stream_is_an_error_that_says_what_to_do(peer, blob_bundle):
    rig = Rig(peer, blob_bundle).start_camera()
    grey = blob_image((3, 2))
    rig.send(np.dstack([grey, grey // 2, 255 - grey]))

    assert "white-hot" in rig.status("detector", lambda status: status.level == ERROR).message
    assert any("[ERROR]" in line and "white-hot" in line for line in rig.node.log.splitlines())
    assert rig.detections == []


def test_silence_is_logged_with_the_resolved_topic_and_the_likely_cause(peer, blob_bundle):
    space = peer.namespace
    peer.publisher("boson/image_raw", RAW_IMAGE)
    rig = Rig(peer, blob_bundle, {"image": "flir/image_raw"})
    wait_for_log(peer, rig.node, f"No images on {space}/flir/image_raw: nothing publishes it")
    wait_for_log(peer, rig.node, f"No telemetry under {space}/mavros: ")
    assert "There are images on" in rig.node.log

    rig.start_camera("flir/image_raw", qos=BEST_EFFORT)
    rig.connect("mavros/altitude", "mavros_msgs/msg/Altitude")
    wait_for_log(peer, rig.node, "start its driver with FASTRTPS_DEFAULT_PROFILES_FILE=")
    wait_for_log(peer, rig.node, "MAVROS is running, and sends nothing")

    rig.detect(stamp=rig.fly(FlightState(60, 45)))
    wait_for_log(peer, rig.node, "The camera is fine now")
    wait_for_log(peer, rig.node, "The telemetry is fine now")


def test_only_silent_streams_are_requested(peer, blob_bundle):
    requests = {}

    def set_interval(request, response):
        requests[request.message_id] = request.message_rate
        response.success = True
        return response

    service = interface("mavros_msgs/srv/MessageInterval")
    peer.node.create_service(service, "mavros/set_message_interval", set_interval)
    imu = peer.publisher("mavros/imu/data", "sensor_msgs/msg/Imu")
    peer.node.create_timer(0.1, lambda: imu.publish(imu.msg_type()))
    Rig(peer, blob_bundle)

    peer.wait_for(lambda: {33, 285} <= requests.keys(), "requests for position and gimbal")
    assert 30 not in requests, "ATTITUDE was already streaming"
    assert all(0 < rate_hz <= 10 for rate_hz in requests.values())


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_it_cleanly_under_load(peer, blob_bundle, number):
    rig = Rig(peer, blob_bundle).start_camera()
    peer.node.create_timer(0.005, rig.send)
    peer.wait_for(lambda: len(rig.detections) > 3, "detections")

    rig.node.process.send_signal(number)
    peer.wait_for(lambda: rig.node.process.poll() is not None, "the node to end")
    assert rig.node.process.returncode == 0
    assert "Traceback" not in rig.node.log


@pytest.mark.parametrize(
    ("parameters", "complaint"),
    [
        ({"model": "no-such-model"}, "no-such-model"),
        ({"threshold": 1.5}, "threshold"),
        ({"autopilot": "betaflight"}, "'px4'"),
        ({"mavros_prefix": "/my drone"}, "mavros_prefix"),
    ],
)
def test_a_bad_start_ends_with_the_cause(peer, blob_bundle, parameters, complaint):
    node = peer.start("detector_node", {"model": str(blob_bundle), **parameters})
    assert node.process.wait(60) == 1
    assert complaint in node.log
    assert "Traceback" not in node.log
