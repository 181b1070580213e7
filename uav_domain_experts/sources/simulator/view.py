"""The world through a pinhole camera: what is in view, and the picture of it."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from uav_domain_experts.core import geometry
from uav_domain_experts.core.camera import Camera
from uav_domain_experts.core.pixels import Image
from uav_domain_experts.sources.simulator.ground import TEXELS_PER_M, TILE_M
from uav_domain_experts.sources.simulator.shapes import Points
from uav_domain_experts.sources.simulator.world import World

_REACH_M = 9.0
"""No part of a body is further than this from its position."""
_GLOW_PX = 1.0
"""The lens spreads an edge by about this much, and a box takes it in."""
_SUBPIXEL_BITS = 4


@dataclass(frozen=True, slots=True)
class Pose:
    """Where the camera is, from the take-off point, and where it looks."""

    north_m: float
    east_m: float
    altitude_m: float
    pitch_deg: float
    heading_deg: float


@dataclass(frozen=True, slots=True, eq=False)
class Objects:
    """Parallel arrays of the objects that are at least half in the picture, clipped to it.

    `slivers` are the boxes of those that are less than half in it, which nobody should be blamed
    for finding or missing.
    """

    xyxy: NDArray[np.float64]
    class_ids: NDArray[np.int64]
    identities: NDArray[np.int64]
    north_east_m: NDArray[np.float64]
    slivers: NDArray[np.float64]


class _Outline(NamedTuple):
    pixels: Points
    xyxy: Points


class View:
    def __init__(self, world: World, camera: Camera, pose: Pose, time_s: float) -> None:
        self._world, self._camera = world, camera
        self._eye = np.array([pose.north_m, pose.east_m, -pose.altitude_m])
        orientation = geometry.camera_orientation(pose.pitch_deg, 0.0, pose.heading_deg)
        lens = np.array(
            [[camera.cx_px, camera.fx_px, 0], [camera.cy_px, 0, camera.fy_px], [1, 0, 0]]
        )
        self._projection = lens @ geometry.rotation_matrix(orientation).T
        self._positions = world.positions(time_s)
        self._outlines = dict(self._project_bodies())

    def _project_bodies(self) -> Iterator[tuple[int, _Outline]]:
        """The pixels of each body that is in view, the furthest first."""
        camera, offsets = self._camera, self._positions - self._eye
        centres = offsets @ self._projection.T
        depths = centres[:, 2:]
        off_centre = np.abs(centres[:, :2] - depths * (camera.cx_px, camera.cy_px))
        limits = depths * (camera.width / 2, camera.height / 2) + _REACH_M * camera.focal_px
        near = np.flatnonzero((depths[:, 0] > _REACH_M) & (off_centre < limits).all(axis=1))
        for index in near[np.argsort(-np.linalg.norm(offsets[near], axis=1))]:
            points = self._projection @ (self._world.bodies[index].points + offsets[index]).T
            pixels = points[:2] / points[2]
            least, most = pixels.min(axis=1), pixels.max(axis=1)
            if most.min() > 0 and least[0] < camera.width and least[1] < camera.height:
                yield int(index), _Outline(pixels.T, np.append(least, most))

    def objects(self) -> Objects:
        bodies = self._world.bodies
        rows = [index for index in sorted(self._outlines) if bodies[index].class_id is not None]
        extents = [self._outlines[row].xyxy for row in rows]
        whole = np.reshape(extents, (-1, 4)) + np.repeat([-_GLOW_PX, _GLOW_PX], 2)
        xyxy = np.clip(whole, 0, [self._camera.width, self._camera.height] * 2)
        seen = np.prod((xyxy[:, 2:] - xyxy[:, :2]) / (whole[:, 2:] - whole[:, :2]), axis=1)
        identities = np.array(rows, np.int64)[seen >= 0.5]
        return Objects(
            xyxy[seen >= 0.5],
            np.array([bodies[index].class_id for index in identities], np.int64),
            identities,
            self._positions[identities, :2],
            xyxy[seen < 0.5],
        )

    def render(self, ground: Image) -> Image:
        """The sharp scene. OpenCV puts a pixel's centre at whole numbers, and boxes at halves."""
        image = self._render_ground(ground)
        for index, outline in self._outlines.items():
            fixed = np.rint((outline.pixels - 0.5) * 2**_SUBPIXEL_BITS).astype(np.int32, order="C")
            for rows, level in self._world.bodies[index].parts:
                hull = cv2.convexHull(fixed[rows])
                cv2.fillConvexPoly(image, hull, (level,), cv2.LINE_8, _SUBPIXEL_BITS)
        return image

    def _render_ground(self, ground: Image) -> Image:
        camera = self._camera
        rays = np.linalg.inv(self._projection) @ [[1, 0, 0.5], [0, 1, 0.5], [0, 0, 1]]
        north_m, east_m, down_m = self._eye
        to_metres = np.array([[0, -down_m, east_m], [-down_m, 0, north_m], [0, 0, 1]]) @ rays
        middle = to_metres @ (camera.cx_px, camera.cy_px, 1)
        tile_start_m = middle[1] / middle[2] // TILE_M * TILE_M  # Wrapping round is slower.
        to_texels = np.array(
            [
                [TEXELS_PER_M, 0, TEXELS_PER_M * TILE_M / 2 - 0.5],
                [0, TEXELS_PER_M, -TEXELS_PER_M * tile_start_m - 0.5],
                [0, 0, 1],
            ]
        )
        return cv2.warpPerspective(
            ground,
            to_texels @ to_metres,
            (camera.width, camera.height),
            flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
            borderMode=cv2.BORDER_WRAP,
        )
