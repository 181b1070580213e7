"""Dates and times in a table's cells."""

import re
from datetime import datetime, timedelta, timezone
from decimal import Decimal

from uav_domain_experts.messages.stamps import NS_PER_S
from uav_domain_experts.sources.csv_columns import SECONDS, Values
from uav_domain_experts.sources.readings import clock_ns
from uav_domain_experts.sources.tables import Column, Row, Table

_DATE_TIME = re.compile(
    r"(?P<a>\d{1,4})(?P<mark>[-/.:])(?P<b>\d\d?)[-/.:](?P<c>\d{1,4})[t, ]+"
    r"(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d(?:[.,]\d+)?))? ?"
    r"(?P<zone>z|utc|[-+]\d\d(?::?\d\d)?)?"
)
_DURATION = re.compile(r"(?:(\d{1,3}):)?(\d\d?):(\d\d(?:[.,]\d+)?)")
_FIRST_UNIX_S, _LAST_UNIX_S = 10**9, 7 * 10**9  # The years 2001 and 2191.
_EXPECTED = "a time such as 2024-05-17T14:03:21Z, year first"


def duration_s(text: str) -> float | None:
    """Of a text such as 1:02.5 or 0:01:02.5."""
    if not (parts := _DURATION.fullmatch(text)):
        return None
    return int(parts[1] or 0) * 3600 + int(parts[2]) * 60 + float(parts[3].replace(",", "."))


def is_clock(table: Table, column: Column) -> bool:
    """Whether a column holds dates, and not times since the start."""
    row = next((row for row in table.rows if table.text(row, column)), None)
    if row is None or duration_s(cell := row.cells[column.index].lower()) is not None:
        return False
    if re.search("utc|date", column.key) or re.search(r"\d[-/:]|\.\d+\.", cell):
        return True
    return (table.number(row, column) or 0) * SECONDS.get(column.unit, 1) >= _FIRST_UNIX_S


def read_clock(table: Table, column: Column) -> list[Values]:
    """Each row's `utc_ns`, or its `local_ns` where neither cell nor header gives the zone."""
    dates = [_DATE_TIME.fullmatch(row.cells[column.index].lower()) for row in table.rows]
    year_last = [date for date in dates if date and len(date["c"]) == 4]
    day_first = any(date["mark"] == "." or int(date["a"]) > 12 for date in year_last)
    if year_last and day_first == any(int(date["b"]) > 12 for date in year_last):
        row = table.rows[dates.index(year_last[0])]
        raise table.error(row, column, f"could have its day or its month first: write {_EXPECTED}")
    says_utc = "utc" in (column.unit, *column.key.split("_"))
    times: list[Values] = []
    for row, date in zip(table.rows, dates, strict=True):
        if date is None or 4 not in (len(date["a"]), len(date["c"])):
            times.append({"utc_ns": _unix_ns(table, row, column)})
            continue
        try:
            time = _date_time(date, day_first)
        except (ValueError, OverflowError):
            raise table.error(row, column, "is not a real date and time") from None
        times.append({"utc_ns" if says_utc or time.tzinfo else "local_ns": clock_ns(time)})
    return times


def _unix_ns(table: Table, row: Row, column: Column) -> int | None:
    if (text := table.text(row, column)) is None:
        return None
    if not re.fullmatch(r"\d{10,19}([.,]\d+)?", text):
        raise table.error(row, column, f"is not {_EXPECTED}")
    number = Decimal(text.replace(",", "."))
    # Its size tells seconds from milliseconds, microseconds and nanoseconds.
    utc_ns = int(number * 1000 ** (6 - number.adjusted() // 3))
    if not _FIRST_UNIX_S <= utc_ns / NS_PER_S < _LAST_UNIX_S:
        raise table.error(row, column, "is not a real date and time")
    return utc_ns


def _date_time(date: re.Match[str], day_first: bool) -> datetime:
    order = "abc" if len(date["a"]) == 4 else "cba" if day_first else "cab"
    year, month, day, hour, minute = (int(date[name]) for name in (*order, "hour", "minute"))
    zone = None
    if date["zone"]:
        digits = re.sub(r"\D", "", date["zone"]).ljust(4, "0")
        offset = timedelta(hours=int(digits[:2]), minutes=int(digits[2:]))
        zone = timezone(-offset if date["zone"][0] == "-" else offset)
    seconds = timedelta(seconds=float((date["second"] or "0").replace(",", ".")))
    return datetime(year, month, day, hour, minute, tzinfo=zone) + seconds
