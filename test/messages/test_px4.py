import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.px4_dds import DEFINITIONS, fake_px4_msgs, serialise, typestore_of

from uav_domain_experts.core.errors import SourceError
from uav_domain_experts.messages import px4
from uav_domain_experts.messages.deserialise import definition_of, deserialise

OTHER_FIELDS = st.lists(
    st.sampled_from(["bool", "uint8", "int16", "float32", "float64", "uint8[3]", "float32[2]"]),
    max_size=6,
)


@given(OTHER_FIELDS, st.randoms(use_true_random=False))
def test_the_fields_are_found_wherever_a_release_puts_them(others, random):
    lines = ["uint64 timestamp # us", "float64 lat", "float64 lon"]
    lines += [f"{kind} other_{index}" for index, kind in enumerate(others)]
    random.shuffle(lines)
    definition = "\n".join(["uint8 A_CONSTANT = 3", *lines])
    store = typestore_of({px4.GLOBAL_POSITION: definition})
    data = serialise("VehicleGlobalPosition", store, timestamp=7, lat=47.5, lon=-8.25)

    for padded in (data, data + bytes(-len(data) % 4)):
        message = deserialise(padded, px4.GLOBAL_POSITION, definition)
        assert (message.timestamp, message.lat, message.lon) == (7, 47.5, -8.25)
        assert message.lat_lon_valid, "before 1.16, only valid positions were sent"


@pytest.mark.parametrize("change", [-1, 4, 16])
def test_a_message_of_another_release_is_refused(change):
    data = serialise("VehicleAttitude", q=[1, 0, 0, 0])
    with pytest.raises(SourceError, match="matches the firmware"):
        deserialise(data.ljust(99)[: len(data) + change], px4.ATTITUDE, DEFINITIONS[px4.ATTITUDE])


@pytest.mark.parametrize(
    ("definition", "complaint"),
    [
        ("uint64 timestamp", "has no q"),
        ("uint64 timestamp\nfloat32[3] q", "has no q"),
        ("uint64 timestamp\nfloat32[4] q\nstring name", "name in .* is not a number"),
        ("uint64 timestamp\nfloat32[4] q\nuint8[] more", "more in .* is not a number"),
        ("uint64 timestamp\nfloat32[4] q\nuint8[99999999999] more", "short array"),
        ("{ no definition", "cannot be read"),
        pytest.param("#" * 100_000, "is over 65536", id="too long"),
    ],
)
def test_a_definition_that_cannot_serve_says_why(definition, complaint):
    with pytest.raises(SourceError, match=complaint):
        px4.layout(px4.ATTITUDE, definition)


def test_without_a_definition_the_installed_px4_msgs_is_used(monkeypatch):
    data = serialise("VehicleAttitude", q=[0.5, 0.5, -0.5, 0.5])
    monkeypatch.setitem(sys.modules, "px4_msgs.msg", None)
    with pytest.raises(SourceError, match="VehicleAttitude is not installed"):
        deserialise(data, px4.ATTITUDE)

    monkeypatch.setitem(sys.modules, "px4_msgs.msg", fake_px4_msgs())
    assert deserialise(data, px4.ATTITUDE).q == (0.5, 0.5, -0.5, 0.5)
    assert definition_of(data, px4.ATTITUDE) == "uint64 timestamp\nfloat32[4] q\n"
