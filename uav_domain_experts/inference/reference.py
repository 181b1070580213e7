"""What a bundle finds in a test pattern, by which a GPU backend is checked before it is trusted."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from pydantic import ValidationError

from uav_domain_experts.core.detections import Detections
from uav_domain_experts.core.errors import ModelError
from uav_domain_experts.core.flight import FlightState
from uav_domain_experts.core.pixels import Image
from uav_domain_experts.core.validation import Section, describe
from uav_domain_experts.inference.backends.base import Precision, Runner, blaming
from uav_domain_experts.inference.backends.choice import open_backend
from uav_domain_experts.inference.backends.host import HostRunner
from uav_domain_experts.inference.bundle import Bundle
from uav_domain_experts.inference.manifest import ImageInput, Manifest, TelemetryUse
from uav_domain_experts.inference.preprocess import flight_tensor

_FILE = "reference.json"
_BOXES = 16
_PATCHES = 60
_SCORE_LIMITS = (1e-4, 0.99)
"""Beyond these, rounding alone moves a score's logit a long way."""
_LEAST_SHARE_FOUND = 0.75
_TOLERANCES: dict[Precision, tuple[float, float]] = {
    "float32": (0.05, 0.03),
    "float16": (0.1, 0.05),
    "int8": (1.0, 0.25),
}
"""By how much a score's logit may be off, and an edge as a share of its box's longer side."""

_Box = tuple[float, float, float, float, float, int]
"""Left, top, right and bottom, the score and the class."""


class Reference(Section):
    """Each head's best candidates in float32, at an input of `size`."""

    size: tuple[int, int]
    heads: dict[str, tuple[_Box, ...]]


@dataclass(frozen=True)
class _Draft(Bundle):
    """A bundle that is not on disk yet."""

    files: Mapping[str, bytes]

    def read(self, name: str) -> bytes:
        return self.files[name]


def write_with_reference(
    path: Path, manifest: Manifest, files: Mapping[str, bytes], backend: str = "onnxruntime"
) -> Bundle:
    """Make a new bundle with its reference outputs, which `backend` works out."""
    content = _measure(_Draft(path, manifest, files), backend).model_dump_json().encode()
    manifest = manifest.model_copy(update={"reference": _FILE})
    return Bundle.write(path, manifest, {**files, _FILE: content})


def check(runner: Runner, bundle: Bundle) -> None:
    """Raise an error unless every head finds in the test pattern what the reference says."""
    reference = _stored(bundle) or _measure(bundle, "auto")
    for head, found in _probe(runner, bundle).items():
        if fault := _fault(found, reference.heads[head], runner.precision):
            raise ModelError(
                f"{runner.backend} in {runner.precision} gives wrong results for the head {head!r} "
                f"of {bundle.path}, and is refused: {fault}. Try another precision or backend"
            )


def _stored(bundle: Bundle) -> Reference | None:
    """The bundle's own reference, if it has one for these heads at this size."""
    manifest = bundle.manifest
    if manifest.reference is None:
        return None
    try:
        reference = Reference.model_validate_json(bundle.read(manifest.reference))
    except ValidationError as error:
        raise ModelError(f"{bundle.path / manifest.reference}: {describe(error)}") from error
    same_size = reference.size == (manifest.image.width, manifest.image.height)
    return reference if same_size and set(reference.heads) >= set(manifest.heads) else None


def _measure(bundle: Bundle, backend: str) -> Reference:
    runner = HostRunner(bundle, *open_backend(backend, None), "float32")
    heads = {}
    for head, found in _probe(runner, bundle).items():
        best = found.select(np.argsort(-found.scores, kind="stable")[:_BOXES])
        edges, scores = best.xyxy.astype(float).round(2), best.scores.astype(float).round(6)
        heads[head] = tuple(zip(*edges.T, scores, best.class_ids.tolist(), strict=True))
    image = bundle.manifest.image
    return Reference(size=(image.width, image.height), heads=heads)


def _probe(runner: Runner, bundle: Bundle) -> dict[str, Detections]:
    manifest = bundle.manifest
    planes, flight = _pattern(manifest.image), _flight(manifest.telemetry)
    found = {}
    with blaming(runner.backend, f"run {bundle.path}"):
        for head in manifest.heads:
            # The pattern comes second, so a graph that replays its first input does not pass.
            runner.candidates(np.zeros_like(planes), flight_tensor(FlightState()), head, 1.0)
            found[head] = runner.candidates(planes, flight, head, 0.0)
    return found


def _pattern(image: ImageInput) -> Image:
    """Bright patches of the sizes of people and cars, on noise. Stored references depend on it."""
    random = np.random.RandomState(0)  # Unlike a Generator, it is the same in every NumPy.
    shape = image.channel_count, image.height, image.width
    planes = random.randint(70, 90, shape, dtype=np.uint8)
    for index in range(_PATCHES):
        left, top = random.randint(image.width), random.randint(image.height)
        width, height = random.randint((5, 10), (10, 22)) * (1 if index % 4 else 4)
        patch = planes[:, top : top + height, left : left + width]
        patch += random.randint(60, 165, (len(planes), 1, 1), dtype=np.uint8)
    return planes


def _flight(use: TelemetryUse) -> NDArray[np.float32]:
    altitude_m, pitch_deg = (span and sum(span) / 2 for span in (use.altitude_m, use.pitch_deg))
    return flight_tensor(FlightState(altitude_m, pitch_deg, max(use.night, default=None)))


def _fault(found: Detections, boxes: tuple[_Box, ...], precision: Precision) -> str | None:
    """How the candidates differ from the reference, in whatever order they come."""
    logit_gap, edge_gap = _TOLERANCES[precision]
    wanted = np.array(boxes, np.float32).reshape(-1, 6)
    best, best_wanted = found.scores.max(initial=0), wanted[:, 4].max(initial=0)
    if abs(_logit(best) - _logit(best_wanted)) > logit_gap:
        return f"its best score is {best:.4f}, and should be {best_wanted:.4f}"

    logits, wanted_logits = _logit(found.scores), _logit(wanted[:, 4:5])
    longer_sides = np.abs(wanted[:, 2:4] - wanted[:, :2]).max(axis=1, keepdims=True, initial=1)
    twins = (
        (found.class_ids == wanted[:, 5:])
        & (np.abs(logits - wanted_logits) <= logit_gap)
        & (np.abs(found.xyxy - wanted[:, None, :4]).max(axis=2) <= edge_gap * longer_sides)
    )
    # Where thousands of scores are all but equal, chance decides which become candidates.
    crowded_out = found.capped & (wanted_logits[:, 0] <= logits.min(initial=np.inf) + logit_gap)
    count = int((twins.any(axis=1) | crowded_out).sum())
    if count < _LEAST_SHARE_FOUND * len(wanted):
        return f"it finds {count} of the {len(wanted)} reference boxes"
    return None


def _logit(scores: NDArray[np.float32] | np.float32) -> NDArray[np.float32]:
    clipped = np.clip(scores, *_SCORE_LIMITS)
    return np.asarray(np.log(clipped / (1 - clipped)), np.float32)
