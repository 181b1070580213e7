"""Publishers, subscriptions and timers, as all our nodes make them.

They go without rclpy's handlers for QoS conflicts, which its executor would walk for every
message taken. Our publishers are reliable, and our subscriptions pick a QoS that matches.
"""

from collections.abc import Callable
from importlib import import_module
from typing import Any

from rclpy.clock import Clock, ClockType
from rclpy.node import Node
from rclpy.publisher import Publisher, PublisherEventCallbacks
from rclpy.qos import DurabilityPolicy, QoSProfile
from rclpy.qos_overriding_options import QoSOverridingOptions
from rclpy.subscription import Subscription, SubscriptionEventCallbacks
from rclpy.timer import Timer

LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)

OnMessage = Callable[[str, str, Any, int], None]
"""Takes the topic, its type, the message (bytes if raw) and its arrival in ROS time."""
OnLost = Callable[[int], None]
"""Takes the number of messages that DDS has just found to be lost on the way."""


def interface(name: str) -> Any:
    """The class of `package/msg/Type` or `package/srv/Type`, or `None` if it is not installed."""
    package, kind, type_name = name.split("/")
    try:
        return getattr(import_module(f"{package}.{kind}"), type_name, None)
    except ModuleNotFoundError:
        return None


def advertise(node: Node, topic: str, message_class: Any, qos: QoSProfile | int = 10) -> Publisher:
    """A publisher whose QoS the `qos_overrides` parameters can change."""
    return node.create_publisher(
        message_class,
        topic,
        qos,
        event_callbacks=PublisherEventCallbacks(use_default_callbacks=False),
        qos_overriding_options=QoSOverridingOptions.with_default_policies(),
    )


def subscribe(
    node: Node,
    topic: str,
    message_class: Any,
    callback: Callable[[Any], None],
    qos: QoSProfile | int,
    *,
    raw: bool = False,
    on_lost: OnLost | None = None,
) -> Subscription:
    lost: Callable[[Any], None] | None = (
        (lambda event: on_lost(event.total_count_change)) if on_lost else None
    )
    events = SubscriptionEventCallbacks(message_lost=lost, use_default_callbacks=False)
    return node.create_subscription(
        message_class, topic, callback, qos, event_callbacks=events, raw=raw
    )


def every(node: Node, period_s: float, callback: Callable[[], None]) -> Timer:
    """A timer that keeps running when simulated time stands still or the clock jumps."""
    return node.create_timer(period_s, callback, clock=Clock(clock_type=ClockType.STEADY_TIME))


def now_ns(node: Node) -> int:
    return int(node.get_clock().now().nanoseconds)


def published_topics(node: Node) -> dict[str, str]:
    """The type of each topic that another node publishes."""
    own = (node.get_name(), node.get_namespace())
    return {
        topic: publisher.topic_type
        for topic, _ in node.get_topic_names_and_types()
        for publisher in node.get_publishers_info_by_topic(topic)
        if (publisher.node_name, publisher.node_namespace) != own
    }
