"""Choosing each frame's expert, without flapping at a boundary."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

from pydantic import Field

from uav_domain_experts.core.domains import EVERYWHERE, GENERALIST, Domain, narrowest
from uav_domain_experts.core.flight import FlightState
from uav_domain_experts.core.validation import Section
from uav_domain_experts.telemetry.sun import NIGHT_BELOW_DEG, sun_elevation_deg

View = Callable[[FlightState], FlightState]
"""A state as the model sees it: see `Detector.view`."""

NO_EXPERT_HERE = "the model has no expert for this domain"

_SUN_MARGIN_DEG = 0.5


class RoutingSettings(Section):
    hysteresis: bool = Field(
        default=True, description="Keep an expert until the drone is clearly out of its domain."
    )
    hysteresis_m: float = Field(
        default=3.0, ge=0.0, le=100.0, description="How far past an altitude edge is clearly out."
    )
    hysteresis_deg: float = Field(
        default=3.0, ge=0.0, le=45.0, description="How far past a pitch edge is clearly out."
    )


@dataclass(frozen=True, slots=True)
class Route:
    """`fallback` says why no narrower expert answered, in words that rarely change."""

    expert: str
    fallback: str | None = None


class Router:
    """Hysteresis holds only near an edge: a frame far from one is routed as if it were alone."""

    def __init__(self, experts: Mapping[str, Domain], settings: RoutingSettings) -> None:
        self.experts = experts
        self._settings = settings
        self._expert = GENERALIST
        self._night: bool | None = None
        self._rejected_m: float | None = None
        self._rejected_deg: float | None = None

    def route(self, state: FlightState, view_of: View) -> Route:
        view = view_of(state)
        if self._settings.hysteresis:
            view = self._steady_light(state, self._steady_range(state, view, view_of))
        if not (self._settings.hysteresis and self._is_just_outside(view)):
            self._expert = narrowest(self.experts, view)
        return Route(self._expert, self._fallback(state, view))

    def _is_just_outside(self, view: FlightState) -> bool:
        domain = self.experts.get(self._expert, EVERYWHERE)
        return not domain.contains(view) and domain.contains(
            view, margin_m=self._settings.hysteresis_m, margin_deg=self._settings.hysteresis_deg
        )

    def _steady_range(self, state: FlightState, view: FlightState, view_of: View) -> FlightState:
        """A value that has left the model's range must come well inside before it counts again."""
        if self._rejected_m is not None or self._rejected_deg is not None:
            outwards = view_of(
                FlightState(
                    _towards(state.altitude_m, self._rejected_m, self._settings.hysteresis_m),
                    _towards(state.pitch_deg, self._rejected_deg, self._settings.hysteresis_deg),
                )
            )
            near_m, near_deg = outwards.altitude_m is None, outwards.pitch_deg is None
        else:
            near_m = near_deg = False
        if view.altitude_m is None:
            self._rejected_m = state.altitude_m
        elif near_m:
            view = replace(view, altitude_m=None)
        else:
            self._rejected_m = None
        if view.pitch_deg is None:
            # Nothing lies beyond straight down, so that edge needs no margin.
            self._rejected_deg = state.pitch_deg and min(state.pitch_deg, 90.0)
        elif near_deg:
            view = replace(view, pitch_deg=None)
        else:
            self._rejected_deg = None
        return view

    def _steady_light(self, state: FlightState, view: FlightState) -> FlightState:
        if None not in (self._night, view.night) and view.night != self._night and _is_dusk(state):
            return replace(view, night=self._night)
        self._night = view.night
        return view

    def _fallback(self, state: FlightState, view: FlightState) -> str | None:
        chosen = self.experts.get(self._expert, EVERYWHERE)
        missed = [
            domain
            for domain in self.experts.values()
            if domain.axis_count > chosen.axis_count and _may_hold(domain, view)
        ]
        reasons = []
        if view.altitude_m is None and any(domain.altitude_m for domain in missed):
            reasons.append(_why_unknown("altitude", state.altitude_m))
        if view.pitch_deg is None and any(domain.pitch_deg for domain in missed):
            reasons.append(_why_unknown("pitch", state.pitch_deg))
        if view.night is None and any(domain.night is not None for domain in missed):
            reasons.append("day or night is unknown")
        if not reasons and self.experts and self._expert == GENERALIST:
            return NO_EXPERT_HERE
        return "; ".join(reasons) or None


def _towards(value: float | None, target: float | None, step: float) -> float | None:
    if value is None or target is None or value == target:
        return value
    return min(value + step, max(target, value)) if target > value else max(value - step, target)


def _is_dusk(state: FlightState) -> bool:
    """Whether the sun is about at the height that parts day from night, at dusk or at dawn."""
    if state.latitude_deg is None or state.longitude_deg is None or state.utc_ns is None:
        return False
    elevation_deg = sun_elevation_deg(state.latitude_deg, state.longitude_deg, state.utc_ns)
    return abs(elevation_deg - NIGHT_BELOW_DEG) < _SUN_MARGIN_DEG


def _may_hold(domain: Domain, view: FlightState) -> bool:
    """Whether the known axes leave it open that the frame lies in this domain."""
    return domain.contains(view, label=domain)


def _why_unknown(axis: str, value: float | None) -> str:
    return f"the {axis} is {'unknown' if value is None else 'outside the range of the model'}"
