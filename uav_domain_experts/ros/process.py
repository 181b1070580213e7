"""Running a node as a process that Ctrl-C and SIGTERM end cleanly."""

import gc
import os
import signal
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

import rclpy
from rclpy.logging import get_logger, get_logging_directory
from rclpy.node import Node
from rclpy.signals import SignalHandlerOptions

from uav_domain_experts.core.errors import UavExpertsError
from uav_domain_experts.ros import memory
from uav_domain_experts.ros.entities import every
from uav_domain_experts.ros.environment import for_large_images
from uav_domain_experts.ros.spinning import LeanExecutor

T = TypeVar("T")
AnyNode = TypeVar("AnyNode", bound=Node)

_SIGNALS = (signal.SIGINT, signal.SIGTERM)
_SIGNAL_POLL_S = 0.25
_WORK_POLL_S = 0.01
_NO_LOG_FILES = ["--ros-args", "--disable-external-lib-logs", "--"]

_received_signals: list[int] = []
"""Not an Event: a handler that set one would deadlock with the `wait` that it interrupted."""


@contextmanager
def ros_process() -> Iterator[None]:
    """Start ROS. An error of ours exits with status 1, unless a signal caused it."""
    for number in _SIGNALS:
        signal.signal(number, lambda received, _frame: _received_signals.append(received))
    os.environ.update(for_large_images(os.environ))
    memory.reuse_frame_memory()
    logs_to_file = _can_write_logs()
    arguments = [sys.argv[0], *([] if logs_to_file else _NO_LOG_FILES), *sys.argv[1:]]
    rclpy.init(args=arguments, signal_handler_options=SignalHandlerOptions.NO)
    logger = get_logger("uav_domain_experts")
    if not logs_to_file:
        logger.warning("ROS's log folder cannot be written, so no log is kept: set ROS_LOG_DIR")
    try:
        yield
    except (UavExpertsError, OSError) as error:
        if not _received_signals:
            logger.fatal(str(error))
            sys.exit(1)
    finally:
        rclpy.shutdown()
        for number in _SIGNALS:  # Python drops its handlers as it exits, and a late one would kill.
            signal.signal(number, signal.SIG_IGN)


def run(make_node: Callable[[], AnyNode], start: Callable[[AnyNode], None]) -> None:
    """Spin a node until a signal comes, then call its `destroy_node` while ROS still works."""
    gc.freeze()  # A full collection would scan every imported module, for longer than a frame.
    with ros_process():
        with memory.small_segment():
            node = make_node()
        executor = LeanExecutor(node)
        every(node, _SIGNAL_POLL_S, lambda: None)  # Python sees a signal only when a wait ends.
        every(node, memory.RELEASE_EVERY_S, memory.release_unused)
        try:
            start(node)
            while not _received_signals:
                executor.spin_once()
        finally:
            node.destroy_node()
    if threading.active_count() > 1:
        os._exit(0)  # A backend is still at work. Python would wait for it, or unload its code.


def in_background(node: Node, work: Callable[[], T], what: str) -> T:
    """Do slow work for a callback, while the node's messages and timers are still served.

    Other services wait their turn. A signal leaves the work behind, and raises `UavExpertsError`.
    """
    pool = ThreadPoolExecutor(1)
    result = pool.submit(work)
    pool.shutdown(wait=False)
    while not result.done():
        if _received_signals:
            raise UavExpertsError(f"told to stop while {what}")
        node.executor.spin_messages(_WORK_POLL_S)
    return result.result()


def pause(seconds: float) -> bool:
    """Sleep, unless a signal comes. Returns whether to go on."""
    until = time.monotonic() + seconds
    while not _received_signals and (left_s := until - time.monotonic()) > 0:
        time.sleep(min(left_s, _SIGNAL_POLL_S))
    return not _received_signals


def _can_write_logs() -> bool:
    """ROS would refuse to start, with a home that is read-only or not set."""
    try:
        folder = get_logging_directory()
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except (OSError, RuntimeError):
        return False
    return True
