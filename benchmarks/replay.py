"""Replay's frame rate, against that of the detector alone on the same frames.

Run with `python benchmarks/replay.py`. The detector gets decoded frames from memory. Replay opens
the bag, decodes it with its telemetry, routes, detects, and writes its bag and its JSON.
Neither time includes loading the model.
"""

import statistics
import tempfile
import time
from pathlib import Path

from uav_domain_experts.evaluation.replay import Replay
from uav_domain_experts.evaluation.team import Team
from uav_domain_experts.messages.codecs import encode_image
from uav_domain_experts.pipeline.live import LiveSettings, detector_for
from uav_domain_experts.sources.bag_writer import BagWriter
from uav_domain_experts.sources.bags import Bag
from uav_domain_experts.sources.mavros_messages import camera_messages, telemetry_messages
from uav_domain_experts.sources.simulator import Mission

ROUNDS = 3


def main() -> None:
    mission, settings = Mission(), LiveSettings()
    frames = [simulated.frame for simulated in mission.frames()]
    detector, team = detector_for(settings), Team(settings)

    def alone(_: Path) -> None:
        for frame in frames:
            detector.detect(frame.image, frame.state, focal_px=frame.focal_px)

    def replay(path: Path) -> None:
        with Bag(path) as bag, tempfile.TemporaryDirectory(dir=path.parent) as out:
            Replay(bag, team, settings).fly(out=Path(out))

    with tempfile.TemporaryDirectory() as folder:
        raw, jpeg = Path(folder, "raw"), Path(folder, "jpeg")
        mission.write_bag(raw)
        with BagWriter(jpeg) as bag:
            for index, frame in enumerate(frames):
                stamp_ns = mission.stamp_ns(index)
                camera = camera_messages(encode_image(frame.image), frame.camera, stamp_ns)
                for each in telemetry_messages(frame.state, stamp_ns) + camera:
                    bag.write(each.topic, each.type, each.arrival_ns, each.data)
        races = {
            "detector": (alone, raw),
            "replay, raw": (replay, raw),
            "replay, JPEG": (replay, jpeg),
        }
        rates: dict[str, list[float]] = {name: [] for name in races}
        for _ in range(ROUNDS):
            for name, (work, path) in races.items():
                started = time.perf_counter()
                work(path)
                rates[name].append(len(frames) / (time.perf_counter() - started))

    print(f"{len(frames)} frames of 640x512 on {detector.backend}, median of {ROUNDS} rounds")
    medians = {name: statistics.median(values) for name, values in rates.items()}
    for name, rate in medians.items():
        print(f"{name:13}{rate:7.1f} frames/s {100 * rate / medians['detector']:5.0f} %")


if __name__ == "__main__":
    main()
