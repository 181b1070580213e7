"""Ids that stay with their objects from frame to frame, however the camera moves."""

from dataclasses import dataclass, fields
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from uav_domain_experts.core.camera import Camera
from uav_domain_experts.sightings import optics
from uav_domain_experts.sightings.ground import Floats, Ints
from uav_domain_experts.sightings.matching import (
    Points,
    Shift,
    assign,
    common_shift,
    common_turn,
    median,
    pairs,
    similarity,
    warp,
    warp_one,
)

MEMORY_S = 2.0
"""A track that is not seen for this long ends."""
CROWD = 3
"""When so many objects shift as one, it is taken to be the camera that moved."""

_MAX_TRACKS = 1000
_MIN_STEP_S = 0.005
_VOTING_S = 0.35
"""Tracks unseen for longer are too uncertain to say how the picture moved."""
_MOST_VOTERS = 24
_NEAR, _NEAR_PER_S, _NEAR_AT_MOST = 0.04, 0.4, 0.3
"""How far telemetry may misplace the picture in one step, in widths."""
_WELL_EXPLAINED = 0.6
_GATE_WIDTHS, _GATE_SIZES = 0.024, 0.25
_NEW_SIZES_PER_S, _KNOWN_SIZES_PER_S, _GROWING_S = 4.0, 1.0, 0.6
"""How fast the gate widens before and after an object's own speed is known, and for how long."""
_OTHER_CLASS_COST, _UNSEEN_COST, _OTHER_SIZE_COST = 0.5, 0.2, 0.25
_SPEED_SMOOTHING_S, _LEAST_BASELINE_S = 0.4, 0.1
_MOST_ZOOM = 5.0


class Boxes(NamedTuple):
    """Parallel arrays. Centres are in undistorted pixels."""

    centres: Points
    sizes: Floats
    class_ids: Ints

    @classmethod
    def of(cls, xyxy: Floats, class_ids: Ints, camera: Camera | None = None) -> "Boxes":
        centres = (xyxy[:, :2] + xyxy[:, 2:]) / 2
        x, y = (optics.undistort(camera, centres) if camera else centres).T
        areas = (xyxy[:, 2] - xyxy[:, 0]) * (xyxy[:, 3] - xyxy[:, 1])
        return cls(x + 1j * y, np.sqrt(np.maximum(areas, 1.0)), class_ids)

    def select(self, rows: NDArray[np.bool_] | Ints) -> "Boxes":
        return Boxes(self.centres[rows], self.sizes[rows], self.class_ids[rows])


@dataclass(slots=True, eq=False)
class _Tracks:
    """Parallel arrays. Velocities are the objects' own, in pixels a second."""

    ids: Ints
    class_ids: Ints
    centres: Points
    velocities: Points
    sizes: Floats
    unseen_s: Floats
    followed_s: Floats

    @classmethod
    def begin(cls, first_id: int, boxes: Boxes) -> "_Tracks":
        centres, sizes, class_ids = boxes
        count = len(sizes)
        ids = np.arange(first_id, first_id + count)
        still = np.zeros(count, np.complex128)
        return cls(ids, class_ids, centres, still, sizes, np.zeros(count), np.zeros(count))

    def select(self, rows: NDArray[np.bool_] | Ints) -> "_Tracks":
        return _Tracks(*(getattr(self, name)[rows] for name in _COLUMNS))

    def followed_by(self, other: "_Tracks") -> "_Tracks":
        return _Tracks(*(np.concatenate((getattr(self, n), getattr(other, n))) for n in _COLUMNS))


_COLUMNS = tuple(field.name for field in fields(_Tracks))


class Tracker:
    """Every box gets an id at once, from 1 up. Boxes themselves are never changed.

    The tracks are carried along by the camera's motion, moved by the shift that most of them then
    agree on, and paired with the boxes by distance. Overlap would not do: a person is ten pixels.
    """

    def __init__(self) -> None:
        self.slip_px = 0j
        """How far a crowd showed the last step's `motion` to be wrong."""
        self._next_id = 1
        self._tracks = _Tracks.begin(1, Boxes.of(np.empty((0, 4)), np.empty(0, np.int64)))
        self._last_motion: Floats = np.eye(3)

    def update(
        self, boxes: Boxes, motion: Floats, step_s: float, picture: complex, *, trust: bool = False
    ) -> Ints:
        """`motion` is the homography since the last frame, and `picture` its width + i height.

        With `trust`, only a crowd can show `motion` to be far wrong.
        """
        step_s = max(step_s, _MIN_STEP_S)
        tracks = self._tracks = self._remembered(step_s)
        voters = (tracks.unseen_s <= _VOTING_S).nonzero()[0]
        voters = voters[:: len(voters) // _MOST_VOTERS + 1]
        tracks.centres += tracks.velocities * step_s
        tracks.unseen_s += step_s
        seen, shift = motion, Shift(0j, 0, 0.0)
        if len(boxes.sizes) and len(voters):
            seen, shift = self._align(voters, boxes, motion, step_s, picture.real, trust)
        # The shift of one or two objects may be their own motion, and so goes into their speed.
        own = shift.by if shift.votes < CROWD else 0j
        seen = similarity(1, shift.by - own) @ seen
        self._move(seen, picture)

        rows, columns = self._pair(boxes, own, step_s, picture.real)
        expected = tracks.centres[rows]
        if (turn := common_turn(expected, boxes.centres[columns] - expected)) is not None:
            seen = turn @ seen
            self._move(turn, picture)
            rows, columns = self._pair(boxes, 0j, step_s, picture.real)
        self._correct(rows, boxes.select(columns))
        self._last_motion = seen
        self.slip_px = warp_one(seen, picture / 2) - warp_one(motion, picture / 2)

        ids = np.zeros(len(boxes.sizes), np.int64)
        ids[columns] = tracks.ids[rows]
        if len(columns) < len(ids):
            new = ids == 0
            begun = _Tracks.begin(self._next_id, boxes.select(new))
            ids[new], self._next_id = begun.ids, self._next_id + len(begun.ids)
            self._tracks = self._tracks.followed_by(begun)
        return ids

    def end_tracks(self) -> None:
        self._tracks = self._tracks.select(np.empty(0, np.int64))

    def _align(
        self,
        voters: Ints,
        boxes: Boxes,
        motion: Floats,
        step_s: float,
        width_px: float,
        trust: bool,
    ) -> tuple[Floats, Shift]:
        """Late or slow telemetry moves in jumps, while the picture goes on as it did before."""
        near_px = width_px * min(_NEAR + (0 if trust else _NEAR_PER_S * step_s), _NEAR_AT_MOST)
        before = self._tracks.centres[voters]
        alike = self._tracks.class_ids[voters][:, None] == boxes.class_ids
        most_votes = min(alike.shape)

        def shift_after(homography: Floats) -> Shift:
            offsets = (boxes.centres - warp(homography, before)[:, None])[alike]
            return common_shift(offsets, most_votes, width_px, near_px)

        reported = shift_after(motion)
        if not trust and reported.support < _WELL_EXPLAINED * most_votes:
            continued = shift_after(self._last_motion)
            if continued.support > reported.support:
                return self._last_motion, continued
        return motion, reported

    def _move(self, motion: Floats, picture: complex) -> None:
        tracks = self._tracks
        tracks.centres = warp(motion, tracks.centres)
        turn_and_zoom = warp_one(motion, picture / 2 + 1) - warp_one(motion, picture / 2)
        if 1 / _MOST_ZOOM < abs(turn_and_zoom) < _MOST_ZOOM:
            tracks.velocities *= turn_and_zoom
            tracks.sizes *= abs(turn_and_zoom)

    def _pair(
        self, boxes: Boxes, shift: complex, step_s: float, width_px: float
    ) -> tuple[Ints, Ints]:
        """Rows of the tracks, and the rows of their boxes. Each may have moved by `shift`."""
        tracks = self._tracks
        growth = np.where(tracks.followed_s > 0, _KNOWN_SIZES_PER_S, _NEW_SIZES_PER_S)
        growth *= np.minimum(tracks.unseen_s, _GROWING_S)
        gates = _GATE_WIDTHS * width_px + tracks.sizes * (_GATE_SIZES + growth)
        offsets = boxes.centres - tracks.centres[:, None]
        distances = np.abs(offsets)
        if shift:
            distances = np.minimum(distances, np.abs(offsets - shift))
        rows, columns = pairs(distances < gates[:, None])
        costs = (
            (distances[rows, columns] / gates[rows]) ** 2
            + _OTHER_CLASS_COST * (tracks.class_ids[rows] != boxes.class_ids[columns])
            + _UNSEEN_COST * (tracks.unseen_s[rows] > step_s)
            + _OTHER_SIZE_COST * np.log(tracks.sizes[rows] / boxes.sizes[columns]) ** 2
        )
        return assign(rows, columns, costs, 1.0)

    def _correct(self, rows: Ints, boxes: Boxes) -> None:
        tracks = self._tracks
        elapsed_s = tracks.unseen_s[rows]
        over_s = np.minimum(tracks.followed_s[rows], _SPEED_SMOOTHING_S) + elapsed_s
        over_s = np.maximum(over_s, _LEAST_BASELINE_S)
        tracks.velocities[rows] += (boxes.centres - tracks.centres[rows]) / over_s
        if len(rows) >= CROWD:
            # A speed that all share is the camera's. Left in, it would mislead every new track.
            tracks.velocities -= median(tracks.velocities[rows])
        tracks.followed_s[rows] += elapsed_s
        tracks.unseen_s[rows] = 0.0
        tracks.centres[rows], tracks.sizes[rows], tracks.class_ids[rows] = boxes

    def _remembered(self, step_s: float) -> _Tracks:
        tracks = self._tracks
        if not (kept := tracks.unseen_s <= MEMORY_S - step_s).all():
            tracks = tracks.select(kept)
        if len(tracks.ids) > _MAX_TRACKS:
            tracks = tracks.select(np.argsort(tracks.unseen_s, kind="stable")[:_MAX_TRACKS])
        return tracks
