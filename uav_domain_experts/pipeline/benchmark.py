"""Timing the flight pipeline on this machine, stage by stage, on simulated frames."""

import itertools
import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

import cv2
import numpy as np

from uav_domain_experts.core.camera import Camera
from uav_domain_experts.core.errors import SettingError
from uav_domain_experts.core.pixels import Image, to_bgr
from uav_domain_experts.core.progress import Progress, quietly
from uav_domain_experts.inference.detector import Detector
from uav_domain_experts.messages.codecs import EncodedImage, check_size, encode_image
from uav_domain_experts.messages.deserialise import deserialise
from uav_domain_experts.messages.stamps import NS_PER_S
from uav_domain_experts.pipeline import outgoing
from uav_domain_experts.pipeline.flight import FlightPipeline
from uav_domain_experts.sources.mavros_messages import camera_messages, telemetry_messages
from uav_domain_experts.sources.simulator import Mission

Encoding = Literal["mono8", "mono16", "bgr8", "jpeg"]

STAGES = ("decode", "route", "prepare", "network", "boxes", "track", "serialise", "map")
"""In order. A frame's detections are published before the last."""

_CAMERA_HZ = 30
_FIRST_FRAME, _DIFFERENT_FRAMES, _WARM_UP_FRAMES = 300, 4, 3
_LEAST_SIDE_PX = 32
_JPEG_QUALITY = 80
_COUNTS_PER_LEVEL = 16


@dataclass(frozen=True, slots=True)
class Spread:
    p50_ms: float
    p99_ms: float

    @classmethod
    def of(cls, seconds: Any) -> "Spread":
        return cls(*(round(1000 * float(each), 3) for each in np.percentile(seconds, [50, 99])))


@dataclass(frozen=True, slots=True)
class Speed:
    """`latency` is from a message to its serialised detections. `fps` takes in every stage."""

    width: int
    height: int
    encoding: Encoding
    frames: int
    tiles: int
    boxes: float
    stages: dict[str, Spread]
    latency: Spread
    fps: float


def time_pipeline(
    detector: Detector,
    size: tuple[int, int],
    encoding: Encoding = "mono8",
    *,
    frames: int = 100,
    rate_hz: float = 0.0,
    progress: Progress = quietly,
) -> Speed:
    """The frames run back to back, or at most at `rate_hz`, which lets the caches go cold."""
    if frames < 1 or not rate_hz >= 0:
        raise SettingError("a benchmark needs one frame or more, and a rate of 0 or more")
    if min(size) < _LEAST_SIDE_PX:
        raise SettingError(
            f"{size[0]}x{size[1]} is too small to time: each side needs {_LEAST_SIDE_PX} pixels"
        )
    check_size(*size)
    pipeline = FlightPipeline(detector)
    flight = _flight(pipeline, size, encoding)
    rows, boxes, tiles = [], [], 0
    for index in progress(range(-_WARM_UP_FRAMES, frames), f"Timing {size[0]}x{size[1]}"):
        message, arrival_ns = next(flight)
        started = time.perf_counter()
        seconds, count, tiles = _time_frame(pipeline, message, arrival_ns)
        if index >= 0:
            rows.append(seconds)
            boxes.append(count)
        if rate_hz:
            time.sleep(max(started + 1 / rate_hz - time.perf_counter(), 0))
    table = np.array(rows)
    return Speed(
        *(*size, encoding, frames, tiles),
        boxes=round(float(np.mean(boxes)), 1),
        stages=dict(zip(STAGES, map(Spread.of, table.T), strict=True)),
        latency=Spread.of(table[:, :-1].sum(axis=1)),
        fps=round(frames / float(table.sum()), 1),
    )


def _time_frame(
    pipeline: FlightPipeline, message: Any, arrival_ns: int
) -> tuple[list[float], int, int]:
    """The seconds of each of `STAGES`, and the counts of boxes and of tiles."""
    detector, before = pipeline.detector, pipeline.detector.spent
    result = pipeline.process(message, arrival_ns)
    marks = [time.perf_counter()]
    result = pipeline.track(result)
    marks.append(time.perf_counter())
    outgoing.detections_message(result, detector.class_names, use_class_names=False)
    marks.append(time.perf_counter())
    pipeline.locate(result)
    marks.append(time.perf_counter())
    timings, inside_s = result.timings, np.subtract(detector.spent, before).tolist()
    seconds = [timings.decode_ms / 1000, timings.telemetry_ms / 1000]
    seconds += [timings.detect_ms / 1000 - sum(inside_s), *inside_s, *np.diff(marks).tolist()]
    return seconds, len(result.detections), result.layout.tiles


def _flight(
    pipeline: FlightPipeline, size: tuple[int, int], encoding: Encoding
) -> Iterator[tuple[Any, int]]:
    """Image messages without end, each after its telemetry has gone to the pipeline.

    The drone flies to and fro over a few frames. Its lens keeps its field of view at every size.
    """
    mission = Mission(rate_hz=_CAMERA_HZ)
    camera = Camera.centred(*size, mission.camera.focal_px * size[0] / mission.camera.width)
    indices = range(_FIRST_FRAME, _FIRST_FRAME + _DIFFERENT_FRAMES)
    shots = [(mission.state(i), _as_sent(mission.image(i), size, encoding)) for i in indices]
    for count, (state, image) in enumerate(itertools.cycle(shots + shots[-2:0:-1])):
        stamp_ns = mission.start_ns + count * NS_PER_S // _CAMERA_HZ
        for sample in telemetry_messages(state, stamp_ns):
            pipeline.telemetry.add(sample.topic, deserialise(sample.data, sample.type), stamp_ns)
        calibration, picture = (
            deserialise(each.data, each.type) for each in camera_messages(image, camera, stamp_ns)
        )
        pipeline.on_camera_info(calibration)
        yield picture, stamp_ns


def _as_sent(image: Image, size: tuple[int, int], encoding: Encoding) -> Image | EncodedImage:
    zoom = np.eye(2, 3) * size[0] / image.shape[1]
    grey = cv2.warpAffine(image, zoom, size, borderMode=cv2.BORDER_REFLECT)
    if encoding == "mono16":
        return grey.astype(np.uint16) * _COUNTS_PER_LEVEL
    if encoding == "jpeg":
        return encode_image(to_bgr(grey), jpeg_quality=_JPEG_QUALITY)
    return grey if encoding == "mono8" else to_bgr(grey)
