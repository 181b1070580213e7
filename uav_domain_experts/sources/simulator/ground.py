"""The flat ground as a thermal texture: a street that runs north, between lawns.

The texture repeats, so a flight can go anywhere.
"""

import cv2
import numpy as np
from numpy.random import Generator

from uav_domain_experts.core.pixels import Image

TILE_M = 128
TEXELS_PER_M = 16
"""Rows run north and columns east, with the middle of the road down the middle column."""

ROAD_EDGE_M = 3.6
BAYS_EDGE_M = 9.2
"""Parking bays lie between the road's east edge and this."""
PAVEMENT_EDGE_M = 12.0
BAY_WIDTH_M = TILE_M / 46

_SIDE = TILE_M * TEXELS_PER_M


def _noise(rng: Generator, north_m: float, east_m: float) -> Image:
    """Smooth noise, about 1 in size and with features this large, that tiles without a seam."""
    rows, columns = round(TILE_M / north_m), round(TILE_M / east_m)
    coarse = np.pad(rng.standard_normal((rows, columns), np.float32), 2, "wrap")
    down, across = _SIDE // rows, _SIDE // columns
    fine = cv2.resize(coarse, None, fx=across, fy=down, interpolation=cv2.INTER_CUBIC)
    return fine[2 * down : -2 * down, 2 * across : -2 * across]


def _strip(west_m: float, east_m: float) -> slice:
    return slice(*(round((edge + TILE_M / 2) * TEXELS_PER_M) for edge in (west_m, east_m)))


def ground_texture(rng: Generator, night: bool) -> Image:
    """Paving holds the day's heat, so it is brighter than grass at any hour."""
    road = rng.uniform(135, 165)
    grass = rng.uniform(60, 95) if night else rng.uniform(50, 80)
    broad, fine = _noise(rng, 8, 8), _noise(rng, 0.25, 0.25)
    ground = grass + 6 * broad + 3 * _noise(rng, 1, 1) + (2.5 if night else 8) * fine

    paved = _strip(-PAVEMENT_EDGE_M, PAVEMENT_EDGE_M)
    ground[:, paved] = road - rng.uniform(8, 25) + 5 * broad[:, paved] + 0.8 * fine[:, paved]
    slabs = _strip(-PAVEMENT_EDGE_M, -ROAD_EDGE_M)
    ground[:: 4 * TEXELS_PER_M, slabs] -= 10
    lanes = _strip(-ROAD_EDGE_M, ROAD_EDGE_M)
    wear = _noise(rng, 32, 0.5)[:, lanes]
    ground[:, lanes] = road + 4 * broad[:, lanes] + 3 * wear + 0.8 * fine[:, lanes]

    ground[np.arange(_SIDE) // (4 * TEXELS_PER_M) % 2 == 0, _strip(-0.07, 0.07)] -= 18
    for north_m in np.arange(0, TILE_M - 1, BAY_WIDTH_M):
        row = round(north_m * TEXELS_PER_M)
        ground[row : row + 2, _strip(ROAD_EDGE_M, BAYS_EDGE_M)] -= 14
    for kerb_m in (-PAVEMENT_EDGE_M, -ROAD_EDGE_M, BAYS_EDGE_M, PAVEMENT_EDGE_M):
        ground[:, _strip(kerb_m - 0.1, kerb_m + 0.1)] = road + 14

    for side in (-1, 1):
        hedge = _strip(side * (PAVEMENT_EDGE_M + 1.2) - 0.7, side * (PAVEMENT_EDGE_M + 1.2) + 0.7)
        ground[:, hedge] += np.where(broad[:, hedge] + 0.3 * fine[:, hedge] > 0, 22, 0)
        for row in rng.integers(0, _SIDE - 3 * TEXELS_PER_M, 2):
            path = _strip(*sorted((side * PAVEMENT_EDGE_M, side * TILE_M / 2)))
            rows = slice(row, row + 2 * TEXELS_PER_M)
            ground[rows, path] = road - 20 + 4 * broad[rows, path]
    return np.asarray(ground.clip(0, 255), np.uint8)
