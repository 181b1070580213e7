"""Runs what arrives through the detector node's own pipeline, and then judges it."""

import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

from uav_domain_experts.core.errors import ImageError, UavExpertsError
from uav_domain_experts.core.pixels import Image
from uav_domain_experts.inference.detector import Detector
from uav_domain_experts.messages.codecs import encode_image
from uav_domain_experts.messages.images import CameraInfo, ImageMessage, decode_image, is_compressed
from uav_domain_experts.messages.stamps import stamp_ns
from uav_domain_experts.pipeline.doctor import disk, links, state, vision
from uav_domain_experts.pipeline.doctor.evidence import FastDds, Graph, Stream
from uav_domain_experts.pipeline.doctor.settings import DoctorSettings
from uav_domain_experts.pipeline.flight import FlightPipeline, FrameResult
from uav_domain_experts.pipeline.live import LiveDetection, detector_for
from uav_domain_experts.pipeline.status import Level, Status
from uav_domain_experts.telemetry.lens import Lens
from uav_domain_experts.telemetry.timeline import Telemetry, sent_ns

_POLL_S = 0.01


class Examination:
    """Give it messages from one thread, and then ask for the `findings`.

    `true_pitch_deg` is how far down the user says that the camera looks.
    """

    def __init__(self, settings: DoctorSettings, true_pitch_deg: float | None = None) -> None:
        self.settings, self._true_pitch_deg = settings, true_pitch_deg
        self.telemetry = Telemetry(settings)
        self.images = Stream()
        self.streams: defaultdict[str, Stream] = defaultdict(Stream)
        self.frame_times_ms: list[float] = []
        self._lens = Lens(settings)
        self._latest_info: CameraInfo | None = None
        self._latest_image: ImageMessage | None = None
        self._live: LiveDetection | None = None
        self._why_no_model = ""
        try:
            pipeline = FlightPipeline(detector_for(settings), settings, self.telemetry)
        except (UavExpertsError, OSError) as error:
            self._why_no_model = f"The model cannot be loaded: {error}"
        else:
            self._live = LiveDetection(pipeline, self._on_result)

    def on_telemetry(self, topic: str, _type: str, message: Any, arrival_ns: int) -> None:
        self.telemetry.add(topic, message, arrival_ns)
        self.streams[self.telemetry.sources[topic].name].add(sent_ns(message), arrival_ns)

    def on_camera_info(self, _topic: str, _type: str, message: Any, _arrival_ns: int) -> None:
        self._latest_info = message
        self._lens.on_camera_info(message)
        if self._live:
            self._live.pipeline.on_camera_info(message)

    def on_image(self, _topic: str, _type: str, message: Any, arrival_ns: int) -> None:
        self._latest_image = message
        self.images.add(stamp_ns(message.header), arrival_ns)
        if self._live:
            self._live.offer(message, arrival_ns)

    def close(self) -> None:
        if self._live:
            self._live.close()

    def findings(self, graph: Graph, fast_dds: FastDds | None, now_ns: int) -> list[Status]:
        """This closes it. A check is left out where another fault leaves it nothing to judge."""
        self._await_first_result()
        self.close()
        image = None
        with suppress(ImageError):  # The model's check has the cause.
            image = decode_image(self._latest_image) if self._latest_image else None
        return [
            *self._check_camera(graph, fast_dds, now_ns),
            *self._check_autopilot(graph, now_ns),
            *self._check_vision(graph, image),
            disk.check_disk(self.settings, self._recorded_bytes_per_s(image)),
        ]

    def _await_first_result(self) -> None:
        """On a slow computer, no frame may have been taken up yet. Closing would drop it."""
        while self.images and self._live and not self._live.has_answered:
            time.sleep(_POLL_S)

    def _on_result(self, result: FrameResult, _detector: Detector) -> None:
        self.frame_times_ms.append(result.timings.total_ms)

    def _check_camera(
        self, graph: Graph, fast_dds: FastDds | None, now_ns: int
    ) -> Iterator[Status]:
        yield links.check_camera(self.images, graph, now_ns)
        if self.images:
            yield links.check_frames(self.images, graph, fast_dds)
        if fast_dds:
            yield links.check_dds(fast_dds)
        yield links.check_qos(graph)

    def _check_autopilot(self, graph: Graph, now_ns: int) -> Iterator[Status]:
        settings = self.settings
        if settings.autopilot == "none":
            yield Status("telemetry", Level.OK, "off")
            return
        now, origins = self.telemetry.state_at(None, now_ns)
        sources = (origins[name].source for name in ("altitude_m", "pitch_deg") if name in origins)
        used = list(dict.fromkeys(sources))
        link = links.check_telemetry(self.streams, used, graph, settings, now_ns)
        yield link
        if link.level is Level.ERROR:
            return
        if self.images:
            yield links.check_clocks(self.images, self.streams, used, settings)
        yield state.check_pitch(now, origins, settings, self._true_pitch_deg)
        yield state.check_height(now, origins, is_armed=self.telemetry.is_armed)
        yield state.check_position(now)
        yield state.check_light(now, origins)

    def _check_vision(self, graph: Graph, image: Image | None) -> Iterator[Status]:
        camera = None
        if image is not None:
            camera = self._lens.camera(image.shape[1], image.shape[0])
            yield vision.check_calibration(image, camera, self._latest_info)
        if self._live is None:
            yield Status("model", Level.ERROR, self._why_no_model)
            return
        detector = self._live.detector
        health = next(each for each in self._live.statuses() if each.name == "detector")
        yield vision.check_model(detector, health, image, camera)
        yield vision.check_speed(
            detector.backend,
            self.frame_times_ms,
            self.images.rate_hz,
            shared=graph.detector_is_running,
        )

    def _recorded_bytes_per_s(self, image: Image | None) -> float | None:
        if image is None or self._latest_image is None or self.images.rate_hz is None:
            return None
        if is_compressed(self._latest_image):  # A compressed frame is recorded as it is.
            return len(self._latest_image.data) * self.images.rate_hz
        encoded = encode_image(
            image, lossless=self.settings.lossless, jpeg_quality=self.settings.jpeg_quality
        )
        return len(encoded.data) * self.images.rate_hz


def is_ready(findings: Iterable[Status], *, strict: bool = False) -> bool:
    """With `strict`, a warning is enough to ground the drone."""
    return all(each.level < (Level.WARN if strict else Level.ERROR) for each in findings)
