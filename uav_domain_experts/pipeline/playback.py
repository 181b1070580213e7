"""Feeding a bag to the flight pipeline as the drone received it."""

from collections.abc import Iterator
from dataclasses import dataclass

from uav_domain_experts.core.errors import ImageError, SourceError
from uav_domain_experts.core.flight import FlightState
from uav_domain_experts.messages.stamps import stamp_ns
from uav_domain_experts.pipeline.flight import FlightPipeline, FrameResult
from uav_domain_experts.sources.bag_streams import BagStreams
from uav_domain_experts.sources.bags import Bag, BagMessage
from uav_domain_experts.sources.source import Thinning


@dataclass(frozen=True, slots=True, eq=False)
class PlayedFrame:
    """A frame has a `result`, or else the `error` that kept it from being judged.

    `index` is its place on the image topic. `stamp_ns` is None if the message itself is damaged.
    Only a frame from a video or a photo has a `name`.
    """

    index: int
    arrival_ns: int
    stamp_ns: int | None
    result: FrameResult | None = None
    error: ImageError | None = None
    name: str | None = None


def play_bag(
    bag: Bag,
    pipeline: FlightPipeline,
    image_topic: str | None = None,
    *,
    given: FlightState | None = None,
    every_s: float | None = None,
) -> Iterator[PlayedFrame]:
    """Messages go in as they arrived, so no frame knows anything that came after it.

    The pipeline's telemetry is replaced by one for this bag's topics. What `given` knows
    overrules it, and `every_s` keeps at most one frame in so many seconds.
    """
    streams = BagStreams(bag, pipeline.settings, image_topic, given)
    pipeline.telemetry = streams.telemetry
    thinning = Thinning(every_s)
    index = -1
    for message in streams.messages():
        if message.topic != streams.images.name:
            streams.feed(message, pipeline.on_camera_info)
            continue
        index += 1
        if thinning.keeps(message.arrival_ns):
            yield _play(index, message, pipeline)


def _play(index: int, stored: BagMessage, pipeline: FlightPipeline) -> PlayedFrame:
    try:
        message = stored.message
    except SourceError as error:
        return PlayedFrame(index, stored.arrival_ns, None, error=ImageError(str(error)))
    stamp = stamp_ns(message.header)
    try:
        result = pipeline.process(message, stored.arrival_ns)
    except ImageError as error:
        return PlayedFrame(index, stored.arrival_ns, stamp, error=error)
    return PlayedFrame(index, stored.arrival_ns, stamp, result)
