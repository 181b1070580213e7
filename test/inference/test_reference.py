from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from support.small_bundles import small_bundle

from uav_domain_experts.core.detections import Detections
from uav_domain_experts.core.errors import ModelError
from uav_domain_experts.inference import reference
from uav_domain_experts.inference.backends.choice import open_runner
from uav_domain_experts.inference.bundle import Bundle, shipped_names


@pytest.fixture(scope="module")
def sound():
    return open_runner(small_bundle(), "onnxruntime", "float32", 1)


@pytest.mark.parametrize("name", shipped_names())
def test_a_shipped_reference_is_small_and_still_true(name):
    bundle = Bundle.open(name)
    assert len(bundle.read(bundle.manifest.reference)) < 1000 * len(bundle.manifest.heads)
    reference.check(open_runner(bundle, "onnxruntime", "float32", 1), bundle)


FAULTS = {
    "nothing": lambda found: Detections.empty(),
    "weaker": lambda found: replace(found, scores=found.scores / 4),
    "moved": lambda found: replace(found, xyxy=found.xyxy[:, [1, 0, 3, 2]]),
    "other classes": lambda found: replace(found, class_ids=(found.class_ids + 1) % 4),
    "false alarm": lambda found: replace(
        found, scores=np.where(found.scores == found.scores.min(), 0.99, found.scores)
    ),
}


@pytest.mark.parametrize("precision", ["float16", "int8"])
@pytest.mark.parametrize("fault", FAULTS)
def test_a_faulty_backend_is_refused(sound, fault, precision):
    def candidates(planes, flight, head, threshold):
        found = sound.candidates(planes, flight, head, threshold)
        return FAULTS[fault](found) if len(found) else found

    runner = SimpleNamespace(backend="faulty", precision=precision, candidates=candidates)
    with pytest.raises(ModelError, match=f"faulty in {precision} gives wrong results"):
        reference.check(runner, small_bundle())


def test_a_backend_that_keeps_its_first_input_is_refused(sound):
    calls = []

    def candidates(planes, flight, head, threshold):
        calls.append(planes)
        return sound.candidates(calls[0], flight, head, threshold)

    runner = SimpleNamespace(backend="stale", precision="float16", candidates=candidates)
    with pytest.raises(ModelError, match="wrong results"):
        reference.check(runner, small_bundle())
