import json
import shutil

import pytest

from uav_domain_experts import Detector
from uav_domain_experts.core.errors import ModelError
from uav_domain_experts.inference.bundle import Bundle


@pytest.fixture
def folder(blob_bundle, tmp_path):
    return shutil.copytree(blob_bundle, tmp_path / "modèle 1")


def edit(folder, change):
    path = folder / "manifest.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | change))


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
