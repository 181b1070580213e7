import json

import numpy as np
import pytest
from onnx import TensorProto
from support.exports import (
    ANCHORS,
    BLUE_BOX,
    NOTES,
    RED_BOX,
    fixed_answer,
    node,
    square_finder,
    two_squares,
)

from uav_domain_experts.core.errors import ModelError, SettingError, WrongCameraError

FRAME = np.zeros((64, 64, 3), np.uint8)
FINISHED = [[[8, 8, 24, 40, 0.8, 1], [0] * 6]]


@pytest.mark.parametrize("backend", ["onnxruntime", "openvino"])
def test_an_ultralytics_export_needs_no_options(imported, backend):
    detector = imported(square_finder(), backend=backend)
    found = detector.detect(two_squares())
    by_name = {
        detector.class_names[n]: box
        for n, box in zip(found.class_ids, found.xyxy.tolist(), strict=True)
    }
    manifest = detector.bundle.manifest
    assert by_name == {"red": RED_BOX, "blue": BLUE_BOX}
    assert found.scores == pytest.approx([0.9, 0.9])
    assert (manifest.camera.kind, manifest.licence) == ("colour", "AGPL-3.0")
    assert (manifest.threshold, manifest.decoder.nms_iou) == (0.25, 0.7)
    assert manifest.static_shapes


@pytest.mark.parametrize("names", ["{0: 'red', 1: 'blue'}", "['red', 'blue']"])
def test_yolov5_from_its_own_repository(imported, names):
    rows = np.zeros((1, 3 * ANCHORS, 7))
    rows[0, 5] = 16, 24, 16, 32, 0.5, 0.1, 0.8
    found = imported(
        fixed_answer({"output0": rows}, notes={"names": names, "stride": "32"})
    ).detect(FRAME)
    assert (found.xyxy.tolist(), found.class_ids.tolist()) == ([[8, 8, 24, 40]], [1])
    assert found.scores == pytest.approx([0.4])


@pytest.mark.parametrize("note", [{"end2end": "True"}, {"args": "{'batch': 1, 'nms': True}"}])
def test_exports_with_finished_boxes(imported, note):
    found = imported(fixed_answer({"output0": FINISHED}, notes=NOTES | note)).detect(FRAME)
    assert (found.xyxy.tolist(), found.class_ids.tolist()) == ([[8, 8, 24, 40]], [1])


def test_six_columns_alone_are_ambiguous_until_the_layout_is_named(imported, tmp_path):
    model = fixed_answer({"output0": FINISHED}, notes=NOTES)
    with pytest.raises(ModelError, match=r"unknown.*output0 \(1, 2, 6\)") as refusal:
        imported(model)
    assert all(word in str(refusal.value) for word in ("--layout yolo-boxes", "--decoder", "--std"))
    assert [path.name for path in tmp_path.iterdir()] == ["model.onnx"]
    assert len(imported(model, layout="yolo-boxes").detect(FRAME)) == 1


def test_any_other_layout_can_be_described(imported):
    outputs = {"where": [[0.25, 0.25, 0.5, 0.75]], "how_sure": [0.7], "what": [0], "extra": [1]}
    parts = {"boxes": "where", "scores": "how_sure", "classes": "what"}
    decoder = {"kind": "boxes", "box_unit": "fractions"} | {
        k: {"tensor": v} for k, v in parts.items()
    }
    detector = imported(fixed_answer(outputs), decoder=json.dumps(decoder), class_names=["boat"])
    assert detector.detect(FRAME).xyxy.tolist() == [[16, 16, 32, 48]]
    assert b"extra" not in detector.bundle.read(detector.bundle.manifest.generalist)


def test_a_file_without_metadata_needs_only_its_classes(imported):
    with pytest.raises(ModelError, match=r"does not name its 2 classes.*--classes"):
        imported(square_finder(notes={}))
    assert len(imported(square_finder(notes={}), class_names=["a", "b"]).detect(two_squares())) == 2


def test_coco_s_names(imported):
    model = fixed_answer({"output0": np.zeros((1, 84, ANCHORS))})
    names = imported(model, class_names=["coco"]).class_names
    assert (len(names), names[0], names[8], names[79]) == (80, "person", "boat", "toothbrush")


def test_only_the_kept_classes_are_reported(imported):
    with pytest.raises(SettingError, match="no class 'green': choose from red, blue"):
        imported(square_finder(), keep=["green"])
    detector = imported(square_finder(), keep=["blue"])
    found = detector.detect(two_squares())
    assert detector.class_names == ("blue",)
    assert (found.xyxy.tolist(), found.class_ids.tolist()) == ([BLUE_BOX], [0])


@pytest.mark.parametrize(
    ("facts", "wanted"), [({}, (96, 64, 32, False)), ({"size": (64, 32)}, (64, 32, None, True))]
)
def test_an_export_of_any_size(imported, facts, wanted):
    notes = NOTES | {"end2end": "True", "imgsz": "[64, 96]"}
    model = fixed_answer({"output0": FINISHED}, notes=notes, shape=("batch", 3, "height", "width"))
    manifest = imported(model, **facts).bundle.manifest
    image = manifest.image
    assert (image.width, image.height, image.size_step, manifest.static_shapes) == wanted


@pytest.mark.parametrize(("depth", "facts"), [(1, {}), (3, {"camera": "thermal"})])
def test_a_model_for_a_thermal_camera(imported, depth, facts):
    notes = NOTES | {"end2end": "True"}
    model = fixed_answer({"output0": FINISHED}, notes=notes, shape=(1, depth, 64, 64))
    detector = imported(model, **facts)
    assert len(detector.detect(np.arange(4096, dtype=np.uint16).reshape(64, 64))) == 1
    with pytest.raises(WrongCameraError, match="uav-experts model fetch"):
        detector.detect(FRAME + np.uint8([0, 0, 200]))


@pytest.mark.parametrize("backend", ["onnxruntime", "openvino"])
def test_a_half_precision_input_and_nodes_out_of_order(imported, backend):
    model = square_finder()
    model.graph.input[0].type.tensor_type.elem_type = TensorProto.FLOAT16
    model.graph.node[0].input[0] = "widened"
    model.graph.node.append(node("Cast", ["images"], ["widened"], to=TensorProto.FLOAT))
    assert len(imported(model, backend=backend).detect(two_squares())) == 2


def test_the_exporter_s_notes_stay_behind(imported):
    model = square_finder(notes=NOTES | {"description": "trained on /home/someone/data.yaml"})
    model.graph.node[0].doc_string = "/home/someone/model.py"
    folder = imported(model).bundle.path
    assert not any(b"someone" in file.read_bytes() for file in folder.rglob("*.*"))


@pytest.mark.parametrize(
    ("changes", "facts", "message"),
    [
        ({"task": "obb"}, {}, "its task is 'obb'"),
        ({"names": "open('x')"}, {}, "names: is not a Python literal"),
        ({"names": "{1: 'a', 2: 'b'}"}, {}, "not numbered from 0"),
        ({}, {"class_names": ["a"]}, "1 classes are named, and as yolov8 it scores 2"),
        ({}, {"size": (32, 32)}, "fixed at 64x64"),
        ({}, {"channels": "grey"}, "has 3 channel"),
        ({}, {"layout": "detr"}, r"not of the layout detr.*\(1, 6, 84\)"),
        ({}, {"decoder": '{"kind": "boxes"}'}, "the decoder reads 'boxes'"),
    ],
)
def test_a_model_that_is_not_as_described(imported, changes, facts, message):
    with pytest.raises(ModelError, match=f"model.onnx.*{message}"):
        imported(square_finder(notes=NOTES | changes), **facts)


@pytest.mark.parametrize(
    ("facts", "message"),
    [
        ({"threshold": 25}, "threshold"),
        ({"mean": ["1", "x"]}, "mean.1"),
        ({"mean": [1, 2]}, "one for each channel"),
        ({"std": [0]}, "std"),
        ({"decoder": "boxes"}, "decoder"),
        ({"decoder": '{"kind": "boxes"}', "layout": "detr"}, "give one"),
    ],
)
def test_options_that_cannot_be_used(imported, facts, message):
    with pytest.raises(SettingError, match=message):
        imported(square_finder(), **facts)


@pytest.mark.parametrize(
    ("shape", "message"),
    [((8, 3, 64, 64), "batch size of 1"), ((1, 64, 64, 3), r"found images \(1, 64, 64, 3\)")],
)
def test_inputs_that_we_cannot_feed(imported, shape, message):
    with pytest.raises(ModelError, match=message):
        imported(fixed_answer({"output0": FINISHED}, shape=shape))


def test_columns_in_another_order_are_noticed(imported):
    model = fixed_answer({"output0": [[[8, 8, 24, 40, 37, 1]]]}, notes=NOTES)
    with pytest.raises(ModelError, match="scores a box 37"):
        imported(model, layout="yolo-boxes")
