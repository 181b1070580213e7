import resource

import numpy as np
import pytest
import yaml
from mcap.reader import make_reader
from rosbags.highlevel import AnyReader
from rosbags.interfaces import QosDurability

from uav_domain_experts.core.detections import Detections
from uav_domain_experts.core.errors import RecordingError
from uav_domain_experts.messages.images import RAW_IMAGE
from uav_domain_experts.messages.serialise import DETECTIONS, serialise_detections, serialise_image
from uav_domain_experts.sources.bag_writer import BagWriter
from uav_domain_experts.sources.bags import Bag

IMAGE = serialise_image(5, "camera", np.zeros((100, 100), np.uint8))
FOUND = serialise_detections(5, "camera", Detections.empty(), [])


def arrivals(path):
    with Bag(path) as bag:
        return [message.arrival_ns for message in bag.messages()]


def test_other_readers_need_nothing_but_the_bag(tmp_path):
    with BagWriter(tmp_path / "flight") as writer:
        writer.write("/image", RAW_IMAGE, 10, IMAGE)
        writer.write("/detections", DETECTIONS, 30, FOUND, latched=True)
    with AnyReader([tmp_path / "flight"]) as reader:
        read = [(c, ns, reader.deserialize(data, c.msgtype)) for c, ns, data in reader.messages()]
    assert [(c.topic, ns, m.header.frame_id) for c, ns, m in read] == [
        ("/image", 10, "camera"),
        ("/detections", 30, "camera"),
    ]
    assert read[1][0].ext.offered_qos_profiles[0].durability == QosDurability.TRANSIENT_LOCAL
    with (tmp_path / "flight/flight_0.mcap").open("rb") as file:
        messages = make_reader(file, validate_crcs=True).iter_messages()
        assert [message.data for _, _, message in messages] == [IMAGE, FOUND]


def test_a_long_bag_is_several_files_that_read_as_one(tmp_path):
    with BagWriter(tmp_path / "flight", file_bytes=25_000) as writer:
        for arrival_ns in range(36):
            writer.write("/image", RAW_IMAGE, arrival_ns, IMAGE)
            writer.sync()
        assert arrivals(tmp_path / "flight") == list(range(36)), "as after a power cut"
    assert len(list(tmp_path.glob("flight/*.mcap"))) == 12
    with AnyReader([tmp_path / "flight"]) as reader:
        assert [ns for _, ns, _ in reader.messages()] == list(range(36))
        assert reader.message_count == 36
    (tmp_path / "flight/metadata.yaml").unlink()
    (tmp_path / "flight/flight_12.mcap").touch()  # The power went as this was begun.
    assert arrivals(tmp_path / "flight") == list(range(36))


def test_metadata_has_the_keys_that_humble_writes(tmp_path, shared_data):
    def keys(value):
        if isinstance(value, dict):
            return {key: keys(inner) for key, inner in value.items()}
        return keys(value[0]) if isinstance(value, list) else type(value)

    with BagWriter(tmp_path) as writer:
        writer.write("/image", RAW_IMAGE, 10, IMAGE)
    ours, humble = (
        yaml.safe_load((folder / "metadata.yaml").read_text())
        for folder in (tmp_path, shared_data / "rosbags/images.bag")
    )
    assert keys(ours) == keys(humble)


def test_what_was_synced_is_readable_without_a_close(tmp_path):
    with BagWriter(tmp_path) as writer:
        assert arrivals(tmp_path) == []
        for arrival_ns in range(3):
            writer.write("/image", RAW_IMAGE, arrival_ns, IMAGE)
        writer.sync()
        writer.write("/image", RAW_IMAGE, 3, IMAGE)
        assert arrivals(tmp_path) == [0, 1, 2]
    assert arrivals(tmp_path) == [0, 1, 2, 3]


def test_a_refused_write_leaves_a_bag_that_opens(tmp_path):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    writer = BagWriter(tmp_path)
    for arrival_ns in range(10):
        writer.write("/image", RAW_IMAGE, arrival_ns, IMAGE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (55_000, limits[1]))
    try:
        with pytest.raises(RecordingError, match="cannot write"):
            writer.sync()
        writer.close()
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert arrivals(tmp_path) == [0, 1, 2, 3, 4]


def test_nothing_is_overwritten_and_a_topic_keeps_its_type(tmp_path):
    with BagWriter(tmp_path) as writer:
        writer.write("/image", RAW_IMAGE, 1, IMAGE)
        with pytest.raises(RecordingError, match="cannot take"):
            writer.write("/image", DETECTIONS, 2, FOUND)
    with pytest.raises(RecordingError, match="already exists"):
        BagWriter(tmp_path)
    assert arrivals(tmp_path) == [1]
