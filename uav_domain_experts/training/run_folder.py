"""A run's folder, whose checkpoints must never be taken up by another recipe or other frames."""

import hashlib
from pathlib import Path

from uav_domain_experts.core.errors import TrainingError
from uav_domain_experts.core.files import staged
from uav_domain_experts.training.holdout import Parts
from uav_domain_experts.training.parents import Parents
from uav_domain_experts.training.recipe import Recipe

_MARKER = "run.txt"


def claim(folder: Path, recipe: Recipe, parts: Parts, parents: Parents) -> None:
    """Make the folder, or check that it holds this very run. Files may have moved since."""
    paths = {"data": {"dataset"}, "model": {"teacher", "start_from"}}
    words = dict.fromkeys(("description", "licence", "credits"), True)
    identity = {
        "recipe": recipe.model_dump_json(exclude={**paths, **words}),
        "frames or labels": _digest_frames(parts),
        "start_from or teacher": _digest_parents(parents),
    }
    lines = {what: f"{what}: {value}" for what, value in identity.items()}
    marker = folder / _MARKER
    if not marker.is_file():
        with staged(folder) as made:
            made.mkdir()
            (made / _MARKER).touch()
    if not any(folder.glob("checkpoints/*.safetensors")):  # A run that failed early holds nothing.
        marker.write_text("\n".join(lines.values()) + "\n", encoding="utf-8")
    found = marker.read_text(encoding="utf-8").split("\n")
    if changed := [what for what, line in lines.items() if line not in found]:
        raise TrainingError(
            f"{folder} holds a run that differs in its {changed[0]}: choose another --out, or "
            "remove it"
        )


def _digest_frames(parts: Parts) -> str:
    digest = hashlib.sha256()
    for part in (parts.training, parts.held_out):
        digest.update(f"{len(part)} frames".encode())
        for example in part:
            labels, record = example.labels, example.record
            digest.update(repr((record.name, example.state, record.label_domain)).encode())
            for column in (labels.xyxy, labels.class_ids, labels.ignore):
                digest.update(column.tobytes())
    return digest.hexdigest()


def _digest_parents(parents: Parents) -> str:
    sums = [each and each.manifest.sha256 for each in (parents.start, parents.teacher)]
    return hashlib.sha256(repr(sums).encode()).hexdigest()
