"""Finding objects of any size in a frame, and painting them out."""

import itertools
from collections.abc import Callable, Iterator

import cv2
import numpy as np
from numpy.typing import NDArray

from uav_domain_experts.core.detections import Detections
from uav_domain_experts.core.errors import ImageError
from uav_domain_experts.core.pixels import Image
from uav_domain_experts.inference.tiling import Grid

Boxes = NDArray[np.float64]
Look = Callable[[Image], Detections]
Size = tuple[int, int]

_MARGIN_SHARE = 0.25
_MIN_MARGIN_PX = 4
_MIN_TILE_PX = 64
_SMALL_PX = 96


def search(
    image: Image, look: Look, tile_size: Size, sure: float, *, upright: bool = False
) -> Boxes:
    """The boxes that `look` finds, in each quarter turn unless the objects are `upright`.

    It sees tiles of the image at full size, then at half that, and so on until one tile holds all.
    Nothing is merged: an object that is found several times is covered by every one of its boxes.
    A box that scores under `sure` counts only if it is small. Small objects are the hard ones, and
    a large false alarm would cost much of the picture.
    """

    def believed(tile: Image) -> Detections:
        found = look(tile)
        is_small = (found.xyxy[:, 2:] - found.xyxy[:, :2] <= _SMALL_PX).all(axis=1)
        return found.select(is_small | (found.scores >= sure))

    if upright:
        return _in_pyramid(image, believed, tile_size)
    found = np.empty((0, 4))
    for _ in range(4):
        found = np.concatenate([found, _in_pyramid(image, believed, tile_size)])
        # The boxes turn with the image, and after four turns both are back.
        width = image.shape[1]
        found = found[:, [1, 2, 3, 0]] * [1, -1, 1, -1] + [0, width, 0, width]
        image = cv2.rotate(image, cv2.ROTATE_90_COUNTERCLOCKWISE)
    return found


def _in_pyramid(image: Image, look: Look, tile_size: Size) -> Boxes:
    height, width = image.shape[:2]
    whole = min(tile_size[0] / width, tile_size[1] / height)
    halvings = itertools.takewhile(lambda scale: scale > whole, (0.5**n for n in itertools.count()))
    found = [np.empty((0, 4))]
    for scale in (*halvings, min(whole, 1.0)):
        size = max(1, round(width * scale)), max(1, round(height * scale))
        if size != image.shape[1::-1]:
            image = cv2.resize(image, size, interpolation=cv2.INTER_AREA)
        back = [width / size[0], height / size[1]] * 2
        found += (boxes * back for boxes in _in_tiles(image, look, tile_size))
    return np.concatenate(found)


def _in_tiles(image: Image, look: Look, tile_size: Size) -> Iterator[Boxes]:
    """A tile with more objects than a model can report is searched again in smaller ones."""
    grid = Grid.over((image.shape[1], image.shape[0]), tile_size)
    for (top, bottom), (left, right) in itertools.product(grid.rows, grid.columns):
        tile, origin = image[top:bottom, left:right], np.array([left, top] * 2, np.float64)
        found = look(tile)
        yield found.xyxy + origin
        if found.capped:
            smaller = tile_size[0] // 2, tile_size[1] // 2
            if min(smaller) < _MIN_TILE_PX:
                raise ImageError("the model finds more than it can report: raise the threshold")
            yield from (boxes + origin for boxes in _in_tiles(tile, look, smaller))


def mask_of(boxes: Boxes, shape: tuple[int, ...]) -> NDArray[np.bool_]:
    """The boxes with a margin, for hair, ears and a loose fit."""
    margins = np.maximum((boxes[:, 2:] - boxes[:, :2]) * _MARGIN_SHARE, _MIN_MARGIN_PX)
    grown = np.hstack([np.floor(boxes[:, :2] - margins), np.ceil(boxes[:, 2:] + margins)])
    mask = np.zeros(shape[:2], bool)
    for left, top, right, bottom in grown.clip(0, max(shape)).astype(int):
        mask[top:bottom, left:right] = True
    return mask


def painted_out(image: Image, mask: NDArray[np.bool_]) -> Image:
    """The masked pixels are replaced by a blur of the others, so nothing of them can come back."""
    if not mask.any():
        return image
    erased = image.copy()
    erased[mask] = 0
    blur = _spread(erased.astype(np.float32), (~mask).astype(np.float32))
    erased[mask] = blur[mask].round()
    return erased


def _spread(sums: Image, weights: Image) -> Image:
    """`sums / weights`. Where the weight is under 1, the rest comes from the same at half size."""
    height, width = weights.shape
    each = weights[..., None] if sums.ndim == 3 else weights
    if height == width == 1 or weights.min() > 0.5:
        return np.asarray(sums / np.maximum(each, 1e-12))
    half = (width + 1) // 2, (height + 1) // 2
    coarse = _spread(*(cv2.resize(x, half, interpolation=cv2.INTER_AREA) for x in (sums, weights)))
    filled = cv2.resize(coarse, (width, height), interpolation=cv2.INTER_LINEAR)
    filled *= 1 - each
    filled += sums
    return filled
