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
_PIXELS_PER_READ = 2**23
_NEAR_ALTITUDE_SHARE = 0.12
_NEAR_PITCH_DEG = 6.0


@dataclass(frozen=True, slots=True, eq=False)
class Example:
    """A labelled frame. The altitude in `state` is scaled to the training camera's lens.

    `weight` multiplies how often it is drawn.
    """

    record: Record
    labels: Labels
    placement: Placement
    state: FlightState
    weight: float = 1.0

    def lies_in(self, domain: Domain) -> bool:
        return domain.contains(self.state, self.record.label_domain)

    def lies_near(self, domain: Domain) -> bool:
        """Whether it lies in the domain, or so close that a noisy reading could put it there."""
        margin_m = _NEAR_ALTITUDE_SHARE * max(self.state.altitude_m or 0, 0)
        label = self.record.label_domain
        return domain.contains(self.state, label, margin_m=margin_m, margin_deg=_NEAR_PITCH_DEG)


@dataclass(frozen=True)
class Reader:
    dataset: Dataset
    spec: ImageInput
    camera: TrainingCamera
    single_class: str | None = None

    @property
    def class_names(self) -> tuple[str, ...]:
        return (self.single_class,) if self.single_class else self.dataset.class_names

    def example(self, record: Record) -> Example:
        if record.labels is None or record.image is None or not (record.width and record.height):
            raise TrainingError(f"{record.name} in {self.dataset.root} has labels but no image")
        placement = Placement.of((record.height, record.width), self.spec)
        state = record.state
        if state.altitude_m is not None:
            factor = preprocess.lens_factor(self.camera, placement, record.focal_px)
            state = replace(state, altitude_m=state.altitude_m * factor)
        labels = record.labels
        if self.single_class:
            labels = labels.renumbered([0] * len(self.dataset.class_names))
            record = replace(record, labels=labels)
        return Example(record, labels, placement, state)

    def batches(self, examples: Sequence[Example]) -> Iterator[tuple[slice, Tensor]]:
        """The images, a few at a time, as uint8 (frames, channels, height, width)."""
        room = _PIXELS_PER_READ // (self.spec.width * self.spec.height)
        count = min(max(room, 1), _FRAMES_PER_READ)
        with ThreadPoolExecutor(os.cpu_count()) as threads:
            for start in range(0, len(examples), count):
                rows = slice(start, min(start + count, len(examples)))
                yield rows, torch.from_numpy(np.stack([*threads.map(self._read, examples[rows])]))

    def _read(self, example: Example) -> Image:
        image = to_uint8(self.dataset.read_image(example.record))
        if self.camera.kind == "thermal" and is_colour(image):
            raise TrainingError(
                f"{self.dataset.image_path(example.record)} is in colour, and the recipe's "
                "camera.kind is thermal: set it to colour"
            )
        return preprocess.fit(image, example.placement, self.spec)
