"""Which frames lie in which domain."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from uav_domain_experts.core.domains import DEFAULT_EDGES, Axis, grid
from uav_domain_experts.core.errors import SettingError
from uav_domain_experts.datasets.store import Record
from uav_domain_experts.evaluation.boxes import Mask

MAX_DOMAINS = 1000


@dataclass(frozen=True, slots=True, eq=False)
class Slices:
    """Masks over the frames, in axis order. With no axes there is one domain, named "all"."""

    domains: Mapping[str, Mask]
    weights: Mapping[str, float]
    unknown: Mask

    @classmethod
    def of(
        cls,
        records: Sequence[Record],
        axes: Sequence[Axis],
        weights: Mapping[str, float] | None = None,
    ) -> "Slices":
        """A domain that `weights` does not name weighs 1."""
        if math.prod(max(2, len(axis.edges) + 1) for axis in axes) > MAX_DOMAINS:
            raise SettingError(f"these axes make more than {MAX_DOMAINS} domains: use fewer edges")
        names = [domain.name for domain in grid(axes)] if axes else ["all"]
        cells, unknown = np.zeros(len(records), np.int64), np.zeros(len(records), bool)
        for axis in axes:
            bands = grid([axis])
            places = np.full(len(records), -1)
            for place, band in enumerate(bands):
                places[[each.lies_in(band) for each in records]] = place
            cells, unknown = cells * len(bands) + places, unknown | (places < 0)
        domains = {name: (cells == cell) & ~unknown for cell, name in enumerate(names)}
        return cls(domains, _weights(names, weights or {}), unknown)


def varied_axes(records: Sequence[Record]) -> list[Axis]:
    """The axes, at their usual edges, on which these frames lie in more than one band."""
    axes = [Axis(name, edges) for name, edges in DEFAULT_EDGES.items()]
    return [
        axis
        for axis in axes
        if sum(any(record.lies_in(band) for record in records) for band in grid([axis])) > 1
    ]


def _weights(names: Sequence[str], given: Mapping[str, float]) -> dict[str, float]:
    for name, weight in given.items():
        if name not in names:
            raise SettingError(f"no domain is called {name!r}: they are {', '.join(names)}")
        if not 0 <= weight < math.inf:
            raise SettingError(f"the weight of {name} must be 0 or more, not {weight}")
    weights = {name: given.get(name, 1.0) for name in names}
    if not any(weights.values()):
        raise SettingError("at least one domain needs a weight above 0")
    return weights
