"""AP in bands of altitude, pitch and distance, finer than the domains."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib.ticker import MaxNLocator

from uav_domain_experts.core.domains import DEFAULT_EDGES, Axis, AxisName, Band
from uav_domain_experts.core.flight import FlightState
from uav_domain_experts.evaluation.boxes import Floats
from uav_domain_experts.evaluation.matching import Matches
from uav_domain_experts.evaluation.metrics import SliceScores, score_slice, summarise
from uav_domain_experts.evaluation.slices import Slices

_MAP_BANDS, _PROFILE_BANDS = 5, 9
_MIN_PITCH_DEG = 5.0
"""Nearer the horizon, the distance to the ground says little."""


@dataclass(frozen=True, slots=True)
class HeatMap:
    """`rows` run from the highest altitude down, and their cells from the horizon to the nadir."""

    pitches: Sequence[str]
    rows: Sequence[tuple[str, Sequence[SliceScores]]]
    most_objects: int


@dataclass(frozen=True, slots=True)
class Profile:
    """Each band's scores, at the mean value of its frames."""

    label: str
    points: Sequence[tuple[float, SliceScores]]


def _distance_m(state: FlightState) -> float | None:
    if state.altitude_m is None or state.pitch_deg is None or state.pitch_deg < _MIN_PITCH_DEG:
        return None
    return state.altitude_m / math.sin(math.radians(state.pitch_deg))


def _round_edges(values: Floats, bands: int) -> tuple[float, ...]:
    """Round numbers strictly inside the range of what is known."""
    known = values[np.isfinite(values)]
    if not len(known):
        return ()
    low, high = known.min(), known.max()
    ticks = MaxNLocator(bands, steps=[1, 1.5, 2, 2.5, 5, 10]).tick_values(low, high)
    return tuple(float(tick) for tick in ticks if low < tick < high)


def _label(band: Band, unit: str) -> str:
    if band.low is None:
        return f"under {band.high:g}{unit}"
    return (
        f"from {band.low:g}{unit}" if band.high is None else f"{band.low:g} to {band.high:g}{unit}"
    )


def heat_map(matches: Matches, chosen: Sequence[Axis]) -> HeatMap | None:
    """An axis keeps the edges that the user chose. `None` if no frame has a place on the map."""

    def axis(name: AxisName, values: Sequence[float | None]) -> Axis:
        edges = _round_edges(np.array(values, float), _MAP_BANDS) or DEFAULT_EDGES[name]
        return next((each for each in chosen if each.name == name), Axis(name, edges))

    altitude = axis("altitude", [record.state.altitude_m for record in matches.records])
    pitch = axis("pitch", [record.state.pitch_deg for record in matches.records])
    cells = summarise(matches, Slices.of(matches.records, [altitude, pitch])).domains
    if not (most_objects := max(cell.objects for cell in cells)):
        return None
    width = len(pitch.bands())
    rows = [
        (_label(band, " m"), cells[row * width : (row + 1) * width])
        for row, band in enumerate(altitude.bands())
    ]
    return HeatMap([_label(band, "°") for band in pitch.bands()], rows[::-1], most_objects)


def profiles(matches: Matches) -> list[Profile]:
    """Only those along which the frames vary."""
    states = [record.state for record in matches.records]
    quantities = {
        "Altitude, m": [state.altitude_m for state in states],
        "Camera pitch below the horizon, °": [state.pitch_deg for state in states],
        "Distance to the middle of the view, m": [_distance_m(state) for state in states],
    }
    found = []
    for label, numbers in quantities.items():
        values = np.array(numbers, float)
        bands = np.searchsorted(_round_edges(values, _PROFILE_BANDS), values, "right")
        masks = [np.isfinite(values) & (bands == band) for band in np.unique(bands)]
        points = [
            (float(values[mask].mean()), scores)
            for mask in masks
            if (scores := score_slice(matches, label, mask)).objects
        ]
        if len(points) > 1:
            found.append(Profile(label, points))
    return found
