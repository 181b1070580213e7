"""The bundles that a run starts from or learns from, and which frames they have already seen."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import safetensors
import safetensors.torch
import torch
from torch import Tensor, nn

from uav_domain_experts.core.errors import TrainingError
from uav_domain_experts.core.progress import Progress
from uav_domain_experts.core.tensors import UNKNOWN
from uav_domain_experts.datasets.hashes import nearest
from uav_domain_experts.datasets.leaks import hash_images
from uav_domain_experts.datasets.store import Dataset, Record
from uav_domain_experts.inference.bundle import Bundle
from uav_domain_experts.inference.manifest import Manifest, TrainingCamera, Weights
from uav_domain_experts.networks.base import Network
from uav_domain_experts.networks.families import build_network
from uav_domain_experts.networks.weights import SEEN_FRAMES, shared_tensors
from uav_domain_experts.training import telemetry
from uav_domain_experts.training.recipe import Recipe

log = logging.getLogger(__name__)

_SAME_FRAME_BITS = 2


@dataclass(frozen=True)
class Parent:
    """A bundle's generalist. `seen` holds the perceptual hashes of the frames that it learned."""

    manifest: Manifest
    weights: Weights
    network: Network
    seen: frozenset[int]

    @classmethod
    def load(cls, bundle: Bundle) -> "Parent":
        manifest, weights = bundle.manifest, bundle.manifest.weights
        if weights is None:
            raise TrainingError(f"{bundle.path} has only ONNX graphs, and no weights to train from")
        network = build_network(
            weights.family, weights.variant, len(manifest.class_names), manifest.image.channel_count
        )
        try:
            state = safetensors.torch.load(bundle.read(weights.file))
            seen = state.get(SEEN_FRAMES, torch.empty(0, dtype=torch.int64))
            network.load_state_dict(shared_tensors(state))
        except (safetensors.SafetensorError, RuntimeError) as error:
            raise TrainingError(f"cannot load {bundle.path / weights.file}: {error}") from error
        hashes = frozenset(seen.numpy().astype(np.uint64).ravel().tolist())
        return cls(manifest, weights, network, hashes)

    def heir(self, class_names: Sequence[str]) -> Network:
        """A network with these weights. With other classes, the layers that score them are new."""
        network = build_network(
            self.weights.family,
            self.weights.variant,
            len(class_names),
            self.manifest.image.channel_count,
        )
        same_classes = self.manifest.class_names == tuple(class_names)
        fresh = () if same_classes else network.class_layers
        state = {k: v for k, v in self.network.state_dict().items() if not k.startswith(fresh)}
        network.load_state_dict(state, strict=same_classes)
        return network


@dataclass(frozen=True)
class Parents:
    start: Parent | None
    teacher: Parent | None

    @classmethod
    def of(cls, recipe: Recipe, class_names: tuple[str, ...]) -> "Parents":
        model = recipe.model
        start = _open(recipe, "start_from", model.start_from)
        teacher = _open(recipe, "teacher", model.teacher)
        if teacher and not teacher.network.teachable:
            raise TrainingError(f"the family {model.family} takes no teacher")
        if teacher and teacher.manifest.class_names != class_names:
            raise TrainingError(
                f"the teacher finds {', '.join(teacher.manifest.class_names)}, and the dataset "
                f"has {', '.join(class_names)}"
            )
        return cls(start, teacher)

    @property
    def seen(self) -> set[int]:
        return {value for each in (self.start, self.teacher) if each for value in each.seen}

    @property
    def credits(self) -> list[str]:
        parents = filter(None, (self.start, self.teacher))
        return [credit for parent in parents for credit in parent.manifest.credits]

    def recognise(
        self, dataset: Dataset, records: Sequence[Record], progress: Progress
    ) -> set[Record]:
        """The frames that a parent was trained on, even if they were since renamed or encoded."""
        if not (seen := self.seen):
            return set()
        hashes = hash_images(dataset, records, progress)
        twins = nearest(list(hashes.values()), list(seen), _SAME_FRAME_BITS)
        return {record for record, twin in zip(hashes, twins, strict=True) if twin is not None}


def _open(recipe: Recipe, setting: str, name: str | None) -> Parent | None:
    """A bundle of this recipe's family and kind of camera."""
    if name is None:
        return None
    bundle = Bundle.open(name)
    if weights := bundle.manifest.weights:
        found = (bundle.manifest.camera.kind, weights.family)
        wanted = (recipe.camera.kind, recipe.model.family)
        if found != wanted:
            raise TrainingError(
                f"model.{setting} is a {' '.join(found)} model, and the recipe needs a "
                f"{' '.join(wanted)} one"
            )
    parent = Parent.load(bundle)
    if not parent.seen:
        log.warning(
            "%s does not record its training frames. If it has seen the held-out ones, their "
            "figures will be too good",
            bundle.path,
        )
    return parent


class Teacher(nn.Module):
    """A parent that is told each flight state as it would be in flight, whatever the pupil is."""

    scale: Tensor
    low: Tensor
    high: Tensor

    def __init__(self, parent: Parent, pupil_camera: TrainingCamera) -> None:
        super().__init__()
        self.network = parent.network.for_export().requires_grad_(False)
        use, focal_px = parent.manifest.telemetry, parent.manifest.camera.focal_px
        factor = focal_px / pupil_camera.focal_px if focal_px and pupil_camera.focal_px else 1.0
        spans = [
            span if use.tensor and span else (UNKNOWN, UNKNOWN) for span in telemetry.limits(use)
        ]
        low, high = torch.tensor(spans, dtype=torch.float32).T.contiguous()
        self.register_buffer("scale", torch.tensor([factor, 1.0, 1.0]))
        self.register_buffer("low", low)
        self.register_buffer("high", high)

    def forward(self, image: Tensor, flight: Tensor) -> dict[str, Tensor]:
        flight = flight * self.scale
        known = (self.low <= flight) & (flight <= self.high)
        taught: dict[str, Tensor] = self.network(image, torch.where(known, flight, UNKNOWN))
        return taught
