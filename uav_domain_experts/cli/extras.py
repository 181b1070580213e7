"""The packages that only some commands need."""

from importlib.util import find_spec

from uav_domain_experts.core.errors import SettingError


def require(extra: str, *packages: str) -> None:
    """`extra` is the one that installs the `packages`."""
    if missing := ", ".join(name for name in packages if find_spec(name) is None):
        raise SettingError(f'this needs {missing}: run pip install ".[{extra}]" in the checkout')


def require_onnxruntime() -> None:
    """It comes with the package, except on Python 3.15 and later."""
    from uav_domain_experts.inference.backends.choice import first_installed

    first_installed("onnxruntime")
