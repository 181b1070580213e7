"""Holding frames back until the telemetry after them is in, for datasets but never for flight."""

from collections import deque
from collections.abc import Iterator, Mapping
from typing import Generic, NamedTuple, TypeVar

from uav_domain_experts.core.flight import FlightState, Provenance
from uav_domain_experts.telemetry.timeline import Telemetry

T = TypeVar("T")

_SHORTEST_WAIT_NS = 200_000_000
_LONGEST_WAIT_NS = 1_500_000_000
"""Long enough for the next report of a 1 Hz gimbal."""
_MAX_HELD = 256
"""Bounds memory when the clock stands still."""
_INTERPOLATED = ("altitude_m", "pitch_deg", "latitude_deg", "velocity_north_mps")


class _Wait(NamedTuple):
    stamp_ns: int | None
    arrival_ns: int
    sources: set[str]


class Lookahead(Generic[T]):
    """Gives frames their state in order, interpolated between the samples on both sides.

    For each message in order of arrival, first empty `due(arrival_ns)`, then `hold` a frame or add
    to the telemetry. At the end, empty `drain()`. The answers depend only on the messages, so the
    recorder and a later import of its bag agree.
    """

    def __init__(self, telemetry: Telemetry) -> None:
        self._telemetry = telemetry
        self._held: deque[tuple[T, _Wait]] = deque()

    def hold(self, frame: T, stamp_ns: int | None, arrival_ns: int) -> None:
        _, provenance = self._telemetry.state_at(stamp_ns, arrival_ns)
        sources = {provenance[name].source for name in _INTERPOLATED if name in provenance}
        self._held.append((frame, _Wait(stamp_ns, arrival_ns, sources)))

    def due(self, now_ns: int) -> Iterator[tuple[T, FlightState, Mapping[str, Provenance]]]:
        while self._held and self._is_over(self._held[0][1], now_ns):
            yield self._release()

    def drain(self) -> Iterator[tuple[T, FlightState, Mapping[str, Provenance]]]:
        while self._held:
            yield self._release()

    def _is_over(self, wait: _Wait, now_ns: int) -> bool:
        waited_ns = now_ns - wait.arrival_ns
        if not -_SHORTEST_WAIT_NS < waited_ns < _LONGEST_WAIT_NS or len(self._held) > _MAX_HELD:
            return True
        return waited_ns >= _SHORTEST_WAIT_NS and all(
            (self._telemetry.last_heard_ns(source) or 0) >= wait.arrival_ns
            for source in wait.sources
        )

    def _release(self) -> tuple[T, FlightState, Mapping[str, Provenance]]:
        frame, wait = self._held.popleft()
        return frame, *self._telemetry.state_at(wait.stamp_ns, wait.arrival_ns)
