"""What has been seen of one object: its fused place, its class and its best picture."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from operator import add
from typing import NamedTuple

import numpy as np

from uav_domain_experts.core.pixels import Image, to_uint8
from uav_domain_experts.messages.codecs import encode_image
from uav_domain_experts.sightings.ground import Floats, Place
from uav_domain_experts.sightings.viewpoint import Viewpoint

_MOVED = 1.5
"""The separation between a track's earlier and latest places at which its object is moving."""
_BETTER = 1.1
_CONTEXT, _LEAST_CROP_PX, _MOST_CROP_PX = 2.0, 48, 192

Sums = tuple[float, ...]
"""A weight, and then that weight times each field of a `Place` and the object's size."""


def weighted(places: Floats, sizes_m: Floats) -> list[list[float]]:
    """`Sums` for single frames. Many vague ones must not outweigh a few sharp ones."""
    rows = np.column_stack([np.ones(len(places)), places, sizes_m])
    sums: list[list[float]] = (rows / ((places[:, 2] + places[:, 4]) ** 2)[:, None]).tolist()
    return sums


class Crop(NamedTuple):
    quality: float
    jpeg: bytes


@dataclass(frozen=True, eq=False)
class Evidence:
    """`votes` sums the scores by class name. `first_s` and `last_s` are on the survey's clock.

    `heading_deg` is the camera's, at the last look.
    """

    sums: Sums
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

    @cached_property
    def place(self) -> Place:
        """The covariances are averaged like the positions, and so do not shrink with more frames.

        That is the bound for errors that are all shared, as those of compass, gimbal and GPS are.
        """
        weight, north, east, nn, ne, ee, _ = self.sums
        return Place(north / weight, east / weight, nn / weight, ne / weight, ee / weight)

    @property
    def size_m(self) -> float:
        return self.sums[-1] / self.sums[0]

    @cached_property
    def class_name(self) -> str:
        return max(self.votes, key=self.votes.__getitem__)

    def followed_by(self, later: "Evidence", *, same_track: bool) -> "Evidence":
        """An object that has moved is where it was last seen. A still one is at the mean."""
        moving = self.moving or later.moving
        moving = moving or (same_track and self.place.separation(later.place) > _MOVED)
        votes = dict(self.votes)
        for name, score in later.votes.items():
            votes[name] = votes.get(name, 0.0) + score
        return Evidence(
            sums=later.sums if moving else tuple(map(add, self.sums, later.sums)),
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


class Glimpse(NamedTuple):
    """One located box."""

    view: Viewpoint
    class_name: str
    score: float
    sums: Sequence[float]


@dataclass(slots=True, eq=False)
class Visit:
    """One track's evidence. A frame only adds to `glimpses`, and `settle` does the arithmetic.

    A visit that `founded` its sighting keeps it. Another's may change while it is in view.
    """

    glimpses: list[Glimpse] = field(default_factory=list)
    evidence: Evidence | None = None
    sighting_id: int | None = None
    founded: bool = False
    quality_to_beat: float = 0.0
    _picture: tuple[float, Image] | None = None

    def take_picture(self, quality: float, image: Image, xyxy: Sequence[float]) -> None:
        left, top, right, bottom = xyxy
        side = round(max(_CONTEXT * max(right - left, bottom - top), _LEAST_CROP_PX))
        x = max(0, min(round((left + right - side) / 2), image.shape[1] - side))
        y = max(0, min(round((top + bottom - side) / 2), image.shape[0] - side))
        step = -(-side // _MOST_CROP_PX)
        self._picture = quality, image[y : y + side : step, x : x + side : step].copy()
        self.quality_to_beat = quality * _BETTER

    def settle(self, least_frames: int) -> bool:
        """Fold the glimpses into the evidence, if there are enough. Returns whether it changed."""
        if len(self.glimpses) < (1 if self.evidence else least_frames):
            return False
        views, names, scores, sums = zip(*self.glimpses, strict=True)
        votes = dict.fromkeys(names, 0.0)
        for name, score in zip(names, scores, strict=True):
            votes[name] += score
        crop = Crop(0.0, b"")
        if self._picture:
            quality, pixels = self._picture
            crop = Crop(quality, bytes(encode_image(to_uint8(pixels)).data))
        latest = Evidence(
            sums=tuple(map(sum, zip(*sums, strict=True))),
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

    @property
    def last_s(self) -> float:
        if self.glimpses:
            return self.glimpses[-1].view.time_s
        return self.evidence.last_s if self.evidence else -math.inf
