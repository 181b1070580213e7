"""Tiles through `detect`, `evaluate` and `replay`."""

import json

import pytest
from support.blob_model import FOCAL_PX, large_blob_image
from typer.testing import CliRunner

from uav_domain_experts.cli.main import app
from uav_domain_experts.core.flight import FlightState
from uav_domain_experts.datasets.store import DatasetWriter, Labels, Record
from uav_domain_experts.messages.codecs import encode_image

BOX = [576, 64, 592, 80]


def run(*arguments):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    path = tmp_path_factory.mktemp("wide") / "dataset"
    with DatasetWriter(path, ["person"]) as writer:
        record = Record(name="wide", state=FlightState(60, 90), labels=Labels.of([BOX], [0]))
        writer.add(record, encode_image(large_blob_image((1280, 512), BOX[:2]), lossless=True))
    return path


def test_detect_tiles_and_says_why_it_did_not(dataset, blob_bundle):
    command = ("detect", dataset, "--model", blob_bundle)
    assert "shrunk: the focal length is unknown" in run(*command)
    for options in (("--focal-px", FOCAL_PX), ("--scaling", "tiles")):
        (frame,) = json.loads(run(*command, *options, "--json"))["frames"]
        assert (frame["tiles"], [each["xyxy"] for each in frame["detections"]]) == (3, [BOX])


@pytest.mark.parametrize(
    ("options", "ap50"),
    [
        ((), 0),
        (("--focal-px", FOCAL_PX), 100),
        (("--focal-px", FOCAL_PX, "--max-tiles", 1), 0),
        (("--scaling", "tiles"), 100),
    ],
)
def test_evaluate_scores_at_the_scale_asked_for(dataset, blob_bundle, options, ap50):
    report = json.loads(run("evaluate", dataset, "--model", blob_bundle, *options, "--json"))
    assert report["ap50"] == pytest.approx(ap50)


@pytest.mark.parametrize(("scaling", "tiles"), [("auto", 3), ("whole", 0)])
def test_replay_takes_the_nodes_parameters(dataset, blob_bundle, tmp_path, scaling, tiles):
    run("dataset", "export", "--format", "rosbag", dataset, tmp_path / "bag")
    settings = ("--set", f"focal_px={FOCAL_PX}", "--set", f"scaling={scaling}")
    run("replay", tmp_path / "bag", "--model", blob_bundle, "--out", tmp_path / "out", *settings)
    (frame,) = json.loads((tmp_path / "out" / "detections.json").read_text())["frames"]
    assert (frame["tiles"], len(frame["detections"])) == (tiles, int(tiles > 0))
