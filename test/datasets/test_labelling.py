import json
import zipfile
from xml.etree import ElementTree

import cv2
import numpy as np
import pytest
from support.blob_model import SCORES, blob_image
from support.datasets import field, imported, make, snapshot, varied_records

from uav_domain_experts import Detector, FlightState
from uav_domain_experts.core.domains import Band, Domain
from uav_domain_experts.core.errors import DatasetError
from uav_domain_experts.datasets.corrections import read_corrections
from uav_domain_experts.datasets.exporting import export_dataset
from uav_domain_experts.datasets.prelabelling import prelabel
from uav_domain_experts.datasets.store import Dataset, Labels, Record
from uav_domain_experts.sources.simulator import Mission


@pytest.fixture(scope="module")
def detector(blob_bundle):
    return Detector.load(blob_bundle)


@pytest.fixture
def root(tmp_path):
    """Three frames with two white cells each, and one with none."""
    cells = [[(2, 2), (10, 10)]] * 3 + [[]]
    record = Record(flight="f", state=FlightState(50.0, 60.0))
    return make(tmp_path / "d", [(record, blob_image(*each)) for each in cells], ["car"]).root


@pytest.fixture
def handed(root, tmp_path, detector):
    prelabel(Dataset.open(root), tmp_path / "out", lambda: detector)
    return tmp_path / "out"


def correct(path, change):
    content = json.loads(path.read_text())
    change(content)
    path.write_text(json.dumps(content))


def rectangle(label, left, top, right, bottom):
    return {"label": label, "points": [[right, bottom], [left, top]], "shape_type": "rectangle"}


def tick(content):
    content["flags"]["checked"] = True


def labels_in(root):
    return [record.labels for record in Dataset.open(root).records]


def test_a_held_out_frame_keeps_only_a_persons_boxes_and_stays_unchecked(tmp_path):
    boxes = Labels.of([[1, 1, 9, 9], [20, 20, 29, 29]], [0, 0], checked=[True, False])
    dataset = make(tmp_path / "d", [(Record(split="val", labels=boxes), blob_image())], ["car"])
    assert prelabel(dataset, tmp_path / "out", load_detector=None).blank == 1
    (labels,) = labels_in(dataset.root)
    assert (labels.xyxy.tolist(), labels.is_checked) == ([[1, 1, 9, 9]], False)


def test_drafts_are_a_models_and_unchecked_even_where_it_found_nothing(root, handed):
    dataset = Dataset.open(root)
    first = dataset.records[0].labels
    assert dataset.class_names == ("car", "person")
    assert sorted(first.xyxy.tolist()) == [[32, 32, 48, 48], [160, 160, 176, 176]]
    assert (first.class_ids.tolist(), first.scores.tolist()) == ([1, 1], [0.7, 0.7])
    assert first.by_model.all() and not first.checked.any()
    assert not any(record.is_checked for record in dataset.records)
    assert len(list(handed.glob("*.png"))) == len(list(handed.glob("*.json"))) == 4


def test_only_what_a_person_changed_or_ticked_is_checked(root, handed):
    def redraw(content):
        content["shapes"][1]["points"][1][0] += 3
        content["shapes"].append(rectangle(" Car", 300, 300, 340, 320))

    correct(handed / "f-000001.json", redraw)
    correct(handed / "f-000002.json", tick)
    correct(handed / "f-000003.json", lambda content: content["shapes"].reverse())
    report = read_corrections(Dataset.open(root), handed)
    assert (report.checked, report.still_unchecked) == (2, 2)
    assert (report.accepted, report.drawn, report.removed) == (3, 2, 1)
    labels = labels_in(root)
    assert [each.is_checked for each in labels] == [True, True, False, False]
    assert labels[0].by_model.tolist() == [True, False, False]
    assert labels[0].class_ids.tolist() == [1, 1, 0]
    assert labels[0].xyxy[2].tolist() == [300, 300, 340, 320]
    assert np.isnan(labels[0].scores).tolist() == [False, True, True]
    before = snapshot(root)
    assert read_corrections(Dataset.open(root), handed).unchanged == 2
    assert snapshot(root) == before
    assert read_corrections(Dataset.open(root), handed, all_checked=True).checked == 2


def test_removing_every_box_means_nothing_is_there(root, handed):
    correct(handed / "f-000001.json", lambda content: content["shapes"].clear())
    read_corrections(Dataset.open(root), handed)
    assert (len(labels_in(root)[0]), labels_in(root)[0].is_checked) == (0, True)


def test_an_old_untouched_folder_neither_counts_as_checked_nor_undoes_work(
    root, handed, tmp_path, detector
):
    report = prelabel(Dataset.open(root), tmp_path / "new", lambda: detector, min_size_px=17)
    assert (report.detected, report.boxes, report.too_small) == (0, 0, 6)
    correct(tmp_path / "new" / "f-000001.json", tick)
    read_corrections(Dataset.open(root), tmp_path / "new")
    assert read_corrections(Dataset.open(root), handed).checked == 0
    read_corrections(Dataset.open(root), handed, all_checked=True)
    assert len(labels_in(root)[0]) == 0


def test_checked_frames_are_never_prelabelled(tmp_path, detector):
    dataset = make(tmp_path / "d", varied_records())
    with pytest.raises(DatasetError, match="no image whose labels are still to be checked"):
        prelabel(dataset, tmp_path / "out", lambda: detector, redo=True)


def test_a_small_box_becomes_an_ignore_region(root, handed):
    correct(handed / "f-000001.json", lambda c: c["shapes"].append(rectangle("car", 0, 0, 30, 9)))
    assert read_corrections(Dataset.open(root), handed, min_size_px=15).too_small == 1
    assert labels_in(root)[0].ignore.tolist() == [False, False, True]


def test_a_mistyped_class_is_refused_unless_it_is_meant(root, handed):
    correct(handed / "f-000001.json", lambda c: c["shapes"].append(rectangle("bus", 0, 0, 9, 9)))
    before = snapshot(root)
    with pytest.raises(DatasetError, match=r"\['bus'\], first in f-000001.*--new-classes"):
        read_corrections(Dataset.open(root), handed)
    assert snapshot(root) == before
    read_corrections(Dataset.open(root), handed, new_classes=True)
    assert Dataset.open(root).class_names == ("car", "person", "bus")


def test_labels_of_other_frames_are_refused(root, handed, tmp_path):
    other = make(tmp_path / "other", [(Record(flight="g"), blob_image())] * 4)
    with pytest.raises(DatasetError, match="names none of the frames"):
        read_corrections(other, handed)
    correct(handed / "f-000001.json", lambda content: content.update(imageWidth=320))
    with pytest.raises(DatasetError, match="labelled at 320x512, not 640x512"):
        read_corrections(Dataset.open(root), handed)


def test_labels_of_another_picture_of_the_same_name_are_refused(tmp_path, detector):
    monday, tuesday = (
        make(tmp_path / f"d{seed}", [(Record(flight="DCIM"), field(seed))]) for seed in (1, 2)
    )
    prelabel(monday, tmp_path / "out", lambda: detector)
    before = snapshot(tuesday.root)
    with pytest.raises(DatasetError, match=r"DCIM-000001\.\w+ is another picture"):
        read_corrections(tuesday, tmp_path / "out", all_checked=True)
    assert snapshot(tuesday.root) == before

    (copy,) = (tmp_path / "out").glob("DCIM-000001.[jp][pn]g")
    cv2.imwrite(str(copy), cv2.convertScaleAbs(cv2.imread(str(copy)), alpha=1.1, beta=5))
    brightened = read_corrections(Dataset.open(monday.root), tmp_path / "out", all_checked=True)
    assert brightened.checked == 1


def test_sixteen_bit_frames_are_handed_out_so_that_a_person_can_see_them(tmp_path, detector):
    dataset = make(tmp_path / "d", [(Record(), blob_image((2, 2)).astype(np.uint16) + 7000)])
    prelabel(dataset, tmp_path / "out", lambda: detector)
    copy, _ = imported(tmp_path / "out", tmp_path / "copy")
    image = copy.read_image(copy.records[0])
    assert image.dtype == np.uint8 and image.max() > 200
    assert not copy.records[0].is_checked


def test_corrections_come_back_from_cvat_as_its_zip_file(root, tmp_path, detector):
    prelabel(Dataset.open(root), tmp_path / "out", lambda: detector, tool="cvat")
    assert len(list((tmp_path / "out" / "images").iterdir())) == 4
    document = ElementTree.parse(tmp_path / "out" / "annotations.xml").getroot()
    first, second, *_ = document.iterfind("image")
    document.remove(document.find("meta"))  # Even so, an untouched frame stays unchecked.
    first.find("box").set("label", "car")
    ElementTree.SubElement(second, "tag", label="checked", source="manual")
    with zipfile.ZipFile(tmp_path / "task.zip", "w") as archive:
        archive.writestr("annotations.xml", ElementTree.tostring(document))
    read_corrections(Dataset.open(root), tmp_path / "task.zip")
    labels = labels_in(root)
    assert [each.is_checked for each in labels] == [True, True, False, False]
    assert (labels[0].class_ids.tolist(), labels[0].by_model.tolist()) == ([0, 1], [False, True])


@pytest.mark.parametrize("tool", ["labelme", "cvat"])
def test_an_export_read_back_changes_nothing(tmp_path, tool):
    dataset = make(tmp_path / "d", [*varied_records(), Record(name="new.jpg")])
    export_dataset(dataset, tmp_path / "out", tool)
    report = read_corrections(dataset, tmp_path / "out")
    assert (report.checked, report.unchanged, report.still_unchecked) == (0, 3, 1)


def test_from_a_simulated_flight_to_checked_labels(tmp_path):
    mission = Mission(duration_s=3, rate_hz=1)
    mission.write_bag(tmp_path / "flight")
    dataset, _ = imported(tmp_path / "flight", tmp_path / "d")
    report = prelabel(dataset, tmp_path / "out", Detector.load)
    assert (report.frames, report.detected) == (3, 3)
    assert report.boxes > 0
    truths = [mission.objects(index) for index in range(3)]
    for path, truth in zip(sorted((tmp_path / "out").glob("*.json")), truths, strict=True):
        boxes = zip(truth.class_ids, truth.xyxy.tolist(), strict=True)
        shapes = [rectangle(mission.class_names[class_id], *box) for class_id, box in boxes]
        correct(path, lambda content, shapes=shapes: content.update(shapes=shapes))
    read_corrections(Dataset.open(dataset.root), tmp_path / "out")
    after = Dataset.open(dataset.root)
    for index, (record, truth) in enumerate(zip(after.records, truths, strict=True)):
        assert record.is_checked
        assert record.labels.xyxy == pytest.approx(truth.xyxy, abs=0.51)
        names = [after.class_names[class_id] for class_id in record.labels.class_ids]
        assert names == [mission.class_names[class_id] for class_id in truth.class_ids]
        assert record.state.altitude_m == pytest.approx(mission.state(index).altitude_m, abs=0.1)


def test_a_coarse_label_chooses_the_expert_that_prelabels(tmp_path, blob_bundle):
    high = Record(label_domain=Domain(altitude_m=Band(80)))
    dataset = make(tmp_path / "d", [(high, blob_image((2, 5)))])
    prelabel(dataset, tmp_path / "work", lambda: Detector.load(blob_bundle))
    (score,) = Dataset.open(dataset.root).records[0].labels.scores
    assert score == pytest.approx(SCORES["from80m"], abs=0.01)
