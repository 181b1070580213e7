"""Day or night, from where the sun is."""

from datetime import datetime, timezone
from functools import lru_cache

from astral import Observer
from astral.sun import elevation

NIGHT_BELOW_DEG = -6.0
"""The end of civil twilight, which is where aviation's night begins."""


def sun_elevation_deg(latitude_deg: float, longitude_deg: float, utc_ns: int) -> float:
    """Good to 0.05 degrees: places and times are rounded, so that most frames share an answer."""
    return _elevation_deg(round(latitude_deg * 100), round(longitude_deg * 100), utc_ns // 10**10)


def is_night(latitude_deg: float, longitude_deg: float, utc_ns: int) -> bool:
    return sun_elevation_deg(latitude_deg, longitude_deg, utc_ns) < NIGHT_BELOW_DEG


@lru_cache(maxsize=16)
def _elevation_deg(latitude_cdeg: int, longitude_cdeg: int, tens_of_seconds: int) -> float:
    time = datetime.fromtimestamp(tens_of_seconds * 10, timezone.utc)
    observer = Observer(latitude_cdeg / 100, longitude_cdeg / 100)
    return elevation(observer, time, with_refraction=False)
