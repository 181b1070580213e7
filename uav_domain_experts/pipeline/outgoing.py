"""A frame's result as the serialised messages that the node publishes and replay stores."""

from collections.abc import Sequence

from uav_domain_experts.core.drawing import annotate
from uav_domain_experts.messages import serialise
from uav_domain_experts.pipeline.flight import FrameResult


def detections_message(
    result: FrameResult, class_names: Sequence[str], *, use_class_names: bool
) -> bytes:
    labels = class_names if use_class_names else [str(index) for index in range(len(class_names))]
    return serialise.serialise_detections(*_header(result), result.detections, labels)


def frame_state_message(result: FrameResult) -> bytes:
    frame, remarks = result.frame, {"fallback": result.fallback} if result.fallback else {}
    return serialise.serialise_frame_state(
        *_header(result), frame.state, frame.provenance, result.detections.expert, remarks
    )


def debug_image_message(result: FrameResult, class_names: Sequence[str]) -> bytes:
    picture = annotate(result.frame, result.detections, class_names)
    return serialise.serialise_image(*_header(result), picture)


def _header(result: FrameResult) -> tuple[int, str]:
    return result.frame.stamp_ns or 0, result.header.frame_id if result.header else ""
