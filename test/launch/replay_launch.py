import os
import tempfile
import unittest
from pathlib import Path

import launch_testing
import launch_testing.asserts
from support.launching import launching

from uav_domain_experts.messages.results import read_frame_state
from uav_domain_experts.messages.serialise import FRAME_STATE
from uav_domain_experts.messages.stamps import stamp_ns
from uav_domain_experts.ros.local import Peer
from uav_domain_experts.sources.simulator import Mission

MISSION = Mission(duration_s=16, rate_hz=1)
FOLDER = tempfile.TemporaryDirectory()


def generate_test_description():
    os.environ["HOME"] = FOLDER.name  # The node keeps its sightings there.
    bag = Path(FOLDER.name, "vol d'essai: 1")
    MISSION.write_bag(bag, "ardupilot")
    return launching("replay.launch.py", bag=str(bag), rate="2")


class TestPlaying(unittest.TestCase):
    def test_the_bag_goes_through_the_node_in_its_own_time(self, proc_info):
        last = len(MISSION) - 1
        with Peer() as peer:
            states = peer.listen("/frame_state", FRAME_STATE)
            peer.wait_for(
                lambda: states and stamp_ns(states[-1].header) == MISSION.stamp_ns(last),
                "the last frame",
            )

        proc_info.assertWaitForShutdown("player_node", timeout=60)
        state, _ = read_frame_state(states[-1])
        self.assertAlmostEqual(state.altitude_m, MISSION.state(last).altitude_m, places=2)
        self.assertGreater(len({read_frame_state(each)[1] for each in states}), 1)


@launch_testing.post_shutdown_test()
class TestAfterwards(unittest.TestCase):
    def test_both_ended_cleanly(self, proc_info):
        launch_testing.asserts.assertExitCodes(proc_info)
