"""The soak run's camera and autopilot, and the faults that they and the nodes are put through."""

import itertools
import math
import signal
import sys
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from uav_domain_experts.messages.codecs import encode_image
from uav_domain_experts.messages.deserialise import deserialise
from uav_domain_experts.sources.mavros_messages import camera_messages, telemetry_messages
from uav_domain_experts.sources.simulator import Mission

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "test"))
from support.faults import STALLING_VIEWER, UNJUDGEABLE, altered, frame
from support.ros import BEST_EFFORT, change_state, set_parameter, wait_for_log

CAMERA_HZ = 30
CALM = "no fault"

_FRAMES_PER_VIEW = 3
_NEXT_STREET_DEG = 0.004
_YEAR_NS = 31_557_600 * 10**9
_GIMBAL = "attitude_status"


def _unchanged(value):
    return value


class Drone:
    """Flies the simulated mission again and again, each time over new ground.

    A fault replaces some of the attributes that `_be_sound` sets. Each frame's `frame_id` ends in
    its number, by which `sent` has its fault's name and when it left.
    """

    def __init__(self, peer, width, blobs):
        self.peer, self.sent = peer, []
        self._mission = mission = Mission(duration_s=15, rate_hz=CAMERA_HZ / _FRAMES_PER_VIEW)
        self._views = [_view(mission, index, width, blobs) for index in range(len(mission))]
        self._publishers, self._ticks = {}, itertools.count()
        self._be_sound()

    def _be_sound(self):
        self.fault, self.backend = CALM, "sound"
        self.picture = self.stamp = self.state = self.mavros = _unchanged
        self.frame = frame
        self.camera_qos, self.mavros_error_ns = 10, 0

    def connect(self):
        self._send_telemetry(0, 0)
        camera = self._publisher(frame(self._views[0], 0), self.camera_qos)
        self.peer.wait_for(lambda: camera.get_subscription_count() == 2, "both nodes to listen")

    def tick(self):
        step, repeat = divmod(next(self._ticks), _FRAMES_PER_VIEW)
        street, index = divmod(step, len(self._views))
        if not repeat:
            self._send_telemetry(street, index)
        if self.frame:
            message = self.frame(self.picture(self._views[index]), self.stamp(time.time_ns()))
            header = deserialise(message.data, message.type).header
            header.frame_id = f"{self.backend} {len(self.sent)}"
            data = altered(message, header=header).data
            publisher = self._publisher(message, self.camera_qos)
            self.sent.append((self.fault, time.perf_counter()))
            publisher.publish(data)

    @contextmanager
    def changed(self, **attributes):
        before = {name: getattr(self, name) for name in attributes}
        vars(self).update(attributes)
        yield
        vars(self).update(before)

    @contextmanager
    def restarted(self, topics, **attributes):
        """Publishers are made again by the next message that needs them."""
        self._unplug(topics)
        with self.changed(**attributes):
            yield
        self._unplug(topics)

    def _unplug(self, topics):
        for topic in [each for each in self._publishers if each.startswith(topics)]:
            self.peer.node.destroy_publisher(self._publishers.pop(topic))

    def _publisher(self, message, qos=10):
        if message.topic not in self._publishers:
            name = message.topic.lstrip("/")
            self._publishers[message.topic] = self.peer.publisher(name, message.type, qos)
        return self._publishers[message.topic]

    def _send_telemetry(self, street, index):
        state, now_ns = self._mission.state(index), time.time_ns()
        state = replace(state, longitude_deg=state.longitude_deg + street * _NEXT_STREET_DEG)
        messages = telemetry_messages(self.state(state), now_ns + self.mavros_error_ns)
        calibration, _ = camera_messages(self._views[0][:1, :1], self._mission.camera, now_ns)
        for message in (*self.mavros(messages), calibration):
            self._publisher(message).publish(message.data)


def _view(mission, index, width, blobs):
    image = mission.image(index)
    for column in (100, 300, 500) if blobs else ():  # The blob model sees nothing but white.
        row = (column + 12 * index) % 464
        image[row : row + 48, column : column + 48] = 255
    return cv2.resize(image, (width, width * 4 // 5), interpolation=cv2.INTER_AREA)


@dataclass(frozen=True)
class Fault:
    """`words` are what the detector should log about it."""

    name: str
    seconds: float
    inject: Callable[[], AbstractContextManager]
    words: str = ""


def faults(drone, threshold):
    """Those of one lap."""
    peer = drone.peer

    def fault(name, words, seconds=1.2, **attributes):
        return Fault(name, seconds, partial(drone.changed, **attributes), words)

    def unjudgeable(name, words):
        make = UNJUDGEABLE[name]
        if "JPEG" not in name:
            return fault(name, words, frame=make)
        return restart(name, words, "/image", frame=make)

    def restart(name, words, topics, seconds=1.5, **attributes):
        return Fault(name, seconds, partial(drone.restarted, topics, **attributes), words)

    def state(**fields):
        return partial(replace, **fields)

    falling_ns = itertools.count(time.time_ns(), -(10**7))
    return [
        unjudgeable("short buffer", "bytes, found 10"),
        fault("new size", "The camera changed", picture=lambda image: image[::2, ::2]),
        unjudgeable("zero size", "0x0"),
        fault("16 bits", "mono16", picture=lambda image: image.astype(np.uint16) * 40),
        unjudgeable("shutter", "shutter"),
        restart("restart as JPEG", "jpeg", "/image", picture=encode_image),
        unjudgeable("cut JPEG", "cut short"),
        restart("restart, best effort", "best effort", "/image", camera_qos=BEST_EFFORT),
        fault("zero stamps", "stamps are zero", stamp=lambda _: 0),
        fault("repeated stamps", "stamps repeat", 2, stamp=lambda now: now // 10**10 * 10**10),
        fault("backward stamps", "ran backwards", 2, stamp=lambda _: next(falling_ns)),
        restart("MAVROS restarts", "No telemetry", "/mavros", 4.2, mavros=lambda _: ()),
        fault("MAVROS clock jumps", "telemetry's stamps", mavros_error_ns=5 * _YEAR_NS),
        fault("gimbal quiet", "pitch", 4.2, mavros=_without_gimbal),
        fault("negative height", "altitude is outside", state=state(altitude_m=-20.0)),
        fault("zero quaternion", "pitch", mavros=_with_zero_quaternion),
        fault("NaN height", "altitude is unknown", state=state(altitude_m=math.nan)),
        fault("model 10 times slower", "", 2, backend="slow"),
        fault("backend throws", "the device was lost", backend="throw"),
        Fault("crowd", 3, partial(_crowd, peer, threshold), "More objects"),
        Fault("subscriber freezes", 3, partial(_frozen_subscriber, peer)),
    ]


def model_swap(peer, model):
    @contextmanager
    def swap():
        assert set_parameter(peer, "detector_node", "model", model).successful
        yield

    return Fault("model swap", 0.5, swap, "Model ")


def lifecycle(peer):
    """It starts a new map, and so would hide a leak if it came in every lap."""

    @contextmanager
    def transitions():
        for transition in ("deactivate", "cleanup", "configure", "activate"):
            assert change_state(peer, transition), transition
        yield

    return Fault("lifecycle", 0.5, transitions, "Stopped detecting")


def _without_gimbal(messages):
    return [each for each in messages if not each.topic.endswith(_GIMBAL)]


def _with_zero_quaternion(messages):
    (gimbal,) = (each for each in messages if each.topic.endswith(_GIMBAL))
    zero = replace(deserialise(gimbal.data, gimbal.type).q, x=0.0, y=0.0, z=0.0, w=0.0)
    return [*_without_gimbal(messages), altered(gimbal, q=zero)]


@contextmanager
def _crowd(peer, threshold):
    """At a threshold of 0, thousands of cells are objects."""
    assert set_parameter(peer, "detector_node", "threshold", 0.0).successful
    yield
    assert set_parameter(peer, "detector_node", "threshold", threshold).successful


@contextmanager
def _frozen_subscriber(peer):
    viewer = peer.start("viewer", script=STALLING_VIEWER)
    wait_for_log(peer, viewer, "Watching")
    viewer.process.send_signal(signal.SIGSTOP)
    try:
        yield
    finally:
        viewer.process.send_signal(signal.SIGCONT)
        viewer.process.terminate()
