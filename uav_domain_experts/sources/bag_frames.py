"""A bag's frames, each with the state that the recorder would have given it."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path

from uav_domain_experts.core.errors import ImageError, SettingError, SourceError
from uav_domain_experts.core.flight import FlightState, Provenance
from uav_domain_experts.messages.codecs import check_size
from uav_domain_experts.messages.images import (
    RAW_IMAGE,
    decode_image,
    original_file,
    read_compressed,
)
from uav_domain_experts.messages.stamps import stamp_ns
from uav_domain_experts.sources.bag_streams import BagStreams
from uav_domain_experts.sources.bags import Bag, BagMessage
from uav_domain_experts.sources.options import SourceOptions
from uav_domain_experts.sources.source import FrameSource, SourceFrame, Thinning
from uav_domain_experts.telemetry.lens import Lens
from uav_domain_experts.telemetry.lookahead import Lookahead


class BagFrames(FrameSource):
    """The state is interpolated towards later samples, which a drone in flight cannot do."""

    kind = "bag"

    def __init__(self, path: Path, options: SourceOptions) -> None:
        if options.telemetry_file is not None:
            raise SettingError(
                "a bag brings its own telemetry: --telemetry is for video and photos"
            )
        self.bag = Bag(path)
        super().__init__(self.bag.path, options)
        self.problems = self.bag.problems
        try:
            images = self.streams().images
        except BaseException:
            self.close()
            raise
        self.total = None if options.every_s else images.count

    def close(self) -> None:
        self.bag.close()

    def rate_hz(self) -> float | None:
        return self.streams().rate_hz()

    def streams(self) -> BagStreams:
        options = self.options
        return BagStreams(self.bag, options.telemetry, options.image_topic, options.given)

    def __iter__(self) -> Iterator[SourceFrame]:
        streams, lens = self.streams(), Lens(self.options.lens)
        thinning = Thinning(self.options.every_s)
        held: Lookahead[SourceFrame] = Lookahead(streams.telemetry)
        index = -1
        for message in streams.messages():
            yield from (_with_state(*due) for due in held.due(message.arrival_ns))
            if message.topic != streams.images.name:
                streams.feed(message, lens.on_camera_info)
                continue
            index += 1
            if thinning.keeps(message.arrival_ns):
                try:
                    frame = self._frame(index, message, lens)
                except (ImageError, SourceError) as error:
                    self.skip(self.frame_name(index), error)
                else:
                    held.hold(frame, frame.stamp_ns, message.arrival_ns)
        yield from (_with_state(*due) for due in held.drain())

    def _frame(self, index: int, stored: BagMessage, lens: Lens) -> SourceFrame:
        message, is_raw = stored.message, stored.type == RAW_IMAGE
        original = original_file(message)
        size = message if is_raw else original or read_compressed(message)
        check_size(size.width, size.height)
        return SourceFrame(
            index=index,
            name=self.frame_name(index),
            stamp_ns=stamp_ns(message.header) or stored.arrival_ns,
            state=FlightState(),
            provenance={},
            camera=lens.camera(size.width, size.height),
            read=partial(decode_image, message),
            original=original,
            lossless=not is_raw,
        )


def _with_state(
    frame: SourceFrame, state: FlightState, provenance: Mapping[str, Provenance]
) -> SourceFrame:
    return replace(frame, state=state, provenance=provenance)
