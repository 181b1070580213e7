"""Plays a bag's camera and telemetry to the detector, with /clock. It needs no rosbag2."""

import itertools
import time
from pathlib import Path

from pydantic import Field
from rclpy.node import Node

from uav_domain_experts.core.errors import SettingError
from uav_domain_experts.messages.stamps import NS_PER_S
from uav_domain_experts.ros import parameters
from uav_domain_experts.ros.process import pause, ros_process
from uav_domain_experts.ros.sender import Sender
from uav_domain_experts.sources.bag_streams import BagStreams
from uav_domain_experts.sources.bags import Bag
from uav_domain_experts.telemetry.clock import LEAST_JUMP_NS
from uav_domain_experts.telemetry.settings import TelemetrySettings

_POLL_S = 0.1
_SETTLE_S = 1.0
"""For the detector's side of discovery at the start, and for its last frame at the end."""


class PlayerSettings(TelemetrySettings):
    bag: str = Field(default="", description="A bag's folder, or one of its files.")
    image: str = Field(default="", description="The bag's image topic, if it has several.")
    rate: float = Field(default=1.0, ge=0.001, le=1000.0, description="2 is twice as fast.")


def play(node: Node, settings: PlayerSettings) -> None:
    if not settings.bag:
        raise SettingError("name the bag to play, as in bag:=flight")
    with Bag(Path(settings.bag).expanduser()) as bag:
        streams = BagStreams(bag, settings, settings.image or None)
        sender = Sender(node, streams.types, settings)
        node.get_logger().info(f"Playing {streams.images.name} once the detector listens")
        while not sender.is_heard() and pause(_POLL_S):
            pass
        pause(_SETTLE_S)
        due, previous_ns = time.monotonic(), None
        for now_ns, together in itertools.groupby(streams.messages(), lambda each: each.arrival_ns):
            # A longer gap is the recorder's clock being set, and could take years to sit out.
            if previous_ns is not None and now_ns - previous_ns < LEAST_JUMP_NS:
                due += (now_ns - previous_ns) / NS_PER_S / settings.rate
            previous_ns = now_ns
            if not pause(due - time.monotonic()):
                return
            sender.set_clock(now_ns)
            for message in together:
                sender.send(message)
        pause(_SETTLE_S)
        node.get_logger().info(f"Played {streams.images.count} frames")


def main() -> None:
    with ros_process():
        node = Node("player_node", start_parameter_services=False)
        play(node, parameters.declare(node, PlayerSettings))


if __name__ == "__main__":
    main()
