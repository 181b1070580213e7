"""A node's statuses, on /diagnostics once a second and in its log when they change."""

import time
from collections.abc import Callable, Iterable

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rclpy.node import Node

from uav_domain_experts.pipeline.status import Level, Status
from uav_domain_experts.ros.entities import advertise, every

_PERIOD_S = 1.0
_REMIND_AFTER_S = 30.0


class Diagnostics:
    def __init__(self, node: Node, statuses: Callable[[], Iterable[Status]]) -> None:
        self._node, self._statuses = node, statuses
        self._publisher = advertise(node, "/diagnostics", DiagnosticArray)
        self._logged: dict[str, tuple[str, float]] = {}  # The open problems, and when last logged.
        every(node, _PERIOD_S, self._report)

    def _report(self) -> None:
        array = DiagnosticArray()
        array.header.stamp = self._node.get_clock().now().to_msg()
        name = self._node.get_fully_qualified_name()
        for status in self._statuses():
            self._log(status)
            array.status.append(
                DiagnosticStatus(
                    level=bytes([status.level]),
                    name=f"{name.lstrip('/')}: {status.name}",
                    message=status.message,
                    hardware_id=name,
                    values=[KeyValue(key=key, value=text) for key, text in status.values.items()],
                )
            )
        self._publisher.publish(array)

    def _log(self, status: Status) -> None:
        logger, now = self._node.get_logger(), time.monotonic()
        if status.level is Level.OK:
            if self._logged.pop(status.name, None):
                logger.info(f"The {status.name} is fine now: {status.message}")
            return
        message, logged_at = self._logged.get(status.name, ("", now))
        if message == status.message and now - logged_at < _REMIND_AFTER_S:
            return
        self._logged[status.name] = (status.message, now)
        if status.level is Level.ERROR:
            logger.error(status.message)
        else:
            logger.warning(status.message)
