"""Picking a backend by name, or the fastest that is installed."""

import logging
import platform
import sys
from importlib.util import find_spec
from pathlib import Path
from typing import get_args

from uav_domain_experts.core.cores import usable_cores
from uav_domain_experts.core.errors import ModelError, SettingError
from uav_domain_experts.core.files import staged
from uav_domain_experts.inference.arguments import WHOLE_NUMBER, require
from uav_domain_experts.inference.backends import driver
from uav_domain_experts.inference.backends.base import Backend, Precision, Runner, pick_precision
from uav_domain_experts.inference.backends.gpu.engine_cache import EngineCache
from uav_domain_experts.inference.backends.host import HostRunner
from uav_domain_experts.inference.bundle import Bundle

log = logging.getLogger(__name__)

BACKENDS = ("openvino", "onnxruntime")
"""Each is also the name of its module and of its package on PyPI."""
GPU_BACKENDS = {
    "tensorrt": ("tensorrt", "torch", "onnx"),
    "torch": ("torch", "timm", "safetensors"),
}
"""The faster first, with the modules that each needs."""

_MAX_DEFAULT_THREADS = 4


def open_runner(bundle: Bundle, backend: str, precision: str, threads: int | None) -> Runner:
    """A backend or a precision that is asked for and absent is an error."""
    _check_choice("backend", backend, (*GPU_BACKENDS, *BACKENDS))
    _check_choice("precision", precision, get_args(Precision))
    threads = _thread_count(threads)
    if backend in GPU_BACKENDS:
        return _open_on_gpu(bundle, backend, precision)
    if backend == "auto" and driver.gpu_name():
        return _best_beside_a_gpu(bundle, precision, threads)
    return HostRunner(bundle, *open_backend(backend, threads), precision)


def open_backend(name: str, threads: int | None) -> tuple[str, Backend]:
    """A runtime for single graphs, and its name. One that is asked for and absent is an error."""
    _check_choice("backend", name, BACKENDS)
    threads = _thread_count(threads)
    wanted = _by_speed() if name == "auto" else (name,)
    present = first_installed(*wanted)
    if present == "openvino":
        from uav_domain_experts.inference.backends.openvino import OpenVino

        return present, OpenVino(threads)
    from uav_domain_experts.inference.backends.onnxruntime import OnnxRuntime

    return present, OnnxRuntime(threads)


def first_installed(*backends: str) -> str:
    """The first of `backends` that is installed. It is an error if none is."""
    for name in backends:
        if find_spec(name):
            return name
    advice = f"pip install {backends[0]}"
    if backends[0] == "onnxruntime" and sys.version_info >= (3, 15):
        advice += ", or use Python 3.14 if pip finds no build for this one"
    raise ModelError(f"{' or '.join(backends)} is not installed: {advice}")


def write_engines(bundle: Bundle, precision: str, destination: Path) -> Precision:
    """Build and check this machine's TensorRT engines, in a new folder."""
    _check_choice("precision", precision, get_args(Precision))
    with staged(destination) as folder:
        cache = EngineCache([folder], required=True)
        return _open_on_gpu(bundle, "tensorrt", precision, cache).precision


def _open_on_gpu(
    bundle: Bundle, backend: str, precision: str, cache: EngineCache | None = None
) -> Runner:
    if driver.gpu_name() is None:
        raise ModelError(f"{backend} needs an NVIDIA GPU, and no CUDA driver here reports one")
    if missing := _missing_modules(backend):
        raise ModelError(f"the {backend} backend needs {missing}: see docs/gpu.md")
    offered: tuple[Precision, ...] = ("float16", "float32")
    if backend == "tensorrt" and bundle.manifest.int8:
        offered += ("int8",)
    first = pick_precision(precision, offered, backend, bundle)
    from uav_domain_experts.inference.backends.gpu.opening import open_checked

    return open_checked(bundle, backend, first, cache, or_float32=precision == "auto")


def _best_beside_a_gpu(bundle: Bundle, precision: str, threads: int) -> Runner:
    for backend in GPU_BACKENDS:
        if not _missing_modules(backend):
            try:
                return _open_on_gpu(bundle, backend, precision)
            except (ModelError, SettingError) as error:
                log.warning("Not using %s: %s", backend, error)
    if find_spec("onnxruntime"):
        name, runtime = open_backend("onnxruntime", threads)
        if runtime.device != "cpu":
            return HostRunner(bundle, name, runtime, precision)
    name, runtime = open_backend("auto", threads)
    log.warning(
        "Running on the CPU with %s, although there is a GPU (%s). docs/gpu.md says what it needs",
        name,
        driver.gpu_name(),
    )
    return HostRunner(bundle, name, runtime, precision)


def _missing_modules(backend: str) -> str:
    return ", ".join(name for name in GPU_BACKENDS[backend] if not find_spec(name))


def _check_choice(setting: str, value: str, choices: tuple[str, ...]) -> None:
    if value not in ("auto", *choices):
        raise SettingError(f"unknown {setting} {value!r}: choose from auto, {', '.join(choices)}")


def _thread_count(threads: int | None) -> int:
    if threads is None:
        return min(usable_cores(), _MAX_DEFAULT_THREADS)
    require("threads", threads, WHOLE_NUMBER, "a whole number")
    if threads < 1:
        raise SettingError(f"threads must be 1 or more, not {threads}")
    return int(threads)


def _by_speed() -> tuple[str, ...]:
    return BACKENDS if platform.machine().lower() in ("x86_64", "amd64") else BACKENDS[::-1]
