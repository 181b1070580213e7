import json
from dataclasses import asdict, fields, replace

import numpy as np
import pytest
import yaml
from pycocotools.coco import COCO
from support.datasets import (
    CLASSES,
    FULL_STATE,
    imported,
    make,
    plain,
    plain_labels,
    varied_records,
)

from uav_domain_experts.core.domains import Axis
from uav_domain_experts.core.errors import DatasetError, SettingError
from uav_domain_experts.core.flight import FlightState
from uav_domain_experts.datasets.exporting import ExportOptions, export_dataset
from uav_domain_experts.datasets.store import Labels, Record

DRAFT = Labels.of([[1, 1, 9, 9]], [0], by_model=[True], checked=[False], scores=[0.5], draft=True)


@pytest.fixture
def dataset(tmp_path):
    return make(tmp_path / "d", varied_records())


def there_and_back(dataset, format, **options):
    folder = dataset.root.with_name(format)
    export_dataset(dataset, folder, format, ExportOptions(**options))
    copy, report = imported(folder, folder.with_name("copy"))
    assert report.format == format
    by_name = {record.name: record for record in copy.records}
    return copy, [(r, by_name[r.name]) for r in dataset.records if r.name in by_name]


@pytest.mark.parametrize("format", ["coco", "labelme"])
def test_nothing_is_lost_there_and_back(tmp_path, format):
    more = [Record(name="draft.jpg", labels=DRAFT), Record(name="unlabelled.jpg")]
    dataset = make(tmp_path / "d", [*varied_records(), *more])
    copy, pairs = there_and_back(dataset, format, unchecked=True)
    assert len(pairs) == 5
    assert copy.class_names == CLASSES
    for record, twin in pairs:
        if format == "labelme" and record.labels is None:
            record = replace(record, labels=Labels.of(draft=True))
        assert plain(twin) == plain(record)
        assert copy.read_encoded(twin).data == dataset.read_encoded(record).data


def test_coco_has_meta_and_regions_that_its_own_tools_honour(dataset, tmp_path):
    export_dataset(dataset, tmp_path / "out", "coco")
    coco = COCO(tmp_path / "out" / "annotations.json")
    assert coco.imgs[1]["meta"] == asdict(FULL_STATE)
    assert coco.imgs[3]["meta"] == dict.fromkeys(field.name for field in fields(FlightState))
    assert (tmp_path / "out" / "images" / coco.imgs[1]["file_name"]).is_file()
    crowds = coco.loadAnns(coco.getAnnIds(imgIds=1, iscrowd=True))
    assert [(each["category_id"], each["bbox"]) for each in crowds] == [
        (1, [0, 30, 20, 18]),
        (2, [0, 30, 20, 18]),
        (1, [40, 0, 20, 10]),
    ]


def test_people_on_grass_is_in_feet_with_the_pitch_negative(dataset, tmp_path):
    _, pairs = there_and_back(dataset, "peopleongrass")
    assert "98.425197," in (text := (tmp_path / "peopleongrass" / "meta.csv").read_text())
    assert ",-70.0," in text
    (full, twin), (night, other), _ = pairs
    assert asdict(twin.state) == pytest.approx(asdict(full.state), abs=1e-6)
    assert (twin.state.altitude_m, twin.state.pitch_deg) == (30, 70)
    assert other.state == replace(night.state, altitude_reference="home")
    for record, twin in pairs:
        assert (twin.split, twin.flight, twin.image is None) == (record.split, record.flight, False)
        assert plain_labels(twin.labels) == plain_labels(record.labels)


@pytest.mark.parametrize("format", ["yolo", "cvat"])
def test_boxes_survive_the_formats_that_hold_little_else(dataset, format):
    copy, pairs = there_and_back(dataset, format)
    assert (copy.class_names, len(pairs)) == (CLASSES, 3)
    for record, twin in pairs:
        kept = record.labels.select(~record.labels.ignore) if format == "yolo" else record.labels
        assert twin.labels.xyxy == pytest.approx(kept.xyxy)
        assert np.array_equal(twin.labels.class_ids, kept.class_ids)
        assert np.array_equal(twin.labels.ignore, kept.ignore)
        assert twin.split == (record.split if format == "yolo" else None)
        assert twin.is_checked


def test_yolo_by_domain_takes_labels_where_there_are_no_numbers(dataset, tmp_path):
    out = tmp_path / "out"
    export_dataset(dataset, out, "yolo", ExportOptions(axes=[Axis.parse("altitude")]))
    listed = json.loads((out / "domains.json").read_text())
    assert [(d["name"], d["frames"]) for d in listed] == [("30-80m", 2), ("from80m", 1)]
    assert listed[0]["altitude_m"] == {"low": 30, "high": 80}
    assert yaml.safe_load((out / "30-80m" / "data.yaml").read_text()) == {
        "train": "images/train",
        "val": "images/val",
        "names": {0: "person", 1: "car"},
    }
    assert (out / "30-80m" / "labels" / "val" / "coarse.txt").read_text().startswith("1 0.15625")


def test_trainers_get_no_unchecked_box_and_no_frame_of_unknown_split_unless_asked(tmp_path):
    more = [Record(split="train", labels=DRAFT), Record(split="train"), Record(labels=Labels.of())]
    dataset = make(tmp_path / "d", [*varied_records(), *more])
    assert export_dataset(dataset, tmp_path / "a", "yolo").frames == 3
    assert (
        export_dataset(dataset, tmp_path / "b", "yolo", ExportOptions(unchecked=True)).frames == 4
    )
    assert export_dataset(dataset, tmp_path / "c", "coco").frames == 6
    assert not COCO(tmp_path / "c" / "annotations.json").getAnnIds(imgIds=4)
    only = ExportOptions(labelled_only=True)
    assert export_dataset(dataset, tmp_path / "e", "coco", only).frames == 4


@pytest.mark.parametrize("format", ["coco", "peopleongrass", "yolo", "labelme", "cvat"])
def test_frames_that_share_a_name_do_not_overwrite_each_other(tmp_path, format):
    names = ("a.jpg", "A.JPG", "a.png", "../a.jpg", "=SUM(1).jpg")
    dataset = make(tmp_path / "d", [Record(name=name, labels=Labels.of()) for name in names])
    copy, _ = there_and_back(dataset, format)
    images = [{each.read_encoded(r).data for r in each.records} for each in (dataset, copy)]
    assert images[0] == images[1]
    assert not any(record.name.startswith("=") for record in copy.records)


def test_a_failed_export_leaves_nothing_and_nothing_is_overwritten(dataset, tmp_path):
    with pytest.raises(SettingError, match="already exists"):
        export_dataset(dataset, dataset.root, "coco")
    dataset.image_path(dataset.records[-1]).unlink()
    with pytest.raises(DatasetError, match="cannot read"):
        export_dataset(dataset, tmp_path / "out", "coco")
    assert [path.name for path in tmp_path.iterdir()] == ["d"]
