"""Running a node as a process that Ctrl-C and SIGTERM end cleanly."""

import gc
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import rclpy
from rclpy.logging import get_logger
from rclpy.node import Node
from rclpy.signals import SignalHandlerOptions

from uav_domain_experts.core.errors import UavExpertsError
from uav_domain_experts.ros import memory
from uav_domain_experts.ros.entities import every
from uav_domain_experts.ros.environment import for_large_images
from uav_domain_experts.ros.spinning import LeanExecutor

_SIGNALS = (signal.SIGINT, signal.SIGTERM)
_SIGNAL_POLL_S = 0.25


@contextmanager
def ros_process() -> Iterator[threading.Event]:
    """Start ROS, and yield the event that a signal sets. An error of ours exits with status 1."""
    stop = threading.Event()
    for number in _SIGNALS:
        signal.signal(number, lambda *_: stop.set())
    os.environ.update(for_large_images(os.environ))
    memory.reuse_frame_memory()
    rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    try:
        yield stop
    except (UavExpertsError, OSError) as error:
        get_logger("uav_domain_experts").fatal(str(error))
        sys.exit(1)
    finally:
        rclpy.shutdown()
        for number in _SIGNALS:  # Python drops its handlers as it exits, and a late one would kill.
            signal.signal(number, signal.SIG_IGN)


def run(make_node: Callable[[], Node]) -> None:
    """Spin a node until a signal comes, then call its `destroy_node` while ROS still works."""
    gc.freeze()  # A full collection would scan every imported module, for longer than a frame.
    with ros_process() as stop:
        with memory.small_segment():
            node = make_node()
        memory.release_unused()
        executor = LeanExecutor(node)
        every(node, _SIGNAL_POLL_S, lambda: None)  # Python sees a signal only when a wait ends.
        try:
            while not stop.is_set():
                executor.spin_once()
        finally:
            node.destroy_node()
