import os

import onnx
import pytest
from support.exports import saved, square_finder, two_squares

from uav_domain_experts import Detector
from uav_domain_experts.core.errors import ModelError, SettingError
from uav_domain_experts.inference.importing.assemble import import_models
from uav_domain_experts.inference.importing.onnx_file import read_onnx


@pytest.fixture
def export(tmp_path):
    """export/model.onnx, with its tensors in export/weights.bin."""
    options = {"save_as_external_data": True, "location": "weights.bin", "size_threshold": 0}
    return saved(square_finder(), tmp_path / "export" / "model.onnx", **options)


def rewrite(export, key, value):
    model = onnx.load(export, load_external_data=False)
    for entry in (entry for tensor in model.graph.initializer for entry in tensor.external_data):
        if entry.key == key:
            entry.value = value
    export.write_bytes(model.SerializeToString())


def test_tensors_beside_the_file_go_into_the_bundle(export, tmp_path):
    import_models([export], tmp_path / "bundle")
    (export.parent / "weights.bin").unlink()
    assert len(Detector.load(tmp_path / "bundle").detect(two_squares())) == 2


@pytest.mark.parametrize("how", ["parent", "absolute", "link"])
def test_tensors_outside_the_folder_are_refused(export, tmp_path, how):
    moved = (export.parent / "weights.bin").rename(tmp_path / "weights.bin")
    if how == "link":
        (export.parent / "weights.bin").symlink_to(moved)
    else:
        rewrite(export, "location", str(moved) if how == "absolute" else "../weights.bin")
    with pytest.raises(ModelError, match="outside its folder"):
        read_onnx(export)


def test_tensors_that_were_left_behind(export):
    (export.parent / "weights.bin").unlink()
    with pytest.raises(ModelError, match=r"'weights\.bin', which is not in its folder"):
        read_onnx(export)


def test_tensors_that_are_cut_short(export, tmp_path):
    os.truncate(export.parent / "weights.bin", 100)
    with pytest.raises(ModelError, match=r"model\.onnx"):
        import_models([export], tmp_path / "bundle")


@pytest.mark.parametrize("name", ["model.onnx", "weights.bin"])
def test_too_large_a_model_is_refused_unread(export, name):
    os.truncate(export.parent / name, 2**31)
    with pytest.raises(ModelError, match="over the limit"):
        read_onnx(export)


@pytest.mark.parametrize(
    "content",
    [b"", b"PK\x03\x04 a torch checkpoint", square_finder().SerializeToString()[:900]],
    ids=["empty", "checkpoint", "cut"],
)
def test_what_is_not_onnx(tmp_path, content):
    (tmp_path / "best.pt").write_bytes(content)
    with pytest.raises(ModelError, match=r"best\.pt is not an ONNX model.*yolo export"):
        read_onnx(tmp_path / "best.pt")


def test_a_graph_that_cannot_run_leaves_nothing(imported, tmp_path):
    model = square_finder()
    model.graph.node[0].op_type = "Unheard"
    with pytest.raises(ModelError, match=r"cannot run it.*Unheard"):
        imported(model)
    assert [path.name for path in tmp_path.iterdir()] == ["model.onnx"]


def test_a_cycle(imported):
    model = square_finder()
    model.graph.node[0].input[0] = "features"
    with pytest.raises(ModelError, match="cycle"):
        imported(model)


def test_a_folder_in_use_is_not_overwritten(export):
    with pytest.raises(SettingError, match="already exists"):
        import_models([export], export.parent)
    assert export.exists()
