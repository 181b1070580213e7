"""Handing the frames of a bag, a video or photos to the flight pipeline.

Routing has a memory, and happens here, in order. Detecting has none, and is left to each job.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace

from uav_domain_experts.core.errors import ImageError, SettingError, SourceError
from uav_domain_experts.evaluation.handicap import Handicap, Turn
from uav_domain_experts.inference.detector import Detector
from uav_domain_experts.messages.stamps import NS_PER_S, stamp_ns
from uav_domain_experts.pipeline.flight import FlightPipeline, RoutedFrame
from uav_domain_experts.pipeline.playback import PlayedFrame
from uav_domain_experts.sources.bag_streams import BagStreams
from uav_domain_experts.sources.source import FrameSource, SourceFrame

Job = Callable[[Detector], PlayedFrame]

_PHOTO_STEP_NS = 2 * NS_PER_S
"""From the photo before, for one whose time is unknown, or is not later than that one's."""
_LATEST_STAMP_NS = 2**31 * NS_PER_S
"""A message cannot hold a later time, and neither can the stamps of its detections."""


def bag_jobs(
    streams: BagStreams, pipeline: FlightPipeline, handicap: Handicap, every_s: float | None
) -> Iterator[Job]:
    pipeline.telemetry = streams.telemetry
    for step in handicap.schedule(streams, every_s):
        if isinstance(step, Turn):
            yield _message_job(step, pipeline)
        else:
            streams.feed(step, pipeline.on_camera_info)


def file_jobs(source: FrameSource, pipeline: FlightPipeline, handicap: Handicap) -> Iterator[Job]:
    """The frames have their states already. They arrive at the pace at which they were taken."""
    if handicap:
        raise SettingError(
            f"a what-if ({handicap}) needs a bag. For fewer frames of a video, give --every"
        )
    arrival_ns, earlier = 0, None
    for frame in source:
        arrival_ns += _step_ns(earlier, frame) if earlier else 0
        earlier = frame
        yield _file_job(frame, arrival_ns, pipeline)


def _step_ns(earlier: SourceFrame, later: SourceFrame) -> int:
    if earlier.clock_ns is None or later.clock_ns is None or later.clock_ns <= earlier.clock_ns:
        return _PHOTO_STEP_NS
    return later.clock_ns - earlier.clock_ns


def _file_job(taken: SourceFrame, arrival_ns: int, pipeline: FlightPipeline) -> Job:
    if (taken.stamp_ns or 0) >= _LATEST_STAMP_NS:
        taken = replace(taken, stamp_ns=None)
    frame = PlayedFrame(taken.index, arrival_ns, taken.stamp_ns, name=taken.name)
    try:
        return _job(frame, pipeline.route_frame(taken.frame(), arrival_ns))
    except ImageError as error:
        return _job(replace(frame, error=error), None)


def _message_job(turn: Turn, pipeline: FlightPipeline) -> Job:
    frame = PlayedFrame(turn.index, turn.message.arrival_ns, None)
    try:
        message = turn.message.message
        frame = replace(frame, stamp_ns=stamp_ns(message.header))
        return _job(frame, None if turn.dropped else pipeline.route(message, frame.arrival_ns))
    except (SourceError, ImageError) as error:
        return _job(replace(frame, error=ImageError(str(error))), None)


def _job(frame: PlayedFrame, routed: RoutedFrame | None) -> Job:
    """A dropped frame has neither a result nor an error."""

    def detect(detector: Detector) -> PlayedFrame:
        try:
            return replace(frame, result=routed.detect(detector)) if routed else frame
        except ImageError as error:
            return replace(frame, error=error)

    return detect
