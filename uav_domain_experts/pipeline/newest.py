"""Handing frames to a slower thread, so that the newest always wins."""

import math
import threading
import time
from collections.abc import Iterator
from typing import Generic, TypeVar

T = TypeVar("T")


class Newest(Generic[T]):
    """A slot for one item. Iterating waits for each next item, and ends at `close`."""

    def __init__(self) -> None:
        self._changed = threading.Condition(threading.Lock())
        self._item: T | None = None
        self._closed = False
        self._idle_since = math.inf

    @property
    def idle_s(self) -> float:
        """How long the taker has been waiting for an item. 0 while it is busy."""
        return max(time.monotonic() - self._idle_since, 0.0)

    def put(self, item: T) -> bool:
        """Never waits. Returns whether an item was dropped: an older one, or if closed this one."""
        with self._changed:
            if self._closed:
                return True
            dropped = self._item is not None
            self._item, self._idle_since = item, math.inf
            self._changed.notify_all()
        return dropped

    def wait_until_taken(self) -> None:
        with self._changed:
            self._changed.wait_for(lambda: self._item is None)

    def wait_until_idle(self, timeout_s: float) -> None:
        """Until the taker has dealt with every item, and is back for the next."""
        with self._changed:
            self._changed.wait_for(lambda: self._closed or self._idle_since < math.inf, timeout_s)

    def close(self) -> bool:
        """Returns whether an item was still waiting, and so is dropped."""
        with self._changed:
            dropped = self._item is not None
            self._item, self._closed = None, True
            self._changed.notify_all()
        return dropped

    def __iter__(self) -> Iterator[T]:
        while (item := self._take()) is not None:
            yield item

    def _take(self) -> T | None:
        with self._changed:
            if self._item is None:
                self._idle_since = time.monotonic()
                self._changed.notify_all()
            self._changed.wait_for(lambda: self._closed or self._item is not None)
            if self._closed:
                return None
            item, self._item = self._item, None
            self._changed.notify_all()
            return item
