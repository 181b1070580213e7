"""Reading back what the detector node publishes."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from uav_domain_experts.core.detections import Detections
from uav_domain_experts.core.domains import GENERALIST
from uav_domain_experts.core.errors import SourceError
from uav_domain_experts.core.flight import FlightState

_NOT_FLOATS: dict[str, Callable[[str], object]] = {
    "night": lambda text: text == "true",
    "altitude_reference": str,
    "utc_ns": int,
}


def read_detections(
    message: Any, class_names: Sequence[str], expert: str = GENERALIST
) -> Detections:
    """A Detection2DArray whose `class_id`s are indices into `class_names`, or the names."""
    ids = {name: index for index, name in enumerate(class_names)}
    ids |= {str(index): index for index in range(len(class_names))}
    rows = []
    for detection in message.detections:
        if not detection.results:
            continue
        best = max((result.hypothesis for result in detection.results), key=lambda h: h.score)
        if best.class_id not in ids:
            raise SourceError(f"the class {best.class_id!r} is not among {list(class_names)}")
        centre, box = detection.bbox.center.position, detection.bbox
        rows.append((centre.x, centre.y, box.size_x, box.size_y, best.score, ids[best.class_id]))
    table = np.array(rows, np.float64).reshape(-1, 6)
    centres, halves = table[:, :2], table[:, 2:4] / 2
    xyxy = np.hstack([centres - halves, centres + halves]).astype(np.float32)
    return Detections(xyxy, table[:, 4].astype(np.float32), table[:, 5].astype(np.int64), expert)


def read_frame_state(message: Any) -> tuple[FlightState, str]:
    """The flight state and the expert in a `frame_state` message."""
    values = {pair.key: pair.value for status in message.status for pair in status.values}
    known: dict[str, Any] = {
        field.name: _NOT_FLOATS.get(field.name, float)(values[field.name])
        for field in dataclasses.fields(FlightState)
        if field.name in values
    }
    return FlightState(**known), values.get("expert", GENERALIST)
