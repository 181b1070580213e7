"""A CSV with a row for each object: its frame, perhaps its box, and values such as its pose."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from uav_domain_experts.core.errors import SourceError
from uav_domain_experts.datasets.labels import Attribute
from uav_domain_experts.datasets.schema import Box
from uav_domain_experts.sources.csv_columns import DEGREES, FILES, METRES, factor, standardised
from uav_domain_experts.sources.tables import Column, Row, Table, read_table

_ANGLES = {"pitch_deg": ("pitch", "tilt"), "yaw_deg": ("yaw", "pan"), "roll_deg": ("roll",)}
_CORNER = (("x", "left", "x1", "xmin", "x_min"), ("y", "top", "y1", "ymin", "y_min"))
_SIDES = (("w", "width"), ("h", "height"))
_FAR_CORNER = (("x2", "right", "xmax", "x_max"), ("y2", "bottom", "ymax", "y_max"))
_MOST_DEGREES = 180


@dataclass(frozen=True, slots=True)
class Listed:
    """One row. `place` names it in messages, and `values` lacks the empty cells."""

    place: str
    file: str
    box: Box | None
    values: Mapping[str, Attribute]


def read_attribute_table(path: Path) -> list[Listed]:
    """Angles and the distance get our names and units. Other columns keep their own."""
    plain = read_table(path, _is_header, "a header with file, and columns such as pitch and yaw")
    table = Table(path, [standardised(column) for column in plain.columns], plain.rows)
    files = next(filter(None, map(table.column, FILES)))
    box_columns, has_sides = _box_columns(table)
    used = [files, *box_columns]
    columns: dict[str, Sequence[Attribute]] = {}
    for name, keys in _ANGLES.items():
        if column := table.column(*keys):
            columns[name] = _angles(table, column)
            used.append(column)
    if column := table.column("distance"):
        columns["distance_m"] = _distances(table, column)
        used.append(column)
    for column in plain.columns:
        if column.key and all(column.index != each.index for each in used):
            plain.column(column.key)  # Refuses a name that comes twice.
            columns[column.key] = _numbers_or_texts(plain, column)
    return [
        Listed(
            f"{path}, line {row.line}",
            row.cells[files.index],
            _box(table, row, box_columns, has_sides),
            {name: values[index] for name, values in columns.items() if values[index] is not None},
        )
        for index, row in enumerate(table.rows)
    ]


def _is_header(columns: Sequence[Column]) -> bool:
    return len(columns) > 1 and any(standardised(column).key in FILES for column in columns)


def _box_columns(table: Table) -> tuple[list[Column], bool]:
    """A corner and either the sides or the far corner, and whether it is the sides."""
    corner, sides, far = (
        [column for keys in part if (column := table.column(*keys))]
        for part in (_CORNER, _SIDES, _FAR_CORNER)
    )
    if not corner:
        return [], False
    if len(corner) < 2 or 2 not in (len(sides), len(far)):
        raise SourceError(f"{table.path}: a box needs the columns x, y, w, h or x1, y1, x2, y2")
    return ([*corner, *far], False) if len(far) == 2 else ([*corner, *sides], True)


def _box(table: Table, row: Row, columns: Sequence[Column], has_sides: bool) -> Box | None:
    numbers = [number for column in columns if (number := table.number(row, column)) is not None]
    if not numbers:
        return None
    if len(numbers) < len(columns):
        raise SourceError(f"{table.path}, line {row.line}: a part of the box is missing")
    left, top, right, bottom = numbers
    if has_sides:
        right, bottom = left + right, top + bottom
    if right <= left or bottom <= top:
        raise SourceError(f"{table.path}, line {row.line}: the box has no area")
    return left, top, right, bottom


def _scaled(table: Table, column: Column, scale: float) -> list[float | None]:
    numbers = (table.number(row, column) for row in table.rows)
    return [None if number is None else round(number * scale, 4) for number in numbers]


def _angles(table: Table, column: Column) -> list[float | None]:
    angles = _scaled(table, column, factor(table, column, DEGREES, "Use degrees or radians"))
    known = [angle for angle in angles if angle is not None]
    if not column.unit and any(a % 1 for a in known) and max(map(abs, known)) <= math.pi:
        raise SourceError(
            f"{table.path}: the column {column.title!r} may be in radians, as AFLW's are. "
            "End its name in _deg or _rad"
        )
    for row, angle in zip(table.rows, angles, strict=True):
        if angle is not None and abs(angle) > _MOST_DEGREES:
            raise table.error(row, column, f"is not within {_MOST_DEGREES} degrees of zero")
    return angles


def _distances(table: Table, column: Column) -> list[float | None]:
    distances = _scaled(table, column, factor(table, column, METRES, "Call it distance_m"))
    for row, distance in zip(table.rows, distances, strict=True):
        if distance is not None and distance < 0:
            raise table.error(row, column, "is a negative distance")
    return distances


def _numbers_or_texts(table: Table, column: Column) -> Sequence[Attribute]:
    try:
        return [table.number(row, column) for row in table.rows]
    except SourceError:
        return [table.text(row, column) for row in table.rows]
