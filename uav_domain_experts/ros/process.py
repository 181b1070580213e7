"""Running a node as a process that Ctrl-C and SIGTERM end cleanly."""

import os
import signal
import sys
import threading
from collections.abc import Callable

import rclpy
from rclpy.executors import SingleThreadedExecutor
from rclpy.logging import get_logger
from rclpy.node import Node
from rclpy.signals import SignalHandlerOptions

from uav_domain_experts.core.errors import UavExpertsError
from uav_domain_experts.ros.entities import every
from uav_domain_experts.ros.environment import for_large_images

_SIGNAL_POLL_S = 0.25


def run(make_node: Callable[[], Node]) -> None:
    """Spin a node until a signal comes, then call its `destroy_node` while ROS still works."""
    stop = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stop.set())
    os.environ.update(for_large_images(os.environ))
    rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    try:
        _spin(make_node(), stop)
    except (UavExpertsError, OSError) as error:
        get_logger("uav_domain_experts").fatal(str(error))
        sys.exit(1)
    finally:
        rclpy.shutdown()


def _spin(node: Node, stop: threading.Event) -> None:
    executor = SingleThreadedExecutor()
    executor.add_node(node)
    every(node, _SIGNAL_POLL_S, lambda: None)  # Python sees a signal only once the wait returns.
    try:
        while not stop.is_set():
            executor.spin_once()
    finally:
        node.destroy_node()
