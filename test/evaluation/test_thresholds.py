import pytest
from support.scoring import REGION, detected, labelled

from uav_domain_experts.core.errors import SettingError
from uav_domain_experts.evaluation.boxes import Found
from uav_domain_experts.evaluation.matching import match
from uav_domain_experts.evaluation.thresholds import Curve, OperatingPoint


def box(place):
    return (20 * place, 0, 20 * place + 10, 10)


@pytest.fixture
def matches():
    """Four people in two frames: a hit, a false alarm, two hits, an excused box, two alarms."""
    records = [labelled(*[(*box(i), 0) for i in range(4)], (*box(9), REGION)), labelled(id=2)]
    ranked = ((0, 0.875), (5, 0.75), (1, 0.5), (2, 0.5), (9, 0.375), (6, 0.25), (7, 0.125))
    found = [detected(*[(*box(i), 0, score) for i, score in ranked]), detected((*box(0), 1, 1))]
    return match(records, Found.of(found), ("person", "car"))


def test_a_threshold_keeps_what_scores_that_much_or_more(matches):
    curve = Curve.of(matches, "person")
    assert curve.at(0.5) == OperatingPoint(0.5, 75, 75, 0.5)
    assert curve.at(0.3) == OperatingPoint(0.3, 75, 75, 0.5)
    assert curve.at(0.9) == OperatingPoint(0.9, 0, None, 0)
    assert Curve.of(matches).at(0.5) == OperatingPoint(0.5, 75, 60, 1)


def test_suggestions(matches):
    curve = Curve.of(matches, "person")
    assert curve.best_f1().threshold == 0.5
    assert curve.for_recall(25).threshold == 0.875
    assert curve.for_recall(50) == OperatingPoint(0.5, 75, 75, 0.5)
    assert curve.for_recall(76) is None
    assert curve.for_false_alarms(0).threshold == 0.875
    assert curve.for_false_alarms(10).threshold == 0.5


def test_a_class_with_no_objects_has_no_recall_and_no_suggestion(matches):
    curve = Curve.of(matches, "car")
    assert curve.at(0.5) == OperatingPoint(0.5, None, 0, 0.5)
    assert [curve.best_f1(), curve.for_recall(1), curve.for_false_alarms(5)] == [None] * 3


def test_an_unknown_class_is_refused(matches):
    with pytest.raises(SettingError, match="person, car"):
        Curve.of(matches, "boat")
