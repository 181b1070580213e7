"""Choosing a step's crops, and moving their labels and telemetry to match. No pixel is touched."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from uav_domain_experts.core.domains import Domain
from uav_domain_experts.core.errors import TrainingError
from uav_domain_experts.core.tensors import UNKNOWN
from uav_domain_experts.inference.manifest import TelemetryUse
from uav_domain_experts.networks.base import Targets
from uav_domain_experts.training import telemetry
from uav_domain_experts.training.examples import Example
from uav_domain_experts.training.recipe import Augmentation

_STRAIGHT_DOWN_DEG = 80
_MIN_VISIBLE_SHARE = 0.4
_MIN_SIDE_PX = 2.0
_STRETCH = 0.06
_DRAWS_PER_CROP = 8
_STAGING_DRAWS = 4
_MAX_DRAW_ROUNDS = 200
_SMALL_DOMAIN_SHARE = 0.04


class Crops(NamedTuple):
    """A batch. Pixel (row, column) of a crop is its frame at (`ys[row]`, `xs[column]`).

    `transposed` crops then swap their axes. `tone` holds five draws from -1 to 1, and
    `staging` those from 0 to 1 that `scenes` needs.
    """

    frames: Tensor
    xs: Tensor
    ys: Tensor
    transposed: Tensor
    tone: Tensor
    inverted: Tensor
    flight: Tensor
    true_flight: Tensor
    xyxy: Tensor
    class_ids: Tensor
    is_object: Tensor
    is_ignored: Tensor
    staging: Tensor

    @property
    def targets(self) -> Targets:
        return Targets(self.xyxy, self.class_ids, self.is_object, self.is_ignored)


class _Piece(NamedTuple):
    """From `low` to `high`, a crop shows its frame as if the crop's middle were at `centre`."""

    centre: NDArray[np.float64]
    low: NDArray[np.float64]
    high: NDArray[np.float64]

    def placed(
        self, boxes: NDArray[np.float64], scale: NDArray[np.float64], side: int
    ) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """The corners of the boxes in the crop, whole and cut to this piece."""
        centre, low, high, scale = (each[:, None, None] for each in (*self, scale))
        corners = np.sort((boxes - centre) * scale + side / 2, axis=2)
        return corners, corners.clip(low, high)


class CropPlanner:
    """Draws crops of `examples`, with every frame's labels padded to `box_count` rows."""

    def __init__(
        self,
        examples: Sequence[Example],
        box_count: int,
        use: TelemetryUse,
        settings: Augmentation,
    ) -> None:
        self._use, self._settings = use, settings
        self._low, self._high = telemetry.spans(examples)
        self._sizes = np.array([example.placement.size for example in examples], np.float64)
        self._xyxy = np.zeros((len(examples), box_count, 4))
        self._class_ids = np.zeros((len(examples), box_count), np.int64)
        self._is_object = np.zeros((len(examples), box_count), bool)
        for row, example in enumerate(examples):
            labels, count = example.labels, len(example.labels)
            self._xyxy[row, :count] = example.placement.to_input(labels.xyxy.astype(np.float32))
            self._class_ids[row, :count] = np.where(labels.ignore, 0, labels.class_ids)
            self._is_object[row, :count] = ~labels.ignore
        self._rarity = _rarity(self._class_ids, self._is_object, settings.class_balance)
        self._examples = examples
        self._weights = self._rarity.max(axis=1).clip(min=1) * [e.weight for e in examples]
        self._odds: dict[Domain, NDArray[np.float64]] = {}

    def plan(self, count: int, domain: Domain, random: np.random.Generator) -> Crops:
        """`count` crops that the flight code would route to `domain`."""
        side = self._settings.crop_px
        frames, zoom, truth, told = self._draw_views(count, domain, random)
        scale = zoom[:, None] * np.exp(random.uniform(-_STRETCH, _STRETCH, (count, 1)) * [1, -1])
        centre = self._draw_centres(frames, side / scale, random)
        # Only a view straight down has no "up": any other is mirrored but never turned over.
        straight_down = truth[:, telemetry.PITCH] >= _STRAIGHT_DOWN_DEG
        mirror, overturn, transpose = random.random((3, count)) < 0.5
        scale *= np.where(np.stack([mirror, overturn & straight_down], axis=1), -1, 1)
        transposed = transpose & straight_down

        pieces = [_Piece(centre, np.zeros((count, 2)), np.full((count, 2), float(side)))]
        if self._settings.spliced_share:
            pieces = self._spliced(pieces[0], frames, side / abs(scale), random)
        pixels = np.arange(side) + 0.5
        first, last = pieces[0], pieces[-1]
        middles = np.where(
            pixels < first.high[..., None], *(p.centre[..., None] for p in (first, last))
        )
        along = middles + (pixels - side / 2) / scale[..., None] - 0.5
        boxes = self._xyxy[frames].reshape(count, -1, 2, 2)
        placed = [piece.placed(boxes, scale, side) for piece in pieces]
        corners, visible = (np.concatenate(each, axis=1) for each in zip(*placed, strict=True))
        visible[transposed] = visible[transposed, ..., ::-1]
        sides, whole_sides = (box[:, :, 1] - box[:, :, 0] for box in (visible, corners))
        mostly_seen = sides.prod(axis=2) >= _MIN_VISIBLE_SHARE * whole_sides.prod(axis=2)
        is_object = np.tile(self._is_object[frames], len(pieces))
        is_object &= mostly_seen & (sides.min(axis=2) >= _MIN_SIDE_PX)
        return Crops(
            frames=torch.from_numpy(frames),
            xs=_floats(along[:, 0]),
            ys=_floats(along[:, 1]),
            transposed=torch.from_numpy(transposed),
            tone=_floats(random.triangular(-1, 0, 1, (count, 5)) * self._settings.tone),
            inverted=torch.from_numpy(random.random(count) < self._settings.inverted_share),
            flight=_floats(np.nan_to_num(told, nan=UNKNOWN)),
            true_flight=_floats(np.nan_to_num(truth, nan=UNKNOWN)),
            xyxy=_floats(visible.reshape(count, -1, 4)),
            class_ids=torch.from_numpy(np.tile(self._class_ids[frames], len(pieces))),
            is_object=torch.from_numpy(is_object),
            is_ignored=torch.from_numpy(~is_object & (sides.min(axis=2) > 0)),
            staging=_floats(random.random((count, _STAGING_DRAWS))),
        )

    def _spliced(
        self,
        whole: _Piece,
        frames: NDArray[np.int64],
        extent: NDArray[np.float64],
        random: np.random.Generator,
    ) -> list[_Piece]:
        """Past a line, some crops go on elsewhere in their frame, which cuts objects in two."""
        count = len(frames)
        chosen = random.random((count, 1)) < self._settings.spliced_share
        across = np.eye(2, dtype=bool)[random.integers(2, size=count)]
        line = np.where(
            chosen, np.round(whole.high * random.uniform(0.2, 0.8, (count, 1))), whole.high
        )
        elsewhere = np.where(across, self._draw_centres(frames, extent, random), whole.centre)
        return [
            whole._replace(high=np.where(across, line, whole.high)),
            _Piece(elsewhere, np.where(across, line, whole.low), whole.high),
        ]

    def _draw_views(
        self, count: int, domain: Domain, random: np.random.Generator
    ) -> tuple[NDArray[np.int64], NDArray[np.float64], telemetry.States, telemetry.States]:
        """Frames and zooms, with the states that they then truly have and are said to have."""
        draws, odds, kept = count * _DRAWS_PER_CROP, self._odds_for(domain), []
        least, most = np.log(self._settings.zoom)
        for _ in range(_MAX_DRAW_ROUNDS):
            frames = odds.searchsorted(random.random(draws) * odds[-1])
            # Half spread evenly over the range, and half kept near the frame's own scale.
            zoom = np.exp(random.uniform(least, most, draws) * random.choice([0.4, 1], draws))
            low, high = self._low[frames], self._high[frames]
            truth = low + (high - low) * random.random((draws, 3))
            truth[:, telemetry.ALTITUDE] /= zoom  # Enlarging looks like flying lower.
            told = telemetry.as_told(truth, self._use, self._settings, random)
            inside = telemetry.routed_to(domain, told)
            kept.append((frames[inside], zoom[inside], truth[inside], told[inside]))
            if sum(len(part[0]) for part in kept) >= count:
                frames, zoom, truth, told = (
                    np.concatenate(column)[:count] for column in zip(*kept, strict=True)
                )
                return frames, zoom, truth, told
        raise TrainingError(f"too few training frames lie in the domain {domain.name}")

    def _odds_for(self, domain: Domain) -> NDArray[np.float64]:
        """Cumulative odds of each frame.

        A small domain draws only on frames near it. Else it would be swamped by the frames that
        are given wrong telemetry on purpose.
        """
        if domain not in self._odds:
            near = np.array([example.lies_near(domain) for example in self._examples])
            small = 0 < near.mean() < _SMALL_DOMAIN_SHARE
            self._odds[domain] = (self._weights * near if small else self._weights).cumsum()
        return self._odds[domain]

    def _draw_centres(
        self, frames: NDArray[np.int64], extent: NDArray[np.float64], random: np.random.Generator
    ) -> NDArray[np.float64]:
        """Anywhere, or so that an object is in view. A crop leaves its frame only if it must."""
        count, size, rarity = len(frames), self._sizes[frames], self._rarity[frames]
        chosen = (rarity / random.exponential(size=rarity.shape)).argmax(axis=1)
        middle = self._xyxy[frames, chosen].reshape(count, 2, 2).mean(axis=1)
        near = middle + random.uniform(-0.4, 0.4, (count, 2)) * extent
        aimed = (random.random(count) < self._settings.near_object_share) & rarity.any(axis=1)
        centre = np.where(aimed[:, None], near, random.random((count, 2)) * size)
        low, high = np.sort([extent / 2, size - extent / 2], axis=0)
        return centre.clip(low, high)


def _rarity(
    class_ids: NDArray[np.int64], is_object: NDArray[np.bool_], power: float
) -> NDArray[np.float64]:
    """For each object, 1 for the commonest class and more for rarer ones. Other rows get 0."""
    counts = np.bincount(class_ids[is_object], minlength=1).clip(min=1)
    odds: NDArray[np.float64] = (counts.max() / counts) ** power
    return odds[class_ids] * is_object


def _floats(values: NDArray[np.float64]) -> Tensor:
    return torch.from_numpy(values.astype(np.float32))
