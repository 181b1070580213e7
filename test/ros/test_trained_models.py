"""Every family's bundle in the real node."""

import pytest
from support.detector_rig import Rig
from support.families import MODELS, exported
from support.training import HIGH, squares

from uav_domain_experts import Detector
from uav_domain_experts.messages.results import read_frame_state


@pytest.mark.parametrize("model", MODELS)
def test_the_node_flies_an_expert_of_every_family(peer, model):
    path, image = exported(model)[2].path, squares(0)[1]
    rig = Rig(peer, path, threshold=0.001, max_age_s=60).start_camera()
    stamp = rig.fly(HIGH)
    found = rig.detect(image, stamp)
    state, expert = read_frame_state(rig.answer(rig.states, stamp))
    wanted = Detector.load(path, threshold=0.001).detect(image, state)
    assert expert == wanted.expert == "from80m"
    scores = [each.results[0].hypothesis.score for each in found.detections]
    assert scores[:5] == pytest.approx(wanted.scores[:5].tolist(), abs=1e-4)
    assert scores
