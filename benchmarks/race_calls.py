"""The races within one process: the Python APIs, the networks alone, and the cost of experts."""

import argparse
import itertools
import tempfile
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import numpy as np
from race_peer import peer_export, peer_model, peer_shape, peer_threshold
from scenes import FEEDS, scene
from yolo_peer import ov

from uav_domain_experts import Detector, FlightState
from uav_domain_experts.core.domains import GENERALIST, Band, Domain
from uav_domain_experts.core.pixels import to_bgr
from uav_domain_experts.inference.backends.choice import open_runner
from uav_domain_experts.inference.bundle import Bundle
from uav_domain_experts.inference.manifest import Expert
from uav_domain_experts.inference.preprocess import flight_tensor

_MANY_EXPERTS = 12
_CALLS_A_TURN = 12


def in_turns(calls: Sequence[Callable[[], object]], count: int) -> list[list[float]]:
    """The milliseconds of `count` or more runs of each. They take turns, so load hits all alike."""
    times: list[list[float]] = [[] for _ in calls]
    while len(times[0]) < count:
        for call, own in zip(calls, times, strict=True):
            call()  # Meanwhile the last one's threads stop spinning.
            for _ in range(_CALLS_A_TURN):
                started = time.perf_counter()
                call()
                own.append(1000 * (time.perf_counter() - started))
    return times


def _heading(first: str) -> str:
    return f"{first:44}{'boxes':>6}{'p50 ms':>8}{'p99 ms':>8}{'fps':>7}{'speed-up':>10}"


def _print_pair(subject: str, names: Sequence[str], boxes: Sequence[object], times) -> None:
    """The peer comes first."""
    for row, (name, count, own) in enumerate(zip(names, boxes, times, strict=True)):
        p50, p99 = np.percentile(own, [50, 99])
        line = f"{'' if row else subject:16}{name:28}{count:>6}{p50:8.1f}{p99:8.1f}"
        gain = f"{np.median(times[0]) / p50:9.2f}x" if row else ""
        print(f"{line}{1000 / np.mean(own):7.1f}{gain}", flush=True)


def _each_in_turn(detect: Callable, images: Sequence) -> Callable[[], object]:
    endless = itertools.cycle(images)
    return lambda: detect(next(endless))


def race_apis(options: argparse.Namespace) -> None:
    print(f"\n{_heading('Python APIs, back to back')}")
    detector = Detector.load(options.model, backend=options.backend)
    feeds = [FEEDS[name] for name in options.feeds if FEEDS[name].encoding != "jpeg"]
    for feed, boxes in itertools.product(feeds, options.boxes):
        shown = scene(feed, boxes)
        detector.threshold = shown.our_threshold(detector)
        predict = partial(peer_model(feed).predict, conf=peer_threshold(feed, shown), verbose=False)
        theirs = _each_in_turn(predict, list(map(to_bgr, shown.images)))
        ours = _each_in_turn(partial(shown.detect, detector), shown.images)
        counts = len(theirs()[0].boxes), len(ours())
        times = in_turns([theirs, ours], options.frames // 2)
        _print_pair(str(feed), ("predict()", "Detector.detect"), counts, times)


def race_networks(options: argparse.Namespace) -> None:
    """Ours also converts its pixels and picks candidates, since a backend does those."""
    print(f"\n{_heading('Networks alone')}")
    feed, bundle = FEEDS["512p"], Bundle.open(options.model)
    image, spec = scene(feed, 50).images[0], bundle.manifest.image
    hint = {"PERFORMANCE_HINT": "LATENCY"}
    compiled = ov.Core().compile_model(peer_export(feed) / "model.xml", "CPU", hint)
    tensor = np.resize(image / np.float32(255), (1, 3, *peer_shape(feed)))
    request = compiled.create_infer_request()
    calls = [partial(request.infer, tensor, share_inputs=True, share_outputs=True)]
    names = ["YOLO26n, openvino float32"]
    planes = np.resize(image, (spec.channel_count, spec.height, spec.width))
    inputs = planes, flight_tensor(FlightState()), GENERALIST, bundle.manifest.threshold
    for backend, precision in cpu_choices(bundle):
        calls.append(partial(open_runner(bundle, backend, precision, None).candidates, *inputs))
        names.append(f"ours, {backend} {precision}")
    times = in_turns(calls, options.frames // 2)
    _print_pair(f"{feed.width}x{feed.height}", names, [""] * len(names), times)


def cpu_choices(bundle: Bundle) -> list[tuple[str, str]]:
    precisions = ("float32", "int8") if bundle.manifest.int8 else ("float32",)
    return list(itertools.product(("openvino", "onnxruntime"), precisions))


def with_experts(bundle: Bundle, count: int, path: Path) -> Bundle:
    """Each expert is a copy of the generalist, with a file, and so a compiled graph, of its own."""
    manifest = bundle.manifest
    files = {name: bundle.read(name) for name in manifest.files}
    shared = (manifest.trunk, manifest.generalist)
    int8 = {graph: file for graph, file in manifest.int8.items() if graph in shared}
    edges_m = np.linspace(*manifest.telemetry.altitude_m, count + 1).tolist()
    experts = []
    for index, band in enumerate(itertools.starmap(Band, itertools.pairwise(edges_m))):
        graph = f"copies/{index}.onnx"
        files[graph] = files[manifest.generalist]
        if int8:
            int8[graph] = f"copies/{index}.int8.onnx"
            files[int8[graph]] = files[int8[manifest.generalist]]
        experts.append(Expert(name=f"copy{index}", domain=Domain(altitude_m=band), graph=graph))
    changes = {"experts": tuple(experts), "int8": int8, "weights": None, "reference": None}
    return Bundle.write(path, manifest.model_copy(update=changes), files)


def race_experts(options: argparse.Namespace) -> None:
    """The altitude picks the expert, as in flight. All are copies, so they find the same."""
    print(f"\n{'Experts':44}{'p50 ms':>8}{'cost':>9}")
    bundle, image = Bundle.open(options.model), scene(FEEDS["512p"], 0).images[0]
    with tempfile.TemporaryDirectory() as folder:
        one, many = (
            Detector(with_experts(bundle, count, Path(folder, str(count))), backend=options.backend)
            for count in (1, _MANY_EXPERTS)
        )
        states = [domain.fill(FlightState()) for domain in many.experts.values()]
        assert len({many.detect(image, state).expert for state in states}) == _MANY_EXPERTS
        cases = {
            "1 expert": (one, states[:1]),
            f"{_MANY_EXPERTS} experts, staying with one": (many, states[:1]),
            f"{_MANY_EXPERTS} experts, between two on every frame": (many, states[:2]),
            f"{_MANY_EXPERTS} experts, on to the next on every frame": (many, states),
        }
        calls = [_each_in_turn(partial(each.detect, image), own) for each, own in cases.values()]
        medians = list(map(np.median, in_turns(calls, 3 * options.frames)))
    for name, median in zip(cases, medians, strict=True):
        print(f"{name:44}{median:8.2f}{median / medians[0] - 1:+9.1%}", flush=True)
