"""Asking NVIDIA's driver for a GPU, without loading a framework to do it."""

import ctypes
from functools import cache

_LIBRARY = "libcuda.so.1"
_SUCCESS = 0


@cache
def gpu_name() -> str | None:
    """The first GPU that CUDA_VISIBLE_DEVICES leaves in view, if there is one."""
    try:
        driver = ctypes.CDLL(_LIBRARY)
    except OSError:
        return None
    device, name = ctypes.c_int(), ctypes.create_string_buffer(256)
    found = (
        driver.cuInit(0) == _SUCCESS
        and driver.cuDeviceGet(ctypes.byref(device), 0) == _SUCCESS
        and driver.cuDeviceGetName(name, len(name), device) == _SUCCESS
    )
    return name.value.decode() if found else None
