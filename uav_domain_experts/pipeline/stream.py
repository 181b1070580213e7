"""Noticing that a camera's frames have changed, or that their stamps cannot be trusted."""

from uav_domain_experts.core.errors import ImageError
from uav_domain_experts.messages.images import ImageMessage, is_compressed, read_compressed
from uav_domain_experts.messages.stamps import stamp_ns
from uav_domain_experts.pipeline.status import Level, Status
from uav_domain_experts.telemetry.clock import ClockWatch

_NO_TWO_APART = "so results cannot be matched to frames by their stamps. Check the camera's driver"


class StreamWatch:
    """One thread may `see` frames while another asks for the `status`."""

    def __init__(self) -> None:
        self._clock = ClockWatch()
        self._format = ""
        self._stamp_ns: int | None = None
        self._standing: str | None = None
        self._unreported: str | None = None

    def see(self, message: ImageMessage, arrival_ns: int) -> None:
        stamp = stamp_ns(message.header)
        self._clock.see("camera", stamp, arrival_ns)
        self._standing = self._doubt_about(stamp)
        self._stamp_ns = stamp
        try:
            before, self._format = self._format, _format_of(message)
        except ImageError as error:
            self._unreported = f"A frame cannot be read: {error}"
            return
        if before not in ("", self._format):
            self._unreported = f"The camera changed from {before} to {self._format}"
        self._unreported = self._unreported or self._standing

    def status(self) -> Status:
        """It warns of what happened since the previous status, or else of the latest stamp."""
        problem, self._unreported = self._unreported or self._standing, None
        if jump := self._clock.take_jump():
            problem = f"The camera's stamps jumped {jump}, against this computer's clock"
        values = {"format": self._format} if self._format else {}
        if problem:
            return Status("stream", Level.WARN, problem, values)
        return Status("stream", Level.OK, self._format or "no frame yet", values)

    def _doubt_about(self, stamp: int) -> str | None:
        if not stamp:
            return f"The camera's stamps are zero, {_NO_TWO_APART}"
        if stamp == self._stamp_ns:
            return f"The camera's stamps repeat, {_NO_TWO_APART}"
        if self._stamp_ns is not None and stamp < self._stamp_ns:
            return "The camera's stamps ran backwards: it restarted, or two cameras share the topic"
        return None


def _format_of(message: ImageMessage) -> str:
    if is_compressed(message):
        file = read_compressed(message)
        return f"{file.width}x{file.height} {file.format}"
    return f"{message.width}x{message.height} {message.encoding}"
