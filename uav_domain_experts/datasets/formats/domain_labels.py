"""Coarse domain labels, as the ranges of Table I in Kiefer et al."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import TypeVar

from uav_domain_experts.core.domains import DEFAULT_EDGES, Axis, Band, Domain
from uav_domain_experts.datasets.records import Record
from uav_domain_experts.sources.tables import Column, Row, Table, read_table
from uav_domain_experts.sources.walking import folded, last_part

T = TypeVar("T")

LOW, MEDIUM, HIGH = Axis("altitude", DEFAULT_EDGES["altitude"]).bands()
ACUTE, BIRD = Axis("pitch", DEFAULT_EDGES["pitch"]).bands()

_NAMES = ("file", "file_name", "filename", "image", "image_name", "name", "sequence", "flight")
_ALTITUDES = ("altitude", "alt", "height")
_ANGLES = ("angle", "view", "pitch")
_LIGHTS = ("light", "time", "time_of_day")
_ALTITUDE_WORDS = {"low": LOW, "medium": MEDIUM, "high": HIGH, "l": LOW, "m": MEDIUM, "h": HIGH}
_ANGLE_WORDS = dict.fromkeys(("front", "side", "acute", "a"), ACUTE) | dict.fromkeys(
    ("bird", "bird-view", "birdview", "bird's-eye", "b"), BIRD
)
_LIGHT_WORDS = {"day": False, "daylight": False, "night": True, "d": False, "n": True}


def spanning(bands: Iterable[Band]) -> Band | None:
    """From the first of some rising bands to the last. `None` if that says nothing."""
    found = list(bands)
    if not found or (found[0].low is None and found[-1].high is None):
        return None
    return Band(found[0].low, found[-1].high)


class DomainTable:
    """A CSV with a row for each frame or flight, and words such as `high`, `bird` and `night`."""

    def __init__(self, path: Path) -> None:
        table = read_table(path, _is_header, "a header with file, and altitude, angle or light")
        names = next(filter(None, map(table.column, _NAMES)))
        self._domains: dict[str, Domain] = {}
        for row in table.rows:
            domain = Domain(
                _word(table, row, _ALTITUDES, _ALTITUDE_WORDS),
                _word(table, row, _ANGLES, _ANGLE_WORDS),
                _word(table, row, _LIGHTS, _LIGHT_WORDS),
            )
            if self._domains.setdefault(_key(row.cells[names.index]), domain) != domain:
                raise table.error(row, names, "is listed twice, with different labels")

    def applied_to(self, record: Record) -> Record | None:
        """`None` if neither the frame nor its flight is listed."""
        keys = _key(record.name), _key(PurePosixPath(record.name).stem), _key(record.flight)
        domain = next((self._domains[key] for key in keys if key in self._domains), None)
        return None if domain is None else replace(record, label_domain=domain)


def _key(name: str) -> str:
    """A spreadsheet drops the zeros from a sequence such as 0000001."""
    return folded(last_part(name)).lstrip("0")


def _is_header(columns: Sequence[Column]) -> bool:
    keys = {column.key for column in columns}
    return bool(keys & {*_NAMES} and keys & {*_ALTITUDES, *_ANGLES, *_LIGHTS})


def _word(table: Table, row: Row, keys: Sequence[str], meanings: Mapping[str, T]) -> T | None:
    column = table.column(*keys)
    if column is None or (text := table.text(row, column)) is None:
        return None
    if text.lower() not in meanings:
        raise table.error(row, column, f"is none of {', '.join(meanings)}")
    return meanings[text.lower()]
