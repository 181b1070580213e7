import numpy as np
import onnx
import pytest
from onnx import TensorProto
from support.exports import floats, model_of, node

from uav_domain_experts.core.errors import ModelError
from uav_domain_experts.inference import precisions
from uav_domain_experts.inference.backends.choice import open_backend

SHAPE = (1, 1, 1, 4)


def run(model, x):
    graph = open_backend("onnxruntime", 1)[1].compile(model.SerializeToString())
    return graph.run({"x": floats(x).reshape(SHAPE)})["y"].ravel()


def test_float16_ends_at_the_last_convolution():
    nodes = [
        node("Conv", ["x", "one"], ["a"]),
        node("Relu", ["a"], ["b"]),
        node("Conv", ["b", "one"], ["c"]),
        node("Add", ["c", "position"], ["y"]),
    ]
    constants = {"one": floats([[[[1]]]]), "position": floats(1000.125)}
    model = precisions.in_float16(model_of(nodes, {"x": SHAPE}, ["y"], constants))
    inferred = onnx.shape_inference.infer_shapes(model, strict_mode=True, check_type=True).graph
    kinds = {v.name: v.type.tensor_type.elem_type for v in (*inferred.value_info, *inferred.output)}
    halves = [n.op_type for n in inferred.node if kinds[n.output[0]] == TensorProto.FLOAT16]
    assert halves == ["Cast", "Conv", "Relu", "Conv"]
    assert run(model, [-1, 0, 0.25, 3]).tolist() == [1000.125, 1000.125, 1000.375, 1003.125]


@pytest.mark.parametrize(("zero", "wanted"), [(0, [0, 0, 3, 25.5]), (200, [-20, -1, 3, 20])])
def test_symmetric_int8_keeps_the_range_and_a_dropped_relu(zero, wanted):
    nodes = [
        node("QuantizeLinear", ["x", "step", "zero"], ["q"]),
        node("DequantizeLinear", ["q", "step", "zero"], ["y"]),
    ]
    constants = {"step": floats(0.1), "zero": np.array(zero, np.uint8)}
    model = precisions.symmetric(model_of(nodes, {"x": SHAPE}, ["y"], constants))
    assert run(model, [-20, -1, 3, 99]) == pytest.approx(wanted, abs=0.101)
    assert {t.data_type for t in model.graph.initializer} == {TensorProto.FLOAT, TensorProto.INT8}


def test_only_free_sides_can_be_fixed():
    model = model_of([node("Relu", ["x"], ["y"])], {"x": (1, 1, "rows", "columns")}, ["y"])
    fixed = precisions.with_input_shapes(model, {"x": SHAPE})
    assert run(fixed, [-1, 0, 1, 2]).tolist() == [0, 0, 1, 2]
    with pytest.raises(ModelError, match=r"takes x \(1, 1, 1, 4\)"):
        precisions.with_input_shapes(fixed, {"x": (1, 1, 2, 2)})
