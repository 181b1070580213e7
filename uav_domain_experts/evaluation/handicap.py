"""Replaying a flight as it would have gone with a slower computer, or with worse telemetry."""

import math
import re
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from uav_domain_experts.core.errors import SettingError
from uav_domain_experts.sources.bag_streams import BagStreams
from uav_domain_experts.sources.bags import BagMessage
from uav_domain_experts.sources.source import Thinning

_MAX_DELAY_S = 3600.0


@dataclass(frozen=True, slots=True)
class Turn:
    """A frame's moment at the detector, or the moment at which a newer one pushed it out."""

    index: int
    message: BagMessage
    dropped: bool = False


@dataclass(frozen=True, slots=True, kw_only=True)
class Handicap:
    """All of it is reckoned in the bag's own time, so it is the same on every machine.

    `gaps_s` count from the first message. `without` holds parts of telemetry topics' names, or
    "all".
    """

    frame_time_ms: float = 0.0
    telemetry_delay_s: float = 0.0
    gaps_s: Sequence[tuple[float, float]] = ()
    without: Sequence[str] = ()

    def __post_init__(self) -> None:
        if not 0 <= self.frame_time_ms <= 1000 * _MAX_DELAY_S:
            raise SettingError(f"a frame's time is from 0 to an hour, not {self.frame_time_ms} ms")
        if not 0 <= self.telemetry_delay_s <= _MAX_DELAY_S:
            raise SettingError(f"a delay is from 0 to an hour, not {self.telemetry_delay_s} s")

    def __bool__(self) -> bool:
        return bool(self.frame_time_ms or self.telemetry_delay_s or self.gaps_s or self.without)

    def __str__(self) -> str:
        parts = [f"{self.frame_time_ms:g} ms a frame"] if self.frame_time_ms else []
        parts += [f"telemetry {self.telemetry_delay_s:g} s late"] if self.telemetry_delay_s else []
        parts += [f"no telemetry from {start:g} to {end:g} s" for start, end in self.gaps_s]
        parts += ["no telemetry" if word == "all" else f"no {word}" for word in self.without]
        return ", ".join(parts)

    def schedule(self, streams: BagStreams, every_s: float | None) -> Iterator[BagMessage | Turn]:
        """The frames' turns among the other messages, as the node would have met them."""
        topics = list(streams.telemetry.topics)
        for word in self.without:
            if word != "all" and not any(word in topic for topic in topics):
                names = ", ".join(topics) or "none"
                raise SettingError(
                    f"no telemetry topic has {word!r} in its name: there are {names}"
                )
        silent = {t for t in topics for word in self.without if word == "all" or word in t}
        messages = self._over_a_bad_link(streams.messages(), set(topics), silent)
        return self._newest_wins(messages, streams.images.name, Thinning(every_s))

    def _over_a_bad_link(
        self, messages: Iterable[BagMessage], telemetry: set[str], silent: set[str]
    ) -> Iterator[BagMessage]:
        late: deque[BagMessage] = deque()
        start_ns, delay_ns = None, round(self.telemetry_delay_s * 1e9)
        for message in messages:
            while late and late[0].arrival_ns <= message.arrival_ns:
                yield late.popleft()
            start_ns = message.arrival_ns if start_ns is None else start_ns
            time_s = (message.arrival_ns - start_ns) / 1e9
            if message.topic not in telemetry:
                yield message
            elif message.topic not in silent and not any(a <= time_s < b for a, b in self.gaps_s):
                message.arrival_ns += delay_ns
                late.append(message)

    def _newest_wins(
        self, messages: Iterable[BagMessage], image_topic: str, thinning: Thinning
    ) -> Iterator[BagMessage | Turn]:
        """While the detector is busy one frame may wait, and each newer frame replaces it."""
        frame_ns, free_ns, index = round(self.frame_time_ms * 1e6), -(2**63), -1
        waiting: Turn | None = None
        for message in messages:
            if waiting and free_ns < message.arrival_ns:
                yield waiting
                waiting, free_ns = None, free_ns + frame_ns
            if message.topic != image_topic:
                yield message
                continue
            index += 1
            if not thinning.keeps(message.arrival_ns):
                continue
            if waiting:
                yield Turn(waiting.index, waiting.message, dropped=True)
            waiting = Turn(index, message)
            if not frame_ns or free_ns <= message.arrival_ns:
                yield waiting
                waiting, free_ns = None, message.arrival_ns + frame_ns
        if waiting:
            yield waiting


def parse_gap(text: str) -> tuple[float, float]:
    """Read seconds such as `10-25`, or `10-` for the rest of the flight."""
    if found := re.fullmatch(r"\s*(\d+\.?\d*)\s*[-:]\s*(\d+\.?\d*)?\s*", text):
        start_s, end_s = float(found[1]), float(found[2] or math.inf)
        if start_s < end_s:
            return start_s, end_s
    raise SettingError(f"expected a gap in rising seconds, such as 10-25, found {text!r}")
