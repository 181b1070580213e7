"""Splitting a dataset, and saying how well that went."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from uav_domain_experts.core.domains import Axis, grid
from uav_domain_experts.core.errors import DatasetError
from uav_domain_experts.core.progress import Progress, quietly
from uav_domain_experts.datasets.binning import UNKNOWN, domain_numbers, known_axes
from uav_domain_experts.datasets.hashes import MAX_DISTANCE
from uav_domain_experts.datasets.leaks import hash_images, leaking_frames, leaks_across_splits
from uav_domain_experts.datasets.records import SPLITS
from uav_domain_experts.datasets.splitting import DEFAULT_SHARES, Grouping, choose_splits
from uav_domain_experts.datasets.store import Dataset, Record, Split


@dataclass(frozen=True, slots=True, kw_only=True)
class SplitOptions:
    """`val` and `test` are shares of the frames; `None` keeps the present share.

    `check` keeps the splits as they are. `redo` also moves groups that lie in one split already.
    `drop_leaks` sets aside the frames of which held-out ones are near-duplicates.
    """

    val: float = DEFAULT_SHARES["val"]
    test: float | None = None
    by: Grouping = "flight"
    axes: Sequence[Axis] = ()
    seed: int = 0
    check: bool = False
    redo: bool = False
    drop_leaks: bool = False
    max_distance: int = MAX_DISTANCE


@dataclass(frozen=True, slots=True)
class Crossing:
    frame: str
    split: Split | None
    twin: str
    twin_split: Split | None
    distance: int


@dataclass(frozen=True, slots=True)
class SplitReport:
    """`near_duplicates` counts the held-out frames that have one in an earlier split."""

    moved: int
    set_aside: int
    frames: dict[str, int]
    domains: dict[str, dict[str, int]]
    flights: dict[str, list[str]]
    divided_flights: int
    without_image: int
    near_duplicates: int
    crossings: list[Crossing]


def split_dataset(
    dataset: Dataset, options: SplitOptions | None = None, progress: Progress = quietly
) -> SplitReport:
    options = options or SplitOptions()
    before = dataset.in_split(None)
    axes = options.axes or known_axes(before)
    if options.check and not any(record.split for record in before):
        raise DatasetError(f"{dataset.root} has no splits to check")
    records = before if options.check else _assigned(before, options, axes)
    moved = sum(old.split != new.split for old, new in zip(before, records, strict=True))
    hashes = hash_images(dataset, records, progress)
    leaking = leaking_frames(hashes, options.max_distance) if options.drop_leaks else []
    aside = {leak.record: replace(leak.record, duplicate_of=leak.twin.id) for leak in leaking}
    kept = [record for record in records if record not in aside]
    leaks = leaks_across_splits({r: hashes[r] for r in kept if r in hashes}, options.max_distance)
    if moved or aside:
        edited = [aside.get(record, record) for record in records]
        dataset.edit("split", [*edited, *(_followers(dataset, records) if moved else ())])
    flights = {s: sorted({r.flight for r in kept if r.split == s}) for s in SPLITS}
    uses = Counter(flight for names in flights.values() for flight in names)
    return SplitReport(
        moved=moved,
        set_aside=len(aside),
        frames=_counts(kept),
        domains=_counts_by_domain(kept, axes),
        flights={split: names for split, names in flights.items() if names},
        divided_flights=sum(count > 1 for count in uses.values()),
        without_image=len(records) - len(hashes),
        near_duplicates=len({leak.record for leak in leaks}),
        crossings=[
            Crossing(k.record.name, k.record.split, k.twin.name, k.twin.split, k.distance)
            for k in leaks
        ],
    )


def _assigned(
    records: Sequence[Record], options: SplitOptions, axes: Sequence[Axis]
) -> list[Record]:
    present = [record.split for record in records if record.split]
    present_test = present.count("test") / max(1, len(present))
    shares: Mapping[Split, float] = {
        "val": options.val,
        "test": present_test if options.test is None else options.test,
    }
    splits = choose_splits(
        records, shares, by=options.by, axes=axes, seed=options.seed, keep_settled=not options.redo
    )
    return [replace(record, split=split) for record, split in zip(records, splits, strict=True)]


def _followers(dataset: Dataset, records: Sequence[Record]) -> list[Record]:
    """Frames that are set aside go with their flight, so that restoring them leaks nothing."""
    splits: dict[str, set[Split | None]] = defaultdict(set)
    for record in records:
        splits[record.flight].add(record.split)
    whole = {flight: found.pop() for flight, found in splits.items() if len(found) == 1}
    return [
        replace(record, split=whole.get(record.flight))
        for record in dataset.all_records
        if record.duplicate_of is not None
    ]


def _counts(records: Sequence[Record]) -> dict[str, int]:
    found = Counter(record.split for record in records)
    return {split or "none": found[split] for split in (*SPLITS, None) if found[split]}


def _counts_by_domain(records: Sequence[Record], axes: Sequence[Axis]) -> dict[str, dict[str, int]]:
    members = defaultdict(list)
    for record, number in zip(records, domain_numbers(records, axes).tolist(), strict=True):
        members[number].append(record)
    names = {**dict(enumerate(domain.name for domain in grid(axes))), UNKNOWN: "unknown"}
    return {name: _counts(members[n]) for n, name in names.items() if n in members and axes}
