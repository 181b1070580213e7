import copy

import numpy as np
import onnx
import pytest
import torch
from support.exports import NOTES, floats, model_of, node, saved, square_finder, two_squares
from torch import nn

from uav_domain_experts import Detector, FlightState
from uav_domain_experts.core.errors import ModelError
from uav_domain_experts.inference.backends.choice import open_backend
from uav_domain_experts.inference.importing import graphs
from uav_domain_experts.inference.importing.assemble import ImportOptions, import_models
from uav_domain_experts.inference.importing.sharing import split

BACKENDS = ["onnxruntime", "openvino"]


def import_all(tmp_path, models):
    paths = [saved(model, tmp_path / f"{name}.onnx") for name, model in models.items()]
    return import_models(paths, tmp_path / "bundle")


def operations(model):
    return [each.op_type for each in model.graph.node]


def assert_unchanged(models, trunk, heads, backend):
    _, runtime = open_backend(backend, 1)
    reddish = np.random.default_rng(0).random((1, 3, 64, 64)) * [[[1]], [[0.2]], [[0.2]]]
    image = {"images": floats(reddish)}
    features = {**image, **runtime.compile(trunk).run(image)}
    results = []
    for model, head in zip(models, heads, strict=True):
        wanted = runtime.compile(model.SerializeToString()).run(image)
        found = runtime.compile(head).run(features)
        for value in model.graph.output:
            assert found[value.name] == pytest.approx(wanted[value.name], abs=1e-5)
        results.append(wanted[model.graph.output[0].name].tobytes())
    assert len(set(results)) == len(models)


def assert_splits(models, backend):
    parts = split(models)
    heads = [head.SerializeToString() for head in parts.heads]
    assert_unchanged(models, parts.trunk.SerializeToString(), heads, backend)
    return parts


@pytest.mark.parametrize("backend", BACKENDS)
def test_each_domain_flies_with_its_own_head(tmp_path, backend):
    scores = {"parent": 0.5, "under30m": 0.7, "from30m+night": 0.9}
    result = import_all(tmp_path, {name: square_finder(score) for name, score in scores.items()})
    detector = Detector(result.bundle, backend=backend)
    states = (None, FlightState(altitude_m=10), FlightState(altitude_m=50, night=True))
    found = [detector.detect(two_squares(), state) for state in states]
    assert [each.expert for each in found] == ["generalist", "under30m", "from30m+night"]
    assert [each.scores[0] for each in found] == pytest.approx(list(scores.values()))
    trunk = onnx.load(result.bundle.path / "trunk.onnx")
    assert operations(trunk) == ["AveragePool", "Conv", "Relu"]
    assert result.notes == []


def test_names_and_order_play_no_part():
    other = square_finder(0.5)
    graphs.rename(other.graph, {"features": "map", "map": "features", "colours": "w"})
    other.graph.initializer[0].name = "w"
    other.graph.node.reverse()
    parts = assert_splits([square_finder(), other], "onnxruntime")
    assert operations(parts.trunk) == ["AveragePool", "Conv", "Relu"]


@pytest.mark.parametrize("change", ["one bit", "attribute"])
def test_what_is_nearly_equal_is_not_shared(tmp_path, change):
    other = square_finder(backbone_gain=1 + 2**-23 if change == "one bit" else 1)
    if change == "attribute":
        other.graph.node[0].attribute.append(onnx.helper.make_attribute("ceil_mode", 1))
    result = import_all(tmp_path, {"parent": square_finder(), "night": other})
    assert (result.bundle.manifest.trunk, result.trunk_share) == (None, 0)
    assert "share no layer" in result.notes[0]


def test_a_file_given_twice_is_stored_once(tmp_path):
    day, night = (saved(square_finder(s), tmp_path / f"{s}.onnx") for s in (0.6, 0.8))
    options = ImportOptions(domains=["day", "night", "generalist"])
    bundle = import_models([day, night, day], tmp_path / "bundle", options).bundle
    assert sorted(bundle.manifest.graphs) == ["heads/day.onnx", "heads/night.onnx", "trunk.onnx"]
    assert Detector(bundle).detect(two_squares()).scores == pytest.approx([0.6, 0.6])


def test_a_copy_in_place_of_an_expert_is_pointed_out(tmp_path):
    result = import_all(tmp_path, {"parent": square_finder(), "night": square_finder()})
    assert "the same model" in result.notes[0]
    assert len(Detector(result.bundle).detect(two_squares())) == 2


def test_heads_must_have_the_same_classes(tmp_path):
    swapped = square_finder(notes=NOTES | {"names": "['blue', 'red']"})
    with pytest.raises(ModelError, match=r"same classes.*night\.onnx has \('blue', 'red'\)"):
        import_all(tmp_path, {"parent": square_finder(), "night": swapped})


def branching(gain, last):
    """A shared convolution, and then `last`, which makes "own" from it and from "gain"."""
    nodes = [node("Conv", ["images", "weights"], ["features"]), *last]
    constants = {"weights": floats(np.arange(6).reshape(2, 3, 1, 1) / 9), "gain": floats(gain)}
    made = {name for each in last for name in each.output}
    outputs = [name for name in ("own", "same") if name in made]
    return model_of(nodes, {"images": (1, 3, 64, 64)}, outputs, constants)


def branch(operation):
    output = onnx.helper.make_tensor_value_info(operation, onnx.TensorProto.FLOAT, None)
    steps = [node(operation, ["features", "gain"], [operation])]
    return onnx.helper.make_graph(steps, operation, [], [output])


OWN = node("Mul", ["features", "gain"], ["own"])
AWKWARD = {
    "an output that is shared": [OWN, node("Relu", ["features"], ["same"])],
    "an output that only copies": [OWN, node("Identity", ["features"], ["same"])],
    "a head that reads the image": [
        node("Concat", ["features", "gained"], ["own"], axis=1),
        node("Mul", ["images", "gain"], ["gained"]),
    ],
    "a shape of the features": [
        node("Shape", ["features"], ["shape"]),
        node("Mul", ["features", "gain"], ["gained"]),
        node("Reshape", ["gained", "shape"], ["own"]),
    ],
    "one value made twice": [
        node("Relu", ["features"], ["first"]),
        node("Relu", ["features"], ["second"]),
        node("Mul", ["first", "gain"], ["gained"]),
        node("Add", ["gained", "second"], ["own"]),
    ],
    "a node half of whose outputs are shared": [
        node("Split", ["features"], ["half", "same"], axis=1),
        node("Mul", ["half", "gain"], ["own"]),
    ],
    "branches that read from outside": [
        node("ReduceMax", ["features"], ["most"], keepdims=0),
        node("Greater", ["most", "gain"], ["bright"]),
        node("If", ["bright"], ["own"], then_branch=branch("Mul"), else_branch=branch("Add")),
    ],
}


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("case", AWKWARD)
def test_awkward_graphs(case, backend):
    models = [branching(gain, AWKWARD[case]) for gain in (0.5, 9)]
    for model in models:
        ordered = graphs.in_order(copy.deepcopy(model.graph))
        del model.graph.node[:]
        model.graph.node.extend(ordered)
    parts = assert_splits(models, backend)
    assert "Conv" in operations(parts.trunk)
    assert "Conv" not in operations(parts.heads[1])


class TinyYolo(nn.Module):
    def __init__(self):
        super().__init__()
        self.backbone = nn.ModuleList(
            nn.Sequential(nn.Conv2d(depth, 8, step, step), nn.BatchNorm2d(8), nn.SiLU())
            for depth, step in ((3, 8), (8, 2), (8, 2))
        )
        self.heads = nn.ModuleList(nn.Conv2d(8, 6, 1) for _ in self.backbone)

    def forward(self, features):
        rows = []
        for stage, head in zip(self.backbone, self.heads, strict=True):
            features = stage(features)
            rows.append(head(features).flatten(2).sigmoid())
        return torch.cat(rows, 2)


def tuned(parent, path):
    network = copy.deepcopy(parent)
    network.backbone.eval().requires_grad_(False)
    optimiser = torch.optim.SGD(network.heads.parameters(), lr=1)
    for _ in range(3):
        optimiser.zero_grad()
        (network(torch.rand(2, 3, 64, 64)) - torch.rand(1, 6, 1)).square().mean().backward()
        optimiser.step()
    ports = {"input_names": ["images"], "output_names": ["output0"]}
    torch.onnx.export(network.eval(), torch.zeros(1, 3, 64, 64), path, dynamo=False, **ports)
    model = onnx.load(path)
    onnx.helper.set_model_props(model, NOTES)
    return model


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_three_models_tuned_from_one_parent_are_one_trunk_and_three_heads(tmp_path):
    torch.manual_seed(0)
    parent, names = TinyYolo(), ("generalist", "day", "night")
    models = {name: tuned(parent, tmp_path / "scratch.onnx") for name in names}
    result = import_all(tmp_path, models)
    trunk, *heads = map(result.bundle.read, result.bundle.manifest.graphs)
    convolutions = [operations(onnx.load_from_string(g)).count("Conv") for g in (trunk, *heads)]
    assert convolutions == [3, 3, 3, 3]
    assert result.trunk_share > 0.8
    for backend in BACKENDS:
        assert_unchanged(models.values(), trunk, heads, backend)
