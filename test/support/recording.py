"""Feeding a `Recorder` by hand, and reading back what it left."""

import threading
from dataclasses import replace

import cv2
import numpy as np

from uav_domain_experts.core.flight import FlightState
from uav_domain_experts.datasets.store import Dataset
from uav_domain_experts.messages.codecs import encode_image
from uav_domain_experts.messages.deserialise import deserialise
from uav_domain_experts.messages.images import COMPRESSED_IMAGE
from uav_domain_experts.messages.types import typestore
from uav_domain_experts.pipeline.recorder.control import Recorder
from uav_domain_experts.pipeline.recorder.settings import RecorderSettings
from uav_domain_experts.sources.bags import Bag
from uav_domain_experts.sources.mavros_messages import camera_messages, telemetry_messages

START_NS = 1_718_964_000 * 10**9  # 2024-06-21 10:00 UTC


def ns(seconds):
    return START_NS + round(seconds * 1e9)


def new_recorder(folder, **settings):
    settings = RecorderSettings(**{"output": str(folder), "min_free_mb": 0, **settings})
    return Recorder(settings, log=lambda text: None)


def offer(recorder, messages):
    for message in messages:
        recorder.offer(message.topic, message.type, message.data, message.arrival_ns)


def scene(seed, size=(160, 128)):
    """A smooth picture that hashes unlike any other seed's."""
    coarse = np.random.default_rng(seed).integers(30, 180, (8, 8), np.uint8)
    return cv2.resize(coarse, size, interpolation=cv2.INTER_CUBIC)


def jpeg_frame(index, at_s=None):
    """By default, frames are a second apart."""
    return camera_messages(encode_image(scene(index)), None, ns(index if at_s is None else at_s))


def heartbeat(at_s, *, armed, connected=True):
    messages = telemetry_messages(FlightState(), ns(at_s))
    state = next(message for message in messages if message.topic == "/mavros/state")
    changed = replace(deserialise(state.data, state.type), armed=armed, connected=connected)
    return [replace(state, data=bytes(typestore().serialize_cdr(changed, state.type)))]


def bag_frames(path):
    """The CompressedImage messages of a bag."""
    with Bag(path) as bag:
        return [each.message for each in bag.messages() if each.type == COMPRESSED_IMAGE]


def dataset_of(recorder):
    return Dataset.open(recorder.settings.dataset_folder)


def wait_until(condition):
    for _ in range(6000):
        if condition():
            return
        threading.Event().wait(0.01)
    raise AssertionError("it did not happen within a minute")
