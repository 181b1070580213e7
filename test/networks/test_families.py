"""The contract that every family keeps. A new family's file is picked up by itself."""

from pathlib import Path

import numpy as np
import pytest
import safetensors.torch
import timm
from support.families import MODELS, exported
from support.training import HIGH, LOW, differing, flight, squares, tiny_run, torch, write_frames
from torch._subclasses import FakeTensorMode

from uav_domain_experts import Detector
from uav_domain_experts.core.errors import TrainingError
from uav_domain_experts.core.tensors import UNKNOWN
from uav_domain_experts.inference.backends.choice import open_backend
from uav_domain_experts.networks import families
from uav_domain_experts.networks.base import Targets
from uav_domain_experts.networks.families import build_network, family_names, network_class
from uav_domain_experts.training.parents import Parent
from uav_domain_experts.training.step import under

every_model = pytest.mark.parametrize("model", MODELS)

FLIGHT = torch.tensor([[120.0, 90, 1], [UNKNOWN] * 3])


def build(model, classes=2):
    torch.manual_seed(0)
    return build_network(*model.split("/"), classes, 1)


def one_box(xyxy, *, is_object=False, is_ignored=False):
    flags = (torch.full((2, 1), flag) for flag in (is_object, is_ignored))
    return Targets(torch.tensor([[xyxy]] * 2).float(), torch.ones(2, 1).long(), *flags)


def loss_of(network, targets):
    torch.manual_seed(0)
    return network.loss(network.features(torch.rand(2, 1, 64, 96) * 255), FLIGHT, targets)


@every_model
def test_every_weight_gets_a_gradient_with_or_without_objects(model):
    network = build(model)
    for is_object in (True, False):  # DistributedDataParallel waits for each of them.
        network.zero_grad()
        loss_of(network, one_box([8, 8, 30, 40], is_object=is_object)).backward()
        for name, weight in network.named_parameters():
            assert weight.grad is not None and weight.grad.isfinite().all(), name


@every_model
def test_nothing_is_called_background_inside_a_region_to_ignore(model):
    network, everything = build(model), [-500, -500, 500, 500]
    ignored = loss_of(network, one_box(everything, is_ignored=True))
    padding = loss_of(network, one_box(everything))
    assert ignored == 0 < padding
    ignored.backward()
    assert not any(weight.grad.any() for weight in network.parameters())
    assert padding == loss_of(network, one_box([8, 8, 30, 40]))


@every_model
def test_mixed_precision_gives_about_the_same_loss(model):
    network, targets = build(model), one_box([8, 8, 30, 40], is_object=True)
    exact = loss_of(network, targets).item()
    with torch.autocast("cpu", torch.bfloat16):
        mixed = loss_of(network, targets)
    assert (mixed.dtype, mixed.item()) == (torch.float32, pytest.approx(exact, rel=0.3))


@every_model
def test_only_the_class_layers_depend_on_the_classes(model):
    two, three = build(model, 2), build(model, 3)
    shapes = {name: value.shape for name, value in three.state_dict().items()}
    changed = {name for name, value in two.state_dict().items() if value.shape != shapes[name]}
    assert changed == {name for name in shapes if name.startswith(two.class_layers)} != set()


@pytest.mark.parametrize(
    "model", [f"{name}/{each}" for name in family_names() for each in network_class(name).variants]
)
def test_every_variant_splits_at_every_stage(model):
    with torch.device("meta"):
        network = build(model).eval()
        image = torch.empty(1, 1, 64, 96)
    whole = [x.shape for x in network.features(image)]
    assert len(whole) == network.head_inputs
    for stage in range(len(network.stages) + 1):
        rest = network.advance(network.advance([image], 0, stage), stage, None)
        assert [x.shape for x in rest] == whole


@pytest.mark.parametrize("model", [m for m in MODELS if network_class(m.split("/")[0]).capturable])
def test_a_capturable_step_needs_no_value_from_the_device(model):
    network, targets = build(model), one_box([8, 8, 30, 40], is_object=True)
    image = torch.rand(2, 1, 64, 64)
    # These tensors have no values, so reading one back, or shaping by one, raises.
    with FakeTensorMode(allow_non_fake_inputs=True) as mode:
        image, targets = (
            mode.from_tensor(image),
            Targets(*map(mode.from_tensor, targets)),
        )
        loss = network.loss(network.features(image), FLIGHT, targets, network(image, FLIGHT))
        with pytest.raises(RuntimeError):
            loss.item()


@every_model
def test_an_expert_shares_its_first_stages_bit_for_bit(model):
    run, networks, bundle = exported(model)
    general, expert = networks["generalist"].state_dict(), networks["from80m"].state_dict()
    own = networks["from80m"].head_state(run.shared_stages)
    assert set() < set(differing(general, expert)) <= set(own)
    assert (len(own) < len(general)) == (run.shared_stages > 0)
    assert not differing(Parent.load(bundle).network.state_dict(), general)
    saved = safetensors.torch.load(bundle.read(bundle.manifest.weights.file))
    assert not differing(under(saved, "experts/from80m/"), own)


@every_model
@pytest.mark.parametrize("backend", ["onnxruntime", "openvino"])
def test_each_exported_head_matches_its_torch_model(model, backend):
    _, networks, bundle = exported(model)
    manifest, (_, runtime) = bundle.manifest, open_backend(backend, 1)
    torch.manual_seed(0)
    image = torch.rand(1, manifest.image.channel_count, 64, 96) * 255
    tensors = {"image": image.numpy(), "flight": FLIGHT[:1].numpy()}
    if manifest.trunk:
        tensors |= runtime.compile(bundle.read(manifest.trunk)).run(tensors)
    rows = {}
    for name, file in manifest.heads.items():
        found = runtime.compile(bundle.read(file)).run(tensors)
        with torch.no_grad():
            wanted = networks[name].eval()(image, FLIGHT[:1])
        for key, tensor in wanted.items():
            # Proposals with all but equal scores may come out in either order.
            ordered = np.sort if not manifest.static_shapes else lambda array, axis: array
            assert ordered(found[key], 1) == pytest.approx(ordered(tensor.numpy(), 1), abs=2e-3)
        rows[name] = np.concatenate([found[key].ravel() for key in wanted])
    assert np.abs(rows["from80m"] - rows["generalist"]).max() > 0.02
    assert b"site-packages" not in bundle.read(manifest.generalist)


@every_model
def test_the_detector_routes_to_the_expert(model):
    detector = Detector.load(exported(model)[2].path, backend="onnxruntime", threshold=0)
    image = squares(0)[1]
    high, low = detector.detect(image, HIGH), detector.detect(image, LOW)
    assert (high.expert, low.expert) == ("from80m", "generalist")
    assert len(high) > 0


def test_the_family_in_the_manual_is_found_and_trains(tmp_path, monkeypatch):
    manual = (Path(__file__).parents[2] / "docs" / "families.md").read_text()
    (tmp_path / "plain_resnet.py").write_text(manual.split("```python")[1].split("```")[0])
    monkeypatch.setattr(families, "__path__", [*families.__path__, str(tmp_path)])
    dataset = write_frames(tmp_path / "data", flight("a", 4))
    model = {"family": "plain-resnet", "variant": "resnet18"}
    run = tiny_run(dataset, tmp_path / "run", model=model, schedule={"steps": 30})
    assert run.train().shared.best_ap > 5


def test_a_failed_download_says_how_to_go_on(monkeypatch):
    def offline(*arguments, **options):
        raise ConnectionError("no route")

    monkeypatch.setattr(timm.models._builder, "load_pretrained", offline)
    with pytest.raises(TrainingError, match=r"ImageNet.*model\.pretrained to false.*no route"):
        build_network("realtime", "large", 2, 1, pretrained=True)
