"""The GPU backends against ONNX Runtime. With a GPU, run `pytest THIS_FILE -k real`."""

import functools
import logging
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support.small_bundles import small_bundle, warm_things

from uav_domain_experts import Detector
from uav_domain_experts.inference.backends import driver
from uav_domain_experts.inference.backends.choice import GPU_BACKENDS, open_runner
from uav_domain_experts.inference.bundle import Bundle

FLIGHTS = np.array([[[60, 40, 0]], [[120, 90, 1]], [[-1, -1, -1]]], np.float32)
GAPS = {"float32": (0.003, 0.1), "float16": (0.01, 0.3), "int8": (0.2, 3.0)}
"""By how much a score and an edge in pixels may differ from float32's."""


@pytest.fixture(params=["simulated", "real"])
def bundle(request, backend, caplog):
    if request.param == "simulated":
        request.getfixturevalue("trt")
    elif driver.gpu_name() is None:
        pytest.skip("there is no NVIDIA GPU")
    for module in GPU_BACKENDS[backend]:
        pytest.importorskip(module)
    yield small_bundle() if request.param == "simulated" else Bundle.open()
    warnings = [r.message for r in caplog.get_records("call") if r.levelno >= logging.WARNING]
    assert not [text for text in warnings if "without CUDA graphs" in text]


@functools.cache
def on_cpu(path):
    return open_runner(Bundle.open(path), "onnxruntime", "float32", 1)


@pytest.mark.parametrize(
    ("backend", "precision"),
    [(backend, precision) for backend in GPU_BACKENDS for precision in ("float32", "float16")]
    + [("tensorrt", "int8")],
)
def test_switching_heads_and_frames_gives_the_boxes_of_the_cpu(bundle, backend, precision):
    if precision == "int8" and not bundle.manifest.int8:
        pytest.skip("the default model has no int8 graphs")
    runner, cpu = open_runner(bundle, backend, precision, 1), on_cpu(bundle.path)
    assert (runner.backend, runner.precision) == (backend, precision)
    calls = [
        (warm_things(bundle.manifest.image, seed), flight, head, 0.01)
        for seed, flight in enumerate(FLIGHTS)
        for head in bundle.manifest.heads
    ]
    results = [runner.candidates(*call) for call in calls]  # No call may spoil an earlier result.
    for call, found in zip(calls, results, strict=True):
        wanted = cpu.candidates(*call)
        best = wanted.scores.argmax()
        gaps = np.abs(found.scores - wanted.scores[best]), np.abs(found.xyxy - wanted.xyxy[best])
        score_gap, edge_gap = GAPS[precision]
        twins = (gaps[0] < score_gap) & (gaps[1].max(axis=1) < edge_gap)
        assert wanted.class_ids[best] in found.class_ids[twins]


@pytest.mark.parametrize("backend", GPU_BACKENDS)
def test_a_model_loads_while_another_flies(bundle, backend):
    flying = Detector(bundle, backend=backend, precision="float32", threshold=0.01)
    image = warm_things(bundle.manifest.image)[0]
    first, results = flying.detect(image), []
    with ThreadPoolExecutor(1) as thread:
        loading = thread.submit(Detector, bundle, backend=backend, precision="float32")
        while flying.device != "cpu" and not loading.done():  # The stand-ins take one thread.
            results.append(flying.detect(image))
        loading.result().threshold = 0.01
        results += [loading.result().detect(image), flying.detect(image)]
    assert len(first)
    for found in results:
        assert found.scores[0] == pytest.approx(first.scores[0], abs=1e-3)
