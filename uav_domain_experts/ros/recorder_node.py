"""The recorder: a node that turns a camera and MAVROS into a bag and a dataset."""

from collections.abc import Callable

from rcl_interfaces.msg import SetParametersResult
from rclpy.node import Node
from rclpy.parameter import Parameter
from rclpy.qos import QoSProfile
from std_srvs.srv import Trigger

from uav_domain_experts.core.errors import RecordingError, SettingError
from uav_domain_experts.messages.serialise import DETECTIONS
from uav_domain_experts.pipeline.recorder.control import Recorder
from uav_domain_experts.pipeline.recorder.prelabels import LABEL_INFO
from uav_domain_experts.pipeline.recorder.settings import CHANGEABLE_IN_FLIGHT, RecorderSettings
from uav_domain_experts.pipeline.status import Status
from uav_domain_experts.ros import parameters, process
from uav_domain_experts.ros.autopilot import TelemetryInputs
from uav_domain_experts.ros.camera import CameraInputs
from uav_domain_experts.ros.diagnostics import Diagnostics
from uav_domain_experts.ros.entities import LATCHED, interface, now_ns, subscribe

_QUEUED_FRAMES = 30


class RecorderNode(Node):
    """Every subscription is raw, so that the bag gets the bytes that were sent."""

    def __init__(self) -> None:
        super().__init__("recorder_node")
        settings = parameters.declare(self, RecorderSettings, CHANGEABLE_IN_FLIGHT)
        self._recorder = recorder = Recorder(settings, self._announce)
        self._telemetry = TelemetryInputs(self, recorder.telemetry, recorder.offer, raw=True)
        self._camera = CameraInputs(
            self, recorder.offer, recorder.offer, depth=_QUEUED_FRAMES, raw=True
        )
        if settings.prelabels:
            self._listen("label_info", LABEL_INFO, LATCHED)
            self._listen("detections", DETECTIONS, _QUEUED_FRAMES)
        self._serve("~/start", lambda: recorder.start(now_ns(self)))
        self._serve("~/stop", recorder.stop)
        self._diagnostics = Diagnostics(self, self._statuses)
        self.add_on_set_parameters_callback(self._on_parameters)

    def autostart(self) -> None:
        recorder, settings = self._recorder, self._recorder.settings
        if settings.start_on == "launch":
            recorder.start(now_ns(self))
        else:
            self._announce(f"Ready for {settings.folder}: {recorder.statuses()[0].message}")

    def destroy_node(self) -> None:
        self._recorder.close()
        super().destroy_node()

    def _announce(self, text: str) -> None:
        self.get_logger().info(text)

    def _listen(self, topic: str, type_name: str, qos: QoSProfile | int) -> None:
        if interface(type_name) is None:
            raise SettingError(f"prelabels needs {type_name}: install vision_msgs 4.1 or newer")

        def offer(data: bytes) -> None:
            self._recorder.offer(topic, type_name, data, now_ns(self))

        subscribe(self, topic, interface(type_name), offer, qos, raw=True)

    def _serve(self, name: str, action: Callable[[], str]) -> None:
        def answer(_request: Trigger.Request, _response: Trigger.Response) -> Trigger.Response:
            try:
                return Trigger.Response(success=True, message=action())
            except RecordingError as error:
                return Trigger.Response(success=False, message=str(error))

        self.create_service(Trigger, name, answer)

    def _on_parameters(self, changes: list[Parameter]) -> SetParametersResult:
        try:
            self._recorder.settings = parameters.updated(self._recorder.settings, changes)
        except SettingError as error:
            return SetParametersResult(successful=False, reason=str(error))
        return SetParametersResult(successful=True)

    def _statuses(self) -> list[Status]:
        return [self._camera.status(), self._telemetry.status(), *self._recorder.statuses()]


def main() -> None:
    process.run(RecorderNode, RecorderNode.autostart)


if __name__ == "__main__":
    main()
