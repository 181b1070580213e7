"""What the Detector needs from a runtime."""

from collections.abc import Mapping
from typing import Any, Protocol

from numpy.typing import NDArray

Tensors = Mapping[str, NDArray[Any]]


class Graph(Protocol):
    def run(self, tensors: Tensors) -> Tensors:
        """Take the inputs from `tensors` by name. The outputs are valid until the next run."""
        ...


class Backend(Protocol):
    def compile(self, onnx: bytes) -> Graph: ...
