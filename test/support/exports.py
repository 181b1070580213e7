"""Tiny ONNX files, laid out as other people's exporters lay theirs out."""

import json

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

SIDE = 64
STRIDES = (8, 16, 32)
ANCHORS = sum((SIDE // stride) ** 2 for stride in STRIDES)
NOTES = {
    "names": "{0: 'red', 1: 'blue'}",
    "stride": "32",
    "imgsz": f"[{SIDE}, {SIDE}]",
    "task": "detect",
    "license": "AGPL-3.0",
}

node = helper.make_node


def model_of(nodes, inputs, outputs, constants=None, notes=None):
    """`inputs` has shapes by name. All are float32, but for the DETR family's extra inputs."""
    kinds = {"pixel_mask": TensorProto.INT64, "orig_target_sizes": TensorProto.INT64}
    graph = helper.make_graph(
        nodes,
        "tiny",
        [
            helper.make_tensor_value_info(name, kinds.get(name, TensorProto.FLOAT), shape)
            for name, shape in inputs.items()
        ],
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in outputs],
        [numpy_helper.from_array(value, name) for name, value in (constants or {}).items()],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    helper.set_model_props(model, notes or {})
    return model


def saved(model, path, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    onnx.save(model, path, **options)
    return path


def floats(values):
    return np.array(values, np.float32)


def fixed_answer(outputs, *, notes=None, image="images", shape=(1, 3, SIDE, SIDE)):
    """A model that gives the same `outputs` for every image."""
    nodes = [
        node("ReduceMax", [image], ["most"], keepdims=0),
        node("Mul", ["most", "zero"], ["nothing"]),
        *(node("Add", ["nothing", f"{name}/values"], [name]) for name in outputs),
    ]
    constants = {f"{name}/values": floats(values) for name, values in outputs.items()}
    return model_of(nodes, {image: shape}, outputs, constants | {"zero": floats(0)}, notes)


def square_finder(score=0.9, *, notes=NOTES, backbone_gain=1.0):
    """A YOLOv8 that finds each 8-pixel cell that is wholly red or blue, and gives it `score`."""
    rows, columns = np.divmod(np.arange(64), 8)
    boxes = np.full((1, 4, ANCHORS), 8, np.float32)
    boxes[0, :2, :64] = 8 * columns + 4, 8 * rows + 4
    colours = floats([[1, -1, -1], [-1, -1, 1]]).reshape(2, 3, 1, 1) * np.float32(backbone_gain)
    nodes = [
        node("AveragePool", ["images"], ["cells"], kernel_shape=[8, 8], strides=[8, 8]),
        node("Conv", ["cells", "colours"], ["contrast"]),
        node("Relu", ["contrast"], ["features"]),
        node("Conv", ["features", "head"], ["map"]),
        node("Reshape", ["map", "flat"], ["fine"]),
        node("Concat", ["fine", "coarse"], ["scores"], axis=2),
        node("Concat", ["boxes", "scores"], ["output0"], axis=1),
    ]
    constants = {
        "colours": colours,
        "head": floats(np.eye(2) * score).reshape(2, 2, 1, 1),
        "flat": np.array([1, 2, -1]),
        "coarse": np.zeros((1, 2, ANCHORS - 64), np.float32),
        "boxes": boxes,
    }
    return model_of(nodes, {"images": (1, 3, SIDE, SIDE)}, ["output0"], constants, notes)


RED_BOX, BLUE_BOX = [16, 0, 32, 16], [96, 48, 112, 64]


def two_squares():
    """A 128x64 BGR frame, black but for `RED_BOX` and `BLUE_BOX`."""
    image = np.zeros((64, 128, 3), np.uint8)
    image[0:16, 16:32, 2] = image[48:64, 96:112, 0] = 255
    return image


def write_configs(folder, model_type, names, **processor):
    folder.mkdir(parents=True, exist_ok=True)
    config = {"model_type": model_type, "id2label": dict(enumerate(names))}
    (folder / "config.json").write_text(json.dumps(config))
    (folder / "preprocessor_config.json").write_text(json.dumps(processor))
