"""The recent samples of one source, and the search for those around a moment."""

from bisect import bisect_right
from collections.abc import Callable, Iterable
from typing import Generic, NamedTuple, TypeVar

from uav_domain_experts.core.flight import Provenance
from uav_domain_experts.telemetry.topics import Source

T = TypeVar("T")

KEPT_SAMPLES = 2048
KEPT_NS = 30_000_000_000
"""A track holds up to twice as many samples, or twice as long: at least 20 s of a 100 Hz source."""

_REWIND_NS = 500_000_000
_TRANSIT_NS = 20_000_000
"""An arrival time dates a sample no better than this, so a moment this near it takes its value."""


class Moment(NamedTuple):
    """A message's time by its sender's clock and by ours. With no stamp, the two are equal."""

    stamp_ns: int
    arrival_ns: int


class Track(Generic[T]):
    """Samples in order of arrival. `None` is a sample too: the source saying "I do not know".

    A moment is looked up by stamp if it shares the source's clock, and otherwise by arrival. Two
    messages share a clock if their stamps are about as far apart as their arrivals. That holds for
    a bag played years later, and fails for a gimbal that counts from its own start.
    """

    def __init__(self, source: Source, max_age_s: float, max_skew_s: float) -> None:
        self._source = source.name
        self._max_age_ns = round(max_age_s * 1e9)
        self._max_skew_ns = round(max_skew_s * 1e9)
        self._exact_ns = 0 if source.stamped else _TRANSIT_NS
        self._stamps: list[int] = []
        self._arrivals: list[int] = []
        self._values: list[T | None] = []
        self._rising_from = 0  # The stamps rise, with no leap, from this index on.

    def add(self, moment: Moment, value: T | None) -> None:
        stamp_ns, arrival_ns = moment
        if self._values and arrival_ns < self._arrivals[-1] - _REWIND_NS:
            self._forget(len(self._values))
        if self._values:
            arrival_ns = max(arrival_ns, self._arrivals[-1])
            step_ns, waited_ns = stamp_ns - self._stamps[-1], arrival_ns - self._arrivals[-1]
            if not 0 <= step_ns <= waited_ns + self._max_skew_ns:
                self._rising_from = len(self._values)
        self._stamps.append(stamp_ns)
        self._arrivals.append(arrival_ns)
        self._values.append(value)
        if len(self._values) >= 2 * KEPT_SAMPLES:
            self._forget(KEPT_SAMPLES)
        elif arrival_ns - self._arrivals[0] > 2 * KEPT_NS:
            self._forget(bisect_right(self._arrivals, arrival_ns - KEPT_NS) - 1)

    def _forget(self, count: int) -> None:
        del self._stamps[:count], self._arrivals[:count], self._values[:count]
        self._rising_from = max(0, self._rising_from - count)

    def at(self, moment: Moment, blend: Callable[[T, T, float], T]) -> tuple[T, Provenance] | None:
        """The value between two fresh samples, or else the nearest one's if that is fresh."""
        if not self._values:
            return None
        nearest, other, offset_ns, other_offset_ns = self._around(moment)
        value, age_ns = self._values[nearest], abs(offset_ns)
        if value is None or age_ns > self._max_age_ns:
            return None
        between = age_ns > self._exact_ns and offset_ns * other_offset_ns < 0
        if between and abs(other_offset_ns) <= self._max_age_ns:
            other_value = self._values[other]
            if other_value is not None:
                value = blend(value, other_value, offset_ns / (offset_ns - other_offset_ns))
        return value, Provenance(self._source, age_ns / 1e9)

    def nearest(self, moment: Moment) -> tuple[T, int] | None:
        """The nearest sample if it is fresh, and the nanoseconds from it to the moment."""
        if not self._values:
            return None
        nearest, _, offset_ns, _ = self._around(moment)
        value = self._values[nearest]
        return None if value is None or abs(offset_ns) > self._max_age_ns else (value, offset_ns)

    def _around(self, moment: Moment) -> tuple[int, int, int, int]:
        stamp_ns, arrival_ns = moment
        by_stamp = _neighbours(self._stamps, self._rising_from, stamp_ns)
        nearest, _, offset_ns, _ = by_stamp
        if abs(arrival_ns - self._arrivals[nearest] - offset_ns) <= self._max_skew_ns:
            return by_stamp
        return _neighbours(self._arrivals, 0, arrival_ns)


def _neighbours(times: list[int], start: int, time_ns: int) -> tuple[int, int, int, int]:
    """The indices either side of a time, the nearer first, and the time since each."""
    after = bisect_right(times, time_ns, start)
    before = after - 1 if after > start else after
    if after == len(times):
        after = before
    since_before, since_after = time_ns - times[before], time_ns - times[after]
    if since_before <= -since_after:
        return before, after, since_before, since_after
    return after, before, since_after, since_before


def first_known(
    tracks: Iterable[Track[T]], moment: Moment, blend: Callable[[T, T, float], T]
) -> tuple[T, Provenance] | None:
    for track in tracks:
        if found := track.at(moment, blend):
            return found
    return None


def blend_numbers(start: float, end: float, fraction: float) -> float:
    return start + (end - start) * fraction


def blend_degrees(start: float, end: float, fraction: float) -> float:
    """The short way round. The result is not wrapped."""
    return start + ((end - start + 180) % 360 - 180) * fraction
