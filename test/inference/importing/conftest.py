import pytest
from support.exports import saved

from uav_domain_experts import Detector
from uav_domain_experts.inference.importing.assemble import ImportOptions, import_models
from uav_domain_experts.inference.importing.facts import Facts


@pytest.fixture
def imported(tmp_path):
    """Saves a model as model.onnx, imports it with these facts, and loads the bundle."""

    def run(model, *, backend="onnxruntime", keep=(), **facts):
        options = ImportOptions(facts=Facts.given(**facts), keep=keep, backend=backend)
        path = saved(model, tmp_path / "model.onnx")
        return Detector(import_models([path], tmp_path / "bundle", options).bundle, backend=backend)

    return run
