"""The `tensorrt` backend: a trunk's and a head's engines, run on torch's tensors and stream."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from uav_domain_experts.core.errors import ModelError
from uav_domain_experts.inference import precisions
from uav_domain_experts.inference.backends.base import Precision
from uav_domain_experts.inference.backends.gpu.engines import Engines
from uav_domain_experts.inference.backends.gpu.pipeline import Step
from uav_domain_experts.inference.bundle import Bundle


@dataclass(frozen=True)
class _Engine:
    """An engine, and the tensors that it reads and writes."""

    native: Any
    inputs: dict[str, Tensor]
    outputs: dict[str, Tensor]


@dataclass(frozen=True)
class _Context:
    """It holds on to all the memory whose addresses TensorRT was given."""

    native: Any
    engine: _Engine
    scratch: Tensor


class TensorRtModel:
    backend = "tensorrt"

    def __init__(
        self, bundle: Bundle, precision: Precision, device: torch.device, engines: Engines
    ) -> None:
        self.precision, self.device = precision, device
        self._bundle, self._engines = bundle, engines
        self._scratch = torch.empty(1, dtype=torch.uint8, device=device)

    def bind(self, image: Tensor, flight: Tensor) -> Mapping[str, Step]:
        manifest = self._bundle.manifest
        tensors = {manifest.image.tensor: image}
        if manifest.telemetry.tensor:
            tensors[manifest.telemetry.tensor] = flight
        engines = {}
        for file in manifest.graphs:  # The trunk comes first, and every head reads its outputs.
            engines[file] = self._load(file, tensors)
            if file == manifest.trunk:
                tensors |= engines[file].outputs
        self._engines.release_builder()
        # Engines take turns on one stream, so one block of scratch memory serves them all.
        size = max(engine.native.device_memory_size_v2 for engine in engines.values())
        if size > len(self._scratch):
            self._scratch = torch.empty(size, dtype=torch.uint8, device=self.device)
        # A context may be captured in only one CUDA graph, so each head has one for the trunk.
        trunk = [engines[manifest.trunk]] if manifest.trunk else []
        return {
            name: partial(self._run, [self._context(each) for each in (*trunk, engines[file])])
            for name, file in manifest.heads.items()
        }

    def _load(self, file: str, tensors: Mapping[str, Tensor]) -> _Engine:
        bundle, trt = self._bundle, self._engines.trt
        model = precisions.read_graph(bundle, file, self.precision)
        shapes = {name: tuple(tensor.shape) for name, tensor in tensors.items()}
        model = precisions.with_input_shapes(precisions.symmetric(model), shapes)
        native = self._engines.load(model.SerializeToString(), f"{file} in {self.precision}")
        inputs, outputs = {}, {}
        for name in map(native.get_tensor_name, range(native.num_io_tensors)):
            if native.is_shape_inference_io(name):  # TensorRT would read it on the host.
                raise ModelError(
                    f"{file} passes on the shape {name!r}. Export the model at a fixed size, or "
                    "use another backend"
                )
            if native.get_tensor_mode(name) == trt.TensorIOMode.INPUT:
                inputs[name] = tensors[name]
                continue
            shape = tuple(native.get_tensor_shape(name))
            if -1 in shape:
                raise ModelError(
                    f"the size of the output {name!r} of {file} depends on the image. Export the "
                    "model with a fixed number of boxes, or use another backend"
                )
            zeros = np.zeros(shape, trt.nptype(native.get_tensor_dtype(name)))
            outputs[name] = torch.from_numpy(zeros).to(self.device)
        return _Engine(native, inputs, outputs)

    def _context(self, engine: _Engine) -> _Context:
        strategy = self._engines.trt.ExecutionContextAllocationStrategy.USER_MANAGED
        native = engine.native.create_execution_context(strategy)
        if native is None:
            raise ModelError("it made no execution context: see its log above")
        native.set_device_memory(self._scratch.data_ptr(), len(self._scratch))
        for name, tensor in (engine.inputs | engine.outputs).items():
            if not native.set_tensor_address(name, tensor.data_ptr()):
                raise ModelError(f"it refused the memory for {name!r}: see its log above")
        return _Context(native, engine, self._scratch)

    def _run(self, contexts: list[_Context]) -> Mapping[str, Tensor]:
        on_gpu = self.device.type == "cuda"
        stream = torch.cuda.current_stream(self.device).cuda_stream if on_gpu else 0
        for context in contexts:
            if not context.native.execute_async_v3(stream):
                raise RuntimeError("an engine did not run: see TensorRT's log above")
        return contexts[-1].engine.outputs
