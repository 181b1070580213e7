"""Which frames lie in which domain."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from uav_domain_experts.core.domains import Axis, grid
from uav_domain_experts.core.errors import SettingError
from uav_domain_experts.datasets.binning import UNKNOWN, band_numbers, domain_numbers, known_axes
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
        numbers = domain_numbers(records, axes)
        domains = {name: numbers == number for number, name in enumerate(names)}
        return cls(domains, _weights(names, weights or {}), numbers == UNKNOWN)


def varied_axes(records: Sequence[Record]) -> list[Axis]:
    """The usual axes that most frames have a value for, less those with only one band in use."""
    axes = known_axes(records)
    return [axis for axis in axes if len(set(band_numbers(records, axis).tolist()) - {UNKNOWN}) > 1]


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
