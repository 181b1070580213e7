"""What a dataset holds in each domain, and what to fly next."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from uav_domain_experts.core.domains import Axis, Band, Domain, grid
from uav_domain_experts.datasets.binning import UNKNOWN, domain_numbers, known_axes
from uav_domain_experts.datasets.dedupe import duplication_rate
from uav_domain_experts.datasets.store import Dataset, Record

_THIN = 0.5
"""A domain is thin with under this part of an even share."""


@dataclass(frozen=True, slots=True)
class Tally:
    """`objects` are those of checked frames, without ignore regions."""

    name: str
    frames: int
    checked_frames: int
    objects: int
    classes: dict[str, int]


@dataclass(frozen=True, slots=True)
class Advice:
    """A thin domain, with a height and a pitch to fly it at, and the frames it lacks.

    `to_label` frames of it are in the dataset already, and wait for a person.
    """

    domain: str
    altitude_m: float | None
    pitch_deg: float | None
    night: bool | None
    frames: int
    to_label: int


@dataclass(frozen=True, slots=True)
class Stats:
    frames: int
    checked_frames: int
    unchecked_frames: int
    set_aside: int
    without_image: int
    objects: int
    classes: dict[str, int]
    flights: int
    days: int
    splits: dict[str, int]
    duplication_rate: float | None
    domains: list[Tally]
    unknown_domain: Tally
    fly_next: list[Advice]


def dataset_stats(dataset: Dataset, axes: Sequence[Axis] = (), split: str | None = None) -> Stats:
    """Without `axes`, those of the paper that the frames have values for."""
    records = dataset.records if split is None else dataset.in_split(split)
    axes = axes or known_axes(records)
    domains = grid(axes) if axes else []
    members: dict[int, list[Record]] = {number: [] for number in range(UNKNOWN, len(domains))}
    for record, number in zip(records, domain_numbers(records, axes).tolist(), strict=True):
        members[number if axes else UNKNOWN].append(record)
    tallies = [_tally(each.name, members[n], dataset.class_names) for n, each in enumerate(domains)]
    total = _tally("all", records, dataset.class_names)
    return Stats(
        frames=total.frames,
        checked_frames=total.checked_frames,
        unchecked_frames=sum(r.labels is not None for r in records) - total.checked_frames,
        set_aside=len(dataset.all_records) - len(dataset.records),
        without_image=sum(record.image is None for record in records),
        objects=total.objects,
        classes=total.classes,
        flights=len({record.flight for record in records}),
        days=len({record.day for record in records if record.day}),
        splits=dict(Counter(record.split for record in records if record.split)),
        duplication_rate=duplication_rate(records),
        domains=tallies,
        unknown_domain=_tally("unknown", members[UNKNOWN], dataset.class_names),
        fly_next=_advice(domains, tallies),
    )


def _tally(name: str, records: Sequence[Record], class_names: Sequence[str]) -> Tally:
    checked = [r.labels for r in records if r.labels is not None and r.labels.is_checked]
    ids = np.concatenate([np.empty(0, np.int64), *(x.class_ids[~x.ignore] for x in checked)])
    counts = np.bincount(ids, minlength=len(class_names)).tolist()
    return Tally(
        name, len(records), len(checked), len(ids), dict(zip(class_names, counts, strict=True))
    )


def _advice(domains: Sequence[Domain], tallies: Sequence[Tally]) -> list[Advice]:
    """The thinnest first. A loss counts objects, so they decide where there are any."""
    objects = sum(tally.objects for tally in tallies)
    per_frame = objects / sum(tally.checked_frames for tally in tallies) if objects else 1.0
    amounts = [tally.objects if objects else tally.frames for tally in tallies]
    even = sum(amounts) / max(len(amounts), 1)
    return [
        Advice(
            domain.name,
            _middle(domain.altitude_m, None),
            _middle(domain.pitch_deg, 90.0),
            domain.night,
            frames=math.ceil((even - amount) / per_frame),
            to_label=tally.frames - tally.checked_frames if objects else 0,
        )
        for amount, domain, tally in sorted(
            zip(amounts, domains, tallies, strict=True), key=lambda row: row[0]
        )
        if amount < _THIN * even
    ]


def _middle(band: Band | None, limit: float | None) -> float | None:
    if band is None:
        return None
    low = band.low or 0.0
    high = (limit or 1.5 * low) if band.high is None else band.high
    return (low + high) / 2
