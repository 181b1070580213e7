"""Reading bags: rosbag2 in MCAP or SQLite, split or compressed, whole or damaged, and ROS 1."""

import heapq
import itertools
import tempfile
from collections.abc import Collection, Iterator, Mapping
from contextlib import ExitStack
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from uav_domain_experts.core.errors import SourceError
from uav_domain_experts.messages.codecs import Bytes
from uav_domain_experts.messages.deserialise import deserialise, from_ros1
from uav_domain_experts.sources.problems import Problems
from uav_domain_experts.sources.storage import compression, mcap_file, ros1_file, sqlite_file
from uav_domain_experts.sources.storage.base import Damaged, StorageFile, Topic
from uav_domain_experts.sources.text_files import read_yaml
from uav_domain_experts.sources.walking import natural_order

__all__ = ["Bag", "BagMessage", "Topic", "is_bag"]

MAX_HELD_BYTES = 2**30
"""The memory for messages that wait for earlier ones, which may lie anywhere in the bag."""

_BYTES_BESIDE_PAYLOAD = 600
_SUFFIXES = (".mcap", ".db3", ".mcap.zstd", ".db3.zstd", ".bag", ".bag.active")
_METADATA = "metadata.yaml"


class BagMessage:
    """`arrival_ns` is when the recorder received it. A damaged one raises `SourceError` on use."""

    def __init__(
        self,
        topic: str,
        type: str,
        arrival_ns: int,
        data: Bytes,
        *,
        ros1: bool = False,
        definition: str = "",
    ) -> None:
        self.topic = topic
        self.type = type
        self.arrival_ns = arrival_ns
        self._payload = data
        self._ros1 = ros1
        self._definition = definition

    @property
    def data(self) -> bytes:
        """The message as CDR, also from a ROS 1 bag."""
        return bytes(self._cdr())

    @property
    def size(self) -> int:
        return len(self._payload)

    @cached_property
    def message(self) -> Any:
        return deserialise(memoryview(self._cdr()), self.type, self._definition)

    def _cdr(self) -> Bytes:
        if self._ros1:
            return from_ros1(self._payload, self.type)
        if self._payload[:4] != compression.ZSTD_MAGIC:  # CDR starts with a zero.
            return self._payload
        try:
            return compression.decompress_message(self._payload)
        except Damaged as error:
            raise SourceError(str(error)) from None


class Bag:
    """A bag's folder, its metadata.yaml, or one of its files. Nothing is written beside it.

    All that is readable is read, and `problems` says what was not.
    """

    def __init__(self, path: Path) -> None:
        path = Path(path)
        self.path = path.parent if path.name == _METADATA else path
        self.problems = Problems()
        self._files: list[StorageFile] = []
        self._resources = ExitStack()
        try:
            self._open_all(self._paths())
        except BaseException:
            self.close()
            raise
        topics: dict[str, Topic] = {}
        for topic in itertools.chain.from_iterable(file.topics for file in self._files):
            known = topics.get(topic.name, replace(topic, count=0))
            topics[topic.name] = replace(known, count=known.count + topic.count)
        self.topics: Mapping[str, Topic] = topics

    def __enter__(self) -> "Bag":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._resources.close()

    def messages(self, topics: Collection[str] | None = None) -> Iterator[BagMessage]:
        """In order of arrival, and in the order written where two arrived at once."""
        names = frozenset(self.topics if topics is None else topics)
        written = [(block, file) for file in self._files for block in file.blocks]
        waiting: list[tuple[int, int, int, BagMessage]] = []
        held_bytes = 0

        def take() -> BagMessage:
            nonlocal held_bytes
            message = heapq.heappop(waiting)[-1]
            held_bytes -= message.size + _BYTES_BESIDE_PAYLOAD
            return message

        for place, (block, file) in sorted(enumerate(written), key=lambda e: e[1][0].first_ns):
            while waiting and waiting[0][:2] < (block.first_ns, place):
                yield take()
            ros1 = isinstance(file, ros1_file.Ros1File)
            for row, (arrival_ns, topic, payload) in enumerate(file.read(block, names)):
                while held_bytes > MAX_HELD_BYTES:
                    self.problems.report(
                        f"{self.path}: its times are too jumbled to be sorted whole"
                    )
                    yield take()
                message = BagMessage(
                    topic.name,
                    topic.type,
                    arrival_ns,
                    payload,
                    ros1=ros1,
                    definition=topic.definition,
                )
                heapq.heappush(waiting, (arrival_ns, place, row, message))
                held_bytes += message.size + _BYTES_BESIDE_PAYLOAD
        while waiting:
            yield take()

    def _paths(self) -> list[Path]:
        if not self.path.exists():
            raise SourceError(f"{self.path} does not exist")
        if not self.path.is_dir():
            return [self.path]
        found = {path.name: path for path in _storage_files(self.path)}
        if not found:
            raise SourceError(f"{self.path} is not a bag: it has no .mcap, .db3 or .bag file")
        for name in self._listed():
            if name not in found and name.removesuffix(".zstd") not in found:
                self.problems.report(f"{self.path}: {name} is in {_METADATA}, but is missing")
        # Playing a compressed bag leaves each file beside its compressed self.
        doubles = {f"{name}.zstd" for name in found}
        return [path for name, path in found.items() if name not in doubles]

    def _listed(self) -> list[str]:
        """The files that metadata.yaml names. It serves only to tell which have gone missing."""
        path = self.path / _METADATA
        if not path.is_file():
            return []
        try:
            content: Any = read_yaml(path)
            listed = content["rosbag2_bagfile_information"]["relative_file_paths"]
            return [Path(name).name for name in listed]
        except (SourceError, KeyError, TypeError):
            self.problems.report(f"{path} is damaged, so the files beside it are read without it")
            return []

    def _open_all(self, paths: list[Path]) -> None:
        faults = []
        for path in sorted(paths, key=natural_order):
            try:
                self._files.append(self._open(path))
                self._resources.callback(self._files[-1].close)
            except Damaged as error:
                faults.append(f"{path} cannot be read: {error}")
        if not self._files:
            raise SourceError("; ".join(faults[:3]))
        for fault in faults:
            self.problems.report(fault)

    def _open(self, path: Path) -> StorageFile:
        def report(text: str) -> None:
            self.problems.report(f"{path}: {text}")

        plain = path
        if _head(path).startswith(compression.ZSTD_MAGIC):
            plain = Path(self._resources.enter_context(tempfile.TemporaryDirectory())) / "bag"
            try:
                compression.decompress_file(path, plain)
            except Damaged as error:
                report(str(error))
        head = _head(plain)
        if head.startswith(mcap_file.MAGIC):
            return mcap_file.McapFile(plain, report)
        if head.startswith(sqlite_file.MAGIC):
            return sqlite_file.SqliteFile(plain, report)
        if head.startswith(ros1_file.MAGIC):
            return ros1_file.Ros1File(plain, report)
        raise Damaged(f"expected MCAP, SQLite or a ROS 1 bag, found {head or 'an empty file'!r}")


def is_bag(path: Path) -> bool:
    if path.is_dir():
        return bool(_storage_files(path))
    return path.name == _METADATA or path.name.lower().endswith(_SUFFIXES)


def _storage_files(folder: Path) -> list[Path]:
    return [
        path
        for path in folder.iterdir()
        if path.name.lower().endswith(_SUFFIXES) and path.name[0] != "." and path.is_file()
    ]


def _head(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(16)
