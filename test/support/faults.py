"""Frames as failing cameras send them, each as a topic, a type and bytes, and failing nodes."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from uav_domain_experts.messages.codecs import encode_image
from uav_domain_experts.messages.deserialise import deserialise
from uav_domain_experts.messages.types import typestore
from uav_domain_experts.sources.mavros_messages import camera_messages

FAULTY_DETECTOR = Path(__file__).with_name("faulty_detector.py")
STALLING_VIEWER = Path(__file__).with_name("stalling_viewer.py")


def frame(image, stamp_ns):
    return camera_messages(image, None, stamp_ns)[0]


def altered(message, **fields):
    changed = replace(deserialise(message.data, message.type), **fields)
    return replace(message, data=bytes(typestore().serialize_cdr(changed, message.type)))


def _jpeg(image, damage):
    jpeg = encode_image(image)
    return replace(jpeg, data=damage(jpeg.data))


UNJUDGEABLE = {
    "short buffer": lambda image, ns: altered(frame(image, ns), data=np.zeros(10, np.uint8)),
    "zero size": lambda image, ns: altered(frame(image, ns), width=0, height=0),
    "unknown encoding": lambda image, ns: altered(frame(image, ns), encoding="32FC1"),
    "shutter": lambda image, ns: frame(np.full_like(image, 128), ns),
    "cut JPEG": lambda image, ns: frame(_jpeg(image, lambda data: data[: len(data) // 2]), ns),
    "holed JPEG": lambda image, ns: frame(_jpeg(image, lambda data: data[:900] + data[-2:]), ns),
}
"""Each takes a sound image and a stamp."""
