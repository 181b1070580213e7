"""The faults that need real processes and DDS. The pipeline's own tests have the rest."""

import os
import re
import shutil
import signal
import subprocess
import sys
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

import pytest
from support.autopilot import Mavros
from support.blob_model import blob_image, write_blob_bundle
from support.detector_rig import Rig, wait_for_state
from support.faults import FAULTY_DETECTOR, STALLING_VIEWER, UNJUDGEABLE
from support.recording import bag_frames, wait_until
from support.ros import BEST_EFFORT, change_state, wait_for_log

from uav_domain_experts.messages.serialise import serialise_image
from uav_domain_experts.ros.environment import on_localhost
from uav_domain_experts.ros.local import NodeError, Peer

YEAR_NS = 31_557_600 * 10**9


def asking_to(fault):
    return lambda stamp, _frame_id, image: serialise_image(stamp, fault, image)


@contextmanager
def streaming(rig, **options):
    timer = rig.peer.node.create_timer(1 / 30, lambda: rig.send(**options))
    yield
    rig.peer.node.destroy_timer(timer)


def more_results(rig, count=3):
    wanted = len(rig.detections) + count
    rig.peer.wait_for(lambda: len(rig.detections) >= wanted, "more detections")


def held_bundle(folder):
    bundle = write_blob_bundle(folder / "held", name="held")
    (bundle / "hold").touch()
    return bundle


class TestOneFlight:
    """One detector and one recorder go through every case, and must then end cleanly."""

    @pytest.fixture(scope="class")
    @classmethod
    def rig(cls, blob_bundle, tmp_path_factory):
        output = tmp_path_factory.mktemp("flights")
        with Peer() as peer:
            settings = {"output": str(output), "min_free_mb": 0, "start_on": "launch"}
            recorder = peer.start("recorder_node", settings)
            rig = Rig(peer, blob_bundle, script=FAULTY_DETECTOR, light="day").start_camera()
            peer.wait_for(lambda: rig.camera.get_subscription_count() == 2, "both nodes")
            rig.nodes = (rig.node, recorder)
            yield rig
            for node in rig.nodes:
                assert node.process.poll() is None, node.log
                node.process.terminate()
                assert (node.process.wait(60), "Traceback" in node.log) == (0, False), node.log
            (bag,) = (output / "bags").iterdir()
            assert f"{len(bag_frames(bag))} frames recorded, 0 dropped" in recorder.log

    def both_say(self, rig, text):
        for node in rig.nodes:
            wait_for_log(rig.peer, node, text)

    def test_mavros_starts_late_has_its_clock_set_stops_and_restarts(self, rig):
        wait_for_state(rig, altitude_m=None)
        mavros = Mavros(rig.peer, "px4")
        mavros.vehicle.armed, mavros.vehicle.height_m = True, 50.0
        wait_for_state(rig, altitude_m=50, pitch_deg=45)

        def has_jumped():  # Again and again, since the recorder may not have heard it before.
            mavros.clock_error_ns = 0 if mavros.clock_error_ns else 5 * YEAR_NS
            said = "telemetry's stamps jumped 5 years"
            return rig.peer.wait(lambda: all(said in node.log for node in rig.nodes), 1.5)

        rig.peer.wait_for(has_jumped, "both nodes to notice")
        mavros.clock_error_ns, mavros.vehicle.height_m = 6 * YEAR_NS, 100.0
        wait_for_state(rig, altitude_m=100)

        mavros.stop()
        rig.status("telemetry", lambda status: status.message.startswith("No telemetry"))
        wait_for_state(rig, altitude_m=None, pitch_deg=None)
        mavros = Mavros(rig.peer, "px4")
        wait_for_state(rig, altitude_m=0, pitch_deg=45)
        mavros.stop()

    def test_unsound_frames_and_bytes_that_are_no_message(self, rig):
        frames = [make(blob_image(), 1) for make in UNJUDGEABLE.values()]
        for frame in [*frames, replace(frames[0], data=frames[0].data[:24])]:
            if frame.topic == "/image":
                rig.camera.publish(frame.data)
                rig.lifecycle_state()
                assert len(rig.detect().detections) == 1
        wait_for_log(rig.peer, rig.nodes[1], "Frames are left out")

    def test_the_camera_restarts_on_other_terms(self, rig):
        rig.stop_camera()
        rig.start_camera(qos=BEST_EFFORT)
        with streaming(rig, image=blob_image((3, 2))[:256, :320]):
            more_results(rig)
            self.both_say(rig, " to 320x256 mono8")
        rig.stop_camera()
        rig.start_camera()
        with streaming(rig):
            more_results(rig)

    def test_the_backend_throws_or_is_ten_times_too_slow(self, rig):
        rig.send(serialise=asking_to("throw"))
        wait_for_log(rig.peer, rig.node, "the device was lost")
        with streaming(rig, serialise=asking_to("slow")):
            more_results(rig, 2)
        assert len(rig.detect().detections) == 1

    def test_a_frozen_subscriber_holds_up_no_other(self, rig):
        viewer = rig.peer.start("viewer", script=STALLING_VIEWER)
        with streaming(rig):
            wait_for_log(rig.peer, viewer, "Watching")
        viewer.process.send_signal(signal.SIGSTOP)
        try:
            for _ in range(40):  # Their debug images are more than the node's shared memory holds.
                assert len(rig.detect().detections) == 1
        finally:
            viewer.process.send_signal(signal.SIGCONT)
            viewer.process.terminate()

    def test_the_old_model_flies_on_while_a_new_one_loads(self, rig, tmp_path):
        bundle, count = held_bundle(tmp_path), []

        def release_after_some_frames():
            if "Holding" in rig.node.log:
                count.append(len(rig.detections))
                if count[-1] > count[0] + 5:
                    (bundle / "hold").unlink(missing_ok=True)

        timer = rig.peer.node.create_timer(0.02, release_after_some_frames)
        with streaming(rig):
            assert rig.set("model", str(bundle)).successful
            more_results(rig)
        rig.peer.node.destroy_timer(timer)
        assert count[-1] > count[0] + 5
        assert "Model held on" in rig.node.log

    def test_transitions_come_under_load(self, rig):
        with streaming(rig):
            for transitions in (["deactivate"], ["deactivate", "cleanup", "configure"]):
                assert all(change_state(rig.peer, each) for each in [*transitions, "activate"])
                more_results(rig)
        assert change_state(rig.peer, "deactivate")
        processed = sum(map(int, re.findall(r"Frames: (\d+) processed", rig.node.log)))
        assert 0 < len(rig.detections) <= processed
        assert change_state(rig.peer, "activate")


def test_a_signal_waits_for_neither_a_hung_backend_nor_a_loading_model(peer, blob_bundle, tmp_path):
    rig = Rig(peer, blob_bundle, script=FAULTY_DETECTOR).start_camera()
    rig.detect()
    rig.send(serialise=asking_to("hang"))
    mapped = Path(f"/proc/{rig.node.process.pid}/maps").read_text()
    segments = set(map(Path, re.findall(r"/dev/shm/fastrtps_[0-9a-f]{16}$", mapped, re.MULTILINE)))

    def interrupt():
        if "Holding" in rig.node.log:
            rig.node.process.send_signal(signal.SIGINT)

    peer.node.create_timer(0.05, interrupt)
    with suppress(NodeError):  # It may end before its refusal arrives.
        assert not rig.set("model", str(held_bundle(tmp_path))).successful
    assert (rig.node.process.wait(60), "Traceback" in rig.node.log) == (0, False)
    assert "Frames: 1 processed, 1 dropped, 0 skipped" in rig.node.log
    assert not (segments and all(each.exists() for each in segments)), "its own must be freed"


@pytest.mark.parametrize("name", ["detector_node", "recorder_node"])
def test_a_node_starts_with_no_home_to_write_in_and_no_network(name, blob_bundle, tmp_path):
    """Where the system allows it, the node gets a network of its own with no interface at all."""
    home, log = tmp_path / "home", tmp_path / "log"
    home.touch()  # Not even root can write under a file.
    environment = on_localhost(os.environ) | {"HOME": str(home)}
    for variable in ("ROS_HOME", "ROS_LOG_DIR", "XDG_CACHE_HOME"):
        environment.pop(variable, None)
    offline = ["unshare", "--map-root-user", "--net"]
    can_unshare = shutil.which("unshare") and not subprocess.run([*offline, "true"]).returncode
    setting, ready = {
        "detector_node": (f"model:={blob_bundle}", "Model blob"),
        "recorder_node": (f"output:={tmp_path / 'flights'}", "Ready for"),
    }[name]
    command = [sys.executable, "-m", f"uav_domain_experts.ros.{name}", "--ros-args", "-p", setting]
    with log.open("w") as output:
        node = subprocess.Popen(
            [*(offline if can_unshare else ()), *command, "-p", "autopilot:=none"],
            env=environment,
            stdout=output,
            stderr=output,
        )
    try:
        wait_until(lambda: ready in log.read_text() or node.poll() is not None)
        node.terminate()
        assert node.wait(60) == 0, log.read_text()
    finally:
        node.kill()
    assert ready in log.read_text()
    assert "no log is kept: set ROS_LOG_DIR" in log.read_text()
