"""Taking a lens's distortion out of pixels."""

from functools import lru_cache

import cv2
import numpy as np

from uav_domain_experts.core.camera import Camera
from uav_domain_experts.sightings.ground import Floats

_FISHEYE = ("equidistant", "fisheye")
_PINHOLE = ("", "plumb_bob", "rational_polynomial")
_PINHOLE_TERMS = 14
_UNTIL = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 30, 0.01)
"""OpenCV's five steps leave whole pixels of error in the corners of a wide lens."""
_undistort_until = getattr(cv2, "undistortPointsIter", cv2.undistortPoints)  # OpenCV 4, or 5.


def is_understood(camera: Camera) -> bool:
    """Whether `undistort` can undo this lens."""
    if camera.distortion_model in _FISHEYE:
        return len(camera.distortion) >= 4
    known = camera.distortion_model in _PINHOLE and len(camera.distortion) <= _PINHOLE_TERMS
    return known or not any(camera.distortion)


def undistort(camera: Camera, pixels: Floats) -> Floats:
    """Where an ideal pinhole camera with the same intrinsics would show `pixels` (n, 2)."""
    is_fisheye = camera.distortion_model in _FISHEYE
    if not (len(pixels) and (is_fisheye or any(camera.distortion)) and is_understood(camera)):
        return pixels
    matrix, terms = _calibration(camera)
    points = np.ascontiguousarray(pixels)[:, None]
    if is_fisheye:
        ideal = cv2.fisheye.undistortPoints(points, matrix, terms[:4], P=matrix)
    else:
        ideal = _undistort_until(points, matrix, terms, R=np.eye(3), P=matrix, criteria=_UNTIL)
    return np.asarray(ideal[:, 0], np.float64)


def cast(camera: Camera, rotation: Floats, pixels: Floats) -> Floats:
    """North, east and down (n, 3) of the rays through `pixels`, for one step along the axis."""
    to_ray = rotation @ ray_matrix(camera)
    return undistort(camera, pixels) @ to_ray[:, :2].T + to_ray[:, 2]


def ray_matrix(camera: Camera) -> Floats:
    """From an undistorted pixel's (u, v, 1) to its ray's forward, right and down."""
    return np.array(
        [
            [0, 0, 1],
            [1 / camera.fx_px, 0, -camera.cx_px / camera.fx_px],
            [0, 1 / camera.fy_px, -camera.cy_px / camera.fy_px],
        ]
    )


def pixel_matrix(camera: Camera) -> Floats:
    """The inverse of `ray_matrix`."""
    return np.array([[camera.cx_px, camera.fx_px, 0], [camera.cy_px, 0, camera.fy_px], [1, 0, 0]])


@lru_cache(maxsize=2)
def _calibration(camera: Camera) -> tuple[Floats, Floats]:
    terms = np.zeros(_PINHOLE_TERMS)
    given = camera.distortion[:_PINHOLE_TERMS]
    terms[: len(given)] = given
    return np.ascontiguousarray(pixel_matrix(camera)[:, [1, 2, 0]]), terms
