import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.images import picture

from uav_domain_experts.core.detections import Detections
from uav_domain_experts.core.errors import SourceError
from uav_domain_experts.core.flight import FlightState, Provenance
from uav_domain_experts.messages import serialise
from uav_domain_experts.messages.codecs import encode_image
from uav_domain_experts.messages.deserialise import deserialise
from uav_domain_experts.messages.images import COMPRESSED_IMAGE, RAW_IMAGE, decode_image
from uav_domain_experts.messages.results import read_detections, read_frame_state
from uav_domain_experts.messages.stamps import stamp_ns
from uav_domain_experts.messages.types import typestore

STAMP_NS = 1_700_000_000_123_456_789
names = st.text("abcé人_/", max_size=12)


@pytest.fixture(scope="module", params=["rosbags", "rclpy"])
def parse(request):
    if request.param == "rosbags":
        return deserialise
    serialization = pytest.importorskip("rclpy.serialization")

    def with_rclpy(data, type_name):
        package, _, name = type_name.split("/")
        message_class = getattr(pytest.importorskip(f"{package}.msg"), name)
        return serialization.deserialize_message(data, message_class)

    return with_rclpy


def detections(count, classes):
    random = np.random.default_rng(count)
    corners = np.sort(random.uniform(0, 640, (count, 2, 2)), axis=1).reshape(-1, 4)
    scores = random.random(count, np.float32)
    return Detections(corners.astype(np.float32), scores, random.integers(0, classes, count))


@given(names, st.lists(names, min_size=1, max_size=4, unique=True), st.integers(0, 9))
def test_detections_survive_every_alignment(parse, frame_id, labels, count):
    sent = detections(count, len(labels))
    data = serialise.serialise_detections(STAMP_NS, frame_id, sent, labels)
    message = parse(data, serialise.DETECTIONS)
    for part in (message, *message.detections):
        assert (stamp_ns(part.header), part.header.frame_id) == (STAMP_NS, frame_id)
    assert all(d.results[0].pose.pose.orientation.w == 1 and not d.id for d in message.detections)
    received = read_detections(message, labels)
    for name in ("xyxy", "scores", "class_ids"):
        np.testing.assert_array_equal(getattr(received, name), getattr(sent, name))
    again = typestore().serialize_cdr(deserialise(data, serialise.DETECTIONS), serialise.DETECTIONS)
    assert data == again


def test_a_box_is_its_centre_and_size(parse):
    box = Detections(np.float32([[10, 20, 40, 100]]), np.float32([0.5]), np.int64([1]))
    message = parse(serialise.serialise_detections(0, "", box, ["0", "1"]), serialise.DETECTIONS)
    bbox = message.detections[0].bbox
    assert (bbox.center.position.x, bbox.center.position.y, bbox.center.theta) == (25, 60, 0)
    assert (bbox.size_x, bbox.size_y) == (30, 80)
    assert read_detections(message, ["person", "car"]).class_ids.tolist() == [1]
    with pytest.raises(SourceError, match="'1' is not among"):
        read_detections(message, ["person"])


@pytest.mark.parametrize("night", [True, False, None])
def test_frame_state_holds_what_is_known_and_nothing_else(parse, night):
    state = FlightState(80.25, 0.0, night, "home", latitude_deg=47.123456789, utc_ns=STAMP_NS)
    origins = {"altitude_m": Provenance("/mavros/altitude", 0.05), "night": Provenance("sun")}
    data = serialise.serialise_frame_state(STAMP_NS, "cam", state, origins, "low", {"why": "x"})
    message = parse(data, serialise.FRAME_STATE)
    assert stamp_ns(message.header) == STAMP_NS
    assert read_frame_state(message) == (state, "low")
    values = {pair.key: pair.value for pair in message.status[0].values}
    assert values["altitude_m.source"] == "/mavros/altitude"
    assert (values["altitude_m.age_s"], values["why"]) == ("0.050", "x")
    assert "roll_deg" not in values


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
@pytest.mark.parametrize("channels", [1, 3])
def test_images_survive(parse, channels, dtype):
    image = picture(channels=channels, dtype=dtype)[:, 1:]
    raw = serialise.serialise_image(STAMP_NS, "c", image)
    packed = serialise.serialise_compressed_image(STAMP_NS, "c", encode_image(image, lossless=True))
    for message in (parse(raw, RAW_IMAGE), parse(packed, COMPRESSED_IMAGE)):
        assert stamp_ns(message.header) == STAMP_NS
        np.testing.assert_array_equal(decode_image(message), image)


@given(st.binary(max_size=80))
def test_damaged_bytes_raise_only_our_error(data):
    whole = serialise.serialise_detections(0, "", detections(1, 1), ["0"])
    with pytest.raises(SourceError, match="Detection2DArray"):
        deserialise(whole[:24] + data, serialise.DETECTIONS)
