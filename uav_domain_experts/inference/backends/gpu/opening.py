"""Opening a bundle on the GPU. No runner is handed out before it has passed its check."""

import logging
from importlib import import_module

import torch

from uav_domain_experts.core.errors import ModelError
from uav_domain_experts.inference import reference
from uav_domain_experts.inference.backends import driver
from uav_domain_experts.inference.backends.base import Precision, Runner, blaming
from uav_domain_experts.inference.backends.gpu.engine_cache import EngineCache
from uav_domain_experts.inference.backends.gpu.engines import Engines
from uav_domain_experts.inference.backends.gpu.pipeline import DeviceRunner, Model
from uav_domain_experts.inference.bundle import Bundle

log = logging.getLogger(__name__)


def open_checked(
    bundle: Bundle,
    backend: str,
    precision: Precision,
    cache: EngineCache | None,
    *,
    or_float32: bool,
) -> Runner:
    """With `or_float32`, a model that fails at `precision` is given a second chance."""
    device = gpu()
    with blaming(backend, f"load {bundle.path}"):
        runner = DeviceRunner(bundle.manifest, _model(bundle, backend, precision, device, cache))
    try:
        reference.check(runner, bundle)
        return runner
    except ModelError as error:
        if not or_float32:
            raise
        log.warning("Trying float32, since %s", error)
    del runner  # Its memory may be needed.
    return open_checked(bundle, backend, "float32", cache, or_float32=False)


def gpu() -> torch.device:
    if not torch.cuda.is_available():
        raise ModelError(
            f"there is a GPU, and torch {torch.__version__} cannot use it: install a build of "
            "torch for this machine's CUDA. On a Jetson that is NVIDIA's"
        )
    return torch.device("cuda", 0)


def _model(
    bundle: Bundle,
    backend: str,
    precision: Precision,
    device: torch.device,
    cache: EngineCache | None,
) -> Model:
    if backend == "torch":
        from uav_domain_experts.inference.backends.gpu.torch_model import TorchModel

        return TorchModel(bundle, precision, device)
    from uav_domain_experts.inference.backends.gpu.tensorrt_model import TensorRtModel

    trt = import_module("tensorrt")
    engines = Engines(trt, str(driver.gpu_name()), cache or EngineCache.usual())
    return TensorRtModel(bundle, precision, device, engines)
