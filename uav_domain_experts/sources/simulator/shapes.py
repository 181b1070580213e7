"""What stands in the simulated world, as convex parts with a brightness each.

Coordinates are metres forward, right and up from the middle of an object's footprint. Parts are
listed from the ground up, which is the order in which a camera above them sees them overlap.
"""

import itertools
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

Points = NDArray[np.float64]
_Point = tuple[float, float, float]

_DIRECTIONS = np.array([step for step in itertools.product((-1, 0, 1), repeat=3) if any(step)])
_BALL: Points = _DIRECTIONS / np.linalg.norm(_DIRECTIONS, axis=1, keepdims=True)


@dataclass(frozen=True, slots=True, eq=False)
class Part:
    """The convex hull of `points`, at a grey level from 0 (cold) to 255 (hot)."""

    points: Points
    level: float


def _rod(start: _Point, end: _Point, radius: float) -> Points:
    return np.concatenate([start + radius * _BALL, end + radius * _BALL])


def _plate(back: float, front: float, half_width: float, up: float, corner: float = 0.1) -> Points:
    """A level rectangle with its corners cut."""
    stations = ((back, corner), (back + corner, 0), (front - corner, 0), (front, corner))
    return np.array([(x, side * (half_width - cut), up) for x, cut in stations for side in (-1, 1)])


def _hull(level: float, *outlines: Points) -> Part:
    return Part(np.concatenate(outlines), level)


def _wheel(forward: float, right: float, radius: float, half_width: float) -> Points:
    return np.array(_BALL * (radius, half_width, radius) + (forward, right, radius))


def _axles(places: tuple[float, ...], half_track: float, radius: float, level: float) -> list[Part]:
    return [
        Part(_wheel(forward, side * half_track, radius, 0.14), level)
        for forward in places
        for side in (-1, 1)
    ]


def person(rng: Generator, night: bool, moving: bool) -> list[Part]:
    skin = rng.uniform(232, 255)
    coat, trousers = skin - rng.uniform(0, 22), skin - rng.uniform(8, 35)
    stride = rng.uniform(0.15, 0.35) if moving else rng.uniform(0, 0.1)
    parts = [
        Part(_rod((side * stride, side * 0.11, 0.08), (0, side * 0.08, 0.9), 0.07), trousers)
        for side in (-1, 1)
    ]
    parts += [
        Part(_rod((-side * stride, side * 0.27, 0.92), (0, side * 0.19, 1.38), 0.045), skin)
        for side in (-1, 1)
    ]
    sides = [_rod((0, side * 0.04, 0.95), (0.03, side * 0.07, 1.34), 0.13) for side in (-1, 1)]
    parts += [_hull(coat, *sides), Part(0.095 * _BALL + (0.06, 0, 1.63), skin - 10)]
    size = rng.uniform(0.92, 1.06)
    return [Part(part.points * size, part.level) for part in parts]


def _paint(rng: Generator, night: bool) -> float:
    """Metal mirrors the cold sky at night, and is heated by the sun in the day."""
    return rng.uniform(35, 80) if night else rng.uniform(190, 230)


def car(rng: Generator, night: bool, moving: bool) -> list[Part]:
    end, half, paint = rng.uniform(2.1, 2.4), rng.uniform(0.86, 0.94), _paint(rng, night)
    flank = paint + (45 if night else -45)
    glass = paint + (22 if night else -75)
    boot, top = rng.choice((0.25, 0.75)) - end, rng.uniform(1.4, 1.6)
    roof = _plate(boot + 0.65, 0.3, half - 0.3, top)
    deck = _plate(0.05 - end, end - 0.1, half - 0.08, 0.9, 0.35)
    return [
        _hull(215 if moving else 165 if night else 45, _plate(-end, end, half + 0.07, 0, 0.35)),
        *_axles((0.85 - end, end - 0.9), half - 0.08, 0.33, 235 if moving else flank + 20),
        _hull(flank, _plate(-end, end, half, 0.3, 0.35), deck),
        _hull(paint, deck),
        _hull(paint + (25 if moving else 6), _plate(1.2, end - 0.25, half - 0.25, 0.9, 0.25)),
        _hull(glass, _plate(boot, 1.1, half - 0.1, 0.9, 0.2), roof),
        _hull(paint - 8, roof),
    ]


def bicycle(rng: Generator, night: bool, moving: bool) -> list[Part]:
    metal = rng.uniform(30, 70) if night else rng.uniform(35, 90)
    bulk = rng.uniform(0.05, 0.15)  # From a bare frame to a scooter's body.
    return [
        *(Part(_wheel(forward, 0, 0.31, 0.04), metal + 40) for forward in (-0.56, 0.56)),
        Part(_rod((-0.45, 0, 0.45), (0.35, 0, 0.4), bulk), metal + 25),
        Part(_rod((0.55, 0, 0.4), (0.42, 0, 0.9), bulk), metal + 10),
        Part(_rod((-0.7, 0, 0.72), (-0.15, 0, 0.78), bulk + 0.02), metal),
        Part(0.14 * _BALL + (0.66, 0, 0.8), metal + 15),
        Part(_rod((0.36, -0.3, 1.02), (0.36, 0.3, 1.02), 0.035), metal),
    ]


def lorry(rng: Generator, night: bool, moving: bool) -> list[Part]:
    end, top, paint = rng.uniform(2.9, 3.7), rng.uniform(2.4, 2.8), _paint(rng, night)
    flank = paint + (50 if night else -50)
    cab_roof = _plate(end - 1.7, end - 0.45, 0.95, 2.3)
    ribs = np.arange(0.5 - end, end - 2.3, 0.8)
    return [
        *_axles((1.4 - end, end - 1.1), 1.05, 0.48, 235 if moving else flank + 20),
        _hull(200 if moving else flank, _plate(-end, end, 1.05, 0.6)),
        _hull(flank + 15, _plate(end - 1.75, end, 1.1, 0.7, 0.2), cab_roof),
        _hull(paint, cab_roof),
        _hull(flank, *(_plate(-end, end - 2, 1.2, up, 0.03) for up in (0.9, top))),
        _hull(paint, _plate(-end, end - 2, 1.2, top, 0.03)),
        *(_hull(paint + 12, _plate(rib, rib + 0.08, 1.1, top, 0.02)) for rib in ribs),
    ]


def tree(rng: Generator, night: bool) -> list[Part]:
    radius, level = rng.uniform(1.6, 2.6), rng.uniform(85, 115) if night else rng.uniform(35, 60)
    clumps = rng.normal(size=(28, 3))
    clumps *= radius * 0.8 / np.linalg.norm(clumps, axis=1, keepdims=True)
    centre = np.array([0, 0, radius + 1.3])
    return [
        Part(_rod((0, 0, 0.15), (0, 0, 2), 0.15), level + 45),
        Part(centre + 0.8 * radius * _BALL, level),
        *(
            Part(
                centre + clump + _BALL * rng.uniform(0.2, 0.8, (len(_BALL), 1)),
                level + rng.uniform(-7, 7) - 3 * clump[2],
            )
            for clump in clumps[np.argsort(clumps[:, 2])]
        ),
    ]


SHAPES: dict[str, Callable[[Generator, bool, bool], list[Part]]] = {
    "person": person,
    "car": car,
    "bicycle": bicycle,
    "other_vehicle": lorry,
}
