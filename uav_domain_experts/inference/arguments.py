"""Checks on the types of what callers give a Detector. Values are judged where they are used."""

import reprlib
from numbers import Real

import numpy as np

from uav_domain_experts.core.errors import SettingError
from uav_domain_experts.core.flight import FlightState

NUMBER = (float, int, Real)
"""`Real` takes in NumPy's scalars. It is slow to test for, so the usual two come first."""
WHOLE_NUMBER = (int, np.integer)
FLAG = (np.bool_, *NUMBER)

_NO_TELEMETRY = FlightState()


def require(name: str, value: object, kinds: type | tuple[type, ...], wanted: str) -> None:
    if not isinstance(value, kinds):
        found = "None" if value is None else f"the {type(value).__name__} {reprlib.repr(value)}"
        raise SettingError(f"{name} must be {wanted}, not {found}")


def checked_state(state: FlightState | None, focal_px: float | None) -> FlightState:
    """The state, or an empty one, if it and the focal length hold what a detector can read."""
    if focal_px is not None:
        require("focal_px", focal_px, NUMBER, "one number")
    if state is None:
        return _NO_TELEMETRY
    require("state", state, FlightState, "a FlightState, such as FlightState(altitude_m=80)")
    for name in ("altitude_m", "pitch_deg", "roll_deg"):
        if (value := getattr(state, name)) is not None:
            require(name, value, NUMBER, "a number")
    if state.night is not None:
        require("night", state.night, FLAG, "True or False")
    return state


def check_shape(shape: tuple[int, ...]) -> None:
    require("shape", shape, (tuple, list), "an image's shape, such as (512, 640)")
    if len(shape) < 2 or not all(isinstance(side, WHOLE_NUMBER) and side > 0 for side in shape):
        raise SettingError(f"shape must start with a height and a width, not {reprlib.repr(shape)}")
