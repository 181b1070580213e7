"""A thread that writes to the disk, behind a queue of bounded size."""

import logging
import threading
import time
from queue import Empty, SimpleQueue
from typing import Generic, Protocol, TypeVar

from uav_domain_experts.core.errors import UavExpertsError

T = TypeVar("T")
T_contra = TypeVar("T_contra", contravariant=True)

_OVERHEAD_BYTES = 512
"""About what Python spends on a queued message beside its data."""
_RESERVE_BYTES = 16 * 2**20
"""Room that only telemetry may use: about a minute of it."""


class Sink(Protocol[T_contra]):
    def write(self, item: T_contra) -> None: ...
    def sync(self) -> None: ...
    def close(self) -> None: ...


class Stage(Generic[T]):
    """One thread puts, and never waits. After a `failure` the sink is closed and nothing fits."""

    def __init__(self, name: str, sink: Sink[T], budget_bytes: int, sync_interval_s: float) -> None:
        self.failure: str | None = None
        self._sink, self._budget_bytes, self._sync_interval_s = sink, budget_bytes, sync_interval_s
        self._queue: SimpleQueue[tuple[T, int] | None] = SimpleQueue()
        self._put_bytes = self._done_bytes = 0  # Each is written by one thread only.
        self._thread = threading.Thread(target=self._run, name=name, daemon=True)
        self._thread.start()

    @property
    def waiting_bytes(self) -> int:
        return self._put_bytes - self._done_bytes

    def has_room(self, *, for_frame: bool) -> bool:
        limit = self._budget_bytes if for_frame else self._budget_bytes + _RESERVE_BYTES
        return self.failure is None and self.waiting_bytes < limit

    def put(self, item: T, size: int) -> None:
        self._put_bytes += size + _OVERHEAD_BYTES
        self._queue.put((item, size + _OVERHEAD_BYTES))

    def finish(self) -> None:
        """Return once everything is written and the sink is closed."""
        self._queue.put(None)
        self._thread.join()

    def _run(self) -> None:
        for step in (self._write_all, self._sink.close):
            try:
                step()
            except (UavExpertsError, OSError) as error:
                self.failure = self.failure or str(error)
            except Exception as error:  # A thread that died unseen would lose the whole flight.
                logging.getLogger(__name__).exception("The recorder's writer failed")
                self.failure = self.failure or repr(error)

    def _write_all(self) -> None:
        sync_at = time.monotonic() + self._sync_interval_s
        while True:
            try:
                entry = self._queue.get(timeout=max(0.0, sync_at - time.monotonic()))
            except Empty:
                pass
            else:
                if entry is None:
                    return
                self._sink.write(entry[0])
                self._done_bytes += entry[1]
            if (started := time.monotonic()) >= sync_at:
                self._sink.sync()
                # A disk whose syncs outlast the interval must still get time to write.
                earliest = time.monotonic() + self._sync_interval_s / 2
                sync_at = max(started + self._sync_interval_s, earliest)
