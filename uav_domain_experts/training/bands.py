"""Cutting the training frames into domains."""

import logging
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from uav_domain_experts.core.domains import DEFAULT_EDGES, Axis, grid
from uav_domain_experts.core.errors import TrainingError
from uav_domain_experts.training import telemetry
from uav_domain_experts.training.examples import Example
from uav_domain_experts.training.recipe import Cut, Experts

log = logging.getLogger(__name__)

_MAX_WEIGHT = 10.0


def expert_axes(settings: Experts, examples: Sequence[Example]) -> list[Axis]:
    """The split's axes, less any that these frames say nothing about."""
    axes = []
    for cut in settings.cuts:
        edges = settings.edges.get(cut.axis, DEFAULT_EDGES[cut.axis])
        axis = _counted(cut, settings, examples) if cut.bands else Axis(cut.axis, edges)
        if axis and any(example.lies_in(band) for band in grid([axis]) for example in examples):
            axes.append(axis)
        else:
            log.warning("The training frames cannot be cut by %s, so it gets no experts", cut.axis)
    return axes


def _counted(cut: Cut, settings: Experts, examples: Sequence[Example]) -> Axis | None:
    """`None` where the frames have no values on this axis, or all the same."""
    column = telemetry.ALTITUDE if cut.axis == "altitude" else telemetry.PITCH
    low, high = (ends[:, column] for ends in telemetry.spans(examples))
    exact = low == high
    if not exact.any():
        if np.isnan(low).all():
            return None
        raise TrainingError(
            f"{cut.bands}x{cut.axis} needs numbers, and the frames have only domain labels: "
            f"write {cut.axis}, which takes the labels' own bands"
        )
    values, order = np.unique(low[exact].round(1), return_inverse=True)
    if len(values) < 2:
        return None
    shares = np.arange(1, cut.bands) / cut.bands
    if settings.bands_by == "range":
        edges = values[0] + shares * (values[-1] - values[0])
    else:
        objects = np.array([example.record.object_count for example in examples])[exact]
        below = np.bincount(order, objects).cumsum()
        gaps = np.abs(below[:-1] - shares[:, None] * below[-1]).argmin(axis=1)
        edges = (values[gaps] + values[gaps + 1]) / 2
    return Axis(cut.axis, tuple(np.unique(edges.round(2)).tolist()))


def oversampled(examples: Sequence[Example], axes: Sequence[Axis], power: float) -> list[Example]:
    """The examples, weighted so that at a power of 1 every domain is drawn as often.

    No frame is drawn more than ten times as often as another for this reason.
    """
    members = [[e for e in examples if e.lies_in(domain)] for domain in grid(axes)]
    largest = max(map(len, members))
    weights = {e: min(_MAX_WEIGHT, (largest / len(own)) ** power) for own in members for e in own}
    return [replace(example, weight=weights.get(example, 1.0)) for example in examples]
