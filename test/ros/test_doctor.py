"""The doctor on real DDS. test/pipeline/doctor causes the faults that need no ROS graph."""

import json
import os
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest
from support.autopilot import LATCHED, Mavros, Px4Agent
from support.blob_model import FOCAL_PX, blob_image
from support.ros import BEST_EFFORT

from uav_domain_experts.core.camera import Camera
from uav_domain_experts.core.errors import SettingError
from uav_domain_experts.messages.images import CAMERA_INFO, RAW_IMAGE
from uav_domain_experts.messages.serialise import DETECTIONS
from uav_domain_experts.pipeline.doctor.examination import Examination
from uav_domain_experts.pipeline.doctor.settings import DoctorSettings
from uav_domain_experts.pipeline.status import Level
from uav_domain_experts.ros.doctor import listening
from uav_domain_experts.ros.entities import now_ns
from uav_domain_experts.ros.environment import PROFILE_VARIABLE
from uav_domain_experts.sources.mavros_messages import camera_messages

OK, WARN, ERROR = Level
LOSSY_CAMERA = Path(__file__).parents[1] / "support" / "lossy_camera.py"


@pytest.fixture
def settings(peer, blob_bundle, tmp_path):
    folders = {"output": str(tmp_path), "sightings_folder": str(tmp_path), "min_free_mb": 0}
    model = {"model": str(blob_bundle), "backend": "onnxruntime", "threads": 1}
    return {"namespace": peer.namespace, **peer.prefixes, **folders, **model}


@pytest.fixture
def doctor(peer, settings):
    """Listens in this process until `until(examination, listener)`, and gives the findings."""

    def run(until, **changes):
        examination = Examination(DoctorSettings(**settings | changes))
        with listening(examination) as listener:

            def is_done():
                for _ in range(20):
                    listener.spin_once(0)
                return until(examination, listener)

            peer.wait_for(is_done, "what the doctor should hear")
            return {finding.name: finding for finding in listener.findings()}

    return run


def start_camera(peer, folder="", qos=10):
    publishers = {
        CAMERA_INFO: peer.publisher(f"{folder}camera_info", CAMERA_INFO, qos),
        RAW_IMAGE: peer.publisher(f"{folder}image", RAW_IMAGE, qos),
    }
    image, lens = blob_image((3, 2)), Camera.centred(640, 512, FOCAL_PX)

    def send():
        for message in camera_messages(image, lens, now_ns(peer.node)):
            publishers[message.type].publish(message.data)

    peer.node.create_timer(0.2, send)


def has_heard(*sources):
    return lambda heard, _: len(heard.images) > 2 and heard.streams.keys() >= set(sources)


def assert_finds(finding, level, text):
    assert (finding.level, text in finding.message) == (level, True), finding.message


def run_command(peer, settings, *arguments):
    command = [sys.executable, "-m", "uav_domain_experts", "doctor", *arguments]
    command += [f"--set={name}={value}" for name, value in settings.items()]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, **pipes) as process, ExitStack() as stack:
        stack.callback(process.kill)
        peer.wait_for(lambda: process.poll() is not None, "the doctor's verdict")
        return process.returncode, *process.communicate()


def test_the_command_passes_a_sound_drone(peer, settings):
    start_camera(peer, "boson/")
    Mavros(peer, "px4").stream(285, 10)
    arguments = ["image:=boson/image", "--json", "--seconds=4", "--pitch=45"]
    status, output, errors = run_command(peer, settings, *arguments)
    assert status == 0, output + errors

    report = json.loads(output)
    checks = {check["name"]: check for check in report["checks"]}
    assert report["ready"]
    assert list(checks) == [
        *("camera", "frames", "dds", "qos", "telemetry", "clocks", "pitch", "height"),
        *("position", "light", "calibration", "model", "speed", "disk"),
    ]
    assert checks["camera"]["values"]["topic"] == f"{peer.namespace}/boson/image"
    assert checks["pitch"]["values"]["pitch_deg"] == "45.0"
    assert checks["calibration"]["values"]["focal_px"] == "2050"


def test_the_command_fails_a_silent_drone_with_a_missing_profile(peer, settings, monkeypatch):
    monkeypatch.setenv(PROFILE_VARIABLE, "/no/such/profile.xml")
    status, output, _ = run_command(peer, settings, "--seconds=1")
    assert status == 1
    text = " ".join(output.split())
    assert text.startswith(f"ERROR camera No images on {peer.namespace}/image: nothing publishes")
    assert "WARN dds The Fast DDS profile /no/such/profile.xml does not exist" in text
    assert text.endswith("NOT READY. See: camera, dds, telemetry")


@pytest.mark.parametrize("name", ["image", "namespace", "mavros_prefix"])
def test_a_name_that_ros_refuses_is_a_clear_error(doctor, name):
    with pytest.raises(SettingError, match=f"check .*{name}"):
        doctor(lambda *_: True, **{name: "/my drone"})


def test_a_camera_and_mavros_under_other_names(peer, doctor):
    start_camera(peer, "boson/")
    Mavros(peer, "px4", prefix="uav1/mavros")

    def has_seen_both(_, listener):
        graph = listener.graph()
        return "image:=" in graph.why_no_images and "prefix:=" in graph.why_no_telemetry

    found = doctor(has_seen_both)
    assert_finds(found["camera"], ERROR, f"{peer.namespace}/boson/image")
    assert_finds(found["telemetry"], ERROR, "MAVROS is under another name")


def test_arducopter_is_asked_for_its_streams_as_the_node_would(peer, doctor):
    start_camera(peer)
    Mavros(peer, "ardupilot")
    silent = doctor(has_heard("state"), request_streams=False)
    assert_finds(silent["telemetry"], ERROR, "since request_streams is off")

    asked = doctor(has_heard("global_position/local", "gimbal_control/device/attitude_status"))
    assert_finds(asked["height"], OK, "0.0 m above home")
    assert_finds(asked["pitch"], OK, "45 degrees below")


def test_a_reversed_gimbal_and_an_autopilot_on_its_own_clock(peer, doctor):
    start_camera(peer)
    mavros = Mavros(peer, "px4")
    mavros.vehicle.gimbal_down_deg, mavros.clock_error_ns = -45.0, -1000 * 10**9
    found = doctor(has_heard("altitude", "gimbal_control/device/attitude_status"))
    assert_finds(found["pitch"], ERROR, "the sign is wrong")
    assert_finds(found["clocks"], WARN, "so arrival times are used")


def test_px4s_own_topics(peer, doctor, px4_msgs):
    start_camera(peer)
    agent = Px4Agent(peer, versions={"vehicle_status": 9})
    found = doctor(lambda _, listener: "px4_dds" in listener.graph().why_no_telemetry)
    assert_finds(found["telemetry"], ERROR, f"px4_dds px4_prefix:={peer.namespace}/fmu/out")

    found = doctor(lambda _, listener: listener.graph().telemetry_fault, autopilot="px4_dds")
    assert_finds(found["telemetry"], ERROR, "vehicle_status_v9, and this px4_msgs is for")

    agent.timer.cancel()
    for publisher in agent.publishers.values():
        peer.node.destroy_publisher(publisher)
    Px4Agent(peer)
    found = doctor(has_heard(*agent.publishers), autopilot="px4_dds", gimbal_id=154)
    assert_finds(found["height"], OK, "m above home (vehicle_local_position)")
    assert_finds(found["pitch"], ERROR, "check gimbal_id")


def test_qos_conflicts_and_two_cameras_on_one_topic(peer, doctor):
    start_camera(peer, qos=BEST_EFFORT)
    peer.listen("image", RAW_IMAGE)
    peer.publisher("detections", DETECTIONS)
    peer.listen("detections", DETECTIONS, LATCHED)
    peer.publisher("image", RAW_IMAGE)

    def has_seen_all(heard, listener):
        graph = listener.graph()
        if "_NODE_NAME_UNKNOWN_" in repr(graph):  # DDS tells of endpoints before their nodes.
            return False
        return len(graph.qos_conflicts) == len(graph.image_publishers) == 2 and heard.images

    found = doctor(has_seen_all)
    space = peer.namespace
    assert_finds(
        found["qos"], WARN, f"{space}/peer hears nothing from {space}/peer on {space}/image"
    )
    assert_finds(found["qos"], WARN, f"on {space}/detections (Volatile publisher")
    assert_finds(found["camera"], ERROR, "Give each camera a topic of its own")


def test_frames_that_default_fast_dds_loses(peer, doctor):
    untuned = {name: value for name, value in os.environ.items() if name != PROFILE_VARIABLE}
    command = [sys.executable, LOSSY_CAMERA, peer.namespace]
    with subprocess.Popen(command, env=untuned, stderr=subprocess.DEVNULL) as camera:
        try:
            found = doctor(lambda _, listener: listener.lost_frames >= 6)
        finally:
            camera.terminate()
    assert found["frames"].level >= WARN
    assert "(best effort). Default Fast DDS loses large frames" in found["frames"].message
    assert f"{PROFILE_VARIABLE}={os.environ[PROFILE_VARIABLE]}" in found["frames"].message
