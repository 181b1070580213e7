"""The network that a run starts with: new, from a parent, or pruned from a wider parent."""

from typing import TypeVar

import torch
from torch import Tensor, nn

from uav_domain_experts.core.domains import EVERYWHERE
from uav_domain_experts.core.errors import TrainingError
from uav_domain_experts.networks.base import Network, Targets
from uav_domain_experts.networks.families import build_network
from uav_domain_experts.training.crops import Crops
from uav_domain_experts.training.examples import Reader
from uav_domain_experts.training.parents import Parent
from uav_domain_experts.training.pool import FramePool
from uav_domain_experts.training.pruning import can_inherit, inherit
from uav_domain_experts.training.recipe import Recipe

Module = TypeVar("Module", bound=nn.Module)

_PRUNING_PIXELS = 12_000_000


def placed(module: Module, device: torch.device) -> Module:
    module.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    return module


def initial_network(
    recipe: Recipe, reader: Reader, parent: Parent | None, pool: FramePool
) -> Network:
    """It is on the pool's device."""
    model, class_names, device = recipe.model, reader.class_names, pool.frames.device
    torch.manual_seed(recipe.seed)
    if parent and parent.weights.variant == model.variant:
        return placed(parent.heir(class_names), device)
    network = build_network(
        model.family,
        model.variant,
        len(class_names),
        reader.spec.channel_count,
        pretrained=model.pretrained and parent is None,
    )
    placed(network, device)
    if parent and not can_inherit(network, parent.network):
        raise TrainingError(
            f"model.start_from cannot be pruned to {model.variant}: set model.variant to "
            f"{parent.weights.variant}"
        )
    if parent:
        wide = placed(parent.heir(class_names), device)
        inherit(network, wide, *_sample(pool, recipe.augmentation.crop_px))
    return network


def _sample(pool: FramePool, crop_px: int) -> tuple[Tensor, Tensor, Targets]:
    """Crops to prune on, with their flight states and labels."""
    count = max(min(_PRUNING_PIXELS // crop_px**2, len(pool.frames)), 2)
    crops = Crops(*(part.to(pool.frames.device) for part in pool.crops(0, count, EVERYWHERE)))
    image, targets = pool.rendered(crops, torch.zeros((), device=pool.frames.device))
    return image, crops.flight, targets
