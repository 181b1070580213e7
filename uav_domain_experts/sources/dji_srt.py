"""The subtitle files in which DJI drones log each video's telemetry."""

import re
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

from uav_domain_experts.core.errors import SourceError
from uav_domain_experts.sources.csv_columns import METRES
from uav_domain_experts.sources.problems import Problems
from uav_domain_experts.sources.readings import FlightLog, Reading, clock_ns, dji_angles, position
from uav_domain_experts.sources.text_files import read_text
from uav_domain_experts.telemetry.settings import TelemetrySettings

_NUMBER = r"[-+]?\d{1,9}(?:\.\d{1,20})?"
_CUE_NUMBER = re.compile(r"^[ \t]*\d+[ \t]*$", re.MULTILINE)
_START = re.compile(r"(\d{1,3}):(\d\d):(\d\d)[,.](\d{3}) *-->")
_CLOCK = re.compile(r"(\d{4})[-./](\d\d?)[-./](\d\d?) (\d\d?):(\d\d):(\d\d)(?:[,.:](\d{3}))?")
_VALUE = re.compile(rf"(?<![\w.])([a-z][a-z_.]{{0,20}})[ :]{{1,4}}({_NUMBER})(ft)?")
_GPS = re.compile(rf"(?:gps|rtk) ?\( ?({_NUMBER}), ?({_NUMBER})(, ?{_NUMBER}m)?[,)]")
_GIMBAL = re.compile(rf"g\.pry ?\(({_NUMBER})°?, ?({_NUMBER})°?, ?({_NUMBER})°?\)")
_HEIGHTS = ("rel_alt", "barometer", "hb", "h")
"""All above the take-off point. `altitude` and `abs_alt` are above the sea, and are not used."""


def read_srt(path: Path, settings: TelemetrySettings, problems: Problems) -> FlightLog:
    """A log whose times count from the start of the video."""
    cues = [cue for cue in _CUE_NUMBER.split(read_text(path).lower()) if cue.strip()]
    if len(cues) > 1 and _is_cut_short(cues[-1], cues[-2]):
        problems.report(f"{path} is cut short: its last entry is left out")
        cues.pop()
    timed = [(_start_ns(cue), _reading(cue)) for cue in cues]
    if all(start_ns is None for start_ns, _ in timed):  # Some files have only the camera's clock.
        clocks = [(r.local_ns, r) for _, r in timed if r.local_ns is not None]
        timed = [(local_ns - clocks[0][0], reading) for local_ns, reading in clocks]
    readings = [(ns, reading) for ns, reading in timed if ns is not None and reading.known()]
    if not readings:
        found = "none of its entries has a time and a value" if cues else "it is empty"
        raise SourceError(f"{path} holds no DJI telemetry: {found}")
    log = FlightLog(readings, "SRT", settings)
    wanted = {"altitude_m": "height above take-off", "pitch_deg": "camera pitch"}
    if missing := [words for name, words in wanted.items() if not log.knows(name)]:
        problems.report(f"{path} has no {' and no '.join(missing)}")
    return log


def _is_cut_short(last: str, previous: str) -> bool:
    """A number that lost its last digits would otherwise be read as another."""
    if last.endswith("\n\n") or last.rstrip().endswith("</font>"):
        return False
    if len(re.findall(_NUMBER, last)) < len(re.findall(_NUMBER, previous)):
        return True
    digits, previous_digits = (cue.rstrip().rpartition(":")[2] for cue in (last, previous))
    return last[-1] in "0123456789." and len(digits) < len(previous_digits)


def _start_ns(cue: str) -> int | None:
    if not (start := _START.search(cue)):
        return None
    hours, minutes, seconds, milliseconds = map(int, start.groups())
    return (((hours * 60 + minutes) * 60 + seconds) * 1000 + milliseconds) * 10**6


def _reading(cue: str) -> Reading:
    numbers = {
        name: float(number) * METRES[feet or "m"] for name, number, feet in _VALUE.findall(cue)
    }
    values: dict[str, Any] = {"local_ns": _local_ns(cue), "focal_35mm": _focal_35mm(cue, numbers)}
    if height := next((name for name in _HEIGHTS if name in numbers), None):
        values |= {"altitude_m": numbers[height], "altitude_reference": "home"}
    if gps := _GPS.search(cue):
        first, second = float(gps[1]), float(gps[2])
        # Most models put the longitude first. Those that end with a height, as "0.0M", do not.
        latitude_first = abs(second) > 90 or (gps[3] is not None and abs(first) <= 90)
        values |= position(first, second) if latitude_first else position(second, first)
    else:
        longitude = numbers.get("longitude", numbers.get("longtitude"))  # DJI's spelling.
        values |= position(numbers.get("latitude"), longitude)
    if gimbal := _GIMBAL.search(cue):
        values |= dji_angles(float(gimbal[1]), float(gimbal[2]), float(gimbal[3]))
    else:
        values |= dji_angles(numbers.get("gb_pitch"), numbers.get("gb_roll"), numbers.get("gb_yaw"))
    return Reading.of(values, {})


def _local_ns(cue: str) -> int | None:
    if not (clock := _CLOCK.search(cue)):
        return None
    year, month, day, hour, minute, second, milliseconds = map(int, clock.groups("0"))
    try:
        time = datetime(year, month, day, hour, minute, second)
        return clock_ns(time + timedelta(milliseconds=milliseconds))
    except (ValueError, OverflowError):
        return None


def _focal_35mm(cue: str, numbers: dict[str, float]) -> float | None:
    """Older models write tenths of a millimetre, and 10000 for no digital zoom."""
    focal = numbers.get("focal_len", 0)
    if focal <= 0 or numbers.get("dzoom_ratio", 1) not in (1, 10000):
        return None
    return focal if re.search(r"focal_len[ :]+\d+\.", cue) else focal / 10
