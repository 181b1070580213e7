"""A camera's intrinsics."""

import math
from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Camera:
    """A pinhole camera, in the pixels of an image of `width` by `height`."""

    width: int
    height: int
    fx_px: float
    fy_px: float
    cx_px: float
    cy_px: float
    distortion_model: str = ""
    distortion: tuple[float, ...] = ()

    @classmethod
    def centred(cls, width: int, height: int, focal_px: float) -> "Camera":
        return cls(width, height, focal_px, focal_px, width / 2, height / 2)

    @classmethod
    def from_field_of_view(cls, width: int, height: int, horizontal_deg: float) -> "Camera":
        return cls.centred(width, height, width / 2 / math.tan(math.radians(horizontal_deg) / 2))

    @property
    def focal_px(self) -> float:
        return (self.fx_px + self.fy_px) / 2
