"""Image, CompressedImage and CameraInfo messages, from rclpy or rosbags, as arrays and values."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

import cv2
import numpy as np

from uav_domain_experts.core.camera import Camera
from uav_domain_experts.core.errors import ImageError
from uav_domain_experts.core.pixels import Image
from uav_domain_experts.messages.codecs import (
    JPEG_QUALITY,
    EncodedImage,
    check_size,
    encode_image,
    format_of,
)
from uav_domain_experts.messages.stamps import Header

if TYPE_CHECKING:
    from typing_extensions import TypeIs

RAW_IMAGE = "sensor_msgs/msg/Image"
COMPRESSED_IMAGE = "sensor_msgs/msg/CompressedImage"
IMAGE_TYPES = (RAW_IMAGE, COMPRESSED_IMAGE)
CAMERA_INFO = "sensor_msgs/msg/CameraInfo"


class RawImage(Protocol):
    header: Header
    height: int
    width: int
    encoding: str
    is_bigendian: int
    step: int
    data: Any


class CompressedImage(Protocol):
    header: Header
    format: str
    data: Any


ImageMessage = RawImage | CompressedImage


class Region(Protocol):
    x_offset: int
    y_offset: int
    height: int
    width: int


class CameraInfo(Protocol):
    height: int
    width: int
    distortion_model: str
    d: Sequence[float]
    k: Sequence[float]
    binning_x: int
    binning_y: int
    roi: Region


class _Layout(NamedTuple):
    channels: int
    sample_bytes: int
    to_bgr: int | None = None


_CHANNELS = {
    "mono": (1, None),
    "bgr": (3, None),
    "rgb": (3, cv2.COLOR_RGB2BGR),
    "bgra": (4, cv2.COLOR_BGRA2BGR),
    "rgba": (4, cv2.COLOR_RGBA2BGR),
    # OpenCV names a mosaic by its second row and column, and ROS by its first.
    "bayer_rggb": (1, cv2.COLOR_BayerBG2BGR),
    "bayer_bggr": (1, cv2.COLOR_BayerRG2BGR),
    "bayer_gbrg": (1, cv2.COLOR_BayerGR2BGR),
    "bayer_grbg": (1, cv2.COLOR_BayerGB2BGR),
}
_LAYOUTS = {
    f"{name}{bits}": _Layout(channels, bits // 8, to_bgr)
    for name, (channels, to_bgr) in _CHANNELS.items()
    for bits in (8, 16)
} | {
    "8uc1": _Layout(1, 1),
    "16uc1": _Layout(1, 2),
    "8uc3": _Layout(3, 1),  # These name no channel order, so OpenCV's own is taken.
    "8uc4": _Layout(4, 1, cv2.COLOR_BGRA2BGR),
    "yuv422": _Layout(2, 1, cv2.COLOR_YUV2BGR_UYVY),
    "uyvy": _Layout(2, 1, cv2.COLOR_YUV2BGR_UYVY),
    "yuv422_yuy2": _Layout(2, 1, cv2.COLOR_YUV2BGR_YUY2),
    "yuyv": _Layout(2, 1, cv2.COLOR_YUV2BGR_YUY2),
}
_PLANAR = {"nv12": cv2.COLOR_YUV2BGR_NV12, "nv21": cv2.COLOR_YUV2BGR_NV21}


def is_compressed(message: ImageMessage) -> "TypeIs[CompressedImage]":
    return hasattr(message, "format")


def decode_image(message: ImageMessage) -> Image:
    """Grey or BGR, with the message's bit depth. Raises `ImageError`.

    An image that needs no conversion is a view of the message's buffer: do not write to it.
    """
    if not is_compressed(message):
        return _decode_raw(message)
    encoded = read_compressed(message)
    image = encoded.decode()
    mosaic = _mosaic_of(message, encoded)
    return image if mosaic is None or image.ndim == 3 else cv2.cvtColor(image, mosaic)


def jpeg_in(message: ImageMessage) -> EncodedImage | None:
    """The message's JPEG, checked but not decoded, if that is what it holds."""
    if not is_compressed(message):
        return None
    encoded = read_compressed(message)
    return encoded if encoded.format == "jpeg" else None


def read_compressed(message: CompressedImage) -> EncodedImage:
    """The message's own bytes, checked but not decoded."""
    data = memoryview(message.data)
    if format_of(data) not in ("jpeg", "png"):
        raise ImageError(
            f"expected a JPEG or PNG, found the format {message.format!r} with {len(data)} bytes "
            f"that start {bytes(data[:8])!r}"
        )
    return EncodedImage.from_bytes(data)


def original_file(message: ImageMessage) -> EncodedImage | None:
    """The message's own bytes, if as a file they show what `decode_image` gives."""
    if not is_compressed(message):
        return None
    encoded = read_compressed(message)
    return encoded if _mosaic_of(message, encoded) is None else None


def encode_message(message: ImageMessage, *, jpeg_quality: int = JPEG_QUALITY) -> EncodedImage:
    """The frame as a file: compressed ones byte for byte, 16 bits losslessly, the rest as JPEG."""
    return original_file(message) or encode_image(
        decode_image(message),
        lossless=is_compressed(message),
        jpeg_quality=jpeg_quality,
    )


def read_camera(info: CameraInfo) -> Camera | None:
    """The intrinsics of the published image, after cropping and binning; None if uncalibrated."""
    fx, _, cx, _, fy, cy = map(float, info.k[:6])
    if not (fx > 0 and fy > 0 and math.isfinite(fx + fy + cx + cy)):
        return None
    step_x, step_y = max(info.binning_x, 1), max(info.binning_y, 1)
    distortion = tuple(map(float, info.d))
    return Camera(
        width=(info.roi.width or info.width) // step_x,
        height=(info.roi.height or info.height) // step_y,
        fx_px=fx / step_x,
        fy_px=fy / step_y,
        cx_px=(cx - info.roi.x_offset) / step_x,
        cy_px=(cy - info.roi.y_offset) / step_y,
        distortion_model=info.distortion_model,
        distortion=distortion if all(map(math.isfinite, distortion)) else (),
    )


def _mosaic_of(message: CompressedImage, encoded: EncodedImage) -> int | None:
    """image_transport leaves a Bayer mosaic in a PNG as it is, but turns it grey for a JPEG."""
    original = message.format.partition(";")[0].strip().lower()
    is_mosaic = encoded.format == "png" and original.startswith("bayer") and original in _LAYOUTS
    return _LAYOUTS[original].to_bgr if is_mosaic else None


def _decode_raw(message: RawImage) -> Image:
    encoding = message.encoding.lower()
    if encoding not in _LAYOUTS and encoding not in _PLANAR:
        raise ImageError(
            f"the encoding {message.encoding!r} is not supported: publish RGB, BGR, mono or Bayer "
            "in 8 or 16 bits, YUV 4:2:2, NV12 or NV21"
        )
    check_size(message.width, message.height)
    if encoding in _PLANAR:
        return _convert(message, _planes(message), _PLANAR[encoding])
    channels, sample_bytes, to_bgr = _LAYOUTS[encoding]
    if channels == 2 and message.width % 2:  # Ubuntu's OpenCV would read past each row of YUV.
        raise _wrong_size(message)
    image = _rows(message, message.height, message.width * channels * sample_bytes, message.step)
    if sample_bytes == 2:
        # Padded rows need not start on a sample boundary.
        image = np.ascontiguousarray(image).view(">u2" if message.is_bigendian else "<u2")
        image = image.astype(np.uint16, copy=False)
    if channels > 1:
        image = image.reshape(message.height, message.width, channels)
    return image if to_bgr is None else _convert(message, image, to_bgr)


def _planes(message: RawImage) -> Image:
    """Luma rows, then half as many of chroma."""
    height = message.height
    if height % 2:
        raise ImageError(f"{message.encoding} needs an even height, not {height}")
    rows, step = height * 3 // 2, message.step
    if len(message.data) == message.width * rows:
        step = message.width  # Some drivers count the chroma into `step`.
    return _rows(message, rows, message.width, step)


def _rows(message: RawImage, count: int, row_bytes: int, step: int) -> Image:
    data = np.frombuffer(message.data, np.uint8)
    if step == 0 and len(data) == count * row_bytes:
        step = row_bytes
    described = f"a {message.width}x{message.height} {message.encoding} image"
    if step < row_bytes:
        raise ImageError(f"{described} needs a step of {row_bytes} bytes or more, found {step}")
    needed = (count - 1) * step + row_bytes
    if len(data) < needed:
        raise ImageError(f"{described} needs {needed} bytes, found {len(data)}")
    return np.ndarray((count, row_bytes), np.uint8, data, strides=(step, 1))


def _convert(message: RawImage, image: Image, code: int) -> Image:
    try:
        return cv2.cvtColor(image, code)
    except cv2.error:
        raise _wrong_size(message) from None


def _wrong_size(message: RawImage) -> ImageError:
    return ImageError(f"{message.encoding} cannot have the size {message.width}x{message.height}")
