"""How long a dataset of 100,000 frames takes to write, open, count and split.

Each frame has a whole flight state with its provenance, a camera and eight boxes, but no image.
"""

import resource
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import fields
from pathlib import Path

import numpy as np

from uav_domain_experts.core.camera import Camera
from uav_domain_experts.core.flight import FlightState, Provenance
from uav_domain_experts.datasets.splitting import choose_splits
from uav_domain_experts.datasets.stats import dataset_stats
from uav_domain_experts.datasets.store import Dataset, DatasetWriter, Labels, Record

COUNT = 100_000


@contextmanager
def timed(name: str) -> Iterator[None]:
    start = time.perf_counter()
    yield
    print(f"{name:8}{time.perf_counter() - start:6.2f} s")


def records() -> Iterator[Record]:
    random = np.random.default_rng(0)
    provenance = {
        field.name: Provenance("global_position/global", 0.02) for field in fields(FlightState)
    }
    camera = Camera.centred(640, 512, 2050.0)
    corners = random.integers(0, 500, (8, 2))
    labels = Labels.of(np.hstack([corners, corners + 12]), random.integers(0, 2, 8))
    for number, (altitude, pitch, *rest) in enumerate(random.uniform(0, 90, (COUNT, 9)).tolist()):
        state = FlightState(altitude, pitch, number % 3 == 0, "home", *rest, 2 * 10**18 + number)
        yield Record(
            flight=f"flight-{number // 500}",
            stamp_ns=number,
            state=state,
            provenance=provenance,
            camera=camera,
            labels=labels,
        )


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch, "dataset")
        with timed("write"), DatasetWriter(root, ["person", "car"]) as writer:
            for record in records():
                writer.add(record)
        with timed("open"):
            dataset = Dataset.open(root)
        with timed("stats"):
            dataset_stats(dataset)
        with timed("split"):
            choose_splits(dataset.records)
    print(
        f"{COUNT:,} frames, {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10} MB at most"
    )


if __name__ == "__main__":
    main()
