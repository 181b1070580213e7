"""What has been seen of one object: its fused place, its class and its best picture."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from operator import add
from typing import NamedTuple

import numpy as np

from uav_domain_experts.core.pixels import Image, to_uint8
from uav_domain_experts.messages.codecs import encode_image
from uav_domain_experts.sightings.ground import Floats, Place
from uav_domain_experts.sightings.viewpoint import Viewpoint

_MOVED = 1.5
"""The separation between a track's earlier and latest places at which its object is moving."""
_BETTER, _OFF_CENTRE = 1.15, 0.3
_CONTEXT, _LEAST_CROP_PX, _MOST_CROP_PX = 2.0, 48, 192

Glimpse = tuple[Viewpoint, str, float, Sequence[float]]
"""One located box: its frame's viewpoint, its class, its score and its row of `weighted`."""


def weighted(places: Floats, sizes_m: Floats) -> list[list[float]]:
    """For each box a weight, and that weight times its size and each field of its `Place`.

    The weight falls steeply with the error: many vague looks must not outweigh a few sharp ones.
    """
    rows = np.ones((len(places), 7))
    rows[:, 1], rows[:, 2:] = sizes_m, places
    sums: list[list[float]] = (rows / ((places[:, 2] + places[:, 4]) ** 2)[:, None]).tolist()
    return sums


def framing(xyxy: Floats, scores: Floats, size: tuple[int, int]) -> tuple[Floats, Floats]:
    """The left, top and side of each box's crop, and how good a picture that would be."""
    left, top, right, bottom = xyxy.T
    longest = np.maximum(np.maximum(right - left, bottom - top), 1.0)
    sides = np.maximum(_CONTEXT * longest, _LEAST_CROP_PX)
    x, y = (left + right - sides) / 2, (top + bottom - sides) / 2
    room = np.minimum(np.minimum(x, y), np.minimum(size[0] - x, size[1] - y) - sides)
    qualities = scores * np.sqrt(longest) * np.where(room >= 0, 1.0, _OFF_CENTRE)
    return np.array([x, y, sides]).T, qualities


def _mean(sums: Sequence[float]) -> Place:
    """The covariances are averaged like the positions, and so do not shrink with more frames.

    That is the bound for errors that are all shared, as those of compass, gimbal and GPS are.
    """
    weight, _, north, east, nn, ne, ee = sums
    return Place(north / weight, east / weight, nn / weight, ne / weight, ee / weight)


class Crop(NamedTuple):
    quality: float
    jpeg: bytes


_NO_CROP = Crop(0.0, b"")


class Evidence(NamedTuple):
    """`votes` sums the scores by class name. `first_s` and `last_s` are on the survey's clock.

    `heading_deg` is the camera's, at the last look.
    """

    place: Place
    class_name: str
    sums: tuple[float, ...]
    votes: dict[str, float]
    frames: int
    score: float
    crop: Crop
    moving: bool
    heading_deg: float
    first_s: float
    last_s: float
    first_utc_ns: int | None
    last_utc_ns: int | None

    @property
    def size_m(self) -> float:
        return self.sums[1] / self.sums[0]

    def followed_by(self, later: "Evidence", *, same_track: bool) -> "Evidence":
        """An object that has moved is where it was last seen. A still one is at the mean."""
        moving = self.moving or later.moving
        moving = moving or (same_track and self.place.separation(later.place) > _MOVED)
        votes = dict(self.votes)
        for name, score in later.votes.items():
            votes[name] = votes.get(name, 0.0) + score
        sums = later.sums if moving else tuple(map(add, self.sums, later.sums))
        return Evidence(
            place=_mean(sums),
            class_name=max(votes, key=votes.__getitem__),
            sums=sums,
            votes=votes,
            frames=self.frames + later.frames,
            score=max(self.score, later.score),
            crop=max(self.crop, later.crop),
            moving=moving,
            heading_deg=later.heading_deg,
            first_s=self.first_s,
            last_s=later.last_s,
            first_utc_ns=self.first_utc_ns or later.first_utc_ns,
            last_utc_ns=later.last_utc_ns or self.last_utc_ns,
        )


@dataclass(slots=True, eq=False)
class Visit:
    """One pass's evidence. A frame only adds to `glimpses`, and `settle` does the arithmetic.

    A visit that `founded` its sighting keeps it. Another's may change until the pass is over.
    """

    glimpses: list[Glimpse] = field(default_factory=list)
    evidence: Evidence | None = None
    sighting_id: int | None = None
    founded: bool = False
    quality_to_beat: float = 0.0
    _picture: tuple[float, Image] | None = None

    def take_picture(self, quality: float, image: Image, square: Sequence[float]) -> None:
        """`square` is a row of `framing`'s. One that the edge would cut is moved inwards."""
        x, y, side = map(round, square)
        x, y = max(0, min(x, image.shape[1] - side)), max(0, min(y, image.shape[0] - side))
        step = -(-side // _MOST_CROP_PX)
        self._picture = quality, image[y : y + side : step, x : x + side : step].copy()
        self.quality_to_beat = quality * _BETTER

    def settle(self, least_frames: int) -> bool:
        """Fold the glimpses into the evidence, if there are enough. Returns whether it changed."""
        if len(self.glimpses) < (1 if self.evidence else least_frames):
            return False
        views, names, scores, rows = zip(*self.glimpses, strict=True)
        votes = dict.fromkeys(names, 0.0)
        for name, score in zip(names, scores, strict=True):
            votes[name] += score
        crop = _NO_CROP
        if self._picture:
            quality, pixels = self._picture
            crop = Crop(quality, bytes(encode_image(to_uint8(pixels)).data))
        sums: tuple[float, ...] = tuple(map(sum, zip(*rows, strict=True)))
        latest = Evidence(
            place=_mean(sums),
            class_name=max(votes, key=votes.__getitem__),
            sums=sums,
            votes=votes,
            frames=len(scores),
            score=max(scores),
            crop=crop,
            moving=False,
            heading_deg=views[-1].state.heading_deg,
            first_s=views[0].time_s,
            last_s=views[-1].time_s,
            first_utc_ns=views[0].state.utc_ns,
            last_utc_ns=views[-1].state.utc_ns,
        )
        earlier, self.glimpses, self._picture = self.evidence, [], None
        self.evidence = earlier.followed_by(latest, same_track=True) if earlier else latest
        return True

    def take_over(self, lost: "Visit") -> None:
        """Go on where the visit of a lost track left off. Should that come back, it starts anew."""
        assert self.evidence and lost.evidence, "both are settled"
        self.evidence = lost.evidence.followed_by(self.evidence, same_track=False)
        self.sighting_id, self.founded = lost.sighting_id, lost.founded
        lost.evidence, lost.sighting_id, lost.founded, lost.quality_to_beat = None, None, False, 0.0

    @property
    def is_short(self) -> bool:
        return bool(self.glimpses) and not self.evidence

    @property
    def last_s(self) -> float:
        if self.glimpses:
            return self.glimpses[-1][0].time_s
        return self.evidence.last_s if self.evidence else -math.inf
