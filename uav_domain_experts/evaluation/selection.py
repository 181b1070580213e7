"""Which of a dataset's frames are scored, and whether the model has seen them before."""

from collections.abc import Collection, Sequence

from uav_domain_experts.core.errors import EvaluationError
from uav_domain_experts.core.progress import Progress, quietly
from uav_domain_experts.datasets.leaks import find_leaks, hash_images
from uav_domain_experts.datasets.store import Dataset, Record, Split


def choose_frames(
    dataset: Dataset, split: str | None, answered: Collection[Split | None] = ()
) -> tuple[Sequence[Record], str]:
    """The frames of `split`, which may be "all", and what to call them.

    By default they are the splits that results files have `answered`, or else the held-out ones.
    """
    if split is not None:
        whole = split.lower() == "all"
        return dataset.in_split(None if whole else split), split.lower()
    records = dataset.in_split(None)
    present = {record.split for record in records}
    chosen = set(answered) or present & {"val"} or present & {"test"} or present
    name = "+".join(sorted(each or "unsplit" for each in chosen))
    records = [record for record in records if record.split in chosen]
    return records, "all" if None in chosen and chosen >= present else name


def with_checked_labels(records: Sequence[Record]) -> tuple[list[Record], list[str]]:
    """A model's own drafts would flatter it, so they are left out with the unlabelled frames."""
    checked = [record for record in records if record.is_checked]
    unlabelled = sum(record.labels is None for record in records)
    reasons = (
        f"{unlabelled} have no labels, and {len(records) - len(checked) - unlabelled} have a "
        "model's labels that nobody has checked"
    )
    if not checked:
        raise EvaluationError(f"none of the {len(records)} frames can be scored: {reasons}")
    left_out = len(records) - len(checked)
    warnings = [f"{left_out} frames are not scored: {reasons}."] if left_out else []
    accepted, objects = model_drawn(checked)
    if accepted:
        warnings.append(
            f"{accepted} of the {objects} labels were drawn by a model and accepted unchanged. "
            "They flatter that model, so compare models on flights that were labelled without one."
        )
    return checked, warnings


def model_drawn(records: Sequence[Record]) -> tuple[int, int]:
    """How many of the labelled objects a model drew, and how many there are."""
    labels = [record.labels for record in records if record.labels]
    drawn = sum(int((each.by_model & ~each.ignore).sum()) for each in labels)
    return drawn, sum(record.object_count for record in records)


def seen_in_training(
    dataset: Dataset,
    records: Sequence[Record],
    trained_on: Sequence[Dataset] = (),
    progress: Progress = quietly,
) -> set[Record]:
    """The frames that are in the training data, or have a near-duplicate there.

    That is the dataset's own training split, and that of each of `trained_on`, or the whole of
    one that has no such split.
    """
    seen = {record for record in records if record.split == "train"}
    training = [(dataset, _training_split(dataset))]
    training += [(other, _training_split(other) or other.records) for other in trained_on]
    training = [(source, frames) for source, frames in training if frames]
    unseen = [record for record in records if record not in seen]
    if training and (hashes := hash_images(dataset, unseen, progress)):
        for source, frames in training:
            seen |= {
                leak.record for leak in find_leaks(hashes, hash_images(source, frames, progress))
            }
    return seen


def _training_split(dataset: Dataset) -> Sequence[Record]:
    return [record for record in dataset.records if record.split == "train"]
