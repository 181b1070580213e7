"""Messages written straight to little-endian CDR, which rclpy publishes and bags store as is.

Building 300 detections as Python message objects takes longer than finding them.
"""

import dataclasses
import struct
from collections.abc import Iterable, Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from uav_domain_experts.core.detections import Detections
from uav_domain_experts.core.flight import FlightState, Provenance
from uav_domain_experts.core.pixels import Image
from uav_domain_experts.messages.codecs import EncodedImage
from uav_domain_experts.messages.stamps import NS_PER_S

DETECTIONS = "vision_msgs/msg/Detection2DArray"
POSITIONS = "vision_msgs/msg/Detection3DArray"
FRAME_STATE = "diagnostic_msgs/msg/DiagnosticArray"

_ENCAPSULATION = b"\x00\x01\x00\x00"
_UINT32 = struct.Struct("<I")
_STATE_FIELDS = tuple(field.name for field in dataclasses.fields(FlightState))

# The float64 run of a Detection2D: score, pose (7), covariance (36), centre (3), size (2).
_SCORE, _ORIENTATION_W, _CENTRE, _SIZE, _FLOATS = 0, 7, slice(44, 46), slice(47, 49), 49
# And of a Detection3D: the same up to the covariance, then the box's pose (7) and size (3).
_POSITION, _COVARIANCE, _BOX_POSITION, _BOX_W, _BOX_SIZE = slice(1, 3), 8, slice(44, 46), 50, 51
_FLOATS_3D = 54
_UNKNOWN_ANGLE_VARIANCE = 1e6


class _Writer:
    """Each value is aligned to its own size, counted from the end of the encapsulation."""

    def __init__(self) -> None:
        self.body = bytearray()

    def align(self, size: int) -> None:
        self.body += bytes(-len(self.body) % size)

    def uint8(self, value: int) -> None:
        self.body.append(value)

    def uint32(self, value: int) -> None:
        self.body += bytes(-len(self.body) % 4) + _UINT32.pack(value)

    def string(self, text: str) -> None:
        data = text.encode() + b"\0"
        self.uint32(len(data))
        self.body += data

    def header(self, stamp_ns: int, frame_id: str) -> None:
        self.align(4)
        self.body += struct.pack("<iI", *divmod(stamp_ns, NS_PER_S))
        self.string(frame_id)

    def finish(self, *tail: bytes | memoryview) -> bytes:
        return b"".join((_ENCAPSULATION, self.body, *tail))


def serialise_detections(
    stamp_ns: int,
    frame_id: str,
    detections: Detections,
    class_labels: Sequence[str],
    track_ids: Sequence[int] | None = None,
) -> bytes:
    """A vision_msgs/Detection2DArray. `class_labels[i]` is the `class_id` text of class i."""
    corners = detections.xyxy.astype(np.float64)
    floats = np.zeros((len(detections), _FLOATS), "<f8")
    floats[:, _SCORE] = detections.scores
    floats[:, _ORIENTATION_W] = 1
    floats[:, _CENTRE] = (corners[:, :2] + corners[:, 2:]) / 2
    floats[:, _SIZE] = corners[:, 2:] - corners[:, :2]
    labels = [class_labels[class_id] for class_id in detections.class_ids.tolist()]
    ids = [""] * len(labels) if track_ids is None else map(str, track_ids)
    return _detection_array(stamp_ns, frame_id, labels, floats, ids)


def serialise_positions(
    stamp_ns: int,
    frame_id: str,
    ids: Sequence[int],
    labels: Sequence[str],
    scores: ArrayLike,
    places: ArrayLike,
    sizes_m: ArrayLike,
) -> bytes:
    """A vision_msgs/Detection3DArray of cubes on the ground, with x east and y north.

    A row of `places` is north, east, north's variance, their covariance and east's variance.
    """
    north, east, nn, ne, ee = np.reshape(places, (-1, 5)).T
    floats = np.zeros((len(ids), _FLOATS_3D), "<f8")
    floats[:, _SCORE] = scores
    floats[:, _ORIENTATION_W] = floats[:, _BOX_W] = 1
    floats[:, _POSITION] = floats[:, _BOX_POSITION] = np.column_stack([east, north])
    floats[:, _BOX_SIZE:] = np.reshape(sizes_m, (-1, 1))
    covariances = np.zeros((len(ids), 6, 6))
    covariances[:, :2, :2] = np.column_stack([ee, ne, ne, nn]).reshape(-1, 2, 2)
    covariances[:, [3, 4, 5], [3, 4, 5]] = _UNKNOWN_ANGLE_VARIANCE
    floats[:, _COVARIANCE : _COVARIANCE + 36] = covariances.reshape(-1, 36)
    return _detection_array(stamp_ns, frame_id, labels, floats, map(str, ids))


def _detection_array(
    stamp_ns: int,
    frame_id: str,
    labels: Sequence[str],
    floats: NDArray[np.float64],
    ids: Iterable[str],
) -> bytes:
    out = _Writer()
    out.header(stamp_ns, frame_id)
    out.uint32(len(labels))
    openings: dict[tuple[str, int], bytearray] = {}  # They differ only by class and alignment.
    for label, row, identity in zip(labels, floats, ids, strict=True):
        start = len(out.body)
        if opening := openings.get((label, start % 8)):
            out.body += opening
        else:
            out.header(stamp_ns, frame_id)
            out.uint32(1)
            out.string(label)
            out.align(8)
            openings[label, start % 8] = out.body[start:]
        out.body += row.tobytes()
        out.string(identity)
    return out.finish()


def serialise_frame_state(
    stamp_ns: int,
    frame_id: str,
    state: FlightState,
    provenance: Mapping[str, Provenance],
    expert: str,
    extra: Mapping[str, str] | None = None,
) -> bytes:
    """A diagnostic_msgs/DiagnosticArray with one status, `frame_state`, of keys and values.

    The keys are `expert`, each known field of the state with its `.source` and `.age_s`, and
    those of `extra`.
    """
    values = {"expert": expert}
    for name in _STATE_FIELDS:
        if (value := getattr(state, name)) is not None:
            values[name] = str(value).lower()
    for name, origin in provenance.items():
        values[f"{name}.source"] = origin.source
        if origin.age_s is not None:
            values[f"{name}.age_s"] = f"{origin.age_s:.3f}"
    values.update(extra or {})

    out = _Writer()
    out.header(stamp_ns, frame_id)
    out.uint32(1)
    out.uint8(0)  # The level OK.
    for text in ("frame_state", expert, frame_id):  # Name, message and hardware id.
        out.string(text)
    out.uint32(len(values))
    for key, text in values.items():
        out.string(key)
        out.string(text)
    return out.finish()


def serialise_image(stamp_ns: int, frame_id: str, image: Image) -> bytes:
    """A sensor_msgs/Image in mono8, mono16, bgr8 or bgr16."""
    pixels = np.ascontiguousarray(image)
    out = _Writer()
    out.header(stamp_ns, frame_id)
    out.uint32(pixels.shape[0])
    out.uint32(pixels.shape[1])
    out.string(f"{'mono' if pixels.ndim == 2 else 'bgr'}{pixels.itemsize * 8}")
    out.uint8(0)  # Little-endian.
    out.uint32(pixels[0].nbytes)
    out.uint32(pixels.nbytes)
    return out.finish(pixels.data)


def serialise_compressed_image(stamp_ns: int, frame_id: str, encoded: EncodedImage) -> bytes:
    """A sensor_msgs/CompressedImage."""
    out = _Writer()
    out.header(stamp_ns, frame_id)
    out.string(encoded.format)
    out.uint32(len(encoded.data))
    return out.finish(encoded.data)
