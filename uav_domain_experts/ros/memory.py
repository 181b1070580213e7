"""Keeping a node's memory small, and its large frames cheap. Needs no ROS."""

import ctypes
import os
import platform
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from uav_domain_experts.ros.environment import (
    LOCALHOST_PROFILE,
    MALLOC,
    NETWORK_PROFILE,
    PROFILE_VARIABLE,
)

SMALL_SEGMENT_BYTES = 8 << 20
"""Room for a debug image at 1080p. A larger one passes through in pieces."""

RELEASE_EVERY_S = 30.0
"""Else a node would keep for good what its longest queue of frames once took."""

_MALLOC = {**MALLOC, "MALLOC_ARENA_MAX": 2}
"""With an arena for each thread, each would keep frames' worth of free memory to itself."""
_MALLOPT_NUMBERS = {
    "MALLOC_TRIM_THRESHOLD_": -1,
    "MALLOC_MMAP_THRESHOLD_": -3,
    "MALLOC_ARENA_MAX": -8,
}


@contextmanager
def small_segment() -> Iterator[None]:
    """Shrink the shared memory in our DDS profile, for a process that only receives frames.

    Frames travel in their sender's segment, and Fast DDS keeps the whole of its own in memory.
    """
    chosen = os.environ.get(PROFILE_VARIABLE, "")
    if Path(chosen) not in (NETWORK_PROFILE, LOCALHOST_PROFILE):
        yield
        return
    text = Path(chosen).read_text(encoding="utf-8")
    with tempfile.NamedTemporaryFile("w", encoding="utf-8", suffix=".xml") as copy:
        copy.write(re.sub(r"(?<=<segment_size>)\d+", str(SMALL_SEGMENT_BYTES), text))
        copy.flush()
        os.environ[PROFILE_VARIABLE] = copy.name
        try:
            yield
        finally:
            os.environ[PROFILE_VARIABLE] = chosen


def reuse_frame_memory() -> None:
    """Do what the `MALLOC` variables would have done, had the process started with them."""
    if libc := _glibc():
        for name, number in _MALLOPT_NUMBERS.items():
            if name not in os.environ:
                libc.mallopt(number, _MALLOC[name])


def release_unused() -> None:
    """Give back what the `MALLOC` settings keep for reuse, such as a model compiler's scratch."""
    if libc := _glibc():
        libc.malloc_trim(0)


def _glibc() -> ctypes.CDLL | None:
    return ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None
