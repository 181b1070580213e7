"""A bundle's graphs rewritten for a GPU. TensorRT 11 takes the precision only from the graph."""

from collections.abc import Mapping, Sequence

import numpy as np
import onnx
from onnx import ModelProto, NodeProto, TensorProto, helper, numpy_helper

from uav_domain_experts.core.errors import ModelError
from uav_domain_experts.inference.backends.base import Precision
from uav_domain_experts.inference.bundle import Bundle
from uav_domain_experts.inference.importing import graphs

_CONVOLUTIONS = {"Conv", "ConvTranspose"}
_ARITHMETIC = {"Add", "Clip", "Concat", "Mul", "Sub", *_CONVOLUTIONS}
"""Every input of these has the type of the output."""
_UNARY = {
    *("AveragePool", "GlobalAveragePool", "MaxPool", "Reshape", "Resize", "Slice", "Split"),
    *("HardSigmoid", "HardSwish", "LeakyRelu", "Relu", "Sigmoid", "Transpose"),
}
"""The first input of these has the type of the output, and the rest say what to do with it."""


def read_graph(bundle: Bundle, file: str, precision: Precision) -> ModelProto:
    """One of `manifest.graphs` at this precision. Its inputs and outputs keep their types."""
    name = bundle.manifest.int8[file] if precision == "int8" else file
    model = onnx.load_model_from_string(bundle.read(name))
    return in_float16(model) if precision == "float16" else model


def in_float16(model: ModelProto) -> ModelProto:
    """The convolutions, and what lies between them, in float16.

    The rest stays in float32, above all the arithmetic of boxes: in float16, a position beyond
    pixel 512 would be rounded to half a pixel.
    """
    graph = model.graph
    constants = {tensor.name: tensor for tensor in graph.initializer}
    if any(tensor.data_type == TensorProto.FLOAT16 for tensor in graph.initializer):
        return model
    convolved = [node.output[0] for node in graph.node if node.op_type in _CONVOLUTIONS]
    before_convolution = graphs.upstream(graph, convolved)
    nodes: list[NodeProto] = []
    made, converted = set[str](), set[str]()
    for node in graphs.in_order(graph):
        count = len(node.input) if node.op_type in _ARITHMETIC else int(node.op_type in _UNARY)
        inputs = [name for name in node.input[:count] if name]
        follows = made.intersection(inputs) and before_convolution.intersection(node.output)
        if not (follows or node.op_type in _CONVOLUTIONS):
            nodes.append(node)
            continue
        for name in dict.fromkeys(name for name in inputs if name not in made | converted):
            if name in constants:
                values = numpy_helper.to_array(constants[name]).astype(np.float16)
                graph.initializer.append(numpy_helper.from_array(values, _half(name)))
            else:
                nodes.append(_cast(name, _half(name), TensorProto.FLOAT16))
        outputs = list(node.output)
        converted.update(inputs)
        made.update(outputs)
        node.input[:count] = [name and _half(name) for name in node.input[:count]]
        node.output[:] = map(_half, outputs)
        # Most of these casts are read by nothing, and are dropped at the end.
        nodes += [node, *(_cast(_half(name), name, TensorProto.FLOAT) for name in outputs)]
    return _rebuilt(model, nodes)


def symmetric(model: ModelProto) -> ModelProto:
    """A quantised graph in the only form that TensorRT takes: int8 round zero, and float biases.

    Activations keep their range. So those that are never negative have 7 bits in place of 8.
    """
    graph = model.graph
    constants = {tensor.name: tensor for tensor in graph.initializer}
    rectified = {node.output[0] for node in graph.node if node.op_type == "Relu"}
    nodes = []
    for index, node in enumerate(graphs.in_order(graph)):
        is_quantiser = node.op_type in ("QuantizeLinear", "DequantizeLinear")
        if not is_quantiser or not all(name in constants for name in node.input[1:]):
            nodes.append(node)
            continue
        source, (scale, *rest) = node.input[0], (constants[name] for name in node.input[1:])
        step = numpy_helper.to_array(scale)
        if source in constants and constants[source].data_type == TensorProto.INT32:
            bias = (numpy_helper.to_array(constants[source]) * step).astype(np.float32)
            graph.initializer.append(numpy_helper.from_array(bias, node.output[0]))
            continue
        if rest and rest[0].data_type == TensorProto.UINT8 and source not in constants:
            zero = numpy_helper.to_array(rest[0]).astype(np.float32)
            step = np.asarray(step * np.maximum(zero, 255 - zero) / 127, np.float32)
            node.input[1:] = (f"symmetric/{index}/step", f"symmetric/{index}/zero")
            graph.initializer.append(numpy_helper.from_array(step, node.input[1]))
            graph.initializer.append(
                numpy_helper.from_array(np.zeros_like(step, np.int8), node.input[2])
            )
            # A quantiser may have dropped a ReLU, because uint8 from zero does the same.
            if node.op_type == "QuantizeLinear" and not zero.any() and source not in rectified:
                node.input[0] = f"symmetric/{index}/rectified"
                nodes.append(helper.make_node("Relu", [source], [node.input[0]]))
        nodes.append(node)
    result = _rebuilt(model, nodes)
    result.graph.ClearField("value_info")  # It gives the old types.
    return result


def with_input_shapes(model: ModelProto, shapes: Mapping[str, Sequence[int]]) -> ModelProto:
    """Fix the sides that the graph's inputs leave free."""
    for value in graphs.free_inputs(model.graph):
        shape, declared = shapes[value.name], graphs.declared_shape(value)
        if any(side not in (None, own) for side, own in zip(declared, shape, strict=False)):
            taken = graphs.shapes_text({value.name: declared})
            raise ModelError(f"the graph takes {taken}, and is given {shape}")
        kind = value.type.tensor_type.elem_type
        value.type.CopyFrom(helper.make_tensor_type_proto(kind, list(shape)))
    return model


def _half(name: str) -> str:
    return f"{name}/float16"


def _cast(source: str, target: str, kind: int) -> NodeProto:
    return helper.make_node("Cast", [source], [target], to=kind)


def _rebuilt(model: ModelProto, nodes: Sequence[NodeProto]) -> ModelProto:
    """The model with these nodes, less all that its outputs do not need."""
    graph = model.graph
    whole = helper.make_graph(
        nodes, "model", graph.input, graph.output, graph.initializer, value_info=graph.value_info
    )
    whole.sparse_initializer.extend(graph.sparse_initializer)
    rebuilt = helper.make_model(
        whole, opset_imports=model.opset_import, ir_version=model.ir_version
    )
    return graphs.extract(rebuilt, graph.output)
