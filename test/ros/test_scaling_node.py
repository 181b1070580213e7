from support.blob_model import FOCAL_PX, large_blob_image
from support.detector_rig import Rig, hypotheses

from uav_domain_experts import FlightState

IMAGE = large_blob_image((1280, 512), (576, 64))


def test_the_node_tiles_by_its_telemetry_says_so_and_changes_mode_in_flight(peer, blob_bundle):
    rig = Rig(peer, blob_bundle, focal_px=FOCAL_PX, threads=1).start_camera()
    assert rig.detect(IMAGE).detections == []
    rig.status("routing", lambda status: "altitude is unknown" in str(status.values))

    found = rig.detect(IMAGE, rig.fly(FlightState(60, 90)))
    assert hypotheses(found) == [("0", 0.7)]
    centre = found.detections[0].bbox.center.position
    assert (centre.x, centre.y) == (584, 72)
    rig.status(
        "routing", lambda status: ("tiles", "3") in [(v.key, v.value) for v in status.values]
    )

    assert "economy" in rig.set("budget_ms", 20.0).reason
    assert rig.set("scaling", "whole").successful
    assert rig.detect(IMAGE, rig.fly(FlightState(60, 90))).detections == []
