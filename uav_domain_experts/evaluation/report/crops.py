"""Pictures of the worst misses and false alarms."""

import functools
from collections import Counter
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from typing import TypeVar

import cv2
import numpy as np

from uav_domain_experts.core.pixels import Image, to_uint8
from uav_domain_experts.datasets.store import Record
from uav_domain_experts.evaluation.assessment import Result
from uav_domain_experts.evaluation.bootstrap import resampling_units
from uav_domain_experts.evaluation.boxes import Floats, Found, Ints, Truth
from uav_domain_experts.evaluation.report.charts import data_url
from uav_domain_experts.messages.codecs import encode_image

T = TypeVar("T")
ReadImage = Callable[[Record], Image]

_COUNT = 12
_SIDE_PX = 168
_LEAST_CONTEXT_PX = 56


@dataclass(frozen=True, slots=True)
class Crop:
    """`box` is the left, top, width and height of the mistake, in percent of the picture."""

    url: str
    box: tuple[float, float, float, float]
    class_name: str
    detail: str
    record: Record


@dataclass(frozen=True, slots=True)
class Mistakes:
    """The counts are of all of them at the threshold, and the crops of the worst few."""

    miss_count: int
    misses: list[Crop]
    false_alarm_count: int
    false_alarms: list[Crop]


def worst_mistakes(result: Result, read_image: ReadImage) -> Mistakes:
    """The largest objects that were missed, and the most confident false alarms."""
    matches = result.matches
    truth, found, records = matches.truth, matches.found, matches.records
    kept = found.scores >= result.pooled.threshold
    missed = matches.wanted[0].copy()
    iou = matches.protocol.ap_ious[0]
    missed[matches.taken[iou, kept & matches.hits[0, iou]]] = False
    alarms = kept & matches.false_alarms[0, iou]
    pictured = np.array([record.image is not None for record in records])
    if result.run.outcomes:
        pictured &= [outcome.detections is not None for outcome in result.run.outcomes]
    units, _ = resampling_units(records)
    read_image = functools.lru_cache(1)(read_image)

    def crop(boxes: Truth | Found, row: int, detail: str) -> Crop:
        record = records[boxes.frames[row]]
        url, box = _cut(read_image(record), boxes.xyxy[row])
        return Crop(url, box, matches.class_names[boxes.class_ids[row]], detail, record)

    sizes = truth.xyxy[:, 2:] - truth.xyxy[:, :2]
    misses = _varied(truth, np.flatnonzero(missed & pictured[truth.frames]), truth.areas, units)
    wrong = _varied(found, np.flatnonzero(alarms & pictured[found.frames]), found.scores, units)
    return Mistakes(
        int(missed.sum()),
        [crop(truth, row, "{:.0f} by {:.0f} px".format(*sizes[row])) for row in misses],
        int(alarms.sum()),
        [crop(found, row, f"score {found.scores[row]:.2f}") for row in wrong],
    )


def _varied(boxes: Truth | Found, rows: Ints, badness: Floats, units: Ints) -> list[int]:
    """The classes take turns, with one of each from neighbouring frames, which are alike."""
    rows = rows[np.argsort(-badness[rows], kind="stable")]
    kinds = boxes.class_ids[rows] * len(units) + units[boxes.frames[rows]]
    rows = rows[np.sort(np.unique(kinds, return_index=True)[1])]
    return in_turns(rows.tolist(), lambda row: int(boxes.class_ids[row]))[:_COUNT]


def in_turns(items: Iterable[T], class_of: Callable[[T], Hashable]) -> list[T]:
    """The first of each class, then the second of each, and so on."""
    so_far, turns = Counter[Hashable](), {}
    for item in items:
        turns[item] = so_far[class_of(item)]
        so_far[class_of(item)] += 1
    return sorted(turns, key=turns.__getitem__)


def _cut(image: Image, xyxy: Floats) -> tuple[str, tuple[float, float, float, float]]:
    size = xyxy[2:] - xyxy[:2]
    side = max(1.8 * size.max(), _LEAST_CONTEXT_PX)
    corner = (xyxy[:2] + xyxy[2:] - side) / 2
    scale = _SIDE_PX / side
    shift = (0.5 - corner) * scale - 0.5  # OpenCV counts from the middle of the first pixel.
    motion = np.array([[scale, 0, shift[0]], [0, scale, shift[1]]])
    picture = cv2.warpAffine(to_uint8(image), motion, (_SIDE_PX, _SIDE_PX))
    left, top = 100 * (xyxy[:2] - corner) / side
    width, height = 100 * size / side
    return data_url("image/jpeg", bytes(encode_image(picture).data)), (left, top, width, height)
