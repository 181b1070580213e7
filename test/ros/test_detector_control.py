"""The detector node's parameters and lifecycle."""

from pathlib import Path

import yaml
from support.blob_model import blob_image, write_blob_bundle
from support.detector_rig import Rig, hypotheses
from support.ros import change_state, wait_for_log

from uav_domain_experts.pipeline.live import CHANGEABLE_IN_FLIGHT, LiveSettings
from uav_domain_experts.ros.entities import LATCHED, interface

ROOT = Path(__file__).parents[2]


def test_threshold_and_model_change_in_flight(peer, blob_bundle, tmp_path):
    rig = Rig(peer, blob_bundle).start_camera()
    labels = peer.listen("label_info", "vision_msgs/msg/LabelInfo", LATCHED)
    methods = peer.listen("vision_info", "vision_msgs/msg/VisionInfo", LATCHED)

    assert rig.set("threshold", 1).successful, "a whole number is as good as a float"
    assert rig.detect().detections == []
    assert rig.set("threshold", 0.25).successful
    assert hypotheses(rig.detect()) == [("0", 0.6)]

    other = write_blob_bundle(tmp_path / "élan 2", name="sea", class_names=("swimmer", "boat"))
    assert rig.set("model", str(other)).successful
    assert rig.set("use_class_names", True).successful
    assert hypotheses(rig.detect()) == [("swimmer", 0.6)]
    peer.wait_for(lambda: methods and methods[-1].database_version == 2, "the new description")
    peer.wait_for(lambda: labels and labels[-1].class_map[0].class_name == "swimmer", "new labels")
    assert labels[-1].threshold == 0.25

    assert rig.set("black_hot", True).successful
    assert hypotheses(rig.detect(255 - blob_image((3, 2)))) == [("swimmer", 0.6)]


def test_a_bad_change_is_refused_and_the_old_model_flies_on(peer, blob_bundle, tmp_path):
    rig = Rig(peer, blob_bundle).start_camera()
    damaged = write_blob_bundle(tmp_path / "damaged")
    (damaged / "trunk.onnx").write_bytes(b"not a graph")

    for name, value, cause in [
        ("model", str(tmp_path / "absent"), "absent"),
        ("model", str(damaged), "trunk.onnx"),
        ("backend", "abacus", "abacus"),
        ("precision", "int8", "int8"),
        ("threshold", 1.5, "range"),
        ("threshold", float("nan"), "threshold"),
        ("threshold", "high", "threshold"),
        ("autopilot", "px4", "read-only"),
    ]:
        answer = rig.set(name, value)
        assert not answer.successful
        assert cause in answer.reason
        assert hypotheses(rig.detect()) == [("0", 0.6)]


def test_parameters_have_descriptions_and_ranges(peer, blob_bundle):
    rig = Rig(peer, blob_bundle, blackhot=True)
    wait_for_log(peer, rig.node, "no parameter blackhot. Did you mean black_hot?")
    service = "rcl_interfaces/srv/DescribeParameters"
    request = interface(service).Request(names=list(LiveSettings.model_fields))
    described = peer.call("detector_node/describe_parameters", service, request).descriptors

    assert [each.name for each in described] == list(LiveSettings.model_fields)
    for each in described:
        kind = LiveSettings.model_fields[each.name].annotation
        assert each.description
        assert each.read_only == (each.name not in (*CHANGEABLE_IN_FLIGHT, "look_at_id"))
        assert bool(each.floating_point_range) == (kind in (float, float | None))
        assert bool(each.integer_range) == (kind is int)


def test_the_config_file_holds_the_defaults_and_the_manual_every_parameter():
    config = yaml.safe_load((ROOT / "config" / "detector.yaml").read_text())
    assert LiveSettings(**config["/**"]["ros__parameters"]) == LiveSettings()
    pages = ("detector-node", "telemetry", "sightings")
    manual = "".join((ROOT / "docs" / f"{page}.md").read_text() for page in pages)
    assert [name for name in LiveSettings.model_fields if f"`{name}`" not in manual] == []


def test_a_manager_can_take_it_through_its_lifecycle(peer, blob_bundle):
    rig = Rig(peer, "absent", autostart=False)
    assert rig.lifecycle_state() == "unconfigured"
    assert not change_state(peer, "configure")
    wait_for_log(peer, rig.node, "absent")
    assert rig.set("model", str(blob_bundle)).successful

    for _ in range(2):
        assert change_state(peer, "configure")
        assert change_state(peer, "activate")
        assert not change_state(peer, "configure"), "not allowed, and not fatal"
        assert rig.lifecycle_state() == "active"
        assert len(rig.start_camera().detect().detections) == 1

        assert change_state(peer, "deactivate")
        peer.wait_for(lambda: not rig.camera.get_subscription_count(), "it to unsubscribe")
        assert change_state(peer, "cleanup")
        assert rig.lifecycle_state() == "unconfigured"
        rig.stop_camera()

    assert change_state(peer, "configure")
    assert change_state(peer, "activate")
    assert change_state(peer, "shutdown")
    assert rig.lifecycle_state() == "finalized"
