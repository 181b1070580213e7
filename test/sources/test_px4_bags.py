"""Bags of PX4's own topics, as rosbag2 writes them."""

import sqlite3
import sys
from contextlib import closing

import pytest
from rosbags.rosbag2 import StoragePlugin, Writer
from support.blob_model import blob_image
from support.px4_dds import STORE, TOPICS, fake_px4_msgs, serialise, wxyz
from support.telemetry import looking, ns

from uav_domain_experts.messages.types import typestore
from uav_domain_experts.sources.frames import open_frames
from uav_domain_experts.sources.mavros_messages import camera_messages

FLYING = {
    "VehicleLocalPosition": {"z": -80, "z_valid": True},
    "GimbalDeviceAttitudeStatus": {"q": wxyz(looking(60))},
}


@pytest.fixture(autouse=True)
def _no_px4_msgs(monkeypatch):
    monkeypatch.setitem(sys.modules, "px4_msgs.msg", None)


def write_bag(path, storage, spare=b""):
    with Writer(path, version=9, storage_plugin=storage) as bag:
        for name, fields in FLYING.items():
            topic, type_name = f"/fmu/out/{TOPICS[name]}", f"px4_msgs/msg/{name}"
            connection = bag.add_connection(topic, type_name, typestore=STORE)
            bag.write(connection, ns(0), serialise(name, **fields) + spare)
        (image,) = camera_messages(blob_image(), None, ns(0.1))
        connection = bag.add_connection(image.topic, image.type, typestore=typestore())
        bag.write(connection, image.arrival_ns, image.data)
    return path


def read(path):
    with open_frames(path) as source:
        (frame,) = source
        return (frame.state.altitude_m, frame.state.pitch_deg), " ".join(source.problems)


@pytest.mark.parametrize("storage", list(StoragePlugin))
def test_a_bag_is_read_with_its_own_definitions_and_no_settings(tmp_path, storage):
    assert read(write_bag(tmp_path / "bag", storage)) == ((80, 60), "")


def test_a_humble_bag_has_no_definitions_and_needs_px4_msgs(tmp_path, monkeypatch):
    path = write_bag(tmp_path / "bag", StoragePlugin.SQLITE3)
    with closing(sqlite3.connect(next(path.glob("*.db3")))) as database:
        database.execute("DROP TABLE message_definitions")
    state, problems = read(path)
    assert state == (None, None)
    assert "VehicleLocalPosition is not installed: build and source the px4_msgs" in problems

    monkeypatch.setitem(sys.modules, "px4_msgs.msg", fake_px4_msgs())
    assert read(path) == ((80, 60), "")


def test_messages_of_another_release_are_left_out_and_not_misread(tmp_path):
    state, problems = read(write_bag(tmp_path / "bag", StoragePlugin.MCAP, spare=bytes(8)))
    assert state == (None, None)
    assert "matches the firmware" in problems
