"""Near-duplicates between frames that are scored and frames that were trained on."""

import itertools
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from uav_domain_experts.core.cores import usable_cores
from uav_domain_experts.core.progress import Progress, quietly
from uav_domain_experts.datasets.hashes import MAX_DISTANCE, distance, nearest, phash
from uav_domain_experts.datasets.records import SPLITS, Record
from uav_domain_experts.datasets.store import Dataset

Hashes = dict[Record, int]


@dataclass(frozen=True, slots=True)
class Leak:
    """`record` has `twin` within `distance` bits."""

    record: Record
    twin: Record
    distance: int


def hash_images(
    dataset: Dataset, records: Sequence[Record], progress: Progress = quietly
) -> Hashes:
    """The perceptual hash of each of the records that has an image."""
    records = [record for record in records if record.image is not None]
    pool = ThreadPoolExecutor(min(8, usable_cores()))
    try:
        hashes = pool.map(lambda record: phash(dataset.read_image(record)), records)
        return dict(zip(records, progress(hashes, "Hashing", len(records)), strict=True))
    finally:
        pool.shutdown(cancel_futures=True)


def find_leaks(scored: Hashes, others: Hashes, max_distance: int = MAX_DISTANCE) -> list[Leak]:
    """Each scored frame that has a near-duplicate among the others, with the nearest."""
    twins = list(others)
    positions = nearest(list(scored.values()), list(others.values()), max_distance)
    return [
        Leak(record, twins[position], distance(value, others[twins[position]]))
        for (record, value), position in zip(scored.items(), positions, strict=True)
        if position is not None
    ]


def leaks_across_splits(hashes: Hashes, max_distance: int = MAX_DISTANCE) -> list[Leak]:
    """Validation frames with a twin in training, and test frames with one in either."""
    return [
        leak
        for earlier, later in itertools.combinations(_by_split(hashes), 2)
        for leak in find_leaks(later, earlier, max_distance)
    ]


def leaking_frames(hashes: Hashes, max_distance: int = MAX_DISTANCE) -> list[Leak]:
    """The other side of those leaks: every frame that must go for the held-out ones to be new."""
    leaks = {
        leak.record: leak
        for earlier, later in itertools.combinations(_by_split(hashes), 2)
        for leak in find_leaks(earlier, later, max_distance)
    }
    return list(leaks.values())


def _by_split(hashes: Hashes) -> list[Hashes]:
    return [{r: value for r, value in hashes.items() if r.split == split} for split in SPLITS]
