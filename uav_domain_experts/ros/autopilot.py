"""Subscriptions to MAVROS, and requests for the streams that stay silent."""

from functools import partial
from typing import Any

from rclpy.exceptions import NameValidationException
from rclpy.node import Node
from rclpy.qos import QoSProfile, ReliabilityPolicy

from uav_domain_experts.core.errors import SettingError
from uav_domain_experts.pipeline.silence import Watchdog, why_no_telemetry
from uav_domain_experts.pipeline.status import Level, Status
from uav_domain_experts.ros.entities import (
    OnMessage,
    every,
    interface,
    now_ns,
    published_topics,
    subscribe,
)
from uav_domain_experts.telemetry import requests, topics
from uav_domain_experts.telemetry.timeline import Telemetry

# Best effort and volatile matches every one of MAVROS's publishers.
_QOS = QoSProfile(depth=50, reliability=ReliabilityPolicy.BEST_EFFORT)
_REQUEST_TYPE = "mavros_msgs/srv/MessageInterval"


class TelemetryInputs:
    """Subscribes to `telemetry.topics`. Adding the messages to it is left to `on_message`."""

    def __init__(
        self, node: Node, telemetry: Telemetry, on_message: OnMessage, *, raw: bool = False
    ) -> None:
        self._node, self._telemetry, self._on_message = node, telemetry, on_message
        self._watchdog = Watchdog("telemetry")
        self._missing_types = sorted(
            {name for name in telemetry.topics.values() if interface(name) is None}
        )
        if self._missing_types:
            node.get_logger().warning(
                f"Install mavros_msgs 2.8 or newer, to hear {', '.join(self._missing_types)}"
            )
        try:
            self._subscriptions = [
                subscribe(node, topic, interface(name), partial(self._hear, topic), _QOS, raw=raw)
                for topic, name in telemetry.topics.items()
                if name not in self._missing_types
            ]
        except NameValidationException as error:
            raise SettingError(f"check mavros_prefix and rangefinder_topic: {error}") from None
        self._requester = None
        if telemetry.topics and telemetry.settings.request_streams and interface(_REQUEST_TYPE):
            self._requester = _Requester(node, telemetry)

    def status(self) -> Status:
        settings = self._telemetry.settings
        if not self._telemetry.topics:
            return Status("telemetry", Level.OK, "off")
        return self._watchdog.status(
            settings.mavros_prefix,
            lambda: why_no_telemetry(settings, published_topics(self._node), self._missing_types),
        )

    def close(self) -> None:
        for subscription in self._subscriptions:
            self._node.destroy_subscription(subscription)
        if self._requester:
            self._requester.close()

    def _hear(self, topic: str, message: Any) -> None:
        source = self._telemetry.sources[topic]
        if source is not topics.STATE:  # Heartbeats go on while every stream is off.
            self._watchdog.feed()
        self._on_message(topic, source.type, message, now_ns(self._node))


class _Requester:
    def __init__(self, node: Node, telemetry: Telemetry) -> None:
        self._node = node
        self._requests = requests.StreamRequests(telemetry)
        self._pending: dict[str, Any] = {}
        service = topics.mavros_topic(telemetry.settings, requests.SERVICE)
        self._client = node.create_client(interface(_REQUEST_TYPE), service)
        self._timer = every(node, 1.0, self._ask)

    def close(self) -> None:
        self._node.destroy_timer(self._timer)
        self._node.destroy_client(self._client)

    def _ask(self) -> None:
        if not self._client.service_is_ready():
            return
        for due in self._requests.due(now_ns(self._node)):
            if (earlier := self._pending.get(due.name)) is None:
                self._node.get_logger().info(
                    f"Asking the autopilot for {due.name} at {due.rate_hz:g} Hz"
                )
            elif not earlier.done():
                self._client.remove_pending_request(earlier)
            request = self._client.srv_type.Request(
                message_id=due.message_id, message_rate=due.rate_hz
            )
            self._pending[due.name] = self._client.call_async(request)
