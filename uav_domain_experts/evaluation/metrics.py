"""Average precision, overall and for each domain. Every figure runs from 0 to 100.

A figure with no objects behind it is `None`, and is left out of every mean.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from uav_domain_experts.core.detections import Detections
from uav_domain_experts.core.domains import Axis
from uav_domain_experts.core.errors import EvaluationError
from uav_domain_experts.datasets.store import Record
from uav_domain_experts.evaluation.boxes import Floats, Found, Mask
from uav_domain_experts.evaluation.matching import SIZES, Matches, match
from uav_domain_experts.evaluation.protocols import AT_50, AT_70, IOUS, Protocol
from uav_domain_experts.evaluation.slices import Slices

_RECALLS = np.linspace(0, 1, 101)


@dataclass(frozen=True, slots=True)
class Figures:
    objects: int
    ap: float | None
    ap50: float | None
    ap70: float | None


@dataclass(frozen=True, slots=True)
class ClassScores(Figures):
    sizes: Mapping[str, Figures]


@dataclass(frozen=True, slots=True)
class SliceScores(Figures):
    """The figures of some frames."""

    name: str
    frames: int
    classes: Mapping[str, ClassScores]
    sizes: Mapping[str, Figures]


@dataclass(frozen=True, slots=True)
class Scores(SliceScores):
    """The figures of all frames, and the mean over domains (Kiefer et al., equation 2).

    Frames of `unknown` domain count in the overall figures and not in the domain means.
    """

    ap_avg: float | None
    ap50_avg: float | None
    ap70_avg: float | None
    worst_domain: str | None
    domains: tuple[SliceScores, ...]
    unknown: SliceScores | None


def score(
    records: Sequence[Record],
    detections: Sequence[Detections],
    class_names: Sequence[str],
    axes: Sequence[Axis] = (),
    *,
    protocol: str = "coco",
    weights: Mapping[str, float] | None = None,
) -> Scores:
    """Score each labelled record's detections, whose class ids are those of the labels."""
    if len(records) != len(detections):
        raise EvaluationError(f"{len(records)} frames, but detections for {len(detections)}")
    matches = match(records, Found.of(detections), class_names, protocol)
    return summarise(matches, Slices.of(records, axes, weights))


def summarise(matches: Matches, slices: Slices) -> Scores:
    total = score_slice(matches, "all", matches.every_frame())
    domains = tuple(
        score_slice(matches, name, frames) if not frames.all() else replace(total, name=name)
        for name, frames in slices.domains.items()
    )
    figures = np.array([[each.ap, each.ap50, each.ap70] for each in domains], float)
    weights = np.array([slices.weights[each.name] for each in domains])
    ap_avg, ap50_avg, ap70_avg = map(_figure, mean_of_known(figures, weights[:, None]))
    scored = {each.name: each.ap50 for each in domains if each.ap50 is not None}
    return Scores(
        *(total.objects, total.ap, total.ap50, total.ap70),
        *(total.name, total.frames, total.classes, total.sizes),
        *(ap_avg, ap50_avg, ap70_avg),
        worst_domain=min(scored, key=scored.__getitem__) if len(domains) > 1 and scored else None,
        domains=domains,
        unknown=score_slice(matches, "unknown", slices.unknown) if slices.unknown.any() else None,
    )


def score_slice(matches: Matches, name: str, frames: Mask) -> SliceScores:
    class_count, protocol = len(matches.class_names), matches.protocol
    table = np.full((class_count, len(SIZES), len(IOUS)), np.nan)
    objects = np.zeros((class_count, len(SIZES)), np.int64)
    weights = np.ones((class_count, len(SIZES), 1))
    for class_id in range(class_count):
        labels, rows = matches.labels(class_id, frames), matches.rows(class_id, frames)
        objects[class_id] = matches.wanted[:, labels].sum(axis=1)
        for size in np.flatnonzero(objects[class_id]):
            hits = matches.hits[size].take(rows, axis=1)
            turning = np.flatnonzero(hits.any(axis=0))
            alarms = matches.false_alarms[size].take(rows, axis=1).cumsum(axis=1, dtype=np.int32)
            table[class_id, size] = average_precision(
                hits[:, turning].cumsum(axis=1),
                alarms[:, turning],
                objects[class_id, size],
                sampled=protocol.sampled,
            )
            if protocol.weigh_by_frames:
                holding = matches.truth.frames[labels[matches.wanted[size, labels]]]
                weights[class_id, size] = len(np.unique(holding))
    classes = {
        class_name: ClassScores(*_by_size(table[index], objects[index], protocol))
        for index, class_name in enumerate(matches.class_names)
    }
    count, ap, ap50, ap70, sizes = _by_size(
        mean_of_known(table, weights), objects.sum(axis=0), protocol
    )
    return SliceScores(count, ap, ap50, ap70, name, int(frames.sum()), classes, sizes)


def average_precision(
    hits: NDArray[Any], false_alarms: NDArray[Any], objects: NDArray[Any], *, sampled: bool
) -> Floats:
    """The area under curves given as running totals along the last axis, best detection first."""
    precision = hits / np.maximum(hits + false_alarms, 1)
    best_ahead = np.maximum.accumulate(precision[..., ::-1], axis=-1)[..., ::-1]
    recall = hits / objects
    if sampled:
        recall = np.searchsorted(_RECALLS, recall, "right") / len(_RECALLS)
    area: Floats = (np.diff(recall, axis=-1, prepend=0) * best_ahead).sum(axis=-1)
    return 100 * area


def mean_of_known(values: Floats, weights: Floats) -> Floats:
    """The weighted mean along the first axis of what is not NaN; NaN where nothing is left."""
    weights = np.where(np.isnan(values), 0, weights)
    total = weights.sum(axis=0)
    mean: Floats = (np.nan_to_num(values) * weights).sum(axis=0) / np.where(total, total, np.nan)
    return mean


def _figure(value: float) -> float | None:
    return None if np.isnan(value) else float(value)


def _by_size(
    table: Floats, objects: NDArray[Any], protocol: Protocol
) -> tuple[int, float | None, float | None, float | None, dict[str, Figures]]:
    """A (size, IoU) table as the figures over all sizes, followed by those of each size."""
    ap = table[:, protocol.ap_ious].mean(axis=1)
    sizes = {
        name: Figures(int(count), _figure(mean), _figure(row[AT_50]), _figure(row[AT_70]))
        for name, count, mean, row in zip(SIZES, objects, ap, table, strict=True)
    }
    whole = sizes.pop("all")
    return whole.objects, whole.ap, whole.ap50, whole.ap70, sizes
