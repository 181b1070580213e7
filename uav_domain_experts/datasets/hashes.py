"""The DCT perceptual hash, and finding near hashes without comparing every pair."""

import random
from array import array
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import islice

import numpy as np
import PIL.Image

from uav_domain_experts.core.errors import SettingError
from uav_domain_experts.core.pixels import Image, to_uint8

MAX_DISTANCE = 4
"""Drone LAMS calls two frames alike when their hashes differ in fewer than 5 bits."""

_BITS = 64
_WIDEST_SEARCH = 16
_CANDIDATES = 32
_SIDE = 32
_COSINES = np.cos(np.pi * np.outer(np.arange(8), np.arange(_SIDE) + 0.5) / _SIDE)


def phash(image: Image) -> int:
    """The same 64 bits as ImageHash's `phash`, without loading SciPy."""
    pixels = np.ascontiguousarray(to_uint8(image))
    size = pixels.shape[1], pixels.shape[0]
    picture = (
        PIL.Image.fromarray(pixels)
        if pixels.ndim == 2
        else PIL.Image.frombytes("RGB", size, pixels.data, "raw", "BGR").convert("L")
    )
    small = np.asarray(picture.resize((_SIDE, _SIDE), PIL.Image.Resampling.LANCZOS))
    # Rounded so that a coefficient that is truly zero does not take the sign of an error.
    spectrum = (_COSINES @ small @ _COSINES.T).round(6)
    return int.from_bytes(np.packbits(spectrum > np.median(spectrum)).tobytes(), "big")


def distance(first: int, second: int) -> int:
    return (first ^ second).bit_count()


class HashIndex:
    """Items by their hashes.

    The bits are dealt into `max_distance + 1` parts. Two near hashes must agree on a whole part,
    so only those that share one are compared.
    """

    def __init__(self, max_distance: int = MAX_DISTANCE) -> None:
        if not 0 <= max_distance <= _WIDEST_SEARCH:
            raise SettingError(f"the distance must be 0 to {_WIDEST_SEARCH}, not {max_distance}")
        self._max_distance = max_distance
        # Shuffled, since neighbouring bits of real pictures' hashes vary together.
        bits = random.Random(0).sample(range(_BITS), _BITS)
        parts = max_distance + 1
        self._parts: list[tuple[int, dict[int, array[int]]]] = [
            (sum(1 << bit for bit in bits[first::parts]), defaultdict(lambda: array("Q")))
            for first in range(parts)
        ]
        self._items: dict[int, list[int]] = {}

    def add(self, value: int, item: int) -> None:
        if value not in self._items:
            self._items[value] = []
            for mask, buckets in self._parts:
                buckets[value & mask].append(value)
        self._items[value].append(item)

    def near(self, value: int) -> Iterator[int]:
        """The items within the distance: the nearest first, and among equals the latest."""
        yield from reversed(self._items.get(value, ()))
        sharing = b"".join(buckets.get(value & mask, b"") for mask, buckets in self._parts)
        others = np.frombuffer(sharing, np.uint64)
        differing = others ^ np.uint64(value)
        for _ in range(self._max_distance):
            differing &= differing - np.uint64(1)  # Clears the lowest bit that is set.
        found = set(others[differing == 0].tolist()) - {value}
        for other in sorted(found, key=lambda o: (distance(value, o), -self._items[o][-1])):
            yield from reversed(self._items[other])


def nearest(
    queries: Sequence[int], references: Sequence[int], max_distance: int = MAX_DISTANCE
) -> list[int | None]:
    """For each query, the position of the nearest reference within the distance."""
    index = HashIndex(max_distance)
    for position, value in enumerate(references):
        index.add(value, position)
    found = {value: next(index.near(value), None) for value in set(queries)}
    return [found[value] for value in queries]


def find_duplicates(
    hashes: Sequence[int],
    max_distance: int = MAX_DISTANCE,
    confirm: Callable[[int, Iterator[int]], int | None] | None = None,
) -> Iterator[int | None]:
    """For each hash, the position of the earlier one that it repeats, or `None` if it is kept.

    Only kept ones are compared against, so a slow pan does not chain into one frame. `confirm`
    gets a position and its likeliest originals, and picks one or none.
    """
    kept = HashIndex(max_distance)
    for position, value in enumerate(hashes):
        candidates = islice(kept.near(value), _CANDIDATES)
        original = confirm(position, candidates) if confirm else next(candidates, None)
        if original is None:
            kept.add(value, position)
        yield original
