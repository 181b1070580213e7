"""Finding a damaged SQLite bag's messages page by page.

SQLite reaches a row only through the pages of its tree, and writes those after the rows that they
lead to. So in a file that is cut short, it cannot reach the last few thousand rows.
"""

import struct
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from uav_domain_experts.sources.storage.base import MAX_RECORD_BYTES, read_at

_TABLE_LEAF = 0x0D
_INTEGER_BYTES = {1: 1, 2: 2, 3: 3, 4: 4, 5: 6, 6: 8, 8: 0, 9: 0}
_THE_NUMBER_ONE = 9
_FIRST_BLOB = 12


class Cell(NamedTuple):
    """A row of `messages`. Its data is `head`, continued from the page `overflow`."""

    topic_id: int
    timestamp: int
    length: int
    head: bytes
    overflow: int


class Pages:
    def __init__(self, path: Path) -> None:
        self._file = path.open("rb", buffering=0)
        header = read_at(self._file, 16, 5)
        size, reserved = int.from_bytes(header[:2], "big"), header[4]
        self._size = 2**16 if size == 1 else size
        self._usable = self._size - reserved
        self.count = path.stat().st_size // self._size

    def close(self) -> None:
        self._file.close()

    def cells(self, number: int) -> Iterator[Cell]:
        """The messages that begin on a page. Pages count from 1."""
        page = self._read(number)
        if page[0] != _TABLE_LEAF:
            return
        for index in range(min(int.from_bytes(page[3:5], "big"), self._size // 8)):
            try:
                cell = self._cell(page, struct.unpack_from(">H", page, 8 + 2 * index)[0])
            except (IndexError, KeyError, struct.error):
                continue
            if cell is not None:
                yield cell

    def data(self, cell: Cell) -> bytes | None:
        """None if part of it is missing."""
        parts, missing, number = [cell.head], cell.length - len(cell.head), cell.overflow
        while missing > 0:
            if not 1 < number <= self.count:
                return None
            page = self._read(number)
            parts.append(page[4 : min(4 + missing, self._usable)])
            missing, number = missing - len(parts[-1]), int.from_bytes(page[:4], "big")
        return b"".join(parts)

    def _read(self, number: int) -> bytes:
        return read_at(self._file, (number - 1) * self._size, self._size)

    def _cell(self, page: bytes, offset: int) -> Cell | None:
        size, offset = _varint(page, offset)
        _, start = _varint(page, offset)  # The row's number.
        header_size, offset = _varint(page, start)
        kinds = []
        while offset < start + header_size:
            kind, offset = _varint(page, offset)
            kinds.append(kind)
        if len(kinds) != 4 or kinds[0] != 0 or kinds[3] < _FIRST_BLOB or kinds[3] % 2:
            return None  # A row of another table.
        numbers = []
        for kind in kinds[1:3]:
            stored = page[offset : offset + _INTEGER_BYTES[kind]]
            numbers.append(int.from_bytes(stored, "big", signed=True) + (kind == _THE_NUMBER_ONE))
            offset += len(stored)
        length, end = (kinds[3] - _FIRST_BLOB) // 2, start + self._bytes_on_page(size)
        if offset - start + length != size or length > min(
            MAX_RECORD_BYTES, self.count * self._size
        ):
            return None
        overflow = int.from_bytes(page[end : end + 4], "big") if end - start < size else 0
        return Cell(numbers[0], numbers[1], length, page[offset:end], overflow)

    def _bytes_on_page(self, size: int) -> int:
        """How much of a row stays on its leaf, by SQLite's file format."""
        most, least = self._usable - 35, (self._usable - 12) * 32 // 255 - 23
        if size <= most:
            return size
        kept = least + (size - least) % (self._usable - 4)
        return kept if kept <= most else least


def _varint(data: bytes, offset: int) -> tuple[int, int]:
    value = 0
    for index in range(offset, offset + 8):
        value = value << 7 | data[index] & 0x7F
        if data[index] < 0x80:
            return value, index + 1
    return value << 8 | data[offset + 8], offset + 9
