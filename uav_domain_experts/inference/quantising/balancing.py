"""Evening out a feature map's channels, so that one int8 scale suits them all.

A channel is made smaller in the convolutions that write it and larger in those that read it, which
changes no result. Without this, a few channels twenty times the size of the rest take every level.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
import onnx

from uav_domain_experts.inference.importing.graphs import reads
from uav_domain_experts.inference.quantising.convolutions import Convolution, Floats
from uav_domain_experts.inference.quantising.levels import Levels

_FLOOR = 0.02
"""Of the largest channel. A nearly silent one is not raised further."""
_COMMUTES = {"Relu": 1, "Identity": 1, "MaxPool": 1, "Resize": 1, "Add": 2}
"""The operators that a channel's scale passes through, and through how many of their inputs."""


@dataclass(frozen=True)
class Part:
    """One graph of a bundle, opened for change."""

    model: onnx.ModelProto
    levels: dict[Convolution, Levels]


_Tensor = tuple[int, str]
"""A part's index, and a name in it."""


@dataclass(eq=False)
class _Stream:
    """Tensors whose channels must be scaled alike. It is `fixed` if anything else meets them."""

    tensors: set[_Tensor]
    writers: list[Convolution] = field(default_factory=list)
    readers: list[Convolution] = field(default_factory=list)
    fixed: bool = False


def balance(parts: Sequence[Part], has_trunk: bool) -> None:
    """Change the convolutions and their levels. A trunk comes first, and feeds all the rest."""
    owners = {each: part.levels for part in parts for each in part.levels}
    for stream in _streams(parts, has_trunk):
        counts = {len(writer.bias) for writer in stream.writers}
        if stream.fixed or not stream.readers or len(counts) != 1:
            continue
        factors = _factors([owners[each][each].peak for each in stream.readers], stream.readers)
        for writer in stream.writers:
            writer.scale_outputs(1 / factors)
        for reader in stream.readers:
            reader.scale_inputs(factors)
            owners[reader][reader] = owners[reader][reader].divided(factors)


def _factors(peaks: list[Floats], readers: list[Convolution]) -> Floats:
    """What to divide each channel by. Where filters mix channels, they take half the strain."""
    peak = _relative(np.stack([_relative(each) for each in peaks]).max(axis=0))
    mixing = [reader.reliance() for reader in readers if not reader.is_depthwise]
    return np.sqrt(peak / _relative(np.stack(mixing).max(axis=0))) if mixing else peak


def _relative(values: Floats) -> Floats:
    return np.asarray(values / values.max(initial=1e-20)).clip(min=_FLOOR)


def _streams(parts: Sequence[Part], has_trunk: bool) -> list[_Stream]:
    streams: dict[_Tensor, _Stream] = {}

    def of(tensor: _Tensor) -> _Stream:
        return streams.setdefault(tensor, _Stream({tensor}))

    handed = {value.name for value in parts[0].model.graph.output} if has_trunk else set()
    links = list(_links(parts, handed))
    for first, second in links:
        if (one := of(first)) is not (other := of(second)):
            one.tensors |= other.tensors
            streams.update(dict.fromkeys(other.tensors, one))
    for index, part in enumerate(parts):
        graph = part.model.graph
        convolutions = {each.node.output[0]: each for each in part.levels}
        ports = {value.name for value in (*graph.input, *graph.output)}
        ports.update(tensor.name for tensor in graph.initializer)
        met = set(ports - handed)
        if index:
            met.update(value.name for value in graph.output)
        for node in graph.node:
            if convolution := convolutions.get(node.output[0]):
                of((index, node.input[0])).readers.append(convolution)
                of((index, node.output[0])).writers.append(convolution)
            elif node.op_type not in _COMMUTES:
                met.update(reads(node), node.output)
        for name in met:
            of((index, name)).fixed = True
    return list(dict.fromkeys(streams.values()))


def _links(parts: Sequence[Part], handed: set[str]) -> Iterator[tuple[_Tensor, _Tensor]]:
    for index, part in enumerate(parts):
        for name in handed.intersection(value.name for value in part.model.graph.input):
            yield (0, name), (index, name)
        for node in part.model.graph.node:
            for name in node.input[: _COMMUTES.get(node.op_type, 0)]:
                yield (index, name), (index, node.output[0])
