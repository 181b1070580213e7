from dataclasses import replace

import numpy as np
import pytest
from support.scoring import detected, labelled

from uav_domain_experts.core.domains import Axis
from uav_domain_experts.evaluation import bootstrap
from uav_domain_experts.evaluation.bootstrap import Bootstrap, resampling_units
from uav_domain_experts.evaluation.boxes import Found
from uav_domain_experts.evaluation.matching import match
from uav_domain_experts.evaluation.metrics import score
from uav_domain_experts.evaluation.slices import Slices

CLASSES = ("person", "car")
AXES = [Axis("altitude", (80, 200))]
PEOPLE = [(20 * i, 0, 20 * i + 10, 10, 0) for i in range(3)]


def flights(count, frames_each):
    """Every fourth flight is high, and has a car."""
    return [
        labelled(
            *PEOPLE,
            *[(0, 50, 40, 70, 1)] * (flight % 4 == 0),
            id=flight * frames_each + frame,
            flight=str(flight),
            altitude_m=50 if flight % 4 else 100,
        )
        for flight in range(count)
        for frame in range(frames_each)
    ]


def guesses(records, recall, seed):
    rng = np.random.default_rng(seed)
    return [
        detected(
            *[
                (*(box + rng.normal(0, 0.7, 4)), class_id, rng.uniform(0.3, 1))
                for box, class_id in zip(record.labels.xyxy, record.labels.class_ids, strict=True)
                if rng.random() < recall
            ],
            (500, 500, 510, 510, rng.integers(2), rng.uniform(0, 0.8)),
        )
        for record in records
    ]


def compare(records, old, new, protocol="coco", resamples=200):
    first, second = (match(records, Found.of(each), CLASSES, protocol) for each in (old, new))
    return Bootstrap(first, Slices.of(records, AXES), resamples).compare(second)


@pytest.mark.parametrize("protocol", ["coco", "visdrone", "uavdt"])
def test_the_interval_is_that_of_rescoring_the_drawn_flights(protocol):
    records = flights(12, 2)
    models = guesses(records, 0.6, 1), guesses(records, 0.8, 2)

    def gains(places):
        drawn = [replace(records[place], id=number) for number, place in enumerate(places)]
        old, new = (
            score(drawn, [each[place] for place in places], CLASSES, AXES, protocol=protocol)
            for each in models
        )
        return new.ap - old.ap, new.ap50 - old.ap50, new.ap50_avg - old.ap50_avg

    draws = np.random.default_rng(0).multinomial(12, np.full(12, 1 / 12), 20)
    slow = [gains(np.repeat(np.arange(24), counts.repeat(2))) for counts in draws]
    expected = np.vstack([gains(range(24)), np.percentile(slow, [2.5, 97.5], axis=0)]).T
    found = compare(records, *models, protocol, resamples=20)
    ours = (found.overall.ap, found.overall.ap50, found.domain_mean.ap50)
    assert np.array([(d.value, d.low, d.high) for d in ours]) == pytest.approx(expected, abs=1e-6)


def test_coarse_curves_give_nearly_the_same_interval(monkeypatch):
    records = flights(20, 60)
    models = guesses(records, 0.7, 1), guesses(records, 0.75, 2)
    coarse = compare(records, *models, resamples=50).overall.ap
    monkeypatch.setattr(bootstrap, "_MOST_STEPS", 10**6)
    exact = compare(records, *models, resamples=50).overall.ap
    assert coarse != exact
    assert coarse.value == pytest.approx(exact.value)
    margin = 0.05 * (exact.high - exact.low)
    assert (coarse.low, coarse.high) == pytest.approx((exact.low, exact.high), abs=margin)


def test_verdicts():
    records = flights(16, 5)
    weak, strong = guesses(records, 0.5, 1), guesses(records, 0.9, 2)
    gain = compare(records, weak, strong)
    assert gain.resampled == "16 flights"
    verdicts = [each.ap50.verdict for each in gain.domains]
    assert verdicts == ["better", "few data", "few data"]
    assert (gain.domains[1].ap50.value > 0, gain.domains[2].ap50.value) == (True, None)
    assert compare(records, strong, weak).overall.ap50.verdict == "worse"
    assert compare(records, weak, weak).overall.ap50.verdict == "unclear"


def test_equal_models_are_seldom_told_apart():
    records = flights(20, 2)
    pairs = ((guesses(records, 0.7, 2 * i), guesses(records, 0.7, 2 * i + 1)) for i in range(30))
    verdicts = [compare(records, *pair).overall.ap50.verdict for pair in pairs]
    assert verdicts.count("unclear") >= 25


def test_repeating_a_flights_frames_adds_no_confidence():
    once = flights(12, 1)
    models = guesses(once, 0.6, 1), guesses(once, 0.8, 2)
    repeated = [replace(record, id=i) for i, record in enumerate(once * 10)]
    few = compare(once, *models).overall.ap50
    many = compare(repeated, *(each * 10 for each in models)).overall.ap50
    assert (many.low, many.high) == pytest.approx((few.low, few.high))


def test_one_flight_is_cut_into_runs_in_order_of_time():
    records = [labelled(id=i, stamp_ns=1000 - i) for i in range(60)]
    units, description = resampling_units(records)
    assert description == "20 runs of up to 3 frames"
    assert units.tolist() == [19 - i // 3 for i in range(60)]
