"""ONNX Runtime on the CPU, or on CUDA where it is built for it and there is a GPU."""

import os

from uav_domain_experts.core.errors import ModelError
from uav_domain_experts.inference.backends.base import Tensors
from uav_domain_experts.inference.backends.driver import gpu_name

# Recent builds report usage unless this is set before they load.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

import onnxruntime as ort

_CPU, _CUDA = "CPUExecutionProvider", "CUDAExecutionProvider"


class OnnxRuntimeGraph:
    def __init__(self, onnx: bytes, options: ort.SessionOptions, provider: str) -> None:
        self._session = ort.InferenceSession(onnx, options, providers=[provider])
        self._session.disable_fallback()
        if provider not in self._session.get_providers():
            raise ModelError(
                "its CUDA provider did not start. Install the CUDA and cuDNN that it was built "
                'for, or set CUDA_VISIBLE_DEVICES="" to run on the CPU'
            )
        self._input_names = [port.name for port in self._session.get_inputs()]
        self._output_names = [port.name for port in self._session.get_outputs()]

    def run(self, tensors: Tensors) -> Tensors:
        outputs = self._session.run(None, {name: tensors[name] for name in self._input_names})
        return dict(zip(self._output_names, outputs, strict=True))


class OnnxRuntime:
    def __init__(self, threads: int) -> None:
        ort.disable_telemetry_events()
        gpu = gpu_name() if _CUDA in ort.get_available_providers() else None
        self.device, self._provider = (gpu, _CUDA) if gpu else ("cpu", _CPU)
        self._options = ort.SessionOptions()
        self._options.intra_op_num_threads = threads
        self._options.log_severity_level = 4
        # Each graph has its own threads. The trunk's must not spin while a head runs.
        self._options.add_session_config_entry("session.force_spinning_stop", "1")

    def compile(self, onnx: bytes) -> OnnxRuntimeGraph:
        return OnnxRuntimeGraph(onnx, self._options, self._provider)
