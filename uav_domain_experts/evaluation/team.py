"""One single-threaded copy of a detector for each core.

In flight all cores work on one frame, for the least delay. With a whole bag at hand, a frame to
each core gets through more, and reading and writing happen meanwhile.
"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from queue import SimpleQueue
from typing import TypeVar

from uav_domain_experts.core.cores import usable_cores
from uav_domain_experts.inference.detector import Detector
from uav_domain_experts.pipeline.live import LiveSettings, detector_for

T = TypeVar("T")

_MOST_BY_DEFAULT = 8
_FRAMES_AHEAD = 2


class Team:
    """The setting `threads` is the number of copies."""

    def __init__(self, settings: LiveSettings) -> None:
        size = settings.threads or min(usable_cores(), _MOST_BY_DEFAULT)
        single = settings.model_copy(update={"threads": 1})
        self.detectors = [detector_for(single) for _ in range(size)]

    def run(self, jobs: Iterable[Callable[[Detector], T]]) -> Iterator[T]:
        """The jobs' results, in order. Only a few jobs are taken ahead of them."""
        idle: SimpleQueue[Detector] = SimpleQueue()
        for detector in self.detectors:
            idle.put(detector)

        def work(job: Callable[[Detector], T]) -> T:
            detector = idle.get()
            try:
                return job(detector)
            finally:
                idle.put(detector)

        pending: deque[Future[T]] = deque()
        with ThreadPoolExecutor(len(self.detectors), "replay") as pool:
            for job in jobs:
                pending.append(pool.submit(work, job))
                if len(pending) > _FRAMES_AHEAD * len(self.detectors):
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
