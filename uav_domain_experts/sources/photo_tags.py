"""What a photo's XMP and EXIF tags say about the flight and the lens."""

import io
import math
import re
import struct
import warnings
from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime
from typing import Any, NamedTuple

import PIL.Image
from PIL.ExifTags import GPS, IFD, Base

from uav_domain_experts.messages.codecs import EncodedImage
from uav_domain_experts.messages.stamps import NS_PER_S
from uav_domain_experts.sources.readings import Reading, clock_ns, dji_angles, position

# An attribute or an element, under whichever prefix this camera chose.
_XMP_NUMBER = re.compile(rb""":(\w{1,40})\s?(?:=\s?["']|>)\s*([-+]?\d{1,9}(?:\.\d+)?)\s*["'<]""")
_MM_PER_UNIT = {2: 25.4, 3: 10.0, 4: 1.0}
_DAMAGED = (OSError, ValueError, SyntaxError, TypeError, struct.error)


class PhotoTags(NamedTuple):
    """`orientation` is EXIF's number for the turn that makes the decoded pixels upright."""

    reading: Reading
    orientation: int


def read_tags(photo: EncodedImage) -> PhotoTags:
    """Tags that are absent or damaged are unknown."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            image = PIL.Image.open(io.BytesIO(photo.data))
            # For a PNG without tags in its header, Pillow would decode it all to look for more.
            tags = PIL.Image.Image.getexif(image)
            exif, gps = tags.get_ifd(IFD.Exif), tags.get_ifd(IFD.GPSInfo)
            orientation = 1 if photo.format == "tiff" else tags.get(Base.Orientation, 1)
    except _DAMAGED:
        return PhotoTags(Reading(), 1)
    packet = image.info.get("xmp")
    found = _XMP_NUMBER.findall(packet) if isinstance(packet, bytes) else []
    xmp = {name.decode().lower(): float(number) for name, number in found}
    from_exif = _times(exif, gps) | _position(gps) | _lens(exif, xmp, photo)
    reading = _from_xmp(xmp).credited("XMP").over(Reading.of(from_exif, {}).credited("EXIF"))
    return PhotoTags(reading, orientation if orientation in range(1, 9) else 1)


def _from_xmp(xmp: Mapping[str, float]) -> Reading:
    values: dict[str, Any] = dji_angles(
        xmp.get("gimbalpitchdegree"), xmp.get("gimbalrolldegree"), xmp.get("gimbalyawdegree")
    )
    values |= position(xmp.get("gpslatitude"), xmp.get("gpslongitude", xmp.get("gpslongtitude")))
    if "relativealtitude" in xmp:
        values |= {"altitude_m": xmp["relativealtitude"], "altitude_reference": "home"}
    return Reading.of(values, {})


def _number(value: Any) -> float | None:
    with suppress(TypeError, ValueError, ZeroDivisionError):
        return float(value) if math.isfinite(value) else None
    return None


def _sexagesimal(value: Any) -> float | None:
    """Degrees or hours, with their minutes and seconds."""
    parts = [_number(part) for part in value] if isinstance(value, tuple) else []
    if not parts or None in parts:
        return None
    return sum((part or 0) / 60**place for place, part in enumerate(parts[:3]))


def _position(gps: Mapping[int, Any]) -> dict[str, Any]:
    def signed(value: GPS, side: GPS, signs: Mapping[str, int]) -> float | None:
        degrees, sign = _sexagesimal(gps.get(value)), signs.get(str(gps.get(side))[:1])
        return None if degrees is None or sign is None else sign * degrees

    return position(
        signed(GPS.GPSLatitude, GPS.GPSLatitudeRef, {"N": 1, "S": -1}),
        signed(GPS.GPSLongitude, GPS.GPSLongitudeRef, {"E": 1, "W": -1}),
    )


def _parse_ns(text: str, format: str) -> int | None:
    try:
        return clock_ns(datetime.strptime(text.replace("\0", "").strip(), format))
    except ValueError:
        return None


def _times(exif: Mapping[int, Any], gps: Mapping[int, Any]) -> dict[str, Any]:
    fraction = str(exif.get(Base.SubsecTimeOriginal, "")).strip("\0 ")[:6]
    taken = f"{exif.get(Base.DateTimeOriginal)}.{fraction if fraction.isdigit() else 0}"
    format = "%Y:%m:%d %H:%M:%S.%f"
    utc_ns = _parse_ns(f"{taken}{exif.get(Base.OffsetTimeOriginal)}", f"{format}%z")
    midnight_ns = _parse_ns(str(gps.get(GPS.GPSDateStamp)), "%Y:%m:%d")
    hours = _sexagesimal(gps.get(GPS.GPSTimeStamp))
    if midnight_ns is not None and hours is not None and 0 <= hours < 24:
        utc_ns = midnight_ns + round(hours * 3600_000) * NS_PER_S // 1000
    return {"local_ns": _parse_ns(taken, format), "utc_ns": utc_ns}


def _lens(exif: Mapping[int, Any], xmp: Mapping[str, float], photo: EncodedImage) -> dict[str, Any]:
    """Makers differ on whether their figures include a digital zoom, so with one it is unknown."""
    if (_number(exif.get(Base.DigitalZoomRatio)) or 1) > 1:
        return {}
    if (equivalent := _number(exif.get(Base.FocalLengthIn35mmFilm)) or 0) > 0:
        return {"focal_35mm": equivalent}
    focal_mm = _number(exif.get(Base.FocalLength)) or 0
    density = _number(exif.get(Base.FocalPlaneXResolution)) or 0
    unit_mm = _MM_PER_UNIT.get(exif.get(Base.FocalPlaneResolutionUnit, 2), math.inf)
    focal_px = xmp.get("calibratedfocallength") or focal_mm * density / unit_mm
    taken_width = _number(exif.get(Base.ExifImageWidth)) or photo.width
    return {"focal_px": focal_px * photo.width / taken_width} if focal_px > 0 else {}
