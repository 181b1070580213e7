"""Publishing a recorded or simulated flight to a detector, with the clock that goes with it."""

from collections.abc import Mapping
from typing import Protocol

from rclpy.node import Node
from rclpy.time import Time
from rosgraph_msgs.msg import Clock

from uav_domain_experts.core.errors import SettingError
from uav_domain_experts.messages import px4
from uav_domain_experts.messages.images import CAMERA_INFO, COMPRESSED_IMAGE, RAW_IMAGE
from uav_domain_experts.ros.entities import interface
from uav_domain_experts.telemetry.settings import TelemetrySettings
from uav_domain_experts.telemetry.topics import (
    OWN_RANGEFINDER,
    Source,
    matching_topics,
    subscribed_name,
)

_CAMERA = {RAW_IMAGE: "image", COMPRESSED_IMAGE: "image", CAMERA_INFO: "camera_info"}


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
    """Sends one camera and its telemetry, among the topics whose `types` are given, and no more.

    They go to `image`, `camera_info`, `mavros/...` and `fmu/out/...` in the node's namespace,
    whatever they were called, so a recorded command can never reach a real autopilot.
    """

    def __init__(self, node: Node, types: Mapping[str, str], settings: TelemetrySettings) -> None:
        names = {
            topic: _played_as(topic, source, settings)
            for topic, source in matching_topics(settings, types).items()
        }
        names |= {topic: _CAMERA[name] for topic, name in types.items() if name in _CAMERA}
        if missing := sorted({types[topic] for topic in names if not interface(types[topic])}):
            raise SettingError(f"these types are not installed: {', '.join(missing)}")
        self._clock = node.create_publisher(Clock, "/clock", 10)
        self._publishers = {
            topic: node.create_publisher(interface(types[topic]), name, 10)
            for topic, name in names.items()
        }

    def is_heard(self) -> bool:
        publishers = (self._clock, *self._publishers.values())
        return all(publisher.get_subscription_count() for publisher in publishers)

    def set_clock(self, now_ns: int) -> None:
        self._clock.publish(Clock(clock=Time(nanoseconds=now_ns).to_msg()))

    def send(self, message: Recorded) -> None:
        if publisher := self._publishers.get(message.topic):
            # Jazzy's Range ends in a float32 that Humble's lacks. Spare bytes do no harm.
            spare = bytes(4) if message.type == OWN_RANGEFINDER.type else b""
            publisher.publish(message.data + spare)


def _played_as(topic: str, source: Source, settings: TelemetrySettings) -> str:
    if not px4.is_px4(source.type):
        return topic if source is OWN_RANGEFINDER else f"mavros/{source.name}"
    if settings.autopilot != "px4_dds":
        raise SettingError("the telemetry is on PX4's own topics: set autopilot:=px4_dds")
    if not (interface(source.type) and topic.endswith(f"/{subscribed_name(source)}")):
        raise SettingError(f"to play {topic}, {px4.INSTALL_ADVICE}")
    return f"fmu/out/{subscribed_name(source)}"
