"""A chart as markers for RViz and Foxglove, with x east and y north."""

from collections.abc import Iterator

from geometry_msgs.msg import Point, Vector3
from std_msgs.msg import ColorRGBA, Header
from visualization_msgs.msg import Marker, MarkerArray

from uav_domain_experts.core.drawing import class_colour
from uav_domain_experts.sightings.ground import Floats
from uav_domain_experts.sightings.searched import rings
from uav_domain_experts.sightings.survey import Chart

_DETAILED = 100
"""Every sighting gets a dot. So many of the latest also get a name and a region."""
_DOT_M, _LINE_M, _TEXT_M = 1.0, 0.2, 1.5
_SEARCHED = ColorRGBA(r=0.0, g=0.62, b=0.45, a=1.0)


def draw(chart: Chart, header: Header) -> MarkerArray:
    """It replaces all the markers before it."""
    markers = [Marker(action=Marker.DELETEALL), *_sightings(chart), *_searched(chart)]
    for marker in markers:
        marker.header = header
    return MarkerArray(markers=markers)


def _sightings(chart: Chart) -> Iterator[Marker]:
    colours = {name: _colour(index) for index, name in enumerate(chart.counts)}
    if chart.sightings:
        yield Marker(
            ns="sightings",
            type=Marker.SPHERE_LIST,
            scale=Vector3(x=_DOT_M, y=_DOT_M, z=_DOT_M),
            color=_SEARCHED,
            points=[Point(x=each.place.east_m, y=each.place.north_m) for each in chart.sightings],
            colors=[colours[each.class_name] for each in chart.sightings],
        )
    for sighting in chart.sightings[-_DETAILED:]:
        place, colour = sighting.place, colours[sighting.class_name]
        yield _line("regions", sighting.id, place.outline(), colour)
        name = Marker(ns="names", id=sighting.id, type=Marker.TEXT_VIEW_FACING, color=colour)
        name.text, name.scale = sighting.label, Vector3(z=_TEXT_M)
        name.pose.position = Point(x=place.east_m, y=place.north_m, z=_DOT_M + _TEXT_M)
        yield name


def _searched(chart: Chart) -> Iterator[Marker]:
    outlines = (ring for polygon in chart.searched.polygons() for ring in rings(polygon))
    for index, ring in enumerate(outlines):
        yield _line("searched", index, ring, _SEARCHED)


def _line(namespace: str, marker_id: int, north_east_m: Floats, colour: ColorRGBA) -> Marker:
    return Marker(
        ns=namespace,
        id=marker_id,
        type=Marker.LINE_STRIP,
        scale=Vector3(x=_LINE_M),
        color=colour,
        points=[Point(x=east, y=north) for north, east in north_east_m.tolist()],
    )


def _colour(index: int) -> ColorRGBA:
    blue, green, red = class_colour(index)
    return ColorRGBA(r=red / 255, g=green / 255, b=blue / 255, a=1.0)
