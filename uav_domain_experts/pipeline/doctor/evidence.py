"""What there is to judge by."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from uav_domain_experts.messages.stamps import NS_PER_S


@dataclass(slots=True)
class Stream:
    """The times of one topic's messages."""

    _arrivals_ns: list[int] = field(default_factory=list)
    _lags_ns: list[int] = field(default_factory=list)

    def add(self, stamp_ns: int, arrival_ns: int) -> None:
        """`stamp_ns` is 0 for a message with no stamp."""
        self._arrivals_ns.append(arrival_ns)
        if stamp_ns:
            self._lags_ns.append(arrival_ns - stamp_ns)

    def __len__(self) -> int:
        return len(self._arrivals_ns)

    @property
    def rate_hz(self) -> float | None:
        span_ns = self._arrivals_ns[-1] - self._arrivals_ns[0] if self else 0
        return (len(self) - 1) * NS_PER_S / span_ns if span_ns > 0 else None

    @property
    def lag_s(self) -> float | None:
        """From stamp to arrival. It is the least, since a busy computer only ever adds to it."""
        return min(self._lags_ns) / NS_PER_S if self._lags_ns else None

    def silent_s(self, now_ns: int) -> float:
        return (now_ns - self._arrivals_ns[-1]) / NS_PER_S if self else float("inf")

    def longest_gap_s(self, now_ns: int) -> float:
        gaps_ns = (later - earlier for earlier, later in pairwise([*self._arrivals_ns, now_ns]))
        return max(gaps_ns, default=0) / NS_PER_S


@dataclass(frozen=True, slots=True)
class QosConflict:
    """A subscriber that can hear nothing from a publisher. `reason` is the middleware's."""

    topic: str
    publisher: str
    subscriber: str
    reason: str


@dataclass(frozen=True, slots=True)
class Graph:
    """The ROS system when listening ended.

    The causes are the detector node's own. `why_no_images` and `why_no_telemetry` apply only if
    that input is silent, and `telemetry_fault` whenever there is one.
    """

    image_topic: str
    why_no_images: str
    why_no_telemetry: str
    telemetry_fault: str | None = None
    image_publishers: Sequence[str] = ()
    reliable_images: bool = True
    lost_frames: int = 0
    qos_conflicts: Sequence[QosConflict] = ()
    detector_is_running: bool = False


@dataclass(frozen=True, slots=True)
class FastDds:
    """`profile` is the file in use here, and `advised_profile` the one for the camera's process."""

    profile: str
    advised_profile: str
    free_shared_memory_mb: int | None


Streams = Mapping[str, Stream]
"""By the name of a telemetry source."""
