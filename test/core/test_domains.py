import pytest
from hypothesis import given
from hypothesis import strategies as st

from uav_domain_experts.core.domains import GENERALIST, Axis, Band, Domain, grid, narrowest
from uav_domain_experts.core.errors import SettingError
from uav_domain_experts.core.flight import FlightState

LOW, HIGH = Domain(Band(high=80)), Domain(Band(low=80))
HIGH_NIGHT = Domain(Band(low=80), night=True)
VERY_HIGH = Domain(Band(low=120))


def test_a_grid_is_in_axis_order():
    names = [domain.name for domain in grid([Axis.parse("altitude=30,80"), Axis.parse("Light")])]
    assert names == [
        *("under30m+day", "under30m+night", "30-80m+day"),
        *("30-80m+night", "from80m+day", "from80m+night"),
    ]


@given(st.floats(-10, 500) | st.sampled_from([30, 80]), st.floats(-90, 90), st.booleans())
def test_a_known_state_lies_in_exactly_one_domain_of_a_grid(altitude_m, pitch_deg, night):
    domains = grid(map(Axis.parse, ("altitude", "pitch", "light")))
    assert sum(d.contains(FlightState(altitude_m, pitch_deg, night)) for d in domains) == 1


@pytest.mark.parametrize(
    ("state", "expected"),
    [
        (FlightState(79.9), LOW.name),
        (FlightState(80), HIGH.name),
        (FlightState(90, night=True), HIGH_NIGHT.name),
        (FlightState(90, night=False), HIGH.name),
        (FlightState(130), VERY_HIGH.name),
        (FlightState(night=True), GENERALIST),
        (FlightState(float("nan")), GENERALIST),
    ],
)
@pytest.mark.parametrize("order", [1, -1])
def test_an_unknown_axis_falls_back_to_a_broader_domain(state, expected, order):
    domains = {domain.name: domain for domain in (LOW, HIGH, HIGH_NIGHT, VERY_HIGH)[::order]}
    assert narrowest(domains, state) == expected


def test_a_coarse_label_counts_only_where_it_lies_wholly_inside():
    assert LOW.contains(FlightState(), label=Domain(Band(30, 80)))
    assert not LOW.contains(FlightState(), label=Domain(Band(30, 100)))
    assert not LOW.contains(FlightState(90), label=Domain(Band(30, 80)))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("speed", "unknown axis 'speed'"),
        ("altitude=80,30", "rising"),
        ("altitude=30,nan", "finite"),
        ("pitch=steep", "not numbers"),
        ("light=1", "no edges"),
    ],
)
def test_a_bad_axis_is_refused(text, cause):
    with pytest.raises(SettingError, match=cause):
        Axis.parse(text)
