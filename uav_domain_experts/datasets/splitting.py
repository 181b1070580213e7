"""Choosing whole flights or days to hold out, so that every domain has its share."""

from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from uav_domain_experts.core.domains import Axis
from uav_domain_experts.core.errors import DatasetError, SettingError
from uav_domain_experts.datasets.binning import DEFAULT_AXES, band_numbers
from uav_domain_experts.datasets.records import SPLITS, Record, Split

Grouping = Literal["flight", "day", "run"]

DEFAULT_SHARES: Mapping[Split, float] = {"val": 0.2}

_RUNS_PER_FLIGHT = 10
_RESTARTS = 16
_GROUP_VISITS = 4000
_SWEEPS = 20
_FREE = -1

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]


def choose_splits(
    records: Sequence[Record],
    shares: Mapping[Split, float] = DEFAULT_SHARES,
    *,
    by: Grouping = "flight",
    axes: Sequence[Axis] = DEFAULT_AXES,
    seed: int = 0,
    keep_settled: bool = False,
) -> list[Split]:
    """A split for each record. `shares` are of "val" and "test"; training gets the rest.

    No group is divided. A run is a tenth of a flight, for when there are too few flights. With
    `keep_settled`, a group whose frames are in one split already stays there.
    """
    targets = _targets(shares)
    groups = _group_numbers(records, by)
    count, needed = int(groups.max(initial=-1)) + 1, int(np.count_nonzero(targets))
    if count < needed:
        advice = {"day": "split by flight", "flight": "split by run", "run": "add frames"}[by]
        raise DatasetError(f"cannot make {needed} splits from {count} {by}(s): {advice}")
    settled = _settled(records, groups, count) if keep_settled else np.full(count, _FREE)
    empty = set(np.flatnonzero(targets)) - set(settled)
    if len(empty) > (settled == _FREE).sum():  # Training can spare a group; nothing else may move.
        settled[settled == SPLITS.index("train")] = _FREE
    contents = _contents(records, groups, count, axes)
    random = np.random.default_rng(seed)
    restarts = int(np.clip(_GROUP_VISITS // count, 1, _RESTARTS))
    searches = [_Search(contents, targets, settled, random) for _ in range(restarts)]
    best = min(searches, key=_Search.run)
    return [SPLITS[place] for place in best.places[groups]]


def _targets(shares: Mapping[Split, float]) -> Floats:
    held_out = [shares.get("val", 0.0), shares.get("test", 0.0)]
    if not (all(share >= 0 for share in held_out) and 0 < sum(held_out) < 1):
        raise SettingError(f"the held-out shares must add up to between 0 and 1, not {held_out}")
    return np.array([1 - sum(held_out), *held_out])


def _group_numbers(records: Sequence[Record], by: Grouping) -> Ints:
    keys: list[Hashable]
    if by == "flight":
        keys = [record.flight for record in records]
    elif by == "day":
        days = {record.flight: record.day for record in reversed(records) if record.day}
        keys = [days.get(record.flight) or (record.flight,) for record in records]
    else:
        keys = list(_runs(records))
    numbers: dict[Hashable, int] = {}
    return np.array([numbers.setdefault(key, len(numbers)) for key in keys], np.int64)


def _runs(records: Sequence[Record]) -> list[tuple[str, int]]:
    lengths = Counter(record.flight for record in records)
    passed: Counter[str] = Counter()
    runs = {}
    for record in sorted(records, key=lambda r: (r.stamp_ns or 0, len(r.name), r.name)):
        flight = record.flight
        runs[record] = flight, passed[flight] * _RUNS_PER_FLIGHT // lengths[flight]
        passed[flight] += 1
    return [runs[record] for record in records]


def _settled(records: Sequence[Record], groups: Ints, count: int) -> Ints:
    present = np.zeros((count, len(SPLITS)), bool)
    for record, group in zip(records, groups, strict=True):
        if record.split is not None:
            present[group, SPLITS.index(record.split)] = True
    return np.where(present.sum(axis=1) == 1, present.argmax(axis=1), _FREE)


def _contents(records: Sequence[Record], groups: Ints, count: int, axes: Sequence[Axis]) -> Floats:
    """Each group's share of the frames, of each domain's frames and objects, and of each class.

    The four kinds weigh the same, however many columns each has.
    """
    bands = [np.zeros(len(records), np.int64), *(band_numbers(records, axis) for axis in axes)]
    domains = np.unique(np.stack(bands, axis=1), axis=0, return_inverse=True)[1].reshape(-1)
    classes = [
        np.empty(0, np.int64) if r.labels is None else r.labels.class_ids[~r.labels.ignore]
        for r in records
    ]
    owners = np.repeat(np.arange(len(records)), [len(each) for each in classes])

    def shares(rows: Ints, columns: Ints) -> Floats:
        kinds, columns = np.unique(columns, return_inverse=True)
        table = np.zeros((count, len(kinds)))
        np.add.at(table, (rows, columns), 1)
        weighted: Floats = table / table.sum(axis=0) / np.sqrt(max(len(kinds), 1))
        return weighted

    return np.hstack(
        [
            shares(groups, bands[0]),
            shares(groups, domains),
            shares(groups[owners], domains[owners]),
            shares(groups[owners], np.concatenate(classes)),
        ]
    )


class _Search:
    """From a random start, moves and swaps groups while that brings the splits nearer their shares.

    A split's error is relative to its share, so that a small one is not left without a domain.
    """

    def __init__(
        self, contents: Floats, targets: Floats, settled: Ints, random: np.random.Generator
    ) -> None:
        self._contents = contents
        self._random = random
        self._open = np.flatnonzero(targets)
        self._weights = np.divide(1, targets, out=np.zeros_like(targets), where=targets > 0)
        self._free = random.permutation(np.flatnonzero(settled == _FREE))
        self.places = settled.copy()
        self.places[self._free] = random.choice(len(targets), len(self._free), p=targets)
        for group, place in zip(self._free, sorted(set(self._open) - set(settled)), strict=False):
            self.places[group] = place
        self._sizes = np.bincount(self.places, minlength=len(targets))
        self._excess = -np.outer(targets, contents.sum(axis=0))
        np.add.at(self._excess, self.places, contents)

    def run(self) -> float:
        """The error that is left."""
        for _ in range(_SWEEPS):
            if not sum(self._improve(group) for group in self._free[:_GROUP_VISITS]):
                break
        return float(self._weights @ (self._excess**2).sum(axis=1))

    def _improve(self, group: int) -> bool:
        """Make the best of the group's moves alone, and of its swaps with a sample of others."""
        here = self.places[group]
        partners = self._random.choice(self._free, 64)
        alone = self._open if self._sizes[here] > 1 else self._open[:0]
        there = np.concatenate([self.places[partners], alone])
        moved = np.tile(self._contents[group], (len(there), 1))
        moved[: len(partners)] -= self._contents[partners]
        change = self._weights[here] * (moved * (moved - 2 * self._excess[here])).sum(axis=1)
        change += self._weights[there] * (moved * (moved + 2 * self._excess[there])).sum(axis=1)
        best = int(np.where(there == here, np.inf, change).argmin())
        if there[best] == here or change[best] > -1e-6:
            return False
        self._excess[here] -= moved[best]
        self._excess[there[best]] += moved[best]
        self.places[group] = there[best]
        if best < len(partners):
            self.places[partners[best]] = here
        else:
            self._sizes[here] -= 1
            self._sizes[there[best]] += 1
        return True
