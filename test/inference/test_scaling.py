"""Which layout a frame gets, and what the Detector does with it."""

import math
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.blob_model import FOCAL_PX, SCORES, large_blob_image, write_blob_bundle
from support.rays import camera_rays

from uav_domain_experts import Detector, FlightState
from uav_domain_experts.core.camera import Camera
from uav_domain_experts.core.errors import SettingError
from uav_domain_experts.core.geometry import camera_orientation
from uav_domain_experts.inference import scaling
from uav_domain_experts.inference.manifest import ImageInput, TrainingCamera
from uav_domain_experts.inference.passes import Passes
from uav_domain_experts.inference.reshaping import ReshapedBundle
from uav_domain_experts.inference.scaling import Scaler, ScalingSettings

VGA, HD, UHD = (512, 640), (1080, 1920), (2160, 3840)
PASS_MS = {(320, 256): 1.0, (480, 384): 2.25, (640, 384): 3.0, (640, 512): 4.0}

anything = st.none() | st.floats() | st.floats(-100, 5000)
states = st.builds(FlightState, anything, anything | st.floats(0, 90), roll_deg=anything)
shapes = st.sampled_from([VGA, HD, UHD]) | st.tuples(st.integers(1, 9000), st.integers(1, 9000))


@pytest.fixture(scope="module")
def detector(blob_bundle):
    return Detector.load(blob_bundle, threads=1)


@pytest.fixture(scope="module")
def economy(blob_bundle):
    return Detector.load(blob_bundle, threads=1, scaling="economy")


@pytest.fixture(scope="module")
def enlarging_bundle(tmp_path_factory):
    """A model that takes its training camera's frames a quarter larger."""
    return write_blob_bundle(
        tmp_path_factory.mktemp("enlarging") / "model",
        camera=TrainingCamera(kind="thermal", focal_px=1.25 * FOCAL_PX),
        image=ImageInput(width=800, height=640, channels="grey"),
    )


def with_budget(detector, budget_ms):
    manifest = detector.bundle.manifest
    inputs = [ImageInput(width=w, height=h, channels="grey") for w, h in PASS_MS]
    settings = ScalingSettings(scaling="economy", budget_ms=budget_ms)
    return Scaler(manifest, settings, inputs, PASS_MS)


@pytest.mark.parametrize(
    ("shape", "state", "focal_px", "scale", "tiles", "limit"),
    [
        (VGA, FlightState(500), FOCAL_PX / 3, 1, 0, None),
        (HD, FlightState(100), None, 1 / 3, 0, scaling.NO_FOCAL_LENGTH),
        (HD, None, FOCAL_PX, 1 / 3, 0, scaling.NO_ALTITUDE),
        (HD, FlightState(1e5), FOCAL_PX, 1 / 3, 0, scaling.NO_ALTITUDE),
        (HD, FlightState(100), 1.0, 1 / 3, 0, scaling.NO_ALTITUDE),
        (HD, FlightState(100), FOCAL_PX * 3, 1 / 3, 0, None),
        (HD, FlightState(10), FOCAL_PX, 1 / 3, 0, None),
        (HD, FlightState(24), FOCAL_PX, 0.5, 4, None),
        (HD, FlightState(24, 8), FOCAL_PX, 1, 12, None),
        (HD, FlightState(24, -12), FOCAL_PX, 0.5, 4, None),
        (UHD, FlightState(60, 30), FOCAL_PX, 1, 35, None),
        (UHD, FlightState(60, 30), FOCAL_PX * 2, 0.5, 12, None),
        (UHD, FlightState(130, 30), FOCAL_PX * 2, 0.5, 12, None),
        (UHD, FlightState(260), FOCAL_PX * 2, 1, 35, None),
        ((4320, 7680), FlightState(100), FOCAL_PX, 0.5, 35, scaling.TILE_LIMIT),
    ],
)
def test_the_default_layout(detector, shape, state, focal_px, scale, tiles, limit):
    layout = detector.layout(shape, state, focal_px)
    assert (layout.scale, layout.tiles, layout.limit) == (pytest.approx(scale), tiles, limit)


@given(shapes, states, anything)
def test_by_default_telemetry_only_adds_pixels_and_the_tiles_are_bounded(
    detector, shape, state, focal_px
):
    layout = detector.layout(shape, state, focal_px)
    assert layout.scale >= detector.layout(shape, None).scale
    assert (layout.top, layout.input_size) == (0, (640, 512))
    assert layout.tiles <= 64


@given(shapes, states, anything)
def test_economy_uses_only_the_shapes_that_it_compiled(economy, shape, state, focal_px):
    layout = economy.layout(shape, state, focal_px)
    assert layout.placement.input_size in PASS_MS
    assert layout.top <= shape[0] / 2


@given(st.floats(0, 40), st.floats(-44, 44), st.floats(500, 5000))
def test_only_sky_is_skipped(economy, pitch_deg, roll_deg, focal_px):
    top = economy.layout(UHD, FlightState(100, pitch_deg, roll_deg=roll_deg), focal_px).top
    camera, orientation = (
        Camera.centred(3840, 2160, focal_px),
        camera_orientation(pitch_deg, roll_deg),
    )
    assert top == 0 or (camera_rays(camera, orientation, [(0, top), (3840, top)])[:, 2] < 0).all()


def test_small_objects_in_a_large_frame_are_found_once_by_the_expert_for_their_size(detector):
    corners = [(16, 16), (576, 448), (592, 1008), (1904, 720)]  # The second is in four tiles.
    image = large_blob_image((1920, 1024), *corners)
    found = detector.detect(image, FlightState(60), focal_px=FOCAL_PX)
    assert sorted(found.xyxy.tolist()) == [[x, y, x + 16, y + 16] for x, y in corners]
    assert found.expert == "under80m"
    assert found.scores == pytest.approx([SCORES["under80m"]] * 4, abs=1e-4)
    assert len(detector.detect(image)) == 0, "shrunk whole, they are lost"


def test_tiles_at_half_scale_take_a_black_hot_colour_array(blob_bundle):
    image = np.dstack([255 - large_blob_image((2560, 1024), (1152, 64), side=32)] * 3)
    detector = Detector.load(blob_bundle, threads=1, black_hot=True)
    found = detector.detect(image, FlightState(100), focal_px=2 * FOCAL_PX)
    assert (found.xyxy.tolist(), found.expert) == ([[1152, 64, 1184, 96]], "from80m")


@pytest.mark.parametrize(
    ("shape", "focal_px", "scaling", "scale", "tiles", "seen_from_m"),
    [
        (VGA, FOCAL_PX, "auto", 1.25, 0, 70),
        (VGA, None, "auto", 1.25, 0, 70),
        (VGA, FOCAL_PX, "tiles", 1.25, 0, 70),
        ((1024, 1280), 2 * FOCAL_PX, "auto", 0.625, 0, 70),
        ((1024, 1280), None, "auto", 0.625, 0, 70),
        (UHD, FOCAL_PX, "auto", 1, 24, 87.5),
        (VGA, 2 * FOCAL_PX, "economy", 0.6, 0, 70 * 0.625 / 0.6),
    ],
)
def test_a_model_that_enlarges_its_frames(
    enlarging_bundle, shape, focal_px, scaling, scale, tiles, seen_from_m
):
    detector = Detector.load(enlarging_bundle, threads=1, scaling=scaling)
    state = FlightState(70)
    layout = detector.layout(shape, state, focal_px)
    assert (layout.scale, layout.tiles) == (pytest.approx(scale), tiles)
    assert detector.view(shape, state, focal_px).altitude_m == pytest.approx(seen_from_m)

    # The square covers the input's cell at 320, 160, with a pixel to spare for the resampling.
    box = np.array([320, 160, 336, 176]) / scale
    corner, side = (box[:2] - 1).astype(int), math.ceil(16 / scale) + 3
    found = detector.detect(
        large_blob_image(shape[::-1], corner, side=side), state, focal_px=focal_px
    )
    assert found.xyxy.tolist() == [pytest.approx(box, abs=0.5)]
    assert found.expert == ("from80m" if seen_from_m >= 80 else "under80m")


def test_each_pass_is_told_the_altitude_of_its_own_scale(detector, monkeypatch):
    told, run = [], Passes.run

    def spy(passes, image, placement, view, head, threshold, invert):
        told.append((view.altitude_m, head))
        return run(passes, image, placement, view, head, threshold, invert=invert)

    monkeypatch.setattr(Passes, "run", spy)
    detector.detect(large_blob_image((1280, 512)), FlightState(70), focal_px=FOCAL_PX)
    assert told == [*[(70, "under80m")] * 3, (140, "generalist")]


@pytest.mark.parametrize("fit", ["corner", "centre", "stretch"])
def test_a_model_with_no_known_camera_is_tiled_only_when_asked(tmp_path, fit):
    bundle = write_blob_bundle(
        tmp_path / "imported",
        camera=TrainingCamera(kind="thermal"),
        image=ImageInput(width=640, height=512, channels="grey", fit=fit),
    )
    image, state = large_blob_image((1280, 1024), (576, 448)), FlightState(100)
    layout = Detector.load(bundle, threads=1).layout(image.shape, state, FOCAL_PX)
    assert (layout.tiles, layout.limit) == (0, scaling.NO_TRAINING_LENS)
    found = Detector.load(bundle, threads=1, scaling="tiles").detect(image, state)
    assert (found.xyxy.tolist(), found.expert) == ([[576, 448, 592, 464]], "under80m")


@pytest.mark.parametrize(
    ("setting", "tiles"),
    [({"scaling": "whole"}, 0), ({"max_tiles": 12}, 12), ({"max_tiles": 1}, 0)],
)
def test_tiles_can_be_limited(blob_bundle, setting, tiles):
    detector = Detector.load(blob_bundle, threads=1, **setting)
    assert detector.layout(UHD, FlightState(100), FOCAL_PX).tiles == tiles


@pytest.mark.parametrize(
    ("shape", "state", "size"),
    [
        (VGA, None, (640, 512)),
        (VGA, FlightState(math.nan), (640, 512)),
        (VGA, FlightState(100), (640, 512)),
        (VGA, FlightState(60), (480, 384)),
        (VGA, FlightState(30), (320, 256)),
        (HD, None, (640, 384)),
    ],
)
def test_economy_shrinks_when_low(economy, shape, state, size):
    assert economy.layout(shape, state).input_size == size


@pytest.mark.parametrize("backend", ["openvino", "onnxruntime"])
def test_a_shrunk_frame_runs_on_a_smaller_graph_with_the_expert_for_its_scale(blob_bundle, backend):
    pytest.importorskip(f"uav_domain_experts.inference.backends.{backend}")
    economy = Detector.load(blob_bundle, backend=backend, threads=1, scaling="economy")
    found = economy.detect(large_blob_image((640, 512), (608, 480), side=32), FlightState(42))
    assert (found.xyxy.tolist(), found.expert) == ([[608, 480, 640, 512]], "from80m")


def test_the_shipped_model_sees_the_same_at_a_smaller_size():
    image = large_blob_image((640, 384), (100, 100), (300, 200), side=12)
    shipped = Detector.load(threads=1, threshold=1e-3)
    spec = shipped.bundle.manifest.image.model_copy(update={"height": 384})
    full = shipped.detect(image)
    small = Detector(ReshapedBundle.of(shipped.bundle, spec), threads=1, threshold=1e-3).detect(
        image
    )
    assert np.abs(small.xyxy[:10] - full.xyxy[0]).max(axis=1).min() < 2


def test_economy_skips_the_sky_and_the_default_does_not(detector, economy):
    image = large_blob_image((1280, 1024), (64, 64), (64, 896))
    level, focal_px = FlightState(100, 0), 1000
    assert len(detector.detect(image, level, focal_px=focal_px)) == 2
    assert economy.detect(image, level, focal_px=focal_px).xyxy.tolist() == [[64, 896, 80, 912]]
    assert len(economy.detect(image, replace(level, pitch_deg=-60), focal_px=focal_px)) == 2


@pytest.mark.parametrize(
    ("budget_ms", "slowdown", "expected_ms", "limit"),
    [
        (200, 1, 144, None),
        (200, 3, 52, scaling.BUDGET_LIMIT),
        (10, 1, 3, scaling.BUDGET_LIMIT),
        (0.5, 1, 1, scaling.OVER_BUDGET),
    ],
)
def test_a_budget_takes_the_best_layout_that_fits(
    detector, budget_ms, slowdown, expected_ms, limit
):
    scaler = with_budget(detector, budget_ms)
    layout = scaler.layout(UHD, FlightState(100), FOCAL_PX, slowdown)
    assert (scaler.expected_ms(layout), layout.limit) == (expected_ms, limit)


@pytest.mark.parametrize(
    ("setting", "cause"),
    [
        ({"scaling": "big"}, "'auto', 'whole', 'tiles' or 'economy'"),
        ({"max_tiles": 0}, "max_tiles"),
        ({"budget_ms": 20}, "needs scaling: economy"),
        ({"scaling": "economy", "budget_ms": math.nan}, "budget_ms"),
    ],
)
def test_a_bad_setting_is_refused(blob_bundle, setting, cause):
    with pytest.raises(SettingError, match=cause):
        Detector.load(blob_bundle, **setting)


def test_a_layout_for_another_size_is_refused(detector):
    with pytest.raises(SettingError, match="1920x1080"):
        detector.detect(large_blob_image((700, 512)), layout=detector.layout(HD, None))
