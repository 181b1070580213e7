"""OpenVINO on the CPU."""

import sys
from functools import cache
from typing import Any

from uav_domain_experts.inference.backends.base import Tensors

_CONVERTER = "openvino.tools.ovc"


def _import_runtime() -> Any:
    """Import OpenVINO without its model converter, which reports usage as soon as it is loaded."""
    hidden = _CONVERTER not in sys.modules
    if hidden:
        sys.modules[_CONVERTER] = None  # type: ignore[assignment]
    try:
        import openvino
    finally:
        if hidden:
            del sys.modules[_CONVERTER]
    return openvino


ov = _import_runtime()


@cache
def _shared_core() -> Any:
    """Each core sets a signal stack, and as it ends puts back the one before, even if freed.

    With a core for each model, the first Ctrl-C after a change of model could be a segfault.
    """
    return ov.Core()


class OpenVinoGraph:
    def __init__(self, compiled: Any) -> None:
        self._request = compiled.create_infer_request()
        self._input_names = [port.any_name for port in compiled.inputs]
        self._output_names = [port.names for port in compiled.outputs]

    def run(self, tensors: Tensors) -> Tensors:
        inputs = [tensors[name] for name in self._input_names]
        outputs = self._request.infer(inputs, share_inputs=True, share_outputs=True).values()
        return {
            name: output
            for names, output in zip(self._output_names, outputs, strict=True)
            for name in names
        }


class OpenVino:
    device = "cpu"

    def __init__(self, threads: int) -> None:
        self._core = _shared_core()
        self._config = {
            "PERFORMANCE_HINT": "LATENCY",
            # Left alone, OpenVINO lowers the precision on some processors and not on others.
            "INFERENCE_PRECISION_HINT": "f32",
            "INFERENCE_NUM_THREADS": threads,
            "ENABLE_CPU_PINNING": False,
        }

    def compile(self, onnx: bytes) -> OpenVinoGraph:
        return self._compiled(self._core.read_model(onnx))

    def join(self, trunk: bytes, head: bytes) -> OpenVinoGraph:
        """Run apart, the two lose a quarter of their speed to changes of layout and of threads."""
        first, second = self._core.read_model(trunk), self._core.read_model(head)
        given = {name: port for port in first.inputs for name in port.names}
        given |= {name: port.node.input_value(0) for port in first.outputs for name in port.names}
        inputs = first.get_parameters()
        for port in second.inputs:
            if source := next((given[name] for name in port.names if name in given), None):
                for reader in port.get_target_inputs():
                    reader.replace_source_output(source)
            else:
                inputs.append(port.node)
        return self._compiled(ov.Model(second.get_results(), inputs))

    def _compiled(self, model: Any) -> OpenVinoGraph:
        return OpenVinoGraph(self._core.compile_model(model, "CPU", self._config))
