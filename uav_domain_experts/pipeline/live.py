"""The flight pipeline on a thread of its own, so that inference never holds up telemetry."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from typing import Literal

from pydantic import Field

from uav_domain_experts.inference.bundle import DEFAULT_MODEL
from uav_domain_experts.inference.detector import Detector
from uav_domain_experts.inference.scaling import ScalingSettings
from uav_domain_experts.messages.images import ImageMessage, is_compressed
from uav_domain_experts.pipeline.charting import ChartSettings
from uav_domain_experts.pipeline.flight import (
    Decoded,
    FlightPipeline,
    FrameResult,
    PipelineSettings,
)
from uav_domain_experts.pipeline.health import Health
from uav_domain_experts.pipeline.newest import Newest
from uav_domain_experts.pipeline.status import Status
from uav_domain_experts.pipeline.stream import StreamWatch
from uav_domain_experts.sightings.geolocation import Located

_PATIENCE_AT_CLOSE_S = 0.5
_KEEPING_UP_S, _RIGHT_OF_WAY_S = 0.002, 0.02


class LiveSettings(ScalingSettings, ChartSettings, PipelineSettings):
    """The detector node's parameters."""

    model: str = Field(
        default=DEFAULT_MODEL, description="A shipped bundle's name, or a bundle's folder."
    )
    threshold: float | None = Field(
        default=None,
        ge=0.0,
        le=1.0,
        description="The lowest score to report. Unset, it is the model's own.",
    )
    backend: str = Field(
        default="auto",
        description="auto (the fastest one installed), openvino, onnxruntime, tensorrt or torch.",
    )
    precision: Literal["auto", "float32", "float16", "int8"] = Field(
        default="auto", description="auto (the backend's choice), float32, float16 or int8."
    )
    threads: int = Field(
        default=0, ge=0, le=256, description="Inference threads. 0 takes the cores, up to four."
    )
    black_hot: bool = Field(default=False, description="The camera shows warm things dark.")
    use_class_names: bool = Field(
        default=False, description="Put the class's name in class_id, in place of its number."
    )
    autostart: bool = Field(default=True, description="Configure and activate at the start.")


NEED_LOADING = ("model", "backend", "precision", "threads", *ScalingSettings.model_fields)
CHANGEABLE_IN_FLIGHT = (*NEED_LOADING, "threshold", "black_hot", "use_class_names", "look_at_id")


def detector_for(settings: LiveSettings, running: Detector | None = None) -> Detector:
    """Load the model, or adjust the `running` one. Raises `ModelError` or `SettingError`."""
    if running is None:
        running = Detector.load(
            settings.model,
            backend=settings.backend,
            precision=settings.precision,
            threads=settings.threads or None,
            scaling=settings.scaling,
            max_tiles=settings.max_tiles,
            budget_ms=settings.budget_ms,
        )
    own = running.bundle.manifest.threshold
    running.threshold = own if settings.threshold is None else settings.threshold
    running.black_hot = settings.black_hot
    return running


@dataclass(frozen=True, slots=True)
class _Arrival:
    message: ImageMessage
    arrival_ns: int
    received_at: float
    decoded: Decoded | None = None


class LiveDetection:
    """Runs the newest frame offered. `publish` gets each result, and the detector that gave it.

    Only then are its detections located, for `on_located`. Behind a camera that is too fast, a
    second thread decodes the next compressed frame meanwhile.
    """

    def __init__(
        self,
        pipeline: FlightPipeline,
        publish: Callable[[FrameResult, Detector], None],
        on_located: Callable[[FrameResult, Located], None] = lambda result, located: None,
    ) -> None:
        self.pipeline = pipeline
        self.detector = pipeline.detector
        """May be replaced at any time. The next frame uses it."""
        self._publish, self._on_located = publish, on_located
        self._health = Health()
        self._stream = StreamWatch()
        self._frames, self._undecoded = Newest[_Arrival](), Newest[_Arrival]()
        self._frame_s = 0.0
        self._handing_on, self._closed = threading.Lock(), False
        self._thread = threading.Thread(target=self._work, name="inference", daemon=True)
        self._decoder = threading.Thread(target=self._decode_ahead, name="decoding", daemon=True)
        self._thread.start()
        self._decoder.start()

    def offer(self, message: ImageMessage, arrival_ns: int) -> None:
        """While the detector keeps up with the camera, this waits for the frame, up to 20 ms.

        Whatever the caller did meanwhile would take a core, or Python's lock, from the frame.
        """
        keeping_up = min(self._frames.idle_s, self._undecoded.idle_s) > _KEEPING_UP_S
        slot = self._undecoded if is_compressed(message) and not keeping_up else self._frames
        if slot.put(_Arrival(message, arrival_ns, time.perf_counter())):
            self._health.dropped()
        if keeping_up:
            self._frames.wait_until_idle(_RIGHT_OF_WAY_S)
        self._stream.see(message, arrival_ns)

    @property
    def has_answered(self) -> bool:
        """Whether any frame has been processed or skipped yet, or the first has hung."""
        return self._health.finished > 0 or self._health.is_stalled

    def statuses(self) -> list[Status]:
        return [
            self._health.detector_status(self.detector.bundle.manifest.name, self.detector.backend),
            self._health.routing_status(expects_telemetry=bool(self.pipeline.telemetry.topics)),
            self._stream.status(),
        ]

    @property
    def summary(self) -> str:
        """Once closed, this counts every frame that was offered."""
        return self._health.summary

    def close(self) -> None:
        """Nothing is published afterwards.

        The frame in hand gets a moment to finish. A slow or hung backend is left behind.
        """
        for slot in (self._undecoded, self._frames):
            if slot.close():
                self._health.dropped()
        for thread in (self._decoder, self._thread):
            thread.join(_PATIENCE_AT_CLOSE_S)
        with self._handing_on:
            self._closed = True
            self._health.give_up()

    def _decode_ahead(self) -> None:
        """Each frame is to be ready as the one before ends. Any earlier, it would grow stale."""
        for frame in self._undecoded:
            started, decoded = time.perf_counter(), None
            with suppress(Exception):  # Processing will fail in the same way, and report it.
                decoded = self.pipeline.decode_ahead(frame.message)
            decode_s = time.perf_counter() - started
            if self._frames.put(replace(frame, decoded=decoded)):
                self._health.dropped()
            self._frames.wait_until_taken()
            self._frames.wait_until_idle(self._frame_s - decode_s)

    def _work(self) -> None:
        for frame in self._frames:
            self._health.begin()
            started = time.perf_counter()
            try:
                self._process(frame)
            except Exception as error:  # Whatever one frame does, the next gets its turn.
                self._health.skipped(error)
            self._frame_s = time.perf_counter() - started

    def _process(self, frame: _Arrival) -> None:
        detector = self.pipeline.detector = self.detector
        result = self.pipeline.process(frame.message, frame.arrival_ns, frame.decoded)
        with self._handing_on:
            if not self._closed:
                self._hand_on(result, detector, frame)

    def _hand_on(self, result: FrameResult, detector: Detector, frame: _Arrival) -> None:
        with self._mapping():
            result = self.pipeline.track(result)
        self._publish(result, detector)
        latency_ms = 1000 * (time.perf_counter() - frame.received_at)
        self._health.processed(result, latency_ms)
        if result.tracked:
            with self._mapping():
                self._on_located(result, self.pipeline.locate(result))

    @contextmanager
    def _mapping(self) -> Iterator[None]:
        """A frame's boxes matter more than their ids and places."""
        try:
            yield
        except Exception as error:
            self._health.unmapped(error)
