import pytest
from support.blob_model import FOCAL_PX, large_blob_image

from uav_domain_experts import Detector, FlightState
from uav_domain_experts.core.camera import Camera
from uav_domain_experts.core.frame import Frame
from uav_domain_experts.inference.scaling import BUDGET_LIMIT, NO_ALTITUDE
from uav_domain_experts.pipeline.flight import FlightPipeline
from uav_domain_experts.pipeline.health import Health
from uav_domain_experts.pipeline.routing import RoutingSettings
from uav_domain_experts.pipeline.status import Level
from uav_domain_experts.pipeline.steering import Steering

HD = (1080, 1920)
IMAGE = large_blob_image((1280, 1024), (576, 448))


@pytest.fixture(scope="module")
def detector(blob_bundle):
    return Detector.load(blob_bundle, threads=1)


def tiles(detector, heights_m, **settings):
    steering = Steering(detector.scaler, RoutingSettings(**settings))
    return [steering.layout(HD, FlightState(height_m), FOCAL_PX).tiles for height_m in heights_m]


def frame(altitude_m):
    return Frame(IMAGE, None, FlightState(altitude_m), Camera.centred(1280, 1024, FOCAL_PX))


def routing_status(result):
    health = Health()
    health.processed(result, 1.0)
    return health.routing_status(expects_telemetry=False)


def test_a_layout_is_kept_until_the_drone_is_clearly_past_its_edge(detector):
    heights_m = (40, 41, 40, 44, 40, 37)
    assert tiles(detector, heights_m, hysteresis=False) == [6, 12, 6, 12, 6, 6]
    assert tiles(detector, heights_m) == [6, 6, 6, 12, 12, 6]


def test_tiles_outlast_a_gap_in_the_altitude(detector):
    assert tiles(detector, (None, 100, None, None, 5)) == [0, 12, 12, 12, 0]


def test_another_frame_size_gets_a_layout_of_its_own(detector):
    steering = Steering(detector.scaler, RoutingSettings())
    steering.layout(HD, FlightState(100), FOCAL_PX)
    assert steering.layout((720, 1280), FlightState(), FOCAL_PX).frame_size == (1280, 720)


def test_the_pipeline_routes_at_the_scale_of_the_tiles_and_reports_it(detector):
    pipeline = FlightPipeline(detector)
    result = pipeline.process_frame(frame(60))
    assert result.detections.xyxy.tolist() == [[576, 448, 592, 464]]
    expected = {"expert": "under80m", "scale": "1.00", "tiles": "9", "input": "640x512"}
    assert routing_status(result).values.items() >= expected.items()
    assert routing_status(pipeline.process_frame(frame(None))).values["scale_limit"] == NO_ALTITUDE


def test_a_computer_that_slows_down_gets_fewer_tiles_until_it_recovers(blob_bundle):
    scaler = Detector.load(blob_bundle, threads=1, scaling="economy", budget_ms=60_000).scaler
    steering = Steering(scaler, RoutingSettings())
    best = steering.layout(HD, FlightState(100), FOCAL_PX)

    def fly(slowdown):
        for _ in range(25):
            layout = steering.layout(HD, FlightState(100), FOCAL_PX)
            steering.timed(layout, slowdown * scaler.expected_ms(layout))
        return layout

    slow = fly(2 * 60_000 / scaler.expected_ms(best))
    assert (best.tiles, slow.tiles, slow.limit) == (12, 4, BUDGET_LIMIT)
    assert fly(1) == best


def test_a_budget_that_cannot_be_met_warns_and_the_frame_is_still_judged(blob_bundle):
    detector = Detector.load(blob_bundle, threads=1, scaling="economy", budget_ms=1e-6)
    status = routing_status(FlightPipeline(detector).process_frame(frame(60)))
    assert (status.level, status.values["input"]) == (Level.WARN, "320x256")
    assert "longer than budget_ms" in status.message
