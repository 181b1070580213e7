"""Images as files in memory: their format and size, decoding and encoding."""

import io
import struct
from dataclasses import dataclass
from typing import Literal

import cv2
import numpy as np
from isal import isal_zlib

from uav_domain_experts.core.errors import ImageError
from uav_domain_experts.core.pixels import MAX_IMAGE_PIXELS, Image

Bytes = bytes | memoryview
Format = Literal["jpeg", "png", "tiff", "webp", "bmp"]

JPEG_QUALITY = 95

_STARTS: dict[Format, tuple[bytes, ...]] = {
    "jpeg": (b"\xff\xd8\xff",),
    "png": (b"\x89PNG\r\n\x1a\n",),
    "tiff": (b"II*\0", b"MM\0*"),
    "webp": (b"RIFF",),
    "bmp": (b"BM",),
}
_ENDS: dict[Format, bytes] = {"jpeg": b"\xff\xd9", "png": b"IEND"}
_JPEG_FRAME_MARKERS = frozenset(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}
_MAX_JPEG_SEGMENTS = 4096
_REDUCED = {
    factor: flag | cv2.IMREAD_ANYCOLOR | cv2.IMREAD_IGNORE_ORIENTATION
    for factor, flag in (
        (2, cv2.IMREAD_REDUCED_GRAYSCALE_2),
        (4, cv2.IMREAD_REDUCED_GRAYSCALE_4),
        (8, cv2.IMREAD_REDUCED_GRAYSCALE_8),
    )
}
"""With ANYCOLOR, a colour file stays in colour."""
_PNG_MINUS_ROW_ABOVE = 2
_TAIL_BYTES = 64


@dataclass(frozen=True, slots=True, eq=False)
class EncodedImage:
    """The bytes of a whole image file."""

    data: Bytes
    format: Format
    width: int
    height: int

    @classmethod
    def from_bytes(cls, data: Bytes) -> "EncodedImage":
        """Read the format and size, and check that the file is whole, without decoding it."""
        format = format_of(data)
        if format is None:
            found = bytes(data[:8])
            raise ImageError(f"expected a JPEG, PNG, TIFF, WebP or BMP, found the bytes {found!r}")
        try:
            if format == "jpeg":
                height, width, header_end = _jpeg_size(data)
            elif format == "png":
                width, height, header_end = *struct.unpack_from(">II", data, 16), 24
            else:
                width, height, header_end = *_size_by_pillow(data), 0
        except struct.error:
            raise ImageError(f"the image is cut short in its header ({len(data)} bytes)") from None
        check_size(width, height)
        # Cameras may pad the file or append to it, so the end is not always at the end.
        end = _ENDS.get(format, b"")
        if end not in bytes(data[-_TAIL_BYTES:]) and end not in bytes(data[header_end:]):
            raise ImageError(f"the {format.upper()} is cut short ({len(data)} bytes)")
        return cls(data, format, width, height)

    @property
    def suffix(self) -> str:
        return ".jpg" if self.format == "jpeg" else f".{self.format}"

    def decode(self, reduction: int = 1) -> Image:
        """The pixels as stored: an EXIF orientation is not applied.

        A JPEG decodes faster with a `reduction` of 2, 4 or 8, which divides its width and height.
        """
        image = decode_file(self.data, reduction)
        if self.format == "jpeg" and _ran_out_of_data(self.data, image, reduction):
            raise ImageError("the JPEG is corrupt: part of its picture is missing")
        return image


def format_of(data: Bytes) -> Format | None:
    head = bytes(data[:8])
    return next((format for format, starts in _STARTS.items() if head.startswith(starts)), None)


def check_size(width: int, height: int) -> None:
    if width <= 0 or height <= 0:
        raise ImageError(f"the image is empty: {width}x{height} pixels")
    if width * height > MAX_IMAGE_PIXELS:
        raise ImageError(f"{width}x{height} is past the limit of {MAX_IMAGE_PIXELS:,} pixels")


def decode_file(data: Bytes, reduction: int = 1) -> Image:
    """Decode any format that OpenCV knows. The caller has checked the image's size."""
    flags = cv2.IMREAD_UNCHANGED if reduction == 1 else _REDUCED[reduction]
    try:
        image = cv2.imdecode(np.frombuffer(data, np.uint8), flags)
    except cv2.error as error:
        raise ImageError(f"the image cannot be decoded: {error.err}") from None
    if image is None:
        raise ImageError(f"the image is corrupt: its {len(data)} bytes do not decode")
    if image.dtype not in (np.uint8, np.uint16):
        raise ImageError(f"expected 8-bit or 16-bit samples, found {image.dtype}")
    has_alpha = image.ndim == 3 and image.shape[2] == 4
    return cv2.cvtColor(image, cv2.COLOR_BGRA2BGR) if has_alpha else image


def encode_image(
    image: Image, *, lossless: bool = False, jpeg_quality: int = JPEG_QUALITY
) -> EncodedImage:
    """A JPEG, or a PNG if `lossless` is asked for or the image has 16 bits."""
    height, width = image.shape[:2]
    if lossless or image.dtype != np.uint8:
        return EncodedImage(_png(image), "png", width, height)
    done, data = cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, jpeg_quality])
    if not done:
        raise ImageError(f"an image of {width}x{height} pixels cannot be encoded")
    return EncodedImage(data.tobytes(), "jpeg", width, height)


def _png(image: Image) -> bytes:
    """OpenCV's PNG is no smaller, and its zlib takes over three times as long as ISA-L."""
    if image.dtype not in (np.uint8, np.uint16) or image.shape[2:] not in ((), (3,)):
        raise ImageError(f"expected 8 or 16 bits of grey or BGR, found {image.dtype} {image.shape}")
    height, width = image.shape[:2]
    samples = image if image.ndim == 2 else cv2.cvtColor(image, cv2.COLOR_BGR2RGB)
    rows = np.ascontiguousarray(samples, f">u{image.itemsize}").view(np.uint8).reshape(height, -1)
    filtered = np.empty((height, 1 + rows.shape[1]), np.uint8)
    filtered[:, 0] = _PNG_MINUS_ROW_ABOVE
    filtered[0, 1:] = rows[0]
    np.subtract(rows[1:], rows[:-1], out=filtered[1:, 1:])
    colour_type = 0 if image.ndim == 2 else 2
    header = struct.pack(">IIBB3x", width, height, 8 * image.itemsize, colour_type)
    pixels = isal_zlib.compress(filtered.data, 2)
    parts = [_STARTS["png"][0]]
    for name, body in ((b"IHDR", header), (b"IDAT", pixels), (b"IEND", b"")):
        checksum = isal_zlib.crc32(body, isal_zlib.crc32(name))
        parts += [len(body).to_bytes(4, "big"), name, body, checksum.to_bytes(4, "big")]
    return b"".join(parts)


def _size_by_pillow(data: Bytes) -> tuple[int, int]:
    import PIL.Image  # Here, so that the nodes never load it.

    try:
        return PIL.Image.open(io.BytesIO(data), formats=["TIFF", "WEBP", "BMP"]).size
    except PIL.Image.DecompressionBombError:
        raise ImageError(f"the image is past the limit of {MAX_IMAGE_PIXELS:,} pixels") from None
    except (OSError, ValueError):
        raise ImageError("the image is corrupt: it does not give its size") from None


def _jpeg_size(data: Bytes) -> tuple[int, int, int]:
    """Height, width and the offset of the segment that gives them, past any thumbnail."""
    offset = 2
    for _ in range(_MAX_JPEG_SEGMENTS):
        lead, marker, length = struct.unpack_from(">BBH", data, offset)
        if lead != 0xFF or marker in (0x00, 0xFF):  # Filler between segments.
            offset += 1
        elif marker in _JPEG_FRAME_MARKERS:
            height, width = struct.unpack_from(">HH", data, offset + 5)
            return height, width, offset
        else:
            offset += 2 + length
    raise ImageError("the JPEG is corrupt: it does not give its size")


def _ran_out_of_data(jpeg: Bytes, image: Image, reduction: int) -> bool:
    """Whether bytes were lost on the way, which OpenCV does not report.

    libjpeg paints what is missing mid-grey. A picture that really ends in that grey is told apart
    by offering the decoder more bytes: only a starved one uses them.
    """
    if not (image[-1, -8 // reduction :] == 128).all():
        return False
    body, end, _ = bytes(jpeg).rpartition(_ENDS["jpeg"])
    return not np.array_equal(image, decode_file(body + bytes(range(64)) + end, reduction))
