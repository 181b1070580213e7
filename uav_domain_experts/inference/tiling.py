"""Detecting in overlapping tiles, so that each object is reported once and whole.

Nothing here knows a model: a callback looks at each tile.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from uav_domain_experts.core.detections import Detections
from uav_domain_experts.core.pixels import Image

Look = Callable[[Image, float], Detections]
"""The boxes in an image's own pixels that score at least a threshold."""

Span = tuple[int, int]
Boxes = NDArray[np.float32]

MAX_TILED_DETECTIONS = 3000

_OVERLAP_SHARE = 3 / 16
_SLACK_SHARE = 1 / 6
"""Of the overlap. Two tiles never place an object quite alike, so both answer for the middle."""
_PIECE_SCORE_SHARE = 0.5
"""A piece that scores this share of another may complete it, even from under the threshold."""
_NOISE_SCORE = 0.05
"""Boxes under this are too many to be worth fetching as pieces."""
_SAME_OBJECT = 0.5
_SAME_OBJECT_OF_OTHER_CLASS = 0.8
_INSIDE = 0.8
_EDGE_PX = 8
_CLEAR_IN_OVERVIEW_PX = 32
_X, _Y = 0, 1


@dataclass(frozen=True, slots=True)
class Grid:
    """Tiles over an image: one wherever a column and a row cross."""

    columns: tuple[Span, ...]
    rows: tuple[Span, ...]
    overlap: int

    @classmethod
    def over(cls, size: tuple[int, int], tile_size: tuple[int, int]) -> "Grid":
        """Width comes first. All tiles have one size, and none reaches outside the image."""
        overlap = round(min(tile_size) * _OVERLAP_SHARE)
        return cls(
            _spans(size[_X], tile_size[_X], overlap),
            _spans(size[_Y], tile_size[_Y], overlap),
            overlap,
        )

    def __len__(self) -> int:
        return len(self.columns) * len(self.rows)

    @property
    def size(self) -> tuple[int, int]:
        return self.columns[-1][1], self.rows[-1][1]


def _spans(length: int, side: int, overlap: int) -> tuple[Span, ...]:
    last = max(length - side, 0)
    starts = (*range(0, last, side - overlap), last)
    return tuple((start, min(start + side, length)) for start in starts)


def detect_in_tiles(
    image: Image, grid: Grid, look: Look, survey: Look, threshold: float, sure: float
) -> Detections:
    """The objects in an image of the grid's size that score at least `threshold`, best first.

    `look` gets each tile. `survey` gets the whole image, and gives an overview of it at the size of
    one tile. From the score `sure` on, a box is likely to be right.
    """
    kept_from = min(threshold, sure)
    least = min(kept_from, max(kept_from * _PIECE_SCORE_SHARE, _NOISE_SCORE))

    def look_at(column: Span, row: Span) -> Detections:
        found = look(image[slice(*row), slice(*column)], least)
        return replace(found, xyxy=found.xyxy + np.array((column[0], row[0]) * 2, np.float32))

    strips = [
        _join_all([look_at(column, row) for column in grid.columns], grid.columns, _X, grid.overlap)
        for row in grid.rows
    ]
    found = _join_all(strips, grid.rows, _Y, grid.overlap)
    found = found.select(found.scores >= kept_from)
    overview = survey(image, kept_from)
    # An overview that is surer than the tiles shows that they enlarge too much, as when the
    # telemetry is wrong. Then its small objects count too.
    if _sureness(overview, sure) <= _sureness(found, sure):
        overview = _too_large_for_tiles(overview, grid)
    found = _with_overview(found, overview, grid)
    found = found.select(found.scores >= threshold)
    best = found.select(np.argsort(-found.scores, kind="stable")[:MAX_TILED_DETECTIONS])
    return replace(best, capped=found.capped or len(found) > len(best))


def _join_all(
    parts: Sequence[Detections], spans: Sequence[Span], axis: int, overlap: int
) -> Detections:
    found = parts[0]
    for part, (start, _), (_, end) in zip(parts[1:], spans[1:], spans, strict=False):
        found = _join(found, part, axis, (start, end), overlap * _SLACK_SHARE)
    return found


def _join(
    before: Detections, after: Detections, axis: int, shared: Span, slack: float
) -> Detections:
    """The boxes of two neighbours along `axis`, which both saw the span `shared`."""
    found = _together(before, after)
    is_after = np.arange(len(found)) >= len(before)
    starts, ends = found.xyxy[:, axis], found.xyxy[:, axis + 2]
    past_middle = (starts + ends - sum(shared)) / 2
    # Near its edge a tile sees only parts of things, which its neighbour sees whole.
    kept = np.where(is_after, past_middle >= -slack, past_middle <= slack)
    seen_twice = np.flatnonzero(kept & (ends > shared[0]) & (starts < shared[1]))
    rows = seen_twice[np.argsort(-found.scores[seen_twice], kind="stable")]
    if is_after[rows].all() or not is_after[rows].any():
        return found.select(kept)

    same = _same_objects(found.select(rows), axis, shared)
    same &= is_after[rows, None] != is_after[rows]
    goes_on = (starts < shared[0]) | (ends > shared[1])
    xyxy = found.xyxy.copy()
    for place in np.flatnonzero(same.any(axis=1)):
        if not kept[row := rows[place]]:
            continue
        twins = rows[same[place]]
        kept[twins[found.scores[twins] <= found.scores[row]]] = False
        best = twins[0]
        if goes_on[best] and found.scores[best] >= found.scores[row] * _PIECE_SCORE_SHARE:
            xyxy[row, :2] = np.minimum(xyxy[row, :2], found.xyxy[best, :2])
            xyxy[row, 2:] = np.maximum(xyxy[row, 2:], found.xyxy[best, 2:])
    return replace(found, xyxy=xyxy).select(kept)


def _same_objects(found: Detections, axis: int, shared: Span) -> NDArray[np.bool_]:
    """For each pair of boxes, whether they agree on what lies in the shared span.

    Along the seam one may be much the shorter, as is the tip of a slanting bus.
    """
    across = found.xyxy[:, axis::2].clip(*shared)
    along = found.xyxy[:, 1 - axis :: 2]
    widths, lengths = np.diff(across), np.diff(along)
    common = _common_lengths(across, across)
    agreement = _ratio(common, widths + widths.T - common)
    agreement *= _ratio(_common_lengths(along, along), np.minimum(lengths, lengths.T))
    same_class = found.class_ids[:, None] == found.class_ids
    return agreement > np.where(same_class, _SAME_OBJECT, _SAME_OBJECT_OF_OTHER_CLASS)


def _sureness(found: Detections, sure: float) -> float:
    return float(np.maximum(found.scores - sure, 0).sum())


def _too_large_for_tiles(overview: Detections, grid: Grid) -> Detections:
    shrunk_by = max(grid.size[_X] / grid.columns[0][1], grid.size[_Y] / grid.rows[0][1])
    sides = (overview.xyxy[:, 2:] - overview.xyxy[:, :2]).max(axis=1)
    return overview.select(sides >= max(grid.overlap, _CLEAR_IN_OVERVIEW_PX * shrunk_by))


def _with_overview(found: Detections, overview: Detections, grid: Grid) -> Detections:
    """Of a box that both have, the better stays. Pieces give way to the whole."""
    common = _common_lengths(overview.xyxy[:, _X::2], found.xyxy[:, _X::2])
    common *= _common_lengths(overview.xyxy[:, _Y::2], found.xyxy[:, _Y::2])
    areas = _areas(found.xyxy)
    overlap = _ratio(common, _areas(overview.xyxy)[:, None] + areas - common)
    same_class = overview.class_ids[:, None] == found.class_ids
    same = overlap > np.where(same_class, _SAME_OBJECT, _SAME_OBJECT_OF_OTHER_CLASS)
    piece = same_class & (common > _INSIDE * areas) & _ends_at_a_seam(found.xyxy, grid)
    better = overview.scores[:, None] > found.scores
    stays = np.flatnonzero(~(same & ~better).any(axis=1))
    gives_way = ((same | piece) & better)[stays].any(axis=0)
    return _together(found.select(~gives_way), overview.select(stays))


def _ends_at_a_seam(xyxy: Boxes, grid: Grid) -> NDArray[np.bool_]:
    at_seam = np.zeros(len(xyxy), bool)
    for axis, spans in enumerate((grid.columns, grid.rows)):
        starts, ends = np.array(spans).T
        at_seam |= (abs(xyxy[:, axis, None] - starts[1:]) < _EDGE_PX).any(axis=1)
        at_seam |= (abs(xyxy[:, axis + 2, None] - ends[:-1]) < _EDGE_PX).any(axis=1)
    return at_seam


def _together(first: Detections, second: Detections) -> Detections:
    return Detections(
        np.concatenate([first.xyxy, second.xyxy]),
        np.concatenate([first.scores, second.scores]),
        np.concatenate([first.class_ids, second.class_ids]),
        capped=first.capped or second.capped,
    )


def _common_lengths(first: Boxes, second: Boxes) -> Boxes:
    """How much each (start, end) of `first` shares with each of `second`."""
    common = np.minimum(first[:, 1:], second[:, 1]) - np.maximum(first[:, :1], second[:, 0])
    return np.asarray(np.maximum(common, 0), np.float32)


def _areas(xyxy: Boxes) -> Boxes:
    return np.asarray((xyxy[:, 2:] - xyxy[:, :2]).prod(axis=1), np.float32)


def _ratio(part: Boxes, whole: Boxes) -> Boxes:
    return np.asarray(part / np.maximum(whole, 1e-6), np.float32)
