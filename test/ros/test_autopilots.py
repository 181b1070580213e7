"""Each autopilot preset, through the nodes in other processes, against a live stand-in."""

import pytest
from support.autopilot import Mavros, Px4Agent, as_bytes
from support.blob_model import blob_image
from support.detector_rig import Rig, wait_for_state
from support.ros import DIAGNOSTICS, values, wait_for_log, wait_for_status

from uav_domain_experts.datasets.store import Dataset
from uav_domain_experts.messages.images import RAW_IMAGE
from uav_domain_experts.messages.results import read_frame_state
from uav_domain_experts.messages.serialise import serialise_image
from uav_domain_experts.ros.entities import now_ns
from uav_domain_experts.sources.frames import open_frames

ERROR = b"\x02"
POINTING = {"pitch_deg": 45, "heading_deg": 10, "latitude_deg": 47.4, "longitude_deg": 8.5}
MOVING = {"velocity_north_mps": 3, "velocity_east_mps": 4, "velocity_down_mps": -1}


@pytest.mark.parametrize(
    ("preset", "firmware"),
    [
        ("auto", "px4"),
        ("auto", "ardupilot"),
        ("px4", "px4"),
        ("ardupilot", "ardupilot"),
        ("px4_dds", "px4"),
    ],
)
def test_a_preset_follows_a_flight(request, peer, blob_bundle, preset, firmware):
    if preset == "px4_dds":
        request.getfixturevalue("px4_msgs")
    vehicle = (Px4Agent(peer) if preset == "px4_dds" else Mavros(peer, firmware)).vehicle
    rig = Rig(peer, blob_bundle, autopilot=preset, light="day").start_camera()
    assert wait_for_state(rig, altitude_m=0, **POINTING, **MOVING) == "generalist"

    vehicle.armed, vehicle.height_m, vehicle.gimbal_down_deg = True, 100.0, 90.0
    assert wait_for_state(rig, altitude_m=100, altitude_reference="home", pitch_deg=90) == "from80m"
    if firmware == "px4":
        vehicle.clearance_m = 60.0
        assert wait_for_state(rig, altitude_m=60, altitude_reference="ground") == "under80m"


def test_the_preset_none_listens_to_nothing_and_asks_for_nothing(peer, blob_bundle):
    mavros = Mavros(peer, "px4")
    rig = Rig(peer, blob_bundle, autopilot="none").start_camera()
    assert rig.status("telemetry").message == "off"
    assert wait_for_state(rig, altitude_m=None, pitch_deg=None) == "generalist"
    assert not any(each.get_subscription_count() for each in mavros.publishers.values())


def test_px4_msgs_of_another_release_is_named_and_never_misread(peer, blob_bundle, px4_msgs):
    Px4Agent(peer, versions={"vehicle_local_position": 9})
    rig = Rig(peer, blob_bundle, autopilot="px4_dds").start_camera()
    status = rig.status("telemetry", lambda status: status.level == ERROR)
    assert "vehicle_local_position_v9, and this px4_msgs is for" in status.message
    wait_for_state(rig, altitude_m=None, pitch_deg=45)


def test_a_message_of_another_length_is_named_and_never_misread(peer, blob_bundle, px4_msgs):
    agent = Px4Agent(peer)
    agent.timer.cancel()
    attitude = agent.publishers["vehicle_attitude"]
    shorter = as_bytes(attitude.msg_type(q=[1.0, 0.0, 0.0, 0.0]))[:-8]
    peer.node.create_timer(0.05, lambda: attitude.publish(shorter))
    rig = Rig(peer, blob_bundle, autopilot="px4_dds", mount="fixed").start_camera()
    wait_for_log(peer, rig.node, "px4_msgs is of another release")
    wait_for_state(rig, pitch_deg=None)


def test_with_no_px4_msgs_the_detector_says_so_and_goes_on(
    peer, blob_bundle, tmp_path, monkeypatch
):
    (tmp_path / "px4_msgs.py").touch()  # It hides any real one, and has no `msg`.
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=":")
    rig = Rig(peer, blob_bundle, autopilot="px4_dds").start_camera()
    wait_for_log(peer, rig.node, "px4_msgs is not installed")
    assert len(rig.detect().detections) == 1


def test_px4s_own_topics_are_recorded_from_arming_imported_and_played(
    peer, blob_bundle, px4_msgs, tmp_path
):
    agent = Px4Agent(peer)
    settings = {"output": str(tmp_path), "min_free_mb": 0, "autopilot": "px4_dds"}
    recorder = peer.start("recorder_node", settings)
    diagnostics = peer.listen("diagnostics", DIAGNOSTICS)
    camera = peer.publisher("image", RAW_IMAGE)
    peer.wait_for(camera.get_subscription_count, "the recorder")

    def let_telemetry_through():
        for _ in range(2):
            wait_for_status(peer, diagnostics, "telemetry", lambda s: float(values(s)["rate_hz"]))

    let_telemetry_through()
    agent.vehicle.armed = True
    wait_for_log(peer, recorder, "Recording to")
    agent.vehicle.height_m = 100.0
    let_telemetry_through()
    camera.publish(serialise_image(now_ns(peer.node), "thermal", blob_image((3, 2))))
    wait_for_status(peer, diagnostics, "recorder", lambda s: values(s).get("recorded") == "1")
    agent.vehicle.armed = False
    wait_for_log(peer, recorder, "Closed")
    agent.timer.cancel()
    peer.node.destroy_publisher(camera)

    (record,) = Dataset.open(tmp_path / "dataset").records
    (bag,) = (tmp_path / "bags").iterdir()
    with open_frames(bag) as source:
        assert [frame.state for frame in source] == [record.state]
    assert (record.state.altitude_m, record.state.pitch_deg) == (100, 45)

    rig = Rig(peer, blob_bundle, autopilot="px4_dds", use_sim_time=True)
    rig.lifecycle_state()
    recorder.process.terminate()
    assert recorder.process.wait(60) == 0  # Or the player could take it for the detector.
    peer.start("player_node", {"bag": str(bag), "autopilot": "px4_dds"})
    peer.wait_for(lambda: rig.states, "the played frame")
    assert read_frame_state(rig.states[0])[0].altitude_m == 100
