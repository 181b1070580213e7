"""YOLO, VisDrone, UAVDT, CVAT and tables of domain labels."""

import re

import pytest
from support.datasets import imported, jpeg, write_files

from uav_domain_experts.core.domains import Band, Domain
from uav_domain_experts.core.errors import UavExpertsError

IMAGE = jpeg().data
BOX = "1 0.5 0.25 0.25 0.5\n"
NAMES = "names: [person, car]\n"
VISDRONE = "10,20,30,40,1,4,0,1\n5,5,50,50,0,0,0,0\n"
UAVDT = "2,9,10,20,30,40,1,1,3\n"


def with_exponents(text):
    """As `numpy.savetxt` writes numbers."""
    return re.sub(r"[\d.]+", lambda number: f"{float(number[0]):.18e}", text)


def load(tmp_path, files, **options):
    return imported(write_files(tmp_path / "in", files), tmp_path / "d", **options)


@pytest.mark.parametrize(
    ("files", "split"),
    [
        ({"data.yaml": NAMES, "labels/val/a.txt": BOX, "images/val/a.jpg": IMAGE}, "val"),
        (
            {
                "data.yaml": "\ufeffNames:\r\n  1: car\r\n\r\n  0: person\r\n"
                "val: ../valid/images\r\ntest:",
                "valid/labels/a.txt": "\ufeff\r\n1.0\t0,5  0,25 2.5e-1 .5 \r\n\r\n",
                "valid/images/a.JPG": IMAGE,
                "README.roboflow.txt": "Exported in 2024",
            },
            "val",
        ),
        ({"classes.txt": "person\ncar\n\n", "a.txt": BOX, "a.jpg": IMAGE}, None),
        ({"classes.txt": "person\ncar", "a.txt": with_exponents(BOX), "a.jpg": IMAGE}, None),
        (
            {
                "obj.names": "person\ncar",
                "train.txt": "data/obj/a.jpg\n",
                "obj/a.txt": "1 0.375 0 0.625 0 0.625 0.5",
                "obj/a.jpg": IMAGE,
            },
            "train",
        ),
        (
            {
                "set.yml": NAMES + "test: images/harbour\nkpt_shape: [1, 3]",
                "labels/harbour/a.txt": BOX.strip() + " 0.9 0.9 2",
                "images/harbour/a.png": IMAGE,
            },
            "test",
        ),
    ],
)
def test_yolos_layouts_and_spellings_read_alike(tmp_path, files, split):
    dataset, report = load(tmp_path, files)
    (record,) = dataset.records
    assert (report.format, dataset.class_names, record.split) == ("yolo", ("person", "car"), split)
    assert (record.labels.xyxy.tolist(), record.labels.class_ids) == ([[24, 0, 40, 24]], [1])
    assert record.is_checked


def test_yolo_without_images_needs_their_size(tmp_path):
    with pytest.raises(UavExpertsError, match="--image-size"):
        load(tmp_path, {"a.txt": BOX})
    dataset, _ = load(tmp_path, {}, image_size=(640, 480))
    assert dataset.class_names == ("class_0", "class_1")
    assert dataset.records[0].labels.xyxy.tolist() == [[240, 0, 400, 240]]


def test_one_yolo_file_is_one_frame(tmp_path):
    source = write_files(
        tmp_path / "in", {"a.txt": BOX, "a.jpg": IMAGE, "b.txt": BOX, "b.jpg": IMAGE}
    )
    assert [r.name for r in imported(source / "a.txt", tmp_path / "d")[0].records] == ["a.jpg"]


def test_yolos_backgrounds_are_empty_and_its_predictions_unchecked(tmp_path):
    files = {"labels/a.txt": BOX.strip() + " 0.8", "images/a.jpg": IMAGE, "images/b.jpg": IMAGE}
    dataset, _ = load(tmp_path, files | {"data.yaml": "names: [007, no]"})
    predicted, background = dataset.records
    assert dataset.class_names == ("007", "no")
    assert (predicted.labels.scores.tolist(), predicted.is_checked) == ([0.8], False)
    assert (len(background.labels), background.is_checked) == (0, True)


@pytest.mark.parametrize(
    "text",
    [
        VISDRONE,
        VISDRONE.replace("\n", ",\r\n"),
        "\ufeff\n" + VISDRONE.replace(",", "; ") + ";;;\n",
        VISDRONE.replace(",", "\t").replace("\n", "\r"),
        VISDRONE.replace(",", ".0, "),
        "# From NumPy\n" + with_exponents(VISDRONE),
    ],
)
def test_visdrones_spellings_read_alike(tmp_path, text):
    dataset, _ = load(tmp_path, {"VisDrone2019-DET-test-dev/annotations/7_1.txt": text})
    (record,) = dataset.records
    assert (dataset.protocol, record.split, record.flight) == ("visdrone", "test", "7")
    assert record.labels.xyxy.tolist() == [[10, 20, 40, 60], [5, 5, 55, 55]]
    assert (record.labels.class_ids.tolist(), record.labels.ignore.tolist()) == ([3, -1], [0, 1])


def test_domain_labels_are_joined_by_frame_and_then_by_sequence(tmp_path):
    table = "\ufeffFile;Altitude;Angle;Time\n\n1;High;Side;day\n0000001_b.JPG;low;Bird;\n"
    write_files(tmp_path, {"domains.csv": table})
    names = ("0000001_a", "0000001_b", "0000002_a")
    files = {f"annotations/{name}.txt": VISDRONE for name in names}
    dataset, report = load(tmp_path, files, domains=tmp_path / "domains.csv")
    assert [record.label_domain for record in dataset.records] == [
        Domain(Band(80, None), Band(None, 70), False),
        Domain(Band(None, 30), Band(70, None), None),
        Domain(),
    ]
    assert "no row for 1 frames" in report.notes[0]


@pytest.mark.parametrize(
    ("flags", "domain"),
    [
        ("1,0,0,0,1,0,1,1,0,0", Domain(Band(30, 80), Band(None, 70), False)),
        ("0,1,0,0,0,1,0,0,1,1", Domain(Band(80, None), Band(70, None), True)),
        ("0,0,1,1,1,0,0,1,1,0", Domain(Band(None, 80), None, False)),
        ("0,0,0,0,0,0,0,0,0,0", Domain()),
    ],
)
def test_uavdts_flags_become_ranges(tmp_path, flags, domain):
    files = {
        "UAV-benchmark-MOTD_v1.0/GT/M0701_gt_whole.txt": UAVDT,
        "UAV-benchmark-MOTD_v1.0/GT/M0701_gt.txt": "2,9,10,20,30,40,1,1,-1",
        "M_attr/test/M0701 _attr.txt": flags,
        "UAV-benchmark-M/M0701/img000003.jpg": IMAGE,
    }
    dataset, _ = load(tmp_path, files)
    assert {(r.label_domain, r.split, r.flight) for r in dataset.records} == {
        (domain, "test", "M0701")
    }
    assert [(len(r.labels), r.width) for r in dataset.records] == [(0, None), (1, None), (0, 64)]
    assert dataset.class_names[dataset.records[1].labels.class_ids[0]] == "bus"


def test_cvats_shapes_become_upright_boxes(tmp_path):
    shapes = (
        '<box label="car" xtl="10" ytl="20" xbr="30" ybr="24" rotation="90"/>'
        '<polygon label="car" points="1,2;9,2;5,8"/><points label="car" points="1,1"/>'
        '<ellipse label="car" cx="20" cy="20" rx="5" ry="3"/>'
    )
    text = f'<annotations><image name="a.jpg" width="64" height="48">{shapes}</image></annotations>'
    dataset, report = load(tmp_path, {"annotations.xml": text, "images/a.jpg": IMAGE})
    (record,) = dataset.records
    assert record.labels.xyxy.round(6).tolist() == [
        [18, 12, 22, 32],
        [1, 2, 9, 8],
        [15, 17, 25, 23],
    ]
    assert (record.is_checked, report.without_image, len(report.notes)) == (True, 0, 1)


@pytest.mark.parametrize(
    ("format", "files", "cause"),
    [
        ("yolo", {"labels/a.txt": BOX + "0 0.5 0.5\n"}, r"a\.txt, line 2: expected `class x y"),
        ("yolo", {"labels/a.txt": "0 100 80 20 20"}, "line 1: expected fractions"),
        ("yolo", {"labels/a.txt": "0 0.5 0.5 nan 0.1"}, "line 1"),
        ("yolo", {"labels/a.txt": "2" + BOX[1:], "data.yaml": NAMES}, "class is 0 to 1, not 2"),
        ("yolo", {"labels/a.txt": BOX, "data.yaml": "names: [a"}, "not valid YAML"),
        ("yolo", {"labels/a.txt": BOX, "data.yaml": "names: [a, a]"}, "the same name"),
        ("yolo", {"a.txt": BOX, "a.jpg": IMAGE, "a.png": IMAGE}, "stand for one frame"),
        ("visdrone", {"a.txt": "10,20,30,40,1,12,0,1"}, "category is 0 to 11, not 12"),
        ("visdrone", {"a.txt": "10,20,30,40,9,1,0,0"}, "score is 0 or 1"),
        ("visdrone", {"a.txt": "10,20,,40,1,1,0,0,0"}, "line 1: expected"),
        ("visdrone", {"a.txt": "1,1,10,20,30,40,1,1,0,0"}, "expected the whole numbers"),
        ("visdrone", {"a.txt": "1.005,20,30,40,1,1,0,0"}, "expected the whole numbers"),
        ("visdrone", {"a.txt": VISDRONE.encode("utf-16")}, "not UTF-8"),
        ("visdrone", {"a.txt": "#DIV/0!,20,30,40,1,1,0,0"}, "line 1: expected"),
        ("uavdt", {"M1_gt_whole.txt": UAVDT + "#N/A" + UAVDT[1:]}, "line 2: expected"),
        ("uavdt", {"M1_gt_whole.txt": "999999" + UAVDT}, "frame is 1 to 100,000"),
        ("uavdt", {"M1_gt_whole.txt": UAVDT, "M1_attr.txt": "2," * 10}, "ten flags"),
        ("cvat", {"a.xml": "<annotations><track/></annotations>"}, "CVAT for images 1.1"),
        ("cvat", {"a.xml": "<annotations><image name='a'/></annotations>"}, "'width' is missing"),
        ("cvat", {"a.xml": "<annotations>"}, "damaged"),
        ("cvat", {"a.zip": "PK"}, "damaged"),
    ],
)
def test_faulty_labels_are_refused_with_the_place(tmp_path, format, files, cause):
    with pytest.raises(UavExpertsError, match=cause):
        load(tmp_path, files, format=format)
    assert not (tmp_path / "d").exists()
