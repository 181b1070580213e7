"""Setting aside the frames that add nothing."""

import functools
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice

from uav_domain_experts.core.progress import Progress, quietly
from uav_domain_experts.datasets import likeness
from uav_domain_experts.datasets.hashes import MAX_DISTANCE, find_duplicates
from uav_domain_experts.datasets.labels import NO_IDENTITY
from uav_domain_experts.datasets.leaks import Hashes, hash_images
from uav_domain_experts.datasets.records import SPLITS
from uav_domain_experts.datasets.store import Dataset, Record

_PICTURES_COMPARED = 3


@dataclass(frozen=True, slots=True)
class DedupeReport:
    """`alike_but_kept` have a near hash, but another object or view. Rates are 0 to 100."""

    frames: int
    set_aside: int
    alike_but_kept: int
    without_image: int
    duplication_rate_before: float | None
    duplication_rate_after: float | None
    duplicates: dict[int, int]
    """From a frame's id to the id of the one that is kept in its place."""


def dedupe(
    dataset: Dataset,
    *,
    max_distance: int = MAX_DISTANCE,
    hash_only: bool = False,
    dry_run: bool = False,
    progress: Progress = quietly,
) -> DedupeReport:
    """Each split on its own, so that none loses a frame to another. No file is removed.

    `hash_only` is Drone LAMS's rule, which trusts the hash and may lose small objects.
    """
    hashes = hash_images(dataset, dataset.records, progress)
    duplicates: dict[Record, Record] = {}
    alike = 0
    for split in (*SPLITS, None):
        part = {record: value for record, value in hashes.items() if record.split == split}
        if part:
            judge = _Judge(dataset, part)
            found = find_duplicates(
                judge.hashes, max_distance, None if hash_only else judge.confirm
            )
            originals = progress(found, f"Comparing {split or 'frames'}", len(part))
            for record, original in zip(judge.records, originals, strict=True):
                if original is not None:
                    duplicates[record] = judge.records[original]
            alike += judge.turned_down
    if not dry_run:
        dataset.edit("dedupe", (replace(r, duplicate_of=k.id) for r, k in duplicates.items()))
    return DedupeReport(
        frames=len(dataset.records),
        set_aside=len(duplicates),
        alike_but_kept=alike,
        without_image=len(dataset.records) - len(hashes),
        duplication_rate_before=duplication_rate(dataset.records),
        duplication_rate_after=duplication_rate(
            [r for r in dataset.records if r not in duplicates]
        ),
        duplicates={record.id: kept.id for record, kept in duplicates.items()},
    )


def restore(dataset: Dataset, *, dry_run: bool = False) -> int:
    """Bring back every frame that was set aside, and count them."""
    aside = [record for record in dataset.all_records if record.duplicate_of is not None]
    if not dry_run:
        dataset.edit("restore", (replace(record, duplicate_of=None) for record in aside))
    return len(aside)


def duplication_rate(records: Sequence[Record]) -> float | None:
    """The percentage of the frames that an individual appears in, averaged over individuals.

    This is formula 2 of Drone LAMS. `None` where no label has an identity.
    """
    appearances = Counter(
        (record.flight, identity)
        for record in records
        if record.labels
        for identity in set(record.labels.identities[~record.labels.ignore].tolist())
        if identity != NO_IDENTITY
    )
    if not appearances:
        return None
    frames = sum(record.labels is not None for record in records)
    return 100 * appearances.total() / len(appearances) / frames


class _Judge:
    """Orders the frames so that, of two alike, the one with the better labels is kept."""

    def __init__(self, dataset: Dataset, hashes: Hashes) -> None:
        self.records = sorted(hashes, key=lambda r: (not r.is_checked, r.labels is None))
        self.hashes = [hashes[record] for record in self.records]
        self.turned_down = 0
        self._image = functools.lru_cache(2 * _PICTURES_COMPARED)(dataset.read_image)

    def confirm(self, position: int, candidates: Iterator[int]) -> int | None:
        record, near = self.records[position], list(candidates)
        possible = (other for other in near if _may_replace(self.records[other], record))
        # Where a person has found the objects and they match, no other can be hiding in the pixels.
        vouched_for = record.is_checked and record.object_count > 0
        for other in islice(possible, _PICTURES_COMPARED):
            if vouched_for or likeness.same_picture(
                self._image(self.records[other]), self._image(record)
            ):
                return other
        self.turned_down += bool(near)
        return None


def _may_replace(kept: Record, record: Record) -> bool:
    if (kept.width, kept.height, kept.label_domain) != (
        record.width,
        record.height,
        record.label_domain,
    ):
        return False
    if not likeness.same_view(kept.state, record.state):
        return False
    if not record.labels:
        return True
    return kept.labels is not None and likeness.has_every_object(kept.labels, record.labels)
