"""Torch networks from a bundle's weights."""

import safetensors
import safetensors.torch

from uav_domain_experts.core.errors import TrainingError
from uav_domain_experts.inference.bundle import Bundle
from uav_domain_experts.networks.base import Network
from uav_domain_experts.networks.families import build_network


def load_generalist(bundle: Bundle) -> Network:
    manifest, weights = bundle.manifest, bundle.manifest.weights
    if weights is None:
        raise TrainingError(f"{bundle.path} has only ONNX graphs, and no weights to train from")
    network = build_network(
        weights.family, weights.variant, len(manifest.class_names), manifest.image.channel_count
    )
    try:
        state = safetensors.torch.load(bundle.read(weights.file))
        network.load_state_dict({k: v for k, v in state.items() if not k.startswith("experts/")})
    except (safetensors.SafetensorError, RuntimeError) as error:
        raise TrainingError(f"cannot load {bundle.path / weights.file}: {error}") from error
    return network


def take_weights(network: Network, parent: Network, *, same_classes: bool) -> None:
    """Start from `parent`. With other classes, the layers that score them start afresh."""
    fresh = () if same_classes else network.class_layers
    state = {key: value for key, value in parent.state_dict().items() if not key.startswith(fresh)}
    network.load_state_dict(state, strict=same_classes)
