"""Casting boxes onto flat ground, with the error that follows from the telemetry's."""

import math
from dataclasses import dataclass

import numpy as np

from uav_domain_experts.core.geometry import ground_offsets_m
from uav_domain_experts.sightings import optics
from uav_domain_experts.sightings.ground import Floats, Ints, Place
from uav_domain_experts.sightings.settings import ErrorBudget
from uav_domain_experts.sightings.viewpoint import Viewpoint

_MIN_DEPRESSION = math.radians(5)
_HORIZON_ERRORS = 3.0
"""A ray must point down by this many times its own error."""
_UNSEEN_TURN = math.radians(0.75)
"""How far a camera that seemed steady may turn in the second after its last sample."""
_USUAL_SPEED_MPS = 5.0
"""Each way, for a drone that does not report its velocity."""
_OBJECT_HEIGHT_M, _OBJECT_HEIGHT_ERROR_M = 1.4, 0.6
_BOX_ERROR, _CUT_BOX_ERROR = 0.08, 0.4
"""The error of a box's centre, in sizes. The picture's edge may hide half of an object."""
_EDGE_PX = 1.5
_SLOPE_REACH_M = 500.0
"""Ground does not go on rising for ever: this far from home, its error stops growing."""


@dataclass(frozen=True, slots=True, eq=False)
class Located:
    """`rows` are the boxes that have a position. `places` (n, 5) has the fields of `Place`.

    `sizes_m` are their longer sides.
    """

    rows: Ints
    places: Floats
    sizes_m: Floats

    @classmethod
    def none(cls) -> "Located":
        return cls(np.empty(0, np.int64), np.empty((0, 5)), np.empty(0))

    def by_row(self) -> dict[int, Place]:
        return dict(zip(self.rows.tolist(), map(Place._make, self.places.tolist()), strict=True))


def unseen_turn(view: Viewpoint, slip: float) -> float:
    """How far the camera may have turned since its last sample, in radians, whichever way.

    `slip` is a turn that the picture shows and the telemetry does not.
    """
    return math.hypot(_UNSEEN_TURN * view.attitude_age_s, slip)


def locate(view: Viewpoint, xyxy: Floats, errors: ErrorBudget, slip: float = 0.0) -> Located:
    """The ground under the middle of each box's object. A box of no size is a point on it."""
    if not (len(xyxy) and view.sees_ground):
        return Located.none()
    camera, height_m = view.camera, view.state.altitude_m
    assert camera and height_m and view.rotation is not None, "it sees the ground"
    rays = optics.cast(camera, view.rotation, (xyxy[:, :2] + xyxy[:, 2:]) / 2)

    turns = _turn_errors(view, errors, slip)
    tilting = math.hypot(turns[0, 0], turns[3, 0], turns[3, 1])
    least = math.tan(min(max(_MIN_DEPRESSION, _HORIZON_ERRORS * tilting), math.pi / 2))
    rows = np.flatnonzero(rays[:, 2] > least * np.hypot(rays[:, 0], rays[:, 1]))
    rays, (left, top, right, bottom) = rays[rows], xyxy[rows].T

    # The middle of a box shows the middle of its object, which is half its height above the ground.
    slants = ground_offsets_m(rays, 1.0)
    sizes_m = np.maximum(right - left, bottom - top) * (height_m / camera.focal_px) / rays[:, 2]
    drops_m = height_m - np.minimum(sizes_m, _OBJECT_HEIGHT_M) / 2
    places = np.empty((len(rows), 5))
    places[:, :2] = slants * drops_m[:, None] + view.north_east_m

    whole = np.minimum(left, top) > _EDGE_PX
    whole &= (right < camera.width - _EDGE_PX) & (bottom < camera.height - _EDGE_PX)
    box_m = sizes_m * np.where(whole, _BOX_ERROR, _CUT_BOX_ERROR)
    level = _level_variance(view, errors) + box_m**2
    # An error across the line of sight is stretched along the ground, just as one of height is.
    vertical = _vertical_variance(view, errors, places[:, :2]) + box_m**2
    places[:, 2:] = _covariances(view, errors, slants, turns, level, vertical)
    return Located(rows, places, sizes_m)


def _turn_errors(view: Viewpoint, errors: ErrorBudget, slip: float) -> Floats:
    """Four independent rotations about north, east and down. The last comes of being late."""
    unseen = unseen_turn(view, slip)
    tilt = math.hypot(math.radians(errors.tilt_error_deg), unseen)
    heading = math.hypot(math.radians(errors.heading_error_deg), unseen)
    late_s = math.hypot(errors.timing_error_s, view.attitude_age_s)
    turning = [rate * late_s for rate in view.turn_rad_per_s]
    return np.array([[tilt, 0, 0], [0, tilt, 0], [0, 0, heading], turning])


def _level_variance(view: Viewpoint, errors: ErrorBudget) -> float:
    speed_mps = 0.0 if view.velocity_mps else _USUAL_SPEED_MPS
    return errors.position_error_m**2 + (speed_mps * _lateness_s(view, errors)) ** 2


def _lateness_s(view: Viewpoint, errors: ErrorBudget) -> float:
    return math.hypot(errors.timing_error_s, view.position_age_s)


def _vertical_variance(view: Viewpoint, errors: ErrorBudget, north_east_m: Floats) -> Floats:
    """The ground's level is known below the drone, or else only at home, near the origin."""
    if view.north_east_m and view.state.altitude_reference == "ground":
        error_m, away = errors.height_error_m, north_east_m - view.north_east_m
    else:
        error_m, away = errors.home_height_error_m, north_east_m
    climb_m = (view.velocity_mps[2] if view.velocity_mps else 0.0) * view.height_age_s
    distances_m = np.minimum(np.hypot(away[:, 0], away[:, 1]), _SLOPE_REACH_M)
    rises_m: Floats = math.tan(math.radians(errors.ground_slope_deg)) * distances_m
    # The slope may run any way, which halves the variance.
    return rises_m**2 / 2 + (error_m**2 + climb_m**2 + (_OBJECT_HEIGHT_ERROR_M / 2) ** 2)


def _covariances(
    view: Viewpoint,
    errors: ErrorBudget,
    slants: Floats,
    turns: Floats,
    level: Floats,
    vertical: Floats,
) -> Floats:
    """Each independent error moves the place north and east. Their products add up."""
    n, e = slants.T
    ne, ones, zeros = n * e, np.ones(len(n)), np.zeros(len(n))
    # (north or east, cause, box): for a radian about north, east and down, and a metre each way.
    moves = np.array([[-ne, 1 + n * n, -e, ones, zeros, -n], [-1 - e * e, ne, n, zeros, ones, -e]])

    causes = np.zeros((4, 6))
    causes[:, :3] = turns * (view.state.altitude_m or 0.0)
    if view.velocity_mps:  # A late frame has both turned and travelled.
        causes[3, 3:] = [speed * _lateness_s(view, errors) for speed in view.velocity_mps]
    north, east = causes @ moves
    return np.column_stack(
        [
            (north * north).sum(axis=0) + vertical * n * n + level,
            (north * east).sum(axis=0) + vertical * ne,
            (east * east).sum(axis=0) + vertical * e * e + level,
        ]
    )
