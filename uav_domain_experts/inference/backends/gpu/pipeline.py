"""From uint8 pixels on the host to candidate boxes on the host, with the rest on the device.

It also runs on torch's CPU device, with no pinned memory, stream or CUDA graph.
"""

import gc
import logging
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from typing import Protocol

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from uav_domain_experts.core.detections import Detections
from uav_domain_experts.core.pixels import Image
from uav_domain_experts.inference import decode
from uav_domain_experts.inference.backends.base import Precision
from uav_domain_experts.inference.backends.gpu.selection import Selection
from uav_domain_experts.inference.manifest import Manifest

log = logging.getLogger(__name__)

Step = Callable[[], Mapping[str, Tensor]]
"""Queues work on the current stream, and returns the tensors that will hold the results."""

_RUNS_BEFORE_CAPTURE = 2
_CAPTURING = threading.Lock()


class Model(Protocol):
    """A bundle's networks on a device."""

    backend: str
    device: torch.device
    precision: Precision

    def bind(self, image: Tensor, flight: Tensor) -> Mapping[str, Step]:
        """For each head, a step that runs the trunk and that head on what these tensors hold."""
        ...


class Device:
    """A stream of a runner's own, and the CUDA graphs that are captured on it."""

    def __init__(self, device: torch.device) -> None:
        self.device = device
        self.stream: torch.cuda.Stream | None = None
        if device.type == "cuda":
            self.stream = torch.cuda.Stream(device)  # type: ignore[no-untyped-call]
        self.name = torch.cuda.get_device_name(device) if self.stream else device.type
        # Graphs can share memory, since each one's results are read before another runs.
        self._pool = torch.cuda.graph_pool_handle() if self.stream else None

    def current(self) -> AbstractContextManager[None]:
        """Within it, this thread's work goes to the stream."""
        return torch.cuda.stream(self.stream) if self.stream else nullcontext()

    def on_host(self, like: Tensor) -> Tensor:
        return torch.empty(like.shape, dtype=like.dtype, pin_memory=self.stream is not None)

    def wait(self) -> None:
        if self.stream:
            self.stream.synchronize()

    def captured(self, step: Step) -> Step:
        """The step as a CUDA graph, or as it is if it cannot be one."""
        if self._pool is None:
            return step
        for _ in range(_RUNS_BEFORE_CAPTURE):  # Libraries choose kernels and allocate at first.
            step()
        graph = torch.cuda.CUDAGraph()
        try:
            # In the default mode, another model flying on another thread would spoil the capture.
            with _undisturbed(), torch.cuda.graph(graph, self._pool, self.stream, "thread_local"):
                outputs = step()
        except RuntimeError as error:
            log.warning("Running without CUDA graphs, which is slower: %s", error)
            self._pool = None
            return step

        def replay() -> Mapping[str, Tensor]:
            graph.replay()
            return outputs

        return replay


@contextmanager
def _undisturbed() -> Iterator[None]:
    """A process may have one capture under way, and collecting an old engine would spoil it."""
    with _CAPTURING:
        collecting = gc.isenabled()
        gc.disable()
        try:
            yield
        finally:
            if collecting:
                gc.enable()


class _Upload:
    """A tensor at a fixed address on the device, and the pinned memory through which it is set."""

    def __init__(self, device: Device, shape: tuple[int, ...], dtype: torch.dtype) -> None:
        self.tensor = torch.zeros(shape, dtype=dtype, device=device.device)
        self._pinned = device.on_host(self.tensor)
        self._array = self._pinned.numpy()

    def send(self, values: Image | NDArray[np.float32]) -> None:
        np.copyto(self._array, values)
        self.tensor.copy_(self._pinned, non_blocking=True)


@dataclass(frozen=True)
class _Shape:
    """What belongs to one shape of input. The bound steps own the memory that graphs point to."""

    planes: _Upload
    image: Tensor
    bound: Mapping[str, Step]
    steps: dict[str, Step]


class DeviceRunner:
    def __init__(self, manifest: Manifest, model: Model) -> None:
        self._manifest, self._model = manifest, model
        self._device = Device(model.device)
        self.backend, self.precision = model.backend, model.precision
        self.device = self._device.name
        self._selection = Selection(manifest.decoder, len(manifest.class_names), model.device)
        self._flight = _Upload(self._device, (1, 3), torch.float32)
        self._mean, self._std = (
            torch.tensor(values, device=model.device).view(-1, 1, 1)
            for values in (manifest.image.mean, manifest.image.std)
        )
        self._shapes: dict[tuple[int, ...], _Shape] = {}
        self._downloads: dict[tuple[str, torch.Size], Tensor] = {}
        if stream := self._device.stream:  # The weights went up on the caller's stream.
            stream.wait_stream(torch.cuda.current_stream(model.device))

    def candidates(
        self, planes: Image, flight: NDArray[np.float32], head: str, threshold: float
    ) -> Detections:
        with self._device.current():
            shape = self._shapes.get(planes.shape) or self._add_shape(planes.shape)
            step = shape.steps.get(head) or self._add_step(shape, head)
            shape.planes.send(planes)
            self._flight.send(flight)
            tables = {name: self._download(name, table) for name, table in step().items()}
            self._device.wait()
        return decode.candidates(
            {name: table.numpy() for name, table in tables.items()},
            self._selection.decoder,
            len(self._manifest.class_names),
            threshold,
            (planes.shape[2], planes.shape[1]),
        )

    def _add_shape(self, sides: tuple[int, ...]) -> _Shape:
        image = torch.zeros(1, *sides, device=self._model.device)
        bound = self._model.bind(image, self._flight.tensor)
        self._shapes[sides] = _Shape(_Upload(self._device, sides, torch.uint8), image, bound, {})
        return self._shapes[sides]

    def _add_step(self, shape: _Shape, head: str) -> Step:
        spec, mean, std, selection = self._manifest.image, self._mean, self._std, self._selection
        planes, image, run = shape.planes.tensor, shape.image, shape.bound[head]

        def step() -> Mapping[str, Tensor]:
            image.copy_(planes)
            if any(spec.mean):
                image.sub_(mean)
            if spec.std != (1,):
                image.div_(std)
            return selection(run())

        shape.steps[head] = self._device.captured(step) if self._manifest.static_shapes else step
        return shape.steps[head]

    def _download(self, name: str, table: Tensor) -> Tensor:
        if not self._manifest.static_shapes:
            return table.cpu()
        if (key := (name, table.shape)) not in self._downloads:
            self._downloads[key] = self._device.on_host(table)
        return self._downloads[key].copy_(table, non_blocking=True)
