"""Each fault, caused by the messages and settings that would cause it, with no ROS."""

import shutil
import time
from dataclasses import replace

import numpy as np
import pytest
from support.blob_model import FOCAL_PX, blob_image, write_blob_bundle
from support.recording import ns

from uav_domain_experts.core.camera import Camera
from uav_domain_experts.core.errors import SettingError
from uav_domain_experts.core.flight import FlightState
from uav_domain_experts.inference.detector import Detector
from uav_domain_experts.inference.manifest import TrainingCamera
from uav_domain_experts.messages.codecs import encode_image
from uav_domain_experts.messages.deserialise import deserialise
from uav_domain_experts.messages.images import CAMERA_INFO
from uav_domain_experts.pipeline.doctor.evidence import FastDds, Graph
from uav_domain_experts.pipeline.doctor.examination import Examination, is_ready
from uav_domain_experts.pipeline.doctor.settings import DoctorSettings, read_doctor_settings
from uav_domain_experts.pipeline.status import Level
from uav_domain_experts.sources.mavros_messages import camera_messages, telemetry_messages

OK, WARN, ERROR = Level
GREY = blob_image((3, 2))
LENS = Camera.centred(640, 512, FOCAL_PX)
PARKED = FlightState(0.2, 45, heading_deg=90, latitude_deg=47.4, longitude_deg=8.5, utc_ns=ns(0))
GRAPH = Graph("/image", "the node's cause for no images", "the node's cause for no telemetry")
TEN_HZ = [index / 10 for index in range(10)]
GB = 2**30


@pytest.fixture
def examine(blob_bundle, tmp_path, monkeypatch):
    """A sound drone on the ground, but for what is changed. Times are in seconds."""

    def run(
        state=PARKED,
        image=GREY,
        lens=LENS,
        frames_at=TEN_HZ,
        telemetry_at=TEN_HZ,
        image_clock_s=0.0,
        graph=GRAPH,
        fast_dds=None,
        true_pitch_deg=None,
        free_bytes=500 * GB,
        **settings,
    ):
        usage = shutil.disk_usage(tmp_path)._replace(free=free_bytes)
        monkeypatch.setattr(shutil, "disk_usage", lambda path: usage)
        own = {"model": str(blob_bundle), "backend": "onnxruntime", "threads": 1}
        folders = {"output": str(tmp_path / "out"), "sightings_folder": str(tmp_path / "seen")}
        examination = Examination(DoctorSettings(**own | folders | settings), true_pitch_deg)
        for at_s in telemetry_at:
            for each in telemetry_messages(state, ns(at_s)):
                if each.topic in examination.telemetry.topics:
                    message = deserialise(each.data, each.type)
                    if each.topic == "/mavros/state":
                        message.armed = False
                    examination.on_telemetry(each.topic, each.type, message, ns(at_s))
        for at_s in frames_at:
            stamp_ns = 0 if image_clock_s is None else ns(at_s + image_clock_s)
            for each in camera_messages(image, lens, stamp_ns):
                hear = (
                    examination.on_camera_info if each.type == CAMERA_INFO else examination.on_image
                )
                hear(each.topic, each.type, deserialise(each.data, each.type), ns(at_s))
        found = examination.findings(graph, fast_dds, ns(max([*frames_at, *telemetry_at, 0])))
        return {finding.name: finding for finding in found}

    return run


def faults(findings):
    """A busy test machine may not keep up, so the speed has tests of its own."""
    return {name: each.level for name, each in findings.items() if each.level and name != "speed"}


def test_a_sound_drone_is_ready_and_nothing_is_written(examine, tmp_path):
    found = examine()
    assert faults(found) == {}
    assert found["camera"].message == "/image at 10.0 Hz"
    assert found["telemetry"].values["altitude.rate_hz"] == "10.0"
    assert found["pitch"].message.startswith("45 degrees below the horizon")
    assert found["height"].message.startswith("0.2 m above home")
    assert found["light"].message.startswith("day")
    assert "from 30 to 200 m" in found["model"].message
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    "changes",
    [
        {"autopilot": "none", "telemetry_at": []},
        {"image": encode_image(GREY)},
        {"image": GREY.astype(np.uint16) * 60},
        {"lens": None, "field_of_view_deg": 18.0},
        {"mount": "fixed", "mount_pitch_deg": 90.0, "true_pitch_deg": 85},
        {"state": replace(PARKED, pitch_deg=-30), "true_pitch_deg": -30},
        {"image_clock_s": -0.4},
        {"telemetry_at": [-1, 0, 1]},
        {"graph": replace(GRAPH, lost_frames=1)},
    ],
)
def test_what_is_only_unusual_is_no_fault(examine, changes):
    assert faults(examine(**changes)) == {}


def state(**changes):
    return {"state": replace(PARKED, **changes)}


@pytest.mark.parametrize(
    ("changes", "name", "level", "fix"),
    [
        ({"frames_at": []}, "camera", ERROR, "cause for no images"),
        ({"frames_at": [-5.1, -5]}, "camera", ERROR, "cause for no images"),
        ({"frames_at": [-2, 0]}, "camera", WARN, "Raise the driver's frame rate"),
        ({"graph": replace(GRAPH, lost_frames=3)}, "frames", WARN, "3 of 13 lost"),
        ({"graph": replace(GRAPH, lost_frames=30)}, "frames", ERROR, "compressed topic"),
        ({"fast_dds": FastDds("/gone.xml", "/ours.xml", 900)}, "dds", WARN, "FILE=/ours.xml"),
        ({"fast_dds": FastDds("", "/ours.xml", 64)}, "dds", WARN, "--shm-size"),
        ({"telemetry_at": []}, "telemetry", ERROR, "cause for no telemetry"),
        ({"telemetry_at": [-5, -4]}, "telemetry", ERROR, "cause for no telemetry"),
        ({"telemetry_at": [-2, 0.5]}, "telemetry", WARN, "altitude paused for 2.5 s"),
        ({"image_clock_s": None}, "clocks", WARN, "camera_delay_s"),
        ({"image_clock_s": -5}, "clocks", WARN, "5.0 s apart, so arrival times are used"),
        ({"image_clock_s": -3e8}, "clocks", WARN, "10 years apart"),
        ({"image_clock_s": 0.5}, "clocks", WARN, "500 ms apart, and one is ahead"),
        (state(pitch_deg=None), "pitch", ERROR, "mount:=fixed"),
        (state(pitch_deg=-45), "pitch", ERROR, "45 degrees above the horizon"),
        ({"true_pitch_deg": 90}, "pitch", ERROR, "and not 90 below"),
        ({"true_pitch_deg": -45}, "pitch", ERROR, "did you mean --pitch 45?"),
        ({"mount": "fixed", "mount_pitch_deg": -45.0}, "pitch", ERROR, "positive downwards"),
        ({"mount": "fixed"}, "pitch", WARN, "Set mount_pitch_deg"),
        ({"mount": "fixed", **state(heading_deg=None)}, "pitch", ERROR, "airframe's attitude"),
        (state(altitude_m=None), "height", ERROR, "stream ALTITUDE"),
        (state(altitude_m=488), "height", WARN, "near 0 once armed"),
        (state(altitude_m=40, altitude_reference="ground"), "height", WARN, "reference:=home"),
        (state(latitude_deg=None), "position", WARN, "GPS fix"),
        (state(heading_deg=None), "position", WARN, "heading is unknown"),
        (state(latitude_deg=None), "light", WARN, "light:=day"),
        ({"lens": None}, "calibration", WARN, "No camera_info arrives"),
        ({"lens": replace(LENS, fx_px=0)}, "calibration", WARN, "holds no calibration"),
        ({"lens": Camera.centred(1920, 1080, 900)}, "calibration", WARN, "is for 1920x1080"),
        ({"lens": Camera(640, 512, 1, 1, 0, 0)}, "calibration", ERROR, "no real lens"),
        ({"focal_px": 14.0}, "calibration", ERROR, "no real lens"),
        ({"model": "no-such-model"}, "model", ERROR, "no-such-model"),
        ({"backend": "abacus"}, "model", ERROR, "choose from auto"),
        ({"image": np.dstack([GREY, GREY // 2, ~GREY])}, "model", ERROR, "white-hot"),
        ({"image": np.full_like(GREY, 128)}, "model", ERROR, "shutter"),
        ({"field_of_view_deg": 120.0}, "model", WARN, "fit a longer lens"),
        ({"free_bytes": GB // 4}, "disk", ERROR, "256 MB free, and min_free_mb is 500"),
        ({"free_bytes": GB}, "disk", WARN, "minutes of recording. Free some space"),
        ({"output": f"{__file__}/flights"}, "disk", ERROR, "set output to another folder"),
        ({"sightings_folder": __file__}, "disk", ERROR, "set sightings_folder to another"),
    ],
)
def test_a_fault_is_named_with_its_fix(examine, changes, name, level, fix):
    found = examine(**changes)
    assert found[name].level is level
    assert fix in found[name].message
    assert is_ready([found[name]]) is (level is WARN)
    assert not is_ready([found[name]], strict=True)


def test_a_colour_model_behind_a_thermal_camera(examine, tmp_path):
    model = write_blob_bundle(tmp_path / "colour", camera=TrainingCamera(kind="colour"))
    found = examine(model=str(model))
    assert faults(found) == {"model": WARN}
    assert "model:=thermal" in found["model"].message


@pytest.mark.parametrize(
    ("frame_s", "frames_at", "running", "level", "fix"),
    [
        (0, [-1, 0], False, OK, "keeps up"),
        (0.12, TEN_HZ, False, WARN, "of the camera's 10.0. The others are dropped. Try another"),
        (0.12, TEN_HZ, True, WARN, "A detector node is running as well"),
        (1.05, [0], False, ERROR, "ground would pass unseen"),
    ],
)
def test_whether_the_backend_keeps_up(
    examine, monkeypatch, frame_s, frames_at, running, level, fix
):
    detect = Detector.detect

    def slowly(self, image, state=None, **options):
        time.sleep(frame_s if state else 0)  # Loading runs each head with no state.
        return detect(self, image, state, **options)

    monkeypatch.setattr(Detector, "detect", slowly)
    speed = examine(frames_at=frames_at, graph=replace(GRAPH, detector_is_running=running))["speed"]
    assert speed.message.startswith("onnxruntime takes ")
    assert (speed.level, fix in speed.message) == (level, True), speed.message


def test_settings_come_from_both_nodes_files_and_from_launch_arguments(tmp_path):
    detector, recorder = tmp_path / "detector.yaml", tmp_path / "recorder.yaml"
    detector.write_text("/**:\n  ros__parameters: {mount: fixed, threshold: 0.2}")
    recorder.write_text("/**:\n  ros__parameters: {mount: fixed, output: /data}")
    given = [f"params_file:={detector}", "image:=/ir/image_raw", "threshold=0.3"]
    settings = read_doctor_settings([recorder], given)
    assert (settings.mount, settings.output) == ("fixed", "/data")
    assert (settings.image, settings.threshold) == ("/ir/image_raw", 0.3)

    recorder.write_text("/**:\n  ros__parameters: {mount: gimbal}")
    with pytest.raises(SettingError, match="mount has different values"):
        read_doctor_settings([recorder], given)
