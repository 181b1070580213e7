"""ROS 1 bags. rosbags' reader needs the index, which a bag that was never closed lacks."""

import struct
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

from uav_domain_experts.messages.codecs import Bytes
from uav_domain_experts.messages.stamps import NS_PER_S
from uav_domain_experts.sources.storage.base import (
    Block,
    Damaged,
    Report,
    Stored,
    Topic,
    read_at,
)
from uav_domain_experts.sources.storage.compression import decompress

MAGIC = b"#ROSBAG V2.0\n"

_MESSAGE, _BAG_HEADER, _CHUNK, _CHUNK_INFO, _CONNECTION = (bytes([op]) for op in (2, 3, 5, 6, 7))
_MAX_HEADER_BYTES = 2**16
_MALFORMED = (Damaged, KeyError, struct.error, UnicodeDecodeError)


class _Record(NamedTuple):
    """A record's header fields, and where its data lies."""

    fields: dict[bytes, bytes]
    start: int
    stop: int


class Ros1File:
    def __init__(self, path: Path, report: Report) -> None:
        self._file = path.open("rb", buffering=0)
        self._size = path.stat().st_size
        self._report = report
        self._connections: dict[int, tuple[str, str]] = {}
        self._counts: Counter[int] = Counter()
        self._chunks: dict[int, tuple[str, int]] = {}  # By offset: compression, and size after it.
        self.blocks = self._find_blocks()
        self._topics = {
            key: Topic(name, type, self._counts[key])
            for key, (name, type) in self._connections.items()
        }

    @property
    def topics(self) -> Collection[Topic]:
        return self._topics.values()

    def read(self, block: Block, names: Collection[str]) -> Iterator[Stored]:
        for key, arrival_ns, payload in self._messages(block):
            if (topic := self._topics.get(key)) and topic.name in names:
                yield Stored(arrival_ns, topic, payload)

    def close(self) -> None:
        self._file.close()

    def _find_blocks(self) -> list[Block]:
        chunks: list[Block] = []
        index: list[tuple[int, bytes]] = []  # Each chunk's first time, and its counts.
        indexed = False
        try:
            for fields, start, stop in _split(partial(read_at, self._file), len(MAGIC), self._size):
                if fields[b"op"] == _BAG_HEADER:
                    if fields.get(b"encryptor"):
                        raise Damaged("it is encrypted")
                    indexed = _number(fields[b"index_pos"]) > 0
                elif fields[b"op"] == _CHUNK:
                    self._chunks[start] = fields[b"compression"].decode(), _number(fields[b"size"])
                    # A chunk's length is 0 until the recorder has finished it.
                    chunks.append(Block(0, start, min(stop, self._size)))
                    if stop == start:
                        chunks[-1] = Block(0, start, self._size)
                        break
                elif fields[b"op"] == _CONNECTION and stop <= self._size:
                    self._connect(fields, read_at(self._file, start, stop - start))
                elif fields[b"op"] == _CHUNK_INFO and stop <= self._size:
                    index.append(
                        (_time_ns(fields[b"start_time"]), read_at(self._file, start, stop - start))
                    )
            if indexed and chunks and len(index) == len(chunks):
                for _, counts in index:
                    self._counts.update(dict(struct.iter_unpack("<II", counts)))
                return [c._replace(first_ns=ns) for c, (ns, _) in zip(chunks, index, strict=True)]
        except _MALFORMED as error:
            self._report(f"part of it cannot be read: {error}")
        if chunks:
            self._report("it has no index, as when it was cut short. Every whole message is kept")
        self._counts.clear()
        return [self._survey(chunk) for chunk in chunks]

    def _survey(self, chunk: Block) -> Block:
        messages = list(self._messages(chunk))
        self._counts.update(key for key, _, _ in messages)
        return chunk._replace(first_ns=min((ns for _, ns, _ in messages), default=0))

    def _connect(self, fields: dict[bytes, bytes], data: Bytes) -> None:
        package, _, name = _fields(bytes(data))[b"type"].decode().partition("/")
        topic = "/" + fields[b"topic"].decode().lstrip("/")
        self._connections[_number(fields[b"conn"])] = topic, f"{package}/msg/{name}"

    def _messages(self, chunk: Block) -> Iterator[tuple[int, int, Bytes]]:
        method, size = self._chunks[chunk.start]
        try:
            packed = read_at(self._file, chunk.start, chunk.stop - chunk.start)
            data = memoryview(packed if method == "none" else decompress(packed, method, size))
            records = _split(lambda at, length: bytes(data[at : at + length]), 0, len(data))
            for fields, start, stop in records:
                if stop > len(data):
                    break
                if fields[b"op"] == _CONNECTION:
                    self._connect(fields, data[start:stop])
                elif fields[b"op"] == _MESSAGE:
                    yield _number(fields[b"conn"]), _time_ns(fields[b"time"]), data[start:stop]
        except _MALFORMED as error:
            self._report(f"some of bytes {chunk.start:,} to {chunk.stop:,} are left out: {error}")


def _split(read: Callable[[int, int], bytes], offset: int, size: int) -> Iterator[_Record]:
    """The records whose headers are whole. The last one's data may run past `size`."""
    while offset + 4 <= size:
        length = _number(read(offset, 4))
        start = offset + 4 + length + 4
        if not 0 < length <= _MAX_HEADER_BYTES:
            raise Damaged(f"a record's header has {length:,} bytes")
        if start > size:
            return
        header = read(offset + 4, length + 4)
        offset = start + _number(header[length:])
        yield _Record(_fields(header[:length]), start, offset)


def _fields(header: bytes) -> dict[bytes, bytes]:
    fields, offset = {}, 0
    while offset < len(header):
        (length,) = struct.unpack_from("<I", header, offset)
        offset += 4 + length
        name, _, value = header[offset - length : offset].partition(b"=")
        fields[name] = value
    return fields


def _number(data: bytes) -> int:
    return int.from_bytes(data, "little")


def _time_ns(data: bytes) -> int:
    return _number(data[:4]) * NS_PER_S + _number(data[4:])
