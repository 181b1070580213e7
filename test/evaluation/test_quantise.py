"""Bundles with int8 graphs."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper
from support.blob_model import blob_image
from support.labelled_blobs import blob_frame, write_dataset

from uav_domain_experts import Detector
from uav_domain_experts.core.errors import DatasetError, ModelError
from uav_domain_experts.datasets.store import Dataset
from uav_domain_experts.evaluation.quantise import quantise
from uav_domain_experts.inference.bundle import Bundle
from uav_domain_experts.inference.quantising.convolutions import Convolution

SIZES = np.array([200, 1, 1, 1], np.float32)
"""Of the trunk's channels. The head reads a small one, which a shared scale would wipe out."""


def graph(nodes, source, target, **constants):
    ports = [
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, shape)]
        for name, shape in (source, target)
    ]
    tensors = [numpy_helper.from_array(np.float32(v), name) for name, v in constants.items()]
    body = helper.make_graph(nodes, "part", *ports, tensors)
    model = helper.make_model(body, opset_imports=[helper.make_opsetid("", 18)], ir_version=8)
    return model.SerializeToString()


def uneven_bundle(path, blob_bundle):
    """The blob bundle, with convolutions for a trunk."""
    blob, features = Bundle.open(blob_bundle), ("features", [1, 4, 32, 40])
    trunk = graph(
        [
            helper.make_node("Conv", ["image", "pool"], ["pooled"], strides=[16, 16]),
            helper.make_node("Relu", ["pooled"], ["features"]),
        ],
        ("image", [1, 1, 512, 640]),
        features,
        pool=np.ones((4, 1, 16, 16)) * SIZES[:, None, None, None] / 256,
    )
    read = np.zeros((6, 4, 1, 1))
    read[0, 2] = 0.1 / SIZES[2]
    head = graph(
        [helper.make_node("Conv", ["features", "read", "bias"], ["predictions"])],
        features,
        ("predictions", [1, 6, 32, 40]),
        read=read,
        bias=[-24, -30, -8, -8, 8, 8],
    )
    files = dict.fromkeys(blob.manifest.graphs, head) | {"trunk.onnx": trunk}
    return Bundle.write(path, blob.manifest, files)


@pytest.fixture(scope="module")
def made(tmp_path_factory, blob_bundle):
    folder = tmp_path_factory.mktemp("int8")
    dataset = Dataset.open(write_dataset(folder / "data"))
    source = uneven_bundle(folder / "float", blob_bundle)
    return source, dataset, quantise(source, dataset, folder / "int8")


@pytest.mark.parametrize("backend", ["openvino", "onnxruntime"])
def test_int8_is_the_default_and_finds_what_float32_does(made, backend):
    source, _, bundle = made
    quick, exact = Detector(bundle, backend=backend), Detector(source, backend=backend)
    assert (quick.precision, exact.precision) == ("int8", "float32")
    found, wanted = (each.detect(blob_image((3, 4), (20, 9))) for each in (quick, exact))
    assert sorted(found.xyxy.tolist()) == sorted(wanted.xyxy.tolist())
    assert found.scores == pytest.approx([0.82, 0.82], abs=0.02)


def test_weights_are_integers_that_cannot_overflow(made):
    source, _, bundle = made
    trunk = onnx.load_from_string(bundle.read(bundle.manifest.int8["trunk.onnx"]))
    (weight,) = (numpy_helper.to_array(t) for t in trunk.graph.initializer if len(t.dims) == 4)
    assert (weight.dtype, np.abs(weight).max()) == (np.int8, 64)
    assert bundle.read("trunk.onnx") == source.read("trunk.onnx")


def test_rounding_makes_up_for_its_own_errors():
    random = np.random.default_rng(0)
    patches = 5 + random.normal(size=(2000, 3)) @ random.normal(size=(3, 36))
    exact = random.normal(size=(8, 36))
    layer = Convolution(onnx.NodeProto(), exact.reshape(1, 8, 4, 9), np.zeros(8), (8, 4, 3, 3))
    layer.round(patches.mean(axis=0)[None], np.cov(patches.T)[None])

    step = np.abs(exact).max(axis=1, keepdims=True) / 64
    weight = layer.weight.reshape(8, 36)
    assert weight / step == pytest.approx(np.rint(weight / step))
    error = patches @ (weight - exact).T + layer.bias
    plain = patches @ (np.rint(exact / step) * step - exact).T
    assert np.square(error).mean() < 0.1 * np.square(plain).mean()


def test_a_model_that_int8_spoils_is_refused(made, tmp_path, monkeypatch):
    source, dataset, _ = made
    monkeypatch.setattr("uav_domain_experts.inference.quantising.graphs.balance", lambda *_: None)
    with pytest.raises(ModelError, match="does not survive int8"):
        quantise(source, dataset, tmp_path / "int8")
    assert not list(tmp_path.iterdir())


def test_frames_that_cannot_calibrate_are_refused(made, tmp_path):
    source, _, _ = made
    empty = [(blob_frame(index)[0], blob_image()) for index in range(4)]
    for name, frames, error, words in [
        ("empty", empty, ModelError, "finds nothing"),
        ("single", [blob_frame(0)], DatasetError, "two or more frames"),
    ]:
        with pytest.raises(error, match=words):
            quantise(source, Dataset.open(write_dataset(tmp_path / name, frames)), tmp_path / "out")
