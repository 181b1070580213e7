import unittest
from pathlib import Path

import launch_testing
import launch_testing.asserts
from support.launching import environment_of, launching

from uav_domain_experts.messages.results import read_frame_state
from uav_domain_experts.messages.serialise import DETECTIONS, FRAME_STATE
from uav_domain_experts.ros.entities import LATCHED
from uav_domain_experts.ros.local import Peer
from uav_domain_experts.sources.simulator import Mission

NAMES = {"/image": "/boson/image_raw", "/camera_info": "/boson/camera_info"}


def generate_test_description():
    return launching(
        "detector.launch.py",
        image=NAMES["/image"],
        namespace="uav1",
        mavros_prefix="/uav1/mavros",
        threshold="0.25",
        use_class_names="true",
    )


class TestFlying(unittest.TestCase):
    def test_it_activates_itself_and_detects_with_the_arguments_given(self):
        messages = list(Mission(duration_s=0.1).messages())
        with Peer() as peer:
            detections = peer.listen("/uav1/detections", DETECTIONS)
            states = peer.listen("/uav1/frame_state", FRAME_STATE)
            labels = peer.listen("/uav1/label_info", "vision_msgs/msg/LabelInfo", LATCHED)
            publishers = [
                peer.publisher(NAMES.get(each.topic, f"/uav1{each.topic}"), each.type)
                for each in messages
            ]

            def send():
                for publisher, message in zip(publishers, messages, strict=True):
                    publisher.publish(message.data)

            def knows_altitude():
                return states and read_frame_state(states[-1])[0].altitude_m == 60

            peer.node.create_timer(0.2, send)
            peer.wait_for(lambda: labels and detections and knows_altitude(), "results")

        self.assertEqual(labels[0].threshold, 0.25)
        found = {each.results[0].hypothesis.class_id for each in detections[-1].detections}
        self.assertIn("person", found)

    def test_its_process_is_tuned_for_large_images(self, proc_info):
        environment = environment_of(proc_info, "detector_node")
        self.assertIn("SHM", Path(environment["FASTRTPS_DEFAULT_PROFILES_FILE"]).read_text())
        self.assertEqual(environment["MALLOC_MMAP_THRESHOLD_"], str(256 * 2**20))


@launch_testing.post_shutdown_test()
class TestAfterwards(unittest.TestCase):
    def test_it_ended_cleanly(self, proc_info):
        launch_testing.asserts.assertExitCodes(proc_info)
