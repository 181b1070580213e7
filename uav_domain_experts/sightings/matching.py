"""Pairing two sets of points: the shift that they share, and the best one-to-one assignment."""

from typing import NamedTuple

import cv2
import lap
import numpy as np
from numpy.typing import NDArray

from uav_domain_experts.sightings.ground import Floats, Ints

Points = NDArray[np.complex128]
"""Pixels as x + iy."""

_CELLS = 80
"""Across the ballot, which reaches half a picture's width each way."""
_FAR_WEIGHT = 0.5
"""A far shift needs twice the votes of none: a row of parked cars also fits itself one bay on."""
_FAR_VOTES, _FAR_SHARE = 3, 1 / 3
_TURN_POINTS, _LEAST_TURN, _TURN_SHARE = 4, 0.01, 0.6
_LEAST_DEPTH, _NOWHERE = 1e-3, complex(-1e6, -1e6)
_OFFSETS = np.abs(np.add.outer(*(np.arange(_CELLS) - _CELLS / 2 + 0.5) * np.array([[1j], [1]])))


class Shift(NamedTuple):
    """`support` is the `votes`, counted for less the longer the shift is."""

    by: complex
    votes: int
    support: float


def common_shift(offsets: Points, most_votes: int, width_px: float, near_px: float) -> Shift:
    """The offset that most pairs of points agree on. One pair is believed only within `near_px`."""
    cell_px = width_px / _CELLS
    reach_px = width_px / 2 - cell_px
    offsets = offsets[(np.abs(offsets.real) < reach_px) & (np.abs(offsets.imag) < reach_px)]
    cells = offsets / cell_px + complex(_CELLS / 2, _CELLS / 2)
    columns, rows = cells.real.astype(np.int64), cells.imag.astype(np.int64)
    ballot = np.bincount(rows * _CELLS + columns, minlength=_CELLS**2).astype(np.float32)
    votes = cv2.boxFilter(ballot.reshape(_CELLS, _CELLS), -1, (3, 3), normalize=False).ravel()

    candidates = np.flatnonzero(ballot)
    votes, far = votes[candidates], _OFFSETS.ravel()[candidates] * (cell_px / near_px)
    believed = (far <= 1) | (votes >= max(_FAR_VOTES, _FAR_SHARE * most_votes))
    support = votes * believed * np.maximum(1 - (1 - _FAR_WEIGHT) * far, _FAR_WEIGHT)
    if not support.any():
        return Shift(0j, 0, 0.0)
    best = support.argmax()
    row, column = divmod(int(candidates[best]), _CELLS)
    agreeing = offsets[(np.abs(rows - row) <= 1) & (np.abs(columns - column) <= 1)]
    by = complex(agreeing.sum()) / len(agreeing)
    return Shift(by, min(len(agreeing), most_votes), float(support[best]))


def common_turn(points: Points, offsets: Points) -> Floats | None:
    """The turn and zoom, as a homography, if one explains most of the offsets at these points."""
    if len(points) < _TURN_POINTS:
        return None
    middle, mean = complex(points.sum()) / len(points), complex(offsets.sum()) / len(points)
    arms, rest = points - middle, offsets - mean
    spread, scatter = float(np.vdot(arms, arms).real), float(np.vdot(rest, rest).real)
    turn = complex(np.vdot(arms, rest)) / max(spread, 1.0)
    if abs(turn) < _LEAST_TURN or abs(turn) ** 2 * spread < _TURN_SHARE * scatter:
        return None
    return similarity(1 + turn, mean - turn * middle)


def similarity(factor: complex, shift: complex) -> Floats:
    """The homography that multiplies points by `factor`, and then adds `shift`."""
    return np.array(
        [[factor.real, -factor.imag, shift.real], [factor.imag, factor.real, shift.imag], [0, 0, 1]]
    )


def warp(homography: Floats, points: Points) -> Points:
    """What ends up behind the camera lands far outside the picture."""
    (a, b, c), (d, e, f), (g, h, i) = homography.tolist()
    x, y = points.real, points.imag
    depths = g * x + h * y + i
    warped: Points = complex(a, d) * x + complex(b, e) * y + complex(c, f)
    return np.where(depths > _LEAST_DEPTH, warped / np.maximum(depths, _LEAST_DEPTH), _NOWHERE)


def warp_one(homography: Floats, point: complex) -> complex:
    x, y, depth = (homography @ (point.real, point.imag, 1.0)).tolist()
    return complex(x / depth, y / depth) if depth > _LEAST_DEPTH else _NOWHERE


def assign(costs: Floats, limit: float) -> tuple[Ints, Ints]:
    """The rows and columns of the cheapest pairs. None costs as much as `limit`."""
    allowed = costs < limit
    rows, columns = np.nonzero(allowed)
    contested = (allowed.sum(axis=1)[rows] > 1) | (allowed.sum(axis=0)[columns] > 1)
    if not contested.any():
        return rows, columns
    # The solver takes cubic time, so it gets only the pairs that are in doubt.
    rivals, prizes = np.unique(rows[contested]), np.unique(columns[contested])
    doubtful = np.minimum(costs[rivals][:, prizes], 2 * limit)
    won: Ints = lap.lapjv(doubtful, extend_cost=True, cost_limit=limit, return_cost=False)[0]
    return (
        np.concatenate([rows[~contested], rivals[won >= 0]]),
        np.concatenate([columns[~contested], prizes[won[won >= 0]]]),
    )
