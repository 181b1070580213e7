"""Whether two frames with near hashes really show the same thing.

A hash sees a 32 by 32 thumbnail, in which a person is less than a pixel.
"""

import math

import cv2
import numpy as np

from uav_domain_experts.core.flight import FlightState
from uav_domain_experts.core.pixels import Image, to_grey, to_uint8
from uav_domain_experts.datasets.labels import Labels

_SAME_BOX_IOU = 0.5
_ALTITUDE_SHARE = 0.1
_ANGLE_DEG = 5.0
_MOVE_SHARE = 0.1
_GPS_NOISE_M = 2.0
_METRES_PER_DEGREE = 111_320
_ALIGNMENT_SIDE = 512
_NOISE_LEVELS = (6, 12)
"""The least and the most by which a pixel may stand out, in a clean image and a noisy one."""
_SHAKE_PX = 3
_NOISE_MEDIANS = 7
_GAINS = (0.9, 1.1)
_JITTER = np.ones((3, 3), np.uint8)


def same_view(first: FlightState, second: FlightState) -> bool:
    """Whether nothing that both states know tells the views apart. Open water hashes alike."""
    height = max(first.altitude_m or 0, second.altitude_m or 0)
    north = _change(first.latitude_deg, second.latitude_deg)
    east = _change(first.longitude_deg, second.longitude_deg)
    east *= math.cos(math.radians(first.latitude_deg or 0))
    return (
        {first.night, second.night} != {True, False}
        and _change(first.altitude_m, second.altitude_m) <= _ALTITUDE_SHARE * max(height, 5)
        and _change(first.pitch_deg, second.pitch_deg) <= _ANGLE_DEG
        and abs(math.remainder(_change(first.heading_deg, second.heading_deg), 360)) <= _ANGLE_DEG
        and math.hypot(north, east) * _METRES_PER_DEGREE <= max(_GPS_NOISE_M, _MOVE_SHARE * height)
    )


def has_every_object(kept: Labels, other: Labels) -> bool:
    """Whether each of `other`'s boxes has one of its own in `kept`, alike in kind and place."""
    if len(other) > len(kept):
        return False
    unused = np.ones(len(kept), bool)
    kept_areas, other_areas = kept.sizes.prod(axis=1), other.sizes.prod(axis=1)
    for row, box in enumerate(other.xyxy):
        sides = np.minimum(kept.xyxy[:, 2:], box[2:]) - np.maximum(kept.xyxy[:, :2], box[:2])
        shared = sides.clip(0).prod(axis=1)
        overlap = shared / np.maximum(kept_areas + other_areas[row] - shared, 1e-9)
        overlap *= (
            unused
            & (kept.class_ids == other.class_ids[row])
            & (kept.ignore == other.ignore[row])
            & (kept.identities == other.identities[row])
        )
        if overlap.max() < _SAME_BOX_IOU:
            return False
        unused[overlap.argmax()] = False
    return True


def same_picture(first: Image, second: Image) -> bool:
    """Whether, at full resolution, neither image has a spot that the other lacks.

    Sensor noise, a change of brightness and a shake of a few pixels are allowed for.
    """
    if first.shape != second.shape:
        return False
    first, second = to_uint8(first), to_uint8(second)
    if _within_noise(first, second):
        return True
    right, down = _shift(first, second)
    if not 0 < max(abs(right), abs(down)) <= _SHAKE_PX:
        return False
    return _within_noise(_cut(first, -right, -down), _cut(second, right, down))


def _cut(image: Image, left: int, top: int) -> Image:
    """Without so many columns and rows. A negative number counts from the far side."""
    rows, columns = (slice(n, None) if n >= 0 else slice(n) for n in (top, left))
    return image[rows, columns]


def _change(first: float | None, second: float | None) -> float:
    return 0.0 if first is None or second is None else abs(first - second)


def _shift(first: Image, second: Image) -> tuple[int, int]:
    """How far the scene has moved from the first image to the second, judged at their centres."""
    top, left = (max(0, (side - _ALIGNMENT_SIDE) // 2) for side in first.shape[:2])
    middle = np.s_[top : top + _ALIGNMENT_SIDE, left : left + _ALIGNMENT_SIDE]
    before, after = (to_grey(image[middle]).astype(np.float32) for image in (first, second))
    if min(before.shape) <= 2 * _SHAKE_PX:
        return 0, 0
    window = cv2.createHanningWindow(before.shape[::-1], cv2.CV_32F)
    (right, down), _ = cv2.phaseCorrelate(before, after, window)
    return round(right), round(down)


def _within_noise(first: Image, second: Image) -> bool:
    planes = [
        [image] if image.ndim == 2 else cv2.split(cv2.cvtColor(image, cv2.COLOR_BGR2YCrCb))
        for image in (first, second)
    ]
    # JPEG keeps colour more coarsely than brightness.
    floors = _NOISE_LEVELS[0], _NOISE_LEVELS[1], _NOISE_LEVELS[1]
    return all(map(_planes_agree, *planes, floors))


def _planes_agree(first: Image, second: Image, floor: int) -> bool:
    """Whether each pixel lies within the range that the other image has around it."""
    first, second = cv2.blur(first, (3, 3)), cv2.blur(second, (3, 3))
    ours, theirs = first[::4, ::4], second[::4, ::4]
    gain = float(np.clip((ours.std() + 1) / (theirs.std() + 1), *_GAINS))
    second = cv2.addWeighted(second, gain, second, 0, float(ours.mean() - gain * theirs.mean()))
    noise = np.median(cv2.absdiff(ours, second[::4, ::4]))
    allowed = np.clip(_NOISE_MEDIANS * (noise + 0.25), floor, _NOISE_LEVELS[1])
    return all(
        cv2.subtract(one, cv2.dilate(other, _JITTER)).max() <= allowed
        and cv2.subtract(cv2.erode(other, _JITTER), one).max() <= allowed
        for one, other in ((first, second), (second, first))
    )
