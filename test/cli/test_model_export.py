import json

import numpy as np
import onnx
import pytest
from support.blob_model import SCORES, blob_image
from support.gpu import simulate_gpu
from support.labelled_blobs import write_dataset
from support.small_bundles import small_bundle, warm_things
from typer.testing import CliRunner

from uav_domain_experts import Detector
from uav_domain_experts.cli.main import app
from uav_domain_experts.core.errors import SettingError, UavExpertsError
from uav_domain_experts.inference.backends import choice
from uav_domain_experts.inference.backends.choice import open_backend


def export(*arguments):
    command = ["model", "export", *map(str, arguments), "--json"]
    result = CliRunner().invoke(app, command, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)


def run(content, tensors):
    return open_backend("onnxruntime", 1)[1].compile(content).run(tensors)


@pytest.mark.parametrize(
    ("options", "gap"),
    [
        ("", 1e-5),
        ("--precision float16", 0.01),
        ("--precision int8", 0.2),
        ("--precision int8 --symmetric", 0.2),
    ],
)
def test_one_file_gives_what_the_trunk_and_the_head_give(tmp_path, options, gap):
    bundle, path = small_bundle(), tmp_path / "one.onnx"
    manifest, head = bundle.manifest, list(bundle.manifest.heads)[-1]
    export(bundle.path, "--out", path, "--expert", head, *options.split())
    onnx.checker.check_model(path, full_check=True)
    inputs = {
        "image": warm_things(manifest.image)[None].astype(np.float32),
        "flight": np.array([[90, 60, 1]], np.float32),
    }
    features = run(bundle.read(manifest.trunk), inputs)
    wanted = run(bundle.read(manifest.heads[head]), inputs | features)["predictions"]
    (found,) = run(path.read_bytes(), inputs).values()
    scores = [1 / (1 + np.exp(-each[:, :-4])) for each in (found, wanted)]
    assert np.abs(scores[0] - scores[1]).max() < gap < scores[1].max()
    notes = {note.key: note.value for note in onnx.load(path).metadata_props}
    assert json.loads(notes["uav_domain_experts"])["class_names"] == list(manifest.class_names)


def test_an_int8_bundle_still_finds_its_objects(blob_bundle, tmp_path):
    frames, out = write_dataset(tmp_path / "frames"), tmp_path / "int8"
    export(blob_bundle, "--format", "int8", "--dataset", frames, "--out", out)
    detector = Detector.load(out, backend="onnxruntime", precision="int8")
    assert detector.detect(blob_image((3, 4))).xyxy.tolist() == [[48, 64, 64, 80]]


def test_an_exported_file_is_not_taken_for_a_bundle(blob_bundle, tmp_path):
    export(blob_bundle, "--out", tmp_path / "one.onnx")
    with pytest.raises(UavExpertsError, match="make one of it with `uav-experts model import`"):
        Detector.load(tmp_path / "one.onnx")


def test_engines_that_were_exported_are_not_built_in_flight(blob_bundle, tmp_path, monkeypatch):
    trt, folder = simulate_gpu(monkeypatch), tmp_path / "engines"
    assert export(blob_bundle, "--format", "engines", "--out", folder)["precision"] == "float16"
    assert trt.builds == len(list(folder.iterdir())) == 1 + len(SCORES)
    monkeypatch.setenv("UAV_EXPERTS_ENGINES", str(folder))
    assert len(Detector.load(blob_bundle, backend="tensorrt").detect(blob_image((3, 4)))) == 1
    assert trt.builds == 1 + len(SCORES)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--expert high", "choose from generalist"),
        ("--precision int8", "--format int8"),
        ("--symmetric", "only int8"),
        ("--format int8", "needs a --dataset"),
        ("--format engines --expert from80m", "takes no --expert"),
        ("--format engines --precision half", "unknown precision"),
    ],
)
def test_a_refusal_leaves_nothing(blob_bundle, tmp_path, options, cause):
    with pytest.raises(UavExpertsError, match=cause):
        export(blob_bundle, "--out", tmp_path / "out", *options.split())
    assert not list(tmp_path.iterdir())


def test_a_file_is_not_overwritten(blob_bundle, tmp_path):
    (path := tmp_path / "mine.onnx").write_text("mine")
    with pytest.raises(SettingError, match="already exists"):
        export(blob_bundle, "--out", path)
    assert path.read_text() == "mine"


def test_int8_says_that_it_needs_onnxruntime(blob_bundle, tmp_path, monkeypatch):
    monkeypatch.setattr(choice, "find_spec", lambda name: name == "openvino")
    with pytest.raises(UavExpertsError, match="onnxruntime is not installed: pip install"):
        export(blob_bundle, "--format", "int8", "--dataset", tmp_path, "--out", tmp_path / "out")
