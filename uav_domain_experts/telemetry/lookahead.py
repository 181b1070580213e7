"""Holding frames back until the telemetry after them is in, for datasets but never for flight."""

from collections import deque
from collections.abc import Iterator, Mapping
from typing import Generic, TypeVar

from uav_domain_experts.core.flight import FlightState, Provenance
from uav_domain_experts.telemetry.timeline import Telemetry

T = TypeVar("T")

_SHORTEST_WAIT_NS = 200_000_000
_LONGEST_WAIT_NS = 1_500_000_000
"""Long enough for the next report of a 1 Hz gimbal."""
_MAX_HELD = 256
"""Bounds memory when the clock stands still."""
_INTERPOLATED = ("altitude_m", "pitch_deg", "latitude_deg", "velocity_north_mps")


class Lookahead(Generic[T]):
    """Gives frames their state in order, interpolated between the samples on both sides.

    For each message in order of arrival, first empty `due(arrival_ns)`, then `hold` a frame or add
    to the telemetry. At the end, empty `drain()`. The answers depend only on the messages, so the
    recorder and a later import of its bag agree.
    """

    def __init__(self, telemetry: Telemetry) -> None:
        self._telemetry = telemetry
        self._held: deque[tuple[T, int | None, int]] = deque()
        self._awaited: list[str] = []  # Sources of the first frame that have not passed it yet.

    def hold(self, frame: T, stamp_ns: int | None, arrival_ns: int) -> None:
        self._held.append((frame, stamp_ns, arrival_ns))

    def due(self, now_ns: int) -> Iterator[tuple[T, FlightState, Mapping[str, Provenance]]]:
        while self._held:
            frame, stamp_ns, arrival_ns = self._held[0]
            waited_ns = now_ns - arrival_ns
            in_time = -_SHORTEST_WAIT_NS < waited_ns < _LONGEST_WAIT_NS
            may_wait = in_time and len(self._held) <= _MAX_HELD
            if may_wait and (waited_ns < _SHORTEST_WAIT_NS or self._is_awaiting(arrival_ns)):
                return
            state, provenance = self._telemetry.state_at(stamp_ns, arrival_ns)
            self._awaited = [provenance[key].source for key in _INTERPOLATED if key in provenance]
            if may_wait and self._is_awaiting(arrival_ns):
                return
            self._held.popleft()
            self._awaited = []
            yield frame, state, provenance

    def drain(self) -> Iterator[tuple[T, FlightState, Mapping[str, Provenance]]]:
        self._awaited = []
        while self._held:
            frame, stamp_ns, arrival_ns = self._held.popleft()
            yield frame, *self._telemetry.state_at(stamp_ns, arrival_ns)

    def _is_awaiting(self, arrival_ns: int) -> bool:
        heard_ns = map(self._telemetry.last_heard_ns, self._awaited)
        return any(ns is not None and ns < arrival_ns for ns in heard_ns)
