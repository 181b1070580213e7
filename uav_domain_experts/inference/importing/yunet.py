"""YuNet, the face detector of libfacedetection and OpenCV, whose export leaves its boxes coded."""

import numpy as np
from onnx import GraphProto, TensorProto, helper

from uav_domain_experts.core.errors import ModelError
from uav_domain_experts.inference.importing.facts import Facts
from uav_domain_experts.inference.importing.graphs import Appender

FACTS = Facts(layout="yunet", class_names=("face",), channels="bgr")

_STRIDES = (8, 16, 32)
_PARTS = ("cls", "obj", "bbox")


def is_yunet(graph: GraphProto) -> bool:
    outputs = {value.name for value in graph.output}
    return all(f"{part}_{stride}" in outputs for part in _PARTS for stride in _STRIDES)


def decode_in_graph(graph: GraphProto, size: tuple[int, int]) -> None:
    """Replace the outputs by `boxes` (centre and sides) and `scores`, for an input of this size.

    A score is the geometric mean of class and objectness, as in OpenCV. Landmarks are dropped.
    """
    if size[0] % _STRIDES[-1] or size[1] % _STRIDES[-1]:
        raise ModelError(f"YuNet's sides are multiples of 32, and {size[0]}x{size[1]} are not")

    add = Appender(graph, "decoding")
    classes, objects, codes = (
        add.step("Concat", *(f"{part}_{stride}" for stride in _STRIDES), axis=1) for part in _PARTS
    )
    cells = np.array(
        [(x, y, s) for s in _STRIDES for y in range(size[1] // s) for x in range(size[0] // s)]
    )
    shifts, growths = (
        add.step("Slice", codes, *(add.constant([n]) for n in (first, first + 2, 2)))
        for first in (0, 2)
    )
    centres = add.step("Add", shifts, add.constant(cells[:, :2], np.float32))
    in_cells = add.step("Concat", centres, add.step("Exp", growths), axis=2)
    add.step("Mul", in_cells, add.constant(cells[:, 2:], np.float32), into="boxes")
    add.step("Sqrt", add.step("Mul", classes, objects), into="scores")
    del graph.output[:]
    graph.output.extend(
        helper.make_tensor_value_info(name, TensorProto.FLOAT, (1, len(cells), columns))
        for name, columns in (("boxes", 4), ("scores", 1))
    )
