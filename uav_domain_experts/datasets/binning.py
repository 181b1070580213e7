"""Sorting frames into the bands of some axes."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from uav_domain_experts.core.domains import DEFAULT_EDGES, Axis, grid
from uav_domain_experts.datasets.records import Record

DEFAULT_AXES = tuple(Axis(name, edges) for name, edges in DEFAULT_EDGES.items())

UNKNOWN = -1


def band_numbers(records: Sequence[Record], axis: Axis) -> NDArray[np.int64]:
    """Each frame's place in `grid([axis])`, or `UNKNOWN`."""
    bands = list(enumerate(grid([axis])))
    numbers = [next((n for n, band in bands if r.lies_in(band)), UNKNOWN) for r in records]
    return np.array(numbers, np.int64)


def domain_numbers(records: Sequence[Record], axes: Sequence[Axis]) -> NDArray[np.int64]:
    """Each frame's place in `grid(axes)`, or `UNKNOWN` if any axis is."""
    numbers = np.zeros(len(records), np.int64)
    for axis in axes:
        bands = band_numbers(records, axis)
        known = (numbers != UNKNOWN) & (bands != UNKNOWN)
        numbers = np.where(known, numbers * len(grid([axis])) + bands, UNKNOWN)
    return numbers


def known_axes(records: Sequence[Record]) -> list[Axis]:
    """The paper's axes, less those that most frames have no value for.

    Otherwise a dataset without, say, day and night would have no frame in any domain.
    """
    known = [int((band_numbers(records, axis) != UNKNOWN).sum()) for axis in DEFAULT_AXES]
    return [axis for axis, n in zip(DEFAULT_AXES, known, strict=True) if 2 * n > max(known)]
