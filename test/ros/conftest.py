import ctypes
import os
import sys
from pathlib import Path

import pytest

_C_LIBRARIES = (
    *("generator_c", "typesupport_fastrtps_c", "typesupport_introspection_c", "typesupport_c"),
    "generator_py",
)


@pytest.fixture
def peer():
    """A node of this process, which starts ours in others and talks to them over DDS."""
    from uav_domain_experts.ros.local import Peer

    with Peer() as peer:
        yield peer


@pytest.fixture
def px4_msgs(monkeypatch):
    """The real px4_msgs if it is sourced, and else our stand-in, here and in child processes."""
    prefix = Path(sys.prefix, "px4-stand-in")
    if not any(Path(path, "share", "px4_msgs").is_dir() for path in _paths("AMENT_PREFIX_PATH")):
        if not prefix.is_dir():
            pytest.skip("needs px4_msgs: source it, or run `make test`, which compiles a stand-in")
        packages = next(prefix.glob("lib/*/*-packages"))
        for name, path in [("PYTHONPATH", packages), ("LD_LIBRARY_PATH", prefix / "lib")]:
            monkeypatch.setenv(name, os.pathsep.join([str(path), *_paths(name)]))
        monkeypatch.syspath_prepend(packages)
        # This process has read LD_LIBRARY_PATH already, but finds a library that it has loaded.
        for part in _C_LIBRARIES:
            ctypes.CDLL(prefix / "lib" / f"libpx4_msgs__rosidl_{part}.so")


def _paths(variable):
    return [path for path in os.environ.get(variable, "").split(os.pathsep) if path]
