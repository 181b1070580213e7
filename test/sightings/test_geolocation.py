import math
from dataclasses import replace

import cv2
import numpy as np
import pymap3d
import pytest
from support import telemetry as mavros
from support.surveys import PICTURE, Faults, fly, populate, scatter, there_and_back

from uav_domain_experts.core.camera import Camera
from uav_domain_experts.core.flight import FlightState, Provenance
from uav_domain_experts.core.frame import Frame
from uav_domain_experts.sightings.geolocation import locate
from uav_domain_experts.sightings.ground import LocalFrame, Place
from uav_domain_experts.sightings.settings import ErrorBudget
from uav_domain_experts.sightings.viewpoint import Viewpoints
from uav_domain_experts.sources.simulator import Mission, Pose
from uav_domain_experts.telemetry.timeline import Telemetry

CAMERA = Camera.centred(1920, 1080, 1000)
STATE = FlightState(50, 45, None, "ground", 0, 10, 47.0, 8.0, 0, 0, 0)
B = ((0.066452, -0.376870, 0.160430, 0.909844), 60, 350)
D = ((0.241845, -0.664463, 0.241845, 0.664463), 44, 100)
PAST_THE_VERTICAL = ((0, -0.766044, 0, 0.642788), 44, 0)


def place_of(view, pixel=(960, 540), errors=None, slip=0.0):
    point = np.array([[*pixel, *pixel]], float)
    return locate(view, point, errors or ErrorBudget(), slip).by_row().get(0)


def view_of(camera=CAMERA, ages=None, origin=None, **changes):
    provenance = {name: Provenance("test", age_s) for name, age_s in (ages or {}).items()}
    return Viewpoints(origin).of(Frame(PICTURE, 1, replace(STATE, **changes), camera, provenance))


@pytest.mark.parametrize(
    ("pose", "pixel", "north_east_m"),
    [
        (B, (960, 540), (49.240, 8.682)),
        (B, (1160, 640), (38.055, 19.765)),
        (D, (960, 540), (0, 0)),
        (D, (1160, 640), (-2.598, -10.874)),
        (PAST_THE_VERTICAL, (960, 540), (-50 * math.tan(math.radians(10)), 0)),
    ],
)
def test_worked_examples_from_mavros_messages(pose, pixel, north_east_m):
    orientation, flags, heading_deg = pose
    messages = mavros.gimbal(orientation, flags), mavros.airframe(heading_deg)
    telemetry = mavros.feed(Telemetry(), 0, *messages, mavros.altitude(50), mavros.fix(47, 8))
    now_ns = mavros.ns(0)
    frame = Frame(PICTURE, now_ns, telemetry.state_at(now_ns, now_ns)[0], CAMERA)
    view = Viewpoints().of(frame, telemetry.pointing_at(now_ns, now_ns).orientation)
    assert place_of(view, pixel)[:2] == pytest.approx(north_east_m, abs=1e-3)


@pytest.mark.parametrize("origin", [(47.4, 8.5), (-33.9, 151.2), (69.6, -179.999), (0, 0)])
def test_the_local_frame_agrees_with_the_ellipsoid_and_inverts(origin):
    latitude, longitude, _ = pymap3d.enu2geodetic(-300, 400, 0, *origin, 0)
    frame = LocalFrame(*origin)
    assert frame.to_metres(latitude, longitude) == pytest.approx((400, -300), abs=0.06)
    assert frame.to_degrees(*frame.to_metres(latitude, longitude)) == pytest.approx(
        (latitude, longitude), abs=1e-10
    )


@pytest.mark.parametrize(
    ("model", "terms"),
    [
        ("plumb_bob", (-0.3, 0.1, 0.001, -0.002, 0.0)),
        ("rational_polynomial", (0.5, -0.1, 0.0, 0.0, 0.01, 0.8, 0.0, 0.0)),
        ("equidistant", (0.05, -0.01, 0.0, 0.0)),
        ("equidistant", (0.0, 0.0, 0.0, 0.0)),
    ],
)
def test_distortion_is_undone(model, terms):
    matrix = np.array([[1000, 0, 960], [0, 1000, 540], [0, 0, 1.0]])
    project = cv2.fisheye.projectPoints if model == "equidistant" else cv2.projectPoints
    still = np.zeros(3)
    pixel = project(np.array([[[0.8, 0.4, 1.0]]]), still, still, matrix, np.array(terms))[0].ravel()
    lens = replace(CAMERA, distortion_model=model, distortion=terms)
    place = place_of(view_of(lens, pitch_deg=90, heading_deg=0), pixel)
    assert place[:2] == pytest.approx((-20, 40), abs=0.01)
    assert math.dist(pixel, (1760, 940)) > 30


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"camera": None}, "lens is unknown"),
        ({"camera": replace(CAMERA, distortion_model="omni", distortion=(1.0,))}, "'omni'"),
        ({"altitude_m": None}, "no height"),
        ({"pitch_deg": None}, "no camera pitch"),
        ({"heading_deg": None}, "no heading"),
        ({"latitude_deg": None}, "no position"),
    ],
)
def test_what_is_missing_gives_no_position_and_is_named(changes, cause):
    view = view_of(**changes)
    assert place_of(view) is None
    assert cause in view.lacks()


def test_there_is_no_position_near_or_above_the_horizon_or_on_the_ground():
    assert [place_of(view_of(pitch_deg=pitch)) is None for pitch in (-20, 0, 4, 6)] == [1, 1, 1, 0]
    assert place_of(view_of(pitch_deg=10), (960, 0)) is None
    assert place_of(view_of(pitch_deg=6, ages={"pitch_deg": 2.5})) is None
    assert place_of(view_of(altitude_m=0.4)) is None
    assert place_of(view_of(altitude_m=-20)) is None


def test_the_error_grows_with_age_speed_slant_and_distance_from_home():
    usual_m = place_of(view_of()).radius_m
    at_home = place_of(view_of(altitude_reference="home")).radius_m
    far_from_home = place_of(view_of(altitude_reference="home", origin=LocalFrame(46.997, 8)))
    assert far_from_home.radius_m > 1.5 * at_home > 1.8 * usual_m
    assert place_of(view_of(ages={"pitch_deg": 2})).radius_m > 1.2 * usual_m
    assert place_of(view_of(velocity_north_mps=15)).radius_m > 1.2 * usual_m
    assert place_of(view_of(pitch_deg=20)).radius_m > 2 * usual_m
    assert place_of(view_of(), slip=0.1).radius_m > 2 * usual_m


def test_a_turning_camera_is_unsure_along_its_turn():
    viewpoints = Viewpoints()
    for step in range(10):
        state = replace(STATE, heading_deg=(6 * step - 54) % 360)
        view = viewpoints.of(Frame(PICTURE, 1 + step * 10**8, state, CAMERA))
    still, turning = place_of(view_of(heading_deg=0)), place_of(view)
    sweep_m = 50 * math.radians(60) * ErrorBudget().timing_error_s
    assert turning.east_variance - still.east_variance == pytest.approx(sweep_m**2, rel=0.01)
    assert turning.north_variance == pytest.approx(still.north_variance)


def test_the_covariance_is_that_of_rays_cast_with_random_errors():
    rng, errors = np.random.default_rng(0), ErrorBudget(ground_slope_deg=0, height_error_m=2)
    pixel = (1500, 800)
    places = [
        place_of(
            view_of(altitude_m=50 + up, pitch_deg=45 + p, roll_deg=r, heading_deg=10 + h), pixel
        )
        for up, p, r, h in rng.normal(size=(600, 4)) * (2, 1, 1, 2.5)
    ]
    seen = np.cov(np.array(places)[:, :2].T) + errors.position_error_m**2 * np.eye(2)
    stated = place_of(view_of(), pixel, errors)
    assert stated[2:] == pytest.approx((seen[0, 0], seen[0, 1], seen[1, 1]), abs=0.4)


def test_a_region_and_its_outline_agree():
    place = Place(10, 20, 9, 6, 9)
    assert place.ellipse() == pytest.approx((math.sqrt(5.991 * 15), math.sqrt(5.991 * 3), 45))
    offsets = place.outline() - (10, 20)
    assert all(place.holds(*(0.99 * offset + (10, 20))) for offset in offsets)
    assert not any(place.holds(*(1.01 * offset + (10, 20))) for offset in offsets)


@pytest.mark.parametrize("pitch_deg", [90, 60, 45])
def test_with_exact_telemetry_the_median_error_from_80_m_is_under_half_a_metre(pitch_deg):
    layout = scatter(np.random.default_rng(1), 20, (0, 60), (-9, 9), Mission.class_names)
    flight = fly(populate(layout), *there_and_back(60, pitch_deg), rate_hz=5)
    assert flight.id_changes() == 0
    errors_m = [math.dist(place[:2], truth) for place, truth in flight.located()]
    assert len(errors_m) == len(flight.boxes) > 150
    assert np.median(errors_m) < 0.5


def test_positions_and_ids_hold_while_the_lens_zooms():
    def lens(time_s):
        return Camera.centred(640, 512, 700 * 2**time_s)

    world = populate(scatter(np.random.default_rng(2), 12, (35, 57), (-12, 12)))
    flight = fly(world, lambda _: Pose(0, 0, 80, 60, 0), 2.0, lens=lens)
    assert np.median([math.dist(place[:2], truth) for place, truth in flight.located()]) < 0.5
    assert flight.id_changes() == 0


def test_the_95_percent_region_holds_the_truth_90_to_99_percent_of_the_time():
    """With noise, biases, a 1 Hz gimbal, a camera 150 ms late and a slope, on weaving flights."""
    boxes, sightings = [], []
    for seed in range(120):
        rng = np.random.default_rng(seed)
        faults = Faults.drawn(rng, above_home=seed % 2 == 1)
        pitch_deg, weave_deg = rng.choice([90, 60, 45]), rng.uniform(-8, 8)
        ahead_m = 80 / math.tan(math.radians(pitch_deg))

        def route(time_s, pitch_deg=pitch_deg, weave_deg=weave_deg):
            return Pose(8 * time_s, 0, 80, pitch_deg, weave_deg * math.sin(time_s / 2))

        layout = [("person", ahead_m + 12 * step, rng.uniform(-6, 6)) for step in (1, 2, 3)]
        flight = fly(populate(layout, faults.slope), route, 6, faults, rate_hz=5, seed=seed)
        boxes += [place.holds(*truth) for place, truth in flight.located()]
        if len(flight.sightings) == 3:
            northwards = sorted(each.place for each in flight.sightings)
            sightings += [place.holds(*flight.truth(i)) for i, place in enumerate(northwards)]
    assert len(sightings) > 300
    assert 0.90 <= np.mean(boxes) <= 0.99
    assert 0.90 <= np.mean(sightings) <= 0.99
