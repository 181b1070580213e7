"""Building and loading TensorRT engines, with calls that are the same in versions 10 and 11."""

import hashlib
import logging
import platform
from functools import cache
from typing import Any

from uav_domain_experts.core.errors import ModelError
from uav_domain_experts.inference.backends.gpu.engine_cache import EngineCache

log = logging.getLogger(__name__)

_OLDEST = (10, 3)


@cache
def _logger(trt: Any) -> Any:
    """TensorRT keeps the first logger that it is given, for as long as the process lives."""
    return trt.Logger(trt.Logger.WARNING)


class Engines:
    """`trt` is the TensorRT module. This object must outlive the engines that it loads."""

    def __init__(self, trt: Any, gpu: str, cache: EngineCache) -> None:
        if tuple(map(int, trt.__version__.split(".")[:2])) < _OLDEST:
            raise ModelError(
                f"TensorRT is at version {trt.__version__}, and {_OLDEST[0]}.{_OLDEST[1]} or "
                "later is needed, as in JetPack 6.1"
            )
        self.trt, self._cache = trt, cache
        self._machine = f"{trt.__version__} {gpu} {platform.machine()}"
        trt.init_libnvinfer_plugins(_logger(trt), "")  # Some ONNX operators are plugins.
        self._runtime = trt.Runtime(_logger(trt))
        self._builder: Builder | None = None

    def load(self, onnx: bytes, description: str) -> Any:
        """The graph's engine, which is built unless the cache has one that loads."""
        key = hashlib.sha256(self._machine.encode() + onnx).hexdigest()
        plan = self._cache.read(key)
        if plan and (engine := self._runtime.deserialize_cuda_engine(plan)) is not None:
            return engine
        log.warning("Building the TensorRT engine for %s, which may take minutes", description)
        self._builder = self._builder or Builder(self.trt)
        plan = self._builder.build(onnx)
        if (engine := self._runtime.deserialize_cuda_engine(plan)) is None:
            raise ModelError(f"the engine for {description} does not load: see the log above")
        self._cache.write(key, plan)
        return engine

    def release_builder(self) -> None:
        """It holds memory that a Jetson has better uses for."""
        self._builder = None


class Builder:
    """Heads have the same layers, so the kernel timings of the first speed up the rest."""

    def __init__(self, trt: Any) -> None:
        self._trt = trt
        self._builder = trt.Builder(_logger(trt))
        self._config = self._builder.create_builder_config()
        self._timings = self._config.create_timing_cache(b"")
        self._config.set_timing_cache(self._timings, False)

    def build(self, onnx: bytes) -> bytes:
        """A serialised engine, in which every tensor has the type that it has in the graph."""
        trt = self._trt
        network = self._builder.create_network(
            1 << int(trt.NetworkDefinitionCreationFlag.STRONGLY_TYPED)
        )
        parser = trt.OnnxParser(network, _logger(trt))
        if not parser.parse(onnx):
            errors = (str(parser.get_error(index)) for index in range(parser.num_errors))
            raise ModelError(f"it does not take the graph: {'; '.join(errors)}")
        plan = self._builder.build_serialized_network(network, self._config)
        if plan is None:
            raise ModelError("it built no engine: see its log above")
        return bytes(plan)
