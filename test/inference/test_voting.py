"""Boxes that are averaged with their neighbours."""

import numpy as np
import pytest

from uav_domain_experts.core.detections import Detections
from uav_domain_experts.core.tensors import DenseDecoder
from uav_domain_experts.inference.decode import decode
from uav_domain_experts.inference.preprocess import Placement
from uav_domain_experts.inference.voting import voted

VOTING = DenseDecoder(stride=8, voting=True)
WHOLE = Placement((96, 64), (96, 64), 1.0, (96, 64))


def boxes(*rows):
    table = np.array(rows, np.float32)
    return Detections(table[:, :4], table[:, 4], table[:, 5].astype(np.int64))


def random_map(seed):
    random = np.random.default_rng(seed)
    tensor = random.normal(0, 2, (1, 6, 8, 12)).astype(np.float32)
    tensor[0, 2:] += np.array([-30, -30, 30, 30], np.float32)[:, None, None]
    return {"predictions": tensor}


def test_only_sure_overlapping_boxes_of_the_class_have_a_say():
    found = boxes(
        (10, 10, 30, 30, 0.8, 0),
        (8, 10, 30, 35, 0.4, 0),
        (11, 11, 31, 31, 0.3, 0),
        (11, 11, 31, 31, 0.7, 1),
        (11, 25, 31, 45, 0.7, 0),
        (50, 50, 50, 50, 0.9, 0),
    )
    result = voted(found.select(np.array([0, 5])), found)
    assert result == pytest.approx(np.array([[9.6, 10, 30, 31], [50, 50, 50, 50]]))


@pytest.mark.parametrize("seed", range(5))
def test_the_threshold_removes_boxes_and_moves_none(seed):
    low, high = (decode(random_map(seed), VOTING, 2, each, WHOLE) for each in (0.01, 0.9))
    plain = decode(random_map(seed), DenseDecoder(stride=8), 2, 0.9, WHOLE)
    assert 0 < len(high) < len(low)
    assert high.xyxy == pytest.approx(low.xyxy[low.scores >= 0.9], abs=1e-4)
    assert high.scores.tolist() == plain.scores.tolist()
    assert not np.allclose(high.xyxy, plain.xyxy)


def test_nothing_found_is_ordinary():
    assert not len(decode(random_map(0), VOTING, 2, 1.0, WHOLE))
