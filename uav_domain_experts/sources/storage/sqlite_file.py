"""rosbag2's SQLite files, whole or cut short, read without writing anything beside them."""

import sqlite3
from collections import Counter
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

from uav_domain_experts.sources.storage.base import (
    BLOCK_BYTES,
    Block,
    Damaged,
    Report,
    Stored,
    Topic,
)

MAGIC = b"SQLite format 3\0"

_BLOCK_ROWS = 4096
_SCAN = "SELECT rowid, topic_id, timestamp, length(data) FROM messages WHERE rowid >= ? ORDER BY 1"


class SqliteFile:
    def __init__(self, path: Path, report: Report) -> None:
        self._report = report
        self._counts: Counter[int] = Counter()
        try:
            self._database = _connect(path)
            rows = self._database.execute("SELECT id, name, type FROM topics").fetchall()
            self._database.execute(_SCAN + " LIMIT 0", (0,))
        except sqlite3.Error as error:
            raise Damaged(f"its tables of topics and messages cannot be read: {error}") from None
        self.blocks = self._find_blocks(last_row=path.stat().st_size + 2**24)
        self._topics = {
            key: Topic(str(name), str(type), self._counts[key]) for key, name, type in rows
        }

    @property
    def topics(self) -> Collection[Topic]:
        return self._topics.values()

    def read(self, block: Block, names: Collection[str]) -> Iterator[Stored]:
        keys = ",".join(f"{key:d}" for key, topic in self._topics.items() if topic.name in names)
        query = (
            "SELECT timestamp, topic_id, data FROM messages "
            f"WHERE rowid >= ? AND rowid < ? AND topic_id IN ({keys}) ORDER BY rowid"
        )
        for arrival_ns, key, data in self._salvage(query, block.start, block.stop):
            if isinstance(arrival_ns, int) and isinstance(data, bytes):
                yield Stored(arrival_ns, self._topics[key], data)

    def close(self) -> None:
        self._database.close()

    def _salvage(self, query: str, start: int, stop: int) -> list[Any]:
        """The rows from `start` to `stop`, halving the range to get round the damaged ones."""
        try:
            return self._database.execute(query, (start, stop)).fetchall()
        except sqlite3.Error as error:
            if stop - start > 1:
                middle = (start + stop) // 2
                return self._salvage(query, start, middle) + self._salvage(query, middle, stop)
            self._report_damage(error)
            return []

    def _find_blocks(self, last_row: int) -> list[Block]:
        blocks: list[Block] = []
        first_ns = start = stop = count = size = 0
        for row, key, time_ns, length in self._scan(last_row):
            if not isinstance(time_ns, int) or length is None:
                continue
            self._counts[key] += 1
            if count == 0:
                first_ns, start = time_ns, row
            elif time_ns < first_ns:
                first_ns = time_ns
            stop, count, size = row + 1, count + 1, size + length
            if size >= BLOCK_BYTES or count >= _BLOCK_ROWS:
                blocks.append(Block(first_ns, start, stop))
                count = size = 0
        return [*blocks, Block(first_ns, start, stop)] if count else blocks

    def _scan(self, last_row: int) -> Iterator[Any]:
        """Every row that can be reached, stepping over damage in ever longer strides."""
        start, stride = 0, 0
        while start <= last_row:
            # sqlite3 reads a row ahead, so the last sound row is lost with the error that follows
            # it. After an error, rows are asked for one at a time until one is found.
            try:
                found = False
                for row in self._database.execute(_SCAN + " LIMIT 1" * bool(stride), (start,)):
                    yield row
                    start, found = max(start, row[0]) + 1, True
                if not (found and stride):
                    return
                stride = 0
            except sqlite3.Error as error:
                self._report_damage(error)
                start += stride
                stride += stride // 8 + 1

    def _report_damage(self, error: sqlite3.Error) -> None:
        self._report(f"it is cut short or damaged ({error}). Every readable message is kept")


def _connect(path: Path) -> sqlite3.Connection:
    """An ordinary read-only connection would still make -shm and -wal files beside the bag."""
    log = path.resolve().with_name(f"{path.resolve().name}-wal")
    has_log = log.is_file() and log.stat().st_size > 0
    # With no locks and sole use, the write-ahead log is indexed in memory.
    mode = "mode=ro&vfs=unix-none" if has_log else "immutable=1"
    database = sqlite3.connect(f"{path.resolve().as_uri()}?{mode}", uri=True)
    database.execute("PRAGMA locking_mode = EXCLUSIVE")
    database.execute("PRAGMA writable_schema = ON")  # Accept a file shorter than its header says.
    return database
