import math

import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment
from support.surveys import PICTURE, Faults, fly, populate

from uav_domain_experts.core.detections import Detections
from uav_domain_experts.core.frame import Frame
from uav_domain_experts.sightings.matching import assign, pairs
from uav_domain_experts.sightings.survey import Survey
from uav_domain_experts.sources.simulator import Mission, Pose

NOISY = Faults(noise=1, missed=0.1)
LATE_AND_SLOW = Faults(noise=1, missed=0.1, lag_s=0.15, gimbal_hz=1)


def pan(pitch_deg):
    """Half a turn at 60 degrees a second, with a sudden start and stop."""
    return lambda s: Pose(0, 0, 80, pitch_deg, float(np.interp(s, (1.25, 4.25), (0, 180))))


def ring_of_people(pitch_deg, count):
    rng, radius_m = np.random.default_rng(0), 80 / math.tan(math.radians(pitch_deg))
    spots = zip(rng.uniform(-0.3, 3.5, count), radius_m + rng.uniform(-12, 12, count), strict=True)
    return populate([("person", m * math.cos(angle), m * math.sin(angle)) for angle, m in spots])


def track(survey, time_s, *centres, class_id=0):
    xyxy = np.reshape([(x - 5, y - 8, x + 5, y + 8) for x, y in centres], (-1, 4))
    count = len(centres)
    found = Detections(
        xyxy.astype(np.float32), np.ones(count, np.float32), np.full(count, class_id)
    )
    return survey.track(Frame(PICTURE, round(1e9 * time_s)), found).ids.tolist()


@pytest.mark.parametrize("faults", [NOISY, LATE_AND_SLOW], ids=["noisy", "late and slow"])
@pytest.mark.parametrize(
    ("pitch_deg", "count", "rate_hz"), [(45, 80, 10), (45, 80, 30), (90, 10, 10)]
)
def test_ids_hold_through_a_fast_pan(pitch_deg, count, rate_hz, faults):
    flight = fly(ring_of_people(pitch_deg, count), pan(pitch_deg), 5, faults, rate_hz=rate_hz)
    assert len(flight.boxes) > 300
    assert flight.id_changes() == 0


def test_a_lone_object_keeps_its_id_by_the_telemetry_alone():
    """It jumps 150 pixels a frame, leaves the picture, and comes back."""

    def route(time_s):
        return Pose(0, 0, 80, 45, float(np.interp(time_s, (0, 0.5, 1), (-6, 24, -6))))

    flight = fly(populate([("person", 80, 0)]), route, 1.1)
    assert [number for number, *_ in flight.boxes] == [0, 1, 2, 3, 7, 8, 9, 10]
    assert {track_id for _, _, track_id, _ in flight.boxes} == {1}


def test_ids_hold_in_the_busy_street_with_its_traffic_and_rows_of_parked_cars():
    mission = Mission()
    flight = fly(mission.world, mission.route, 30, NOISY)
    assert flight.id_changes() < 0.005 * len(flight.boxes)
    objects = len({identity for _, identity, _, _ in flight.boxes})
    assert len(flight.sightings) == pytest.approx(objects, rel=0.06)


def test_with_no_telemetry_two_objects_cross_and_keep_their_ids():
    survey = Survey()
    for step in range(30):
        ids = track(survey, 1 + step / 10, (100 + 9 * step, 200), (370 - 9 * step, 204))
        assert ids == [1, 2]


def test_a_track_outlasts_misses_and_a_change_of_class_but_not_a_long_absence():
    survey = Survey()
    assert track(survey, 1.0, (100, 100)) == [1]
    assert track(survey, 1.5) == []
    assert track(survey, 2.0, (102, 100), (400, 300), class_id=1) == [1, 2]
    assert track(survey, 9.0, (102, 100), class_id=1) == [3]


def test_stamps_that_stand_still_or_step_back_break_nothing():
    survey = Survey()
    for step, time_s in enumerate([5, 5, 4.9, 0, 0, 0.1]):
        assert track(survey, time_s, (100 + step, 100)) == [1]


@pytest.mark.parametrize("seed", range(20))
def test_the_assignment_is_the_cheapest(seed):
    rng = np.random.default_rng(seed)
    costs = rng.uniform(0, 4, rng.integers(1, 12, 2))
    offered = pairs(costs < 2)
    rows, columns = assign(*offered, costs[offered], 1.0)
    gains = np.maximum(1 - costs, 0)
    assert len(set(rows)) == len(set(columns)) == len(rows)
    assert (1 - costs[rows, columns]).sum() == pytest.approx(
        gains[linear_sum_assignment(gains, maximize=True)].sum()
    )
