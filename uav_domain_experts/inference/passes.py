"""One pass of an image through a bundle's network, at any of a few fixed input sizes."""

import threading
import time
from typing import NamedTuple

import numpy as np

from uav_domain_experts.core.detections import Detections
from uav_domain_experts.core.domains import GENERALIST
from uav_domain_experts.core.flight import FlightState
from uav_domain_experts.core.pixels import Image
from uav_domain_experts.core.tensors import DenseDecoder
from uav_domain_experts.inference import preprocess
from uav_domain_experts.inference.backends.base import blaming
from uav_domain_experts.inference.backends.choice import open_runner
from uav_domain_experts.inference.bundle import Bundle
from uav_domain_experts.inference.decode import finish, lowest_score
from uav_domain_experts.inference.layouts import Size
from uav_domain_experts.inference.manifest import ImageInput, Manifest
from uav_domain_experts.inference.preprocess import Placement
from uav_domain_experts.inference.reshaping import COARSEST_STRIDE, ReshapedBundle

_SMALLER_SHARES = ((0.5, 0.5), (0.75, 0.75), (1.0, 0.75))
"""Of the input's width and height. The last holds a 16:9 frame, or one without its sky."""
_TIMED_PASSES = 3


class Spent(NamedTuple):
    """Seconds in the backend, and in making boxes of its candidates."""

    network_s: float = 0.0
    boxes_s: float = 0.0


class Passes:
    """Everything is compiled and run once at the start, so that nothing is in flight.

    `inputs` are the sizes on offer, the bundle's own last. Calls from several threads take turns.
    """

    def __init__(
        self, bundle: Bundle, backend: str, precision: str, threads: int | None, *, shrinking: bool
    ) -> None:
        self._bundle, manifest = bundle, bundle.manifest
        self._lock = threading.Lock()
        self.spent = Spent()
        self.runner = open_runner(bundle, backend, precision, threads)
        # A GPU takes hardly less time over a smaller input.
        smaller = _smaller_inputs(manifest) if shrinking and self.runner.device == "cpu" else []
        self.inputs = [*smaller, manifest.image]
        self._smaller_runners = {
            (spec.width, spec.height): open_runner(
                ReshapedBundle.of(bundle, spec), self.runner.backend, self.runner.precision, threads
            )
            for spec in smaller
            if not spec.size_step
        }
        for spec in self.inputs:
            for head in manifest.heads:
                self._time_ms(spec, head)

    def run(
        self,
        image: Image,
        placement: Placement,
        view: FlightState,
        head: str,
        threshold: float,
        *,
        invert: bool = False,
    ) -> Detections:
        """The boxes in an 8-bit image's own pixels, best first."""
        manifest = self._bundle.manifest
        runner = self._smaller_runners.get(placement.input_size, self.runner)
        planes = preprocess.fit(image, placement, manifest.image, invert=invert)
        flight = preprocess.flight_tensor(view)
        least = lowest_score(manifest.decoder, threshold)
        with self._lock, blaming(runner.backend, f"run {self._bundle.path}"):
            started = time.perf_counter()
            found = runner.candidates(planes, flight, head, least)
            answered = time.perf_counter()
            found = finish(found, manifest.decoder, threshold, placement)
            self.spent = Spent(
                self.spent.network_s + answered - started,
                self.spent.boxes_s + time.perf_counter() - answered,
            )
        return found

    def timings_ms(self) -> dict[Size, float]:
        """How long a pass takes now, at each size."""
        return {
            (spec.width, spec.height): min(
                self._time_ms(spec, GENERALIST) for _ in range(_TIMED_PASSES)
            )
            for spec in self.inputs
        }

    def _time_ms(self, spec: ImageInput, head: str) -> float:
        blank = np.zeros((spec.height, spec.width), np.uint8)
        placement, threshold = Placement.of(blank.shape, spec), self._bundle.manifest.threshold
        started = time.perf_counter()
        self.run(blank, placement, FlightState(), head, threshold)
        return 1000 * (time.perf_counter() - started)


def _smaller_inputs(manifest: Manifest) -> list[ImageInput]:
    """Only a graph that takes any size, or that is all convolutions, has any."""
    spec = manifest.image
    step = spec.size_step or COARSEST_STRIDE
    convolutional = isinstance(manifest.decoder, DenseDecoder)
    if not (spec.size_step or convolutional) or spec.width % step or spec.height % step:
        return []
    sizes = dict.fromkeys(
        (step * round(spec.width * across / step), step * round(spec.height * down / step))
        for across, down in _SMALLER_SHARES
    )
    return [
        spec.model_copy(update={"width": width, "height": height})
        for width, height in sizes
        if 0 < width * height < spec.width * spec.height
    ]
