"""MCAP files, whole or cut short.

The `mcap` library parses the descriptions of topics. The walk over the records is ours, because
its readers stop at the first fault, drop an unfinished chunk, and copy every message twice.
"""

import io
import struct
from collections import Counter
from collections.abc import Collection, Iterator
from pathlib import Path

from isal.isal_zlib import crc32
from mcap.data_stream import ReadDataStream
from mcap.exceptions import McapError
from mcap.opcode import Opcode
from mcap.records import Channel, ChunkIndex, Schema, Statistics

from uav_domain_experts.messages.codecs import Bytes
from uav_domain_experts.sources.storage.base import (
    BLOCK_BYTES,
    Block,
    Damaged,
    Report,
    Stored,
    Topic,
    read_at,
)
from uav_domain_experts.sources.storage.compression import decompress

MAGIC = b"\x89MCAP0\r\n"

_RECORD = struct.Struct("<BQ")  # Opcode, length.
_MESSAGE = struct.Struct("<HIQQ")  # Channel, sequence, log time, publish time.
_CHUNK = struct.Struct("<QQQII")  # First and last time, size, CRC, length of the method's name.
_FOOTER = struct.Struct("<BQQQI8s")  # Opcode, length, summary's offset, its index's, CRC, magic.
_MALFORMED = (Damaged, McapError, struct.error, UnicodeDecodeError)


class McapFile:
    def __init__(self, path: Path, report: Report) -> None:
        self._file = path.open("rb", buffering=0)
        self._size = path.stat().st_size
        self._report = report
        self._types: dict[int, str] = {}
        self._definitions: dict[int, str] = {}
        self._channels: dict[int, Channel] = {}
        self._counts: Counter[int] = Counter()
        self._indexed: list[Block] = []
        summarised = self._read_summary()
        self.blocks = self._indexed if summarised and self._indexed else self._find_blocks()
        if not summarised:
            self._counts.clear()
            for block in self.blocks:
                for opcode, body in self._records(block):
                    self._describe(opcode, body)
        self._topics = {
            key: Topic(
                channel.topic,
                self._types.get(channel.schema_id, ""),
                self._counts[key],
                self._definitions.get(channel.schema_id, ""),
            )
            for key, channel in self._channels.items()
        }

    @property
    def topics(self) -> Collection[Topic]:
        return self._topics.values()

    def read(self, block: Block, names: Collection[str]) -> Iterator[Stored]:
        for opcode, body in self._records(block):
            if opcode == Opcode.MESSAGE and len(body) >= _MESSAGE.size:
                channel, _, arrival_ns, _ = _MESSAGE.unpack_from(body)
                if (topic := self._topics.get(channel)) and topic.name in names:
                    yield Stored(arrival_ns, topic, body[_MESSAGE.size :])

    def close(self) -> None:
        self._file.close()

    def _find_blocks(self) -> list[Block]:
        """Hop from record to record. A block is a chunk, or a run of records outside chunks."""
        blocks: list[Block] = []
        start, in_run = len(MAGIC), False
        while len(head := read_at(self._file, start, _RECORD.size + _MESSAGE.size)) >= _RECORD.size:
            opcode, length = _RECORD.unpack_from(head)
            if opcode in (Opcode.DATA_END, Opcode.FOOTER):
                return blocks
            if opcode == 0:  # A power cut can leave zeros.
                break
            stop = min(start + _RECORD.size + length, self._size)
            head = head.ljust(_RECORD.size + _MESSAGE.size, b"\0")
            if opcode == Opcode.CHUNK:
                blocks.append(Block(struct.unpack_from("<Q", head, _RECORD.size)[0], start, stop))
                in_run = False
            elif opcode in (Opcode.MESSAGE, Opcode.SCHEMA, Opcode.CHANNEL):
                timed = opcode == Opcode.MESSAGE
                time_ns = _MESSAGE.unpack_from(head, _RECORD.size)[2] if timed else 2**64
                if in_run and start - blocks[-1].start < BLOCK_BYTES:
                    blocks[-1] = Block(min(blocks[-1].first_ns, time_ns), blocks[-1].start, stop)
                else:
                    blocks.append(Block(time_ns, start, stop))
                in_run = True
            if start + _RECORD.size + length > self._size:
                break
            start = stop
        self._report(
            f"it is cut short, as when a recording is not closed: whole to byte {start:,} of "
            f"{self._size:,}. Every whole message is kept"
        )
        return blocks

    def _read_summary(self) -> bool:
        """Take the topics, counts and chunks from the end of the file, if they are sound there."""
        footer_at = self._size - _FOOTER.size
        if footer_at < len(MAGIC):
            return False
        *_, start, _, crc, magic = _FOOTER.unpack(read_at(self._file, footer_at, _FOOTER.size))
        if magic != MAGIC or not 0 < start < footer_at:
            return False
        try:
            summary = read_at(self._file, start, self._size - start - len(MAGIC) - 4)
            if crc and crc32(summary) != crc:
                return False
            for opcode, body, whole in _split(memoryview(summary)):
                if whole:
                    self._describe(opcode, body)
        except Damaged:
            return False
        described = all(channel.schema_id in self._types for channel in self._channels.values())
        return described and bool(self._counts) and self._counts.keys() <= self._channels.keys()

    def _describe(self, opcode: int, body: memoryview) -> None:
        try:
            if opcode == Opcode.MESSAGE:
                self._counts[_MESSAGE.unpack_from(body)[0]] += 1
            elif opcode == Opcode.SCHEMA:
                schema = Schema.read(ReadDataStream(io.BytesIO(body)))
                self._types[schema.id] = schema.name
                if schema.encoding == "ros2msg":
                    self._definitions[schema.id] = schema.data.decode(errors="replace")
            elif opcode == Opcode.CHANNEL:
                channel = Channel.read(ReadDataStream(io.BytesIO(body)))
                self._channels[channel.id] = channel
            elif opcode == Opcode.CHUNK_INDEX:
                index = ChunkIndex.read(ReadDataStream(io.BytesIO(body)))
                start = min(index.chunk_start_offset, self._size)
                stop = min(start + index.chunk_length, self._size)
                self._indexed.append(Block(index.message_start_time, start, stop))
            elif opcode == Opcode.STATISTICS:
                statistics = Statistics.read(ReadDataStream(io.BytesIO(body)))
                self._counts = Counter(statistics.channel_message_counts)
        except _MALFORMED:
            self._report("the description of a topic is damaged, so its messages are left out")

    def _records(self, block: Block) -> Iterator[tuple[int, memoryview]]:
        try:
            data = memoryview(read_at(self._file, block.start, block.stop - block.start))
            records = list(_split(data))
            if not records:
                raise Damaged("they hold no record")
            for opcode, body, whole in records:
                if opcode == Opcode.CHUNK:
                    inner = _split(memoryview(_unpack_chunk(body, whole)))
                    yield from ((code, record) for code, record, intact in inner if intact)
                elif whole:
                    yield opcode, body
                elif block.stop < self._size:
                    raise Damaged("a record has a wrong length")
        except _MALFORMED as error:
            self._report(f"bytes {block.start:,} to {block.stop:,} are left out: {error}")


def _split(data: memoryview) -> Iterator[tuple[int, memoryview, bool]]:
    """Each record's opcode and body, and whether the body is all there."""
    offset = 0
    while offset + _RECORD.size <= len(data):
        opcode, length = _RECORD.unpack_from(data, offset)
        if opcode == 0:
            return
        offset += _RECORD.size + length
        yield opcode, data[offset - length : offset], offset <= len(data)


def _unpack_chunk(body: memoryview, whole: bool) -> Bytes:
    _, _, size, crc, name_length = _CHUNK.unpack_from(body)
    method = str(body[_CHUNK.size : _CHUNK.size + name_length], "utf-8")
    (length,) = struct.unpack_from("<Q", body, _CHUNK.size + name_length)
    packed = body[_CHUNK.size + name_length + 8 :][:length]
    if not whole:  # It has no checksum to go by, and zeros at its end may be a power cut's.
        packed = packed[: len(bytes(packed).rstrip(b"\0"))]
    records = decompress(packed, method, size) if method else packed
    if whole and crc and crc32(records) != crc:
        raise Damaged("a chunk fails its checksum")
    return records
