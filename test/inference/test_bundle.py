import json
import shutil
from contextlib import suppress
from pathlib import Path

import pytest
from support.blob_model import blob_image
from support.fuzzing import damaged_in_turn

from uav_domain_experts import Detector, FlightState, UavExpertsError
from uav_domain_experts.core.errors import ModelError
from uav_domain_experts.inference.bundle import Bundle

VERSION_1 = Path(__file__).with_name("version_1")
"""Every later release must open it, so it is never made again."""


@pytest.fixture
def folder(blob_bundle, tmp_path):
    return shutil.copytree(blob_bundle, tmp_path / "modèle 1")


def edit(folder, change):
    path = folder / "manifest.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | change))


@pytest.mark.parametrize("precision", ["float32", "int8"])
def test_a_bundle_of_format_version_1_flies(precision):
    detector = Detector.load(VERSION_1, backend="onnxruntime", precision=precision)
    assert all(map(detector.bundle.read, detector.bundle.manifest.files))
    for state, expert, score in (
        (None, "generalist", 0.6),
        (FlightState(100, 60, night=True), "from80m+night", 0.9),
    ):
        found = detector.detect(blob_image((5, 7)), state)
        assert (found.expert, found.class_ids.tolist()) == (expert, [0])
        assert found.xyxy[0].tolist() == pytest.approx([80, 112, 96, 128], abs=0.5)
        assert found.scores[0] == pytest.approx(score, abs=0.05)


def test_a_damaged_manifest_is_refused_or_flies(tmp_path):
    folder, image = shutil.copytree(VERSION_1, tmp_path / "model"), blob_image((5, 7))
    for _ in damaged_in_turn([folder / "manifest.json"], 200):
        with suppress(UavExpertsError):
            detector = Detector.load(folder, backend="onnxruntime")
            found = detector.detect(image, FlightState(100, 60), focal_px=2000)
            assert found.expert in detector.bundle.manifest.heads


def test_a_manifest_saved_on_windows_reads_the_same(folder, blob_bundle):
    path = folder / "manifest.json"
    path.write_text(path.read_text(), encoding="utf-8-sig", newline="\r\n")
    assert Bundle.open(folder).manifest == Bundle.open(blob_bundle).manifest


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"format_version": 2}, "format version 2.*upgrade"),
        ({"format_version": None}, "no format_version"),
        ({"threshold": 40}, "threshold.*40"),
        ({"treshold": 0.4}, "treshold"),
        ({"class_names": ["car", "car"]}, "twice"),
        ({"telemetry": {"altitude_m": [30, -1]}}, "altitude_m needs its lowest value first"),
        ({"telemetry": {"pitch_deg": [90, 20]}}, "pitch_deg needs its lowest value first"),
        ({"trunk": "../trunk.onnx"}, "outside the bundle"),
        ({"generalist": "absent.onnx"}, "absent.onnx is missing"),
        ({"experts": [{"name": "generalist", "domain": {}, "graph": "a"}]}, "different names"),
        (
            {"experts": [{"name": "a", "domain": {"altitude_m": {"low": 9, "high": 1}}}]},
            "low edge",
        ),
    ],
)
def test_a_bad_manifest_is_refused_with_its_cause(folder, change, cause):
    edit(folder, change)
    with pytest.raises(ModelError, match=cause):
        Detector.load(folder)


@pytest.mark.parametrize(("name", "cause"), [("trunk.onnx", "damaged"), ("manifest.json", "JSON")])
def test_a_file_cut_short_is_refused(folder, name, cause):
    (folder / name).write_bytes((folder / name).read_bytes()[:50])
    with pytest.raises(ModelError, match=cause):
        Detector.load(folder)


def test_an_unknown_name_lists_the_shipped_ones():
    with pytest.raises(ModelError, match=r"shipped names \(thermal"):
        Bundle.open("termal")
