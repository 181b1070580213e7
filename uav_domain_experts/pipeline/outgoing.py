"""A frame's result as the serialised messages that the node publishes and replay stores."""

from collections.abc import Sequence

from uav_domain_experts.core.drawing import annotate
from uav_domain_experts.messages import serialise
from uav_domain_experts.pipeline.flight import FrameResult
from uav_domain_experts.sightings.geolocation import Located
from uav_domain_experts.sightings.survey import Chart


def detections_message(
    result: FrameResult, class_names: Sequence[str], *, use_class_names: bool
) -> bytes:
    labels = class_labels(class_names, use_class_names=use_class_names)
    ids = result.tracked.ids.tolist() if result.tracked else None
    return serialise.serialise_detections(*_header(result), result.detections, labels, ids)


def class_labels(class_names: Sequence[str], *, use_class_names: bool) -> Sequence[str]:
    """What `class_id` says for each class."""
    return class_names if use_class_names else [str(index) for index in range(len(class_names))]


def positions_message(
    result: FrameResult, located: Located, labels: Sequence[str], frame_id: str
) -> bytes | None:
    """Of the detections that have a position. `None` for a frame in which none could have one."""
    tracked, found = result.tracked, result.detections.select(located.rows)
    if tracked is None or not tracked.view.sees_ground:
        return None
    return serialise.serialise_positions(
        *(result.frame.stamp_ns or 0, frame_id),
        tracked.ids[located.rows].tolist(),
        [labels[class_id] for class_id in found.class_ids.tolist()],
        *(found.scores, located.places, located.sizes_m),
    )


def sightings_message(
    chart: Chart, class_names: Sequence[str], labels: Sequence[str], stamp_ns: int, frame_id: str
) -> bytes:
    """A class that only an earlier model knew has no number, and goes by its name."""
    label_of, sightings = dict(zip(class_names, labels, strict=True)), chart.sightings
    return serialise.serialise_positions(
        *(stamp_ns, frame_id),
        [each.id for each in sightings],
        [label_of.get(each.class_name, each.class_name) for each in sightings],
        [each.evidence.score for each in sightings],
        [each.place for each in sightings],
        [each.evidence.size_m for each in sightings],
    )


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
