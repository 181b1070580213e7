"""Choosing each frame's layout in flight: steadily, and by how fast the computer really is."""

from collections import deque
from dataclasses import replace
from itertools import product

from uav_domain_experts.core.flight import FlightState
from uav_domain_experts.inference.layouts import Layout
from uav_domain_experts.inference.scaling import NO_ALTITUDE, Scaler
from uav_domain_experts.pipeline.routing import RoutingSettings

_REMEMBERED_FRAMES = 20
_SHARE_IN_BUDGET = 0.9


class Steering:
    """Frames come one at a time, and `timed` may be called from any thread."""

    def __init__(self, scaler: Scaler, settings: RoutingSettings) -> None:
        self._scaler, self._settings = scaler, settings
        self._held: Layout | None = None
        self._slowdowns: deque[float] = deque(maxlen=_REMEMBERED_FRAMES)

    def layout(self, shape: tuple[int, ...], state: FlightState, focal_px: float | None) -> Layout:
        """With hysteresis, a layout is kept until the drone is clearly past its edge.

        Tiles also outlast a gap in the altitude, since the objects are as small as before.
        """
        slowdown = self._slowdown()
        chosen, held = self._scaler.layout(shape, state, focal_px, slowdown), self._held
        if self._settings.hysteresis and held and held != chosen and held.plain == chosen.plain:
            in_gap = chosen.limit == NO_ALTITUDE and self._scaler.settings.scaling == "auto"
            if in_gap or any(
                held == self._scaler.layout(shape, near, focal_px, slowdown)
                for near in self._around(state)
            ):
                chosen = replace(held, limit=chosen.limit)
        self._held = chosen
        return chosen

    def timed(self, layout: Layout, detect_ms: float) -> None:
        if self._scaler.settings.budget_ms:
            self._slowdowns.append(detect_ms / self._scaler.expected_ms(layout))

    def _slowdown(self) -> float:
        """Heat, other work and resizing all make frames slower than the passes timed at load."""
        recent = sorted(self._slowdowns.copy())
        return recent[int(_SHARE_IN_BUDGET * (len(recent) - 1))] if recent else 1.0

    def _around(self, state: FlightState) -> list[FlightState]:
        altitudes_m = _either_side(state.altitude_m, self._settings.hysteresis_m)
        pitches_deg = _either_side(state.pitch_deg, self._settings.hysteresis_deg)
        return [
            replace(state, altitude_m=altitude_m, pitch_deg=pitch_deg)
            for altitude_m, pitch_deg in product(altitudes_m, pitches_deg)
        ]


def _either_side(value: float | None, margin: float) -> tuple[float | None, ...]:
    return (value,) if value is None else (value - margin, value, value + margin)
