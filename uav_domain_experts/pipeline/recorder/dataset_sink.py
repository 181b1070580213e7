"""From the messages that went into the bag to the dataset's frames."""

import time
from collections import deque
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from uav_domain_experts.core.errors import ImageError, SourceError
from uav_domain_experts.core.flight import FlightState, Provenance
from uav_domain_experts.datasets import folder
from uav_domain_experts.datasets.records import Record
from uav_domain_experts.datasets.writer import DatasetWriter
from uav_domain_experts.messages import images
from uav_domain_experts.messages.serialise import DETECTIONS
from uav_domain_experts.messages.stamps import stamp_ns
from uav_domain_experts.pipeline.recorder.prelabels import LABEL_INFO, Prelabels
from uav_domain_experts.pipeline.recorder.selection import Selector
from uav_domain_experts.pipeline.recorder.settings import RecorderSettings
from uav_domain_experts.sources.bags import BagMessage
from uav_domain_experts.telemetry.lens import Lens
from uav_domain_experts.telemetry.lookahead import Lookahead
from uav_domain_experts.telemetry.timeline import Telemetry

_QUIET_S = 1.0
_MOST_WAITING = 256


class Bagged(NamedTuple):
    """`frame_index` is the number of frames before this message in the bag."""

    message: BagMessage
    frame_index: int


class _Candidate(NamedTuple):
    """`match_ns` is the stamp by which to find its detections, or 0 if it has none of its own."""

    record: Record
    image: images.CompressedImage
    arrival_ns: int
    match_ns: int


class DatasetSink:
    """It reads the bag's messages as an import would, and so gives frames the same metadata.

    The dataset is opened on first use, on the writing thread, since a large one takes a while.
    """

    def __init__(self, settings: RecorderSettings, flight: str) -> None:
        self.added = 0
        self.latest_state: FlightState | None = None
        self._settings, self._flight = settings, flight
        self._telemetry = Telemetry(settings)
        self._lens = Lens(settings)
        self._lookahead = Lookahead[_Candidate](self._telemetry)
        self._prelabels = Prelabels()
        self._awaiting_labels: deque[_Candidate] = deque()
        self._selector: Selector | None = None
        self._writer: DatasetWriter | None = None
        self._class_names: tuple[str, ...] = ()
        self._previous_stamp_ns = 0
        self._written_at = time.monotonic()

    def write(self, item: Bagged) -> None:
        message = item.message
        self._written_at = time.monotonic()
        self._place(self._lookahead.due(message.arrival_ns))
        while self._awaiting_labels and not self._must_wait(message.arrival_ns):
            self._consider(self._awaiting_labels.popleft())
        with suppress(ImageError, SourceError):  # The bag has it, and the next one may be sound.
            self._read(message, item.frame_index)

    def sync(self) -> None:
        if time.monotonic() - self._written_at > _QUIET_S:
            self._drain()
        if self._writer:
            self._writer.sync()

    def close(self) -> None:
        try:
            self._drain()
        finally:
            if self._writer:
                self._writer.close()

    def _read(self, message: BagMessage, frame_index: int) -> None:
        if message.type == images.COMPRESSED_IMAGE:
            self._hold(message.message, message.arrival_ns, frame_index)
        elif message.type == images.CAMERA_INFO:
            self._lens.on_camera_info(message.message)
        elif message.type == LABEL_INFO:
            self._prelabels.add_label_info(message)
        elif message.type == DETECTIONS:
            self._prelabels.add_detections(message)
        else:
            self._telemetry.add(message.topic, message.message, message.arrival_ns)

    def _hold(self, image: images.CompressedImage, arrival_ns: int, index: int) -> None:
        file, sent_ns = images.read_compressed(image), stamp_ns(image.header)
        record = Record(
            name=f"{self._flight}_{index:06d}",
            flight=self._flight,
            stamp_ns=sent_ns or arrival_ns,
            camera=self._lens.camera(file.width, file.height),
        )
        match_ns = 0 if sent_ns == self._previous_stamp_ns else sent_ns
        self._previous_stamp_ns = sent_ns
        self._lookahead.hold(_Candidate(record, image, arrival_ns, match_ns), sent_ns, arrival_ns)

    def _place(
        self, released: Iterable[tuple[_Candidate, FlightState, Mapping[str, Provenance]]]
    ) -> None:
        for candidate, state, provenance in released:
            self.latest_state = state
            record = replace(candidate.record, state=state, provenance=provenance)
            self._awaiting_labels.append(candidate._replace(record=record))

    def _must_wait(self, now_ns: int) -> bool:
        first = self._awaiting_labels[0]
        return len(self._awaiting_labels) < _MOST_WAITING and self._prelabels.may_yet_come(
            first.match_ns, first.arrival_ns, now_ns
        )

    def _drain(self) -> None:
        self._place(self._lookahead.drain())
        while self._awaiting_labels:
            self._consider(self._awaiting_labels.popleft())

    def _consider(self, candidate: _Candidate) -> None:
        record, image, arrival_ns, match_ns = candidate
        draft = self._prelabels.pop(match_ns)
        if match_ns and draft is None and self._prelabels.is_running(arrival_ns):
            return  # One of its neighbours has boxes, and shows the same.
        writer = self._writer_for(draft.class_names if draft else self._class_names)
        self._selector = self._selector or Selector(self._settings, _records_of(writer))
        with suppress(ImageError):
            if self._selector.take(record, arrival_ns, lambda: images.decode_image(image)):
                with suppress(SourceError):  # Boxes of classes that label_info does not name.
                    record = replace(record, labels=draft and draft.labels())
                writer.add(record, images.encode_message(image))
                self.added += 1

    def _writer_for(self, class_names: tuple[str, ...]) -> DatasetWriter:
        """The detector's model, and with it the classes, may change in flight."""
        if self._writer is None or class_names != self._class_names:
            if self._writer:
                self._writer.close()
            self._writer = DatasetWriter(self._settings.dataset_folder, class_names)
            self._class_names = class_names
        return self._writer


def _records_of(writer: DatasetWriter) -> Iterable[Record]:
    """One at a time, so that a large dataset is never held in the drone's memory."""
    frames = folder.read_frames(writer.root, folder.read_manifest(writer.root))
    return (record for record, _ in frames)
