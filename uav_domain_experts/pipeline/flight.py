"""The one path from an image message to its detections, for the live node and for replay."""

import time
from dataclasses import dataclass, replace
from typing import NamedTuple

from uav_domain_experts.core.camera import Camera
from uav_domain_experts.core.detections import Detections
from uav_domain_experts.core.errors import ImageError
from uav_domain_experts.core.flight import FlightState
from uav_domain_experts.core.frame import Frame, Reduction
from uav_domain_experts.core.geometry import Quaternion
from uav_domain_experts.core.pixels import Image, is_flat
from uav_domain_experts.inference.detector import Detector
from uav_domain_experts.inference.layouts import Layout
from uav_domain_experts.inference.preprocess import checked_image
from uav_domain_experts.messages.images import CameraInfo, ImageMessage, decode_image, jpeg_in
from uav_domain_experts.messages.stamps import Header, stamp_ns
from uav_domain_experts.pipeline.routing import Route, Router, RoutingSettings
from uav_domain_experts.pipeline.steering import Steering
from uav_domain_experts.sightings.geolocation import Located
from uav_domain_experts.sightings.settings import SurveySettings
from uav_domain_experts.sightings.survey import Survey, Tracked
from uav_domain_experts.telemetry.lens import Lens, LensSettings
from uav_domain_experts.telemetry.settings import TelemetrySettings
from uav_domain_experts.telemetry.timeline import Telemetry


class PipelineSettings(SurveySettings, RoutingSettings, LensSettings, TelemetrySettings):
    """Every setting between a message and a sighting, as flat fields."""


class Decoded(NamedTuple):
    """A message's pixels, at 1/`factor` of their size."""

    image: Image
    factor: int = 1


@dataclass(frozen=True, slots=True)
class Timings:
    decode_ms: float
    telemetry_ms: float
    detect_ms: float

    @property
    def total_ms(self) -> float:
        return self.decode_ms + self.telemetry_ms + self.detect_ms


@dataclass(frozen=True, slots=True, eq=False)
class FrameResult:
    """`fallback` says why a broader expert answered, if one did.

    `focal_assumed` is true when the lens is unknown and was taken to be the training camera's.
    `header` is the message's own, and `None` for a frame that came from no message.
    `orientation` is the camera's, and `tracked` is filled in by `FlightPipeline.track`.
    """

    frame: Frame
    detections: Detections
    header: Header | None
    timings: Timings
    fallback: str | None
    focal_assumed: bool
    layout: Layout
    orientation: Quaternion | None = None
    arrival_ns: int = 0
    tracked: Tracked | None = None


@dataclass(frozen=True, slots=True, eq=False)
class RoutedFrame:
    """A frame with its layout and expert chosen. Any thread may detect in it."""

    frame: Frame
    header: Header | None
    layout: Layout
    steering: Steering
    route: Route
    detector: Detector
    decode_ms: float
    telemetry_ms: float
    orientation: Quaternion | None
    arrival_ns: int

    def detect(self, twin: Detector | None = None) -> FrameResult:
        """`twin` is another copy of the detector, to run in its place."""
        frame, started = self.frame, time.perf_counter()
        found = (twin or self.detector).detect(
            frame.image,
            frame.state,
            focal_px=frame.focal_px,
            expert=self.route.expert,
            layout=self.layout,
        )
        timings = Timings(self.decode_ms, self.telemetry_ms, 1000 * (time.perf_counter() - started))
        self.steering.timed(self.layout, timings.detect_ms)
        return FrameResult(
            *(frame, found, self.header, timings, self.route.fallback),
            focal_assumed=frame.camera is None,
            layout=self.layout,
            orientation=self.orientation,
            arrival_ns=self.arrival_ns,
        )


class FlightPipeline:
    """Frames come one at a time. Telemetry, CameraInfo and a new `detector` may come at any time.

    To read a bag, give a `telemetry` made for that bag's topics.
    """

    def __init__(
        self,
        detector: Detector,
        settings: PipelineSettings | None = None,
        telemetry: Telemetry | None = None,
    ) -> None:
        self.detector = detector
        self.settings = settings or PipelineSettings()
        self.telemetry = telemetry or Telemetry(self.settings)
        self.survey = Survey(self.settings)
        self._lens = Lens(self.settings)
        self._jpeg_factor = 1
        self._router = Router(detector.experts, self.settings)
        self._steering = Steering(detector.scaler, self.settings)

    def on_camera_info(self, message: CameraInfo) -> None:
        self._lens.on_camera_info(message)

    def decode_ahead(self, message: ImageMessage) -> Decoded:
        """For `process`, while it is busy. A JPEG is taken to need the pixels that the last did."""
        jpeg, factor = jpeg_in(message), self._jpeg_factor
        return Decoded(jpeg.decode(factor), factor) if jpeg else Decoded(decode_image(message))

    def process(
        self, message: ImageMessage, arrival_ns: int, ahead: Decoded | None = None
    ) -> FrameResult:
        """Raises `ImageError` for a frame that cannot be judged. It never waits for telemetry."""
        return self.route(message, arrival_ns, ahead).detect()

    def route(
        self, message: ImageMessage, arrival_ns: int, ahead: Decoded | None = None
    ) -> RoutedFrame:
        """The half of `process` that depends on what came before."""
        started, detector = time.perf_counter(), self.detector  # Another thread may swap it.
        stamp = stamp_ns(message.header)
        state, provenance = self.telemetry.state_at(stamp, arrival_ns)
        pointing = self.telemetry.pointing_at(stamp, arrival_ns)
        orientation = pointing.orientation if pointing else None
        if jpeg := jpeg_in(message):
            camera = self._lens.camera(jpeg.width, jpeg.height)
            layout = self._steer(detector, (jpeg.height, jpeg.width), state, camera)
            factor = self._jpeg_factor = _most_reduction(detector, layout)
            decoding = time.perf_counter()
            image = ahead.image if ahead and ahead.factor == factor else jpeg.decode(factor)
            decode_s = time.perf_counter() - decoding
            reduction = Reduction(factor, jpeg.decode) if factor > 1 else None
        else:
            decoding = time.perf_counter()
            image, reduction = ahead.image if ahead else decode_image(message), None
            decode_s = time.perf_counter() - decoding
            camera = self._lens.camera(image.shape[1], image.shape[0])
            layout = self._steer(detector, image.shape, state, camera)
        frame = Frame(image, stamp, state, camera, provenance, reduction)
        route = self._choose_expert(detector, frame, layout)
        spent_ms = 1000 * decode_s, 1000 * (time.perf_counter() - started - decode_s)
        return RoutedFrame(
            *(frame, message.header, layout, self._steering, route, detector),
            *(*spent_ms, orientation, arrival_ns),
        )

    def process_frame(self, frame: Frame) -> FrameResult:
        """For a frame that already has its state: from a video, a photo or a dataset."""
        return self.route_frame(frame).detect()

    def route_frame(self, frame: Frame, arrival_ns: int = 0) -> RoutedFrame:
        """The half of `process_frame` that depends on what came before."""
        started, detector = time.perf_counter(), self.detector
        height, width = checked_image(frame.image).shape[:2]
        camera = self._lens.camera(width, height, frame.camera)
        frame = replace(frame, camera=camera)
        layout = self._steer(detector, (height, width), frame.state, camera)
        route = self._choose_expert(detector, frame, layout)
        spent_ms = 1000 * (time.perf_counter() - started)
        return RoutedFrame(
            frame, None, layout, self._steering, route, detector, 0.0, spent_ms, None, arrival_ns
        )

    def track(self, result: FrameResult) -> FrameResult:
        """Give the detections their ids. Results must come in order, each followed by `locate`."""
        found, arrival_ns = result.detections, result.arrival_ns
        tracked = self.survey.track(result.frame, found, result.orientation, arrival_ns)
        return replace(result, tracked=tracked)

    def locate(self, result: FrameResult) -> Located:
        """Put a tracked result on the survey's chart. Its detections need not wait for this."""
        assert result.tracked, "a result is tracked before it is located"
        return self.survey.record(result.tracked, self.detector.class_names)

    def _steer(
        self, detector: Detector, shape: tuple[int, ...], state: FlightState, camera: Camera | None
    ) -> Layout:
        if self._router.experts is not detector.experts:
            self._router = Router(detector.experts, self.settings)
            self._steering = Steering(detector.scaler, self.settings)
        return self._steering.layout(shape, state, camera.focal_px if camera else None)

    def _choose_expert(self, detector: Detector, frame: Frame, layout: Layout) -> Route:
        if is_flat(frame.image):
            raise ImageError(
                "the frame is one flat level, as when a thermal camera's shutter closes"
            )
        return self._router.route(
            frame.state, lambda state: detector.scaler.view(layout, state, frame.focal_px)
        )


def _most_reduction(detector: Detector, layout: Layout) -> int:
    """A JPEG's own scaling is close to halving. A model that resamples otherwise gets its way."""
    return layout.reductions[-1] if detector.bundle.manifest.image.resampling == "halving" else 1
