"""Noticing that a sender's clock, or ours, has been set."""

from uav_domain_experts.messages.stamps import NS_PER_S

LEAST_JUMP_NS = 30 * NS_PER_S
"""No queue holds a message for this long."""

_LONG_UNITS_S = {"years": 31_557_600, "days": 86_400, "hours": 3600, "minutes": 60}


class ClockWatch:
    """Follows how far each source's stamps are from the times at which they arrive."""

    def __init__(self) -> None:
        self._offsets_ns: dict[str, int] = {}
        self._jump_ns = 0

    def see(self, source: str, stamp_ns: int, arrival_ns: int) -> None:
        """A stamp of zero says nothing about a clock."""
        if stamp_ns:
            offset_ns = stamp_ns - arrival_ns
            change_ns = offset_ns - self._offsets_ns.get(source, offset_ns)
            self._offsets_ns[source] = offset_ns
            if abs(change_ns) >= LEAST_JUMP_NS:
                self._jump_ns = change_ns

    def take_jump(self) -> str | None:
        """The latest since the previous call, as "stamps jumped 3 years back, against..."."""
        jump_s, self._jump_ns = self._jump_ns / NS_PER_S, 0
        if not jump_s:
            return None
        way = "ahead" if jump_s > 0 else "back"
        return f"stamps jumped {duration_text(abs(jump_s))} {way}, against this computer's clock"


def duration_text(seconds: float) -> str:
    for unit, unit_s in _LONG_UNITS_S.items():
        if seconds >= 2 * unit_s:
            return f"{seconds / unit_s:.0f} {unit}"
    return f"{seconds:.1f} s" if seconds >= 1 else f"{1000 * seconds:.0f} ms"
