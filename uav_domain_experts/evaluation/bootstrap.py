"""Whether one model is really better: a paired bootstrap that keeps alike frames together."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from uav_domain_experts.datasets.store import Record
from uav_domain_experts.evaluation.boxes import Floats, Ints, Mask
from uav_domain_experts.evaluation.matching import Matches
from uav_domain_experts.evaluation.metrics import average_precision, mean_of_known
from uav_domain_experts.evaluation.protocols import AT_50
from uav_domain_experts.evaluation.selection import model_drawn
from uav_domain_experts.evaluation.slices import Slices

RESAMPLES = 1000
_ENOUGH_FLIGHTS = 10
_RUNS = 20
_ENOUGH_UNITS = 5
"""With objects in fewer units than this, a slice gets no interval."""
_MOST_STEPS = 100
_MOST_MODEL_DRAWN_SHARE = 0.05


@dataclass(frozen=True, slots=True)
class Difference:
    """A model's figure less the baseline's, with its 95 % interval where there can be one."""

    value: float | None
    low: float | None
    high: float | None

    @property
    def verdict(self) -> str:
        if self.low is None or self.high is None:
            return "few data"
        return "better" if self.low > 0 else "worse" if self.high < 0 else "unclear"

    def __str__(self) -> str:
        interval = "" if self.low is None else f" ({self.low:+.1f} to {self.high:+.1f})"
        return "-" if self.value is None else f"{self.value:+.1f}{interval}"


@dataclass(frozen=True, slots=True)
class SliceDifference:
    name: str
    ap: Difference
    ap50: Difference


@dataclass(frozen=True, slots=True)
class Comparison:
    """`resampled` says what was drawn, such as "24 flights".

    It is `biased` where a model drew many of the labels, since that model finds them all exactly.
    """

    resampled: str
    biased: bool
    overall: SliceDifference
    domain_mean: SliceDifference
    domains: tuple[SliceDifference, ...]


def flying_order(record: Record) -> tuple[str, int, str]:
    return record.flight, record.stamp_ns or 0, record.name


def resampling_units(records: Sequence[Record]) -> tuple[Ints, str]:
    """Each frame's unit: its flight, or where flights are few, a run of neighbours within it."""
    flights = defaultdict(list)
    for place, record in enumerate(records):
        flights[record.flight].append(place)
    whole = len(flights) >= _ENOUGH_FLIGHTS
    length = len(records) if whole else math.ceil(len(records) / _RUNS)
    units, count = np.zeros(len(records), np.int64), 0
    for places in flights.values():
        places.sort(key=lambda place: flying_order(records[place]))
        units[places] = count + np.arange(len(places)) // length
        count += math.ceil(len(places) / length)
    return units, f"{count} flights" if whole else f"{count} runs of up to {length} frames"


class Bootstrap:
    """Every model is scored on the same seeded draws, so that the frames' difficulty cancels."""

    def __init__(self, baseline: Matches, slices: Slices, resamples: int = RESAMPLES) -> None:
        self._slices = slices
        self._units, self._resampled = resampling_units(baseline.records)
        count = int(self._units.max()) + 1
        draws = np.random.default_rng(0).multinomial(count, np.full(count, 1 / count), resamples)
        self._draws = np.vstack([np.ones(count), draws])  # The first row is the data as it is.
        self._masks = [baseline.every_frame(), *slices.domains.values()]
        objects = baseline.truth.frames[baseline.wanted[0]]
        self._enough = [
            len(np.unique(self._units[objects[mask[objects]]])) >= _ENOUGH_UNITS
            for mask in self._masks
        ]
        self._baseline = self._figures(baseline)
        drawn, objects_in_all = model_drawn(baseline.records)
        self._biased = drawn > _MOST_MODEL_DRAWN_SHARE * objects_in_all

    def compare(self, other: Matches) -> Comparison:
        gains = self._figures(other) - self._baseline
        weights = np.array(list(self._slices.weights.values()))[:, None, None]
        mean = mean_of_known(gains[1:], weights)
        overall, *domains = map(_difference, ["all", *self._slices.domains], gains, self._enough)
        domain_mean = _difference("domain mean", mean, self._enough[0])
        return Comparison(self._resampled, self._biased, overall, domain_mean, tuple(domains))

    def _figures(self, matches: Matches) -> Floats:
        """(slice, AP or AP50, draw)."""
        overall = self._slice_figures(matches, self._masks[0])
        rest = [overall if m.all() else self._slice_figures(matches, m) for m in self._masks[1:]]
        return np.array([overall, *rest])

    def _slice_figures(self, matches: Matches, frames: Mask) -> Floats:
        protocol, class_count = matches.protocol, len(matches.class_names)
        table = np.full((class_count, 2, len(self._draws)), np.nan)
        weights = np.ones((class_count, 1, len(self._draws)))
        for class_id in range(class_count):
            holding = matches.truth.frames[matches.labels(class_id, frames)]
            if not len(holding):
                continue
            objects, rows = self._drawn(holding), matches.rows(class_id, frames)
            by_iou = {
                iou: self._average_precision(matches, rows, iou, np.maximum(objects, 1))
                for iou in {AT_50, *protocol.ap_ious}
            }
            figures = np.mean([by_iou[iou] for iou in protocol.ap_ious], axis=0), by_iou[AT_50]
            table[class_id] = np.where(objects > 0, figures, np.nan)
            if protocol.weigh_by_frames:
                weights[class_id] = self._drawn(np.unique(holding))
        return mean_of_known(table, weights)

    def _drawn(self, frames: Ints) -> Floats:
        """How many of these, given by their frames, each draw holds."""
        counts: Floats = self._draws @ np.bincount(
            self._units[frames], minlength=self._draws.shape[1]
        )
        return counts

    def _average_precision(self, matches: Matches, rows: Ints, iou: int, objects: Floats) -> Floats:
        """Hits with no false alarm between them are taken as one step, which changes no area.

        A curve with very many steps is resampled coarsely, and then moved to its exact value.
        """
        hits, alarms = matches.hits[0, iou, rows], matches.false_alarms[0, iou, rows]
        if not hits.any():
            return np.zeros(len(self._draws))
        sampled = matches.protocol.sampled
        exact = average_precision(
            hits.cumsum()[hits], alarms.cumsum()[hits], objects[0], sampled=sampled
        )
        counted = np.flatnonzero((hits | alarms)[: np.flatnonzero(hits)[-1] + 1])
        hits, units = hits[counted], self._units[matches.found.frames[rows[counted]]]
        steps = np.cumsum(np.diff(hits.astype(int), prepend=0) < 0)
        shape = self._draws.shape[1], min(steps[-1] + 1, _MOST_STEPS)
        cells = units * shape[1] + steps * shape[1] // (steps[-1] + 1)
        hit_totals, alarm_totals = (
            self._draws
            @ np.bincount(part, minlength=math.prod(shape)).reshape(shape).cumsum(axis=1)
            for part in (cells[hits], cells[~hits])
        )
        drawn = average_precision(hit_totals, alarm_totals, objects[:, None], sampled=sampled)
        return drawn + float(exact - drawn[0])


def _difference(name: str, gains: Floats, enough: bool) -> SliceDifference:
    def of(values: Floats) -> Difference:
        if np.isnan(values[0]):
            return Difference(None, None, None)
        if not enough:
            return Difference(float(values[0]), None, None)
        # Rounded so that the noise of arithmetic cannot pass for a difference.
        low, high = np.nanpercentile(values[1:], [2.5, 97.5]).round(9)
        return Difference(float(values[0]), float(low), float(high))

    return SliceDifference(name, of(gains[0]), of(gains[1]))
