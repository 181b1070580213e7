"""Asking the autopilot for the messages that stay silent. ArduCopter sends none until asked."""

from collections import Counter
from dataclasses import dataclass

from uav_domain_experts.telemetry import topics
from uav_domain_experts.telemetry.timeline import Telemetry

SERVICE = "set_message_interval"
"""Under MAVROS's namespace, of type mavros_msgs/srv/MessageInterval."""

_SILENCE_NS = 3 * 10**9
_FIRST_RETRY_NS = 5 * 10**9
_LONGEST_RETRY_NS = 60 * 10**9


@dataclass(frozen=True, slots=True)
class StreamRequest:
    """A MAVLink message. It is not needed while any of the `heard_on` sources is talking."""

    name: str
    message_id: int
    rate_hz: float
    heard_on: tuple[topics.Source, ...]


_ALTITUDE = StreamRequest("ALTITUDE", 141, 5.0, (topics.ALTITUDE,))
_REQUESTS = (
    _ALTITUDE,
    StreamRequest(
        "GLOBAL_POSITION_INT", 33, 5.0, (topics.POSITION, topics.ODOMETRY, topics.RELATIVE_ALTITUDE)
    ),
    StreamRequest("ATTITUDE", 30, 10.0, (topics.IMU,)),
    StreamRequest("GIMBAL_DEVICE_ATTITUDE_STATUS", 285, 5.0, topics.GIMBALS),
    # Without the raw fix, MAVROS marks the fused position as having none.
    StreamRequest("GPS_RAW_INT", 24, 1.0, (topics.RAW_FIX,)),
    StreamRequest("LOCAL_POSITION_NED", 32, 5.0, (topics.VELOCITY, topics.ODOMETRY)),
    StreamRequest("SYSTEM_TIME", 2, 1.0, (topics.TIME_REFERENCE,)),
    StreamRequest("DISTANCE_SENSOR", 132, 2.0, (topics.DISTANCE_SENSOR,)),
)


class StreamRequests:
    """Says which requests to send now. Rates that the user has set up are never touched.

    A message is asked for after three silent seconds, and then ever more rarely, down to once a
    minute: the autopilot may have restarted, or may simply have no gimbal.
    """

    def __init__(self, telemetry: Telemetry) -> None:
        self._telemetry = telemetry
        subscribed = set(telemetry.sources.values())
        self._requests = [
            request
            for request in _REQUESTS
            if telemetry.settings.request_streams and subscribed.intersection(request.heard_on)
        ]
        self._previous_ns: int | None = None
        self._next_ns: dict[int, int] = {}
        self._attempts = Counter[int]()

    def due(self, now_ns: int) -> list[StreamRequest]:
        """Call this about once a second while the service is there, on the clock of arrivals."""
        if self._previous_ns is None or not 0 <= now_ns - self._previous_ns <= _SILENCE_NS:
            # The service is new or back, or the clock has jumped: listen before asking.
            self._next_ns = {request.message_id: now_ns + _SILENCE_NS for request in self._requests}
            self._attempts.clear()
        self._previous_ns = now_ns
        due = []
        for request in self._requests:
            key = request.message_id
            if self._is_heard(request, now_ns):
                self._attempts[key], self._next_ns[key] = 0, now_ns
            elif now_ns >= self._next_ns[key] and self._can_be_sent(request):
                wait_ns = min(_FIRST_RETRY_NS << self._attempts[key], _LONGEST_RETRY_NS)
                self._next_ns[key] = now_ns + wait_ns
                self._attempts[key] += 1
                due.append(request)
        return due

    def _is_heard(self, request: StreamRequest, now_ns: int) -> bool:
        arrivals = (self._telemetry.last_heard_ns(source.name) for source in request.heard_on)
        return any(ns is not None and abs(now_ns - ns) < _SILENCE_NS for ns in arrivals)

    def _can_be_sent(self, request: StreamRequest) -> bool:
        """ArduPilot has no ALTITUDE message."""
        return request is not _ALTITUDE or self._telemetry.is_px4
