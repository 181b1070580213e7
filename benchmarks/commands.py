"""Each command's CPU time on a small input and on one ten times as large, and that of `--help`.

The commands run in this process, once beforehand on the small input, so that loading libraries
hides no growth. Work in step with its input grows 10 times, or less where it has a fixed part.
Give `thumbnails`, `frames` or `layers` to run only that part.
"""

import contextlib
import io
import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from uav_domain_experts.cli.main import app
from uav_domain_experts.core.flight import FlightState
from uav_domain_experts.datasets.store import DatasetWriter, Labels, Record
from uav_domain_experts.messages.codecs import encode_image
from uav_domain_experts.sources.simulator import Mission
from uav_domain_experts.sources.video import VideoWriter

FACTOR = 10
TOO_FAST = 15
HELP_TARGET_S = 0.3


def thumbnails(folder: Path, frames: int) -> None:
    """Tiny images with ten boxes each, in flights of 25, so that the bookkeeping is what counts."""
    random = np.random.default_rng(0)
    with DatasetWriter(folder / "data", ["person", "car"]) as writer:
        for index in range(frames):
            corners = random.uniform(0, 40, (10, 2)).round(2)
            labels = Labels.of(np.hstack([corners, corners + 8]), random.integers(0, 2, 10))
            record = Record(
                name=f"{index}.jpg",
                flight=f"flight-{index // 25}",
                state=FlightState(random.uniform(10, 120), random.uniform(20, 90), index % 2 == 0),
                labels=labels,
            )
            image = cv2.resize(random.integers(0, 255, (6, 8), np.uint8), (64, 48))
            writer.add(record, encode_image(image))


def flight(folder: Path, frames: int) -> None:
    """The simulated mission at 640x512, as a labelled dataset, photos and a video."""
    mission = Mission(duration_s=frames / 10)
    (folder / "photos").mkdir()
    with (
        DatasetWriter(folder / "data", mission.class_names) as writer,
        VideoWriter(folder / "flight.mp4", 10) as video,
    ):
        for index, each in enumerate(mission.frames()):
            frame, image = each.frame, encode_image(each.frame.image)
            labels = Labels.of(each.objects.xyxy, each.objects.class_ids)
            writer.add(Record(state=frame.state, camera=frame.camera, labels=labels), image)
            (folder / "photos" / f"{index}.jpg").write_bytes(image.data)
            video.write(frame.image)


def exports(folder: Path, layers: int) -> None:
    """A generalist and an expert in YOLO's form, which differ only in their last layer."""
    random = np.random.default_rng(0)
    shapes = [(64, 3, 8, 8), *[(64, 64, 3, 3)] * layers]
    shared = [(random.normal(size=shape) / 24).astype(np.float32) for shape in shapes]
    for name in ("generalist", "night"):
        weights = [*shared, random.uniform(0, 0.01, (6, 64, 1, 1)).astype(np.float32)]
        nodes = [helper.make_node("Conv", ["images", "w0"], ["x0"], strides=[8, 8])]
        for n, weight in enumerate(weights[1:], 1):
            pads = [weight.shape[-1] // 2] * 4
            nodes.append(helper.make_node("Sigmoid", [f"x{n - 1}"], [f"y{n}"]))
            nodes.append(helper.make_node("Conv", [f"y{n}", f"w{n}"], [f"x{n}"], pads=pads))
        nodes.append(helper.make_node("Reshape", [f"x{len(shared)}", "flat"], ["output0"]))
        constants = {f"w{n}": weight for n, weight in enumerate(weights)} | {"flat": [1, 6, -1]}
        graph = helper.make_graph(
            nodes,
            name,
            [helper.make_tensor_value_info("images", TensorProto.FLOAT, (1, 3, 64, 64))],
            [helper.make_tensor_value_info("output0", TensorProto.FLOAT, (1, 6, 64))],
            [numpy_helper.from_array(np.array(value), key) for key, value in constants.items()],
        )
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
        onnx.save(model, folder / f"{name}.onnx")


FORMATS = ("coco", "peopleongrass", "yolo", "labelme", "cvat", "rosbag")

SUITES: list[tuple[Callable[[Path, int], None], int, str, list[str]]] = [
    (
        thumbnails,
        100,
        "thumbnails",
        [
            "dataset stats @data",
            "dataset dedupe @data",
            "dataset split @data",
            "dataset merge @data @merged",
            "dataset import @data @merged --append",
            *(f"dataset export @data @{format} --format {format}" for format in FORMATS),
            *(f"dataset import @{format} @from-{format}" for format in FORMATS),
            "dataset labels @data @labelme",
        ],
    ),
    (
        flight,
        12,
        "frames",
        [
            "dataset export @data @bag --format rosbag",
            "dataset import @bag @from-bag",
            "dataset import @flight.mp4 @from-video",
            "dataset import @photos @from-photos",
            "dataset dedupe @from-photos --dry-run",
            "dataset prelabel @from-photos @work",
            "dataset labels @from-photos @work --all-checked",
            "dataset anonymize @data @covered --model thermal --classes person --upright",
            "detect @bag",
            "detect @flight.mp4",
            "detect @photos --annotated @drawn",
            "detect @data --threshold 0.01 --results @results.json",
            "evaluate @data --detections @results.json",
            "evaluate @data --model thermal",
            "replay @bag --out @replayed --dataset @data",
        ],
    ),
    (
        exports,
        20,
        "layers",
        [
            "model import @generalist.onnx @night.onnx --out @bundle --layout yolov8 --classes a,b",
            "model info @bundle",
            "model export @bundle --out @whole.onnx",
        ],
    ),
]
"""What makes the input, its small size and unit, and commands in order. `@` marks a path there."""


def cpu_seconds(command: str, folder: Path) -> float:
    arguments = [str(folder / w[1:]) if w[0] == "@" else w for w in command.split()]
    started = time.process_time()
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
        app(arguments, standalone_mode=False)
    return time.process_time() - started


def help_seconds() -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    command = [sys.executable, "-m", "uav_domain_experts", "--help"]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def main() -> None:
    units = sys.argv[1:] or [unit for _, _, unit, _ in SUITES]
    median_s = statistics.median(help_seconds() for _ in range(5))
    print(f"--help: {median_s:.2f} s, against a target of {HELP_TARGET_S} s")
    for make, size, unit, commands in SUITES:
        if unit not in units:
            continue
        with tempfile.TemporaryDirectory() as scratch:
            warm, small, large = (Path(scratch, name) for name in ("warm", "small", "large"))
            for folder, count in ((small, size), (large, FACTOR * size)):
                folder.mkdir()
                make(folder, count)
            shutil.copytree(small, warm)
            print(f"\n{f'CPU seconds for so many {unit}':<84}{size:>7}{FACTOR * size:>7} growth")
            for command in commands:
                _, short_s, long_s = (cpu_seconds(command, each) for each in (warm, small, large))
                growth = long_s / short_s
                verdict = "  FASTER THAN ITS INPUT" if growth > TOO_FAST else ""
                shown = command.replace("@", "")
                print(f"{shown:<84}{short_s:7.2f}{long_s:7.2f}{growth:7.1f}{verdict}", flush=True)


if __name__ == "__main__":
    main()
