"""When a recording starts and stops, what it is called, and how it is doing."""

import tempfile
from collections.abc import Callable
from contextlib import suppress

from uav_domain_experts.core.errors import RecordingError, SourceError
from uav_domain_experts.core.files import sync_folder
from uav_domain_experts.datasets import schema
from uav_domain_experts.datasets.folder import is_dataset
from uav_domain_experts.datasets.writer import DatasetWriter, safe_name
from uav_domain_experts.messages.images import CAMERA_INFO, IMAGE_TYPES
from uav_domain_experts.messages.serialise import DETECTIONS
from uav_domain_experts.pipeline.naming import numbered, time_label
from uav_domain_experts.pipeline.recorder.prelabels import LABEL_INFO
from uav_domain_experts.pipeline.recorder.recording import Recording, check_free_space
from uav_domain_experts.pipeline.recorder.settings import MB, RecorderSettings
from uav_domain_experts.pipeline.silence import lacking
from uav_domain_experts.pipeline.status import Level, Status
from uav_domain_experts.pipeline.stream import StreamWatch
from uav_domain_experts.sources.bags import BagMessage
from uav_domain_experts.telemetry import topics
from uav_domain_experts.telemetry.timeline import Telemetry

_SENT_ONCE = (CAMERA_INFO, LABEL_INFO)
_LEAD_IN_NS = 3 * 10**9


class Recorder:
    """Takes every message, recording or not, and is used from one thread.

    `telemetry` names the topics to subscribe to, and knows which of them are silent.
    """

    def __init__(self, settings: RecorderSettings, log: Callable[[str], object]) -> None:
        self.settings, self._log = settings, log
        self.telemetry = Telemetry(settings)
        self.recording: Recording | None = None
        self._latest: dict[str, BagMessage] = {}
        self._stream = StreamWatch()
        self._armed = self._started_by_arming = False
        self._problem: str | None = None
        self._reported = (0, 0)
        _prepare_output(settings)

    def offer(self, topic: str, type_name: str, data: bytes, arrival_ns: int) -> None:
        """Take a serialised image, CameraInfo, telemetry, LabelInfo or detections message."""
        message = BagMessage(topic, type_name, arrival_ns, data)
        if self.recording:
            self.recording.offer(message)
        if type_name in IMAGE_TYPES:
            with suppress(SourceError):  # A recording counts it as bad.
                self._stream.see(message.message, arrival_ns)
        elif type_name != DETECTIONS:
            self._latest[topic] = message
        source = self.telemetry.sources.get(topic)
        if source in (*topics.HEARTBEATS, topics.TIME_REFERENCE):
            with suppress(SourceError):
                self.telemetry.add(topic, message.message, arrival_ns)
                self._on_arming(self.telemetry.is_armed, arrival_ns)
        elif source:
            self.telemetry.hear(topic, arrival_ns)

    def start(self, now_ns: int) -> str:
        """Begin a flight, and say where it goes. Raises `RecordingError`."""
        self._close_if_failed()
        if self.recording:
            raise RecordingError(f"already recording to {self.recording.path}")
        try:
            self.settings.bags_folder.mkdir(parents=True, exist_ok=True)
            check_free_space(self.settings.bags_folder, self.settings)
            path = self.settings.bags_folder / self._new_name(now_ns)
            self.recording = Recording(path, self.settings)
        except (RecordingError, OSError) as error:
            self._problem = f"Not recording: {error}"
            raise RecordingError(str(error)) from error
        self._problem, self._started_by_arming, self._reported = None, False, (0, 0)
        # The first frames need what came just before them.
        for message in sorted(self._latest.values(), key=lambda each: each.arrival_ns):
            if message.type not in _SENT_ONCE and 0 <= now_ns - message.arrival_ns < _LEAD_IN_NS:
                self.recording.offer(message)
        for message in self._latest.values():
            if message.type in _SENT_ONCE:
                self.recording.offer(BagMessage(message.topic, message.type, now_ns, message.data))
        self._log(f"Recording to {path}")
        return str(path)

    def stop(self) -> str:
        """End the flight, and say what it holds. Raises `RecordingError` if it had ended early."""
        self._close_if_failed()
        if not self.recording:
            raise RecordingError(self._problem or "nothing is being recorded")
        summary = self._close(self.recording)
        if self._problem:
            raise RecordingError(self._problem)
        return summary

    def close(self) -> None:
        if self.recording:
            self._close(self.recording)

    def statuses(self) -> list[Status]:
        """Call this about once a second: it also ends a recording that could not go on."""
        self._close_if_failed()
        if not self.recording:
            return [self._idle_status(), self._stream.status()]
        recording = self.recording
        return [self._bag_status(recording), self._dataset_status(recording), self._stream.status()]

    def _on_arming(self, armed: bool, now_ns: int) -> None:
        was_armed, self._armed = self._armed, armed
        if self.settings.start_on != "arming" or armed == was_armed:
            return
        if armed:
            with suppress(RecordingError):  # The status has the cause.
                self.start(now_ns)
                self._started_by_arming = True
        elif self._started_by_arming:
            self.close()

    def _new_name(self, now_ns: int) -> str:
        """A companion computer's clock may repeat itself, and old bags may have been moved away."""
        started = time_label(self.telemetry.state_at(None, now_ns)[0].utc_ns)
        names = numbered(safe_name(f"{self.settings.flight_name or 'flight'}-{started}"))
        homes = (self.settings.bags_folder, self.settings.dataset_folder / schema.IMAGES_FOLDER)
        return next(name for name in names if not any((home / name).exists() for home in homes))

    def _close_if_failed(self) -> None:
        if self.recording and self.recording.failure:
            self._close(self.recording)

    def _close(self, recording: Recording) -> str:
        self.recording = None
        if waiting_mb := recording.waiting_bytes // MB:
            self._log(f"Writing the last {waiting_mb} MB to {recording.path}")
        recording.close()
        tally = recording.tally
        summary = (
            f"{recording.path}: {tally.recorded} frames recorded, {tally.dropped} dropped, "
            f"{tally.bad} bad, {recording.dataset_frames} added to the dataset"
        )
        if recording.dataset_failure:
            summary += f", which then failed: {recording.dataset_failure}"
        if recording.failure:
            self._problem = f"The recording to {recording.path} stopped: {recording.failure}"
        self._log(f"Closed {summary}")
        return summary

    def _idle_status(self) -> Status:
        if self._problem:
            return Status("recorder", Level.ERROR, self._problem)
        try:
            check_free_space(self.settings.folder, self.settings)
        except (RecordingError, OSError) as error:
            return Status("recorder", Level.ERROR, f"Cannot record: {error}")
        on_arming = self.settings.start_on == "arming"
        waiting = "arming or the start service" if on_arming else "the start service"
        return Status("recorder", Level.OK, f"not recording, and waiting for {waiting}")

    def _bag_status(self, recording: Recording) -> Status:
        tally = recording.tally
        values = {
            "bag": str(recording.path),
            "received": str(tally.received),
            "recorded": str(tally.recorded),
            "dropped": str(tally.dropped),
            "bad": str(tally.bad),
            "messages_dropped": str(tally.messages_dropped),
            "buffer_mb": f"{recording.waiting_bytes / MB:.1f}",
        }
        (dropped, bad), self._reported = self._reported, (tally.dropped, tally.bad)
        if tally.bad > bad:
            level = Level.WARN if tally.recorded else Level.ERROR
            return Status("recorder", level, f"Frames are left out: {tally.why_bad}", values)
        if tally.dropped > dropped:
            message = (
                "Dropping frames: the disk or the compression is slower than the camera. Use a "
                "faster disk, a lower jpeg_quality, or the camera's compressed topic"
            )
            return Status("recorder", Level.WARN, message, values)
        return Status("recorder", Level.OK, f"recording {recording.path.name}", values)

    def _dataset_status(self, recording: Recording) -> Status:
        if not self.settings.dataset:
            return Status("dataset", Level.OK, "off")
        values = {
            "added": str(recording.dataset_frames),
            "skipped": str(recording.tally.dataset_skipped),
        }
        if failure := recording.dataset_failure:
            message = f"The dataset has stopped, and the bag goes on: {failure}"
            return Status("dataset", Level.ERROR, message, values)
        state = recording.latest_state
        if self.telemetry.topics and state and (lack := lacking(state)):
            return Status("dataset", Level.WARN, f"Frames are stored with no {lack}", values)
        return Status("dataset", Level.OK, f"adding to {self.settings.dataset_folder}", values)


def _prepare_output(settings: RecorderSettings) -> None:
    """A folder that cannot be written should show on the bench, and not at take-off."""
    try:
        settings.bags_folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=settings.bags_folder).close()
    except OSError as error:
        raise RecordingError(
            f"cannot record to {settings.folder}: {error.strerror}. "
            "Set output to a folder that can be written"
        ) from error
    if settings.dataset and not is_dataset(settings.dataset_folder):
        DatasetWriter(settings.dataset_folder).close()
    for folder in (settings.folder, settings.folder.parent):
        with suppress(PermissionError):
            sync_folder(folder)
