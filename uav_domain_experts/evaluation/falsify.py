"""Telling a model less than the truth, to see what bad telemetry costs."""

import math
from collections.abc import Callable
from dataclasses import replace

from uav_domain_experts.core.errors import SettingError
from uav_domain_experts.core.flight import FlightState

Falsehood = Callable[[FlightState], FlightState]

_WORDS: dict[str, Falsehood] = {
    "none": lambda _: FlightState(),
    "altitude=unknown": lambda state: replace(state, altitude_m=None),
    "pitch=unknown": lambda state: replace(state, pitch_deg=None),
    "pitch=flipped": lambda state: replace(state, pitch_deg=state.pitch_deg and -state.pitch_deg),
    "light=unknown": lambda state: replace(state, night=None),
    "light=day": lambda state: replace(state, night=False),
    "light=night": lambda state: replace(state, night=True),
}


def parse_falsehood(text: str) -> Falsehood:
    spelling = "".join(text.lower().split())
    if spelling in _WORDS:
        return _WORDS[spelling]
    axis, _, digits = spelling.partition("=")
    try:
        value = float(digits)
    except ValueError:
        value = math.nan
    if axis == "altitude" and math.isfinite(value):
        return lambda state: replace(state, altitude_m=value)
    if axis == "pitch" and math.isfinite(value):
        return lambda state: replace(state, pitch_deg=value)
    choices = ", ".join([*_WORDS, "altitude=METRES", "pitch=DEGREES"])
    raise SettingError(f"cannot make the telemetry {text!r}: choose from {choices}")
