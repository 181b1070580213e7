"""What the Detector needs from a backend."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, Literal, Protocol, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from uav_domain_experts.core.detections import Detections
from uav_domain_experts.core.errors import ModelError, SettingError
from uav_domain_experts.core.pixels import Image
from uav_domain_experts.inference.bundle import Bundle

Tensors = Mapping[str, NDArray[Any]]
Precision = Literal["float32", "float16", "int8"]


class Runner(Protocol):
    """A bundle opened on a backend. It runs one frame at a time."""

    backend: str
    device: str
    """`cpu`, or the GPU's name."""
    precision: Precision

    def candidates(
        self, planes: Image, flight: NDArray[np.float32], head: str, threshold: float
    ) -> Detections:
        """The boxes that score at least `threshold`, in pixels of the input and in no order.

        `planes` is uint8 (channels, height, width), and `flight` is (1, 3). The result is the
        caller's to keep. The first call with each head and shape may be slow.
        """
        ...


class Graph(Protocol):
    def run(self, tensors: Tensors) -> Tensors:
        """Take the inputs from `tensors` by name. The outputs are valid until the next run."""
        ...


class Backend(Protocol):
    """A runtime that takes any ONNX graph, with NumPy arrays in and out."""

    device: str

    def compile(self, onnx: bytes) -> Graph: ...


@runtime_checkable
class Joining(Protocol):
    """A backend that can make one graph of a trunk and a head. Several threads may call it."""

    def join(self, trunk: bytes, head: bytes) -> Graph: ...


def pick_precision(
    wanted: str, offered: tuple[Precision, ...], backend: str, bundle: Bundle
) -> Precision:
    """`auto` takes the first that is offered. One that is asked for and absent is an error."""
    for precision in offered:
        if wanted in ("auto", precision):
            return precision
    advice = ". `uav-experts model export --format int8` adds int8 graphs to a bundle"
    raise SettingError(
        f"{backend} offers {bundle.manifest.name!r} in {' or '.join(offered)}, and not in {wanted}"
        + (advice if wanted == "int8" and not bundle.manifest.int8 else "")
    )


@contextmanager
def blaming(backend: str, action: str) -> Iterator[None]:
    """Turn whatever a runtime raises into a ModelError that says what it was doing."""
    try:
        yield
    except KeyError as error:
        raise ModelError(f"cannot {action}: nothing provides the tensor {error}") from error
    except Exception as error:  # The runtimes' exceptions share no narrower base.
        raise ModelError(f"{backend} cannot {action}: {error}") from error
