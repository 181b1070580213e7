"""Running a bundle's ONNX graphs with NumPy arrays in and out, as the CPU backends do."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
from numpy.typing import NDArray

from uav_domain_experts.core.cores import usable_cores
from uav_domain_experts.core.detections import Detections
from uav_domain_experts.core.pixels import Image
from uav_domain_experts.inference import decode
from uav_domain_experts.inference.backends.base import (
    Backend,
    Graph,
    Joining,
    Precision,
    blaming,
    pick_precision,
)
from uav_domain_experts.inference.bundle import Bundle
from uav_domain_experts.inference.preprocess import input_tensors

_MOST_COPIED_BYTES = 32 << 20
"""Joined to its trunk, each head holds a copy of it. Past this, the heads share one."""


class HostRunner:
    def __init__(self, bundle: Bundle, backend: str, runtime: Backend, precision: str) -> None:
        manifest = self._manifest = bundle.manifest
        self.backend, self.device = backend, runtime.device
        offered: tuple[Precision, ...] = ("float32",)
        if manifest.int8 and self.device == "cpu":
            offered = ("int8", "float32")
        self.precision = pick_precision(precision, offered, backend, bundle)
        steps = _compile(bundle, backend, runtime, self.precision)
        self._steps = {name: steps[file] for name, file in manifest.heads.items()}

    def candidates(
        self, planes: Image, flight: NDArray[np.float32], head: str, threshold: float
    ) -> Detections:
        manifest = self._manifest
        tensors = input_tensors(manifest, planes, flight)
        for graph in self._steps[head]:
            tensors.update(graph.run(tensors))
        size = (planes.shape[2], planes.shape[1])
        return decode.candidates(
            tensors, manifest.decoder, len(manifest.class_names), threshold, size
        )


def _compile(
    bundle: Bundle, backend: str, runtime: Backend, precision: Precision
) -> dict[str, list[Graph]]:
    """For each head's file, the graphs to run in turn."""
    manifest = bundle.manifest
    stored = manifest.int8 if precision == "int8" else {file: file for file in manifest.graphs}
    contents = {file: bundle.read(name) for file, name in stored.items()}
    heads = list(dict.fromkeys(manifest.heads.values()))

    def compiled(file: str, trunk: bytes | None = None) -> Graph:
        with blaming(backend, f"load {bundle.path / stored[file]}"):
            if trunk is not None and isinstance(runtime, Joining):
                return runtime.join(trunk, contents[file])
            return runtime.compile(contents[file])

    if manifest.trunk is None:
        return {file: [compiled(file)] for file in heads}
    trunk = contents[manifest.trunk]
    if isinstance(runtime, Joining) and len(trunk) * (len(heads) - 1) <= _MOST_COPIED_BYTES:
        with ThreadPoolExecutor(2 * usable_cores()) as threads:
            joined = threads.map(lambda file: [compiled(file, trunk)], heads)
            return dict(zip(heads, joined, strict=True))
    shared = compiled(manifest.trunk)
    return {file: [shared, compiled(file)] for file in heads}
