"""WIDER FACE, DroneFace, and tables of attributes."""

import pytest
from support.datasets import imported, jpeg, make, write_files
from support.labelled_blobs import command  # noqa: F401

from uav_domain_experts.core.errors import UavExpertsError
from uav_domain_experts.datasets.attributes import attach_table
from uav_domain_experts.datasets.store import Dataset, Labels, Record

IMAGE = jpeg().data
LIST = "wider_face_split/wider_face_val_bbx_gt.txt"
FACE = "4 5 20 30 2 0 1 0 1 0 \n"
TWO_FACES = [[0, 0, 20, 20], [30, 10, 50, 40]]


def load(tmp_path, files):
    return imported(write_files(tmp_path / "in", files), tmp_path / "d")


@pytest.mark.parametrize("saved", [str, lambda text: "\ufeff" + text.replace("\n", "\r\n\r\n")])
def test_wider_face_keeps_events_flags_and_empty_frames(tmp_path, saved):
    text = (
        f"0--Parade/a.jpg\n3\n{FACE}1 1 9 9 0 0 0 1 0 0\n7 7 0 0 2 0 0 0 0 0\n"
        f"0--Parade/empty.jpg\n0\n{'0 ' * 10}\n"
        f"4--Dancing/b.jpg\n0\n4--Dancing/absent.jpg\n1\n{FACE}"
    )
    names = ("0--Parade/a", "0--Parade/empty", "4--Dancing/b")
    images = {f"WIDER_val/images/{name}.jpg": IMAGE for name in names}
    images["WIDER_test/images/4--Dancing/c.jpg"] = IMAGE
    dataset, report = load(tmp_path, {LIST: saved(text), **images})
    assert (report.format, dataset.class_names) == ("wider-face", ("face",))
    first, empty, bare, unlisted = dataset.records
    assert (first.name, first.flight, first.split) == ("a.jpg", "0--Parade", "val")
    assert first.labels.xyxy.tolist() == [[4, 5, 24, 35], [1, 1, 10, 10]]
    assert first.labels.ignore.tolist() == [False, True]
    assert {name: values[0] for name, values in first.labels.attributes.items()} == {
        "blur": 2,
        "expression": 0,
        "illumination": 1,
        "occlusion": 1,
        "pose": 0,
    }
    assert len(empty.labels) == len(bare.labels) == 0
    assert (unlisted.labels, unlisted.split, unlisted.flight) == (None, "test", "4--Dancing")
    assert "1 listed images are absent" in report.notes[0]


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        (f"e/a.jpg\n2\n{FACE}", "cut short"),
        (f"e/a.jpg\n2\n{FACE}e/b.jpg\n1\n{FACE}", "line 4: expected 2 rows"),
        (f"e/a.jpg\n1\n{FACE}{FACE}", "line 4: expected an image's path"),
        (f"e/a.jpg\n{FACE}", "line 2: expected the number of faces"),
        ("e/a.jpg\n1\n4 5 20 30\n", "line 3"),
    ],
)
def test_a_wider_face_list_that_does_not_add_up_is_refused(tmp_path, text, complaint):
    with pytest.raises(UavExpertsError, match=complaint):
        load(tmp_path, {LIST: text})
    assert not (tmp_path / "d").exists()


def test_a_wider_face_list_cannot_name_an_image_outside_its_folder(tmp_path):
    (tmp_path / "secret.jpg").write_bytes(IMAGE)
    assert load(tmp_path, {LIST: f"../secret.jpg\n1\n{FACE}"})[0].records[0].image is None


def test_the_real_wider_face_list_is_read_whole(shared_data, tmp_path):
    source = shared_data / "wider-face" / LIST
    dataset, _ = imported(source, tmp_path / "d")
    rows = [line.split() for line in source.read_text().splitlines()]
    faces = [row for row in rows if len(row) == 10 and "0" not in row[2:4] and row[7] == "0"]
    assert sum(record.object_count for record in dataset.records) == len(faces) > 20_000


def test_droneface_names_give_the_height_and_each_faces_pose(tmp_path):
    shapes = [{"label": "face", "shape_type": "rectangle", "points": [[1, 1], [20, 20]]}] * 2
    files = {
        "ab_gp_5_eo_27.jpg": IMAGE,
        "ab_gp_5_eo_27.json": {"shapes": shapes, "imagePath": "ab_gp_5_eo_27.jpg"},
        "more/ijk_gp_0_eo_00.JPG": IMAGE,
        "a_gp_5_ef_27.jpg": IMAGE,
        "a_cam_na_porF_na.jpg": IMAGE,
    }
    dataset, report = load(tmp_path, files)
    near, far = dataset.records
    assert (near.flight, near.state.altitude_m, far.state.altitude_m) == ("ab", 5, 1.5)
    assert near.labels.attributes == {
        "distance_m": (3.5, 3.5),
        "pitch_deg": (-45, -45),
        "yaw_deg": (0, 0),
    }
    assert far.labels is None
    assert (report.format, report.notes[0][:8]) == ("droneface", "2 images")


def test_boxes_drawn_after_the_import_get_dronefaces_poses_too(command, tmp_path):  # noqa: F811
    make(tmp_path / "d", [Record(name="cd_gp_0_eo_00.jpg", labels=Labels.of([TWO_FACES[0]], [0]))])
    assert command("dataset", "attributes", "d", "--droneface", "--json").json["objects"] == 1
    assert Dataset.open("d").records[0].labels.attributes["distance_m"] == (17,)


@pytest.fixture
def attach(tmp_path):
    records = [
        Record(name="one.jpg", labels=Labels.of([TWO_FACES[0]], [0], attributes={"blur": [1]})),
        Record(name="two.jpg", labels=Labels.of(TWO_FACES, [0, 0])),
        Record(name="bare.jpg"),
        *(Record(name="same.jpg", flight=f, labels=Labels.of([TWO_FACES[0]], [0])) for f in "ab"),
    ]
    dataset = make(tmp_path / "d", records, ["face"])

    def run(text, new_class=None):
        report = attach_table(dataset, write_files(tmp_path, {"a.csv": text}) / "a.csv", new_class)
        return [
            r.labels and r.labels.attributes for r in Dataset.open(dataset.root).records
        ], report

    return run


@pytest.mark.parametrize(
    "text",
    [
        "file,pitch,yaw,distance_m\none.jpg,-30,90,2\n",
        "\ufeffImage; Tilt ;Pan;Distance (cm)\r\n\r\nC:\\faces\\ONE.JPG;\u221230;+90,0;200\r\n",
        "file,pitch_rad,Yaw [rad],distance_m\none,-0.5235988,1.5707963,2\n",
    ],
)
def test_a_row_without_a_box_describes_its_frames_one_object(attach, text):
    pose = {"blur": (1,), "pitch_deg": (-30,), "yaw_deg": (90,), "distance_m": (2,)}
    assert attach(text)[0] == [pose, {}, None, {}, {}]


def test_rows_find_their_objects_by_loose_boxes_and_the_rest_are_counted(attach):
    found, report = attach(
        "file,x,y,w,h,yaw,sex\ntwo.jpg,25,5,35,35,15,f\ntwo.jpg,0,0,24,24,-45,\n"
        "two.jpg,0,30,9,9,0,\nother.jpg,0,0,9,9,0,\nb/same.jpg,0,0,20,20,60,\n"
    )
    assert found[1] == {"yaw_deg": (-45, 15), "sex": (None, "f")}
    assert found[3:] == [{}, {"yaw_deg": (60,)}]
    assert (report.objects, report.unmatched) == (3, 2)


def test_boxes_become_the_labels_of_unlabelled_frames_on_request(attach, tmp_path):
    text = "file,x1,y1,x2,y2,pitch\nbare.jpg,5,6,25,30,15\n"
    with pytest.raises(UavExpertsError, match="--label"):
        attach(text)
    assert attach(text, "Face")[0][2] == {"pitch_deg": (15,)}
    dataset = Dataset.open(tmp_path / "d")
    assert dataset.records[2].labels.xyxy.tolist() == [[5, 6, 25, 30]]
    assert dataset.class_names == ("face",)


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("file,pitch\none.jpg,0.52\n", "may be in radians"),
        ("file,pitch\none.jpg,400\n", "line 2.*within 180"),
        ("file,pitch\none.jpg,up\n", "not a number"),
        ("file,distance\none.jpg,3\n", "no unit"),
        ("file,pitch\none.jpg,5\ntwo.jpg,5\n", "line 3.*needs its box"),
        ("file,pitch\none.jpg,5\none.jpg,9\n", "needs its box"),
        ("file,pitch\nsame.jpg,5\n", "2 frames are called"),
        ("file,x,y,pitch\none.jpg,1,1,5\n", "a box needs"),
        ("file,x,y,w,h,pitch\none.jpg,1,1,,9,5\n", "part of the box"),
        ("pitch,yaw\n1,2\n", "expected a header with file"),
    ],
)
def test_an_unclear_table_changes_nothing(attach, tmp_path, text, complaint):
    with pytest.raises(UavExpertsError, match=complaint):
        attach(text)
    assert not (tmp_path / "d" / "edits").exists()
