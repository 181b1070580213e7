"""A telemetry CSV, joined to a video or to photos by time, frame number or file name."""

from collections.abc import Callable, Sequence
from pathlib import Path, PurePosixPath

from uav_domain_experts.core.errors import SourceError
from uav_domain_experts.messages.stamps import NS_PER_S
from uav_domain_experts.sources.csv_columns import (
    CLOCKS,
    FILES,
    FLIGHT_KEYS,
    FRAMES,
    JOIN_KEYS,
    OFFSETS,
    SECONDS,
    factor,
    flight_values,
    standardised,
)
from uav_domain_experts.sources.csv_times import duration_s, is_clock, read_clock
from uav_domain_experts.sources.options import SourceOptions
from uav_domain_experts.sources.readings import NS_PER_HOUR, FlightLog, Reading
from uav_domain_experts.sources.tables import Column, Row, Table, read_table
from uav_domain_experts.sources.walking import PHOTO_SUFFIXES, folded

PhotoLookup = Callable[[str, int, Reading], Reading | None]
"""From a photo's name, its place in the folder and its own tags, to what the CSV says of it."""

_SAME_LENGTH_NS = 3 * NS_PER_S


class TelemetryCsv:
    def __init__(self, path: Path, options: SourceOptions) -> None:
        found = read_table(
            path,
            _is_header,
            "a header with file, frame, time_s or utc, "
            "and with altitude_m, pitch_deg, camera_heading or latitude",
        )
        if not found.rows:
            raise SourceError(f"{path} has a header and no rows")
        self._table = table = Table(path, [standardised(c) for c in found.columns], found.rows)
        self._options = options
        values = flight_values(table, options)
        times = (c for key in CLOCKS for c in table.columns if c.key == key)
        if clock := next((column for column in times if is_clock(table, column)), None):
            for known, time in zip(values, read_clock(table, clock), strict=True):
                known |= time
        self._readings = [Reading.of(known, {}) for known in values]

    def for_video(self, fps: float, duration_ns: int) -> FlightLog:
        """A log whose times count from the start of the video."""
        table, start_s = self._table, self._options.video_start_s
        columns = (c for key in OFFSETS for c in table.columns if c.key == key)
        if offset := next((column for column in columns if not is_clock(table, column)), None):
            seconds = self._seconds(offset, duration_ns)
        elif frame := table.column(*FRAMES):
            numbers = (table.number(row, frame) for row in table.rows)
            seconds = [None if number is None else number / fps for number in numbers]
        else:
            seconds = self._seconds_by_clock(duration_ns)
        shifted = (s if s is None else round((s - (start_s or 0)) * NS_PER_S) for s in seconds)
        return self._log(list(shifted))

    def for_photos(self) -> PhotoLookup:
        table = self._table
        first = table.columns[0]
        holds_photos = table.rows[0].cells[0].lower().endswith(PHOTO_SUFFIXES)
        if names := first if holds_photos else table.column(*FILES):
            return self._by_name(names)
        if frames := table.column(*FRAMES):
            numbers = [table.number(row, frames) for row in table.rows]
            if 0 not in numbers:
                raise SourceError(f"{table.path}: {frames.title!r} must count the photos from 0")
            by_place = dict(zip(numbers, self._credited(), strict=True))
            return lambda name, place, tags: by_place.get(place)
        return self._by_clock()

    def _by_name(self, column: Column) -> PhotoLookup:
        rows: dict[str, list[tuple[PurePosixPath, Row, Reading]]] = {}
        for row, reading in zip(self._table.rows, self._credited(), strict=True):
            path = PurePosixPath(folded(row.cells[column.index]).replace("\\", "/"))
            rows.setdefault(path.name, []).append((path, row, reading))

        def look_up(name: str, place: int, tags: Reading) -> Reading | None:
            photo = PurePosixPath(folded(name))
            found = rows.get(photo.name) or rows.get(photo.stem, [])
            folders = photo.parent.parts
            found = [e for e in found if e[0].parent.parts[-len(folders) :] == folders] or found
            for _, row, reading in found[1:]:
                if reading != found[0][2]:
                    complaint = f"is also on line {found[0][1].line}, with other values"
                    raise self._table.error(row, column, complaint)
            return found[0][2] if found else None

        return look_up

    def _by_clock(self) -> PhotoLookup:
        in_utc = any(reading.state.utc_ns for reading in self._readings)
        log = self._log([r.state.utc_ns if in_utc else r.local_ns for r in self._readings])
        offset_h = self._options.utc_offset_h

        def look_up(name: str, place: int, tags: Reading) -> Reading | None:
            time_ns = tags.state.utc_ns if in_utc else tags.local_ns
            if time_ns is None and in_utc and tags.local_ns is not None:
                if offset_h is None:
                    raise SourceError(
                        f"{self._table.path} is in UTC, and {name} does not say which zone its "
                        "clock is in: give --utc-offset"
                    )
                time_ns = tags.local_ns - round(offset_h * NS_PER_HOUR)
            reading = None if time_ns is None else log.at(time_ns)
            return reading if reading and reading.known() else None

        return look_up

    def _credited(self) -> list[Reading]:
        return [reading.credited("CSV") for reading in self._readings]

    def _log(self, times_ns: Sequence[int | None]) -> FlightLog:
        timed = [(ns, r) for ns, r in zip(times_ns, self._readings, strict=True) if ns is not None]
        if not timed:
            raise SourceError(
                f"{self._table.path} has no column that joins it to these frames: a video needs "
                "time_s, frame or utc, and photos need file, frame or utc"
            )
        return FlightLog(timed, "CSV", self._options.telemetry)

    def _seconds(self, column: Column, duration_ns: int) -> list[float | None]:
        table = self._table
        spans = [duration_s(row.cells[column.index]) for row in table.rows]
        if known := [span for span in spans if span is not None]:
            for row, span in zip(table.rows, spans, strict=True):
                if span is None and table.text(row, column):
                    raise table.error(row, column, "is not a time such as 0:01:02.5")
            if min(known) * NS_PER_S > duration_ns and self._options.video_start_s is None:
                raise SourceError(
                    f"{table.path}: {column.title!r} starts after the video ends. If these are "
                    "times of day, give --video-start as the seconds since midnight"
                )
            return spans
        numbers = [table.number(row, column) for row in table.rows]
        # With no unit they are seconds, unless that makes the log far longer than the video.
        is_seconds = max(filter(None, numbers), default=0) * NS_PER_S <= 30 * duration_ns
        units = SECONDS | {"": 1.0} if is_seconds or column.key == "seconds" else SECONDS
        scale = factor(table, column, units, "Call it time_s or time_ms")
        return [None if number is None else number * scale for number in numbers]

    def _seconds_by_clock(self, duration_ns: int) -> list[float | None]:
        clocks = [reading.state.utc_ns or reading.local_ns for reading in self._readings]
        log = self._log(clocks)
        span_ns = log.end_ns - log.start_ns
        if self._options.video_start_s is None and abs(span_ns - duration_ns) > _SAME_LENGTH_NS:
            raise SourceError(
                f"{self._table.path} covers {span_ns / NS_PER_S:.0f} s and the video "
                f"{duration_ns / NS_PER_S:.0f} s. Give --video-start, the seconds from the first "
                "row to the start of the video"
            )
        return [None if ns is None else (ns - log.start_ns) / NS_PER_S for ns in clocks]


def _is_header(columns: Sequence[Column]) -> bool:
    keys = {standardised(column).key for column in columns}
    flight_keys = keys & FLIGHT_KEYS
    return bool(flight_keys and keys & JOIN_KEYS) or len(flight_keys) > 1
