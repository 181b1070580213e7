"""From torch networks to a bundle's files."""

import logging
import warnings
from collections.abc import Mapping, Sequence

import safetensors.torch
import torch
from torch import Tensor, nn

from uav_domain_experts.core.tensors import UNKNOWN
from uav_domain_experts.inference.manifest import Manifest
from uav_domain_experts.networks.base import Network

_OPSET = 18


class _Trunk(nn.Module):
    def __init__(self, network: Network, shared_stages: int) -> None:
        super().__init__()
        self.network, self.shared_stages = network, shared_stages

    def forward(self, image: Tensor) -> list[Tensor]:
        return self.network.advance([image], 0, self.shared_stages)


class _Head(nn.Module):
    def __init__(self, network: Network, shared_stages: int, conditioned: bool) -> None:
        super().__init__()
        self.network, self.shared_stages, self.conditioned = network, shared_stages, conditioned

    def forward(self, *inputs: Tensor) -> dict[str, Tensor]:
        features = list(inputs)
        flight = features.pop() if self.conditioned else torch.full((1, 3), UNKNOWN)
        return self.network.predict(
            self.network.advance(features, self.shared_stages, None), flight
        )


def export_files(
    manifest: Manifest, networks: Mapping[str, Network], shared_stages: int
) -> dict[str, bytes]:
    """The files that `manifest` names, from one network per head. Their first stages are equal."""
    image = manifest.image
    tensors = {image.tensor: torch.zeros(1, image.channel_count, image.height, image.width)}
    generalist, *_ = (networks[name] for name in manifest.heads)
    files = {}
    if manifest.trunk:
        trunk = _Trunk(generalist.for_export().cpu(), shared_stages)
        with torch.no_grad():
            features = {f"features{i}": x for i, x in enumerate(trunk(*tensors.values()))}
        files[manifest.trunk] = _to_onnx(trunk, tensors, list(features))
        tensors = features
    if manifest.telemetry.tensor:
        tensors[manifest.telemetry.tensor] = torch.zeros(1, 3)
    for name, file in manifest.heads.items():
        network = networks[name].for_export().cpu()
        head = _Head(network, shared_stages, conditioned=bool(manifest.telemetry.tensor))
        with torch.no_grad():
            files[file] = _to_onnx(head, tensors, list(head(*tensors.values())))
    if manifest.weights:
        state = dict(generalist.state_dict())
        for expert in manifest.experts:
            own = networks[expert.name].head_state(shared_stages)
            state |= {f"experts/{expert.name}/{key}": value for key, value in own.items()}
        files[manifest.weights.file] = tensor_bytes(state)
    return files


def tensor_bytes(state: Mapping[str, Tensor]) -> bytes:
    return safetensors.torch.save({k: v.detach().cpu().contiguous() for k, v in state.items()})


def _to_onnx(module: nn.Module, inputs: Mapping[str, Tensor], outputs: Sequence[str]) -> bytes:
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", FutureWarning)
        program = torch.onnx.export(
            module.eval().to(memory_format=torch.contiguous_format),  # type: ignore[call-overload]
            tuple(inputs.values()),
            input_names=list(inputs),
            output_names=list(outputs),
            opset_version=_OPSET,
            dynamo=True,
            verbose=False,
        )
    assert program is not None
    model = program.model_proto
    # The exporter's notes hold stack traces, and so the paths of the machine that trained.
    graph = model.graph
    for part in (graph, *graph.node, *graph.input, *graph.output, *graph.value_info):
        del part.metadata_props[:]
    content: bytes = model.SerializeToString()
    return content
