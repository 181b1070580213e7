"""Publishing a recorded or simulated flight to a detector, with the clock that goes with it."""

from collections.abc import Mapping
from typing import Protocol

from rclpy.node import Node
from rclpy.time import Time
from rosgraph_msgs.msg import Clock

from uav_domain_experts.core.errors import SettingError
from uav_domain_experts.ros.entities import interface


class Recorded(Protocol):
    """A `BagMessage`, or a message of the simulator."""

    @property
    def topic(self) -> str: ...
    @property
    def type(self) -> str: ...
    @property
    def arrival_ns(self) -> int: ...
    @property
    def data(self) -> bytes: ...


class Sender:
    """`routes` gives each recorded topic's new name and its type. No other topic is sent."""

    def __init__(self, node: Node, routes: Mapping[str, tuple[str, str]], clock_topic: str) -> None:
        if missing := sorted({name for _, name in routes.values() if interface(name) is None}):
            raise SettingError(f"these types are not installed: {', '.join(missing)}")
        self._clock = node.create_publisher(Clock, clock_topic, 10)
        self._publishers = {
            recorded: node.create_publisher(interface(type_name), topic, 10)
            for recorded, (topic, type_name) in routes.items()
        }

    def is_heard(self) -> bool:
        publishers = (self._clock, *self._publishers.values())
        return all(publisher.get_subscription_count() for publisher in publishers)

    def set_clock(self, now_ns: int) -> None:
        self._clock.publish(Clock(clock=Time(nanoseconds=now_ns).to_msg()))

    def send(self, message: Recorded) -> None:
        if publisher := self._publishers.get(message.topic):
            publisher.publish(message.data)
