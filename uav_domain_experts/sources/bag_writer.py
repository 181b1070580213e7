"""Writing a rosbag2 in MCAP, with metadata in the form that both Humble and Jazzy read."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import yaml
from mcap.writer import CompressionType, Writer

from uav_domain_experts.core.errors import RecordingError
from uav_domain_experts.core.files import replace_durably, sync_folder
from uav_domain_experts.messages.deserialise import definition_of

_CHUNK_BYTES = 4 * 2**20
"""Each chunk's index entry stays in memory until the bag is closed, so chunks are few."""
_FOREVER = {"sec": 0, "nsec": 0}
_LATCHED_QOS = {  # rmw's numbers for: keep the last one, reliable, transient local.
    "history": 1,
    "depth": 1,
    "reliability": 1,
    "durability": 1,
    "deadline": _FOREVER.copy(),
    "lifespan": _FOREVER.copy(),
    "liveliness": 1,
    "liveliness_lease_duration": _FOREVER.copy(),
    "avoid_ros_namespace_conventions": False,
}


@dataclass(slots=True)
class _Channel:
    id: int
    type: str
    qos: str
    count: int = 0


class BagWriter:
    """Makes the folder `path`, which must be new or empty. Not for several threads at once.

    What was written before the last `sync` survives a power cut. `close` adds the index and
    metadata.yaml; `sources.bags.Bag` needs neither.
    """

    def __init__(self, path: Path) -> None:
        self.path = Path(path)
        self._name = f"{self.path.resolve().name}_0.mcap"
        self._channels: dict[str, _Channel] = {}
        self._schemas: dict[str, int] = {}
        self._span_ns: tuple[int, int] | None = None
        self._failed = False
        with self._writing():
            self.path.mkdir(parents=True, exist_ok=True)
            if any(self.path.iterdir()):
                raise RecordingError(f"{self.path} already exists: choose another name")
            self._file = (self.path / self._name).open("xb")
            # Frames are compressed already, and compressing them again would only cost time.
            self._mcap = Writer(self._file, _CHUNK_BYTES, CompressionType.NONE)
            self._mcap.start(profile="ros2", library="uav_domain_experts")
        self.sync()
        with self._writing():
            sync_folder(self.path)
            sync_folder(self.path.parent)

    def __enter__(self) -> "BagWriter":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def write(
        self, topic: str, type: str, arrival_ns: int, data: bytes, *, latched: bool = False
    ) -> None:
        """Add a CDR message. A `latched` topic reaches late subscribers when the bag is played."""
        if arrival_ns < 0:
            raise RecordingError(f"a bag cannot hold a time before 1970, found {arrival_ns} ns")
        with self._writing():
            channel = self._channels.get(topic) or self._open_channel(topic, type, data, latched)
            if channel.type != type:
                raise RecordingError(f"{topic} holds {channel.type}, and cannot take {type}")
            self._mcap.add_message(channel.id, arrival_ns, data, arrival_ns)
        channel.count += 1
        first, last = self._span_ns or (arrival_ns, arrival_ns)
        self._span_ns = min(first, arrival_ns), max(last, arrival_ns)

    def sync(self) -> None:
        with self._writing():
            self._mcap.flush()  # type: ignore[no-untyped-call]
            os.fsync(self._file.fileno())

    def close(self) -> None:
        """After a failed write the file is left as it is, since an index would point astray."""
        if self._file.closed:
            return
        try:
            if not self._failed:
                self._finish()
        finally:
            with suppress(OSError):  # It only retries the write that has just been reported.
                self._file.close()

    def _finish(self) -> None:
        with self._writing():
            self._mcap.finish()  # type: ignore[no-untyped-call]
            self._file.flush()
            os.fsync(self._file.fileno())
            metadata = yaml.safe_dump(self._metadata(), sort_keys=False)
            replace_durably(self.path / "metadata.yaml", metadata.encode())

    @contextmanager
    def _writing(self) -> Iterator[None]:
        if self._failed:
            raise RecordingError(f"{self.path} takes no more after a write that failed")
        try:
            yield
        except OSError as error:
            self._failed = True
            raise RecordingError(f"cannot write {self.path}: {error.strerror}") from error

    def _open_channel(self, topic: str, type: str, data: bytes, latched: bool) -> _Channel:
        if type not in self._schemas:
            definition = definition_of(data, type)
            self._schemas[type] = self._mcap.register_schema(type, "ros2msg", definition.encode())
        qos = yaml.safe_dump([_LATCHED_QOS], sort_keys=False) if latched else ""
        channel_id = self._mcap.register_channel(
            topic, "cdr", self._schemas[type], {"offered_qos_profiles": qos}
        )
        self._channels[topic] = _Channel(channel_id, type, qos)
        return self._channels[topic]

    def _metadata(self) -> dict[str, object]:
        first, last = self._span_ns or (0, 0)

        def extent() -> dict[str, object]:
            return {
                "starting_time": {"nanoseconds_since_epoch": first},
                "duration": {"nanoseconds": last - first},
                "message_count": sum(channel.count for channel in self._channels.values()),
            }

        topics = [
            {
                "topic_metadata": {
                    "name": name,
                    "type": channel.type,
                    "serialization_format": "cdr",
                    "offered_qos_profiles": channel.qos,
                },
                "message_count": channel.count,
            }
            for name, channel in self._channels.items()
        ]
        return {
            "rosbag2_bagfile_information": {
                "version": 5,
                "storage_identifier": "mcap",
                **extent(),
                "topics_with_message_count": topics,
                "compression_format": "",
                "compression_mode": "",
                "relative_file_paths": [self._name],
                "files": [{"path": self._name, **extent()}],
            }
        }
