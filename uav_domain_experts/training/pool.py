"""The training frames that are in the device's memory."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from uav_domain_experts.core.domains import Domain
from uav_domain_experts.inference.manifest import TelemetryUse
from uav_domain_experts.networks.base import Targets
from uav_domain_experts.training.augment import render
from uav_domain_experts.training.crops import CropPlanner, Crops
from uav_domain_experts.training.examples import Example, Reader
from uav_domain_experts.training.recipe import Recipe
from uav_domain_experts.training.scenes import restaged

_CROPS_PER_FRAME_READ = 8


class FramePool:
    """Holds every frame if they fit the recipe's memory, and else a sample that is often redrawn.

    A step's crops depend only on the seed, the domain and the step's number.
    """

    def __init__(
        self,
        reader: Reader,
        examples: Sequence[Example],
        use: TelemetryUse,
        recipe: Recipe,
        device: torch.device,
    ) -> None:
        shape = (reader.spec.channel_count, reader.spec.height, reader.spec.width)
        room = max(1, recipe.data.memory_mb * 2**20 // int(np.prod(shape)))
        self.frames = torch.empty(
            (min(room, len(examples)), *shape), dtype=torch.uint8, device=device
        )
        self._reader, self._examples, self._use, self._recipe = reader, examples, use, recipe
        self._box_count = max(len(example.labels) for example in examples) or 1
        self._held: tuple[Domain, int] | None = None
        self._planner: CropPlanner | None = None

    def crops(self, step: int, count: int, domain: Domain) -> Crops:
        seed = (self._recipe.seed, *domain.name.encode())
        room = len(self.frames)
        whole = room == len(self._examples)
        wanted = None if whole else (domain, step * count // (room * _CROPS_PER_FRAME_READ))
        if self._planner is None or wanted != self._held:
            examples = self._examples
            if wanted is not None:
                examples = [example for example in examples if example.lies_near(domain)]
                order = np.random.default_rng((*seed, wanted[1], 1)).permutation(len(examples))
                examples = [examples[index] for index in order[:room]]
            self._planner, self._held = self._load(examples), wanted
        return self._planner.plan(count, domain, np.random.default_rng((*seed, step, 2)))

    def rendered(self, crops: Crops, noise: Tensor) -> tuple[Tensor, Targets]:
        """The images and labels of crops that are on the pool's device."""
        image = render(self.frames, crops, self._reader.spec.pad_level, noise)
        image, targets = restaged(image, crops, self._recipe.augmentation)
        return image.to(memory_format=torch.channels_last), targets

    def _load(self, examples: Sequence[Example]) -> CropPlanner:
        for rows, images in self._reader.batches(examples):
            self.frames[rows] = images
        return CropPlanner(examples, self._box_count, self._use, self._recipe.augmentation)
