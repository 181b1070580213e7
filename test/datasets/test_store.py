import json
import pickle
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest
from support.datasets import (
    CLASSES,
    FULL_STATE,
    field,
    jpeg,
    make,
    plain,
    snapshot,
    varied_records,
    write_files,
)

from uav_domain_experts.core.errors import DatasetError, SettingError
from uav_domain_experts.core.flight import FlightState
from uav_domain_experts.datasets.store import Dataset, DatasetWriter, Labels, Record
from uav_domain_experts.messages.codecs import EncodedImage

VERSION_1 = Path(__file__).with_name("version_1")


@pytest.fixture
def dataset(tmp_path):
    return make(tmp_path / "vols d'été", varied_records())


def change_text(path, old, new):
    text = path.read_text()
    assert old in text
    path.write_text(text.replace(old, new, 1))


def as_stored():
    full, *others = (replace(record, width=64, height=48) for record in varied_records())
    return [replace(full, day="2024-06-21"), *others]


def test_everything_about_a_frame_is_read_back(dataset):
    assert [plain(record) for record in dataset.records] == [plain(r) for r in as_stored()]
    assert [record.id for record in dataset.records] == [1, 2, 3]
    assert (dataset.class_names, dataset.category_ids) == (CLASSES, (1, 2))
    assert dataset.read_frame(dataset.records[0]).state == FULL_STATE


def test_a_dataset_of_format_version_1_opens():
    """Never make these files again: they stand for what users have on their disks."""
    dataset = Dataset.open(VERSION_1)
    full, empty, coarse = as_stored()
    assert [plain(r) for r in dataset.records] == [
        plain(full),
        plain(replace(coarse, split="test")),
    ]
    assert plain(dataset.by_id[2]) == plain(empty)
    assert dataset.by_id[2].duplicate_of == 1
    assert dataset.read_image(dataset.records[0]).shape == (48, 64)


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".webp", ".tiff", ".bmp"])
def test_images_are_kept_byte_for_byte(tmp_path, suffix):
    data = cv2.imencode(suffix, field())[1].tobytes()
    dataset = make(tmp_path / "d", [(Record(), EncodedImage.from_bytes(data))])
    (record,) = dataset.records
    assert dataset.image_path(record).read_bytes() == data
    assert record.image.endswith(suffix)
    assert dataset.read_image(record).shape[:2] == (record.height, record.width) == (48, 64)


def test_sixteen_bits_survive(tmp_path):
    image = field().astype(np.uint16) + 7000
    dataset = make(tmp_path / "d", [(Record(), image)])
    assert np.array_equal(dataset.read_image(dataset.records[0]), image)


def test_appending_joins_classes_by_name_and_keeps_ids_apart(dataset):
    labels = Labels.of([[0, 0, 1, 1]] * 3, [0, 1, -1])
    with DatasetWriter(dataset.root, ["boat", "person"]) as writer:
        writer.add(Record(id=2, name="full.jpg", flight="morning", labels=labels), jpeg(9))
        writer.add(Record(id=50))
    after = Dataset.open(dataset.root)
    assert (after.class_names, after.category_ids) == ((*CLASSES, "boat"), (1, 2, 3))
    assert [record.id for record in after.records] == [1, 2, 3, 4, 50]
    assert after.by_id[4].labels.class_ids.tolist() == [2, 0, -1]
    assert after.read_encoded(after.by_id[1]).data == jpeg(0).data


def test_numpy_numbers_are_stored_and_nan_is_unknown(tmp_path):
    state = FlightState(np.float32(12.5), float("nan"), np.bool_(True))
    dataset = make(tmp_path / "d", [Record(state=state, stamp_ns=np.int64(3))])
    assert dataset.records[0].state == FlightState(12.5, None, True)


@pytest.mark.parametrize(
    ("labels", "cause"),
    [
        (Labels.of([[5, 5, 1, 9]], [0]), "ends before it starts"),
        (Labels.of([[0, 0, np.nan, 9]], [0]), "xyxy"),
        (Labels.of([[0, 0, 9, 9]], [2]), "class id 2"),
    ],
)
def test_what_could_not_be_read_back_is_never_written(dataset, labels, cause):
    with DatasetWriter(dataset.root, CLASSES) as writer, pytest.raises(DatasetError, match=cause):
        writer.add(Record(labels=labels), jpeg())
    assert len(Dataset.open(dataset.root).records) == 3


def test_names_cannot_place_an_image_outside(tmp_path):
    dataset = make(tmp_path / "d", [Record(name="../../x.jpg", flight="../..")])
    assert dataset.records[0].flight == "../.."
    assert [path.name for path in tmp_path.iterdir()] == ["d"]
    assert dataset.image_path(dataset.records[0]).is_file()


def test_a_folder_with_other_things_in_it_is_not_taken_over(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(SettingError, match="already exists"):
        DatasetWriter(tmp_path)


def test_there_is_one_writer_at_a_time(dataset):
    with DatasetWriter(dataset.root):
        assert len(Dataset.open(dataset.root).records) == 3
        with pytest.raises(DatasetError, match="another program"):
            DatasetWriter(dataset.root)
        with pytest.raises(DatasetError, match="another program"):
            dataset.edit("split", [])


@pytest.mark.parametrize(
    ("name", "old", "new", "cause"),
    [
        ("dataset.json", '"version": 1', '"version": 2, "new": 1', "version 2.*upgrade"),
        ("dataset.json", '"version": 1,', "", "no format version"),
        ("dataset.json", "{", "", "dataset.json is damaged"),
        ("dataset.json", '"car"', '"person"', "name and a category id of its own"),
        ("dataset.json", '"frames": 3', '"frames": 4', "cut short: it has 3 frames"),
        ("frames.jsonl", '"id":2,', '"id":1,', "line 2: id 1 is used twice"),
        ("frames.jsonl", '"id":2,', '"id":2', "line 2: Invalid JSON"),
        ("frames.jsonl", '"id":3,', "\0\0\0", "line 3"),
        ("frames.jsonl", '"altitude_m":30.0', '"altitude":30.0', "line 1: state.altitude"),
        ("frames.jsonl", '"altitude_m":30.0', '"altitude_m":NaN', "line 1: state.altitude_m"),
        ("frames.jsonl", '"split":"val"', '"split":"dev"', "line 2: split"),
        ("frames.jsonl", '"class_ids":[1]', '"class_ids":[1,1]', "line 3: 1 boxes"),
        ("frames.jsonl", '"image":"images', '"image":"../images', "leaves the dataset's folder"),
        ("frames.jsonl", '"image":"images', '"image":"/images', "leaves the dataset's folder"),
    ],
)
def test_a_damaged_or_newer_dataset_is_refused_with_its_cause(dataset, name, old, new, cause):
    change_text(dataset.root / name, old, new)
    before = snapshot(dataset.root)
    for use in (Dataset.open, DatasetWriter):
        with pytest.raises(DatasetError, match=cause):
            use(dataset.root)
    assert snapshot(dataset.root) == before


@pytest.mark.parametrize("name", ["dataset.json", "frames.jsonl", "edits", "edits/00001-a.jsonl"])
def test_no_file_of_a_dataset_may_be_a_link_out_of_it(dataset, tmp_path, name):
    write_files(dataset.root, {"edits/00001-a.jsonl": ""})
    (dataset.root / name).symlink_to((dataset.root / name).rename(tmp_path / "theirs"))
    with pytest.raises(DatasetError, match="link out of"):
        Dataset.open(dataset.root)


def test_a_line_too_long_to_read_back_is_never_written(dataset, monkeypatch):
    monkeypatch.setattr("uav_domain_experts.datasets.schema.MAX_LINE_BYTES", 2000)
    crowd = Labels.of([[1, 2, 3, 4]] * 200, [0] * 200)
    with DatasetWriter(dataset.root, CLASSES) as writer, pytest.raises(DatasetError, match="limit"):
        writer.add(Record(labels=crowd))
    with pytest.raises(DatasetError, match="limit"):
        dataset.edit("labels", [replace(dataset.records[0], labels=crowd)])
    assert len(Dataset.open(dataset.root).records) == 3


def test_missing_parts_are_named(dataset, tmp_path):
    with pytest.raises(DatasetError, match="no such folder"):
        Dataset.open(tmp_path / "nowhere")
    path = dataset.image_path(dataset.records[0])
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(DatasetError, match=r"full\.jpg is damaged"):
        dataset.read_image(dataset.records[0])
    (dataset.root / "frames.jsonl").unlink()
    for use in (Dataset.open, DatasetWriter):
        with pytest.raises(DatasetError, match=r"frames\.jsonl is missing"):
            use(dataset.root)


def test_a_link_out_of_the_folder_is_not_followed(dataset, tmp_path):
    path = dataset.image_path(dataset.records[0])
    path.symlink_to(path.rename(tmp_path / "outside.jpg"))
    with pytest.raises(DatasetError, match="lies outside"):
        dataset.read_image(dataset.records[0])


def test_files_saved_by_an_editor_read_the_same_and_can_be_appended_to(dataset):
    for name in ("dataset.json", "frames.jsonl"):
        path = dataset.root / name
        path.write_text(path.read_text().strip().replace("\n", "\r\n\r\n"), "utf-8-sig")
    with DatasetWriter(dataset.root) as writer:
        writer.add(Record())
    records = Dataset.open(dataset.root).records
    assert [plain(record) for record in records[:-1]] == [plain(r) for r in dataset.records]


def test_an_edit_is_one_new_file_and_deleting_it_undoes_it(dataset):
    before = snapshot(dataset.root)
    first, second, third = dataset.records
    changed = [replace(first, split=None), replace(second, labels=None, duplicate_of=1), third]
    edited = dataset.edit("try", changed)
    (path,) = snapshot(dataset.root).keys() - before.keys()
    assert before.items() < snapshot(dataset.root).items()
    assert [json.loads(line) for line in (dataset.root / path).read_text().splitlines()] == [
        {"id": 1, "split": None},
        {"id": 2, "labels": None, "duplicate_of": 1},
    ]
    for found in (edited, Dataset.open(dataset.root)):
        assert [plain(record) for record in found.all_records] == [plain(r) for r in changed]
        assert [record.id for record in found.records] == [1, 3]
    (dataset.root / path).unlink()
    assert len(Dataset.open(dataset.root).records) == 3


def test_a_missing_split_is_named(dataset):
    assert [record.id for record in dataset.in_split("VAL")] == [2, 3]
    with pytest.raises(DatasetError, match="it has train, val"):
        dataset.in_split("test")


def test_a_dataset_can_be_sent_to_a_worker_process(dataset):
    copy = pickle.loads(pickle.dumps(dataset))
    assert [plain(record) for record in copy.records] == [plain(r) for r in dataset.records]


def test_the_store_needs_only_numpy_opencv_and_pydantic():
    script = "import sys, uav_domain_experts.datasets.store; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert "pydantic" in loaded
    assert not {"PIL", "rosbags", "yaml", "scipy", "onnxruntime", "rich", "astral"} & set(loaded)
