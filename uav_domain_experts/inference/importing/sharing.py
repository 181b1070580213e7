"""Finding the part that several graphs have in common, and cutting it out as their trunk."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass

from onnx import (
    AttributeProto,
    ModelProto,
    TensorProto,
    ValueInfoProto,
    helper,
    numpy_helper,
    shape_inference,
)

from uav_domain_experts.inference.importing import graphs

_BLIND_TO_VALUES = ("Shape", "Size")


@dataclass(frozen=True)
class Split:
    trunk: ModelProto | None
    heads: Sequence[ModelProto]


def split(models: Sequence[ModelProto]) -> Split:
    """A value is shared if each model makes it from the image by equal operations and weights.

    Names and the order of nodes play no part, and weights must be equal bit for bit, so every head
    on the trunk computes what its model did.
    """
    if len(models) == 1:
        return Split(None, models)
    prints = [_fingerprints(model) for model in models]
    common = set.intersection(*(set(own.values()) for own in prints))
    for model, own in zip(models, prints, strict=True):  # Each head makes its own outputs.
        common.difference_update(own.get(value.name) for value in model.graph.output)
    ports = {
        prints[0][value.name]: value
        for value in _typed_values(models[0])
        if prints[0].get(value.name) in common
    }
    cuts = []
    for model, own in zip(models, prints, strict=True):
        shared = {name: mark for name, mark in own.items() if mark in ports}
        reached = graphs.upstream(model.graph, (v.name for v in model.graph.output), shared)
        cuts.append({name: mark for name, mark in shared.items() if name in reached})

    marks = list(dict.fromkeys(mark for cut in cuts for mark in cut.values()))
    public = {mark: f"trunk/{index}" for index, mark in enumerate(marks)}
    trunk = graphs.extract(models[0], [_port(ports[mark], ports[mark].name) for mark in marks])
    if not any(len(tensor.dims) > 1 for tensor in _weights(trunk)):
        return Split(None, models)
    graphs.rename(trunk.graph, {ports[mark].name: public[mark] for mark in marks})
    heads = []
    for model, cut in zip(models, cuts, strict=True):
        given = [_port(ports[mark], name) for name, mark in cut.items()]
        head = graphs.extract(model, model.graph.output, given)
        graphs.rename(head.graph, {name: public[mark] for name, mark in cut.items()})
        inputs = {value.name: value for value in head.graph.input}  # Equal values became one.
        del head.graph.input[:]
        head.graph.input.extend(inputs.values())
        heads.append(head)
    return Split(trunk, heads)


def weight_bytes(model: ModelProto) -> int:
    return sum(tensor.ByteSize() for tensor in _weights(model))


def _weights(model: ModelProto) -> list[TensorProto]:
    attributes = (attribute for node in model.graph.node for attribute in node.attribute)
    return [*model.graph.initializer, *(each.t for each in attributes if each.HasField("t"))]


def _fingerprints(model: ModelProto) -> dict[str, bytes]:
    """For each value that depends on the image's pixels, a hash of all that goes into it.

    What follows from constants and shapes alone is left out. Each part works that out for itself,
    where its runtime can fold it away.
    """
    graph = model.graph
    versions = {each.domain: each.version for each in model.opset_import}
    marks = {value.name: _hash(value.name) for value in graphs.free_inputs(graph)}
    live = set(marks)
    marks |= {tensor.name: _tensor_hash(tensor) for tensor in graph.initializer}
    marks |= {t.values.name: _hash(t.SerializeToString()) for t in graph.sparse_initializer}
    for node in graphs.in_order(graph):
        sources = graphs.reads(node)
        recipe = _hash(
            node.domain,
            versions.get(node.domain),
            node.op_type,
            sorted((each.name, _attribute_hash(each)) for each in node.attribute),
            [marks.get(name) for name in sources],
            len(node.output),
        )
        made = {name: _hash(recipe, index) for index, name in enumerate(node.output) if name}
        if node.op_type == "Identity" and node.input[0] not in live:
            # Exporters alias constants that happen to be equal, which tuning may end.
            made = {node.output[0]: marks.get(node.input[0], recipe)}
        marks |= made
        if node.op_type not in _BLIND_TO_VALUES and live.intersection(sources):
            live.update(made)
    return {name: mark for name, mark in marks.items() if name in live}


def _hash(*parts: object) -> bytes:
    return hashlib.sha256(repr(parts).encode()).digest()


def _tensor_hash(tensor: TensorProto) -> bytes:
    content = tensor.string_data or [numpy_helper.to_array(tensor).tobytes()]
    digests = [hashlib.sha256(part).digest() for part in content]
    return _hash(tensor.data_type, list(tensor.dims), digests)


def _attribute_hash(attribute: AttributeProto) -> bytes:
    if attribute.HasField("t"):
        return _tensor_hash(attribute.t)
    return hashlib.sha256(attribute.SerializeToString()).digest()


def _typed_values(model: ModelProto) -> list[ValueInfoProto]:
    """The inner values whose type and rank are known, as a graph's ports need them to be."""
    values = shape_inference.infer_shapes(model, data_prop=True).graph.value_info
    return [v for v in values if v.type.tensor_type.elem_type and graphs.declared_shape(v)]


def _port(value: ValueInfoProto, name: str) -> ValueInfoProto:
    element = value.type.tensor_type.elem_type
    return helper.make_tensor_value_info(name, element, graphs.declared_shape(value))
