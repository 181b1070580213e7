import tempfile
import unittest
from pathlib import Path

import launch_testing
import launch_testing.asserts
from support.launching import environment_of, launching
from support.recording import bag_frames

from uav_domain_experts.datasets.store import Dataset
from uav_domain_experts.ros.local import Peer
from uav_domain_experts.sources.simulator import Mission

NAMES = {"/image": "/boson/image_raw", "/camera_info": "/boson/camera_info"}
SCRATCH = tempfile.TemporaryDirectory()
OUTPUT = Path(SCRATCH.name, "my flights")


def generate_test_description():
    return launching(
        "recorder.launch.py",
        image=NAMES["/image"],
        namespace="uav1",
        mavros_prefix="/uav1/mavros",
        output=str(OUTPUT),
        flight_name="42",
    )


class TestFlying(unittest.TestCase):
    def test_it_records_once_the_drone_is_armed(self):
        messages = list(Mission(duration_s=0.1).messages())
        with Peer() as peer:
            publishers = [
                peer.publisher(NAMES.get(each.topic, f"/uav1{each.topic}"), each.type)
                for each in messages
            ]

            def send():
                for publisher, message in zip(publishers, messages, strict=True):
                    publisher.publish(message.data)

            peer.node.create_timer(0.2, send)
            peer.wait_for(lambda: list(OUTPUT.glob("dataset/images/*/*.jpg")), "a frame")

    def test_its_process_is_tuned_for_large_images(self, proc_info):
        environment = environment_of(proc_info, "recorder_node")
        self.assertIn("SHM", Path(environment["FASTRTPS_DEFAULT_PROFILES_FILE"]).read_text())


@launch_testing.post_shutdown_test()
class TestAfterwards(unittest.TestCase):
    def test_it_ended_cleanly_and_closed_the_flight(self, proc_info):
        launch_testing.asserts.assertExitCodes(proc_info)
        (bag,) = OUTPUT.glob("bags/42-*")
        self.assertTrue((bag / "metadata.yaml").is_file())
        self.assertTrue(bag_frames(bag))
        self.assertEqual(Dataset.open(OUTPUT / "dataset").records[0].state.altitude_m, 60)
