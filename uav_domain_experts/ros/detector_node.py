"""The detector: a lifecycle node that takes a camera and MAVROS in, and sends detections out."""

from collections.abc import Sequence
from contextlib import ExitStack, closing
from typing import Any

from rcl_interfaces.msg import SetParametersResult
from rclpy.lifecycle import LifecycleState, TransitionCallbackReturn
from rclpy.parameter import Parameter

from uav_domain_experts.core.errors import UavExpertsError
from uav_domain_experts.inference.detector import Detector
from uav_domain_experts.pipeline.charting import Charting
from uav_domain_experts.pipeline.flight import FlightPipeline, FrameResult
from uav_domain_experts.pipeline.live import (
    CHANGEABLE_IN_FLIGHT,
    NEED_LOADING,
    LiveDetection,
    LiveSettings,
    detector_for,
)
from uav_domain_experts.pipeline.outgoing import class_labels
from uav_domain_experts.pipeline.status import Level, Status
from uav_domain_experts.ros import memory, parameters, process
from uav_domain_experts.ros.autopilot import TelemetryInputs
from uav_domain_experts.ros.camera import CameraInputs
from uav_domain_experts.ros.diagnostics import Diagnostics
from uav_domain_experts.ros.lifecycle import ManagedNode
from uav_domain_experts.ros.results import ResultPublishers
from uav_domain_experts.ros.sightings import SightingPublishers
from uav_domain_experts.ros.uplink import GimbalPointing, StatusTexts
from uav_domain_experts.sightings.geolocation import Located
from uav_domain_experts.sightings.survey import Chart

_QUEUED_FRAMES = 2


class _Flight:
    """What exists while the node is active."""

    def __init__(self, node: "DetectorNode", detector: Detector) -> None:
        settings = node.settings
        pipeline = FlightPipeline(detector, settings)

        def on_telemetry(topic: str, _type: str, message: Any, arrival_ns: int) -> None:
            pipeline.telemetry.add(topic, message, arrival_ns)

        def on_image(_topic: str, _type: str, message: Any, arrival_ns: int) -> None:
            self.detection.offer(message, arrival_ns)

        def on_camera_info(_topic: str, _type: str, message: Any, _arrival_ns: int) -> None:
            pipeline.on_camera_info(message)

        def labels() -> Sequence[str]:
            as_names = node.settings.use_class_names
            return class_labels(pipeline.detector.class_names, use_class_names=as_names)

        def on_located(result: FrameResult, located: Located) -> None:
            node.sightings.publish_positions(result, located, labels())

        def show(chart: Chart) -> None:
            node.sightings.show(chart, pipeline.detector.class_names, labels())

        # rclpy serves subscriptions in the order made, so a frame comes after its telemetry.
        with ExitStack() as stack:
            label = node.get_namespace().strip("/").replace("/", "-")
            self._charting = stack.enter_context(
                closing(Charting(pipeline.survey, settings, show, label))
            )
            self.detection = stack.enter_context(
                closing(LiveDetection(pipeline, node.publish, on_located))
            )
            self._telemetry = stack.enter_context(
                closing(TelemetryInputs(node, pipeline.telemetry, on_telemetry))
            )
            self._camera = stack.enter_context(
                closing(CameraInputs(node, on_image, on_camera_info, depth=_QUEUED_FRAMES))
            )
            if settings.send_status_text:
                stack.callback(StatusTexts(node, settings, pipeline).close)
            if settings.allow_gimbal_pointing:
                pointing = GimbalPointing(
                    node, settings, pipeline, lambda: node.settings.look_at_id
                )
                stack.callback(pointing.close)
            self.close = stack.pop_all().close

    def statuses(self) -> list[Status]:
        expects_telemetry = bool(self.detection.pipeline.telemetry.topics)
        return [
            self._camera.status(),
            self._telemetry.status(),
            *self.detection.statuses(),
            self._charting.status(expects_telemetry=expects_telemetry),
        ]


class DetectorNode(ManagedNode):
    """Configuring loads the model, and activating subscribes."""

    def __init__(self) -> None:
        super().__init__("detector_node")
        self.settings = parameters.declare(self, LiveSettings, CHANGEABLE_IN_FLIGHT)
        self._detector: Detector | None = None
        self._flight: _Flight | None = None
        self._loading: str | None = None
        self._results = ResultPublishers(self)
        self.sightings = SightingPublishers(self, self.settings.sightings_frame)
        self._diagnostics = Diagnostics(self, self._statuses)
        self.add_on_set_parameters_callback(self._on_parameters)

    def autostart(self) -> None:
        if self.settings.autostart:
            self.start()

    def on_configure(self, state: LifecycleState) -> TransitionCallbackReturn:
        return self.attempt(lambda: self._use(self._load(self.settings)))

    def on_activate(self, state: LifecycleState) -> TransitionCallbackReturn:
        return self.attempt(self._take_off)

    def on_deactivate(self, state: LifecycleState) -> TransitionCallbackReturn:
        return self.attempt(self._land)

    def on_cleanup(self, state: LifecycleState) -> TransitionCallbackReturn:
        self._detector = None
        return self.attempt(self._land)

    on_shutdown = on_error = on_cleanup

    def destroy_node(self) -> None:
        self._land()
        super().destroy_node()

    def publish(self, result: FrameResult, detector: Detector) -> None:
        self._results.publish(result, detector, use_class_names=self.settings.use_class_names)

    def _take_off(self) -> None:
        assert self._detector, "the state machine configures before it activates"
        self._flight = _Flight(self, self._detector)
        self._results.describe(self._detector)

    def _land(self) -> None:
        if self._flight:
            self._flight.close()
            self.get_logger().info(f"Stopped detecting. Frames: {self._flight.detection.summary}")
        self._flight = None

    def _load(self, settings: LiveSettings) -> Detector:
        """A model that is flying goes on meanwhile."""
        self._loading = f"loading the model {settings.model}"
        try:
            return process.in_background(self, lambda: detector_for(settings), self._loading)
        finally:
            self._loading = None
            memory.release_unused()

    def _use(self, detector: Detector) -> None:
        self._detector = detector
        if self._flight:
            self._flight.detection.detector = detector
            self._results.describe(detector)
        self.get_logger().info(
            f"Model {detector.bundle.manifest.name} on {detector.backend} ({detector.device}, "
            f"{detector.precision}), threshold {detector.threshold:g}, "
            f"experts: {', '.join(detector.experts) or 'none'}"
        )

    def _on_parameters(self, changes: list[Parameter]) -> SetParametersResult:
        names = {change.name for change in changes}
        try:
            settings = parameters.updated(self.settings, changes)
            if self._detector and names.intersection(NEED_LOADING):
                self._use(self._load(settings))
            elif self._detector and names.intersection(CHANGEABLE_IN_FLIGHT):
                self._use(detector_for(settings, self._detector))
        except (UavExpertsError, OSError) as error:
            self.get_logger().error(f"Nothing was changed: {error}")
            return SetParametersResult(successful=False, reason=str(error))
        self.settings = settings
        return SetParametersResult(successful=True)

    def _statuses(self) -> list[Status]:
        if self._flight:
            return self._flight.statuses()
        why = self._loading or "the node is not active"
        return [Status("detector", Level.WARN, f"Not detecting: {why}")]


def main() -> None:
    process.run(DetectorNode, DetectorNode.autostart)


if __name__ == "__main__":
    main()
