"""Noticing that a camera's frames have changed, or that their stamps cannot be trusted."""

import threading

from uav_domain_experts.core.errors import ImageError
from uav_domain_experts.messages.codecs import check_size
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
        self._latest_doubt: str | None = None
        self._unreported: dict[str, str] = {}  # The latest problem of each kind.
        self._lock = threading.Lock()

    def see(self, message: ImageMessage, arrival_ns: int) -> None:
        stamp = stamp_ns(message.header)
        with self._lock:
            self._clock.see("camera", stamp, arrival_ns)
            self._latest_doubt, self._stamp_ns = self._doubt_about(stamp), stamp
            if self._latest_doubt:
                self._unreported["stamps"] = self._latest_doubt
            try:
                before, self._format = self._format, _format_of(message)
            except ImageError as error:
                self._unreported["damage"] = f"A frame cannot be read: {error}"
                return
            if before not in ("", self._format):
                self._unreported["format"] = f"The camera changed from {before} to {self._format}"

    def status(self) -> Status:
        """It warns of what happened since the previous status, and of the latest stamp."""
        with self._lock:
            problems, self._unreported = self._unreported, {}
            if jump := self._clock.take_jump():
                problems["stamps"] = f"The camera's {jump}"
            elif self._latest_doubt:
                problems["stamps"] = self._latest_doubt
        values = {"format": self._format} if self._format else {}
        if problems:
            return Status("stream", Level.WARN, ". ".join(sorted(problems.values())), values)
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
    check_size(message.width, message.height)
    return f"{message.width}x{message.height} {message.encoding}"
