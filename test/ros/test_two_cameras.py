"""Two detectors in namespaces, which share one autopilot and nothing else."""

import numpy as np
import pytest
from support.autopilot import Mavros
from support.blob_model import blob_image, write_blob_bundle
from support.ros import DIAGNOSTICS, set_parameter

from uav_domain_experts.inference.manifest import TrainingCamera
from uav_domain_experts.messages.images import RAW_IMAGE
from uav_domain_experts.messages.results import read_frame_state
from uav_domain_experts.messages.serialise import DETECTIONS, serialise_image
from uav_domain_experts.ros.entities import now_ns


class Camera:
    def __init__(self, peer, name, image, **parameters):
        peer.start("detector_node", parameters, {"__ns": f"{peer.namespace}/{name}"})
        self.diagnostics = peer.listen(f"{name}/diagnostics", DIAGNOSTICS)
        self.detections = peer.listen(f"{name}/detections", DETECTIONS)
        self.states = peer.listen(f"{name}/frame_state", DIAGNOSTICS)
        publisher = peer.publisher(f"{name}/image", RAW_IMAGE)
        peer.node.create_timer(
            0.2, lambda: publisher.publish(serialise_image(now_ns(peer.node), name, image))
        )

    @property
    def state(self):
        return read_frame_state(self.states[-1])[0] if self.states else None

    def is_placed(self):
        return self.detections and self.state and self.state.altitude_m and self.state.pitch_deg


def test_two_cameras_run_side_by_side(peer, blob_bundle, tmp_path):
    vehicle = Mavros(peer, "px4").vehicle
    vehicle.armed, vehicle.height_m = True, 100.0
    colour_model = write_blob_bundle(tmp_path / "colour", camera=TrainingCamera(kind="colour"))
    in_colour = np.dstack([blob_image((1, 1), (9, 9))] * 3)
    in_colour[..., 0] |= 128
    thermal = Camera(peer, "thermal", blob_image((3, 2)), model=str(blob_bundle))
    colour = Camera(
        peer, "colour", in_colour, model=str(colour_model), mount="fixed", mount_pitch_deg=60.0
    )

    peer.wait_for(lambda: thermal.is_placed() and colour.is_placed(), "both cameras' results")
    assert (thermal.state.altitude_m, thermal.state.pitch_deg) == pytest.approx((100, 45))
    assert (colour.state.altitude_m, colour.state.pitch_deg) == pytest.approx((100, 70))
    for name, camera, count in [("thermal", thermal, 1), ("colour", colour, 2)]:
        seen = {(each.header.frame_id, len(each.detections)) for each in camera.detections}
        assert seen == {(name, count)}

    assert set_parameter(peer, "colour/detector_node", "threshold", 0.99).successful
    peer.wait_for(lambda: not colour.detections[-1].detections, "the new threshold")
    assert len(thermal.detections[-1].detections) == 1

    peer.wait_for(lambda: thermal.diagnostics and colour.diagnostics, "both nodes' diagnostics")
    names = [status.name for each in (thermal, colour) for status in each.diagnostics[-1].status]
    assert len(set(names)) == len(names), "on a shared /diagnostics, they can be told apart"
