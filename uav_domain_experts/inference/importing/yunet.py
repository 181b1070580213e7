"""YuNet, the face detector of libfacedetection and OpenCV, whose export leaves its boxes coded."""

import numpy as np
from numpy.typing import ArrayLike
from onnx import GraphProto, TensorProto, helper, numpy_helper

from uav_domain_experts.core.errors import ModelError
from uav_domain_experts.inference.importing.facts import Facts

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

    def step(operation: str, *sources: str, into: str = "") -> str:
        made = into or f"decoding/{len(graph.node)}"
        graph.node.append(helper.make_node(operation, sources, [made]))
        return made

    def joined(sources: list[str], axis: int) -> str:
        made = step("Concat", *sources)
        graph.node[-1].attribute.append(helper.make_attribute("axis", axis))
        return made

    def constant(numbers: ArrayLike, dtype: type = np.float32) -> str:
        name = f"decoding/constant{len(graph.initializer)}"
        graph.initializer.append(numpy_helper.from_array(np.array(numbers, dtype), name))
        return name

    classes, objects, codes = (joined([f"{part}_{s}" for s in _STRIDES], 1) for part in _PARTS)
    cells = np.array(
        [(x, y, s) for s in _STRIDES for y in range(size[1] // s) for x in range(size[0] // s)]
    )
    shifts, growths = (
        step("Slice", codes, *(constant([n], np.int64) for n in (first, first + 2, 2)))
        for first in (0, 2)
    )
    in_cells = joined([step("Add", shifts, constant(cells[:, :2])), step("Exp", growths)], 2)
    step("Mul", in_cells, constant(cells[:, 2:]), into="boxes")
    step("Sqrt", step("Mul", classes, objects), into="scores")
    del graph.output[:]
    graph.output.extend(
        helper.make_tensor_value_info(name, TensorProto.FLOAT, (1, len(cells), columns))
        for name, columns in (("boxes", 4), ("scores", 1))
    )
