"""Listening for `uav-experts doctor`, through the detector node's own subscriptions."""

import os
import shutil
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from itertools import product
from pathlib import Path
from typing import Any

import rclpy
from rclpy.context import Context
from rclpy.exceptions import NameValidationException
from rclpy.executors import SingleThreadedExecutor
from rclpy.expand_topic_name import expand_topic_name
from rclpy.node import Node
from rclpy.parameter import Parameter
from rclpy.qos import QoSCompatibility, qos_check_compatible
from rclpy.utilities import get_rmw_implementation_identifier
from rclpy.validate_full_topic_name import validate_full_topic_name

from uav_domain_experts.core.errors import SettingError
from uav_domain_experts.pipeline.doctor.evidence import FastDds, Graph, QosConflict
from uav_domain_experts.pipeline.doctor.examination import Examination
from uav_domain_experts.pipeline.doctor.settings import DoctorSettings
from uav_domain_experts.pipeline.status import Status
from uav_domain_experts.ros import environment
from uav_domain_experts.ros.autopilot import TelemetryInputs
from uav_domain_experts.ros.camera import CameraInputs
from uav_domain_experts.ros.entities import now_ns

_NAME = "uav_experts_doctor"
_QUIET = ("--ros-args", "--disable-external-lib-logs", "--log-level", "error")
_QUEUED_FRAMES = 2
_POLL_S = 0.1
_RESULTS = ("detections", "frame_state", "debug_image", "sightings", "markers")
_STDOUT, _STDERR = 1, 2
_SHARED_MEMORY = Path("/dev/shm")


def examine(examination: Examination, seconds: float) -> list[Status]:
    """Wait up to `seconds` for the first image, and listen for `seconds` from then on."""
    with _stdout_to_stderr(), listening(examination) as listener:
        deadline = time.monotonic() + seconds
        while not examination.images and time.monotonic() < deadline:
            listener.spin_once()
        if examination.images:
            deadline = time.monotonic() + seconds
        while time.monotonic() < deadline:
            listener.spin_once()
        return listener.findings()


class Listener:
    """It publishes no results. Like the nodes, it asks MAVROS for the streams that stay silent."""

    def __init__(self, node: Node, examination: Examination) -> None:
        self.node, self._examination = node, examination
        self.lost_frames = 0
        self._telemetry = TelemetryInputs(node, examination.telemetry, examination.on_telemetry)
        self._camera = CameraInputs(
            node,
            examination.on_image,
            examination.on_camera_info,
            depth=_QUEUED_FRAMES,
            on_lost=self._on_lost,
        )
        self._executor = SingleThreadedExecutor(context=node.context)
        self._executor.add_node(node)

    def spin_once(self, timeout_s: float = _POLL_S) -> None:
        self._executor.spin_once(timeout_s)

    def findings(self) -> list[Status]:
        """This ends the examination."""
        ended_ns = now_ns(self.node)
        return self._examination.findings(self.graph(), _fast_dds(), ended_ns)

    def graph(self) -> Graph:
        node, camera = self.node, self._camera
        inputs = [camera.topic, *camera.info_topics, *self._examination.telemetry.topics]
        topics = map(node.resolve_topic_name, [*inputs, *_RESULTS])
        return Graph(
            image_topic=camera.topic,
            why_no_images=camera.why_silent(),
            why_no_telemetry=self._telemetry.why_silent(),
            telemetry_fault=self._telemetry.fault(),
            image_publishers=sorted(map(_owner, node.get_publishers_info_by_topic(camera.topic))),
            reliable_images=not camera.is_best_effort,
            lost_frames=self.lost_frames,
            qos_conflicts=list(_qos_conflicts(node, dict.fromkeys(topics))),
            detector_is_running=node.count_publishers("frame_state") > 0,
        )

    def close(self) -> None:
        self._executor.shutdown()

    def _on_lost(self, count: int) -> None:
        self.lost_frames += count


@contextmanager
def listening(examination: Examination) -> Iterator[Listener]:
    """A node of its own, with the DDS profile that the detector would have."""
    os.environ.update(environment.for_large_images(os.environ))
    with ExitStack() as stack:
        stack.enter_context(closing(examination))
        context = Context()
        rclpy.init(args=list(_QUIET), context=context)
        stack.callback(context.shutdown)
        node = _make_node(examination.settings, context)
        stack.callback(node.destroy_node)
        yield stack.enter_context(closing(Listener(node, examination)))


@contextmanager
def _stdout_to_stderr() -> Iterator[None]:
    """Fast DDS logs on standard output, which is for the report alone."""
    kept = os.dup(_STDOUT)
    os.dup2(_STDERR, _STDOUT)
    try:
        yield
    finally:
        os.dup2(kept, _STDOUT)
        os.close(kept)


def _make_node(settings: DoctorSettings, context: Context) -> Node:
    namespace = f"/{settings.namespace.strip('/')}"
    remappings = ["--ros-args"]
    for name, topic in {"image": settings.image, "camera_info": settings.camera_info}.items():
        try:
            target = expand_topic_name(topic, _NAME, namespace)
            validate_full_topic_name(target)
        except (NameValidationException, ValueError) as error:
            raise SettingError(f"check {name} and namespace: {error}") from None
        remappings += ["-r", f"{name}:={target}"]
    return Node(
        _NAME,
        namespace=namespace,
        context=context,
        cli_args=remappings,
        enable_rosout=False,
        start_parameter_services=False,
        parameter_overrides=[Parameter("use_sim_time", value=settings.use_sim_time)],
    )


def _owner(endpoint: Any) -> str:
    return f"{endpoint.node_namespace.rstrip('/')}/{endpoint.node_name}"


def _qos_conflicts(node: Node, topics: Iterable[str]) -> Iterator[QosConflict]:
    for topic in topics:
        for publisher, subscriber in product(
            node.get_publishers_info_by_topic(topic), node.get_subscriptions_info_by_topic(topic)
        ):
            verdict, reason = qos_check_compatible(publisher.qos_profile, subscriber.qos_profile)
            if verdict == QoSCompatibility.ERROR:
                reason = reason.replace("ERROR: ", " ").strip(" ;")
                yield QosConflict(topic, _owner(publisher), _owner(subscriber), reason)


def _fast_dds() -> FastDds | None:
    if "fastrtps" not in get_rmw_implementation_identifier():
        return None
    has_shm = _SHARED_MEMORY.is_dir()
    return FastDds(
        profile=os.environ.get(environment.PROFILE_VARIABLE, ""),
        advised_profile=str(environment.fitting_profile(os.environ)),
        free_shared_memory_mb=shutil.disk_usage(_SHARED_MEMORY).free >> 20 if has_shm else None,
    )
