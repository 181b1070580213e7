"""The ground that the detector has had a good look at."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import shapely

from uav_domain_experts.core.geometry import ground_offsets_m
from uav_domain_experts.sightings import optics
from uav_domain_experts.sightings.ground import Floats
from uav_domain_experts.sightings.viewpoint import Viewpoint

_BORDER = np.array([(0, 0), (0.5, 0), (1, 0), (1, 0.5), (1, 1), (0.5, 1), (0, 1), (0, 0.5)])
"""With the middles of the sides, which a lens bends."""
_LEAST_SINK = math.sin(math.radians(10))
_EVERY_S = 0.09
_NEW_SHARE = 0.05
"""A footprint is kept once it has moved by this share of the width of the ground below."""
_FOOTPRINTS_PER_PATCH = 32
_TOLERANCE_M = 0.25


def footprint(view: Viewpoint, pixel_m: float) -> Floats | None:
    """North and east of the ground in view, as far as a pixel is no wider than `pixel_m`."""
    if not view.sees_ground:
        return None
    camera, height_m = view.camera, view.state.altitude_m
    assert camera and height_m and view.north_east_m and view.rotation is not None, (
        "it sees the ground"
    )
    rays = optics.cast(camera, view.rotation, _BORDER * (camera.width, camera.height))
    least_down = max(height_m / (pixel_m * camera.focal_px), _LEAST_SINK)
    if rays[:, 2].min() < least_down:
        rays = np.array(list(_clipped(rays, least_down)))
    return ground_offsets_m(rays, height_m) + view.north_east_m if len(rays) >= 3 else None


def _clipped(rays: Floats, least_down: float) -> Iterator[Floats]:
    for start, end in zip(rays, np.roll(rays, -1, axis=0), strict=True):
        if start[2] >= least_down:
            yield start
        if (start[2] >= least_down) != (end[2] >= least_down):
            yield start + (end - start) * (least_down - start[2]) / (end[2] - start[2])


@dataclass(frozen=True, slots=True, eq=False)
class Area:
    """Overlapping parts. Joining them is slow, and is left to whoever writes or draws the area."""

    patches: tuple[shapely.Geometry, ...] = ()
    footprints: tuple[Floats, ...] = ()

    def __bool__(self) -> bool:
        return bool(self.patches or self.footprints)

    def polygons(self) -> list[shapely.Polygon]:
        """With x east and y north. Outlines run anticlockwise, and holes clockwise."""
        parts = shapely.get_parts(_joined(self.footprints, self.patches))
        return [shapely.geometry.polygon.orient(part) for part in parts if part.area]


def rings(polygon: shapely.Polygon) -> list[Floats]:
    """North and east of the outline, and then of each hole."""
    return [np.array(ring.coords)[:, ::-1] for ring in (polygon.exterior, *polygon.interiors)]


def _joined(
    footprints: Sequence[Floats], patches: Sequence[shapely.Geometry] = ()
) -> shapely.Geometry:
    shapes = [shapely.Polygon(corners[:, ::-1]) for corners in footprints]
    valid = [shape if shape.is_valid else shape.buffer(0) for shape in shapes]
    return shapely.union_all([*patches, *valid]).simplify(_TOLERANCE_M)


class Searched:
    """`corners` says how much memory the `area` takes."""

    def __init__(self, pixel_m: float) -> None:
        self.area = Area()
        self.corners = 0
        self._pixel_m = pixel_m
        self._looked_s = -math.inf
        self._last: Floats | None = None

    def add(self, view: Viewpoint) -> None:
        if view.time_s < self._looked_s + _EVERY_S:
            return
        self._looked_s = view.time_s
        corners = footprint(view, self._pixel_m)
        if corners is None or not self._is_new(corners, view):
            return
        self._last = corners
        patches, footprints = self.area.patches, (*self.area.footprints, corners)
        if len(footprints) >= _FOOTPRINTS_PER_PATCH:
            patches, footprints = (*patches, _joined(footprints)), ()
            self.corners += int(shapely.get_num_coordinates(patches[-1]))
        self.area = Area(patches, footprints)

    def _is_new(self, corners: Floats, view: Viewpoint) -> bool:
        if self._last is None or self._last.shape != corners.shape:
            return True
        assert view.camera and view.state.altitude_m, "it has a footprint"
        width_m = view.state.altitude_m * view.camera.width / view.camera.focal_px
        return bool(np.abs(corners - self._last).max() > _NEW_SHARE * width_m)
