import json
import subprocess
import sys

import cv2
import numpy as np
import pytest
from support.blob_model import blob_image
from support.images import picture
from support.recordings import START_NS, read_frames, write_bag, write_photo
from typer.testing import CliRunner

from uav_domain_experts.cli.main import app
from uav_domain_experts.core.drawing import class_colour
from uav_domain_experts.core.errors import SettingError, SourceError, WrongCameraError
from uav_domain_experts.core.flight import FlightState
from uav_domain_experts.datasets.store import DatasetWriter, Labels, Record
from uav_domain_experts.messages.codecs import encode_image
from uav_domain_experts.sources.mavros_messages import camera_messages, telemetry_messages
from uav_domain_experts.sources.video import VideoWriter

HEIGHTS_M = (70, 81, 100)
COLOUR = picture() * np.uint8([1, 0, 1])


def run(*arguments):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


@pytest.fixture
def detect(blob_bundle):
    return lambda *arguments: json.loads(
        run("detect", *arguments, "--model", blob_bundle, "--json")
    )


def experts(report):
    return [frame["expert"] for frame in report["frames"]]


@pytest.fixture
def photos(tmp_path):
    for index, height in enumerate(HEIGHTS_M):
        xmp = f'<a d:RelativeAltitude="{height}"/>'
        write_photo(tmp_path / f"photos/{index}.jpg", blob_image((3, 5)), xmp)
    return tmp_path / "photos"


@pytest.fixture
def bag(tmp_path):
    messages = []
    for index, height in enumerate(HEIGHTS_M):
        stamp_ns = START_NS + index * 10**8
        messages += telemetry_messages(FlightState(height), stamp_ns)
        messages += camera_messages(blob_image((3, 5)), None, stamp_ns)
    return write_bag(tmp_path / "bag", messages)


def test_photos_are_each_judged_alone(detect, photos):
    report = detect(photos)
    assert experts(report) == ["under80m", "from80m", "from80m"]
    (found,) = report["frames"][0]["detections"]
    assert (found["class"], found["xyxy"]) == ("person", [48, 80, 64, 96])
    assert (report["objects"], report["focal_assumed"]) == ({"person": 3, "car": 0}, True)


def test_a_bag_is_routed_as_in_flight(detect, bag, tmp_path):
    report = detect(bag, "--annotated", tmp_path / "out.mp4")
    assert experts(report) == ["under80m", "under80m", "from80m"]
    assert [f.stamp_ns for f in read_frames(tmp_path / "out.mp4")[0]] == [0, 10**8, 2 * 10**8]
    assert experts(detect(bag, "--set", "hysteresis=false"))[1] == "from80m"


def test_a_video_takes_its_state_from_the_csv_beside_it(detect, tmp_path):
    with VideoWriter(tmp_path / "a.mp4", 1) as video:
        for _ in range(2):
            video.write(blob_image((3, 5)))
    (tmp_path / "a.csv").write_text("time_s,altitude_m,night\n0,50,1\n1,100,1")
    report = detect(tmp_path / "a.mp4")
    assert (experts(report), report["objects"]["person"]) == (["under80m", "from80m+night"], 2)


@pytest.mark.parametrize("source", ["photos", "bag"])
def test_the_state_the_lens_and_the_threshold_can_be_given(detect, request, source):
    path = request.getfixturevalue(source)
    assert set(experts(detect(path, "--altitude", 120, "--night"))) == {"from80m+night"}
    report = detect(path, "--altitude", 120, "--focal-px", 4100, "--threshold", 0.75)
    assert (set(experts(report)), report["objects"]["person"]) == ({"under80m"}, 0)


def test_results_carry_the_dataset_s_ids_and_evaluate_reads_them(detect, tmp_path):
    with DatasetWriter(tmp_path / "set", ["Car", "Person"], category_ids=[3, 7]) as writer:
        for number, split in ((40, "train"), (50, "val")):
            record = Record(id=number, split=split, labels=Labels.of([[48, 80, 64, 96]], [1]))
            writer.add(record, encode_image(blob_image((3, 5))))
    detect(tmp_path / "set", "--split", "val", "--results", tmp_path / "val.json")
    (result,) = json.loads((tmp_path / "val.json").read_text())
    assert (result["image_id"], result["category_id"], result["bbox"]) == (50, 7, [48, 80, 16, 16])

    detect(tmp_path / "set", "--results", tmp_path / "all.json")
    scores = run("evaluate", tmp_path / "set", "--detections", tmp_path / "all.json", "--json")
    assert json.loads(scores)["ap50"] == pytest.approx(100)


def test_the_plain_report_and_the_annotated_pictures(blob_bundle, photos, tmp_path):
    (photos / "0.png").write_bytes(encode_image(blob_image(), lossless=True).data)
    text = run("detect", photos, "--model", blob_bundle, "--annotated", tmp_path / "out")
    assert "4 judged, 0 left out" in text
    assert "the altitude is unknown" in text
    assert {p.name for p in (tmp_path / "out").iterdir()} == {"0.jpg", "0-2.jpg", "1.jpg", "2.jpg"}
    blue, _, red = cv2.imread(str(tmp_path / "out/1.jpg"))[88, 48].astype(int)
    assert red - blue > (class_colour(0)[2] - class_colour(0)[0]) / 4


def test_frames_that_cannot_be_judged_are_counted_and_not_reported_as_empty(detect, photos):
    write_photo(photos / "0_colour.jpg", COLOUR)
    (photos / "broken.jpg").write_bytes(b"nothing")
    report = detect(photos)
    assert (len(report["frames"]), report["skipped"], len(report["problems"])) == (3, 2, 2)


def test_a_run_that_fails_leaves_no_output(detect, tmp_path):
    outputs = ("--results", tmp_path / "r.json", "--annotated", tmp_path / "a.mp4")
    with pytest.raises(WrongCameraError, match="in colour"):
        detect(write_photo(tmp_path / "a.jpg", COLOUR), *outputs)
    (tmp_path / "a.jpg").write_bytes(b"nothing")
    with pytest.raises(SourceError, match=r"no frame of .* could be judged: .*expected a JPEG"):
        detect(tmp_path / "a.jpg", *outputs)
    assert [path.name for path in tmp_path.iterdir()] == ["a.jpg"]


@pytest.mark.parametrize(("option", "name"), [("--results", "0.jpg"), ("--annotated", "")])
def test_nothing_is_overwritten(detect, photos, option, name):
    with pytest.raises(SettingError, match="already exists"):
        detect(photos, option, photos / name)


def test_photos_and_bags_need_only_the_flight_install(blob_bundle, photos, bag, tmp_path):
    script = f"""
import sys
sys.modules.update(dict.fromkeys(["av", "torch", "scipy", "matplotlib", "jinja2", "rclpy"]))
from uav_domain_experts.cli.main import app
for source in {[str(photos), str(bag)]}:
    app(["detect", source, "--model", {str(blob_bundle)!r}], standalone_mode=False)
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert result.stdout.count("3 judged") == 2, result.stderr
