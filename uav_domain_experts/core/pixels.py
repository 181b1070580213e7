"""Pixel conversions that flight, training and drawing share."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

Image = NDArray[Any]
"""uint8 or uint16; (height, width) grey or (height, width, 3) BGR."""

MAX_IMAGE_PIXELS = 2**27
"""134 megapixels. Larger images are refused."""
MAX_IMAGE_BYTES = 2**30

_SAMPLES_PER_SIDE = 128
_TAIL = 0.001
_MIN_SPAN_COUNTS = 64
_WARM_SPAN_COUNTS = 1024
_CHROMA_LEVELS = 8
_COLOURED_SHARE = 0.25


def _sample(image: Image, per_side: int) -> Image:
    height, width = image.shape[:2]
    return image[:: max(1, height // per_side), :: max(1, width // per_side)]


def to_uint8(image: Image) -> Image:
    """Stretch 16-bit counts over 0..255, whatever their unit. 8-bit images pass unchanged.

    The range comes from a median-filtered copy, so hot and dead pixels do not flatten the scene.
    A warm object, however small a part of the frame, widens the range, but only so far before it
    saturates: a lone person keeps their shape, and a fire does not black out the rest.
    """
    if image.dtype == np.uint8:
        return image
    smooth = cv2.medianBlur(np.ascontiguousarray(image), 3)
    low, high = np.quantile(_sample(smooth, _SAMPLES_PER_SIDE), [_TAIL, 1 - _TAIL])
    span = max(high - low, _MIN_SPAN_COUNTS)  # A bare field must not become amplified noise.
    span = float(np.clip(float(smooth.max()) - low, span, max(3 * span, _WARM_SPAN_COUNTS)))
    return cv2.addWeighted(image, 255 / span, image, 0, -255 * low / span, dtype=cv2.CV_8U)


def to_grey(image: Image) -> Image:
    return image if image.ndim == 2 else cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)


def to_bgr(image: Image) -> Image:
    return image if image.ndim == 3 else cv2.cvtColor(image, cv2.COLOR_GRAY2BGR)


def is_colour(image: Image) -> bool:
    """Whether an 8-bit image is plainly in colour. Grey with a coloured overlay is not."""
    if image.ndim == 2:
        return False
    blue, green, red = _sample(image, 32).transpose(2, 0, 1)
    chroma = np.maximum(np.maximum(blue, green), red) - np.minimum(np.minimum(blue, green), red)
    return bool((chroma > _CHROMA_LEVELS).mean() > _COLOURED_SHARE)


def is_flat(image: Image) -> bool:
    """Whether every pixel has one value, as behind a thermal camera's shutter."""
    sample = _sample(image, 16)
    return bool((sample == image[0, 0]).all() and (image == image[0, 0]).all())
