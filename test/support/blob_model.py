"""A bundle small enough to reason about: it finds white cells of a 16-pixel grid."""

import math

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from uav_domain_experts.core.domains import Band, Domain
from uav_domain_experts.core.tensors import DenseDecoder
from uav_domain_experts.inference.bundle import Bundle
from uav_domain_experts.inference.manifest import (
    Expert,
    ImageInput,
    Manifest,
    TelemetryUse,
    TrainingCamera,
)

CELL = 16
FOCAL_PX = 2050.0
DOMAINS = (
    Domain(altitude_m=Band(high=80)),
    Domain(altitude_m=Band(low=80)),
    Domain(altitude_m=Band(low=80), night=True),
)
SCORES = {"generalist": 0.6, "under80m": 0.7, "from80m": 0.8, "from80m+night": 0.9}
"""What each head scores a white cell."""


def blob_image(*cells):
    """A dim, textured 640x512 frame, white in each (column, row) cell."""
    image = np.random.default_rng(0).integers(40, 80, (512, 640), np.uint8)
    for column, row in cells:
        image[row * CELL : (row + 1) * CELL, column * CELL : (column + 1) * CELL] = 255
    return image


def _graph(node, source, target, initializers=()):
    ports = [
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, shape)]
        for name, shape in (source, target)
    ]
    graph = helper.make_graph([node], "blob", *ports, initializers)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)], ir_version=8)
    return model.SerializeToString()


def _head(score, cells):
    weight = np.array([0.1, 0, 0, 0, 0, 0], np.float32).reshape(6, 1, 1, 1)
    person = math.log(score / (1 - score)) - 25.5
    bias = np.array([person, -30, -8, -8, 8, 8], np.float32)
    return _graph(
        helper.make_node("Conv", ["means", "weight", "bias"], ["predictions"]),
        ("means", [1, 1, *cells]),
        ("predictions", [1, 6, *cells]),
        [numpy_helper.from_array(weight, "weight"), numpy_helper.from_array(bias, "bias")],
    )


def write_blob_bundle(path, **changes):
    """`changes` replace fields of the manifest."""
    manifest = Manifest(
        name="blob",
        class_names=("person", "car"),
        threshold=0.5,
        camera=TrainingCamera(kind="thermal", focal_px=FOCAL_PX),
        image=ImageInput(width=640, height=512, channels="grey"),
        telemetry=TelemetryUse(altitude_m=(30, 200), pitch_deg=(20, 90)),
        decoder=DenseDecoder(stride=CELL),
        trunk="trunk.onnx",
        generalist="generalist.onnx",
        experts=[Expert(name=d.name, domain=d, graph=f"{d.name}.onnx") for d in DOMAINS],
    ).model_copy(update=changes)
    pool = helper.make_node(
        "AveragePool", ["image"], ["means"], kernel_shape=[CELL] * 2, strides=[CELL] * 2
    )
    sides = (manifest.image.height, manifest.image.width)
    cells = [side // CELL for side in sides]
    files = {f"{name}.onnx": _head(score, cells) for name, score in SCORES.items()}
    files["trunk.onnx"] = _graph(pool, ("image", [1, 1, *sides]), ("means", [1, 1, *cells]))
    return Bundle.write(path, manifest, files).path


def large_blob_image(size, *corners, side=CELL):
    """A dim frame of this width and height, with a white square at each (left, top)."""
    image = np.tile(blob_image(), (size[1] // 512 + 1, size[0] // 640 + 1))[: size[1], : size[0]]
    for left, top in corners:
        image[top : top + side, left : left + side] = 255
    return image
