"""Subscriptions to MAVROS or to PX4's own topics, and requests for the streams that stay silent."""

from dataclasses import replace
from functools import partial
from typing import Any

from rclpy.exceptions import NameValidationException
from rclpy.node import Node
from rclpy.qos import QoSProfile, ReliabilityPolicy
from rclpy.subscription import Subscription

from uav_domain_experts.core.errors import SettingError, SourceError
from uav_domain_experts.messages import px4
from uav_domain_experts.pipeline.silence import Watchdog, why_no_telemetry, why_px4_is_unreadable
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

# Best effort and volatile matches every publisher of MAVROS and of PX4.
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
        self._unreadable: dict[str, str] = {}
        self._is_dds = telemetry.settings.autopilot == "px4_dds"
        if self._missing_types and not self._is_dds:
            node.get_logger().warning(
                f"Install mavros_msgs 2.8 or newer, to hear {', '.join(self._missing_types)}"
            )
        try:
            self._subscriptions = [
                self._subscribe(topic, name, raw=raw)
                for topic, name in telemetry.topics.items()
                if name not in self._missing_types
            ]
        except NameValidationException as error:
            raise SettingError(
                f"check mavros_prefix, px4_prefix and rangefinder_topic: {error}"
            ) from None
        self._requester = None
        may_ask = telemetry.topics and telemetry.settings.request_streams and not self._is_dds
        if may_ask and interface(_REQUEST_TYPE):
            self._requester = _Requester(node, telemetry)

    def status(self) -> Status:
        if not self._telemetry.topics:
            return Status("telemetry", Level.OK, "off")
        status = self._watchdog.status(self._telemetry.settings.telemetry_prefix, self.why_silent)
        if fault := self.fault():
            return replace(status, level=Level.ERROR, message=fault)
        if jump := self._telemetry.take_clock_jump():
            return replace(status, level=Level.WARN, message=f"The telemetry's {jump}")
        return status

    def why_silent(self) -> str:
        published = published_topics(self._node)
        return why_no_telemetry(self._telemetry.settings, published, self._missing_types)

    def fault(self) -> str | None:
        """Why some of PX4's own topics cannot be read, though others may be."""
        telemetry = self._telemetry
        if not self._is_dds:
            return None
        # Listing the graph takes a while, and only these have versions to look for there.
        versioned = (each for each in telemetry.sources.values() if each not in topics.GIMBALS)
        all_heard = all(telemetry.last_heard_ns(each.name) is not None for each in versioned)
        return why_px4_is_unreadable(
            telemetry.settings,
            {} if all_heard else published_topics(self._node),
            self._missing_types,
            list(self._unreadable.values()),
        )

    def close(self) -> None:
        for subscription in self._subscriptions:
            self._node.destroy_subscription(subscription)
        if self._requester:
            self._requester.close()

    def _subscribe(self, topic: str, type_name: str, *, raw: bool) -> Subscription:
        """PX4's come as bytes, whose length shows px4_msgs of another release. rclpy would not."""
        is_px4 = px4.is_px4(type_name)
        hear = partial(self._hear_px4, topic, raw) if is_px4 else partial(self._hear, topic)
        return subscribe(self._node, topic, interface(type_name), hear, _QOS, raw=raw or is_px4)

    def _hear_px4(self, topic: str, raw: bool, data: bytes) -> None:
        try:
            message = px4.layout(self._telemetry.topics[topic]).read(data)
        except SourceError as error:
            self._unreadable[topic] = str(error)
        else:
            self._unreadable.pop(topic, None)
            self._hear(topic, data if raw else message)

    def _hear(self, topic: str, message: Any) -> None:
        source = self._telemetry.sources[topic]
        if source not in topics.HEARTBEATS:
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
