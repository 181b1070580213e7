"""The detector node in another process: from publishing a frame to receiving its detections.

Frames are the simulator's, with about as many objects as a real street has. Meanwhile telemetry
arrives at the rates of PX4's onboard link.
"""

import argparse
import itertools
import os
import re
import threading
import time
from pathlib import Path

import cv2
import numpy as np

from uav_domain_experts.core.pixels import to_bgr
from uav_domain_experts.messages.images import RAW_IMAGE
from uav_domain_experts.messages.serialise import DETECTIONS, serialise_image
from uav_domain_experts.ros.local import Peer
from uav_domain_experts.sources.mavros_messages import telemetry_messages
from uav_domain_experts.sources.simulator import Mission

CAMERA_HZ = 30
TICK_HZ = 100
TELEMETRY_HZ = {"imu/data": 100, "global": 50, "velocity_local": 33, "altitude": 10, "status": 10}


def send_telemetry(messages, publishers, stop):
    rates = [
        next((hz for name, hz in TELEMETRY_HZ.items() if message.topic.endswith(name)), 1)
        for message in messages
    ]
    for tick in itertools.count():
        if stop.wait(1 / TICK_HZ):
            return
        for message, publisher, rate_hz in zip(messages, publishers, rates, strict=True):
            if tick % (TICK_HZ // rate_hz) == 0:
                publisher.publish(message.data)


def latencies_ms(peer, camera, detections, frames, count):
    spent, boxes = [], []
    for frame in itertools.islice(itertools.cycle(frames), count):
        started = time.perf_counter()
        camera.publish(frame)
        peer.wait_for(lambda: detections, "detections")
        spent.append(1000 * (time.perf_counter() - started))
        boxes.append(len(detections.pop().detections))
        time.sleep(max(0, started + 1 / CAMERA_HZ - time.perf_counter()))
    return spent, boxes


def frames_per_second(peer, camera, detections, frames, flood_hz):
    """Over three seconds, with a camera that is faster than the node."""
    started = time.perf_counter()
    for index in range(3 * flood_hz):
        camera.publish(frames[index % len(frames)])
        peer.wait(lambda: False, started + (index + 1) / flood_hz - time.perf_counter())
    return len(detections) / (time.perf_counter() - started)


def measure(name, images, state, flood_hz, options):
    frames = [serialise_image(0, "camera", image) for image in images]
    messages = [] if options.no_telemetry else telemetry_messages(state, 0)
    with Peer() as peer:
        node = peer.start("detector_node", {"model": options.model, "backend": options.backend})
        detections = peer.listen("detections", DETECTIONS)
        publishers = [peer.publisher(each.topic.lstrip("/"), each.type) for each in messages]
        camera = peer.publisher("image", RAW_IMAGE, 1)
        peer.wait_for(camera.get_subscription_count, "the node")
        peer.call("detector_node/get_state", "lifecycle_msgs/srv/GetState")
        stop = threading.Event()
        autopilot = threading.Thread(target=send_telemetry, args=(messages, publishers, stop))
        autopilot.start()
        try:
            latencies_ms(peer, camera, detections, frames, 20)
            spent, boxes = latencies_ms(peer, camera, detections, frames, options.frames)
            rate = frames_per_second(peer, camera, detections, frames, flood_hz)
        finally:
            stop.set()
            autopilot.join()
        status = Path(f"/proc/{node.process.pid}/status").read_text()
    peak_mib = int(re.search(r"VmHWM:\s*(\d+)", status)[1]) / 1024
    p50, p99 = np.percentile(spent, [50, 99])
    print(f"{name:16}{np.mean(boxes):7.1f}{p50:9.1f}{p99:9.1f}{rate:10.0f}{peak_mib:10.0f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="thermal")
    parser.add_argument("--backend", default="auto")
    parser.add_argument("--frames", type=int, default=300)
    parser.add_argument("--no-telemetry", action="store_true")
    options = parser.parse_args()

    mission = Mission(rate_hz=1)
    small = [mission.image(index) for index in range(len(mission))]
    large = [to_bgr(cv2.resize(image, (1920, 1080))) for image in small[::3]]
    print(f"{options.model}, {len(os.sched_getaffinity(0))} cores, a camera at {CAMERA_HZ} Hz")
    print(f"{'frames':16}{'boxes':>7}{'p50 ms':>9}{'p99 ms':>9}{'most fps':>10}{'peak MiB':>10}")
    measure("640x512 mono8", small, mission.state(10), 250, options)
    measure("1920x1080 bgr8", large, mission.state(10), 100, options)


if __name__ == "__main__":
    main()
