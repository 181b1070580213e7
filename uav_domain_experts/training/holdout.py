"""Which frames are learned from, which steer training, and which are only reported on."""

import logging
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from uav_domain_experts.core.errors import DatasetError, TrainingError
from uav_domain_experts.datasets.splitting import Grouping, choose_splits
from uav_domain_experts.datasets.store import Dataset, Record
from uav_domain_experts.training.examples import Example, Reader
from uav_domain_experts.training.recipe import Data, Recipe

log = logging.getLogger(__name__)

_GROUPINGS: tuple[Grouping, ...] = ("day", "flight", "run")
_MOST_OVER_SHARE = 2.5
_FAMILIAR_SHARE = 0.25
_PARENT = "model.start_from or model.teacher"


@dataclass(frozen=True)
class Parts:
    training: list[Example]
    held_out: list[Example]
    validation: list[Example]

    @property
    def shares_flights(self) -> bool:
        """Whether some held-out frames come from a flight that is trained on."""
        flights = {example.record.flight for example in self.training}
        return any(example.record.flight in flights for example in self.held_out)


def usable_records(dataset: Dataset, data: Data) -> list[Record]:
    """The frames that may be trained on or held out."""
    labelled = [r for r in dataset.records if r.labels is not None and r.split in (None, "train")]
    if usable := [record for record in labelled if record.is_checked or data.unchecked_labels]:
        return usable
    advice = (
        f"{len(labelled)} frames have only a model's labels: correct them, or set "
        "data.unchecked_labels"
        if labelled
        else "Label some outside the splits val and test"
    )
    raise TrainingError(f"{dataset.root} has no labelled frames to train on. {advice}")


def divide(reader: Reader, recipe: Recipe, seen: Collection[Record] = ()) -> Parts:
    """`seen` frames were learned by a model that this run builds on, so they can judge nothing."""
    dataset = reader.dataset
    usable = usable_records(dataset, recipe.data)
    fresh = _unfamiliar(usable, seen)
    if recipe.data.held_out:
        held = _named(usable, recipe.data.held_out)
        if familiar := sorted({record.flight for record in held.difference(fresh)}):
            raise TrainingError(
                f"data.held_out takes in {familiar[0]!r}, which {_PARENT} was trained on, so it "
                "cannot judge this run. Name other flights, or none to have them chosen"
            )
    elif sum(record.object_count > 0 for record in fresh) < 2 and seen:
        raise TrainingError(
            f"{_PARENT} was trained on the frames of {dataset.root}, so none can judge this run. "
            "Add a new labelled flight, or train without that model"
        )
    else:
        held = _chosen([record for record in fresh if record.is_checked] or fresh, usable, recipe)
    parts = Parts(
        [reader.example(record) for record in usable if record not in held],
        [reader.example(record) for record in usable if record in held],
        [reader.example(r) for r in dataset.records if r.split == "val" and r.is_checked],
    )
    for name, examples in (("training", parts.training), ("held-out", parts.held_out)):
        if not any(example.record.object_count for example in examples):
            raise TrainingError(
                f"the {len(examples)} {name} frames of {dataset.root} hold no labelled object: "
                "name other flights or days in data.held_out"
            )
    if not all(record.is_checked for record in held):
        log.warning("Nobody has checked the held-out labels: the figures show agreement with them")
    if parts.shares_flights:
        log.warning(
            "The held-out frames are stretches of the flights that are trained on, so their "
            "figures will be too good. With more flights, whole ones are held out"
        )
    return parts


def _unfamiliar(records: Sequence[Record], seen: Collection[Record]) -> list[Record]:
    """The flights that a parent has not seen, or if there are none, the frames."""
    lengths = Counter(record.flight for record in records)
    known = Counter(record.flight for record in seen)
    fresh = [r for r in records if known[r.flight] <= _FAMILIAR_SHARE * lengths[r.flight]]
    return fresh or [record for record in records if record not in seen]


def _named(records: Sequence[Record], names: Sequence[str]) -> set[Record]:
    known = {name for record in records for name in (record.flight, record.day) if name}
    if unknown := [name for name in names if name not in known]:
        raise TrainingError(
            f"data.held_out names {unknown[0]!r}, which is no flight or day of the training "
            f"frames. They include {', '.join(sorted(known)[:8])}"
        )
    return {record for record in records if record.flight in names or record.day in names}


def _chosen(fresh: Sequence[Record], usable: Sequence[Record], recipe: Recipe) -> set[Record]:
    """Whole days or flights, or stretches of flights where whole ones would cost too much."""
    wanted = recipe.data.held_out_share
    # New flights are what a fine-tuning run is for, so it keeps at least half of them.
    share = max(wanted, min(wanted * len(usable) / len(fresh), 0.5))
    objects = sum(record.object_count for record in usable)
    for by in _GROUPINGS[_GROUPINGS.index(recipe.data.held_out_by) :]:
        try:
            splits = choose_splits(fresh, {"val": share}, by=by, seed=recipe.seed)
        except DatasetError:  # There is only one such group.
            continue
        held = {record for record, split in zip(fresh, splits, strict=True) if split == "val"}
        affordable = by == "run" or len(held) <= _MOST_OVER_SHARE * wanted * len(usable)
        if affordable and 0 < sum(record.object_count for record in held) < objects:
            return held
    raise TrainingError(
        f"{len(usable)} labelled frames with {objects} objects are too few to train on some and "
        "judge on others. Label more: the recipe fine-tune can start from a few dozen"
    )
