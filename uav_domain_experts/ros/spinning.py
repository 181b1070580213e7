"""An executor that does little for each message, since a frame's inference shares its cores.

For every message, rclpy's own builds a wait set, a task and two coroutines. At the rates of
telemetry that takes a tenth of a core, with Python's lock held.
"""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from rclpy.exceptions import InvalidHandle
from rclpy.executors import SingleThreadedExecutor, TimeoutException
from rclpy.impl.implementation_singleton import rclpy_implementation
from rclpy.node import Node
from rclpy.subscription import Subscription
from rclpy.utilities import timeout_sec_to_nsec
from rclpy.waitable import NumberOfEntities


class LeanExecutor(SingleThreadedExecutor):
    """Serves one node's timers and subscriptions itself, in rclpy's order, and leaves it the rest.

    Their callbacks are plain functions, and only the spinning thread may destroy them.
    """

    def __init__(self, node: Node) -> None:
        super().__init__(context=node.context)
        self.add_node(node)
        self._node = node
        self._wait_set: Any = None
        self._capacity: tuple[int, ...] = ()

    def spin_once(self, timeout_sec: float | None = None) -> None:
        """Wait for work, and do all that is ready: one message of each subscription."""
        node = self._node
        self._wait(timeout_sec, everything=True)
        guards = list(self._ready("guard_condition", node.guards))
        has_other_work = (
            any(self._ready("service", node.services))
            or any(self._ready("client", node.clients))
            or any(self._ready("guard_condition", [self._guard]))
            or any(each.is_ready(self._wait_set) for each in node.waitables)
        )
        self._serve_messages()
        for guard in guards:
            guard.callback()
        if has_other_work:
            self._serve_the_rest()

    def spin_messages(self, timeout_sec: float) -> None:
        """Serve only the timers and subscriptions. A service's callback may call this."""
        self._wait(timeout_sec, everything=False)
        self._serve_messages()

    def _serve_messages(self) -> None:
        node = self._node
        timers = list(self._ready("timer", node.timers))
        subscriptions = list(self._ready("subscription", node.subscriptions))
        for timer in timers:
            if timer in node.timers and timer.is_ready():
                timer.handle.call_timer()
                timer.callback()
        for subscription in subscriptions:
            if taken := _take(subscription):
                subscription.callback(taken[0])

    def _wait(self, timeout_sec: float | None, *, everything: bool) -> None:
        node = self._node
        subscriptions, timers = list(node.subscriptions), list(node.timers)
        others = (node.clients, node.services, [self._guard, *node.guards], node.waitables)
        clients, services, guards, waitables = (list(each) if everything else [] for each in others)
        count = NumberOfEntities(*map(len, (subscriptions, guards, timers, clients, services)))
        for waitable in waitables:
            count += waitable.get_num_entities()
        capacity = (
            *(count.num_subscriptions, count.num_guard_conditions, count.num_timers),
            *(count.num_clients, count.num_services, count.num_events),
        )
        if capacity != self._capacity:
            self._wait_set = rclpy_implementation.WaitSet(*capacity, node.context.handle)
            self._capacity = capacity
        wait_set = self._wait_set
        wait_set.clear_entities()
        for add, entities in (
            (wait_set.add_subscription, subscriptions),
            (wait_set.add_guard_condition, guards),
            (wait_set.add_timer, timers),
            (wait_set.add_client, clients),
            (wait_set.add_service, services),
        ):
            for entity in entities:
                add(entity.handle)
        for waitable in waitables:
            waitable.add_to_wait_set(wait_set)
        wait_set.wait(timeout_sec_to_nsec(timeout_sec))

    def _ready(self, kind: str, entities: Any) -> Iterator[Any]:
        if pointers := self._wait_set.get_ready_entities(kind):
            yield from (each for each in entities if each.handle.pointer in pointers)

    def _serve_the_rest(self) -> None:
        with suppress(TimeoutException):  # Which ends rclpy's one pass over all that is ready.
            while True:
                task, _, _ = self.wait_for_ready_callbacks(timeout_sec=0)
                task()
                if error := task.exception():
                    raise error


def _take(subscription: Subscription) -> tuple[Any, ...] | None:
    """The message comes first. An earlier callback may have destroyed the subscription."""
    with suppress(InvalidHandle), subscription.handle:
        taken: tuple[Any, ...] | None = subscription.handle.take_message(
            subscription.msg_type, subscription.raw
        )
        return taken
    return None
