"""The map of what was found and where was searched, drawn from a flight's GeoJSON files."""

import json
import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import matplotlib.path
import numpy as np
import shapely
from matplotlib.axes import Axes
from matplotlib.patches import Ellipse, PathPatch

from uav_domain_experts.evaluation.report import charts
from uav_domain_experts.evaluation.report.crops import in_turns
from uav_domain_experts.evaluation.runs import Outcome
from uav_domain_experts.sightings.ground import LocalFrame
from uav_domain_experts.sightings.survey import counts_text

_PICTURED = 16
_MOST_REGIONS, _MOST_PATH_POINTS = 40, 1500
_NAME_GAP = 0.04
"""Numbers stay this share of the map apart."""
_SEARCHED, _SEARCHED_EDGE = "#dcefe6", "#9ccbb6"


@dataclass(frozen=True, slots=True)
class Pin:
    id: int
    class_name: str
    latitude_deg: float
    longitude_deg: float
    radius_m: float
    short_radius_m: float
    bearing_deg: float
    score: float
    moving: bool
    crop: Path

    @property
    def crop_url(self) -> str:
        return charts.data_url("image/jpeg", self.crop.read_bytes())


@dataclass(frozen=True, slots=True)
class GroundMap:
    """`pictured` are the surest of each class."""

    image: str
    count: int
    summary: str
    searched_ha: float
    pictured: list[Pin]


def ground_map(folder: Path, outcomes: Sequence[Outcome]) -> GroundMap | None:
    """`None` for a flight that could place nothing."""
    pins, outlines = _read(folder)
    route = [
        (each.state.latitude_deg, each.state.longitude_deg)
        for each in outcomes
        if each.state.latitude_deg is not None and each.state.longitude_deg is not None
    ]
    if not (route and (pins or outlines)):
        return None
    origin = LocalFrame(*route[0])
    figure = charts.new_figure(5.0, 5.6)
    axes = figure.subplots()
    searched = shapely.union_all([_in_metres(each, origin) for each in outlines])
    _draw_searched(axes, searched)
    step = math.ceil(len(route) / _MOST_PATH_POINTS)
    north, east = np.array([origin.to_metres(*place) for place in route[::step]]).T
    axes.plot(east, north, color=charts.INK, linewidth=1, linestyle="--", label="flown")
    pictured = _surest(pins)
    _draw_pins(axes, pins, pictured, origin)
    axes.set_aspect("equal", adjustable="datalim")
    axes.set_xlabel(f"Metres east of {origin.latitude_deg:.5f}, {origin.longitude_deg:.5f}")
    axes.set_ylabel("Metres north")
    figure.legend(loc="outside upper center", ncols=3)
    summary = counts_text(Counter(pin.class_name for pin in pins))
    return GroundMap(charts.as_image(figure), len(pins), summary, searched.area / 1e4, pictured)


def _read(folder: Path) -> tuple[list[Pin], list[list[list[list[float]]]]]:
    """The sightings, and the searched polygons as rings of longitude and latitude."""
    pins, outlines = [], []
    for path in sorted(folder.glob("*.geojson")):
        for feature in json.loads(path.read_text(encoding="utf-8"))["features"]:
            about, coordinates = feature["properties"], feature["geometry"]["coordinates"]
            if about["kind"] == "searched":
                outlines += coordinates
                continue
            pins.append(
                Pin(
                    *(feature["id"], about["class"], coordinates[1], coordinates[0]),
                    *(about["radius_m"], about["short_radius_m"], about["radius_bearing_deg"]),
                    *(about["score"], about["moving"], folder / about["crop"]),
                )
            )
    return pins, outlines


def _in_metres(rings: list[list[list[float]]], origin: LocalFrame) -> shapely.Geometry:
    outline, *holes = ([origin.to_metres(y, x)[::-1] for x, y in ring] for ring in rings)
    return shapely.Polygon(outline, holes).buffer(0)


def _surest(pins: Sequence[Pin]) -> list[Pin]:
    ranked = in_turns(sorted(pins, key=lambda pin: -pin.score), lambda pin: pin.class_name)
    return sorted(ranked[:_PICTURED], key=lambda pin: pin.id)


def _draw_searched(axes: Axes, searched: shapely.Geometry) -> None:
    rings = shapely.get_rings(shapely.get_parts(shapely.normalize(searched)))
    if paths := [matplotlib.path.Path(np.array(ring.coords), closed=True) for ring in rings]:
        whole = matplotlib.path.Path.make_compound_path(*paths)
        axes.add_patch(
            PathPatch(whole, facecolor=_SEARCHED, edgecolor=_SEARCHED_EDGE, label="searched")
        )


def _draw_pins(axes: Axes, pins: Sequence[Pin], named: Sequence[Pin], origin: LocalFrame) -> None:
    spots = {pin: origin.to_metres(pin.latitude_deg, pin.longitude_deg)[::-1] for pin in pins}
    names = [name for name, _ in Counter(pin.class_name for pin in pins).most_common()]
    colours = {name: charts.COLOURS[i % len(charts.COLOURS)] for i, name in enumerate(names)}
    for name in names:
        east, north = np.array([spots[pin] for pin in pins if pin.class_name == name]).T
        label = charts.shortened(name) if names.index(name) < len(charts.COLOURS) else None
        axes.scatter(east, north, s=12, color=colours[name], label=label, zorder=3)
    for pin in pins if len(pins) <= _MOST_REGIONS else named:
        across_m = 2 * pin.radius_m, 2 * pin.short_radius_m
        region = Ellipse(spots[pin], *across_m, angle=90 - pin.bearing_deg, fill=False)
        region.set(edgecolor=colours[pin.class_name], linewidth=0.5, alpha=0.4)
        axes.add_patch(region)
    gap_m, taken = _NAME_GAP * max(axes.dataLim.size), list[tuple[float, float]]()
    for pin in named:
        if all(math.dist(spots[pin], other) > gap_m for other in taken):
            taken.append(spots[pin])
            axes.annotate(str(pin.id), spots[pin], (4, 2), textcoords="offset points")
