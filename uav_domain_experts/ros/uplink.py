"""The two things that the detector can send through MAVROS: a status text, and gimbal angles."""

import math
import time
from collections.abc import Callable
from typing import Any

from rclpy.node import Node
from std_srvs.srv import Trigger

from uav_domain_experts.core.errors import SettingError
from uav_domain_experts.pipeline.flight import FlightPipeline
from uav_domain_experts.pipeline.live import LiveSettings
from uav_domain_experts.ros.entities import every, interface, now_ns
from uav_domain_experts.sightings.autopilot import Aimer, AimError, Announcer
from uav_domain_experts.telemetry.topics import mavros_topic

_NOTICE = 5
_ROLL_PITCH_AND_YAW_LOCKED = 4 | 8 | 16
_CHECK_EVERY_S = 0.25


def _mavros_interface(name: str, settings: LiveSettings, wanted_by: str) -> Any:
    if settings.autopilot == "px4_dds":
        raise SettingError(f"{wanted_by} goes through MAVROS, which autopilot px4_dds does not use")
    if (found := interface(f"mavros_msgs/{name}")) is None:
        raise SettingError(f"{wanted_by} needs mavros_msgs 2.8 or newer")
    return found


class StatusTexts:
    """Texts wait until MAVROS listens."""

    def __init__(self, node: Node, settings: LiveSettings, pipeline: FlightPipeline) -> None:
        self._node, self._survey = node, pipeline.survey
        self._type = _mavros_interface("msg/StatusText", settings, "send_status_text")
        self._announcer = Announcer(settings.status_text_every_s)
        topic = mavros_topic(settings, "statustext/send")
        self._publisher = node.create_publisher(self._type, topic, 10)
        self._timer = every(node, _CHECK_EVERY_S, self._announce)

    def close(self) -> None:
        self._node.destroy_timer(self._timer)
        self._node.destroy_publisher(self._publisher)

    def _announce(self) -> None:
        chart = self._survey.chart
        if not (chart and self._publisher.get_subscription_count()):
            return
        if text := self._announcer.due(chart, time.monotonic()):
            message = self._type(severity=_NOTICE, text=text)
            message.header.stamp = self._node.get_clock().now().to_msg()
            self._publisher.publish(message)


class GimbalPointing:
    """The service `look_at_sighting`. `chosen` gives the sighting's id at the time of a call."""

    def __init__(
        self,
        node: Node,
        settings: LiveSettings,
        pipeline: FlightPipeline,
        chosen: Callable[[], int],
    ) -> None:
        self._node, self._pipeline, self._chosen = node, pipeline, chosen
        self._aimer = Aimer(settings)
        self._pending: Any = None
        self._client = node.create_client(
            _mavros_interface("srv/GimbalManagerPitchyaw", settings, "allow_gimbal_pointing"),
            mavros_topic(settings, "gimbal_control/manager/pitchyaw"),
        )
        self._service = node.create_service(Trigger, "look_at_sighting", self._look)

    def close(self) -> None:
        self._node.destroy_service(self._service)
        self._node.destroy_client(self._client)

    def _look(self, _request: Any, response: Any) -> Any:
        try:
            response.success, response.message = True, self._point()
        except AimError as error:
            response.success, response.message = False, str(error)
        return response

    def _point(self) -> str:
        if not self._client.service_is_ready():
            raise AimError(f"nothing offers {self._client.srv_name}: is mavros_extras installed?")
        state, _ = self._pipeline.telemetry.state_at(None, now_ns(self._node))
        aim = self._aimer.aim(self._pipeline.survey.chart, self._chosen(), state, time.monotonic())
        if self._pending and not self._pending.done():
            self._client.remove_pending_request(self._pending)
        request = self._client.srv_type.Request(
            pitch=aim.pitch_deg,
            yaw=aim.yaw_deg,
            pitch_rate=math.nan,
            yaw_rate=math.nan,
            flags=_ROLL_PITCH_AND_YAW_LOCKED,
        )
        self._pending = self._client.call_async(request)
        self._pending.add_done_callback(self._on_answer)
        return (
            f"asked for pitch {aim.pitch_deg:.0f} and yaw {aim.yaw_deg:.0f}, "
            f"towards {aim.sighting.label}"
        )

    def _on_answer(self, future: Any) -> None:
        if (answer := future.result()) and not answer.success:
            self._node.get_logger().warning(
                f"The autopilot refused to point the gimbal (MAV_RESULT {answer.result})"
            )
