"""The recorder node in another process: does every 1080p frame reach the bag, and at what cost?

Frames are noisy colour, which compresses about as badly as a real camera's. The drone flies on,
so the dataset takes frames throughout. Telemetry arrives at the rates of PX4's onboard link. The
publisher shares the machine's cores with the node.
"""

import argparse
import itertools
import os
import re
import struct
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np

from uav_domain_experts.datasets.store import Dataset
from uav_domain_experts.messages.codecs import encode_image
from uav_domain_experts.ros.local import Peer
from uav_domain_experts.sources.bags import Bag
from uav_domain_experts.sources.mavros_messages import camera_messages, telemetry_messages
from uav_domain_experts.sources.simulator import Mission

TRIGGER = "std_srvs/srv/Trigger"
TICK_HZ = 150
TELEMETRY_HZ = {"imu/data": 75, "global": 50, "velocity_local": 30, "altitude": 10, "status": 10}


def pictures(mission):
    rng = np.random.default_rng(0)
    for index in range(0, len(mission), len(mission) // 7):
        scene = cv2.resize(mission.image(index), (1920, 1080))
        noise = rng.normal(0, 4, (1080, 1920, 3))
        yield (cv2.applyColorMap(scene, cv2.COLORMAP_SUMMER) + noise).clip(0, 255).astype(np.uint8)


def restamped(data):
    """Every message here begins with its header."""
    stamp = struct.pack("<iI", *divmod(time.time_ns(), 10**9))
    return b"".join((data[:4], stamp, memoryview(data)[12:]))


def rate_hz(topic):
    return next((hz for name, hz in TELEMETRY_HZ.items() if topic.endswith(name)), 1)


def usage(node):
    """The node's resident MiB, its peak, and its CPU seconds."""
    status = Path(f"/proc/{node.process.pid}/status").read_text()
    now, peak = (int(re.search(rf"{key}:\s*(\d+)", status)[1]) / 1024 for key in ("VmRSS", "VmHWM"))
    ticks = Path(f"/proc/{node.process.pid}/stat").read_text().split()[13:15]
    return now, peak, sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK")


def measure(name, images, camera_hz, mission, options):
    frames = itertools.cycle([camera_messages(image, None, 0)[0] for image in images])
    rounds = [telemetry_messages(mission.state(index), 0) for index in range(len(mission))]
    with tempfile.TemporaryDirectory(dir=options.folder) as output, Peer() as peer:
        node = peer.start("recorder_node", {"output": output, "start_on": "service"})
        publishers = {
            message.topic: peer.publisher(message.topic.lstrip("/"), message.type)
            for message in (*rounds[0], next(frames))
        }
        peer.wait_for(lambda: all(p.get_subscription_count() for p in publishers.values()), "it")
        bag = peer.call("recorder_node/start", TRIGGER).message
        sent, ticks = 0, round(options.seconds * TICK_HZ)
        started, (_, _, cpu_before_s) = time.monotonic(), usage(node)
        for tick in range(ticks):
            time.sleep(max(0, started + tick / TICK_HZ - time.monotonic()))
            for message in rounds[tick * len(rounds) // ticks]:
                if tick % (TICK_HZ // rate_hz(message.topic)) == 0:
                    publishers[message.topic].publish(restamped(message.data))
            if tick % (TICK_HZ // camera_hz) == 0:
                frame = next(frames)
                publishers[frame.topic].publish(restamped(frame.data))
                sent += 1
            if tick == ticks // 3:
                early_mib, _, _ = usage(node)
        spent_s, (late_mib, _, cpu_s) = time.monotonic() - started, usage(node)
        time.sleep(0.5)
        peer.call("recorder_node/stop", TRIGGER)
        with Bag(Path(bag)) as recorded:
            kept = sum(topic.count for topic in recorded.topics.values() if "Image" in topic.type)
        bag_mb = sum(file.stat().st_size for file in Path(bag).iterdir()) / 1e6
        print(
            f"{name:12}{sent / spent_s:6.1f}{sent:6}{kept:8}"
            f"{len(Dataset.open(Path(output, 'dataset')).records):9}{bag_mb / spent_s:7.1f}"
            f"{100 * (cpu_s - cpu_before_s) / spent_s:11.0f}"
            f"{early_mib:12.0f}{late_mib:8.0f}{usage(node)[1]:6.0f}"
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=20)
    parser.add_argument("--folder", help="Where to write. By default, the temporary folder.")
    options = parser.parse_args()

    mission = Mission(duration_s=options.seconds, rate_hz=10)
    raw = list(pictures(mission))
    print(f"1920x1080 for {options.seconds:g} s on {len(os.sched_getaffinity(0))} cores")
    print("frames          Hz  sent  in bag  dataset   MB/s  % of core  MiB at 1/3  at end  peak")
    measure("JPEG", [encode_image(image, jpeg_quality=90) for image in raw], 30, mission, options)
    measure("raw bgr8", raw, 10, mission, options)


if __name__ == "__main__":
    main()
