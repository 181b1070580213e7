"""From a camera frame to the network's input. Training goes through the same functions."""

import math
from dataclasses import dataclass
from typing import TypeGuard

import cv2
import numpy as np
from numpy.typing import NDArray

from uav_domain_experts.core.errors import ImageError
from uav_domain_experts.core.flight import FlightState
from uav_domain_experts.core.pixels import MAX_IMAGE_PIXELS, Image, to_bgr, to_grey
from uav_domain_experts.core.tensors import UNKNOWN
from uav_domain_experts.inference.antialiasing import resize_antialiased
from uav_domain_experts.inference.manifest import (
    ImageInput,
    Manifest,
    Resampling,
    TelemetryUse,
    TrainingCamera,
)


@dataclass(frozen=True, slots=True)
class Placement:
    """A frame of `source_size` lies in the input at `origin`, with `size`. Width comes first."""

    source_size: tuple[int, int]
    size: tuple[int, int]
    scale: float
    input_size: tuple[int, int]
    origin: tuple[int, int] = (0, 0)

    @classmethod
    def of(cls, shape: tuple[int, ...], spec: ImageInput) -> "Placement":
        height, width = shape[:2]
        whole = (spec.width, spec.height)
        if spec.fit == "stretch":
            mean_scale = math.sqrt(spec.width / width * spec.height / height)
            return cls((width, height), whole, mean_scale, whole)
        scale = min(spec.width / width, spec.height / height)
        size = (max(1, round(width * scale)), max(1, round(height * scale)))
        if step := spec.size_step:
            whole = (size[0] + -size[0] % step, size[1] + -size[1] % step)
        centred = ((whole[0] - size[0]) // 2, (whole[1] - size[1]) // 2)
        return cls((width, height), size, scale, whole, centred if spec.fit == "centre" else (0, 0))

    @property
    def _box_scale(self) -> NDArray[np.float32]:
        return np.divide(self.size * 2, self.source_size * 2).astype(np.float32)

    def to_input(self, xyxy: NDArray[np.float32]) -> NDArray[np.float32]:
        return np.asarray(xyxy * self._box_scale + self.origin * 2, np.float32)

    def to_source(self, xyxy: NDArray[np.float32]) -> NDArray[np.float32]:
        xyxy = (xyxy - np.array(self.origin * 2, np.float32)) / self._box_scale
        limits = np.array(self.source_size * 2, np.float32)
        return np.asarray(np.minimum(np.maximum(xyxy, 0), limits), np.float32)


def checked_image(image: Image) -> Image:
    """The image as (height, width) or (height, width, 3), or an error that says what is wrong."""
    if not isinstance(image, np.ndarray):
        raise ImageError(
            f"expected the image as a NumPy array, found {type(image).__name__}. For a file, give "
            "cv2.imread(path, cv2.IMREAD_UNCHANGED), which is None if it cannot be read"
        )
    if image.dtype not in (np.uint8, np.uint16):
        raise ImageError(f"expected a uint8 or uint16 image, found {image.dtype}")
    if image.size == 0 or image.ndim < 2 or image.shape[2:] not in ((), (1,), (3,)):
        raise ImageError(
            f"expected a grey (height, width) or BGR (height, width, 3) image, found {image.shape}"
        )
    if image.shape[0] * image.shape[1] > MAX_IMAGE_PIXELS:
        raise ImageError(f"an image of {image.shape} is over the {MAX_IMAGE_PIXELS:,} pixel limit")
    return image[..., 0] if image.shape[2:] == (1,) else image


def fit(image: Image, placement: Placement, spec: ImageInput, *, invert: bool = False) -> Image:
    """An 8-bit frame resized and padded to the input, as uint8 (channels, height, width)."""
    image = resized(image, placement.size, spec)
    if invert:
        image = cv2.bitwise_not(image)
    planes = image[None] if spec.channels == "grey" else to_bgr(image).transpose(2, 0, 1)
    if spec.channels == "rgb":
        planes = planes[::-1]
    if placement.size == placement.input_size:
        return planes
    (left, top), (width, height) = placement.origin, placement.size
    padded = np.full((spec.channel_count, *placement.input_size[::-1]), spec.pad_level, np.uint8)
    padded[:, top : top + height, left : left + width] = planes
    return padded


def resized(image: Image, size: tuple[int, int], spec: ImageInput) -> Image:
    """An 8-bit frame at another size, and in grey if the model takes grey."""
    return _resize(to_grey(image) if spec.channels == "grey" else image, size, spec.resampling)


def _resize(image: Image, size: tuple[int, int], resampling: Resampling) -> Image:
    # Bilinear sampling alone would skip pixels, and with them the smallest objects.
    while resampling == "halving" and image.shape[1] >= 2 * size[0] and len(image) >= 2 * size[1]:
        half = (image.shape[1] // 2, image.shape[0] // 2)
        image = cv2.resize(image, half, interpolation=cv2.INTER_LINEAR)
    if image.shape[1::-1] == size:
        return image
    if resampling == "antialiased":
        return resize_antialiased(image, size)
    return cv2.resize(image, size, interpolation=cv2.INTER_LINEAR)


def input_tensors(
    manifest: Manifest, planes: Image, flight: NDArray[np.float32]
) -> dict[str, NDArray[np.float32]]:
    """What a bundle's graphs take, by name."""
    tensors = {manifest.image.tensor: image_tensor(planes, manifest.image)}
    if manifest.telemetry.tensor:
        tensors[manifest.telemetry.tensor] = flight
    return tensors


def image_tensor(planes: Image, spec: ImageInput) -> NDArray[np.float32]:
    tensor = planes.astype(np.float32, order="C")
    if any(spec.mean):
        tensor -= np.array(spec.mean, np.float32)[:, None, None]
    if spec.std != (1,):
        tensor /= np.array(spec.std, np.float32)[:, None, None]
    return tensor[None]


def is_focal_length(focal_px: float | None) -> TypeGuard[float]:
    return focal_px is not None and 0 < focal_px < math.inf


def lens_factor(camera: TrainingCamera, placement: Placement, focal_px: float | None) -> float:
    """What to multiply an altitude by, to get where the training camera would see the same scale.

    An unknown lens is taken to have the training camera's field of view.
    """
    if camera.focal_px is None or not is_focal_length(focal_px):
        return 1.0
    return camera.focal_px / (focal_px * placement.scale)


def model_view(state: FlightState, factor: float, use: TelemetryUse) -> FlightState:
    """The state with its altitude scaled, less every value that the model has never seen."""
    altitude_m = None if state.altitude_m is None else state.altitude_m * factor
    return FlightState(
        _within(altitude_m, use.altitude_m),
        _within(state.pitch_deg, use.pitch_deg),
        bool(state.night) if state.night in use.night else None,
    )


def _within(value: float | None, limits: tuple[float, float] | None) -> float | None:
    if value is None or limits is None:
        return None
    return float(value) if limits[0] <= value <= limits[1] else None


def flight_tensor(view: FlightState) -> NDArray[np.float32]:
    values = (view.altitude_m, view.pitch_deg, view.night)
    return np.array([[UNKNOWN if value is None else value for value in values]], np.float32)
