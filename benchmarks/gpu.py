"""The GPU backends against Ultralytics' `predict()`, from a host image to host boxes.

    python benchmarks/gpu.py DATASET [--model BUNDLE] [--peer WEIGHTS.pt]

It needs an NVIDIA GPU, and Ultralytics in the environment. The targets are 10 times the peer's
speed, under 3 % for switching experts on every frame, and AP within 0.5 of float32 on the CPU.
"""

import argparse
import itertools
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from gpu_precision import accuracy
from racing import Detect, race

from uav_domain_experts import Detector
from uav_domain_experts.core.errors import UavExpertsError
from uav_domain_experts.core.pixels import Image, to_bgr
from uav_domain_experts.datasets.store import Dataset
from uav_domain_experts.inference.backends import driver
from uav_domain_experts.inference.backends.choice import GPU_BACKENDS
from uav_domain_experts.inference.bundle import Bundle

FRAMES = 100
MANY_EXPERTS = 12


def detectors(bundle: Bundle) -> Iterator[Detector]:
    for backend, precision in itertools.product(GPU_BACKENDS, ("float32", "float16", "int8")):
        try:
            yield Detector(bundle, backend=backend, precision=precision)
        except UavExpertsError as error:
            print(f"{backend} in {precision} is left out: {error}")


def with_experts(bundle: Bundle, count: int, path: Path) -> Bundle:
    """Its heads over again, each under a name and in a file of its own.

    On torch the copies share the generalist's weights, but each has its own CUDA graph.
    """
    manifest = bundle.manifest
    files = {name: bundle.read(name) for name in manifest.files}
    experts, int8 = [], {file: manifest.int8.get(file) for file in manifest.graphs}
    for index, source in zip(range(count), itertools.cycle(manifest.experts)):
        expert = source.model_copy(update={"name": f"copy{index}", "graph": f"copy{index}.onnx"})
        experts.append(expert)
        files[expert.graph], int8[expert.graph] = files[source.graph], int8[source.graph]
    manifest = manifest.model_copy(update={"experts": tuple(experts), "reference": None})
    int8 = {file: int8[file] for file in manifest.graphs} if manifest.int8 else {}
    return Bundle.write(path, manifest.model_copy(update={"int8": int8}), files)


def in_turn(detector: Detector, heads: Sequence[str]) -> Detect:
    turns = itertools.cycle(heads)
    return lambda frame: detector.detect(frame, expert=next(turns))


def switching(detector: Detector, frames: Sequence[Image]) -> str:
    settings = {"backend": detector.backend, "precision": detector.precision}
    with tempfile.TemporaryDirectory() as folder:
        one, many = (
            Detector(with_experts(detector.bundle, count, Path(folder, str(count))), **settings)
            for count in (1, MANY_EXPERTS)
        )
    runners = in_turn(one, ["copy0"]), in_turn(many, ["copy0"]), in_turn(many, list(many.experts))
    one_ms, many_ms, switching_ms = race(runners, frames, rounds=10)
    return (
        f"{MANY_EXPERTS} experts against one {many_ms / one_ms - 1:+.1%}, "
        f"switching on every frame {switching_ms / many_ms - 1:+.1%}"
    )


def peers(weights: Path | None, threshold: float) -> dict[str, Detect]:
    import yolo_peer

    model = weights or yolo_peer.checkpoint(yolo_peer.TRAINED)

    def predicting(bits: int) -> Detect:
        yolo = yolo_peer.YOLO(model)
        settings = {"conf": threshold, "quantize": bits, "device": 0, "verbose": False}
        return lambda frame: yolo.predict(frame, **settings)[0].boxes.data.cpu().numpy()

    return {"predict()": predicting(32), "predict(quantize=16)": predicting(16)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", type=Path, help="an imported dataset, such as HIT-UAV")
    parser.add_argument("--model", default="thermal")
    parser.add_argument("--peer", type=Path, help="Ultralytics weights (default: its YOLO26n)")
    options = parser.parse_args()
    if driver.gpu_name() is None:
        sys.exit("There is no NVIDIA GPU here. gpu_precision.py runs without one.")
    dataset, bundle = Dataset.open(options.dataset), Bundle.open(options.model)
    frames = [dataset.read_image(record) for record in dataset.in_split("val")[:FRAMES]]

    others = peers(options.peer, bundle.manifest.threshold)
    peer_ms = race(list(others.values()), [to_bgr(frame) for frame in frames])
    print(f"{driver.gpu_name()}, median of {len(frames)} frames")
    for name, spent_ms in zip(others, peer_ms, strict=True):
        print(f"Ultralytics' {name}: {spent_ms:.2f} ms")
    _, exact_ap = accuracy(Detector(bundle, backend="onnxruntime", precision="float32"), dataset)
    for detector in detectors(bundle):
        (spent_ms,) = race([detector.detect], frames)
        ap50, ap = accuracy(detector, dataset)
        print(
            f"{detector.backend} in {detector.precision}: {spent_ms:.2f} ms, "
            f"{min(peer_ms) / spent_ms:.1f} times the faster peer; "
            f"{ap50:.2f} AP50, {ap:.2f} AP ({ap - exact_ap:+.2f})",
            flush=True,
        )
        if bundle.manifest.experts:
            print(f"  {switching(detector, frames)}", flush=True)


if __name__ == "__main__":
    main()
