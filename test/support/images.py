"""Small pictures, and image messages made by hand."""

from types import SimpleNamespace

import cv2
import numpy as np


def picture(height=32, width=48, channels=3, dtype=np.uint8, seed=0):
    """Smooth enough to survive JPEG and demosaicing, and different in each channel."""
    coarse = np.random.default_rng(seed).uniform(0.2, 0.8, (2, 3, channels))
    return (cv2.resize(coarse, (width, height)) * np.iinfo(dtype).max).astype(dtype)


def raw_message(pixels, encoding, padding=0, **overrides):
    height, width = pixels.shape[:2]
    rows = np.ascontiguousarray(pixels).view(np.uint8).reshape(height, -1)
    rows = np.pad(rows, ((0, 0), (0, padding)), constant_values=0xAB)
    fields = {
        "header": None,
        "height": height,
        "width": width,
        "encoding": encoding,
        "is_bigendian": pixels.dtype.byteorder == ">",
        "step": rows.shape[1],
        "data": rows.reshape(-1),
    }
    return SimpleNamespace(**fields | overrides)


def compressed_message(data, format="jpeg"):
    return SimpleNamespace(header=None, format=format, data=np.frombuffer(data, np.uint8))


def file_bytes(pixels, suffix=".jpg"):
    return cv2.imencode(suffix, pixels)[1].tobytes()


def difference(a, b):
    assert a.shape == b.shape
    return np.abs(a.astype(float) - b).mean()
