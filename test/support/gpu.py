"""Stand-ins for what only a GPU can do, so that all the code round it runs on a CPU."""

import ctypes
import sys
import types
from contextlib import contextmanager
from importlib.machinery import ModuleSpec

import numpy as np
import onnx
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from uav_domain_experts.inference.backends import driver
from uav_domain_experts.inference.backends.gpu import opening, pipeline
from uav_domain_experts.inference.backends.onnxruntime import ort

_WAITS_FOR_THE_HOST = {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape}


class CUDAGraph(TorchDispatchMode):
    """Like a CUDA graph, it replays kernels on the same memory, and none of the Python round them.

    It refuses what a capture would: reading a value, a shape that depends on one, or an upload.
    """

    capturing = None
    replays = 0

    def __init__(self):
        super().__init__()
        self.kernels = []

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        waits = _WAITS_FOR_THE_HOST.intersection(operation.tags)
        if waits or operation is torch.ops.aten.lift_fresh.default:
            raise RuntimeError(f"{operation} is not permitted while capturing")
        results = operation(*args, **kwargs or {})

        def kernel():
            again = operation(*args, **kwargs or {})
            for old, new in zip(tree_leaves(results), tree_leaves(again), strict=True):
                if old.data_ptr() != new.data_ptr():
                    old.copy_(new)

        self.kernels.append(kernel)
        return results

    def replay(self):
        CUDAGraph.replays += 1
        for kernel in self.kernels:
            kernel()


@contextmanager
def _capture(graph, pool, stream, capture_error_mode):
    CUDAGraph.capturing = graph
    try:
        with graph:
            yield
    finally:
        CUDAGraph.capturing = None


class _DeviceWithGraphs(pipeline.Device):
    def __init__(self, device):
        super().__init__(device)
        self._pool = (0, 1)


def _array_at(address, shape):
    return np.ctypeslib.as_array(ctypes.cast(address, ctypes.POINTER(ctypes.c_float)), shape)


class IExecutionContext:
    """Runs the graph with ONNX Runtime, on the raw addresses that it was given."""

    def __init__(self, engine):
        self._engine, self._addresses, self._scratch, self._graph = engine, {}, None, None
        engine._trt.contexts.append(self)

    def set_device_memory(self, memory, size):
        assert size >= self._engine.device_memory_size_v2
        self._scratch = memory

    def set_tensor_address(self, name, memory):
        self._addresses[name] = memory
        return name in self._engine._shapes

    def execute_async_v3(self, stream_handle):
        if graph := CUDAGraph.capturing:
            assert self._graph is None, "a context is captured in two graphs"
            self._graph = graph
            graph.kernels.append(self._execute)
        else:
            self._execute()
        return self._scratch is not None

    def _execute(self):
        engine = self._engine
        arrays = {name: _array_at(self._addresses[name], s) for name, s in engine._shapes.items()}
        results = engine._session.run(None, {name: arrays[name] for name in engine._inputs})
        for port, result in zip(engine._session.get_outputs(), results, strict=True):
            arrays[port.name][...] = engine._trt.spoil(result, engine._is_half)


class ICudaEngine:
    def __init__(self, trt, plan):
        options = ort.SessionOptions()
        options.intra_op_num_threads = 1
        self._trt, self._size = trt, len(plan)
        self._session = ort.InferenceSession(plan, options, providers=["CPUExecutionProvider"])
        self._inputs = {port.name: port.shape for port in self._session.get_inputs()}
        self._shapes = self._inputs | {p.name: p.shape for p in self._session.get_outputs()}
        constants = onnx.load_model_from_string(plan).graph.initializer
        self._is_half = any(each.data_type == onnx.TensorProto.FLOAT16 for each in constants)

    device_memory_size_v2 = property(lambda self: self._size)
    num_io_tensors = property(lambda self: len(self._shapes))

    def get_tensor_name(self, index):
        return list(self._shapes)[index]

    def is_shape_inference_io(self, name):
        return False

    def get_tensor_mode(self, name):
        return TensorIOMode.INPUT if name in self._inputs else TensorIOMode.OUTPUT

    def get_tensor_shape(self, name):
        return [side if isinstance(side, int) else -1 for side in self._shapes[name]]

    def get_tensor_dtype(self, name):
        return np.float32

    def create_execution_context(self, strategy):
        assert strategy == ExecutionContextAllocationStrategy.USER_MANAGED
        return IExecutionContext(self)


class TensorIOMode:
    INPUT, OUTPUT = 1, 2


class ExecutionContextAllocationStrategy:
    USER_MANAGED = 2


class NetworkDefinitionCreationFlag:
    STRONGLY_TYPED = 1


class Logger:
    WARNING = 2

    def __init__(self, min_severity):
        pass


class IBuilderConfig:
    def create_timing_cache(self, serialized_timing_cache):
        return object()

    def set_timing_cache(self, cache, ignore_mismatch):
        return True


class OnnxParser:
    def __init__(self, network, logger):
        self._network = network

    def parse(self, model):
        self._network.append(model)
        return True


class Builder:
    """Its plan is the ONNX file itself."""

    def __init__(self, trt):
        self._trt = trt

    def create_builder_config(self):
        return IBuilderConfig()

    def create_network(self, flags):
        return []

    def build_serialized_network(self, network, config):
        self._trt.builds += 1
        return network[0]


class Runtime:
    def __init__(self, trt):
        self._trt = trt

    def deserialize_cuda_engine(self, serialized_engine):
        return ICudaEngine(self._trt, serialized_engine)


TENSORRT_CLASSES = (
    *(Builder, IBuilderConfig, ICudaEngine, IExecutionContext, Logger, OnnxParser, Runtime),
    *(ExecutionContextAllocationStrategy, NetworkDefinitionCreationFlag, TensorIOMode),
)


def simulate_gpu(monkeypatch):
    """Returns the stand-in for TensorRT, which counts its builds and can `spoil` its results."""
    trt = types.ModuleType("tensorrt")
    vars(trt).update({each.__name__: each for each in TENSORRT_CLASSES})
    trt.__spec__, trt.__version__ = ModuleSpec("tensorrt", None), "10.3.0"
    trt.Builder, trt.Runtime = (lambda logger: Builder(trt)), (lambda logger: Runtime(trt))
    trt.nptype, trt.spoil = (lambda kind: kind), (lambda result, is_half: result)
    trt.init_libnvinfer_plugins = lambda logger, namespace: True
    trt.builds, trt.contexts = 0, []
    monkeypatch.setitem(sys.modules, "tensorrt", trt)
    monkeypatch.setattr(driver, "gpu_name", lambda: "Simulated")
    monkeypatch.setattr(opening, "gpu", lambda: torch.device("cpu"))
    monkeypatch.setattr(pipeline, "Device", _DeviceWithGraphs)
    monkeypatch.setattr(torch.cuda, "CUDAGraph", CUDAGraph)
    monkeypatch.setattr(torch.cuda, "graph", _capture)
    return trt
