"""Scale-aware inference on HIT-UAV's validation frames: alone, enlarged, and in 4K mosaics.

A mosaic holds the frames of one altitude and pitch, in seeded places, and repeats them to fill its
24 cells. Each frame is scored once, by the boxes whose centres lie in its cell. Day and night share
a mosaic, so neither it nor its frames one by one are told the light.

`common` is AP50 without the rare class. `uncut` is AP50 without the objects that their frame's edge
cuts: in a mosaic, half a car then meets another picture, as it does in no real frame.
"""

import argparse
import statistics
import time
from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np
from scenes import hit_uav

from uav_domain_experts import Detections, Detector, FlightState
from uav_domain_experts.core.pixels import to_grey
from uav_domain_experts.datasets.store import Dataset, Labels
from uav_domain_experts.evaluation.falsify import parse_falsehood
from uav_domain_experts.evaluation.metrics import score
from uav_domain_experts.evaluation.runs import SCORING_THRESHOLD

FOCAL_PX = 2050.0
WIDTH, HEIGHT = 640, 512
COLUMNS, ROWS = 6, 4
SHAPE_4K = (2160, 3840)
TIMED_MOSAICS = 3
EDGE_PX = 4


@dataclass(frozen=True)
class Mosaic:
    """`frames` are places in the validation split, and `cells[i]` shows `frames[i % count]`."""

    state: FlightState
    frames: list[int]
    cells: list[int]

    def corners(self):
        return [(cell % COLUMNS * WIDTH, cell // COLUMNS * HEIGHT) for cell in self.cells]

    def image(self, images):
        canvas = np.full(SHAPE_4K, 114, np.uint8)
        for index, (x, y) in enumerate(self.corners()):
            canvas[y : y + HEIGHT, x : x + WIDTH] = images[self.frames[index % len(self.frames)]]
        return canvas

    def split(self, found):
        """Each frame's place in the split, and its boxes in its own pixels."""
        for frame, corner in zip(self.frames, self.corners(), strict=False):
            xyxy = found.xyxy - np.array(corner * 2, np.float32)
            centres = (xyxy[:, :2] + xyxy[:, 2:]) / 2
            own = ((centres >= 0) & (centres < (WIDTH, HEIGHT))).all(axis=1)
            yield frame, replace(found, xyxy=xyxy.clip(0, (WIDTH, HEIGHT) * 2)).select(own)


def mosaics_of(records):
    groups, random = defaultdict(list), np.random.default_rng(0)
    for index, record in enumerate(records):
        groups[FlightState(record.state.altitude_m, record.state.pitch_deg)].append(index)
    size = COLUMNS * ROWS
    return [
        Mosaic(state, frames[first : first + size], random.permutation(size).tolist())
        for state, frames in groups.items()
        for first in range(0, len(frames), size)
    ]


class Bench:
    def __init__(self, dataset, model, threads):
        self.records, self.class_names = dataset.in_split("val"), dataset.class_names
        self.images = [to_grey(dataset.read_image(record)) for record in self.records]
        self.uncut = list(map(without_cut_objects, self.records))
        self.model, self.threads = model, threads
        self.default = self.load("auto")
        assert tuple(self.default.class_names) == tuple(self.class_names)

    def load(self, scaling, max_tiles=64):
        return Detector.load(
            self.model,
            threshold=SCORING_THRESHOLD,
            threads=self.threads,
            scaling=scaling,
            max_tiles=max_tiles,
        )

    def report(self, label, found, passes):
        """`found` maps frames to their boxes."""
        scores = score([self.records[i] for i in found], list(found.values()), self.class_names)
        common = statistics.mean(scores.classes[name].ap50 or 0 for name in self.class_names[:3])
        uncut = score([self.uncut[i] for i in found], list(found.values()), self.class_names)
        figures = f"{scores.ap50:8.1f}{scores.ap:8.1f}{common:8.1f}{uncut.ap50:8.1f}"
        print(f"{label:40}{len(found):8}{figures}{statistics.mean(passes):8.2f}", flush=True)

    def frames(self, label, telemetry=(), focal_px=FOCAL_PX, enlarge=1, detector=None, every=1):
        found, passes = {}, []
        for index, record in list(enumerate(self.records))[::every]:
            state = record.state
            for change in telemetry:
                state = parse_falsehood(change)(state)
            image = enlarged(self.images[index], enlarge)
            found[index], cost = look(detector or self.default, image, enlarge, state, focal_px)
            passes.append(cost)
        self.report(label, found, passes)

    def mosaics(self, label, mosaics, enlarge=1, detector=None):
        found, passes = {}, []
        for mosaic in mosaics:
            image = enlarged(mosaic.image(self.images), enlarge)
            boxes, cost = look(
                detector or self.default, image, enlarge, mosaic.state, FOCAL_PX * enlarge
            )
            found.update(mosaic.split(boxes))
            passes.append(cost)
        self.report(label, found, passes)

    def race(self, label, inputs, detectors):
        """At the model's own threshold, and turn about, so that a busy spell slows both."""
        spent_ms = {name: [] for name in detectors}
        for detector in detectors.values():
            detector.threshold = detector.bundle.manifest.threshold
        for image, state, focal_px in inputs:
            for name, detector in detectors.items():
                started = time.perf_counter()
                detector.detect(image, state, focal_px=focal_px)
                spent_ms[name].append(1000 * (time.perf_counter() - started))
        medians = {name: statistics.median(times) for name, times in spent_ms.items()}
        first, *_, last = medians.values()
        times = ", ".join(f"{name} {ms:.2f} ms" for name, ms in medians.items())
        print(f"{label}: {times}, a ratio of {last / first:.2f}", flush=True)
        for detector in detectors.values():
            detector.threshold = SCORING_THRESHOLD


def without_cut_objects(record):
    labels = record.labels
    margins = np.hstack([labels.xyxy[:, :2], (WIDTH, HEIGHT) - labels.xyxy[:, 2:]])
    ignore = labels.ignore | (margins.min(axis=1) < EDGE_PX)
    return replace(record, labels=Labels.of(labels.xyxy, labels.class_ids, ignore=ignore))


def enlarged(image, times):
    return image if times == 1 else cv2.resize(image, None, fx=times, fy=times)


def look(detector, image, enlarge, state, focal_px) -> tuple[Detections, float]:
    """The boxes in pixels from before the enlarging, and their cost in full-sized passes."""
    found = detector.detect(image, state, focal_px=focal_px)
    spec = detector.bundle.manifest.image
    cost = detector.layout(image.shape, state, focal_px).pixels / (spec.width * spec.height)
    return replace(found, xyxy=found.xyxy / enlarge), cost


def score_mosaics(bench):
    mosaics = mosaics_of(bench.records)
    bench.frames("one by one, light unknown", ["light=unknown"])
    bench.mosaics(f"{len(mosaics)} 4K mosaics", mosaics)
    bench.mosaics("  shrunk whole", mosaics, detector=bench.load("whole"))
    bench.mosaics("  enlarged 2x", mosaics, 2)
    fullest = sorted(mosaics, key=lambda mosaic: -len(mosaic.frames))[:4]
    bench.mosaics("the 4 fullest, enlarged 2x", fullest, 2)
    bench.mosaics("  tiled at full resolution", fullest, 2, bench.load("tiles", 1024))


def score_frames(bench):
    bench.frames("one by one")
    bench.frames("  economy", detector=bench.load("economy"))
    for change in ("none", "altitude=15", "altitude=500", "pitch=flipped"):
        bench.frames(f"  told {change}", [change])
    bench.frames("  told a focal length 3x too long", focal_px=FOCAL_PX * 3)
    bench.frames("  told a focal length 3x too short", focal_px=FOCAL_PX / 3)
    bench.frames("enlarged 2x", focal_px=FOCAL_PX * 2, enlarge=2)
    bench.frames("a third of them, told none", ["none"], None, 2, every=3)
    bench.frames(
        "  told a focal length 3x too short", focal_px=FOCAL_PX * 2 / 3, enlarge=2, every=3
    )


def time_all(bench):
    whole = bench.load("whole")
    mosaics = mosaics_of(bench.records)[:TIMED_MOSAICS]
    for label, enlarge, rival in (
        ("4K mosaics", 1, {"whole": whole, "default": bench.default}),
        ("enlarged 2x", 2, {"default": bench.default, "full": bench.load("tiles", 1024)}),
    ):
        inputs = (
            (enlarged(each.image(bench.images), enlarge), each.state, FOCAL_PX * enlarge)
            for each in mosaics
        )
        bench.race(label, inputs, rival)
    some, low, high = bench.images[:60], FlightState(35, 60), FlightState(100, 60)
    inputs = ((cv2.resize(image, (1920, 1080)), high, None) for image in some)
    bench.race("1080p, no focal length", inputs, {"whole": whole, "default": bench.default})
    inputs = ((image, low, FOCAL_PX) for image in some)
    bench.race("35 m", inputs, {"economy": bench.load("economy"), "default": bench.default})


def main():
    parts = {"mosaics": score_mosaics, "frames": score_frames, "speed": time_all}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", nargs="?", type=Path, help="HIT-UAV, imported")
    parser.add_argument("--model", default="thermal")
    parser.add_argument("--threads", type=int)
    parser.add_argument("--only", choices=parts)
    options = parser.parse_args()
    dataset = Dataset.open(options.dataset) if options.dataset else hit_uav()
    bench = Bench(dataset, options.model, options.threads)
    print(f"{options.model} on {bench.default.backend}")
    print(
        " " * 40 + "".join(f"{n:>8}" for n in ("frames", "AP50", "AP", "common", "uncut", "passes"))
    )
    for name, part in parts.items():
        if options.only in (None, name):
            part(bench)


if __name__ == "__main__":
    main()
