"""A camera, an autopilot and a listener round a node in another process, and a stopwatch.

Latency runs from just before a frame is published until its detections arrive here, as bytes.
Telemetry comes at the rates of PX4's onboard link. This process shares the node's cores.
"""

import itertools
import re
import struct
import subprocess
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from rclpy.node import Node
from scenes import Feed, Scene

from uav_domain_experts.messages.codecs import encode_image
from uav_domain_experts.messages.serialise import DETECTIONS
from uav_domain_experts.ros.entities import interface, subscribe
from uav_domain_experts.ros.local import PATIENCE_S, Peer
from uav_domain_experts.ros.spinning import LeanExecutor
from uav_domain_experts.sources.mavros_messages import camera_messages, telemetry_messages

CAMERA_HZ = 30
_TICK_HZ = 100
_TELEMETRY_HZ = {"imu/data": 100, "global": 50, "altitude": 10, "status": 10}
_WARM_UP_FRAMES = 8
_JPEG_QUALITY = 80
_FASTER, _KEEPING_UP = 1.15, 0.93


@dataclass(frozen=True)
class Figures:
    boxes: float
    p50_ms: float
    p99_ms: float
    fps: float
    peak_mib: float
    first_s: float

    HEADING = f"{'boxes':>7}{'p50 ms':>8}{'p99 ms':>8}{'fps':>7}{'peak MiB':>10}{'first s':>9}"

    def __str__(self) -> str:
        return (
            f"{self.boxes:7.0f}{self.p50_ms:8.1f}{self.p99_ms:8.1f}{self.fps:7.1f}"
            f"{self.peak_mib:10.0f}{self.first_s:9.2f}"
        )


class Rig:
    """`start` launches a node called detector_node in the peer's namespace, with the camera on."""

    def __init__(
        self, peer: Peer, feed: Feed, scene: Scene, start: Callable[[], subprocess.Popen]
    ) -> None:
        self._peer, self._feed = peer, feed
        self._node = Node("rig", namespace=peer.namespace, context=peer.node.context)
        self._executor = LeanExecutor(self._node)
        self._answers: list[tuple[float, int]] = []
        self._publishers, self._ticks = {}, itertools.count()
        subscribe(self._node, "detections", interface(DETECTIONS), self._hear, 10, raw=True)
        self._show(scene)
        self._node.create_timer(1 / _TICK_HZ, self._send_telemetry)
        started = time.perf_counter()
        self._process = start()
        while not self._answers:
            if self._process.poll() is not None or time.perf_counter() > started + PATIENCE_S:
                raise SystemExit(f"no detections came from {self._process.args}")
            self._film(CAMERA_HZ, 1)
        self._first_s = self._answers[0][0] - started

    def close(self) -> None:
        self._settle()
        self._executor.shutdown()
        self._node.destroy_node()

    def measure(self, scene: Scene, threshold: float, frames: int) -> Figures:
        self._set_threshold(threshold)
        self._show(scene)
        self._settle()
        spent_ms = [self._ask() for _ in range(_WARM_UP_FRAMES + frames)][_WARM_UP_FRAMES:]
        boxes = np.mean([count for _, count in self._answers[_WARM_UP_FRAMES:]])
        p50_ms, p99_ms = np.percentile(spent_ms, [50, 99])
        fps = self._most_fps(1000 / p50_ms, max(frames // 2, _WARM_UP_FRAMES))
        status = Path(f"/proc/{self._process.pid}/status").read_text()
        peak_mib = int(re.search(r"VmHWM:\s*(\d+)", status)[1]) / 1024
        return Figures(boxes, p50_ms, p99_ms, fps, peak_mib, self._first_s)

    def _set_threshold(self, threshold: float) -> None:
        kind = "rcl_interfaces/srv/SetParameters"
        value = interface("rcl_interfaces/msg/ParameterValue")(type=3, double_value=threshold)
        change = interface("rcl_interfaces/msg/Parameter")(name="threshold", value=value)
        request = interface(kind).Request(parameters=[change])
        assert self._peer.call("detector_node/set_parameters", kind, request).results[0].successful

    def _show(self, scene: Scene) -> None:
        images = scene.images
        if self._feed.encoding == "jpeg":
            images = [encode_image(image, jpeg_quality=_JPEG_QUALITY) for image in images]
        shots = [camera_messages(image, scene.camera, 0) for image in images]
        self._frames = itertools.cycle([picture for _, picture in shots])
        self._calibration = shots[0][0]
        self._telemetry = telemetry_messages(scene.state, 0)

    def _send(self, topic: str, message) -> None:
        if topic not in self._publishers:
            self._publishers[topic] = self._peer.publisher(topic, message.type, 1)
        self._publishers[topic].publish(message.data)

    def _send_frame(self) -> None:
        self._send("image", next(self._frames))
        self._send("camera_info", self._calibration)

    def _send_telemetry(self) -> None:
        tick = next(self._ticks)
        for message in self._telemetry:
            rates = (hz for name, hz in _TELEMETRY_HZ.items() if message.topic.endswith(name))
            if tick % (_TICK_HZ // next(rates, 1)) == 0:
                self._send(message.topic.lstrip("/"), message)

    def _hear(self, data: bytes) -> None:
        """The count of boxes follows the header, which ends in a string."""
        (name_bytes,) = struct.unpack_from("<I", data, 12)
        (count,) = struct.unpack_from("<I", data, 16 + name_bytes + -name_bytes % 4)
        self._answers.append((time.perf_counter(), count))

    def _listen_until(self, deadline: float, done: Callable[[], object] = lambda: False) -> None:
        while not done() and (left_s := deadline - time.perf_counter()) > 0:
            self._executor.spin_once(left_s)

    def _settle(self) -> None:
        """Until the node has answered every frame that it still holds."""
        while self._answers:
            self._answers.clear()
            self._listen_until(time.perf_counter() + 0.15)

    def _ask(self) -> float:
        """A node slower than the camera gets the next frame only when it has answered."""
        known, started = len(self._answers), time.perf_counter()
        self._send_frame()
        self._listen_until(started + PATIENCE_S, lambda: len(self._answers) > known)
        self._listen_until(started + 1 / CAMERA_HZ)
        return 1000 * (self._answers[known][0] - started)

    def _film(self, camera_hz: float, frames: int) -> None:
        started = time.perf_counter()
        for index in range(1, 1 + frames):
            self._send_frame()
            self._listen_until(max(started + index / camera_hz, time.perf_counter() + 2e-4))

    def _most_fps(self, camera_hz: float, frames: int) -> float:
        """Speed the camera up until the node falls behind. A flood would only waste the cores."""
        rates = []
        while not rates or rates[-1] > _KEEPING_UP * camera_hz:
            camera_hz *= _FASTER
            rates.append(self._rate(camera_hz, frames))
        return max(rates)

    def _rate(self, camera_hz: float, frames: int) -> float:
        self._settle()
        self._film(camera_hz, frames)
        times = [time_s for time_s, _ in self._answers]
        return (len(times) - 1) / (times[-1] - times[0])
