"""Domains: bands of altitude, pitch and light, alone or combined."""

import itertools
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal, cast

from uav_domain_experts.core.errors import SettingError
from uav_domain_experts.core.flight import FlightState

GENERALIST = "generalist"

AxisName = Literal["altitude", "pitch", "light"]

DEFAULT_EDGES: dict[AxisName, tuple[float, ...]] = {
    "altitude": (30, 80),
    "pitch": (70,),
    "light": (),
}
"""The ranges behind the labels of VisDrone and UAVDT (Kiefer et al., Table I)."""

LABEL_ALTITUDES_M = (5.0, 100.0)
LABEL_PITCHES_DEG = (0.0, 90.0)
"""Where the open side of a coarse label is taken to end."""


@dataclass(frozen=True, slots=True)
class Band:
    """Closed below and open above. `None` leaves that side unbounded."""

    low: float | None = None
    high: float | None = None

    def __post_init__(self) -> None:
        low, high = self.limits
        if not low < high or (math.isinf(low) and math.isinf(high)):
            raise SettingError(f"a band needs a low edge under its high edge, not {low} to {high}")

    @property
    def limits(self) -> tuple[float, float]:
        return (
            -math.inf if self.low is None else self.low,
            math.inf if self.high is None else self.high,
        )

    def contains(self, value: float, margin: float = 0.0) -> bool:
        low, high = self.limits
        return low - margin <= value < high + margin

    def covers(self, other: "Band") -> bool:
        return self.limits[0] <= other.limits[0] and other.limits[1] <= self.limits[1]

    def span(self, ends: tuple[float, float]) -> tuple[float, float]:
        """Finite limits, starting no lower than `ends` does, and with its top for an open one."""
        low = max(self.limits[0], ends[0])
        return low, max(low, ends[1] if self.high is None else self.high)

    def name(self, unit: str) -> str:
        if self.low is None:
            return f"under{self.high:g}{unit}"
        if self.high is None:
            return f"from{self.low:g}{unit}"
        return f"{self.low:g}-{self.high:g}{unit}"


@dataclass(frozen=True, slots=True)
class Domain:
    """A region of flight states. An axis left as `None` takes any value, known or not."""

    altitude_m: Band | None = None
    pitch_deg: Band | None = None
    night: bool | None = None

    @property
    def name(self) -> str:
        parts = (
            None if self.altitude_m is None else self.altitude_m.name("m"),
            None if self.pitch_deg is None else self.pitch_deg.name("deg"),
            None if self.night is None else "night" if self.night else "day",
        )
        return "+".join(filter(None, parts)) or GENERALIST

    @property
    def axis_count(self) -> int:
        return sum(axis is not None for axis in (self.altitude_m, self.pitch_deg, self.night))

    def contains(
        self,
        state: FlightState,
        label: "Domain | None" = None,
        *,
        margin_m: float = 0.0,
        margin_deg: float = 0.0,
    ) -> bool:
        """Whether a frame lies here. `label` stands in on axes where the state has no number."""
        label = label or EVERYWHERE
        night = label.night if state.night is None else state.night
        return (
            _within(self.altitude_m, state.altitude_m, label.altitude_m, margin_m)
            and _within(self.pitch_deg, state.pitch_deg, label.pitch_deg, margin_deg)
            and (self.night is None or self.night == night)
        )

    def covers(self, other: "Domain") -> bool:
        return self.contains(FlightState(), other)

    def fill(self, state: FlightState) -> FlightState:
        """`state`, with the middle of this coarse label on the axes where it has no number."""
        return replace(
            state,
            altitude_m=_or_middle(state.altitude_m, self.altitude_m, LABEL_ALTITUDES_M),
            pitch_deg=_or_middle(state.pitch_deg, self.pitch_deg, LABEL_PITCHES_DEG),
            night=self.night if state.night is None else state.night,
        )


EVERYWHERE = Domain()


def _within(band: Band | None, value: float | None, label: Band | None, margin: float) -> bool:
    if band is None:
        return True
    if value is not None:
        return band.contains(value, margin)
    return label is not None and band.covers(label)


def _or_middle(value: float | None, band: Band | None, ends: tuple[float, float]) -> float | None:
    if value is not None or band is None:
        return value
    return sum(band.span(ends)) / 2


def narrowest(domains: Mapping[str, Domain], state: FlightState) -> str:
    """The name of the narrowest domain that holds `state`; among equals, the first listed."""
    best_name, best = GENERALIST, EVERYWHERE
    for name, domain in domains.items():
        narrower = domain.axis_count > best.axis_count or (domain != best and best.covers(domain))
        if narrower and domain.contains(state):
            best_name, best = name, domain
    return best_name


@dataclass(frozen=True, slots=True)
class Axis:
    """One way to cut the flight states: n edges give n + 1 bands, and light gives day and night."""

    name: AxisName
    edges: tuple[float, ...] = ()

    def __post_init__(self) -> None:
        if self.name == "light":
            if self.edges:
                raise SettingError("light is day or night, and takes no edges")
            return
        rising = all(a < b for a, b in itertools.pairwise(self.edges))
        if not (self.edges and rising and all(map(math.isfinite, self.edges))):
            raise SettingError(f"{self.name} needs finite, rising edges, not {list(self.edges)}")

    @classmethod
    def parse(cls, text: str) -> "Axis":
        """Read `altitude`, `altitude=30,80`, `pitch=45,70` or `light`."""
        word, _, numbers = text.partition("=")
        name = cast(AxisName, word.strip().lower())
        if name not in DEFAULT_EDGES:
            raise SettingError(f"unknown axis {word!r}: choose from {', '.join(DEFAULT_EDGES)}")
        try:
            edges = tuple(map(float, numbers.split(","))) if numbers else DEFAULT_EDGES[name]
        except ValueError:
            raise SettingError(f"the edges in {text!r} are not numbers such as 30,80") from None
        return cls(name, edges)

    def bands(self) -> list[Band]:
        return [Band(*pair) for pair in itertools.pairwise((None, *self.edges, None))]


def grid(axes: Iterable[Axis]) -> list[Domain]:
    """Every combination of the axes' bands, with the first axis changing slowest."""
    fields = {"altitude": "altitude_m", "pitch": "pitch_deg", "light": "night"}
    choices: dict[str, Sequence[Band | bool]] = {}
    for axis in axes:
        if fields[axis.name] in choices:
            raise SettingError(f"the axis {axis.name} is given twice")
        choices[fields[axis.name]] = (False, True) if axis.name == "light" else axis.bands()
    return [
        Domain(**dict(zip(choices, values, strict=True)))  # type: ignore[arg-type]
        for values in itertools.product(*choices.values())
    ]
