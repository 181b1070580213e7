"""A graph with YuNet's outputs, whose one answer can be worked out by hand."""

import math

import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper

from uav_domain_experts.core.errors import ModelError

COLUMNS = {"cls": 1, "obj": 1, "bbox": 4, "kps": 10}


def yunet(size):
    """A cell's class is its mean blue level over 255, and its other outputs are fixed."""
    biases = {"cls": [0], "obj": [0.81], "bbox": [0.5, 0.25, math.log(2), 0], "kps": [0] * 10}
    nodes, constants, outputs = [], [], []
    for stride in (8, 16, 32):
        for part, columns in COLUMNS.items():
            name = f"{part}_{stride}"
            weight = np.zeros((columns, 3, stride, stride), np.float32)
            weight[:, 0] = (part == "cls") / (255 * stride**2)
            arrays = weight, np.float32(biases[part]), np.array([1, -1, columns])
            constants += map(numpy_helper.from_array, arrays, (name + each for each in "wbs"))
            convolved = ["input", f"{name}w", f"{name}b"]
            nodes += [
                helper.make_node("Conv", convolved, [f"{name}c"], strides=[stride] * 2),
                helper.make_node("Transpose", [f"{name}c"], [f"{name}t"], perm=[0, 2, 3, 1]),
                helper.make_node("Reshape", [f"{name}t", f"{name}s"], [name]),
            ]
            outputs.append(helper.make_tensor_value_info(name, TensorProto.FLOAT, None))
    image = helper.make_tensor_value_info("input", TensorProto.FLOAT, [1, 3, *size[::-1]])
    graph = helper.make_graph(nodes, "yunet", [image], outputs, constants)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 11)], ir_version=6)


@pytest.mark.parametrize(
    ("declared", "facts"), [((96, 64), {}), (("width", "height"), {"size": (96, 64)})]
)
def test_yunet_is_recognised_and_its_boxes_are_decoded(imported, declared, facts):
    detector = imported(yunet(declared), **facts)
    image = np.zeros((128, 192, 3), np.uint8)
    image[48:64, 112:128, 0] = image[:16, :16, 2] = 255
    found = detector.detect(image)
    assert detector.class_names == ("face",)
    # Cell (7, 3) of stride 8 has its box's centre at (60, 26), and the frame is twice as large.
    assert found.xyxy == pytest.approx(np.array([[104, 44, 136, 60]]), abs=1e-3)
    assert found.scores == pytest.approx([0.9], abs=1e-3)


def test_a_size_that_yunet_cannot_take_is_refused(imported):
    with pytest.raises(ModelError, match="multiples of 32"):
        imported(yunet(("width", "height")), size=(100, 64))
