import pytest
import torch
from support.blob_model import SCORES, blob_image, write_blob_bundle
from support.gpu import CUDAGraph

from uav_domain_experts import Detector
from uav_domain_experts.core.errors import ModelError, SettingError
from uav_domain_experts.inference.backends import choice, driver, onnxruntime
from uav_domain_experts.inference.backends.gpu import opening


def hide(monkeypatch, *modules):
    find_spec = choice.find_spec
    monkeypatch.setattr(choice, "find_spec", lambda name: name not in modules and find_spec(name))


@pytest.mark.parametrize("backend", choice.GPU_BACKENDS)
def test_a_gpu_backend_without_a_gpu_is_an_error(blob_bundle, backend, monkeypatch):
    monkeypatch.setattr(driver, "gpu_name", lambda: None)
    with pytest.raises(ModelError, match="needs an NVIDIA GPU"):
        Detector.load(blob_bundle, backend=backend)


def test_what_a_backend_lacks_is_named(blob_bundle, trt, monkeypatch):
    with pytest.raises(ModelError, match="no weights"):
        Detector.load(blob_bundle, backend="torch")
    with pytest.raises(SettingError, match="model export --format int8"):
        Detector.load(blob_bundle, backend="tensorrt", precision="int8")
    trt.__version__ = "8.6.2"
    with pytest.raises(ModelError, match=r"8\.6\.2, and 10\.3 or later"):
        Detector.load(blob_bundle, backend="tensorrt")
    hide(monkeypatch, "tensorrt", "onnx")
    with pytest.raises(ModelError, match="needs tensorrt, onnx"):
        Detector.load(blob_bundle, backend="tensorrt")


def test_a_torch_without_cuda_is_named(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with pytest.raises(ModelError, match="cannot use it"):
        opening.gpu()


@pytest.mark.parametrize(("precision", "cause"), [("fp16", "unknown"), ("float16", "float32")])
def test_a_precision_that_a_cpu_lacks_is_an_error(blob_bundle, precision, cause):
    with pytest.raises(SettingError, match=cause):
        Detector.load(blob_bundle, backend="openvino", precision=precision)


def test_auto_takes_tensorrt_in_float16(blob_bundle, trt):
    detector = Detector.load(blob_bundle)
    assert (detector.backend, detector.precision) == ("tensorrt", "float16")
    for head, score in SCORES.items():
        found = detector.detect(blob_image((3, 4)), expert=head)
        assert found.xyxy.tolist() == [[48, 64, 64, 80]]
        assert found.scores == pytest.approx([score], abs=0.01)


def test_auto_announces_the_cpu_beside_a_gpu(blob_bundle, trt, monkeypatch, caplog):
    hide(monkeypatch, "tensorrt")
    assert Detector.load(blob_bundle).device == "cpu"
    assert "Not using torch" in caplog.text
    assert "Running on the CPU" in caplog.text


def test_onnx_runtime_does_not_slip_from_cuda_to_the_cpu(blob_bundle, monkeypatch):
    if "CUDAExecutionProvider" in onnxruntime.ort.get_available_providers():
        pytest.skip("this ONNX Runtime may really have CUDA")
    monkeypatch.setattr(onnxruntime, "gpu_name", lambda: "Simulated")
    providers = ["CUDAExecutionProvider", "CPUExecutionProvider"]
    monkeypatch.setattr(onnxruntime.ort, "get_available_providers", lambda: providers)
    with pytest.warns(UserWarning), pytest.raises(ModelError, match="CUDA provider did not start"):
        Detector.load(blob_bundle, backend="onnxruntime")


def test_wrong_results_in_float16_are_refused(blob_bundle, trt, caplog):
    trt.spoil = lambda result, is_half: result + is_half
    with pytest.raises(ModelError, match="float16 gives wrong results"):
        Detector.load(blob_bundle, backend="tensorrt", precision="float16")
    assert Detector.load(blob_bundle, backend="tensorrt").precision == "float32"
    assert "Trying float32" in caplog.text


@pytest.mark.parametrize("static", [True, False])
def test_only_static_shapes_are_replayed(tmp_path, trt, static):
    detector = Detector.load(write_blob_bundle(tmp_path / "blob", static_shapes=static))
    before = CUDAGraph.replays
    assert len(detector.detect(blob_image((3, 4), (9, 9)))) == 2
    assert CUDAGraph.replays - before == static


def test_a_failed_capture_is_announced_and_the_model_still_runs(blob_bundle, trt, caplog):
    def execute(context, stream):
        return not CUDAGraph.capturing and plainly(context, stream)

    plainly = trt.IExecutionContext.execute_async_v3
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(trt.IExecutionContext, "execute_async_v3", execute)
        assert len(Detector.load(blob_bundle, backend="tensorrt").detect(blob_image((3, 4)))) == 1
    assert caplog.text.count("without CUDA graphs") == 1
