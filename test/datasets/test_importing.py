from dataclasses import replace

import pytest
from support.datasets import (
    field,
    imported,
    jpeg,
    make,
    plain,
    snapshot,
    varied_records,
    write_files,
)

from uav_domain_experts.core.errors import DatasetError, SettingError, SourceError
from uav_domain_experts.core.flight import FlightState
from uav_domain_experts.datasets.dedupe import dedupe
from uav_domain_experts.datasets.importing import merge_datasets
from uav_domain_experts.datasets.store import Dataset, Labels, Record
from uav_domain_experts.sources.options import SourceOptions
from uav_domain_experts.sources.video import VideoWriter

CSV = "file,altitude_m,pitch_deg\na.jpg,40,60\n"


def test_photos_keep_their_bytes_and_a_bad_one_is_counted(tmp_path):
    files = {"a.jpg": jpeg().data, "b.jpg": jpeg().data[:-200], "log.csv": CSV}
    dataset, report = imported(write_files(tmp_path / "card", files), tmp_path / "d")
    (record,) = dataset.records
    assert (record.flight, record.state.altitude_m, record.labels) == ("card", 40, None)
    assert dataset.read_encoded(record).data == jpeg().data
    assert (report.format, report.skipped) == ("photos", 1)
    assert "b.jpg is left out" in report.notes[0]


def test_a_video_takes_its_states_from_a_csv(tmp_path):
    with VideoWriter(tmp_path / "clip.mp4", 1) as video:
        for seed in range(3):
            video.write(field(seed))
    write_files(tmp_path, {"clip.csv": "time_s,altitude_m\n0,10\n2,30\n"})
    dataset, _ = imported(tmp_path / "clip.mp4", tmp_path / "d", lossless=True, flight="one")
    assert [record.state.altitude_m for record in dataset.records] == [10, 20, 30]
    assert {(r.flight, r.image[-4:]) for r in dataset.records} == {("one", ".png")}


def test_appending_must_be_asked_for_and_adds_only_what_is_new(tmp_path):
    first = write_files(tmp_path / "one" / "DCIM", {"DJI_1.jpg": jpeg(1).data})
    second = write_files(tmp_path / "two" / "DCIM", {"DJI_1.jpg": jpeg(2).data})
    imported(first, tmp_path / "d")
    with pytest.raises(DatasetError, match="--append"):
        imported(second, tmp_path / "d")
    _, report = imported(second, tmp_path / "d", append=True)
    assert "join the flight DCIM" in report.notes[0]
    dataset, report = imported(first, tmp_path / "d", append=True)
    assert (report.frames, report.already_there) == (0, 1)
    assert [dataset.read_encoded(r).data for r in dataset.records] == [jpeg(1).data, jpeg(2).data]


def test_merging_keeps_everything_and_changes_no_source(tmp_path):
    first = make(tmp_path / "a", varied_records())
    boat = Record(labels=Labels.of([[0, 0, 4, 4], [9, 9, 12, 12]], [0, 1]))
    second = make(tmp_path / "b", [(boat, field(7)), (boat, field(7))], ["boat", "person"])
    assert dedupe(second).set_aside == 1
    before = snapshot(tmp_path)
    report = merge_datasets([first.root, second.root, first.root], tmp_path / "both")
    both = Dataset.open(tmp_path / "both")
    assert (report.frames, report.already_there) == (5, 3)
    assert [plain(record) for record in both.records[:3]] == [plain(r) for r in first.records]
    assert both.class_names == ("person", "car", "boat")
    assert both.records[3].labels.class_ids.tolist() == [2, 0]
    assert both.all_records[4].duplicate_of == both.records[3].id == 4
    assert before.items() < snapshot(tmp_path).items()


def test_merging_a_labelled_copy_brings_its_labels_but_replaces_no_checked_ones(tmp_path):
    mine, theirs = (Labels.of([[0, 0, side, side]], [0]) for side in (4, 8))
    root = make(tmp_path / "a", [Record(), Record(labels=mine)]).root
    report = merge_datasets(
        [make(tmp_path / "b", [Record(labels=theirs)] * 2).root], root, append=True
    )
    assert [record.labels.areas[0] for record in Dataset.open(root).records] == [64, 16]
    assert "1 frames were there with other checked labels" in report.notes[1]


@pytest.mark.parametrize("append", [False, True])
def test_a_failed_import_leaves_nothing(tmp_path, append):
    source = make(tmp_path / "source", [replace(r, name="x") for r in varied_records()])
    source.image_path(source.records[-1]).unlink()
    if append:
        make(tmp_path / "d", [Record()], ["boat"])
    before = snapshot(tmp_path)
    with pytest.raises(DatasetError, match="cannot read"):
        imported(source.root, tmp_path / "d", append=append)
    assert snapshot(tmp_path) == before
    assert (tmp_path / "d").exists() == append


@pytest.mark.parametrize(
    ("files", "options", "cause"),
    [
        ({}, {}, "does not exist"),
        ({"a.doc": "x"}, {}, "not a bag, a video or photos"),
        ({"a.txt": "hello"}, {}, "no format that is recognised"),
        ({"a.jpg": "x"}, {}, "no frame to import: a.jpg is left out"),
        ({"a.jpg": jpeg().data}, {"image_size": (4, 4)}, "are for labels"),
        ({"a.jpg": jpeg().data}, {"format": "coco"}, "no JSON file"),
        ({"a.json": {"shapes": []}, "a.txt": "0 0.5 0.5 0.1 0.1"}, {}, "labelme.*yolo.*--format"),
    ],
)
def test_what_cannot_be_imported_is_refused_with_its_cause(tmp_path, files, options, cause):
    with pytest.raises((DatasetError, SourceError, SettingError), match=cause):
        imported(write_files(tmp_path / "in", files), tmp_path / "d", **options)
    assert not (tmp_path / "d").exists()


def test_a_folder_that_holds_a_dataset_is_not_taken_for_photos(tmp_path):
    make(tmp_path / "flight" / "dataset", [Record()])
    with pytest.raises(DatasetError, match="holds the dataset"):
        imported(tmp_path / "flight", tmp_path / "d")


def test_labels_are_not_doubled_when_their_images_come_later(tmp_path):
    record = Record(name="a.jpg", flight="f", labels=Labels.of([[0, 0, 4, 4]], [0]))
    bare = make(tmp_path / "bare", [(record, None)])
    whole = make(tmp_path / "whole", [(record, field(1))])
    before = snapshot(bare.root)
    with pytest.raises(DatasetError, match=r"a\.jpg is there already without its image"):
        imported(whole.root, bare.root, append=True)
    assert snapshot(bare.root) == before
    assert merge_datasets([whole.root, bare.root], tmp_path / "both").frames == 1


def test_a_corrected_altitude_is_not_dropped_in_silence(tmp_path):
    card = write_files(tmp_path / "card", {"a.jpg": jpeg().data, "log.csv": CSV})
    imported(card, tmp_path / "d")
    assert imported(card, tmp_path / "d", append=True)[1].notes == []
    write_files(card, {"log.csv": CSV.replace("40", "45")})
    dataset, report = imported(card, tmp_path / "d", append=True)
    assert dataset.records[0].state.altitude_m == 40
    assert "1 frames were there with another altitude" in report.notes[0]


@pytest.mark.parametrize("asked", [{"every_s": 2}, {"given": FlightState(30.0)}, {"focal_px": 900}])
def test_options_that_copying_a_dataset_would_ignore_are_refused(tmp_path, asked):
    dataset = make(tmp_path / "a", [Record()])
    with pytest.raises(SettingError, match="copied as it is"):
        imported(dataset.root, tmp_path / "b", source=SourceOptions(**asked))
    assert not (tmp_path / "b").exists()
