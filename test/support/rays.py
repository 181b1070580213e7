"""Rays of a pinhole camera, cast plainly, against which the package's geometry is checked."""

import numpy as np

from uav_domain_experts.core.geometry import rotation_matrix


def camera_rays(camera, orientation, pixels):
    """North, east, down directions (..., 3) through undistorted pixels (..., 2)."""
    points = np.asarray(pixels, np.float64)
    right = (points[..., 0] - camera.cx_px) / camera.fx_px
    down = (points[..., 1] - camera.cy_px) / camera.fy_px
    return np.stack([np.ones_like(right), right, down], axis=-1) @ rotation_matrix(orientation).T
