"""A graph's convolutions, with weights that can be changed in place."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import numpy_helper

from uav_domain_experts.inference.importing.graphs import reads

Floats = NDArray[np.floating[Any]]

_DAMPING = 0.003
_STEPS = 64
"""Either side of zero. With all 8 bits, sums overflow on x86 processors that lack VNNI."""


@dataclass(eq=False)
class Convolution:
    """`weight` is (groups, outputs of a group, inputs of a group, taps)."""

    node: onnx.NodeProto
    weight: Floats
    bias: Floats
    shape: tuple[int, ...]

    @property
    def is_depthwise(self) -> bool:
        return bool(self.weight.shape[2] == 1)

    def _by_input(self, values: Floats) -> Floats:
        return values.reshape(len(self.weight), 1, -1, 1)

    def reliance(self) -> Floats:
        """For each input channel, the largest share of a filter's strongest weight that it has."""
        size = np.abs(self.weight)
        share = size / size.max(axis=(2, 3), keepdims=True).clip(min=1e-20)
        return np.asarray(share.max(axis=(1, 3))).ravel()

    def scale_inputs(self, factors: Floats) -> None:
        self.weight = self.weight * self._by_input(factors)

    def scale_outputs(self, factors: Floats) -> None:
        self.weight = self.weight * factors.reshape(len(self.weight), -1, 1, 1)
        self.bias = self.bias * factors

    def round(self, mean: Floats, covariance: Floats) -> None:
        """Put the weights on the integer grid, given the moments of the patches that they meet.

        As in GPTQ, the weights not yet rounded make up for the error of each one that is. The bias
        takes up the mean of what is left.
        """
        exact = self.weight.reshape(*self.weight.shape[:2], -1).astype(np.float64)
        limit = np.abs(exact).max(axis=2).clip(min=1e-20)
        size = exact.shape[2]
        damping = _DAMPING * np.trace(covariance, axis1=1, axis2=2) / size + 1e-20
        inverse = np.linalg.inv(covariance + damping[:, None, None] * np.eye(size))
        spread = np.linalg.cholesky(inverse).swapaxes(1, 2)
        weight, step = exact.copy(), limit / _STEPS
        strongest = np.abs(exact).argmax(axis=2)
        for at in range(size):
            # The strongest weight sets the grid when the quantiser comes, so it must not move.
            wanted = np.where(strongest == at, exact[..., at], weight[..., at])
            rounded = np.rint(wanted / step).clip(-_STEPS, _STEPS) * step
            error = (weight[..., at] - rounded) / spread[:, None, at, at]
            weight[..., at + 1 :] -= error[..., None] * spread[:, None, at, at + 1 :]
            weight[..., at] = rounded
        self.bias = self.bias - ((weight - exact) * mean[:, None]).sum(axis=2).ravel()
        self.weight = weight.reshape(self.weight.shape)


def read_convolutions(graph: onnx.GraphProto) -> list[Convolution]:
    """The two-dimensional ones, whose weights and biases are float32 constants."""
    constants = {t.name: t for t in graph.initializer if t.data_type == onnx.TensorProto.FLOAT}
    found = []
    for node in graph.node:
        if node.op_type != "Conv" or not all(name in constants for name in node.input[1:]):
            continue
        weight, *bias = (numpy_helper.to_array(constants[name]) for name in node.input[1:])
        if weight.ndim == 4:
            groups = next((each.i for each in node.attribute if each.name == "group"), 1)
            grouped = weight.reshape(groups, len(weight) // groups, weight.shape[1], -1)
            offsets = bias[0] if bias else np.zeros(len(weight), np.float32)
            found.append(Convolution(node, grouped, offsets, weight.shape))
    return found


def write_convolutions(graph: onnx.GraphProto, convolutions: list[Convolution]) -> None:
    """Give each one constants of its own, since several may have shared them."""
    for each in convolutions:
        stem = each.node.output[0]
        each.node.input[1:] = [f"{stem}/weight", f"{stem}/bias"]
        arrays = (each.weight.reshape(each.shape), each.bias)
        for name, array in zip(each.node.input[1:], arrays, strict=True):
            graph.initializer.append(numpy_helper.from_array(array.astype(np.float32), name))
    used = {name for node in graph.node for name in reads(node)}
    used.update(value.name for value in (*graph.input, *graph.output))
    kept = [tensor for tensor in graph.initializer if tensor.name in used]
    graph.ClearField("initializer")
    graph.initializer.extend(kept)
