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

FILE_BYTES = 2**29
"""A file's index stays in memory until it is closed, and FAT32 takes no file of 4 GiB."""

_CHUNK_BYTES = 2**20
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
_LATCHED_QOS_TEXT = yaml.safe_dump([_LATCHED_QOS], sort_keys=False)


@dataclass(slots=True)
class _Topic:
    type: str
    qos: str
    count: int = 0


@dataclass(slots=True)
class _Extent:
    count: int = 0
    first_ns: int = 0
    last_ns: int = 0

    def add(self, arrival_ns: int) -> None:
        self.first_ns = min(self.first_ns, arrival_ns) if self.count else arrival_ns
        self.last_ns, self.count = max(self.last_ns, arrival_ns), self.count + 1

    def as_metadata(self) -> dict[str, object]:
        return {
            "starting_time": {"nanoseconds_since_epoch": self.first_ns},
            "duration": {"nanoseconds": self.last_ns - self.first_ns},
            "message_count": self.count,
        }


class BagWriter:
    """Makes the folder `path`, which must be new or empty. Not for several threads at once.

    What was written before the last `sync` survives a power cut. `close` adds the index and
    metadata.yaml; `sources.bags.Bag` needs neither. A new file is begun past `file_bytes`.
    """

    def __init__(self, path: Path, file_bytes: int = FILE_BYTES) -> None:
        self.path, self._file_bytes = Path(path), file_bytes
        self._topics: dict[str, _Topic] = {}
        self._whole = _Extent()
        self._files: dict[str, _Extent] = {}
        self._failed = False
        with self._writing():
            self.path.mkdir(parents=True, exist_ok=True)
            if any(self.path.iterdir()):
                raise RecordingError(f"{self.path} already exists: choose another name")
            self._begin_file()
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
        qos = _LATCHED_QOS_TEXT if latched else ""
        known = self._topics.get(topic) or _Topic(type, qos)
        if known.type != type:
            raise RecordingError(f"{topic} holds {known.type}, and cannot take {type}")
        with self._writing():
            if self._file.tell() >= self._file_bytes:
                self._end_file()
                self._begin_file()
            if topic not in self._channels:
                self._open_channel(topic, known, data)
            self._mcap.add_message(self._channels[topic], arrival_ns, data, arrival_ns)
        known.count += 1
        self._whole.add(arrival_ns)
        self._extent.add(arrival_ns)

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

    def _begin_file(self) -> None:
        name = f"{self.path.resolve().name}_{len(self._files)}.mcap"
        self._file = (self.path / name).open("xb")
        self._extent = self._files[name] = _Extent()
        self._channels: dict[str, int] = {}
        self._schemas: dict[str, int] = {}
        # Frames are compressed already, and compressing them again would only cost time.
        self._mcap = Writer(self._file, _CHUNK_BYTES, CompressionType.NONE)
        self._mcap.start(profile="ros2", library="uav_domain_experts")
        self.sync()
        sync_folder(self.path)

    def _end_file(self) -> None:
        self._mcap.finish()  # type: ignore[no-untyped-call]
        self._file.flush()
        os.fsync(self._file.fileno())
        self._file.close()

    def _finish(self) -> None:
        with self._writing():
            self._end_file()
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

    def _open_channel(self, name: str, topic: _Topic, data: bytes) -> None:
        if topic.type not in self._schemas:
            definition = definition_of(data, topic.type).encode()
            self._schemas[topic.type] = self._mcap.register_schema(
                topic.type, "ros2msg", definition
            )
        self._channels[name] = self._mcap.register_channel(
            name, "cdr", self._schemas[topic.type], {"offered_qos_profiles": topic.qos}
        )
        self._topics[name] = topic

    def _metadata(self) -> dict[str, object]:
        topics = [
            {
                "topic_metadata": {
                    "name": name,
                    "type": topic.type,
                    "serialization_format": "cdr",
                    "offered_qos_profiles": topic.qos,
                },
                "message_count": topic.count,
            }
            for name, topic in self._topics.items()
        ]
        return {
            "rosbag2_bagfile_information": {
                "version": 5,
                "storage_identifier": "mcap",
                **self._whole.as_metadata(),
                "topics_with_message_count": topics,
                "compression_format": "",
                "compression_mode": "",
                "relative_file_paths": list(self._files),
                "files": [{"path": name, **own.as_metadata()} for name, own in self._files.items()],
            }
        }
