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


class Shift(NamedTuple):
    """`support` is the `votes`, counted for less the longer the shift is."""

    by: complex
    votes: int
    support: float


def common_shift(offsets: Points, most_votes: int, width_px: float, near_px: float) -> Shift:
    """The offset that most pairs of points agree on. One pair is believed only within `near_px`."""
    cell_px = width_px / _CELLS
    offsets = offsets[np.abs(offsets) < width_px / 2 - cell_px]
    cells = offsets * (1 / cell_px) + complex(_CELLS / 2, _CELLS / 2)
    cast = cells.imag.astype(np.int64) * _CELLS + cells.real.astype(np.int64)
    ballot = np.bincount(cast, minlength=_CELLS**2).astype(np.float32).reshape(_CELLS, _CELLS)
    votes = cv2.boxFilter(ballot, -1, (3, 3), normalize=False).ravel()[cast]

    far = np.abs(offsets) * (1 / near_px)
    believed = (far <= 1) | (votes >= max(_FAR_VOTES, _FAR_SHARE * most_votes))
    if not believed.any():
        return Shift(0j, 0, 0.0)
    support = votes * believed * np.maximum(1 - (1 - _FAR_WEIGHT) * far, _FAR_WEIGHT)
    best = support.argmax()
    agreeing = offsets[np.abs(offsets - offsets[best]) < 2 * cell_px]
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


def median(points: Points) -> complex:
    middle = len(points) // 2
    return complex(np.sort(points.real)[middle], np.sort(points.imag)[middle])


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
    warped *= 1 / np.maximum(depths, _LEAST_DEPTH)
    warped[depths <= _LEAST_DEPTH] = _NOWHERE
    return warped


def warp_one(homography: Floats, point: complex) -> complex:
    x, y, depth = (homography @ (point.real, point.imag, 1.0)).tolist()
    return complex(x / depth, y / depth) if depth > _LEAST_DEPTH else _NOWHERE


def pairs(mask: NDArray[np.bool_]) -> tuple[Ints, Ints]:
    """The rows and columns where a matrix is true. `np.nonzero` is several times as slow."""
    return np.divmod(mask.ravel().nonzero()[0], mask.shape[1])


def assign(rows: Ints, columns: Ints, costs: Floats, limit: float) -> tuple[Ints, Ints]:
    """Of these pairs, the cheapest set with no row or column twice. None costs `limit` or more."""
    allowed = costs < limit
    rows, columns, costs = rows[allowed], columns[allowed], costs[allowed]
    sure = np.bincount(rows)[rows] + np.bincount(columns)[columns] == 2
    if sure.all():
        return rows, columns
    # The solver takes cubic time, so it gets only the pairs that are in doubt.
    doubted_rows, doubted_columns = rows[~sure], columns[~sure]
    rivals, prizes = (np.bincount(each).nonzero()[0] for each in (doubted_rows, doubted_columns))
    matrix = np.full((max(len(rivals), len(prizes)),) * 2, limit)
    matrix[rivals.searchsorted(doubted_rows), prizes.searchsorted(doubted_columns)] = costs[~sure]
    won: Ints = lap.lapjv(matrix, return_cost=False)[0]
    winners = (matrix[np.arange(len(won)), won] < limit).nonzero()[0]
    return (
        np.concatenate([rows[sure], rivals[winners]]),
        np.concatenate([columns[sure], prizes[won[winners]]]),
    )
