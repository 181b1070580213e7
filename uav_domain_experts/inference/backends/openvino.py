"""OpenVINO on the CPU."""

import sys
from functools import cache
from typing import Any

from uav_domain_experts.inference.backends.base import Tensors

_CONVERTER = "openvino.tools.ovc"
_LEAST_FEATURES = 16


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
    """Feature maps cross its edges with their channels last in memory, as OpenVINO works on them.

    Callers see the usual order of axes. So a trunk feeds a head with no copy between them.
    """

    def __init__(self, core: Any, onnx: bytes, config: dict[str, object]) -> None:
        model = core.read_model(onnx)
        self._inputs = [(port.any_name, _is_feature_map(port)) for port in model.inputs]
        self._outputs = [(port.names, _is_feature_map(port)) for port in model.outputs]
        edges = ov.preprocess.PrePostProcessor(model)
        for edge, ports in ((edges.input, self._inputs), (edges.output, self._outputs)):
            for index, (_, is_map) in enumerate(ports):
                if is_map:
                    edge(index).model().set_layout(ov.Layout("NCHW"))
                    edge(index).tensor().set_layout(ov.Layout("NHWC"))
        self._request = core.compile_model(edges.build(), "CPU", config).create_infer_request()

    def run(self, tensors: Tensors) -> Tensors:
        inputs = [
            tensors[name].transpose(0, 2, 3, 1) if is_map else tensors[name]
            for name, is_map in self._inputs
        ]
        outputs = self._request.infer(inputs, share_inputs=True, share_outputs=True).values()
        return {
            name: output.transpose(0, 3, 1, 2) if is_map else output
            for (names, is_map), output in zip(self._outputs, outputs, strict=True)
            for name in names
        }


def _is_feature_map(port: Any) -> bool:
    shape = port.partial_shape
    is_map = shape.rank.is_static and len(shape) == 4 and shape[1].is_static
    return bool(is_map and shape[1].get_length() >= _LEAST_FEATURES)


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
        return OpenVinoGraph(self._core, onnx, self._config)
