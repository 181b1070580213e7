"""One flight's recording: messages in, and a bag and the dataset's frames out.

The caller's thread only queues. Raw frames are compressed on a pool, one thread writes the bag in
order of arrival, and another takes what the bag has and builds the dataset. So a slow or broken
dataset never costs the bag a frame.
"""

import shutil
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from uav_domain_experts.core.cores import usable_cores
from uav_domain_experts.core.errors import RecordingError
from uav_domain_experts.core.flight import FlightState
from uav_domain_experts.messages.codecs import encode_image
from uav_domain_experts.messages.images import (
    CAMERA_INFO,
    COMPRESSED_IMAGE,
    IMAGE_TYPES,
    RAW_IMAGE,
    decode_image,
)
from uav_domain_experts.messages.serialise import DETECTIONS, serialise_compressed_image
from uav_domain_experts.messages.stamps import stamp_ns
from uav_domain_experts.pipeline.recorder.dataset_sink import Bagged, DatasetSink
from uav_domain_experts.pipeline.recorder.prelabels import LABEL_INFO
from uav_domain_experts.pipeline.recorder.settings import MB, RecorderSettings
from uav_domain_experts.pipeline.recorder.stage import Stage
from uav_domain_experts.sources.bag_writer import BagWriter
from uav_domain_experts.sources.bags import BagMessage

_DATASET_ONLY = (DETECTIONS, LABEL_INFO)
"""In a bag that is played to the detector, old detections would mix with its new ones."""
_DATASET_BUFFER_BYTES = 64 * MB
_ENCODERS = min(4, usable_cores())


@dataclass(slots=True)
class Tally:
    """Once the recording is closed, every frame `received` was `recorded`, `dropped` or `bad`."""

    received: int = 0
    recorded: int = 0
    dropped: int = 0
    bad: int = 0
    why_bad: str = ""
    messages_dropped: int = 0
    dataset_skipped: int = 0


def check_free_space(folder: Path, settings: RecorderSettings) -> None:
    free_mb = shutil.disk_usage(folder).free // MB
    if free_mb < settings.min_free_mb:
        raise RecordingError(
            f"the disk of {folder} has {free_mb} MB free, and min_free_mb is {settings.min_free_mb}"
        )


class _BagSink:
    def __init__(self, path: Path, settings: RecorderSettings, tally: Tally) -> None:
        self._bag, self._settings, self._tally = BagWriter(path), settings, tally
        self.then: Stage[Bagged] | None = None

    def write(self, item: BagMessage | Future[BagMessage]) -> None:
        try:
            message = item.result() if isinstance(item, Future) else item
        except Exception as error:  # Whatever one frame does to the encoder, the bag goes on.
            self._tally.bad += 1
            self._tally.why_bad = str(error)
            return
        if message.type not in _DATASET_ONLY:
            self._bag.write(
                message.topic,
                message.type,
                message.arrival_ns,
                message.data,
                latched=message.type == CAMERA_INFO,
            )
        is_frame = message.type in IMAGE_TYPES
        if self.then and self.then.has_room(for_frame=is_frame):
            self.then.put(Bagged(message, self._tally.recorded), message.size)
        elif self.then:
            self._tally.dataset_skipped += is_frame
        self._tally.recorded += is_frame

    def sync(self) -> None:
        self._bag.sync()
        check_free_space(self._bag.path, self._settings)

    def close(self) -> None:
        self._bag.close()


class Recording:
    """Makes the bag at `path`, whose name is the flight's. Use it from one thread."""

    def __init__(self, path: Path, settings: RecorderSettings) -> None:
        self.path, self.tally, self._settings = path, Tally(), settings
        bag = _BagSink(path, settings, self.tally)
        self._frames = DatasetSink(settings, path.name)
        if settings.dataset:
            bag.then = Stage(
                "dataset", self._frames, _DATASET_BUFFER_BYTES, settings.sync_interval_s
            )
        self._dataset = bag.then
        self._bag = Stage("bag", bag, settings.buffer_mb * MB, settings.sync_interval_s)
        self._encoders = ThreadPoolExecutor(_ENCODERS, thread_name_prefix="encoder")

    @property
    def failure(self) -> str | None:
        """Why the bag has been closed, if it could not go on."""
        return self._bag.failure

    @property
    def dataset_failure(self) -> str | None:
        return self._dataset.failure if self._dataset else None

    @property
    def dataset_frames(self) -> int:
        return self._frames.added

    @property
    def latest_state(self) -> FlightState | None:
        """Of the latest frame that the dataset has been offered."""
        return self._frames.latest_state

    @property
    def waiting_bytes(self) -> int:
        return self._bag.waiting_bytes

    def offer(self, message: BagMessage) -> None:
        """Never waits. When the disk is behind, frames are dropped long before telemetry is."""
        is_frame = message.type in IMAGE_TYPES
        self.tally.received += is_frame
        if not self._bag.has_room(for_frame=is_frame):
            self.tally.dropped += is_frame
            self.tally.messages_dropped += not is_frame
        elif message.type == RAW_IMAGE:
            self._bag.put(self._encoders.submit(self._compress, message), message.size)
        else:
            self._bag.put(message, message.size)

    def close(self) -> None:
        """Return once all that was queued is on the disk, or cannot be."""
        self._bag.finish()
        self._encoders.shutdown(cancel_futures=True)
        if self._dataset:
            self._dataset.finish()
        self.tally.dropped = self.tally.received - self.tally.recorded - self.tally.bad

    def _compress(self, raw: BagMessage) -> BagMessage:
        """The frame as image_transport would publish it."""
        header = raw.message.header
        encoded = encode_image(
            decode_image(raw.message),
            lossless=self._settings.lossless,
            jpeg_quality=self._settings.jpeg_quality,
        )
        data = serialise_compressed_image(stamp_ns(header), header.frame_id, encoded)
        return BagMessage(f"{raw.topic}/compressed", COMPRESSED_IMAGE, raw.arrival_ns, data)
