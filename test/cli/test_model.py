import json
import subprocess
import sys
from typing import get_args

import cv2
import pytest
from support.exports import BLUE_BOX, saved, square_finder, two_squares
from typer.testing import CliRunner

from uav_domain_experts.cli.main import app
from uav_domain_experts.core.errors import SettingError
from uav_domain_experts.inference.importing.facts import LayoutName
from uav_domain_experts.inference.importing.layouts import LAYOUTS


def run(*arguments):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def test_from_exports_to_detections(tmp_path):
    files = [saved(square_finder(score), tmp_path / f"{score}.onnx") for score in (0.5, 0.9)]
    bundle, photo = tmp_path / "colour", tmp_path / "photo.png"
    domains = ("--domain", "generalist", "--domain", "under30m")
    text = run("model", "import", *files, *domains, "--keep", "blue", "--out", bundle)
    assert all(part in text for part in ("yolov8", "colour camera", "under30m", "The trunk holds"))
    assert "generalist, under30m" in run("model", "info", bundle)

    cv2.imwrite(str(photo), two_squares())
    results = tmp_path / "results.json"
    run("detect", photo, "--model", bundle, "--altitude", 20, "--results", results)
    (found,) = json.loads(results.read_text())
    assert found["bbox"] == [*BLUE_BOX[:2], 16, 16]
    assert found["score"] == pytest.approx(0.9)


def test_every_option_reaches_the_manifest(tmp_path):
    path = saved(square_finder(), tmp_path / "a.onnx")
    options = (
        "--camera thermal --focal-px 900 --threshold 0.4 --licence MIT --classes hot,cold "
        "--layout yolov8 --nms-iou 0.3 --size 64x64 --channels bgr --mean 1,2,3 --std 300 "
        "--fit corner --resampling halving --pad-level 0 --backend onnxruntime --json"
    )
    report = json.loads(run("model", "import", path, "--out", tmp_path / "b", *options.split()))
    manifest = report["manifest"]
    assert report["heads"] == {"generalist": str(path)}
    assert manifest["camera"] == {"kind": "thermal", "focal_px": 900}
    assert (manifest["name"], manifest["licence"], manifest["threshold"]) == ("b", "MIT", 0.4)
    assert (manifest["class_names"], manifest["decoder"]["nms_iou"]) == (["hot", "cold"], 0.3)
    wanted = {"channels": "bgr", "mean": [1, 2, 3], "std": [300], "fit": "corner", "pad_level": 0}
    assert manifest["image"].items() >= (wanted | {"resampling": "halving"}).items()


def test_the_command_offers_every_layout():
    assert tuple(LAYOUTS) == get_args(LayoutName)
    assert "|".join(LAYOUTS) in run("model", "import", "--help")


@pytest.mark.parametrize("command", ["import", "fetch"])
def test_a_missing_extra_is_named(tmp_path, monkeypatch, command):
    monkeypatch.setitem(sys.modules, "onnx", None)
    with pytest.raises(SettingError, match=rf'pip install "\.\[{command}\]"'):
        run("model", command, "anything", "--out", tmp_path / "b")


def test_an_imported_bundle_flies_without_onnx_or_torch(tmp_path):
    run("model", "import", saved(square_finder(), tmp_path / "a.onnx"), "--out", tmp_path / "b")
    script = (
        "import sys; from uav_domain_experts import Detector; Detector.load(sys.argv[1]);"
        "assert not {'onnx', 'torch'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script, tmp_path / "b"], check=True)
