"""The intrinsics of each frame, from CameraInfo or from what the user says of the lens."""

from dataclasses import replace

from pydantic import Field, model_validator

from uav_domain_experts.core.camera import Camera
from uav_domain_experts.core.validation import Section
from uav_domain_experts.messages.images import CameraInfo, read_camera

_SAME_SHAPE = 0.02


class LensSettings(Section):
    focal_px: float = Field(
        default=0.0,
        ge=0.0,
        le=1e6,
        description="The focal length in the image's pixels. 0 takes it from camera_info.",
    )
    field_of_view_deg: float = Field(
        default=0.0,
        ge=0.0,
        le=179.0,
        description="The horizontal field of view, in place of focal_px. 0 leaves it unset.",
    )

    @model_validator(mode="after")
    def _check_one_is_given(self) -> "LensSettings":
        if self.focal_px and self.field_of_view_deg:
            raise ValueError("set focal_px or field_of_view_deg, not both")
        return self


class Lens:
    """A setting wins over CameraInfo, since drivers often publish a stand-in calibration."""

    def __init__(self, settings: LensSettings | None = None) -> None:
        self._settings = settings or LensSettings()
        self._calibration: Camera | None = None

    def on_camera_info(self, message: CameraInfo) -> None:
        self._calibration = read_camera(message)

    def camera(self, width: int, height: int, own: Camera | None = None) -> Camera | None:
        """For an image of this size, which may have come with intrinsics of its `own`."""
        if self._settings.focal_px:
            return Camera.centred(width, height, self._settings.focal_px)
        if self._settings.field_of_view_deg:
            return Camera.from_field_of_view(width, height, self._settings.field_of_view_deg)
        calibration = own or self._calibration
        return calibration and _resized(calibration, width, height)


def _resized(camera: Camera, width: int, height: int) -> Camera | None:
    """`None` for an image of other proportions, which could be a crop or a stretch."""
    if (camera.width, camera.height) == (width, height):
        return camera
    if not (camera.width and camera.height):
        return replace(camera, width=width, height=height)
    across, down = width / camera.width, height / camera.height
    if abs(across / down - 1) > _SAME_SHAPE:
        return None
    return replace(
        camera,
        width=width,
        height=height,
        fx_px=camera.fx_px * across,
        fy_px=camera.fy_px * down,
        cx_px=camera.cx_px * across,
        cy_px=camera.cy_px * down,
    )
