import pytest
from hypothesis import given
from hypothesis import strategies as st

from uav_domain_experts.core.domains import Axis, Band, Domain, grid, narrowest
from uav_domain_experts.core.flight import FlightState
from uav_domain_experts.inference.manifest import TelemetryUse
from uav_domain_experts.inference.preprocess import model_view
from uav_domain_experts.pipeline.routing import NO_EXPERT_HERE, Router, RoutingSettings

ALTITUDE, PITCH, LIGHT = Axis("altitude", (80,)), Axis("pitch", (70,)), Axis("light")
NESTED = [*grid([ALTITUDE]), *grid([PITCH]), *grid([ALTITUDE, PITCH, LIGHT])]
DUSK_NS = 1_719_000_410 * 10**9  # The sun passes -6 degrees at 47.4 N, 8.5 E.

states = st.builds(
    FlightState,
    st.none() | st.floats(20, 210) | st.floats(),
    st.none() | st.floats(10, 95) | st.floats(),
    st.none() | st.booleans(),
)


def view_of(state):
    return model_view(state, 1.0, TelemetryUse(altitude_m=(30, 200), pitch_deg=(20, 90)))


def routes(domains, flight, **settings):
    router = Router({domain.name: domain for domain in domains}, RoutingSettings(**settings))
    return [router.route(state, view_of) for state in flight]


def experts(domains, flight, **settings):
    return [route.expert for route in routes(domains, flight, **settings)]


def at_heights(*heights_m):
    return [FlightState(altitude_m=height_m) for height_m in heights_m]


def test_an_expert_is_kept_until_the_drone_is_clearly_past_an_altitude_edge():
    flight = at_heights(79, 81, 79, 82.9, 83, 79, 81, 77, 76.9)
    assert experts(grid([ALTITUDE]), flight) == ["under80m"] * 4 + ["from80m"] * 4 + ["under80m"]


def test_the_same_at_a_pitch_edge_with_another_margin():
    flight = [FlightState(pitch_deg=pitch_deg) for pitch_deg in (71, 66, 71, 64, 74)]
    found = experts(grid([PITCH]), flight, hysteresis_deg=5)
    assert found == ["from70deg"] * 3 + ["under70deg"] * 2


def test_the_same_between_an_expert_and_the_generalist():
    found = experts([Domain(altitude_m=Band(low=80))], at_heights(79, 80, 79, 81, 76))
    assert found == ["generalist"] + ["from80m"] * 3 + ["generalist"]


def test_the_same_at_the_end_of_the_models_range():
    found = experts(grid([ALTITUDE]), at_heights(199, 201, 199, 201, 198, 196, 199))
    assert found == ["from80m"] + ["generalist"] * 4 + ["from80m"] * 2


@pytest.mark.parametrize("absurd_deg", [-90, 5, 95])
def test_straight_down_counts_at_once_after_an_absurd_pitch(absurd_deg):
    flight = [FlightState(pitch_deg=absurd_deg), FlightState(pitch_deg=90)]
    assert experts(grid([PITCH]), flight) == ["generalist", "from70deg"]


def test_the_light_does_not_flap_at_dusk():
    def at(seconds, night):
        utc_ns = DUSK_NS + seconds * 10**9
        return FlightState(night=night, latitude_deg=47.4, longitude_deg=8.5, utc_ns=utc_ns)

    flight = [at(-1, False), at(1, True), at(-1, False), at(1, True), at(600, True)]
    assert experts(grid([LIGHT]), flight) == ["day"] * 4 + ["night"]
    assert experts(grid([LIGHT]), flight, hysteresis=False) == ["day", "night"] * 2 + ["night"]


def test_a_change_of_light_with_no_sun_to_judge_by_counts_at_once():
    flight = [FlightState(night=False), FlightState(night=True)]
    assert experts(grid([LIGHT]), flight) == ["day", "night"]


@given(st.lists(states, max_size=8))
def test_without_hysteresis_each_frame_is_routed_alone(flight):
    by_name = {domain.name: domain for domain in NESTED}
    expected = [narrowest(by_name, view_of(state)) for state in flight]
    assert experts(NESTED, flight, hysteresis=False) == expected


@given(st.lists(states, max_size=8), st.sampled_from([50, 120]), st.sampled_from([45, 90]))
def test_far_from_any_edge_the_past_does_not_matter(past, altitude_m, pitch_deg):
    now = FlightState(altitude_m, pitch_deg, night=True)
    assert routes(NESTED, [*past, now])[-1] == routes(NESTED, [now])[0]


@pytest.mark.parametrize(
    ("state", "expert", "fallback"),
    [
        (FlightState(100, 80, True), "from80m+from70deg+night", None),
        (FlightState(100, 80), "from80m", "day or night is unknown"),
        (FlightState(100, None, True), "from80m", "the pitch is unknown"),
        (FlightState(100, -80, True), "from80m", "the pitch is outside the range of the model"),
        (FlightState(500, 80, True), "from70deg", "the altitude is outside the range of the model"),
        (
            FlightState(),
            "generalist",
            "the altitude is unknown; the pitch is unknown; day or night is unknown",
        ),
    ],
)
def test_an_unknown_axis_falls_back_at_once_and_says_why(state, expert, fallback):
    route = routes(NESTED, [FlightState(100, 80, True), state])[-1]
    assert (route.expert, route.fallback) == (expert, fallback)


def test_an_axis_that_could_not_have_mattered_is_not_blamed():
    domains = [*grid([ALTITUDE]), Domain(altitude_m=Band(low=80), night=True)]
    assert routes(domains, at_heights(50))[0].fallback is None
    assert routes(domains[1:], at_heights(50))[0].fallback == NO_EXPERT_HERE
    assert routes([], [FlightState()])[0].fallback is None
