"""Who and what is where. Positions are metres north and east of the take-off point."""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from uav_domain_experts.sources.simulator.ground import (
    BAY_WIDTH_M,
    BAYS_EDGE_M,
    PAVEMENT_EDGE_M,
    ROAD_EDGE_M,
)
from uav_domain_experts.sources.simulator.shapes import SHAPES, Part, Points, tree

CLASS_NAMES = tuple(SHAPES)

_STREET_M = (40.0, 460.0)
_TRAFFIC_M = (-160.0, 660.0)


@dataclass(frozen=True, slots=True)
class Placement:
    """Where something stands when the flight starts. It moves the way it faces."""

    north_m: float
    east_m: float
    heading_deg: float = 0.0
    speed_mps: float = 0.0


@dataclass(frozen=True, slots=True, eq=False)
class Body:
    """`points` are north, east and down from its position. Scenery has no `class_id`."""

    class_id: int | None
    points: Points
    parts: tuple[tuple[slice, float], ...]
    """The rows of `points` that make each convex part, and its grey level."""


class World:
    """Bodies in straight-line motion. A body's place in the list is its identity."""

    def __init__(self, placed: Sequence[tuple[Body, Placement]]) -> None:
        self.bodies = [body for body, _ in placed]
        rows = [(at.north_m, at.east_m, at.heading_deg, at.speed_mps) for _, at in placed]
        north, east, heading_deg, speed = np.array(rows, float).reshape(-1, 4).T
        heading, level = np.radians(heading_deg), np.zeros(len(placed))
        self._starts = np.column_stack([north, east, level])
        self._velocities = np.column_stack(
            [speed * np.cos(heading), speed * np.sin(heading), level]
        )

    def positions(self, time_s: float) -> Points:
        """North, east and down, which is 0."""
        return self._starts + self._velocities * time_s


def place(class_name: str, at: Placement, rng: Generator, night: bool) -> tuple[Body, Placement]:
    parts = SHAPES[class_name](rng, night, at.speed_mps > 0)
    return _body(CLASS_NAMES.index(class_name), parts, at), at


def _body(class_id: int | None, parts: Sequence[Part], at: Placement) -> Body:
    cos, sin = math.cos(math.radians(at.heading_deg)), math.sin(math.radians(at.heading_deg))
    turn = np.array([[cos, sin, 0], [-sin, cos, 0], [0, 0, -1]])
    ends = itertools.pairwise(itertools.accumulate((len(p.points) for p in parts), initial=0))
    rows = tuple((slice(*end), float(part.level)) for end, part in zip(ends, parts, strict=True))
    return Body(class_id, np.concatenate([part.points for part in parts]) @ turn, rows)


def street(rng: Generator, night: bool) -> World:
    """Traffic, parked cars, racks of bicycles and people, along the ground's road."""
    layout = [*_traffic(rng), *_parked(rng), *_bicycles(rng), *_people(rng)]
    placed = [place(class_name, at, rng, night) for class_name, at in layout]
    trees = [_body(None, tree(rng, night), Placement(0, 0)) for _ in range(6)]
    for side in (-1, 1):
        for north_m in _along(rng, _STREET_M, 5, 16):
            at = Placement(north_m, side * (PAVEMENT_EDGE_M + rng.uniform(7, 20)))
            placed.append((trees[rng.integers(len(trees))], at))
    return World(placed)


def _along(
    rng: Generator, span_m: tuple[float, float], least_m: float, most_m: float
) -> Iterator[float]:
    north_m, end_m = span_m
    while (north_m := north_m + rng.uniform(least_m, most_m)) < end_m:
        yield north_m


_Layout = Iterator[tuple[str, Placement]]


def _traffic(rng: Generator) -> _Layout:
    for east_m, heading_deg in ((ROAD_EDGE_M / 2, 0), (-ROAD_EDGE_M / 2, 180)):
        speed_mps = rng.uniform(4, 6)
        for count, north_m in enumerate(_along(rng, _TRAFFIC_M, 20, 50)):
            class_name = "car" if count % 3 else "other_vehicle"
            yield class_name, Placement(north_m, east_m, heading_deg, speed_mps)


def _parked(rng: Generator) -> _Layout:
    for bay in range(*(round(north_m / BAY_WIDTH_M) for north_m in _STREET_M)):
        if rng.random() < 0.35:
            east_m = (ROAD_EDGE_M + BAYS_EDGE_M) / 2 + rng.uniform(-0.2, 0.2)
            heading_deg = rng.choice((90, 270)) + rng.uniform(-4, 4)
            yield "car", Placement((bay + 0.5) * BAY_WIDTH_M, east_m, heading_deg)


def _bicycles(rng: Generator) -> _Layout:
    for north_m in _along(rng, _STREET_M, 14, 36):
        for slot in range(rng.integers(2, 6)):
            east_m = 1.3 - PAVEMENT_EDGE_M + rng.uniform(-0.15, 0.15)
            yield "bicycle", Placement(north_m + 1.3 * slot, east_m, rng.uniform(75, 105))


def _people(rng: Generator) -> _Layout:
    """Each file of walkers keeps one pace, so that nobody walks through anybody else."""
    for east_m, heading_deg in ((-5.6, 0), (-7.0, 180), (11.2, 0)):
        speed_mps = rng.uniform(1.0, 1.5)
        for north_m in _along(rng, _STREET_M, 3, 17):
            sway_m = rng.uniform(-0.3, 0.3)
            yield "person", Placement(north_m, east_m + sway_m, heading_deg, speed_mps)
    for north_m in _along(rng, _STREET_M, 2, 20):
        yield "person", Placement(north_m, rng.uniform(-9.0, -8.1), rng.uniform(0, 360))
