"""A chart as GeoJSON (RFC 7946)."""

import json
from collections.abc import Iterable, Sequence
from datetime import datetime, timezone

import shapely

from uav_domain_experts.sightings.ground import LocalFrame
from uav_domain_experts.sightings.register import Sighting
from uav_domain_experts.sightings.searched import rings
from uav_domain_experts.sightings.survey import Chart


def crop_name(sighting: Sighting) -> str:
    return f"crops/{sighting.id}.jpg"


def utc_text(utc_ns: int | None) -> str | None:
    if utc_ns is None:
        return None
    return f"{datetime.fromtimestamp(utc_ns // 10**9, timezone.utc):%Y-%m-%dT%H:%M:%SZ}"


def properties(sighting: Sighting) -> dict[str, object]:
    evidence = sighting.evidence
    long_m, short_m, bearing_deg = sighting.place.ellipse()
    return {
        "name": sighting.label,
        "class": sighting.class_name,
        "radius_m": round(long_m, 1),
        "short_radius_m": round(short_m, 1),
        "radius_bearing_deg": round(bearing_deg),
        "score": round(evidence.score, 2),
        "frames": evidence.frames,
        "moving": evidence.moving,
        "first_seen": utc_text(evidence.first_utc_ns),
        "last_seen": utc_text(evidence.last_utc_ns),
        "crop": crop_name(sighting),
    }


def feature(sighting: Sighting, origin: LocalFrame) -> str:
    latitude_deg, longitude_deg = origin.to_degrees(*sighting.place[:2])
    point = {"type": "Point", "coordinates": [round(longitude_deg, 7), round(latitude_deg, 7)]}
    described = {"kind": "sighting", **properties(sighting)}
    return _text({"type": "Feature", "id": sighting.id, "geometry": point, "properties": described})


def document(chart: Chart, features: Iterable[str], searched: Sequence[shapely.Polygon]) -> str:
    """One feature to a line. The searched ground comes first, so that it is drawn underneath."""
    lines = [_searched(searched, chart.origin)] if searched else []
    body = ",\n".join([*lines, *features])
    counts = _text(dict(chart.counts))
    return f'{{"type": "FeatureCollection", "counts": {counts}, "features": [\n{body}\n]}}\n'


def _searched(polygons: Sequence[shapely.Polygon], origin: LocalFrame) -> str:
    outlines = [[origin.to_ring(ring).tolist() for ring in rings(each)] for each in polygons]
    area_m2 = round(sum(polygon.area for polygon in polygons))
    return _text(
        {
            "type": "Feature",
            "geometry": {"type": "MultiPolygon", "coordinates": outlines},
            "properties": {"kind": "searched", "name": "Searched", "area_m2": area_m2},
        }
    )


def _text(value: object) -> str:
    return json.dumps(value, allow_nan=False)
