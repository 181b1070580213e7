from dataclasses import replace

import numpy as np
from support.blob_model import FOCAL_PX, blob_image
from support.recordings import START_NS, write_bag

from uav_domain_experts import Detector, FlightState
from uav_domain_experts.core.camera import Camera
from uav_domain_experts.pipeline.flight import FlightPipeline
from uav_domain_experts.pipeline.playback import play_bag
from uav_domain_experts.sources.bags import Bag
from uav_domain_experts.sources.mavros_messages import camera_messages, telemetry_messages

TENTH = 10**8
LENS = Camera.centred(640, 512, FOCAL_PX)


def play(path, messages, bundle, **options):
    with Bag(write_bag(path, messages)) as bag:
        return list(play_bag(bag, FlightPipeline(Detector.load(bundle)), **options))


def test_a_frame_knows_only_what_had_arrived_before_it(tmp_path, blob_bundle):
    late = telemetry_messages(FlightState(120), START_NS + 2 * TENTH)
    messages = [
        *camera_messages(blob_image((1, 1)), LENS, START_NS),
        *telemetry_messages(FlightState(50), START_NS + TENTH),
        *camera_messages(blob_image((2, 1)), LENS, START_NS + 2 * TENTH),
        *(replace(message, arrival_ns=message.arrival_ns + 1) for message in late),
        *camera_messages(blob_image((3, 1)), LENS, START_NS + 3 * TENTH),
    ]
    results = [frame.result for frame in play(tmp_path, messages, blob_bundle)]
    assert [result.frame.state.altitude_m for result in results] == [None, 50, 120]
    assert [r.detections.expert for r in results] == ["generalist", "under80m", "from80m"]
    assert [result.detections.xyxy[0, 0] for result in results] == [16, 32, 48]
    assert results[0].frame.focal_px == FOCAL_PX


def test_a_frame_that_cannot_be_judged_has_an_error_and_the_rest_go_on(tmp_path, blob_bundle):
    shutter, cut, sound = (
        camera_messages(image, None, START_NS + index * TENTH)[0]
        for index, image in enumerate([np.zeros((8, 8), np.uint8), blob_image(), blob_image()])
    )
    messages = [shutter, replace(cut, data=cut.data[:100]), sound]
    frames = play(tmp_path, messages, blob_bundle, given=FlightState(50))
    assert [(f.index, f.stamp_ns, f.error is None) for f in frames] == [
        (0, START_NS, False),
        (1, None, False),
        (2, START_NS + 2 * TENTH, True),
    ]
    assert frames[2].result.detections.expert == "under80m"
