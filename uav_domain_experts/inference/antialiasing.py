"""Antialiased bilinear resizing of 8-bit images, rounded as torchvision rounds it.

Pillow's filter is the same but for its rounding, and that alone moves DETR's scores by up to 0.08.
"""

from functools import lru_cache

import cv2
import numpy as np
from numpy.typing import NDArray

from uav_domain_experts.core.pixels import Image

_ROWS_AT_ONCE = 8
_MAX_BITS = 22


def resize_antialiased(image: Image, size: tuple[int, int]) -> Image:
    if image.shape[1] != size[0]:
        image = cv2.transpose(_resize_rows(cv2.transpose(image), size[0]))
    return image if len(image) == size[1] else _resize_rows(image, size[1])


def _resize_rows(image: Image, count: int) -> Image:
    rows = image.reshape(len(image), -1)
    resized = np.empty((count, rows.shape[1]), np.uint8)
    for index, (first, weights) in enumerate(_blocks(len(image), count)):
        sums = weights @ rows[first : first + weights.shape[1]].astype(np.float32)
        sums += 0.5
        np.minimum(sums, 255, out=sums)
        resized[index * _ROWS_AT_ONCE : (index + 1) * _ROWS_AT_ONCE] = sums
    return resized.reshape(count, *image.shape[1:])


@lru_cache(maxsize=16)
def _blocks(source: int, count: int) -> list[tuple[int, NDArray[np.float32]]]:
    """For each run of new rows, the first source row that it reads, and the weights from there."""
    scale = source / count
    reach = max(scale, 1)
    blocks = []
    for start in range(0, count, _ROWS_AT_ONCE):
        centres = (np.arange(start, min(start + _ROWS_AT_ONCE, count)) + 0.5) * scale
        first, last = max(0, int(centres[0] - reach)), min(source, int(centres[-1] + reach) + 1)
        weights = np.maximum(0, 1 - np.abs(np.arange(first, last) + 0.5 - centres[:, None]) / reach)
        blocks.append((first, weights / weights.sum(axis=1, keepdims=True)))
    # torchvision keeps as many binary places as let the largest weight fit 16 signed bits.
    largest = max(weights.max() for _, weights in blocks)
    bits = next((n for n in range(_MAX_BITS) if largest * 2 ** (n + 1) + 0.5 >= 2**15), _MAX_BITS)
    return [
        (first, (np.floor(weights * 2**bits + 0.5) / 2**bits).astype(np.float32))
        for first, weights in blocks
    ]
