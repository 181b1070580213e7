import inspect
import re

import pytest
from support.blob_model import SCORES, blob_image
from support.exports import BLUE_BOX, RED_BOX, saved, square_finder, two_squares
from support.gpu import TENSORRT_CLASSES
from support.small_bundles import small_bundle

from uav_domain_experts import Detector
from uav_domain_experts.core.errors import ModelError
from uav_domain_experts.inference import precisions
from uav_domain_experts.inference.backends.gpu.engine_cache import EngineCache
from uav_domain_experts.inference.backends.gpu.engines import Builder
from uav_domain_experts.inference.bundle import Bundle, shipped_names
from uav_domain_experts.inference.importing.assemble import ImportOptions, import_models

ENGINES = 1 + len(SCORES)


@pytest.fixture(scope="module")
def builder():
    """TensorRT-RTX has TensorRT's parser, and builds without a GPU."""
    rtx = pytest.importorskip("tensorrt_rtx_bindings")
    with pytest.warns(DeprecationWarning, match="Timing cache"):
        return Builder(rtx)


def plan(builder, bundle, file, precision):
    model = precisions.symmetric(precisions.read_graph(bundle, file, precision))
    return builder.build(model.SerializeToString())


@pytest.mark.parametrize("name", shipped_names())
def test_every_shipped_graph_builds(builder, name):
    bundle = Bundle.open(name)
    for file in bundle.manifest.graphs:
        sizes = [len(plan(builder, bundle, file, each)) for each in ("float32", "float16")]
        assert sizes[0] != sizes[1]
        assert not bundle.manifest.int8 or plan(builder, bundle, file, "int8")


def test_int8_builds_only_in_its_symmetric_form(builder):
    bundle = small_bundle()
    for file in bundle.manifest.graphs:
        assert plan(builder, bundle, file, "int8")
        with pytest.raises(ModelError, match="does not take the graph"):
            builder.build(bundle.read(bundle.manifest.int8[file]))


@pytest.mark.parametrize("module", ["tensorrt", "tensorrt_rtx_bindings"])
def test_the_stand_in_has_only_calls_that_tensorrt_has(module):
    real = pytest.importorskip(module)
    for ours in TENSORRT_CLASSES:
        for name in (name for name in vars(ours) if not name.startswith("_")):
            theirs, own = getattr(getattr(real, ours.__name__), name), getattr(ours, name)
            if inspect.isfunction(own):
                parameters = ", ".join(rf"{p}: [^,]+" for p in inspect.signature(own).parameters)
                optional = r"(, \w+: [^,]+ = [^,]+)*"
                assert re.search(rf"{name}\({parameters}{optional}\) ->", theirs.__doc__), name


def test_heads_share_the_trunks_engine_its_features_and_the_scratch(blob_bundle, trt):
    Detector.load(blob_bundle, backend="tensorrt")
    assert (trt.builds, len(trt.contexts)) == (ENGINES, 2 * len(SCORES))
    assert len({context._scratch for context in trt.contexts}) == 1
    assert len({context._addresses["means"] for context in trt.contexts}) == 1


def test_an_imported_model_runs(tmp_path, trt):
    path = saved(square_finder(), tmp_path / "model.onnx")
    bundle = import_models([path], tmp_path / "b", ImportOptions(backend="onnxruntime")).bundle
    found = Detector(bundle, backend="tensorrt").detect(two_squares())
    assert sorted(found.xyxy.tolist()) == [RED_BOX, BLUE_BOX]


def test_engines_are_built_again_only_when_they_must_be(blob_bundle, trt, engine_folder):
    def builds():
        trt.builds = 0
        assert len(Detector.load(blob_bundle, backend="tensorrt").detect(blob_image((1, 1)))) == 1
        return trt.builds

    assert (builds(), builds()) == (ENGINES, 0)
    damaged = next(engine_folder.iterdir())
    damaged.write_bytes(damaged.read_bytes()[:-1])
    assert (builds(), builds(), len(list(engine_folder.iterdir()))) == (1, 0, ENGINES)
    trt.__version__ = "11.4.0"
    assert builds() == ENGINES


def test_a_home_that_cannot_be_written(engine_folder, tmp_path, caplog):
    (tmp_path / "cache").write_text("a file in the way, which stops root too")
    EngineCache.usual().write("key", b"plan")
    assert EngineCache.usual().read("key") == b"plan"
    assert f"Cannot keep the engine in {engine_folder}" in caplog.text

    EngineCache([engine_folder]).write("key", b"plan")
    assert "built again next time" in caplog.text


def test_a_temporary_folder_that_others_can_write_is_not_used(engine_folder):
    _, temporary = EngineCache.usual().folders
    temporary.chmod(0o777)
    assert EngineCache.usual().folders == (engine_folder,)
