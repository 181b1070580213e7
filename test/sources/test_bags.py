import shutil
import sqlite3
from dataclasses import astuple

import numpy as np
import pytest
import yaml
import zstandard
from hypothesis import given
from hypothesis import strategies as st
from mcap.reader import NonSeekingReader
from mcap.writer import CompressionType
from mcap.writer import Writer as McapWriter
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_typestore

from uav_domain_experts.core.errors import SourceError
from uav_domain_experts.messages.images import RAW_IMAGE, decode_image, read_camera
from uav_domain_experts.messages.serialise import serialise_image
from uav_domain_experts.messages.types import typestore
from uav_domain_experts.sources.bags import Bag, is_bag

NOISE = np.random.default_rng(0).integers(0, 256, (40, 50, 60), np.uint8)
SENT = [
    (f"/camera{index % 2}", 1000 + index, serialise_image(index, "c", image))
    for index, image in enumerate(NOISE)
]


def write_mcap(path, messages=SENT, **options):
    path.parent.mkdir(exist_ok=True)
    writer = McapWriter(str(path), chunk_size=10_000, **options)
    writer.start()
    schema = writer.register_schema(RAW_IMAGE, "ros2msg", b"")
    channels = {name: writer.register_channel(name, "cdr", schema) for name, _, _ in SENT[:2]}
    for topic, arrival_ns, data in messages:
        writer.add_message(channels[topic], arrival_ns, data, 0)
    writer.finish()
    return path


def write_rosbag2(path, storage="SQLITE3", compression=None, messages=SENT):
    writer = rosbag2.Writer(path, version=9, storage_plugin=rosbag2.StoragePlugin[storage])
    if compression:
        writer.set_compression(rosbag2.CompressionMode[compression], rosbag2.CompressionFormat.ZSTD)
    with writer:
        topics = {
            t: writer.add_connection(t, RAW_IMAGE, typestore=typestore()) for t, *_ in SENT[:2]
        }
        for topic, arrival_ns, data in messages:
            writer.write(topics[topic], arrival_ns, data)
    return next(file for file in path.iterdir() if file.name != "metadata.yaml")


def write_rosbag1(path, compression=None, messages=SENT):
    store = get_typestore(Stores.ROS1_NOETIC)
    writer = rosbag1.Writer(path.with_suffix(".bag"))
    writer.chunk_threshold = 10_000
    if compression:
        writer.set_compression(rosbag1.Writer.CompressionFormat[compression])
    with writer:
        topics = {t: writer.add_connection(t, RAW_IMAGE, typestore=store) for t, *_ in SENT[:2]}
        for topic, arrival_ns, data in messages:
            writer.write(topics[topic], arrival_ns, typestore().cdr_to_ros1(data, RAW_IMAGE))
    return writer.path


def mcap_with(**options):
    return lambda path, **more: write_mcap(path / "a.mcap", **options, **more)


WRITERS = {
    "mcap": mcap_with(compression=CompressionType.NONE),
    "mcap zstd": mcap_with(compression=CompressionType.ZSTD),
    "mcap lz4": mcap_with(compression=CompressionType.LZ4),
    "mcap unchunked": mcap_with(use_chunking=False, use_statistics=False),
    "sqlite": write_rosbag2,
    "ros1": write_rosbag1,
    "ros1 lz4": lambda path, **more: write_rosbag1(path, "LZ4", **more),
    "ros1 bz2": lambda path, **more: write_rosbag1(path, "BZ2", **more),
}


def read(path, topics=None):
    with Bag(path) as bag:
        return [(m.topic, m.arrival_ns, m.data) for m in bag.messages(topics)], bag.problems


@pytest.mark.parametrize("kind", WRITERS)
def test_messages_come_in_order_of_arrival_however_they_were_written(tmp_path, kind):
    file = WRITERS[kind](tmp_path / "bag", messages=SENT[1::2] + SENT[::2])
    file = file.rename(tmp_path / f"flug ü #1?{file.suffix}")
    assert is_bag(file)
    assert read(file) == (SENT, [])
    assert read(file, ["/camera1", "/absent"]) == (SENT[1::2], [])
    with Bag(file) as bag:
        assert {(t.name, t.type, t.count) for t in bag.topics.values()} == {
            ("/camera0", RAW_IMAGE, 20),
            ("/camera1", RAW_IMAGE, 20),
        }
        np.testing.assert_array_equal(decode_image(next(bag.messages()).message), NOISE[0])


@pytest.mark.parametrize("metadata", [True, False])
@pytest.mark.parametrize("compression", ["FILE", "MESSAGE"])
@pytest.mark.parametrize("storage", ["SQLITE3", "MCAP"])
def test_compressed_bags(tmp_path, storage, compression, metadata):
    folder = write_rosbag2(tmp_path / "bag", storage, compression).parent
    if not metadata:
        (folder / "metadata.yaml").unlink()
    before = sorted(folder.iterdir())
    assert read(folder) == (SENT, [])
    assert sorted(folder.iterdir()) == before


def test_a_file_beside_its_compressed_self_is_read_once(tmp_path):
    file = write_mcap(tmp_path / "a.mcap")
    (tmp_path / "a.mcap.zstd").write_bytes(zstandard.compress(file.read_bytes()))
    assert read(tmp_path) == (SENT, [])


def test_split_files_follow_their_numbers_where_times_tie(tmp_path):
    tied = [(topic, 5, data) for topic, _, data in SENT[:12]]
    for index, message in enumerate(tied):
        write_mcap(tmp_path / f"bag_{index}.mcap", [message])
    assert read(tmp_path) == (tied, [])


def test_missing_and_empty_files_are_named_and_no_listed_path_is_followed(tmp_path):
    write_mcap(tmp_path / "outside.mcap")
    folder = write_mcap(tmp_path / "bag/bag_0.mcap", SENT[:5]).parent
    (folder / "bag_1.mcap").touch()
    listed = {"relative_file_paths": ["bag/bag_0.mcap", "bag_1.mcap", "../outside.mcap"]}
    (folder / "metadata.yaml").write_text(yaml.dump({"rosbag2_bagfile_information": listed}))
    messages, (missing, empty) = read(folder / "metadata.yaml")
    assert messages == SENT[:5]
    assert "outside.mcap is in metadata.yaml, but is missing" in missing
    assert "bag_1.mcap cannot be read" in empty


@pytest.mark.parametrize("text", ["", "rosbag2_bagfile_information: [", "- 1", "\0\0\0"])
def test_damaged_metadata_costs_nothing(tmp_path, text):
    write_mcap(tmp_path / "a.mcap")
    (tmp_path / "metadata.yaml").write_text(text)
    messages, (problem,) = read(tmp_path)
    assert messages == SENT
    assert "metadata.yaml is damaged" in problem


@pytest.mark.parametrize("share", [0.5, 0.63, 0.8])
@pytest.mark.parametrize("kind", WRITERS)
def test_a_file_cut_short_keeps_what_came_before_the_cut(tmp_path, kind, share):
    file = WRITERS[kind](tmp_path / "bag")
    left = file.read_bytes()[: int(file.stat().st_size * share)]
    file.write_bytes(left)
    messages, problems = read(file)
    assert messages == SENT[: len(messages)]
    assert "cut short" in " ".join(problems)
    if kind in ("mcap", "mcap unchunked", "ros1"):
        assert len(messages) == sum(image.tobytes() in left for image in NOISE)
    else:
        assert len(messages) >= share * len(SENT) - 8


@pytest.mark.parametrize("share", [0.1, 0.5, 0.9])
def test_sqlite_rows_are_found_although_the_pages_that_lead_to_them_are_gone(tmp_path, share):
    random = np.random.default_rng(0)
    sizes = random.choice([30, 3000, 4080, 20_000], 1200)
    sent = [("/camera0", ns, b"\0" + random.bytes(size)) for ns, size in enumerate(sizes)]
    file = write_rosbag2(tmp_path / "bag", messages=sent)
    file.write_bytes(file.read_bytes()[: int(file.stat().st_size * share)])
    messages, (problem,) = read(file)
    assert messages == sent[: len(messages)]
    assert len(messages) / len(sent) == pytest.approx(share, abs=0.03)
    assert "cut short" in problem


def test_zeros_left_by_a_power_cut_are_not_taken_for_pixels(tmp_path):
    file = WRITERS["mcap"](tmp_path)
    data = file.read_bytes()
    cut = data.index(NOISE[22].tobytes()) + 100
    file.write_bytes(data[:cut] + bytes(50_000))
    messages, problems = read(file)
    assert messages == SENT[:20]
    assert "checksum" in " ".join(problems)


def test_nor_are_those_in_a_chunk_that_is_too_short_to_be_checked(tmp_path):
    file = WRITERS["mcap"](tmp_path)
    data = file.read_bytes()
    cut = data.index(NOISE[21].tobytes()) + 100
    file.write_bytes(data[:cut] + bytes(NOISE[21].nbytes))
    assert read(file)[0] == SENT[:21]


@pytest.mark.parametrize("kind", ["mcap", "mcap zstd", "ros1 bz2", "sqlite"])
def test_damage_in_the_middle_costs_only_the_messages_there(tmp_path, kind):
    file = WRITERS[kind](tmp_path / "bag")
    data = bytearray(file.read_bytes())
    start = len(data) // 2 // 4096 * 4096
    data[start : start + 64] = b"\x55" * 64
    file.write_bytes(data)
    messages, problems = read(file)
    assert set(messages) < set(SENT)
    assert len(messages) >= len(SENT) - 4
    assert problems


@pytest.fixture(scope="module", params=["mcap", "mcap unchunked", "mcap lz4", "sqlite", "ros1"])
def small_file(request, tmp_path_factory):
    tiny = [(topic, ns, serialise_image(0, "", NOISE[0, :2, :2])) for topic, ns, _ in SENT[:6]]
    file = WRITERS[request.param](tmp_path_factory.mktemp("fuzz") / "bag", messages=tiny)
    return file, file.read_bytes()


@given(st.randoms(use_true_random=True))
def test_any_damage_is_survived_or_refused(small_file, random):
    file, data = small_file
    damaged = bytearray(data)
    for _ in range(6):
        damaged[random.randrange(len(damaged))] = random.choice([0, 255, random.randrange(256)])
    file.write_bytes(damaged[: random.choice([None, random.randrange(len(data))])])
    try:
        messages, _ = read(file)
    except SourceError:
        return
    assert len(messages) <= 6


def test_jumbled_times_do_not_bring_a_whole_bag_into_memory(tmp_path, monkeypatch):
    monkeypatch.setattr("uav_domain_experts.sources.bags.MAX_HELD_BYTES", 20_000)
    jumbled = [(topic, ns * (ns % 2), data) for topic, ns, data in SENT]
    messages, problems = read(write_mcap(tmp_path / "a.mcap", jumbled))
    assert sorted(messages) == sorted(jumbled)
    assert "too jumbled" in problems[0]


def test_a_file_is_unpacked_only_up_to_the_limit(tmp_path, monkeypatch):
    monkeypatch.setattr("uav_domain_experts.sources.storage.compression.MAX_RECORD_BYTES", 0)
    (tmp_path / "a.db3.zstd").write_bytes(zstandard.compress(bytes(2**24)))
    with pytest.raises(SourceError, match="unpacks to more than the limit"):
        read(tmp_path / "a.db3.zstd")


def test_rows_still_in_the_write_ahead_log_are_read_and_nothing_is_written(tmp_path):
    file = write_rosbag2(tmp_path / "live", messages=SENT[:10])
    database = sqlite3.connect(file, isolation_level=None)
    database.execute("PRAGMA journal_mode = WAL")
    database.execute("INSERT INTO messages VALUES (NULL, 1, ?, ?)", SENT[10][1:])
    crashed = shutil.copytree(file.parent, tmp_path / "crashed", ignore=lambda *_: ["live.db3-shm"])
    database.close()
    before = {path: path.read_bytes() for path in crashed.iterdir()}
    assert read(crashed) == (SENT[:11], [])
    assert {path: path.read_bytes() for path in crashed.iterdir()} == before


@pytest.mark.parametrize("layout", [Stores.ROS2_HUMBLE, Stores.ROS2_JAZZY])
def test_a_bag_without_definitions_is_read_with_ours(tmp_path, layout):
    types = typestore(layout).types
    header = types["std_msgs/msg/Header"](types["builtin_interfaces/msg/Time"](1, 2), "x")
    variance = [0.0] * (layout is Stores.ROS2_JAZZY)
    sent = [
        types["sensor_msgs/msg/Range"](header, 1, 0.0, 0.0, 100.0, 42.0, *variance),
        types["mavros_msgs/msg/Altitude"](header, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0),
    ]
    database = sqlite3.connect(tmp_path / "humble_0.db3", isolation_level=None)
    database.execute("CREATE TABLE topics(id INTEGER PRIMARY KEY, name, type)")
    database.execute("CREATE TABLE messages(id INTEGER PRIMARY KEY, topic_id, timestamp, data)")
    for key, message in enumerate(sent, 1):
        data = bytes(typestore(layout).serialize_cdr(message, message.__msgtype__))
        database.execute("INSERT INTO topics VALUES (?, ?, ?)", (key, key, message.__msgtype__))
        database.execute("INSERT INTO messages VALUES (?, ?, ?, ?)", (key, key, key, data))
    database.close()
    with Bag(tmp_path) as bag:
        assert [astuple(message.message) for message in bag.messages()] == [*map(astuple, sent)]


def test_ros1_messages_get_their_ros2_field_names(tmp_path):
    store = get_typestore(Stores.ROS1_NOETIC)
    types = store.types
    header = types["std_msgs/msg/Header"](7, types["builtin_interfaces/msg/Time"](1, 2), "x")
    k = np.array([500.0, 0, 320, 0, 500, 256, 0, 0, 1])
    roi = types["sensor_msgs/msg/RegionOfInterest"](0, 0, 0, 0, False)
    sent = [
        types["sensor_msgs/msg/CameraInfo"](
            header, 512, 640, "", k[:5], k, k, np.ones(12), 0, 0, roi
        ),
        types["sensor_msgs/msg/Range"](header, 1, 0.0, 0.0, 100.0, 42.0),
    ]
    with rosbag1.Writer(tmp_path / "old.bag") as writer:
        for key, message in enumerate(sent):
            topic = writer.add_connection(f"/t{key}", message.__msgtype__, typestore=store)
            writer.write(topic, key, store.serialize_ros1(message, message.__msgtype__))
    with Bag(tmp_path / "old.bag") as bag:
        info, distance = (message.message for message in bag.messages())
    assert (read_camera(info).focal_px, distance.range) == (500, 42)


def test_what_is_not_a_bag_is_refused_with_its_cause(tmp_path):
    with pytest.raises(SourceError, match="does not exist"):
        Bag(tmp_path / "absent")
    with pytest.raises(SourceError, match="is not a bag"):
        Bag(tmp_path)
    (tmp_path / "a.mcap").write_text("hello")
    with pytest.raises(SourceError, match="expected MCAP, SQLite or a ROS 1 bag, found b'hello'"):
        Bag(tmp_path)


def stored_in(folder):
    for file in folder.glob("*.mcap"):
        with file.open("rb") as stream:
            for _, channel, message in NonSeekingReader(stream).iter_messages():
                yield channel.topic, message.log_time, message.data
    for file in folder.glob("*.db3"):
        database = sqlite3.connect(f"{file.as_uri()}?immutable=1", uri=True)
        yield from database.execute(
            "SELECT name, timestamp, data FROM messages JOIN topics ON topic_id = topics.id"
        )
        database.close()


def test_bags_of_the_real_rosbag2_are_read_whole(shared_data):
    folders = [path.parent for path in sorted((shared_data / "rosbags").rglob("metadata.yaml"))]
    assert len(folders) >= 12
    for folder in folders:
        before = {path: path.stat().st_mtime_ns for path in folder.iterdir()}
        messages, problems = read(folder)
        assert (sorted(messages), problems) == (sorted(stored_in(folder)), [])
        assert messages == sorted(messages, key=lambda message: message[1])
        assert {path: path.stat().st_mtime_ns for path in folder.iterdir()} == before
