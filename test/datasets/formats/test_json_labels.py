"""COCO, PeopleOnGrass and labelme."""

import base64
import copy
import io
import json

import numpy as np
import PIL.Image
import pytest
from support.datasets import field, imported, jpeg, plain, write_files

from uav_domain_experts.core.errors import DatasetError
from uav_domain_experts.sources.options import SourceOptions

COCO = {
    "images": [{"id": 1, "file_name": "a.jpg", "width": 64, "height": 48}],
    "annotations": [
        {"image_id": 1, "category_id": 7, "bbox": [1, 2, 10, 20], "area": 150},
        {"image_id": 1, "category_id": 3, "bbox": [0, 0, 5, 5], "iscrowd": 1},
    ],
    "categories": [{"id": 7, "name": "boat"}, {"id": 3, "name": "person"}],
}
META = (
    ",time(millisecond),datetime(utc),latitude,longitude,height_above_takeoff(feet),xSpeed(mph),"
    "pitch(degrees),gimbal_pitch(degrees)\n"
    "a.jpg,100,2020-08-25 12:00:00,48.5,9.05,100,10,-4,-20\n"
    "b.jpg,200,2020-08-25 12:05:00,48.5,9.05,50.5,0,3,-10\n"
    "c.jpg,100,2020-08-25 14:00:00,48.5,9.05,10,0,3,0\n"
)


def coco_with(section, **changes):
    content = copy.deepcopy(COCO)
    content[section][0].update(changes)
    return content


def load(tmp_path, files, name="d", **options):
    source = write_files(tmp_path / name / "in", files)
    return imported(source, tmp_path / name / "out", **options)


def test_coco_keeps_ids_areas_and_crowds(tmp_path):
    dataset, _ = load(
        tmp_path, {"annotations/instances_val2017.json": COCO, "val2017/a.jpg": jpeg().data}
    )
    (record,) = dataset.records
    assert (dataset.class_names, dataset.category_ids) == (("person", "boat"), (3, 7))
    assert (record.id, record.split, record.image is None) == (1, "val", False)
    assert record.labels.xyxy.tolist() == [[1, 2, 11, 22], [0, 0, 5, 5]]
    assert (record.labels.areas.tolist(), record.labels.ignore.tolist()) == ([150, 25], [0, 1])


def test_hand_edited_json_reads_like_clean(tmp_path):
    text = json.dumps(COCO, indent=4).replace("\n", "\r\n").replace('"id": 1', '"ID": "1"')
    edited = "\ufeff" + text.replace('"images"', '"Images"').replace('"bbox"', '"BBox"')
    clean, other = (load(tmp_path, {"a.json": t}, n)[0] for n, t in (("x", COCO), ("y", edited)))
    assert plain(other.records[0]) == plain(clean.records[0])


def test_where_ids_clash_the_validation_frames_keep_theirs(tmp_path):
    files = {f"{split}/_annotations.coco.json": COCO for split in ("train", "valid")}
    files |= {"train/a.jpg": jpeg(1).data, "valid/a.jpg": jpeg(2).data}
    dataset, report = load(tmp_path, files)
    assert [(record.split, record.id) for record in dataset.records] == [("train", 2), ("val", 1)]
    assert dataset.read_encoded(dataset.by_id[1]).data == jpeg(2).data
    assert "1 images have new ids" in report.notes[0]


def test_no_annotations_means_unlabelled_and_a_score_means_unchecked(tmp_path):
    bare = {key: COCO[key] for key in ("images", "categories")}
    assert load(tmp_path, {"a.json": bare}, "x")[0].records[0].labels is None
    (record,) = load(tmp_path, {"a.json": coco_with("annotations", score=0.4)}, "y")[0].records
    assert (record.labels.by_model.tolist(), record.is_checked) == ([True, False], False)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (json.dumps(COCO)[:-9], "not valid JSON.*line 1"),
        (coco_with("annotations", image_id=2), "annotations.0 is for image 2"),
        (coco_with("annotations", category_id=2), "annotations.0 has category 2"),
        (coco_with("annotations", bbox=[1, 2, -3, 4]), "negative width"),
        (coco_with("annotations", bbox=[1, 2, 3]), "annotations.0.bbox"),
        (coco_with("annotations", bbox=[1, 2, 3, float("nan")]), "finite"),
        (coco_with("categories", id=3), "two categories have the same id"),
        (coco_with("images", width=128), "is 64x48, but its labels are for 128x48"),
        (coco_with("images", meta={"altitude_m": "high"}), "image 1: altitude_m"),
        (COCO | {"images": COCO["images"] * 2}, "two images have the id 1"),
    ],
)
def test_faulty_coco_is_refused_with_the_place(tmp_path, content, cause):
    with pytest.raises(DatasetError, match=cause):
        load(tmp_path, {"a.json": content, "a.jpg": jpeg().data})


def test_two_files_for_the_same_images_are_not_both_taken(tmp_path):
    with pytest.raises(DatasetError, match=r"both label a\.jpg"):
        load(tmp_path, {"old.json": COCO, "new.json": COCO, "a.jpg": jpeg().data})


@pytest.mark.parametrize("absolute", [False, True])
def test_a_label_file_cannot_reach_an_image_outside_its_folder(tmp_path, absolute):
    write_files(tmp_path / "d", {"private.jpg": jpeg().data})
    name = str(tmp_path / "d" / "private.jpg") if absolute else "../private.jpg"
    files = {
        "a.json": coco_with("images", file_name=name),
        "b.json": {"shapes": [], "imagePath": name},
    }
    for format in ("coco", "labelme"):
        source = write_files(tmp_path / "d" / "in", files)
        assert imported(source, tmp_path / format, format=format)[1].without_image == 1
        found = imported(source, tmp_path / f"{format}2", format=format, images=tmp_path / "d")
        assert found[1].without_image == 0


def test_a_damaged_image_costs_no_labels(tmp_path):
    _, report = load(tmp_path, {"a.json": COCO, "a.jpg": jpeg().data[:-200]})
    assert (report.objects, report.without_image) == (1, 1)
    assert "cut short" in report.notes[0]


@pytest.mark.parametrize(("width", "height"), [(48, 64), (64, 48)])
def test_a_photo_on_its_side_is_stored_as_it_was_labelled(tmp_path, width, height):
    tags, file = PIL.Image.Exif(), io.BytesIO()
    tags[274] = 6
    PIL.Image.fromarray(field()).save(file, "png", exif=tags)
    content = coco_with("images", file_name="a.png", width=width, height=height)
    dataset, _ = load(tmp_path, {"a.json": content, "a.png": file.getvalue()})
    expected = np.rot90(field(), -1) if height > width else field()
    assert np.array_equal(dataset.read_image(dataset.records[0]), expected)


@pytest.mark.parametrize("meta", [{"latitude_deg": 1e308}, {"utc_ns": 10**30}])
def test_a_place_or_time_that_cannot_be_is_refused(tmp_path, meta):
    images = [{"id": 1, "file_name": "a.jpg", "meta": meta}]
    write_files(tmp_path / "in", {"a.json": {"images": images, "categories": []}})
    with pytest.raises(DatasetError, match="image 1"):
        imported(tmp_path / "in", tmp_path / "out")


def test_nan_in_meta_is_unknown(tmp_path):
    content = coco_with("images", meta={"altitude_m": float("nan"), "Pitch_Deg": 60})
    (record,) = load(tmp_path, {"a.json": content})[0].records
    assert (record.state.altitude_m, record.state.pitch_deg) == (None, 60)


def test_someone_elses_meta_csv_is_not_read_with_people_on_grass_signs(tmp_path):
    _, report = load(tmp_path, {"a.json": COCO, "meta.csv": "file,pitch_deg\na.jpg,60\n"})
    assert (report.format, report.with_pitch) == ("coco", 0)
    assert "give it as --telemetry" in report.notes[0]


def test_labels_take_their_flight_state_from_a_csv(tmp_path):
    write_files(tmp_path, {"log.csv": "file;altitude_m;pitch_deg\na.jpg;42,5;60\n"})
    source = SourceOptions(telemetry_file=tmp_path / "log.csv", focal_px=100)
    (record,) = load(tmp_path, {"a.json": COCO}, source=source)[0].records
    assert (record.state.altitude_m, record.state.pitch_deg, record.focal_px) == (42.5, 60, 100)


@pytest.mark.parametrize(
    "meta",
    [
        META,
        "\ufeff" + META.upper().replace("\n", "\r\n\r\n"),
        META.replace(",", ";").replace(".5", ",5").replace(".05", ",05"),
        "Flight log\n" + META.replace(",", "\t"),
        META.replace("_", " ").replace("height above takeoff", "Height Above Takeoff"),
    ],
)
def test_people_on_grass(tmp_path, meta):
    images = [{"id": n, "file_name": f"{name}.jpg"} for n, name in enumerate("abcd", 1)]
    files = {"instances_train.json": COCO | {"images": images}, "meta.csv": meta}
    dataset, report = load(tmp_path, files | {"images/train/a.jpg": jpeg().data})
    assert (report.format, report.without_image) == ("peopleongrass", 3)
    state = dataset.records[0].state
    assert (state.altitude_m, state.pitch_deg, state.night) == (30.48, 20, False)
    assert (state.latitude_deg, state.velocity_north_mps) == (48.5, pytest.approx(4.4704))
    flights = ["2020-08-25-1200", "2020-08-25-1200", "2020-08-25-1400", "in"]
    assert [record.flight for record in dataset.records] == flights
    assert "no row for 1 frames, such as d.jpg" in report.notes[0]


def test_a_seadronessee_position_may_be_text_or_only_a_hemisphere(tmp_path):
    for latitude, longitude, expected in (("47.5", "9.2", 47.5), ("N", "E", None)):
        meta = {"gimbal_pitch": 45, "gps_latitude": latitude, "gps_longitude": longitude}
        dataset, _ = load(tmp_path, {"a.json": coco_with("images", meta=meta)}, latitude)
        assert dataset.records[0].state.latitude_deg == expected


def test_labelme_joins_parts_and_finds_embedded_and_unlabelled_images(tmp_path):
    def shape(label, points, kind="polygon", group=None):
        return {"label": label, "points": points, "shape_type": kind, "group_id": group}

    shapes = [
        shape("car", [[0, 0], [4, 0], [4, 4]], group=1),
        shape("car", [[10, 10], [14, 10], [14, 20]], group=1),
        shape("Car", [[30, 30], [20, 20]], "rectangle", 5),
        shape("__ignore__", [[40, 40], [50, 45]], "rectangle"),
    ]
    files = {
        "a.json": {"shapes": shapes, "imagePath": "C:\\mine\\a.jpg"},
        "a.jpg": jpeg(1).data,
        "b.json": {"shapes": [], "imageData": base64.b64encode(jpeg(2).data).decode()},
        "c.jpg": jpeg(3).data,
    }
    dataset, _ = load(tmp_path, files)
    first, second, third = dataset.records
    assert dataset.class_names == ("car",)
    assert first.labels.xyxy.tolist() == [[0, 0, 14, 20], [20, 20, 30, 30], [40, 40, 50, 45]]
    assert first.labels.class_ids.tolist() == [0, 0, -1]
    assert first.labels.identities.tolist() == [-1, 5, -1]
    assert (len(second.labels), second.is_checked, third.labels) == (0, True, None)
    images = [dataset.read_encoded(record).data for record in dataset.records]
    assert images == [jpeg(seed).data for seed in (1, 2, 3)]
