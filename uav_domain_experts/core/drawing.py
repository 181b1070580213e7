"""A frame with its boxes, its expert and its flight state drawn on it."""

from collections.abc import Sequence

import cv2
import numpy as np

from uav_domain_experts.core.detections import Detections
from uav_domain_experts.core.flight import FlightState
from uav_domain_experts.core.frame import Frame
from uav_domain_experts.core.pixels import Image, to_bgr, to_uint8

Colour = tuple[int, int, int]

_CLASS_COLOURS: tuple[Colour, ...] = (  # Okabe and Ito's, in BGR: apart for colour-blind eyes too.
    (66, 228, 240),
    (233, 180, 86),
    (115, 158, 0),
    (167, 121, 204),
    (0, 159, 230),
    (0, 94, 213),
    (178, 114, 0),
)
_BLACK, _WHITE = (0, 0, 0), (255, 255, 255)
_FONT = cv2.FONT_HERSHEY_SIMPLEX
_MAX_CAPTIONS = 25  # More would hide the objects that they name.


def annotate(frame: Frame, detections: Detections, class_names: Sequence[str]) -> Image:
    """A new 8-bit BGR image of the frame's size."""
    canvas = to_bgr(to_uint8(frame.full_image()))
    if canvas is frame.image:
        canvas = canvas.copy()
    scale = max(canvas.shape[1] / 800, 1.0)
    _draw_banner(canvas, f"expert {detections.expert} | {describe(frame.state)}", scale)
    draw_boxes(canvas, detections, class_names, scale)
    return canvas


def draw_boxes(
    canvas: Image, detections: Detections, class_names: Sequence[str], scale: float = 1.0
) -> None:
    """Draw in place, weakest first so that the strongest lie on top."""
    order = np.argsort(detections.scores, kind="stable").tolist()
    corners = np.rint(detections.xyxy).astype(int).tolist()
    for rank, row in enumerate(order):
        class_id = int(detections.class_ids[row])
        left, top, right, bottom = corners[row]
        colour = class_colour(class_id)
        cv2.rectangle(canvas, (left, top), (right, bottom), colour, round(scale))
        if len(order) - rank <= _MAX_CAPTIONS:
            caption = f"{class_names[class_id]} {detections.scores[row]:.2f}"
            size = 0.35 * scale
            (width, height), _ = cv2.getTextSize(caption, _FONT, size, round(scale))
            x = max(0, min(left, canvas.shape[1] - width))
            y = top - 3 if top - 3 >= height else bottom + height + 3
            for shift, ink in ((1, _BLACK), (0, colour)):  # A shadow, for bright ground.
                origin = (x + shift, y + shift)
                cv2.putText(canvas, caption, origin, _FONT, size, ink, round(scale), cv2.LINE_AA)


def class_colour(class_id: int) -> Colour:
    return _CLASS_COLOURS[class_id % len(_CLASS_COLOURS)]


def describe(state: FlightState) -> str:
    """Such as "80 m, pitch 60 deg, night", with a question mark for what is unknown."""
    altitude = "?" if state.altitude_m is None else f"{state.altitude_m:.0f}"
    pitch = "?" if state.pitch_deg is None else f"{state.pitch_deg:.0f}"
    light = "light ?" if state.night is None else "night" if state.night else "day"
    return f"{altitude} m, pitch {pitch} deg, {light}"


def _draw_banner(canvas: Image, text: str, scale: float) -> None:
    margin, thickness = round(5 * scale), round(scale)
    (width, height), _ = cv2.getTextSize(text, _FONT, 1.0, thickness)
    size = min(0.5 * scale, max(canvas.shape[1] - 2 * margin, 1) / width)
    baseline = margin + round(height * size)
    canvas[: baseline + margin + 1] //= 3  # Darkened, not covered: objects there stay visible.
    cv2.putText(canvas, text, (margin, baseline), _FONT, size, _WHITE, thickness, cv2.LINE_AA)
