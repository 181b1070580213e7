"""A detector node on the blob model, with a camera and an autopilot to drive it."""

import itertools
from dataclasses import asdict

import pytest

from support.blob_model import blob_image
from support.ros import DIAGNOSTICS, set_parameter, wait_for_status
from uav_domain_experts.messages.images import RAW_IMAGE
from uav_domain_experts.messages.results import read_frame_state
from uav_domain_experts.messages.serialise import DETECTIONS, serialise_image
from uav_domain_experts.messages.stamps import stamp_ns
from uav_domain_experts.ros.entities import now_ns
from uav_domain_experts.sources.mavros_messages import telemetry_messages


class Rig:
    def __init__(self, peer, bundle, remappings=None, script=None, **parameters):
        self.peer = peer
        parameters = {"model": str(bundle), **parameters}
        self.node = peer.start("detector_node", parameters, remappings, script)
        self.detections = peer.listen("detections", DETECTIONS)
        self.states = peer.listen("frame_state", DIAGNOSTICS)
        self.diagnostics = peer.listen("diagnostics", DIAGNOSTICS)
        self.camera = None
        self._autopilot = {}
        self._stamps = itertools.count(1)

    def lifecycle_state(self):
        """The answer also shows that the node has taken what was sent before the question."""
        answer = self.peer.call("detector_node/get_state", "lifecycle_msgs/srv/GetState")
        return answer.current_state.label

    def connect(self, topic, type_name, qos=10):
        publisher = self.peer.publisher(topic, type_name, qos)
        self.peer.wait_for(publisher.get_subscription_count, f"a subscription to {topic}")
        self.lifecycle_state()
        return publisher

    def start_camera(self, topic="image", type_name=RAW_IMAGE, qos=10):
        self.camera = self.connect(topic, type_name, qos)
        return self

    def stop_camera(self):
        self.peer.node.destroy_publisher(self.camera)

    def fly(self, state, firmware="px4"):
        """Send one round of telemetry, and return its stamp."""
        for message in telemetry_messages(state, 0, firmware):
            if message.topic not in self._autopilot:
                self._autopilot[message.topic] = self.connect(message.topic[1:], message.type)
        stamp = now_ns(self.peer.node)
        for message in telemetry_messages(state, stamp, firmware):
            self._autopilot[message.topic].publish(message.data)
        self.lifecycle_state()
        return stamp

    def send(self, image=None, stamp=None, serialise=serialise_image):
        stamp = stamp or next(self._stamps)
        image = blob_image((3, 2)) if image is None else image
        self.camera.publish(serialise(stamp, "thermal", image))
        return stamp

    def answer(self, heard, stamp):
        def find():
            return [each for each in heard if stamp_ns(each.header) == stamp]

        self.peer.wait_for(find, "the frame's result")
        return find()[0]

    def detect(self, image=None, stamp=None, serialise=serialise_image):
        return self.answer(self.detections, self.send(image, stamp, serialise))

    def status(self, name, condition=lambda status: True):
        return wait_for_status(self.peer, self.diagnostics, name, condition)

    def set(self, name, value):
        return set_parameter(self.peer, "detector_node", name, value)


def wait_for_state(rig, **expected):
    """Send frames until one has this state, and return its expert."""
    for _ in range(300):
        state, expert = read_frame_state(
            rig.answer(rig.states, rig.send(stamp=now_ns(rig.peer.node)))
        )
        found = {name: asdict(state)[name] for name in expected}
        if found == pytest.approx(expected, abs=0.01):
            break
        rig.peer.wait(lambda: False, 0.1)
    assert found == pytest.approx(expected, abs=0.01)
    return expert


def hypotheses(detections):
    best = [detection.results[0].hypothesis for detection in detections.detections]
    return [(each.class_id, round(each.score, 3)) for each in best]
