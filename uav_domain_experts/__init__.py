"""Object detection for drones that uses altitude, camera pitch and daylight."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from uav_domain_experts.core.detections import Detections
    from uav_domain_experts.core.errors import UavExpertsError
    from uav_domain_experts.core.flight import FlightState
    from uav_domain_experts.inference.detector import Detector

__all__ = ["Detections", "Detector", "FlightState", "UavExpertsError"]
__version__ = "0.1.0"

# Loaded on first use, so that the command's help does not wait for NumPy and OpenCV.
_MODULES = {
    "Detections": "core.detections",
    "Detector": "inference.detector",
    "FlightState": "core.flight",
    "UavExpertsError": "core.errors",
}


def __getattr__(name: str) -> object:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
