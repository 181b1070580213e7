"""Picking a runtime by name, or the fastest that is installed."""

import platform
from importlib.util import find_spec
from typing import get_args

from uav_domain_experts.core.cores import usable_cores
from uav_domain_experts.core.errors import ModelError, SettingError
from uav_domain_experts.inference.backends.base import Backend, Precision, Runner
from uav_domain_experts.inference.backends.host import HostRunner
from uav_domain_experts.inference.bundle import Bundle

BACKENDS = ("openvino", "onnxruntime")
"""Each is also the name of its module and of its package on PyPI."""

_MAX_DEFAULT_THREADS = 4


def open_runner(bundle: Bundle, backend: str, precision: str, threads: int | None) -> Runner:
    """A backend or a precision that is asked for and absent is an error."""
    precisions = ("auto", *get_args(Precision))
    if precision not in precisions:
        raise SettingError(f"unknown precision {precision!r}: choose from {', '.join(precisions)}")
    return HostRunner(bundle, *open_backend(backend, threads), precision)


def open_backend(name: str, threads: int | None) -> tuple[str, Backend]:
    """The backend and its name. One that is asked for and absent is an error."""
    if name not in ("auto", *BACKENDS):
        raise SettingError(f"unknown backend {name!r}: choose from auto, {', '.join(BACKENDS)}")
    if threads is None:
        threads = min(usable_cores(), _MAX_DEFAULT_THREADS)
    if threads < 1:
        raise SettingError(f"threads must be 1 or more, not {threads}")
    wanted = _by_speed() if name == "auto" else (name,)
    present = next((candidate for candidate in wanted if find_spec(candidate)), None)
    if present is None:
        raise ModelError(f"{' or '.join(wanted)} is not installed: pip install {wanted[0]}")
    if present == "openvino":
        from uav_domain_experts.inference.backends.openvino import OpenVino

        return present, OpenVino(threads)
    from uav_domain_experts.inference.backends.onnxruntime import OnnxRuntime

    return present, OnnxRuntime(threads)


def _by_speed() -> tuple[str, ...]:
    return BACKENDS if platform.machine().lower() in ("x86_64", "amd64") else BACKENDS[::-1]
