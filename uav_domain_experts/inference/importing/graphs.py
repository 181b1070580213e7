"""Walking, cutting and extending ONNX graphs."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from graphlib import CycleError, TopologicalSorter

import numpy as np
from numpy.typing import ArrayLike
from onnx import GraphProto, ModelProto, NodeProto, ValueInfoProto, helper, numpy_helper

from uav_domain_experts.core.errors import ModelError


def subgraphs(node: NodeProto) -> Iterator[GraphProto]:
    for attribute in node.attribute:
        yield from [attribute.g] if attribute.HasField("g") else attribute.graphs


def reads(node: NodeProto) -> list[str]:
    """A node's inputs, then the values that its branches or loop body take from outside."""
    names = list(node.input)
    for graph in subgraphs(node):
        own = {value.name for value in graph.input} | {each.name for each in graph.initializer}
        own.update(name for inner in graph.node for name in inner.output)
        used = [name for inner in graph.node for name in reads(inner)]
        used += [value.name for value in graph.output]
        names += [name for name in used if name not in own]
    return names


def in_order(graph: GraphProto) -> list[NodeProto]:
    """The nodes, each after those it reads from. Some converters write them out of order."""
    nodes = list(graph.node)
    makers = {name: index for index, node in enumerate(nodes) for name in node.output if name}
    needs = {i: [makers[name] for name in reads(n) if name in makers] for i, n in enumerate(nodes)}
    if all(earlier < index for index, own in needs.items() for earlier in own):
        return nodes
    try:
        return [nodes[index] for index in TopologicalSorter(needs).static_order()]
    except CycleError:
        raise ModelError("its graph has a cycle") from None


def upstream(graph: GraphProto, outputs: Iterable[str], stop: Collection[str] = ()) -> set[str]:
    """The values that `outputs` are made from, and themselves, going back as far as `stop`."""
    makers = {name: node for node in graph.node for name in node.output}
    found, pending = {""}, list(outputs)
    while pending:
        if (name := pending.pop()) not in found:
            found.add(name)
            if name in makers and name not in stop:
                pending += reads(makers[name])
    return found - {""}


def extract(
    model: ModelProto, outputs: Sequence[ValueInfoProto], given: Sequence[ValueInfoProto] = ()
) -> ModelProto:
    """The part of a model that makes `outputs` from its own inputs and the `given` values.

    The exporter's notes are left behind, since they hold paths of the machine that trained.
    """
    graph, cut = model.graph, {value.name for value in given}
    needed = upstream(graph, (value.name for value in outputs), cut) - cut
    constants = [tensor for tensor in graph.initializer if tensor.name in needed]
    inputs = [value for value in free_inputs(graph) if value.name in needed]
    nodes = [node for node in in_order(graph) if needed.intersection(node.output)]
    part = helper.make_model(
        helper.make_graph(nodes, "model", [*inputs, *given], outputs, constants),
        opset_imports=model.opset_import,
        ir_version=max(model.ir_version, 4),  # Before 4, constants had to be inputs as well.
    )
    inner = needed - {value.name for value in (*inputs, *outputs)}
    part.graph.value_info.extend(value for value in graph.value_info if value.name in inner)
    part.graph.sparse_initializer.extend(
        tensor for tensor in graph.sparse_initializer if tensor.values.name in needed
    )
    for node in part.graph.node:
        node.ClearField("doc_string")
        node.ClearField("metadata_props")
        # A node of several outputs may make again one that is given.
        node.output[:] = [f"{name}/unused" if name in cut else name for name in node.output]
    return part


def free_inputs(graph: GraphProto) -> list[ValueInfoProto]:
    constants = {tensor.name for tensor in graph.initializer}
    return [value for value in graph.input if value.name not in constants]


def rename(graph: GraphProto, names: Mapping[str, str]) -> None:
    for value in (*graph.input, *graph.output, *graph.value_info):
        value.name = names.get(value.name, value.name)
    for node in graph.node:
        node.input[:] = [names.get(name, name) for name in node.input]
        node.output[:] = [names.get(name, name) for name in node.output]
        for inner in subgraphs(node):
            rename(inner, names)


class Appender:
    """Adds to a graph. Each method returns the name of the new value, which starts with `stem`."""

    def __init__(self, graph: GraphProto, stem: str) -> None:
        self._graph, self._stem = graph, stem

    def step(self, operation: str, *sources: str, into: str = "", axis: int | None = None) -> str:
        made = into or f"{self._stem}/{len(self._graph.node)}"
        self._graph.node.append(helper.make_node(operation, sources, [made], axis=axis))
        return made

    def constant(self, numbers: ArrayLike, dtype: type = np.int64) -> str:
        name = f"{self._stem}/constant{len(self._graph.initializer)}"
        self._graph.initializer.append(numpy_helper.from_array(np.array(numbers, dtype), name))
        return name


def declared_shape(value: ValueInfoProto) -> tuple[int | None, ...]:
    """`None` stands for a side that the graph leaves free."""
    sides = value.type.tensor_type.shape.dim
    return tuple(side.dim_value if side.dim_value > 0 else None for side in sides)


def shapes_text(shapes: Mapping[str, Sequence[int | None]]) -> str:
    return ", ".join(
        f"{name} ({', '.join('?' if side is None else str(side) for side in shape)})"
        for name, shape in shapes.items()
    )
