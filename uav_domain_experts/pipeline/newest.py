"""Handing frames to a slower thread, so that the newest always wins."""

import threading
from collections.abc import Iterator
from typing import Generic, TypeVar

T = TypeVar("T")


class Newest(Generic[T]):
    """A slot for one item. Iterating waits for each next item, and ends at `close`."""

    def __init__(self) -> None:
        self._changed = threading.Condition(threading.Lock())
        self._item: T | None = None
        self._closed = False

    def put(self, item: T) -> bool:
        """Never waits. Returns whether an older item was dropped to make room."""
        with self._changed:
            dropped = self._item is not None
            self._item = item
            self._changed.notify()
        return dropped

    def close(self) -> bool:
        """Returns whether an item was still waiting, and so is dropped."""
        with self._changed:
            dropped = self._item is not None
            self._item, self._closed = None, True
            self._changed.notify()
        return dropped

    def __iter__(self) -> Iterator[T]:
        while (item := self._take()) is not None:
            yield item

    def _take(self) -> T | None:
        with self._changed:
            self._changed.wait_for(lambda: self._closed or self._item is not None)
            if self._closed:
                return None
            item, self._item = self._item, None
            return item
