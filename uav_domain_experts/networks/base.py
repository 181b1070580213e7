"""The interface that every model family has, and the split into a trunk and a head."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import ClassVar, NamedTuple

import torch
from torch import Tensor, distributed, nn

from uav_domain_experts.core.tensors import Decoder


class Targets(NamedTuple):
    """A batch's labels, padded to one length so that every step has the same shapes.

    `xyxy` is (batch, boxes, 4) and the rest are (batch, boxes). A row is an object, a region to
    ignore, or padding, which is neither.
    """

    xyxy: Tensor
    class_ids: Tensor
    is_object: Tensor
    is_ignored: Tensor

    def objects(self, row: int) -> tuple[Tensor, Tensor]:
        """One image's boxes and class ids."""
        (rows,) = self.is_object[row].nonzero(as_tuple=True)
        return self.xyxy[row, rows], self.class_ids[row, rows]

    def excuses(self, row: int, xyxy: Tensor) -> Tensor:
        """Which of these boxes lie at least half inside one of that image's regions to ignore."""
        regions = self.xyxy[row, self.is_ignored[row], None]
        low = torch.maximum(regions[..., :2], xyxy[:, :2])
        high = torch.minimum(regions[..., 2:], xyxy[:, 2:])
        inside = (high - low).relu().prod(dim=-1)
        return (2 * inside >= (xyxy[:, 2:] - xyxy[:, :2]).prod(dim=-1)).any(dim=0)


def loss_divisor(count: Tensor) -> Tensor:
    """What to divide a sum over `count` things by, for a mean over every process's batch."""
    if not distributed.is_initialized():
        return count.clamp(min=1)
    total = count.detach().clone()
    distributed.all_reduce(total)
    return total.clamp(min=1) / distributed.get_world_size()


class Network(nn.Module, ABC):
    """A backbone of stages, and a head that reads the outputs of the last few.

    Images are float (batch, channels, height, width) with levels in 0..255, grey or RGB, and any
    sides that are multiples of 32. `flight` is (batch, 3), as `core.tensors.UNKNOWN` describes it.
    """

    variants: ClassVar[tuple[str, ...]]
    learning_rate: ClassVar[float]
    """AdamW's peak rate, where the recipe gives none."""
    capturable: ClassVar[bool] = False
    """Whether a training step has fixed shapes and reads nothing back, as a CUDA graph needs."""
    teachable: ClassVar[bool] = False
    """Whether `loss` uses `taught`."""
    static_shapes: ClassVar[bool] = True
    """Whether every tensor inside `predict` has a shape that the image's content cannot change."""

    stages: nn.ModuleList
    head: nn.Module
    head_inputs: int
    """How many of the last stages the head reads."""
    class_layers: tuple[str, ...]
    """The names of the layers whose meaning depends on the class list."""
    decoder: Decoder

    def __init__(self, variant: str, class_count: int, channels: int, pretrained: bool) -> None:
        super().__init__()
        self.class_count = class_count

    def advance(self, features: Sequence[Tensor], start: int, stop: int | None) -> list[Tensor]:
        """Run `stages[start:stop]` on `[image]` or on what the earlier stages returned.

        Returns the features that later stages or the head still need.
        """
        kept = list(features)
        for index in range(len(self.stages))[start:stop]:
            output = self.stages[index](kept[-1])
            head_reads_previous = index > len(self.stages) - self.head_inputs
            kept = [*kept, output] if head_reads_previous else [output]
        return kept

    def features(self, image: Tensor) -> list[Tensor]:
        return self.advance([image], 0, None)

    def forward(self, image: Tensor, flight: Tensor) -> dict[str, Tensor]:
        return self.predict(self.features(image), flight)

    @abstractmethod
    def predict(self, features: list[Tensor], flight: Tensor) -> dict[str, Tensor]:
        """The tensors that `decoder` names."""

    @abstractmethod
    def loss(
        self,
        features: list[Tensor],
        flight: Tensor,
        targets: Targets,
        taught: dict[str, Tensor] | None = None,
    ) -> Tensor:
        """`taught` is a teacher's prediction for these images, to learn beside the labels."""

    def for_export(self) -> "Network":
        """A copy in the form that runs fastest."""
        return copy.deepcopy(self).eval()

    def train_after(self, shared_stages: int) -> None:
        """Train all but the first stages, whose weights and normalisation statistics stay fixed."""
        self.train().requires_grad_(True)
        self.stages[:shared_stages].eval().requires_grad_(False)

    def head_state(self, shared_stages: int) -> dict[str, Tensor]:
        """The tensors that an expert has to itself."""
        shared = tuple(f"stages.{index}." for index in range(shared_stages))
        return {
            key: value for key, value in self.state_dict().items() if not key.startswith(shared)
        }
