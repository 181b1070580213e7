"""Subscriptions to a camera, whatever it publishes and whenever it starts."""

import os
import posixpath
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from rclpy.subscription import Subscription

from uav_domain_experts.messages.images import CAMERA_INFO, IMAGE_TYPES
from uav_domain_experts.pipeline.silence import Watchdog, why_no_images
from uav_domain_experts.pipeline.status import Status
from uav_domain_experts.ros.entities import (
    OnLost,
    OnMessage,
    every,
    interface,
    now_ns,
    published_topics,
    subscribe,
)
from uav_domain_experts.ros.environment import fitting_profile

_LOOK_EVERY_S = 0.1


@dataclass(frozen=True)
class _Offer:
    """The best terms that every publisher of a topic can meet."""

    topic: str
    type: str
    reliable: bool
    latched: bool


class _Follower:
    """A subscription that is made, and made again, to suit the publishers that exist.

    No fixed QoS suits all cameras. A reliable subscription hears nothing from a best-effort
    camera, and a best-effort one loses most large frames that a reliable camera would resend.
    """

    def __init__(
        self,
        node: Node,
        topics: Sequence[str],
        types: Collection[str],
        on_message: OnMessage,
        depth: int,
        raw: bool,
        on_lost: OnLost | None = None,
    ) -> None:
        self._node, self._topics, self._types = node, topics, types
        self._on_message, self._depth, self._raw = on_message, depth, raw
        self._on_lost = on_lost
        self._subscription: Subscription | None = None
        self.offer: _Offer | None = None

    def follow(self) -> None:
        offer = next(filter(None, map(self._offer_on, self._topics)), None)
        if offer is None or offer == self.offer:
            return
        self.close()
        self.offer = offer
        qos = QoSProfile(depth=self._depth)
        if not offer.reliable:
            qos.reliability = ReliabilityPolicy.BEST_EFFORT
        if offer.latched:
            qos.durability = DurabilityPolicy.TRANSIENT_LOCAL

        def deliver(message: Any) -> None:
            self._on_message(offer.topic, offer.type, message, now_ns(self._node))

        self._subscription = subscribe(
            self._node,
            offer.topic,
            interface(offer.type),
            deliver,
            qos,
            raw=self._raw,
            on_lost=self._on_lost,
        )
        terms = "reliable" if offer.reliable else "best effort"
        self._node.get_logger().info(f"Listening to {offer.topic} ({offer.type}, {terms})")

    def close(self) -> None:
        if self._subscription is not None:
            self._node.destroy_subscription(self._subscription)
        self._subscription = self.offer = None

    def _offer_on(self, topic: str) -> _Offer | None:
        publishers = self._node.get_publishers_info_by_topic(topic)
        for type_name in self._types:
            if offers := [each.qos_profile for each in publishers if each.topic_type == type_name]:
                return _Offer(
                    topic,
                    type_name,
                    all(qos.reliability == ReliabilityPolicy.RELIABLE for qos in offers),
                    all(qos.durability == DurabilityPolicy.TRANSIENT_LOCAL for qos in offers),
                )
        return None


class CameraInputs:
    """`image`, raw or compressed, and `camera_info`.

    Where those have no publisher, it tries image_transport's names: `compressed` under the image
    topic, and `camera_info` beside it. `depth` is the number of frames that may queue in DDS.
    """

    def __init__(
        self,
        node: Node,
        on_image: OnMessage,
        on_camera_info: OnMessage,
        *,
        depth: int,
        raw: bool = False,
        on_lost: OnLost | None = None,
    ) -> None:
        self._node, self._on_image = node, on_image
        self._watchdog = Watchdog("camera")
        self._image_topic: str = node.resolve_topic_name("image")
        camera = posixpath.dirname(self._image_topic.removesuffix("/compressed"))
        image_topics = (self._image_topic, f"{self._image_topic}/compressed")
        self.info_topics = (
            node.resolve_topic_name("camera_info"),
            posixpath.join(camera, "camera_info"),
        )
        self._info = _Follower(node, self.info_topics, (CAMERA_INFO,), on_camera_info, depth, raw)
        self._images = _Follower(node, image_topics, IMAGE_TYPES, self._hear, depth, raw, on_lost)
        self._timer = every(node, _LOOK_EVERY_S, self._follow)
        self._follow()

    @property
    def topic(self) -> str:
        """The image topic in use, or the one that is waited for."""
        return self._images.offer.topic if self._images.offer else self._image_topic

    @property
    def is_best_effort(self) -> bool:
        return self._images.offer is not None and not self._images.offer.reliable

    def status(self) -> Status:
        return self._watchdog.status(self.topic, self.why_silent)

    def why_silent(self) -> str:
        return why_no_images(
            self.topic,
            published_topics(self._node),
            best_effort=self.is_best_effort,
            profile=fitting_profile(os.environ),
        )

    def close(self) -> None:
        self._node.destroy_timer(self._timer)
        self._images.close()
        self._info.close()

    def _follow(self) -> None:
        self._info.follow()
        self._images.follow()

    def _hear(self, topic: str, type_name: str, message: Any, arrival_ns: int) -> None:
        self._watchdog.feed()
        self._on_image(topic, type_name, message, arrival_ns)
