"""rosbag2's SQLite files, whole or cut short, read without writing anything beside them."""

import sqlite3
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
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
from uav_domain_experts.sources.storage.sqlite_pages import Pages

MAGIC = b"SQLite format 3\0"

_BLOCK_ROWS = 4096
_SCAN = "SELECT rowid, topic_id, timestamp, length(data) FROM messages ORDER BY rowid"
_QUERIES_IN_PLACE_OF_DATA = (
    "SELECT 1 FROM sqlite_master AS t, pragma_table_xinfo(t.name) AS c "
    "WHERE t.name COLLATE NOCASE IN ('topics', 'messages', 'message_definitions') "
    "AND (t.sql NOT LIKE 'CREATE TABLE%' OR c.hidden)"
)
"""Reading such a table would run the file's own SQL, which need never end."""
_DEFINITIONS = (
    "SELECT topic_type, encoded_message_definition FROM message_definitions "
    "WHERE encoding = 'ros2msg'"
)


class SqliteFile:
    """A block is a run of rows or, where SQLite cannot list the rows, a run of pages."""

    def __init__(self, path: Path, report: Report) -> None:
        self._report = report
        self._counts: Counter[int] = Counter()
        self._pages: Pages | None = None
        try:
            self._database = _connect(path)
            if self._database.execute(_QUERIES_IN_PLACE_OF_DATA).fetchone():
                raise Damaged("it has a view or a computed column, which no recorder writes")
            rows = self._database.execute("SELECT id, name, type FROM topics").fetchall()
        except (sqlite3.Error, UnicodeDecodeError) as error:
            raise Damaged(f"its table of topics cannot be read: {error}") from None
        try:
            # SQLite would fill a last page that is cut with zeros, and not say so.
            if not _has_log(path) and path.stat().st_size < _stated_size(path):
                raise sqlite3.DatabaseError("it is shorter than its header says")
            self.blocks = self._find_blocks(self._database.execute(_SCAN))
        except sqlite3.Error as error:
            self._report_damage(error)
            self._pages = pages = Pages(path)
            self.blocks = self._find_blocks(
                (number, cell.topic_id, cell.timestamp, cell.length)
                for number in range(2, pages.count + 1)
                for cell in pages.cells(number)
            )
        definitions = self._read_definitions()
        self._topics = {
            key: Topic(str(name), str(type), self._counts[key], definitions.get(type, ""))
            for key, name, type in rows
            if isinstance(key, int)
        }

    @property
    def topics(self) -> Collection[Topic]:
        return self._topics.values()

    def read(self, block: Block, names: Collection[str]) -> Iterator[Stored]:
        keys = [key for key, topic in self._topics.items() if topic.name in names]
        if self._pages is None:
            rows = self._select(keys, block.start, block.stop)
        else:
            rows = [
                (cell.timestamp, cell.topic_id, self._pages.data(cell))
                for number in range(block.start, block.stop)
                for cell in self._pages.cells(number)
                if cell.topic_id in keys
            ]
        for arrival_ns, key, data in rows:
            if isinstance(arrival_ns, int) and isinstance(data, bytes):
                yield Stored(arrival_ns, self._topics[key], data)

    def close(self) -> None:
        self._database.close()
        if self._pages is not None:
            self._pages.close()

    def _read_definitions(self) -> dict[str, str]:
        try:
            return {name: str(text) for name, text in self._database.execute(_DEFINITIONS)}
        except sqlite3.Error:  # Humble's bags have no such table.
            return {}

    def _select(self, keys: list[int], start: int, stop: int) -> list[Any]:
        """The rows from `start` to `stop`, halving the range to get round the damaged ones."""
        query = (
            "SELECT timestamp, topic_id, data FROM messages WHERE rowid BETWEEN ? AND ? "
            f"AND topic_id IN ({','.join(map(str, keys))}) ORDER BY rowid"
        )
        try:
            return self._database.execute(query, (start, stop - 1)).fetchall()
        except sqlite3.Error as error:
            self._report_damage(error)
        if stop - start == 1:
            return []
        middle = (start + stop) // 2
        return self._select(keys, start, middle) + self._select(keys, middle, stop)

    def _find_blocks(self, rows: Iterable[tuple[int, int, int, int]]) -> list[Block]:
        """From each message's row or page, topic, time and length."""
        self._counts.clear()
        blocks: list[Block] = []
        first_ns = start = stop = size = 0
        for place, key, time_ns, length in rows:
            if not (isinstance(time_ns, int) and length):
                continue
            if place < stop - 1:
                raise sqlite3.DatabaseError("its rows are out of order")
            self._counts[key] += 1
            if size and place >= stop and (size >= BLOCK_BYTES or place - start >= _BLOCK_ROWS):
                blocks.append(Block(first_ns, start, stop))
                size = 0
            if not size:
                first_ns, start = time_ns, place
            first_ns, stop, size = min(first_ns, time_ns), place + 1, size + length
        return [*blocks, Block(first_ns, start, stop)] if size else blocks

    def _report_damage(self, error: sqlite3.Error) -> None:
        self._report(f"it is cut short or damaged ({error}). Every readable message is kept")


def _has_log(path: Path) -> bool:
    log = Path(f"{path.resolve()}-wal")
    return log.is_file() and log.stat().st_size > 0


def _stated_size(path: Path) -> int:
    with path.open("rb") as file:
        header = file.read(32)
    return int.from_bytes(header[16:18], "big") * int.from_bytes(header[28:32], "big")


def _connect(path: Path) -> sqlite3.Connection:
    """An ordinary read-only connection would still make -shm and -wal files beside the bag."""
    # With no locks and sole use, the write-ahead log is indexed in memory.
    mode = "mode=ro&vfs=unix-none" if _has_log(path) else "immutable=1"
    database = sqlite3.connect(f"{path.resolve().as_uri()}?{mode}", uri=True)
    database.execute("PRAGMA locking_mode = EXCLUSIVE")
    database.execute("PRAGMA writable_schema = ON")  # Accept a file shorter than its header says.
    return database
