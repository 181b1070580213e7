"""What an uncooled thermal camera does to a sharp scene."""

import cv2
import numpy as np
from numpy.random import Generator

from uav_domain_experts.core.camera import Camera
from uav_domain_experts.core.pixels import Image

_SLACK_PX = 64


class Sensor:
    """Lens blur, the camera's own sharpening, cool corners, column stripes and noise."""

    def __init__(self, camera: Camera, rng: Generator) -> None:
        across, down = np.linspace(-1, 1, camera.width), np.linspace(-1, 1, camera.height)[:, None]
        corners = -rng.uniform(2, 8) * (across**2 + down**2)
        self._pattern = np.rint(corners + rng.normal(0, 0.6, camera.width)).astype(np.int16)
        shape = (camera.height + _SLACK_PX, camera.width + _SLACK_PX)
        grain = cv2.GaussianBlur(rng.normal(0, rng.uniform(2.5, 4.5), shape), (3, 3), 0.7)
        self._noise = np.rint(grain).astype(np.int16)
        self._blur_px = rng.uniform(0.8, 1.1)

    def expose(self, scene: Image, rng: Generator) -> Image:
        """Each frame takes its noise from another part of one field, which is cheap."""
        soft = cv2.GaussianBlur(scene, (5, 5), self._blur_px)
        sharpened = cv2.addWeighted(soft, 1.4, cv2.blur(soft, (5, 5)), -0.4, 0)
        top, left = rng.integers(0, _SLACK_PX, 2)
        noise = self._noise[top : top + scene.shape[0], left : left + scene.shape[1]]
        return cv2.add(sharpened, noise + self._pattern, dtype=cv2.CV_8U)
