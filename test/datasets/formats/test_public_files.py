"""Against real files, with expected values read from them by other means."""

import json
from collections import Counter

import pytest
from support.datasets import imported

from uav_domain_experts.core.errors import UavExpertsError
from uav_domain_experts.core.flight import FlightState
from uav_domain_experts.datasets.dedupe import duplication_rate
from uav_domain_experts.datasets.holding_out import SplitOptions, split_dataset


def named(dataset, name):
    (record,) = (record for record in dataset.records if record.name == name)
    return record


def class_counts(records):
    return Counter(class_id for record in records for class_id in record.labels.class_ids.tolist())


@pytest.fixture(scope="module")
def hit_uav(shared_data, tmp_path_factory):
    return imported(shared_data / "hit-uav", tmp_path_factory.mktemp("hit") / "d")[0]


def test_hit_uav(hit_uav, shared_data):
    assert hit_uav.class_names == ("person", "car", "bicycle", "other_vehicle")
    assert hit_uav.category_ids == (0, 1, 2, 3)
    assert Counter(record.split for record in hit_uav.records) == {"train": 2029, "val": 290}
    assert class_counts(hit_uav.in_split("val")) == {0: 1168, 1: 719, 2: 554, 3: 12, -1: 7}
    record = named(hit_uav, "1_130_90_0_04077.jpg")
    assert (record.id, record.flight, record.day) == (0, "2021-01-16-night-130m", "2021-01-16")
    assert (record.state, record.camera) == (FlightState(130, 90, True), None)
    assert record.labels.xyxy[0].tolist() == [264, 319, 274, 331]
    original = shared_data / "hit-uav" / "normal_json" / "train" / record.name
    assert hit_uav.image_path(record).read_bytes() == original.read_bytes()


def test_hit_uavs_own_split_has_92_near_duplicates(hit_uav):
    report = split_dataset(hit_uav, SplitOptions(check=True))
    assert report.near_duplicates == 92
    assert {(each.split, each.twin_split) for each in report.crossings} == {("val", "train")}


def test_one_file_of_hit_uav_finds_its_images(shared_data, tmp_path):
    source = shared_data / "hit-uav" / "normal_json" / "annotations" / "val.json"
    _, report = imported(source, tmp_path / "d")
    assert (report.format, report.frames, report.without_image) == ("hit-uav", 290, 0)


def test_sea_drones_see(shared_data, tmp_path):
    dataset, report = imported(shared_data / "seadronessee", tmp_path / "d")
    assert (report.format, report.frames, report.without_image) == ("seadronessee", 1547, 1523)
    assert (dataset.class_names[0], dataset.category_ids) == ("swimmer", (1, 2, 3, 4, 5))
    assert class_counts(dataset.records) == {0: 6206, 1: 2214, 2: 320, 3: 330, 4: 560}
    path = shared_data / "seadronessee" / "annotations" / "instances_val.json"
    for image in json.loads(path.read_text())["images"]:
        meta, state = image["meta"] or {}, dataset.by_id[image["id"]].state
        assert state.altitude_m == meta.get("height_above_takeoff(meter)", meta.get("altitude"))
        assert state.pitch_deg == meta.get("gimbal_pitch(degrees)", meta.get("gimbal_pitch"))
        assert state.velocity_north_mps == meta.get("xspeed(m/s)")
    video = dataset.by_id[3464]
    assert (video.flight, video.day, video.split) == ("mavic-DJI_0032", "2020-08-25", "val")
    assert (video.state.utc_ns, video.state.night) == (1_598_357_962 * 10**9, False)
    assert (video.state.heading_deg, video.state.altitude_reference) == (99.3, "home")
    assert dataset.by_id[113].state.latitude_deg == pytest.approx(47.67315)
    assert dataset.by_id[460].state.longitude_deg == pytest.approx(7.160988)
    assert dataset.by_id[113].flight != dataset.by_id[460].flight


def test_a_results_file_is_not_taken_for_labels(shared_data, tmp_path):
    with pytest.raises(UavExpertsError, match="no format that is recognised"):
        imported(shared_data / "seadronessee" / "detections", tmp_path / "d")


def test_visdrone(shared_data, tmp_path):
    dataset, report = imported(shared_data / "visdrone", tmp_path / "d")
    assert (dataset.protocol, report.frames, report.without_image) == ("visdrone", 548, 538)
    counts = class_counts(dataset.in_split("val"))
    assert (counts[-1], counts[0], counts[3], counts[10]) == (1378, 8844, 14064, 32)
    assert report.objects == 38759
    record = named(dataset, "0000021_00800_d_0000003.jpg")
    assert (record.flight, record.width, record.image) == ("0000021", None, None)
    assert record.labels.xyxy[2].tolist() == [691, 209, 727, 232]
    assert dataset.class_names[record.labels.class_ids[2]] == "tricycle"
    assert named(dataset, "0000001_02999_d_0000005.jpg").width == 1920


def test_uavdt(shared_data, tmp_path):
    dataset, report = imported(shared_data / "uavdt", tmp_path / "d")
    folder = shared_data / "uavdt" / "GT"
    rows = [(p.name, line) for p in folder.glob("*_whole.txt") for line in p.read_text().split()]
    regions = sum(len(path.read_text().split()) for path in folder.glob("*_ignore.txt"))
    assert (dataset.protocol, report.objects) == ("uavdt", len(rows))
    assert class_counts(dataset.records)[-1] == regions
    labels = named(dataset, "M0207_img000161.jpg").labels
    assert (labels.xyxy[0].tolist(), labels.identities[0]) == ([0, 243, 38, 284], 1)
    assert (labels.attributes["out_of_view"][0], labels.attributes["occlusion"][0]) == (2, 1)
    individuals = {(name, line.split(",")[1]) for name, line in rows}
    expected = 100 * len(rows) / len(individuals) / report.frames
    assert duplication_rate(dataset.records) == pytest.approx(expected)


def test_labelme(shared_data, tmp_path):
    dataset, report = imported(shared_data / "labelme", tmp_path / "d")
    assert (report.format, report.frames, report.without_image) == ("labelme", 4, 0)
    people = named(dataset, "2011_000003.jpg").labels
    assert people.xyxy.round().tolist() == [[191, 107, 313, 329], [365, 83, 500, 333]]
    assert named(dataset, "primitives.jpg").labels.xyxy.round().tolist() == [
        [32, 35, 132, 135],
        [144, 33, 246, 135],
        [391, 33, 542, 135],
        [45, 318, 198, 406],
        [417, 305, 516, 404],
    ]
    assert len(report.notes) == 3


def test_dji_photos(shared_data, tmp_path):
    dataset, report = imported(shared_data / "dji-photos", tmp_path / "d")
    assert (report.frames, report.with_altitude, report.with_pitch) == (2, 1, 1)
    for record in dataset.records:
        original = shared_data / "dji-photos" / record.name
        assert dataset.image_path(record).read_bytes() == original.read_bytes()


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("flight-log/flight.tlog", "not a bag, a video or photos"),
        ("dji-srt/mavic_pro.SRT", "name the video"),
        ("rosbags", "name one of those in it"),
        ("rosbags/empty_bag", "no Image or CompressedImage"),
        ("rosbags/mcap/wbag", "no Image or CompressedImage"),
        ("rosbags/sqlite3/talker", "no Image or CompressedImage"),
    ],
)
def test_files_without_frames_are_refused(shared_data, tmp_path, name, cause):
    with pytest.raises(UavExpertsError, match=cause):
        imported(shared_data / name, tmp_path / "d")
    assert not (tmp_path / "d").exists()
