"""A finished run as a bundle, with its threshold and its measured accuracy."""

import logging
from collections.abc import Sequence
from pathlib import Path

from uav_domain_experts.core.detections import Detections
from uav_domain_experts.core.domains import GENERALIST, narrowest
from uav_domain_experts.datasets.leaks import hash_images
from uav_domain_experts.evaluation.boxes import Found
from uav_domain_experts.evaluation.matching import Matches, match
from uav_domain_experts.evaluation.metrics import score_slice
from uav_domain_experts.evaluation.thresholds import Curve
from uav_domain_experts.inference.bundle import Bundle
from uav_domain_experts.inference.manifest import Accuracy, Expert, Manifest, Weights
from uav_domain_experts.inference.reference import write_with_reference
from uav_domain_experts.training import processes
from uav_domain_experts.training.examples import Example
from uav_domain_experts.training.export import export_files
from uav_domain_experts.training.run import Run, Trained

log = logging.getLogger(__name__)

_THRESHOLD_OF_A_BLIND_MODEL = 0.5
_POOR_AP50 = 10


def write_bundle(run: Run, trained: Trained, path: Path, refitted: Trained | None = None) -> Bundle:
    """Where there is a `refitted` model, it is the one written, and `trained` is the one judged."""
    recipe = run.recipe
    held_out = match_routed(run, trained, run.parts.held_out)
    threshold = _threshold(Curve.of(held_out))
    method = "held-out frames, which stopped training and gated the experts"
    if run.parts.shares_flights:
        method += "; they come from the flights that were trained on"
    learned = run.parts.training
    if refitted:
        method += "; measured before the model was trained on them too"
        trained, learned = refitted, learned + run.parts.held_out
    accuracy = [_accuracy(held_out, method, threshold)]
    if accuracy[0].ap50 < _POOR_AP50:
        log.warning("The model finds almost nothing: train for more steps, or on more frames")
    if run.parts.validation:
        validation = match_routed(run, trained, run.parts.validation)
        accuracy.append(_accuracy(validation, "the dataset's validation split", threshold))
    manifest = Manifest(
        name=recipe.name,
        description=recipe.description,
        licence=recipe.licence,
        credits=tuple(dict.fromkeys([*recipe.credits, *run.parents.credits])),
        class_names=run.reader.class_names,
        threshold=threshold,
        camera=run.reader.camera,
        image=run.reader.spec,
        telemetry=run.judge.use,
        decoder=run.network.decoder,
        static_shapes=run.network.static_shapes,
        trunk="trunk.onnx" if run.shared_stages else None,
        generalist=f"heads/{GENERALIST}.onnx",
        experts=tuple(
            Expert(name=name, domain=domain, graph=f"heads/{name}.onnx")
            for name, domain in trained.domains.items()
            if name != GENERALIST
        ),
        weights=Weights(
            file="weights.safetensors", family=recipe.model.family, variant=recipe.model.variant
        ),
        accuracy=tuple(accuracy),
    )

    def write() -> Bundle:
        records = [example.record for example in learned]
        seen = run.parents.seen.union(
            hash_images(run.reader.dataset, records, run.progress).values()
        )
        files = export_files(manifest, trained.networks, run.shared_stages, seen, run.progress)
        return write_with_reference(path, manifest, files)

    return processes.led(write)


def match_routed(run: Run, trained: Trained, examples: Sequence[Example]) -> Matches:
    """The labels matched with what the heads find, each frame going where it would in flight."""
    heads = [narrowest(trained.domains, run.judge.view(example)) for example in examples]
    found: dict[Example, Detections] = {}
    for name, network in trained.networks.items():
        own = [example for example, head in zip(examples, heads, strict=True) if head == name]
        found.update(zip(own, run.judge.detect(network, own), strict=True))
    records = [example.record for example in examples]
    return match(records, Found.of([found[e] for e in examples]), run.reader.class_names)


def _threshold(curve: Curve) -> float:
    """The middle of the range with the best F1. Its top is the score of the weakest object seen."""
    if (best := curve.best_f1()) is None:
        return _THRESHOLD_OF_A_BLIND_MODEL
    below = curve.thresholds[curve.thresholds < best.threshold].max(initial=0)
    return round(float(best.threshold + below) / 2, 2)


def _accuracy(matches: Matches, method: str, threshold: float) -> Accuracy:
    scores = score_slice(matches, method, matches.every_frame())
    points = {name: Curve.of(matches, name).at(threshold) for name in matches.class_names}
    return Accuracy(
        frames=scores.frames,
        method=method,
        ap=round(scores.ap or 0, 2),
        ap50=round(scores.ap50 or 0, 2),
        recall={name: round(p.recall, 2) for name, p in points.items() if p.recall is not None},
        false_alarms_per_frame={
            name: round(point.false_alarms_per_frame, 3) for name, point in points.items()
        },
    )
