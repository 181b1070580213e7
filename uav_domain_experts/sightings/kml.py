"""A chart as KML 2.2, for Google Earth and the mapping tools of rescue teams."""

from collections.abc import Iterable, Sequence
from html import escape

import shapely

from uav_domain_experts.sightings.geojson import crop_name, properties
from uav_domain_experts.sightings.ground import Floats, LocalFrame
from uav_domain_experts.sightings.register import Sighting
from uav_domain_experts.sightings.searched import rings
from uav_domain_experts.sightings.survey import Chart

_OPENING = """\
<?xml version="1.0" encoding="UTF-8"?>
<kml xmlns="http://www.opengis.net/kml/2.2"><Document>
<name>{name}</name>
<Style id="sighting"><LineStyle><color>ff009fe6</color><width>2</width></LineStyle>\
<PolyStyle><color>30009fe6</color></PolyStyle></Style>
<Style id="searched"><LineStyle><color>ff739e00</color></LineStyle>\
<PolyStyle><color>50739e00</color></PolyStyle></Style>"""


def placemark(sighting: Sighting, origin: LocalFrame) -> str:
    """A point inside its 95 % region."""
    place = sighting.place
    latitude_deg, longitude_deg = origin.to_degrees(*place[:2])
    data = "".join(
        f'<Data name="{name}"><value>{_text(str(value))}</value></Data>'
        for name, value in properties(sighting).items()
        if value is not None
    )
    balloon = f'<img src="{crop_name(sighting)}" width="192"><br>Within {place.radius_m:.0f} m'
    return (
        f"<Placemark><name>{_text(sighting.label)}</name>"
        f"<description>{escape(balloon)}</description><styleUrl>#sighting</styleUrl>"
        f"<ExtendedData>{data}</ExtendedData><MultiGeometry>"
        f"<Point><coordinates>{longitude_deg:.7f},{latitude_deg:.7f}</coordinates></Point>"
        f"{_polygon([place.outline()], origin)}</MultiGeometry></Placemark>"
    )


def document(chart: Chart, placemarks: Iterable[str], searched: Sequence[shapely.Polygon]) -> str:
    lines = [_OPENING.format(name=_text(f"Sightings: {chart.summary}"))]
    if searched:
        polygons = "".join(_polygon(rings(each), chart.origin) for each in searched)
        lines.append(
            "<Placemark><name>Searched</name><styleUrl>#searched</styleUrl>"
            f"<MultiGeometry>{polygons}</MultiGeometry></Placemark>"
        )
    return "\n".join([*lines, *placemarks, "</Document></kml>\n"])


def _polygon(outline_and_holes: Sequence[Floats], origin: LocalFrame) -> str:
    boundaries = []
    for index, ring in enumerate(outline_and_holes):
        tag = "innerBoundaryIs" if index else "outerBoundaryIs"
        points = " ".join(f"{x:.7f},{y:.7f}" for x, y in origin.to_ring(ring).tolist())
        boundaries.append(
            f"<{tag}><LinearRing><coordinates>{points}</coordinates></LinearRing></{tag}>"
        )
    return f"<Polygon>{''.join(boundaries)}</Polygon>"


def _text(text: str) -> str:
    """XML has no way to hold a control character."""
    return escape(text if text.isprintable() else "".join(filter(str.isprintable, text)))
