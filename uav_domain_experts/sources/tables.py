"""CSV tables as people and spreadsheets save them."""

import csv
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from uav_domain_experts.core.errors import SourceError
from uav_domain_experts.sources.text_files import read_text

_SEPARATORS = ",;\t|"
_MAX_TITLE_LINES = 30
_LARGEST = 1e20
_UNKNOWN = frozenset({"", "-", "--", "na", "n/a", "#n/a", "nan", "none", "null", "unknown"})
_UNIT = re.compile(r"[(\[]([^()\[\]]*)[)\]]\s*$")
_DECIMAL_COMMA = re.compile(r"[+-]?\d*,\d+(e[+-]?\d+)?", re.IGNORECASE)
_GROUPED = {mark: re.compile(rf"[+-]?[1-9]\d{{0,2}}(\{mark}\d{{3}})+") for mark in ",."}


class NoHeader(SourceError):
    """The file is not the kind of table that was looked for."""


@dataclass(frozen=True, slots=True)
class Column:
    """`Height Above Takeoff (Feet)` has the key `height_above_takeoff` and the unit `feet`."""

    index: int
    title: str
    key: str
    unit: str

    @classmethod
    def titled(cls, index: int, title: str) -> "Column":
        name = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", _UNIT.sub("", title))
        unit = _UNIT.search(title)
        key = "_".join(re.findall(r"[^\W_]+", name.lower()))
        return cls(index, title, key, unit[1].strip().lower() if unit else "")


@dataclass(frozen=True, slots=True)
class Row:
    """`cells` are stripped, and as many as the columns."""

    line: int
    cells: Sequence[str]


class Table:
    def __init__(self, path: Path, columns: Sequence[Column], rows: Sequence[Row]) -> None:
        self.path = path
        self.columns = columns
        self.rows = rows
        self._decimal_marks: set[str] | None = None

    def column(self, *keys: str) -> Column | None:
        """The column with the first of `keys` that the table has."""
        for key in keys:
            found = [column for column in self.columns if column.key == key]
            if len(found) > 1:
                titles = " and ".join(repr(column.title) for column in found)
                raise SourceError(f"{self.path} has both {titles}: remove or rename one")
            if found:
                return found[0]
        return None

    def text(self, row: Row, column: Column) -> str | None:
        """None for an empty cell, and for one that says "n/a" or the like."""
        cell = row.cells[column.index]
        return None if cell.lower() in _UNKNOWN else cell

    def number(self, row: Row, column: Column) -> float | None:
        """With a decimal point or comma. `1,234` is read as the file's other numbers suggest."""
        if (cell := self.text(row, column)) is None:
            return None
        plain = cell.replace("\N{MINUS SIGN}", "-")
        if "," in plain or _GROUPED["."].fullmatch(plain):
            plain = self._with_decimal_point(plain, row, column)
        try:
            value = float(plain)
        except ValueError:
            raise self.error(row, column, "is not a number") from None
        if not abs(value) < _LARGEST:
            raise self.error(row, column, "is not a finite number, or is far too large")
        return value

    def error(self, row: Row, column: Column, complaint: str) -> SourceError:
        cell = row.cells[column.index]
        return SourceError(f"{self.path}, line {row.line}, {column.title}: {cell!r} {complaint}")

    def _with_decimal_point(self, cell: str, row: Row, column: Column) -> str:
        whole, mark, fraction = re.split(r"([.,])(?=[^.,]*$)", cell)
        other = "." if mark == "," else ","
        if _GROUPED[other].fullmatch(whole):
            return f"{whole.replace(other, '')}.{fraction}"
        if _GROUPED[mark].fullmatch(cell):
            marks = self._marks_in_use()
            if mark in whole or (marks == {other} and mark == ","):
                return cell.replace(mark, "")
            if marks != {mark} and (mark == "," or marks == {","}):
                raise self.error(
                    row, column, "could be a fraction or thousands: remove thousands separators"
                )
        return f"{whole}.{fraction}"

    def _marks_in_use(self) -> set[str]:
        """The decimal marks of the numbers that can be read in only one way."""
        if self._decimal_marks is None:
            self._decimal_marks = {
                mark
                for row in self.rows
                for cell in row.cells
                for mark in ",."
                if mark in cell
                and _DECIMAL_COMMA.fullmatch(cell.replace(mark, ","))
                and not _GROUPED[mark].fullmatch(cell)
            }
        return self._decimal_marks


def read_table(
    path: Path, is_header: Callable[[Sequence[Column]], bool], expected: str = "a header"
) -> Table:
    """The rows under the first line that `is_header`, whatever separates its columns.

    `expected` describes the header in the error that says there is none.
    """
    lines = read_text(path).split("\n")
    for start, line in enumerate(lines[:_MAX_TITLE_LINES]):
        for separator in sorted(_SEPARATORS, key=line.count, reverse=True):
            titles = next(_rows(path, [line], separator, start), Row(0, ())).cells
            columns = [Column.titled(index, title) for index, title in enumerate(titles)]
            if columns and is_header(columns):
                rows = _rows(path, lines[start + 1 :], separator, start + 1)
                body = [_fitted(path, row, len(columns)) for row in rows if row.cells != titles]
                return Table(path, columns, body)
    first = next((line for line in lines if line.strip()), "")
    raise NoHeader(f"{path}: expected {expected}, found {first[:200]!r}")


def _rows(path: Path, lines: Sequence[str], separator: str, skipped: int) -> Iterator[Row]:
    reader = csv.reader((f"{line}\n" for line in lines), delimiter=separator, skipinitialspace=True)
    line = skipped + 1
    try:
        for cells in reader:
            if cells and cells[-1].endswith("\n") and reader.line_num == len(lines) > 1:
                raise csv.Error("a quote is opened and never closed")
            stripped = [cell.strip() for cell in cells]
            if any(stripped):
                yield Row(line, stripped)
            line = skipped + reader.line_num + 1
    except csv.Error as error:
        raise SourceError(f"{path}, line {line}: {error}") from None


def _fitted(path: Path, row: Row, width: int) -> Row:
    if len(row.cells) == width:
        return row
    if any(row.cells[width:]):
        raise SourceError(
            f"{path}, line {row.line}: expected {width} cells as in the header, found "
            f"{len(row.cells)}. Is the separator also used inside a value?"
        )
    return Row(row.line, [*row.cells, *[""] * width][:width])
