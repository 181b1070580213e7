"""From torch networks to a bundle's files."""

import logging
import warnings
from collections.abc import Collection, Mapping

import numpy as np
import onnxscript.optimizer
import safetensors.torch
import torch
from torch import Tensor, nn

from uav_domain_experts.core.progress import Progress, quietly
from uav_domain_experts.core.tensors import UNKNOWN
from uav_domain_experts.inference.manifest import Manifest
from uav_domain_experts.networks.base import Network
from uav_domain_experts.networks.weights import EXPERT_PREFIX, SEEN_FRAMES

_OPSET = 18


class _Trunk(nn.Module):
    def __init__(self, network: Network, shared_stages: int) -> None:
        super().__init__()
        self.network, self.shared_stages = network, shared_stages

    def forward(self, image: Tensor) -> dict[str, Tensor]:
        features = self.network.advance([image], 0, self.shared_stages)
        return {f"features{index}": x for index, x in enumerate(features)}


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
    manifest: Manifest,
    networks: Mapping[str, Network],
    shared_stages: int,
    seen: Collection[int] = (),
    progress: Progress = quietly,
) -> dict[str, bytes]:
    """The files that `manifest` names, from one network per head. Their first stages are equal."""
    image = manifest.image
    tensors = {image.tensor: torch.zeros(1, image.channel_count, image.height, image.width)}
    generalist, *_ = (networks[name] for name in manifest.heads)
    files = {}
    if manifest.trunk:
        trunk = _Trunk(generalist.for_export().cpu(), shared_stages)
        program, tensors = _trace(trunk, tensors)
        files[manifest.trunk] = _serialise(program, trunk)
    if manifest.telemetry.tensor:
        tensors[manifest.telemetry.tensor] = torch.zeros(1, 3)

    def head(network: Network) -> _Head:
        return _Head(network.for_export().cpu(), shared_stages, bool(manifest.telemetry.tensor))

    # Tracing is most of the work, and the heads differ only in their weights.
    program, _ = _trace(head(generalist), tensors)
    for name, file in progress(manifest.heads.items(), "Exporting"):
        files[file] = _serialise(program, head(networks[name]))
    if manifest.weights:
        state = dict(generalist.state_dict())
        for expert in manifest.experts:
            own = networks[expert.name].head_state(shared_stages)
            state |= {f"{EXPERT_PREFIX}{expert.name}/{key}": value for key, value in own.items()}
        state[SEEN_FRAMES] = torch.from_numpy(np.array(sorted(seen), np.uint64).view(np.int64))
        files[manifest.weights.file] = tensor_bytes(state)
    return files


def tensor_bytes(state: Mapping[str, Tensor]) -> bytes:
    return safetensors.torch.save({k: v.detach().cpu().contiguous() for k, v in state.items()})


def _trace(
    module: nn.Module, inputs: Mapping[str, Tensor]
) -> tuple[torch.onnx.ONNXProgram, dict[str, Tensor]]:
    """The module's graph, and its outputs for these inputs."""
    module.eval().to(memory_format=torch.contiguous_format)
    with torch.no_grad():
        outputs = module(*inputs.values())  # Also fills caches, which tracing would spoil.
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with torch.no_grad(), warnings.catch_warnings():
        warnings.simplefilter("ignore", FutureWarning)
        program = torch.onnx.export(
            module,
            tuple(inputs.values()),
            input_names=list(inputs),
            output_names=list(outputs),
            opset_version=_OPSET,
            dynamo=True,
            optimize=False,
            verbose=False,
        )
    assert program is not None
    return program, outputs


def _serialise(program: torch.onnx.ONNXProgram, weights: nn.Module) -> bytes:
    used = program.model.graph.initializers
    program.apply_weights({k: v.contiguous() for k, v in weights.state_dict().items() if k in used})
    model = onnxscript.optimizer.optimize(program.model_proto)
    # The exporter's notes hold stack traces, and so the paths of the machine that trained.
    graph = model.graph
    for part in (
        graph,
        *graph.node,
        *graph.input,
        *graph.output,
        *graph.value_info,
        *graph.initializer,
    ):
        part.ClearField("metadata_props")
    content: bytes = model.SerializeToString()
    return content
