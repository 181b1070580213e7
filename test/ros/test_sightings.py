"""Tracks, positions and sightings from the detector node, on real rclpy and DDS."""

import json
import math
import signal
import time
from dataclasses import replace

import pytest
from support.blob_model import FOCAL_PX, blob_image
from support.detector_rig import Rig
from support.ros import BEST_EFFORT, values
from support.surveys import HOVER

from uav_domain_experts.evaluation.replay import Replay
from uav_domain_experts.evaluation.team import Team
from uav_domain_experts.messages.serialise import DETECTIONS, POSITIONS
from uav_domain_experts.pipeline.live import LiveSettings
from uav_domain_experts.ros.entities import LATCHED, interface
from uav_domain_experts.ros.local import Peer
from uav_domain_experts.ros.lockstep import Lockstep
from uav_domain_experts.sources.bag_writer import BagWriter
from uav_domain_experts.sources.bags import Bag
from uav_domain_experts.sources.mavros_messages import camera_messages, telemetry_messages
from uav_domain_experts.sources.simulator import Mission

TWO_PEOPLE = blob_image((3, 2), (30, 20))
PITCH_YAW = "mavros_msgs/srv/GimbalManagerPitchyaw"
TRIGGER = "std_srvs/srv/Trigger"


def hover(peer, bundle, **parameters):
    """Returns the rig, and what it has published on `sightings` once both people are there."""
    rig = Rig(peer, bundle, focal_px=FOCAL_PX, max_age_s=60, gimbal_max_age_s=60, **parameters)
    sightings = peer.listen("sightings", POSITIONS, LATCHED)
    rig.start_camera()
    peer.wait_for(
        lambda: rig.detect(TWO_PEOPLE, rig.fly(HOVER)) and sightings and sightings[-1].detections,
        "sightings",
    )
    return rig, sightings


def test_a_hover_gives_ids_poses_markers_and_files_that_outlast_a_kill(peer, blob_bundle, tmp_path):
    positions = peer.listen("positions", POSITIONS)
    texts = peer.listen("mavros/statustext/send", "mavros_msgs/msg/StatusText", BEST_EFFORT)
    rig, sightings = hover(peer, blob_bundle, sightings_folder=str(tmp_path))
    assert [each.id for each in rig.detections[-1].detections] == ["1", "2"]

    peer.wait_for(lambda: positions, "positions")
    for message in (positions[-1], sightings[-1]):
        first = message.detections[0]
        (result,) = first.results
        assert (message.header.frame_id, first.id) == ("sightings", "1")
        assert result.hypothesis.class_id == "0"
        at = result.pose.pose.position
        assert (at.x, at.y, at.z) == pytest.approx((-264 * 80 / 2050, 216 * 80 / 2050, 0), abs=0.1)
        assert first.bbox.center.position == at
        assert first.bbox.size.x == pytest.approx(16 * 80 / 2050)
        assert 2 < math.sqrt(result.pose.covariance[0]) < 3

    origins = peer.listen("sightings_origin", "sensor_msgs/msg/NavSatFix", LATCHED)
    markers = peer.listen("markers", "visualization_msgs/msg/MarkerArray", LATCHED)
    peer.wait_for(lambda: origins and markers, "a late subscriber's origin and markers")
    assert (origins[0].latitude, origins[0].longitude) == (47, 8)
    drawn = markers[-1].markers
    assert {each.ns for each in drawn} == {"", "sightings", "regions", "names", "searched"}
    assert [each.text for each in drawn if each.text] == ["person 1", "person 2"]
    assert drawn[1].points[0].x == pytest.approx(at.x, abs=0.1)

    assert values(rig.status("map", lambda status: "folder" in values(status)))["person"] == "2"
    assert texts == []
    assert not any("look_at" in name for name, _ in peer.node.get_service_names_and_types())

    def saved():
        return [path for path in tmp_path.glob("*/sightings.kml") if "person 2" in path.read_text()]

    peer.wait_for(saved, "the files")
    rig.node.process.send_signal(signal.SIGKILL)
    rig.node.process.wait()
    assert json.loads(saved()[0].with_suffix(".geojson").read_text())["counts"] == {"person": 2}


def test_when_allowed_it_tells_the_ground_station_and_points_the_gimbal(peer, blob_bundle):
    texts = peer.listen("mavros/statustext/send", "mavros_msgs/msg/StatusText", BEST_EFFORT)
    allowed = {"send_status_text": True, "allow_gimbal_pointing": True}
    rig, _ = hover(peer, blob_bundle, status_text_every_s=1, **allowed)
    peer.wait_for(lambda: len(texts) == 2, "two status texts")
    assert texts[0].text.startswith("person 1 47.00008,7.99987 +-")
    assert texts[1].text.startswith("person 2 ")

    answer = peer.call("look_at_sighting", TRIGGER)
    assert not answer.success
    assert "gimbal_control/manager/pitchyaw" in answer.message
    asked = []
    peer.node.create_service(
        interface(PITCH_YAW),
        "mavros/gimbal_control/manager/pitchyaw",
        lambda request, response: asked.append(request) or response,
    )
    assert rig.set("look_at_id", 1).successful
    rig.fly(HOVER)
    started = time.monotonic()
    peer.wait_for(lambda: peer.call("look_at_sighting", TRIGGER).success, "the gimbal service")
    granted = 1 + sum(peer.call("look_at_sighting", TRIGGER).success for _ in range(5))
    assert granted <= 1 + time.monotonic() - started
    peer.wait_for(lambda: "refused to point the gimbal" in rig.node.log, "the autopilot's answer")
    assert (asked[0].pitch, asked[0].yaw) == pytest.approx((-80.6, -50.7), abs=0.2)
    assert asked[0].flags == 28

    node = "detector_node", peer.namespace
    sent = peer.node.get_publisher_names_and_types_by_node(*node)
    sent += peer.node.get_client_names_and_types_by_node(*node)
    assert {name.partition("/mavros/")[2] for name, _ in sent} == {
        *("", "statustext/send", "gimbal_control/manager/pitchyaw", "set_message_interval")
    }


@pytest.mark.parametrize("firmware", ["px4", "ardupilot"])
def test_replay_and_the_live_node_give_the_same_ids_and_maps(blob_bundle, tmp_path, firmware):
    with BagWriter(tmp_path / "flight") as bag:
        for step in range(14):
            stamp_ns = HOVER.utc_ns + step * 10**8
            north_deg = step * 32 * 80 / FOCAL_PX / 111_171
            state = replace(
                HOVER, latitude_deg=47 + north_deg, utc_ns=stamp_ns, velocity_north_mps=12.5
            )
            image = blob_image(
                *[(x, y + 2 * step) for x, y in ((3, 1), (9, -7)) if y + 2 * step > 0]
            )
            for message in (
                *telemetry_messages(state, stamp_ns, firmware),
                *camera_messages(image, Mission.camera, stamp_ns, 10**7),
            ):
                bag.write(message.topic, message.type, message.arrival_ns, message.data)
    settings = LiveSettings(model=str(blob_bundle))
    with Bag(tmp_path / "flight") as bag, Peer() as peer:
        Replay(bag, Team(settings), settings).fly(out=tmp_path / "replay")
        parameters = {"model": str(blob_bundle), "sightings_folder": str(tmp_path / "live")}
        live = peer.listen("detections", DETECTIONS)
        node = Lockstep(peer, {name: topic.type for name, topic in bag.topics.items()}, parameters)
        list(node.fly(bag.messages()))
        peer.wait_for(lambda: len(live) == 14, "every frame")

    with Bag(tmp_path / "replay" / "detections") as bag:
        replayed = [each.message for each in bag.messages(["/detections"])]
        (final,) = bag.messages(["/sightings"])
        assert [each.id for each in final.message.detections] == ["1", "2"]
        assert bag.topics["/positions"].count == 14
    live_ids, replayed_ids = (
        [[d.id for d in m.detections] for m in run] for run in (live, replayed)
    )
    assert live_ids == replayed_ids
    assert sorted(live_ids[-1]) == ["1", "2"]
    for name in ("sightings.geojson", "sightings.kml", "crops/1.jpg", "crops/2.jpg"):
        flown = next((tmp_path / "live").glob(f"*/{name}"))
        assert flown.read_bytes() == (tmp_path / "replay" / "sightings" / name).read_bytes()
