"""What a shared copy must not hold."""

import io
from dataclasses import replace

import cv2
import numpy as np
import PIL.Image
import PIL.PngImagePlugin
import pytest
from support.blob_model import blob_image
from support.datasets import FULL_STATE, NOON_NS, imported, make, snapshot, varied_records
from support.labelled_blobs import command  # noqa: F401
from support.scoring import detected

from uav_domain_experts import Detector
from uav_domain_experts.core.detections import Detections
from uav_domain_experts.core.errors import UavExpertsError
from uav_domain_experts.core.flight import FlightState, Provenance
from uav_domain_experts.datasets import covering
from uav_domain_experts.datasets.anonymising import anonymise
from uav_domain_experts.datasets.store import Dataset, Labels, Record
from uav_domain_experts.messages.codecs import EncodedImage, encode_image

SECRET = "Quayside"


@pytest.fixture(scope="module")
def detector(blob_bundle):
    return Detector.load(blob_bundle, backend="onnxruntime", threads=1)


@pytest.fixture
def shared(tmp_path, detector):
    def run(frames, classes=("person",)):
        report = anonymise(make(tmp_path / "d", frames), tmp_path / "out", detector, classes)
        return Dataset.open(tmp_path / "out"), report

    return run


def white_things(tile, sides=(10, 40), most=100):
    """Stands for a model: it sees white things of some sizes that are twice as tall as wide."""
    _, _, stats, _ = cv2.connectedComponentsWithStats((tile > 200).astype(np.uint8))
    boxes = [
        (x, y, x + w, y + h)
        for x, y, w, h, _ in stats[1:]
        if sides[0] <= h <= sides[1] and abs(2 * w - h) <= 2
    ]
    xyxy = np.array(boxes[:most], np.float32).reshape(-1, 4)
    ones = np.ones(len(xyxy), np.float32)
    return Detections(xyxy, ones, ones.astype(np.int64), capped=len(boxes) > most)


def left_over(image, look=white_things, **options):
    boxes = covering.search(image, look, (256, 256), 0.5, **options)
    return np.count_nonzero(image[~covering.mask_of(boxes, image.shape)])


@pytest.mark.parametrize("height", [12, 40, 44, 120, 230])
@pytest.mark.parametrize("lying", [False, True])
def test_an_object_of_any_size_is_covered_wherever_it_is_and_however_it_lies(height, lying):
    random = np.random.default_rng(height)
    for corner in (np.zeros(2), np.ones(2), np.array([0.24, 0.15]), random.random(2)):
        image, shape = np.zeros((1024, 1536), np.uint8), np.array([height, height // 2])
        shape = shape[::-1] if lying else shape
        top, left = (corner * (image.shape - shape)).astype(int)
        image[top : top + shape[0], left : left + shape[1]] = 255
        assert left_over(image, upright=not lying) == 0
    assert (left_over(image, upright=True) > 0) == lying


@pytest.mark.parametrize(("side", "score", "kept"), [(90, 0.3, 1), (100, 0.3, 0), (100, 0.5, 1)])
def test_a_doubtful_box_counts_only_if_it_is_small(side, score, kept):
    found = detected((0, 0, side, side, 0, score))
    image = np.zeros((128, 128), np.uint8)
    assert len(covering.search(image, lambda _: found, (256, 256), 0.5, upright=True)) == kept


def test_a_crowd_past_the_models_limit_is_covered_all_the_same():
    cell = np.pad(np.full((12, 6), 255, np.uint8), [(10, 10), (13, 13)])
    crowd = np.tile(cell, (8, 8))
    assert left_over(crowd, lambda tile: white_things(tile, most=20), upright=True) == 0
    with pytest.raises(UavExpertsError, match="more than it can report"):
        left_over(crowd, lambda tile: white_things(tile, most=0))


@pytest.mark.parametrize(
    ("shape", "dtype"), [((37, 53), np.uint8), ((64, 48, 3), np.uint8), ((1, 40), np.uint16)]
)
@pytest.mark.parametrize("box", [[10, 0, 25, 20], [-9, -9, 99, 99]])
def test_the_result_does_not_depend_on_what_was_covered(shape, dtype, box):
    image, other = np.random.default_rng(0).integers(100, np.iinfo(dtype).max, (2, *shape), dtype)
    mask = covering.mask_of(np.array([box], float), shape)
    other[~mask] = image[~mask]
    result = covering.painted_out(image, mask)
    assert np.array_equal(result, covering.painted_out(other, mask))
    assert np.array_equal(result[~mask], image[~mask])
    assert mask.all() or result.min() >= 100


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_a_small_object_in_a_large_frame_is_painted_out(shared, detector, dtype):
    image = np.tile(blob_image(), (2, 2))
    image[128:160, 256:288] = 255
    image = image.astype(dtype) * (np.iinfo(dtype).max // 255)
    copy, report = shared([(Record(), image)])
    result = copy.read_image(copy.records[0])
    assert (result.dtype, result.shape, report.images_covered) == (dtype, image.shape, 1)
    assert result.max() < 0.4 * image.max()
    assert np.array_equal(result[200:], image[200:])


def test_labels_of_the_chosen_classes_are_covered_where_the_model_sees_nothing(shared):
    boxes = [[left, 100, left + 16, 116] for left in (96, 192, 288, 384, 480)]
    labels = Labels.of(boxes, [0, 0, 0, -1, 1], ignore=[False, False, True, True, False])
    image = blob_image((6, 6), (6, 7))
    copy, report = shared([(Record(labels=labels), image)], ["PERSON"])
    result = copy.read_image(copy.records[0])
    same = [(result == image)[top:bottom, left:right].mean() for left, top, right, bottom in boxes]
    assert max(same[:4]) < 0.1 and same[4] == 1
    assert (report.labelled, report.also_found) == (2, 1)
    assert copy.records[0].labels.xyxy.tolist() == boxes


def tagged(format):
    """An image with the secret in every place that its format has, and a second picture."""
    picture, thumbnail = PIL.Image.fromarray(blob_image()[:64, :64]), encode_image(blob_image())
    exif, notes = PIL.Image.Exif(), PIL.PngImagePlugin.PngInfo()
    exif[0x010E] = SECRET
    if format != "TIFF":
        exif.get_ifd(0x8825)[0x1C] = SECRET.encode()
        exif.get_ifd(0x8769)[0x927C] = SECRET.encode() + thumbnail.data[:9000]
    notes.add_text("Location", SECRET)
    file, secret = io.BytesIO(), SECRET.encode()
    picture.save(
        file, format, exif=exif, xmp=secret, comment=secret, pnginfo=notes, icc_profile=secret
    )
    assert secret in file.getvalue()
    return EncodedImage.from_bytes(file.getvalue() + secret + thumbnail.data)


def test_no_tag_or_thumbnail_survives_even_where_nothing_is_covered(shared):
    copy, report = shared([(Record(), tagged(each)) for each in ("JPEG", "PNG", "TIFF", "WEBP")])
    assert (report.images, report.images_covered) == (4, 0)
    for record in copy.records:
        data = copy.image_path(record).read_bytes()
        assert SECRET.encode() not in data and b"\xff\xd8\xff\xe0" not in data[1:]
        with PIL.Image.open(io.BytesIO(data)) as opened:
            assert all(key.startswith("jfif") for key in opened.info)


def test_only_harmless_facts_are_kept_and_the_original_is_untouched(
    command,  # noqa: F811
    blob_bundle,
    tmp_path,
):
    full, _, coarse = varied_records()
    attributes = {**full.labels.attributes, "lat": [47.5] * 4, "blur": [SECRET] * 4}
    first = replace(
        full,
        name=f"{SECRET}.jpg",
        flight=SECRET,
        stamp_ns=NOON_NS,
        provenance={"latitude_deg": Provenance(f"{SECRET}.csv")},
        labels=replace(full.labels, attributes=attributes),
    )
    later = replace(first, stamp_ns=NOON_NS + 7)
    dataset = make(tmp_path / "d", [first, later, (coarse, None), first])
    dataset = dataset.edit("dedupe", [replace(dataset.records[3], duplicate_of=1)])
    (dataset.root / "flight.mcap").write_text(SECRET)
    before = snapshot(dataset.root)

    options = ("--model", blob_bundle, "--classes", "person, car", "--json")
    report = command("dataset", "anonymize", "d", "out", *options).json
    assert snapshot(dataset.root) == before
    assert report["notes"][-1] == "Attributes left out: blur, lat, pose"
    files = snapshot(tmp_path / "out")
    assert sorted(map(str, files)) == [
        "dataset.json",
        "frames.jsonl",
        "images/flight-001/000001.jpg",
        "images/flight-001/000002.jpg",
    ]
    for leak in (
        SECRET,
        FULL_STATE.latitude_deg,
        FULL_STATE.longitude_deg,
        "2024",
        NOON_NS // 10**9,
    ):
        assert not any(str(leak).encode() in content for content in files.values()), leak
    one, two, three = Dataset.open(tmp_path / "out").records
    assert one.state == FlightState(30, 70, False, "ground", roll_deg=2)
    assert (one.split, one.camera, two.stamp_ns - one.stamp_ns) == ("train", full.camera, 7)
    assert list(one.labels.attributes) == ["yaw_deg"]
    assert (three.flight, three.label_domain) == ("flight-002", coarse.label_domain)


def test_an_unreadable_image_is_left_out_and_never_copied(tmp_path, detector):
    dataset = make(tmp_path / "d", [Record(), Record()])
    dataset.image_path(dataset.records[0]).write_bytes(tagged("JPEG").data[:9500])
    report = anonymise(dataset, tmp_path / "out", detector, ["person"])
    assert [record.id for record in Dataset.open(tmp_path / "out").records] == [2]
    assert report.notes[0].startswith("1 unreadable")


@pytest.mark.parametrize(
    ("destination", "classes", "complaint"),
    [
        ("out", ["face"], "no class 'face'"),
        ("out", ["person", "plate"], "1 images have no checked labels"),
        ("out", [], "at least one class"),
        ("d/inside", ["person"], "lies in the dataset"),
        ("out", ["person"], "in colour"),
    ],
)
def test_what_cannot_be_done_safely_writes_nothing(
    tmp_path, detector, destination, classes, complaint
):
    red = np.full((32, 32, 3), (0, 0, 255), np.uint8)
    frames = [Record(labels=Labels.of()), (Record(), red)]
    dataset = make(tmp_path / "d", frames, ["person", "plate"])
    before = snapshot(tmp_path)
    with pytest.raises(UavExpertsError, match=complaint):
        anonymise(dataset, tmp_path / destination, detector, classes)
    assert snapshot(tmp_path) == before


def test_real_dji_photos_lose_their_tags_thumbnails_and_radiometric_data(
    shared_data, tmp_path, detector, monkeypatch
):
    monkeypatch.setattr(covering, "search", lambda *_, upright: np.empty((0, 4)))
    dataset, _ = imported(shared_data / "dji-photos", tmp_path / "d")
    anonymise(dataset, tmp_path / "out", detector, ["person"])
    before, after = (b"".join(snapshot(tmp_path / name).values()) for name in ("d", "out"))
    for mark in (b"Exif\0", b"drone-dji", b"latitude_deg"):
        assert mark in before and mark not in after
    assert before.count(b"\xff\xd8\xff") > after.count(b"\xff\xd8\xff") == len(dataset.records)
