"""Flying recorded messages through a detector node, one frame at a time, so that none drops."""

import itertools
import time
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Generic, TypeVar

from uav_domain_experts.core.detections import Detections
from uav_domain_experts.core.flight import FlightState
from uav_domain_experts.messages.images import IMAGE_TYPES
from uav_domain_experts.messages.results import read_detections, read_frame_state
from uav_domain_experts.messages.serialise import DETECTIONS, FRAME_STATE
from uav_domain_experts.ros.entities import LATCHED
from uav_domain_experts.ros.local import ParameterValues, Peer
from uav_domain_experts.ros.sender import Recorded, Sender
from uav_domain_experts.telemetry.settings import TelemetrySettings

Message = TypeVar("Message", bound=Recorded)


@dataclass(frozen=True, slots=True)
class Answer(Generic[Message]):
    """What the node published for an image. `latency_ms` is from publishing to the detections."""

    image: Message
    detections: Detections
    state: FlightState
    latency_ms: float


class Lockstep:
    """Starts the node in simulated time. `types` has the topics of a flight with one camera."""

    def __init__(self, peer: Peer, types: Mapping[str, str], parameters: ParameterValues) -> None:
        self._peer = peer
        peer.start("detector_node", {"use_sim_time": True, **parameters})
        self._detections = peer.listen("detections", DETECTIONS)
        self._states = peer.listen("frame_state", FRAME_STATE)
        labels = peer.listen("label_info", "vision_msgs/msg/LabelInfo", LATCHED)
        self._sender = Sender(peer.node, types, TelemetrySettings())
        peer.wait_for(lambda: labels and self._sender.is_heard(), "the detector to start")
        self.class_names: list[str] = [each.class_name for each in labels[-1].class_map]
        self.threshold: float = round(labels[-1].threshold, 6)
        self._let_node_catch_up()

    def fly(self, messages: Iterable[Message]) -> Iterator[Answer[Message]]:
        """Raises `NodeError` if an image gets no result."""
        for arrival_ns, together in itertools.groupby(messages, lambda each: each.arrival_ns):
            self._sender.set_clock(arrival_ns)
            for message in together:
                if message.type in IMAGE_TYPES:
                    self._let_node_catch_up()
                    yield self._ask(message)
                else:
                    self._sender.send(message)
            self._let_node_catch_up()

    def _let_node_catch_up(self) -> None:
        """The node answers a service only after the messages that came before the request."""
        self._peer.call("detector_node/get_state", "lifecycle_msgs/srv/GetState")

    def _ask(self, image: Message) -> Answer[Message]:
        started = time.perf_counter()
        self._sender.send(image)
        self._peer.wait_for(lambda: self._detections, "a frame's detections")
        latency_ms = 1000 * (time.perf_counter() - started)
        self._peer.wait_for(lambda: self._states, "a frame's state")
        state, expert = read_frame_state(self._states.pop())
        found = read_detections(self._detections.pop(), self.class_names, expert)
        return Answer(image, found, state, latency_ms)
