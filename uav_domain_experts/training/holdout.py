"""Which frames are learned from, which steer training, and which are only reported on."""

from collections.abc import Sequence
from dataclasses import dataclass

from uav_domain_experts.core.errors import DatasetError, TrainingError
from uav_domain_experts.datasets.splitting import choose_splits
from uav_domain_experts.datasets.store import Record
from uav_domain_experts.training.examples import Example, Reader
from uav_domain_experts.training.recipe import Recipe


@dataclass(frozen=True)
class Parts:
    training: list[Example]
    held_out: list[Example]
    validation: list[Example]


def divide(reader: Reader, recipe: Recipe) -> Parts:
    dataset = reader.dataset
    labelled = [record for record in dataset.records if record.labels is not None]
    trusted = [record for record in labelled if record.is_checked or recipe.data.unchecked_labels]
    usable = [record for record in trusted if record.split in (None, "train")]
    if not usable:
        unchecked = len(labelled) - len(trusted)
        advice = (
            f"{unchecked} frames have only a model's labels: correct them, or set "
            "data.unchecked_labels"
        )
        raise TrainingError(
            f"{dataset.root} has no labelled frames to train on. "
            + (advice if unchecked else "Label some outside the splits val and test")
        )
    held = _named(usable, recipe.data.held_out) if recipe.data.held_out else _chosen(usable, recipe)
    parts = Parts(
        [reader.example(record) for record, out in zip(usable, held, strict=True) if not out],
        [reader.example(record) for record, out in zip(usable, held, strict=True) if out],
        [reader.example(r) for r in labelled if r.split == "val" and r.is_checked],
    )
    for name, examples in (("training", parts.training), ("held-out", parts.held_out)):
        if not any(example.record.object_count for example in examples):
            raise TrainingError(
                f"the {len(examples)} {name} frames of {dataset.root} hold no labelled object: "
                "name other flights or days in data.held_out"
            )
    return parts


def _named(records: Sequence[Record], names: Sequence[str]) -> list[bool]:
    known = {name for record in records for name in (record.flight, record.day) if name}
    if unknown := [name for name in names if name not in known]:
        raise TrainingError(
            f"data.held_out names {unknown[0]!r}, which is no flight or day of the training "
            f"frames. They include {', '.join(sorted(known)[:8])}"
        )
    return [record.flight in names or record.day in names for record in records]


def _chosen(records: Sequence[Record], recipe: Recipe) -> list[bool]:
    data = recipe.data
    try:
        splits = choose_splits(
            records, {"val": data.held_out_share}, by=data.held_out_by, seed=recipe.seed
        )
    except DatasetError as error:
        raise TrainingError(f"cannot hold frames out (data.held_out_by): {error}") from error
    return [split == "val" for split in splits]
