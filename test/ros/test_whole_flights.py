"""The default model on whole flights, through the node in another process."""

import json
import struct
import subprocess
import sys
from dataclasses import replace

import av
import numpy as np
import pytest
from support.ros import DIAGNOSTICS

from uav_domain_experts.evaluation.replay import Replay
from uav_domain_experts.evaluation.team import Team
from uav_domain_experts.messages.stamps import stamp_ns
from uav_domain_experts.pipeline.live import LiveSettings
from uav_domain_experts.ros.lockstep import Lockstep
from uav_domain_experts.ros.sender import Sender
from uav_domain_experts.sources.bag_writer import BagWriter
from uav_domain_experts.sources.bags import Bag
from uav_domain_experts.sources.mavros_messages import Outgoing
from uav_domain_experts.sources.simulator import Mission

BOOL, RANGE = "std_msgs/msg/Bool", "sensor_msgs/msg/Range"


@pytest.mark.parametrize("firmware", ["px4", "ardupilot"])
def test_replay_and_the_live_node_give_the_same_experts_and_boxes(peer, tmp_path, firmware):
    Mission(rate_hz=0.8).write_bag(tmp_path / "flight", firmware)
    with Bag(tmp_path / "flight") as bag:
        replayed = Replay(bag, Team(LiveSettings()), LiveSettings()).fly().outcomes
        node = Lockstep(peer, {name: topic.type for name, topic in bag.topics.items()}, {})
        live = list(node.fly(bag.messages()))

    assert len(live) == len(replayed) == 24
    assert len({answer.detections.expert for answer in live}) > 1
    assert sum(len(answer.detections) for answer in live) > 100
    for answer, outcome in zip(live, replayed, strict=True):
        assert answer.state == outcome.state
        assert answer.detections.expert == outcome.detections.expert
        np.testing.assert_array_equal(answer.detections.class_ids, outcome.detections.class_ids)
        np.testing.assert_allclose(answer.detections.xyxy, outcome.detections.xyxy, atol=1e-3)
        np.testing.assert_allclose(answer.detections.scores, outcome.detections.scores, atol=1e-6)


def test_the_player_sends_a_bags_camera_and_telemetry_and_nothing_else(peer, blob_bundle, tmp_path):
    mission = Mission(duration_s=0.5)
    with BagWriter(tmp_path / "flight") as bag:
        messages = list(mission.messages())
        unset_clock = replace(messages[0], arrival_ns=10**9)  # The gap of decades is skipped.
        for message in (unset_clock, *messages):
            bag.write(f"/uav1{message.topic}", message.type, message.arrival_ns, message.data)
        bag.write(f"{peer.namespace}/command", BOOL, mission.stamp_ns(0), b"\0\1\0\0\1")
    states = peer.listen("frame_state", DIAGNOSTICS)
    commands = peer.listen("command", BOOL)
    peer.start("detector_node", {"model": str(blob_bundle), "use_sim_time": True})
    peer.call("detector_node/get_state", "lifecycle_msgs/srv/GetState")
    player = peer.start("player_node", {"bag": str(tmp_path / "flight")})

    peer.wait_for(lambda: player.process.poll() is not None and states, "the bag to end")
    assert player.process.returncode == 0
    peer.wait_for(lambda: stamp_ns(states[-1].header) == mission.stamp_ns(4), "the last frame")
    assert states[-1].status[0].message == "from80m+night"
    assert commands == []


def test_a_range_recorded_on_humble_is_heard_on_any_release(peer):
    on_humble = b"\0\1\0\0" + struct.pack("<iII2sBx4f", 0, 0, 2, b"a", 0, 0, 0, 100, 20)
    recorded = Outgoing("/mavros/rangefinder_pub", RANGE, 0, on_humble)
    ranges = peer.listen("mavros/rangefinder_pub", RANGE)
    sender = Sender(peer.node, {recorded.topic: RANGE}, LiveSettings())
    peer.node.create_timer(0.05, lambda: sender.send(recorded))

    peer.wait_for(lambda: ranges, "the range")
    assert ranges[0].range == 20


def test_the_demo_leaves_a_video_and_a_report_and_can_run_again(tmp_path):
    command = [sys.executable, "-m", "uav_domain_experts", "demo", "--json", "--out", tmp_path]
    for frames in (3, 12):
        done = subprocess.run([*command, f"--frames={frames}"], capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
    summary = json.loads(done.stdout)

    assert len({leg["expert"] for leg in summary["experts"]}) > 1
    assert all(leg["detections"] for leg in summary["experts"])
    with av.open(summary["video"]) as video:
        assert len(list(video.decode(video=0))) == 12
    left = {path.name for path in tmp_path.iterdir()}
    assert left == {"demo-flight.mp4", "demo-report.html", "sightings"}
    assert len(list(tmp_path.glob("sightings/*/sightings.kml"))) == 2
    assert "ha searched" in (tmp_path / "demo-report.html").read_text()
    assert summary["experts"][-1]["expert"] in (tmp_path / "demo-report.html").read_text()
