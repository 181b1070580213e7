"""HIT-UAV's validation frames, sent with MAVROS messages to the node in another process.

Each row is scored beside the Python API given the same telemetry, true or false. Hysteresis is
off, since these frames do not follow one another.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

from uav_domain_experts import Detector
from uav_domain_experts.datasets.store import Dataset, is_dataset
from uav_domain_experts.evaluation.falsify import parse_falsehood
from uav_domain_experts.evaluation.metrics import score
from uav_domain_experts.evaluation.runs import SCORING_THRESHOLD
from uav_domain_experts.ros.local import Peer
from uav_domain_experts.ros.lockstep import Lockstep
from uav_domain_experts.sources import mavros_messages

HIT_UAV = Path(__file__).resolve().parents[2] / "shared" / "data" / "hit-uav"
PERIOD_NS = 100_000_000
CASES = (
    ("true", "px4"),
    ("true", "ardupilot"),
    ("none", None),
    ("altitude=15", "px4"),
    ("altitude=500", "px4"),
    ("pitch=flipped", "px4"),
)


def flight(images, states, firmware):
    for index, (image, state) in enumerate(zip(images, states, strict=True), 1):
        if firmware:
            sunlit = mavros_messages.with_stand_in_sun(state)
            yield from mavros_messages.telemetry_messages(sunlit, index * PERIOD_NS, firmware)
        yield from mavros_messages.camera_messages(image, None, index * PERIOD_NS)


def through_node(model, messages):
    parameters = {"model": model, "threshold": SCORING_THRESHOLD, "hysteresis": False}
    parameters["threads"] = 1  # Two threads that wait for each other crawl on a busy machine.
    with Peer() as peer:
        node = Lockstep(peer, {each.topic: each.type for each in messages}, parameters)
        return [answer.detections for answer in node.fly(messages)]


def compare(dataset, model):
    records = dataset.in_split("val")
    images = [dataset.read_image(record) for record in records]
    detector = Detector.load(model, threshold=SCORING_THRESHOLD, threads=1)
    assert tuple(detector.class_names) == tuple(dataset.class_names)
    print(f"{model}, {len(records)} frames, AP50 / AP")
    print(f"{'telemetry':26}{'node':>16}{'API':>16}{'same expert':>13}")
    for telemetry, firmware in CASES:
        states = [record.state for record in records]
        if telemetry != "true":
            states = list(map(parse_falsehood(telemetry), states))
        by_node = through_node(model, list(flight(images, states, firmware)))
        by_api = list(map(detector.detect, images, states))
        same = sum(a.expert == b.expert for a, b in zip(by_node, by_api, strict=True))
        scores = [score(records, found, dataset.class_names) for found in (by_node, by_api)]
        cells = "".join(f"{each.ap50:8.2f} /{each.ap:6.2f}" for each in scores)
        label = f"{telemetry}, {firmware}" if firmware else telemetry
        print(f"{label:26}{cells}{same:13}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", nargs="?", type=Path, default=HIT_UAV, help="imported or not")
    parser.add_argument("--model", default="thermal")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        path = options.source
        if not is_dataset(path):
            path = Path(scratch, "hit-uav")
            command = ["-m", "uav_domain_experts", "dataset", "import", options.source, path]
            subprocess.run([sys.executable, *command], check=True, stdout=subprocess.DEVNULL)
        compare(Dataset.open(path), options.model)


if __name__ == "__main__":
    main()
