"""The `torch` backend: a bundle's weights in the network that was trained."""

from collections.abc import Mapping
from functools import partial

import safetensors.torch
import torch
from torch import Tensor, nn

from uav_domain_experts.core.errors import ModelError
from uav_domain_experts.core.tensors import UNKNOWN
from uav_domain_experts.inference.backends.base import Precision
from uav_domain_experts.inference.backends.gpu.pipeline import Step
from uav_domain_experts.inference.bundle import Bundle
from uav_domain_experts.networks.base import Network
from uav_domain_experts.networks.families import build_network
from uav_domain_experts.networks.folding import fold_norms
from uav_domain_experts.networks.weights import own_tensors, shared_tensors


class TorchModel:
    backend = "torch"

    def __init__(self, bundle: Bundle, precision: Precision, device: torch.device) -> None:
        self.precision, self.device = precision, device
        manifest, weights = bundle.manifest, bundle.manifest.weights
        if weights is None:
            raise ModelError("it has only ONNX graphs, and no weights")
        self._conditioned = manifest.telemetry.tensor is not None
        self._channels = manifest.image.channel_count
        blank = build_network(
            weights.family, weights.variant, len(manifest.class_names), self._channels
        )
        state = safetensors.torch.load(bundle.read(weights.file))
        generalist = self._prepared(blank, shared_tensors(state))
        self._networks = dict.fromkeys(manifest.heads, generalist)
        for expert in manifest.experts:
            own = own_tensors(state, expert.name)
            network = self._prepared(blank, shared_tensors(state) | own)
            for index, stage in enumerate(generalist.stages):
                if not any(key.startswith(f"stages.{index}.") for key in own):
                    network.stages[index] = stage
            self._networks[expert.name] = network

    def bind(self, image: Tensor, flight: Tensor) -> Mapping[str, Step]:
        if not self._conditioned:
            flight = torch.full_like(flight, UNKNOWN)
        return {
            name: partial(self._run, network, image, flight)
            for name, network in self._networks.items()
        }

    def _run(self, network: Network, image: Tensor, flight: Tensor) -> Mapping[str, Tensor]:
        # Autocast's cache would hand a CUDA graph tensors that are freed when it ends.
        with torch.autocast(
            self.device.type, torch.float16, self.precision == "float16", cache_enabled=False
        ):
            outputs: Mapping[str, Tensor] = network(image, flight)
        return outputs

    def _prepared(self, blank: Network, state: Mapping[str, Tensor]) -> Network:
        blank.load_state_dict(state)
        network = blank.for_export().requires_grad_(False)
        fold_norms(network, self._channels)
        if self.precision == "float16":  # Or autocast would convert the weights on every frame.
            for name, layer in network.named_modules():
                scores = f"{name}.".startswith(network.class_layers)
                if isinstance(layer, nn.Conv2d | nn.Linear) and not scores:
                    layer.half()
        return network.to(self.device).to(memory_format=torch.channels_last)
