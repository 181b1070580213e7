"""Running a bundle's ONNX graphs with NumPy arrays in and out, as the CPU backends do."""

import numpy as np
from numpy.typing import NDArray

from uav_domain_experts.core.detections import Detections
from uav_domain_experts.core.pixels import Image
from uav_domain_experts.inference import decode
from uav_domain_experts.inference.backends.base import (
    Backend,
    Graph,
    Precision,
    blaming,
    pick_precision,
)
from uav_domain_experts.inference.bundle import Bundle
from uav_domain_experts.inference.preprocess import image_tensor


class HostRunner:
    def __init__(self, bundle: Bundle, backend: str, runtime: Backend, precision: str) -> None:
        manifest = self._manifest = bundle.manifest
        self.backend, self.device = backend, runtime.device
        offered: tuple[Precision, ...] = ("float32",)
        if manifest.int8 and self.device == "cpu":
            offered = ("int8", "float32")
        self.precision = pick_precision(precision, offered, backend, bundle)
        graphs = {file: self._compile(runtime, bundle, file) for file in manifest.graphs}
        self._trunk = graphs[manifest.trunk] if manifest.trunk else None
        self._heads = {name: graphs[file] for name, file in manifest.heads.items()}

    def candidates(
        self, planes: Image, flight: NDArray[np.float32], head: str, threshold: float
    ) -> Detections:
        manifest = self._manifest
        tensors = {manifest.image.tensor: image_tensor(planes, manifest.image)}
        if manifest.telemetry.tensor:
            tensors[manifest.telemetry.tensor] = flight
        if self._trunk:
            tensors.update(self._trunk.run(tensors))
        outputs = self._heads[head].run(tensors)
        size = (planes.shape[2], planes.shape[1])
        return decode.candidates(
            outputs, manifest.decoder, len(manifest.class_names), threshold, size
        )

    def _compile(self, runtime: Backend, bundle: Bundle, file: str) -> Graph:
        if self.precision == "int8":
            file = bundle.manifest.int8[file]
        content = bundle.read(file)
        with blaming(self.backend, f"load {bundle.path / file}"):
            return runtime.compile(content)
