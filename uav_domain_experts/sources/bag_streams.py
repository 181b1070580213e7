"""One camera's images in a bag, with their calibration and the vehicle's telemetry."""

import itertools
from collections.abc import Callable, Iterator, Mapping

from uav_domain_experts.core.errors import SourceError
from uav_domain_experts.core.flight import FlightState, Provenance
from uav_domain_experts.messages import px4
from uav_domain_experts.messages.images import CAMERA_INFO, IMAGE_TYPES, RAW_IMAGE, CameraInfo
from uav_domain_experts.messages.stamps import NS_PER_S
from uav_domain_experts.sources.bags import Bag, BagMessage, Topic
from uav_domain_experts.sources.readings import Reading, with_given
from uav_domain_experts.telemetry.attitude import Pointing
from uav_domain_experts.telemetry.settings import TelemetrySettings
from uav_domain_experts.telemetry.timeline import Telemetry

_TRANSPORTS = ("/compressed", "/compressedDepth", "/zstd", "/theora")
_NOT_A_CAMERA = ("debug_image", "depth")
_FRAMES_FOR_RATE = 11


class BagStreams:
    """The topics are found by type, and `types` lists those in use.

    What `given` knows replaces what the telemetry says.
    """

    def __init__(
        self,
        bag: Bag,
        settings: TelemetrySettings,
        image_topic: str | None = None,
        given: FlightState | None = None,
    ) -> None:
        self._bag = bag
        self.images = choose_image_topic(bag, image_topic)
        available = {name: topic.type for name, topic in bag.topics.items() if topic.count}
        self.telemetry = (
            Telemetry(settings, available)
            if given is None or given == FlightState()
            else _OverruledTelemetry(settings, available, given)
        )
        names = [
            self.images.name,
            _camera_info_topic(bag, self.images.name),
            *filter(self._is_readable, self.telemetry.topics),
        ]
        self.types: Mapping[str, str] = {name: available[name] for name in names if name}
        if not self.telemetry.topics and settings.autopilot != "none":
            bag.problems.report(f"{bag.path} has no MAVROS telemetry, nor PX4's own")

    def _is_readable(self, name: str) -> bool:
        topic = self._bag.topics[name]
        try:
            if px4.is_px4(topic.type):
                px4.layout(topic.type, topic.definition)
        except SourceError as error:
            self._bag.problems.report(f"{self._bag.path}: {name} is left out, since {error}")
            return False
        return True

    def messages(self) -> Iterator[BagMessage]:
        return self._bag.messages(self.types)

    def feed(self, message: BagMessage, on_camera_info: Callable[[CameraInfo], None]) -> None:
        """Hand on a message that is not an image."""
        try:
            content = message.message
        except SourceError:
            advice = f": {px4.INSTALL_ADVICE}" if px4.is_px4(message.type) else ""
            self._bag.problems.report(
                f"{self._bag.path}: messages on {message.topic} that are not a sound "
                f"{message.type} are left out{advice}"
            )
            return
        if message.type == CAMERA_INFO:
            on_camera_info(content)
        else:
            self.telemetry.add(message.topic, content, message.arrival_ns)

    def rate_hz(self) -> float | None:
        """The camera's frame rate at the start of the bag."""
        first = itertools.islice(self._bag.messages([self.images.name]), _FRAMES_FOR_RATE)
        times = [message.arrival_ns for message in first]
        span_ns = times[-1] - times[0] if times else 0
        return (len(times) - 1) * NS_PER_S / span_ns if span_ns else None


class _OverruledTelemetry(Telemetry):
    def __init__(
        self, settings: TelemetrySettings, available: Mapping[str, str], given: FlightState
    ) -> None:
        super().__init__(settings, available)
        self._given = given

    def state_at(
        self, image_stamp_ns: int | None, arrival_ns: int
    ) -> tuple[FlightState, Mapping[str, Provenance]]:
        state, provenance = super().state_at(image_stamp_ns, arrival_ns)
        reading = with_given(Reading(state=state, provenance=provenance), self._given)
        return reading.state, reading.provenance

    def pointing_at(self, image_stamp_ns: int | None, arrival_ns: int) -> Pointing | None:
        """With a pitch given, rays are cast by the state's angles."""
        if self._given.pitch_deg is not None:
            return None
        return super().pointing_at(image_stamp_ns, arrival_ns)


def choose_image_topic(bag: Bag, wanted: str | None = None) -> Topic:
    """The one camera's topic. Of its raw and compressed forms, the fuller, and else the raw."""
    images = [t for t in bag.topics.values() if t.type in IMAGE_TYPES and t.count]
    if not images:
        held = [topic for topic in bag.topics.values() if topic.count]
        found = f"only {_listed(held)}" if held else "no messages at all"
        raise SourceError(f"{bag.path} has no Image or CompressedImage messages: it has {found}")
    if wanted is None:
        cameras = [t for t in images if not any(word in t.name.lower() for word in _NOT_A_CAMERA)]
        choices = cameras or images
        if len({_camera_of(topic.name) for topic in choices}) > 1:
            raise SourceError(
                f"{bag.path} has several image topics: {_listed(choices)}. "
                "Choose one with --image-topic"
            )
    else:
        name = wanted.strip("/")
        choices = [topic for topic in images if topic.name.strip("/") == name]
        choices = choices or [topic for topic in images if _camera_of(topic.name) == name]
        if not choices:
            raise SourceError(f"{bag.path} has no images on {wanted}, only on {_listed(images)}")
    return max(choices, key=lambda t: (t.count, t.type == RAW_IMAGE, t.name.endswith("compressed")))


def _camera_of(topic: str) -> str:
    """The topic's name without image_transport's ending."""
    return (topic.rpartition("/")[0] if topic.endswith(_TRANSPORTS) else topic).strip("/")


def _camera_info_topic(bag: Bag, image_topic: str) -> str | None:
    """The one beside the images, or the bag's only one if there is no other camera to own it."""
    held = [topic for topic in bag.topics.values() if topic.count]
    infos = [topic.name for topic in held if topic.type == CAMERA_INFO]
    camera = _camera_of(image_topic)
    for namespace in (camera, camera.rpartition("/")[0]):
        for name in infos:
            if name.strip("/") == f"{namespace}/camera_info".strip("/"):
                return name
    cameras = {_camera_of(t.name) for t in held if t.type in IMAGE_TYPES}
    others = [name for name in cameras - {camera} if "debug_image" not in name]
    return infos[0] if len(infos) == 1 and not others else None


def _listed(topics: list[Topic]) -> str:
    names = [f"{topic.name} ({topic.count} messages)" for topic in topics]
    return ", ".join(names[:8]) + (" and more" if names[8:] else "")
