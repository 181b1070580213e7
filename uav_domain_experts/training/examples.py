"""A dataset's frames as the network sees them in flight."""

import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from uav_domain_experts.core.domains import Domain
from uav_domain_experts.core.errors import TrainingError
from uav_domain_experts.core.flight import FlightState
from uav_domain_experts.core.pixels import Image, is_colour, to_uint8
from uav_domain_experts.datasets.store import Dataset, Labels, Record
from uav_domain_experts.inference import preprocess
from uav_domain_experts.inference.manifest import ImageInput, TrainingCamera
from uav_domain_experts.inference.preprocess import Placement

_FRAMES_PER_READ = 16


@dataclass(frozen=True, slots=True, eq=False)
class Example:
    """A labelled frame. The altitude in `state` is scaled to the training camera's lens."""

    record: Record
    labels: Labels
    placement: Placement
    state: FlightState

    def lies_in(self, domain: Domain) -> bool:
        return domain.contains(self.state, self.record.label_domain)


@dataclass(frozen=True)
class Reader:
    dataset: Dataset
    spec: ImageInput
    camera: TrainingCamera

    def example(self, record: Record) -> Example:
        if record.labels is None or record.image is None or not (record.width and record.height):
            raise TrainingError(f"{record.name} in {self.dataset.root} has labels but no image")
        placement = Placement.of((record.height, record.width), self.spec)
        state = record.state
        if state.altitude_m is not None:
            factor = preprocess.lens_factor(self.camera, placement, record.focal_px)
            state = replace(state, altitude_m=state.altitude_m * factor)
        return Example(record, record.labels, placement, state)

    def batches(self, examples: Sequence[Example]) -> Iterator[tuple[slice, Tensor]]:
        """The images, a few at a time, as uint8 (frames, channels, height, width)."""
        with ThreadPoolExecutor(os.cpu_count()) as threads:
            for start in range(0, len(examples), _FRAMES_PER_READ):
                rows = slice(start, min(start + _FRAMES_PER_READ, len(examples)))
                yield rows, torch.from_numpy(np.stack([*threads.map(self._read, examples[rows])]))

    def _read(self, example: Example) -> Image:
        image = to_uint8(self.dataset.read_image(example.record))
        if self.camera.kind == "thermal" and is_colour(image):
            raise TrainingError(
                f"{self.dataset.image_path(example.record)} is in colour, and the recipe's "
                "camera.kind is thermal: set it to colour"
            )
        return preprocess.fit(image, example.placement, self.spec)
