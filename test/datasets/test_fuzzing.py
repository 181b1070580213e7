"""A damaged file is refused with one of our errors, or gives a dataset that can be used."""

import os
import shutil
import zipfile
from contextlib import suppress
from dataclasses import replace

import pytest
from PIL.ExifTags import GPS, Base
from support.datasets import field, jpeg, make, varied_records, write_files
from support.fuzzing import damaged_in_turn
from support.recordings import write_photo, write_video

from uav_domain_experts.core.errors import UavExpertsError
from uav_domain_experts.datasets.exporting import export_dataset
from uav_domain_experts.datasets.importing import ImportOptions, import_dataset
from uav_domain_experts.datasets.stats import dataset_stats
from uav_domain_experts.datasets.store import Dataset

ROUNDS = int(os.environ.get("FUZZ_ROUNDS", 25))
IMAGE = jpeg().data
CSV = (
    "file,time_s,utc,altitude_m,gimbal_pitch,gimbal_yaw,lat,lon,night,focal_px\n"
    "a.jpg,0.0,2024-06-21T12:00:00Z,60.5,-45,10,47.5,9.25,no,800\n"
    "b.jpg,0.2,2024-06-21T12:00:01Z,61.5,-50,12,47.5,9.25,,800\n"
)
SRT = (
    "1\n00:00:00,000 --> 00:00:00,200\n2024-06-21 12:00:00.000 [focal_len: 24.00] "
    "[latitude: 47.5] [longitude: 9.25] [rel_alt: 60.5] [gb_yaw: 10.0 gb_pitch: -45.0]\n\n"
)


def coco(**image):
    return {
        "images": [{"id": 1, "file_name": "a.jpg", **image}],
        "annotations": [{"image_id": 1, "category_id": 1, "bbox": [1, 2, 3, 4]}],
        "categories": [{"id": 1, "name": "person"}],
    }


WRITTEN_BY_HAND = {
    "hit-uav": {"a.json": coco(file_name="0_60_30_0_01609.jpg", date_captured="20210115")},
    "seadronessee": {
        "a.json": coco(
            date_time="2020-08-27T12:18:35",
            source={"drone": "mavic"},
            meta={"altitude": 9.5, "gimbal_pitch": 45, "gps_latitude": 47.5, "gps_longitude": 9.2},
        )
    },
    "visdrone": {"annotations/a.txt": "1,2,3,4,1,4,0,0\n5,6,7,8,0,0,0,0\n", "images/a.jpg": IMAGE},
    "uavdt": {
        "GT/M01_gt_whole.txt": "1,1,2,3,4,5,1,1,1\n",
        "GT/M01_gt_ignore.txt": "1,2,2,3,4,5,1,-1,-1\n",
        "M_attr/train/M01_attr.txt": "1,0,0,1,0,0,1,0,0,0",
    },
    "droneface": {
        "ab_gp_3_eo_12.jpg": IMAGE,
        "ab_gp_3_eo_12.json": {
            "shapes": [{"label": "face", "shape_type": "rectangle", "points": [[1, 2], [9, 9]]}],
            "imagePath": "ab_gp_3_eo_12.jpg",
            "meta": {"altitude_m": 2.5},
        },
    },
    "wider-face": {"wider_face_val_bbx_gt.txt": "0--Event/a.jpg\n1\n1 2 3 4 0 0 0 0 0 0\n"},
}


def sample(kind, folder):
    """Write a sound source, and give the files in it that are to be damaged."""
    if kind in WRITTEN_BY_HAND:
        write_files(folder, WRITTEN_BY_HAND[kind])
    elif kind == "photos":
        exif = {Base.DateTimeOriginal: "2024:06:21 12:00:00", Base.FocalLengthIn35mmFilm: 24}
        gps = {GPS.GPSLatitude: (47, 30, 0), GPS.GPSLatitudeRef: "N"}
        xmp = '<a d:RelativeAltitude="60.5" d:GimbalPitchDegree="-45" d:GpsLatitude="47.5"/>'
        write_files(folder, {"log.csv": CSV})
        return [
            write_photo(folder / "a.jpg", field(0, 8, 8), xmp, 6, exif, gps),
            folder / "log.csv",
        ]
    elif kind == "video":
        write_video(write_files(folder, {"a.csv": CSV, "a.srt": SRT}) / "a.mp4", frames=2)
    elif kind == "dataset":
        dataset = make(folder, varied_records())
        dataset.edit("split", [replace(dataset.records[0], split="test", duplicate_of=2)])
    else:
        dataset = make(folder.with_name("original"), varied_records()[:1])
        export_dataset(dataset, folder, {"bag": "rosbag", "zip": "cvat"}.get(kind, kind))
    if kind == "zip":
        with zipfile.ZipFile(folder / "task.zip", "w", zipfile.ZIP_DEFLATED) as archive:
            archive.write(folder / "annotations.xml", "annotations.xml")
        return [folder / "task.zip"]
    return sorted(path for path in folder.rglob("*.*") if path.suffix not in (".jpg", ".mp4"))


@pytest.mark.parametrize(
    "kind",
    [
        *WRITTEN_BY_HAND,
        *("coco", "peopleongrass", "yolo", "labelme", "cvat", "zip"),
        *("photos", "video", "bag", "dataset"),
    ],
)
def test_damage_is_refused_or_gives_a_dataset_that_works(tmp_path, monkeypatch, kind):
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)
    folder, out = tmp_path / "source", tmp_path / "out"
    paths = sample(kind, folder)
    source = {"video": folder / "a.mp4", "zip": folder / "task.zip"}.get(kind, folder)
    options = ImportOptions(format="cvat" if kind == "zip" else kind)
    assert import_dataset(source, tmp_path / "sound", options).frames
    for _ in damaged_in_turn(paths, ROUNDS):
        shutil.rmtree(out, ignore_errors=True)
        try:
            report = import_dataset(source, out / "data", options)
        except UavExpertsError:
            assert not list(out.glob("*"))
            continue
        dataset = Dataset.open(out / "data")
        assert len(dataset.all_records) == report.frames
        dataset_stats(dataset)
        for format in ("coco", "peopleongrass", "yolo", "labelme", "cvat", "rosbag"):
            with suppress(UavExpertsError):
                export_dataset(dataset, out / format, format)
