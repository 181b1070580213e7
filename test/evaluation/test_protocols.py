"""Small cases, worked out by hand, where VisDrone's and UAVDT's rules differ from COCO's."""

import pytest
from support.scoring import REGION, detected, labelled

from uav_domain_experts.core.errors import SettingError
from uav_domain_experts.evaluation.metrics import score

CLASSES = ("car", "bus", "others")
CAR, BUS, OTHERS = range(3)
A, B, C = (0, 0, 10, 10), (100, 100, 110, 110), (200, 200, 210, 210)
FOUND_A = (*A, CAR, 0.5)

HALF_SAMPLED = 100 * 51 / 101
"""Full precision up to a recall of one half covers 51 of COCO's 101 recalls."""

CASES = {
    # One of two cars is found. The area under the curve is exactly a half.
    "all-point interpolation": (
        [(*A, CAR), (*B, CAR)],
        [FOUND_A],
        {"coco": HALF_SAMPLED, "visdrone": 50, "uavdt": 50},
    ),
    # Two regions cover 30 % of the better box each. Only their union reaches a half. Where the
    # box stays, it is a false alarm ahead of the hit, whose precision is then 1/2.
    "regions are merged": (
        [(*A, CAR), (90, 90, 103, 120, REGION), (107, 90, 120, 120, REGION)],
        [FOUND_A, (*B, CAR, 0.9)],
        {"coco": 50, "visdrone": 100, "uavdt": 50},
    ),
    # The same 30 % twice is still 30 %.
    "overlapping regions count once": (
        [(*A, CAR), (90, 90, 103, 120, REGION), (95, 90, 103, 120, REGION)],
        [FOUND_A, (*B, CAR, 0.9)],
        {"coco": 50, "visdrone": 50, "uavdt": 50},
    ),
    # The missed car is exactly half covered. Only VisDrone deletes labels.
    "a covered label": (
        [(*A, CAR), (*B, CAR), (90, 90, 105, 120, REGION)],
        [FOUND_A],
        {"coco": HALF_SAMPLED, "visdrone": 100, "uavdt": 50},
    ),
    # COCO lets the box inside the region hit its label. UAVDT deletes the box and keeps the label.
    "a hit inside a region": (
        [(*A, CAR), (*B, CAR), (90, 90, 120, 120, REGION)],
        [FOUND_A, (*B, CAR, 0.9)],
        {"coco": 100, "visdrone": 100, "uavdt": 50},
    ),
    # The false alarm is wholly covered but touches the region's edge, so it is not strictly inside.
    "a box on a region's edge": (
        [(*A, CAR), (100, 90, 120, 120, REGION)],
        [FOUND_A, (*B, CAR, 0.9)],
        {"coco": 100, "visdrone": 100, "uavdt": 50},
    ),
    # The car on "others" is a false alarm, so cars score 50. COCO also averages in 0 for "others".
    "others is dropped and excuses nothing": (
        [(*A, CAR), (*B, OTHERS)],
        [FOUND_A, (*B, CAR, 0.9)],
        {"coco": 25, "visdrone": 50},
    ),
    # The hit comes 101st in its class, at a precision of 1/101. COCO keeps 100.
    "no cap of 100": (
        [(*A, CAR)],
        [FOUND_A, *[(*C, CAR, 0.9)] * 100],
        {"coco": 0, "visdrone": 100 / 101, "uavdt": 100 / 101},
    ),
    # 500 better buses push the car out of VisDrone's list, and ahead of it in UAVDT's one class.
    "a cap of 500 over all classes": (
        [(*A, CAR)],
        [FOUND_A, *[(*C, BUS, 0.9)] * 500],
        {"coco": 100, "visdrone": 0, "uavdt": 100 / 501},
    ),
    "one class": ([(*A, BUS)], [FOUND_A], {"coco": 0, "visdrone": 0, "uavdt": 100}),
    # An IoU of 0.72 passes five of the ten thresholds, and 0.68 four. UAVDT asks only for 0.7.
    "just over IoU 0.7": (
        [(*A, CAR)],
        [(0, 0, 10, 7.2, CAR, 0.5)],
        {"coco": 50, "visdrone": 50, "uavdt": 100},
    ),
    "just under IoU 0.7": (
        [(*A, CAR)],
        [(0, 0, 10, 6.8, CAR, 0.5)],
        {"coco": 40, "visdrone": 40, "uavdt": 0},
    ),
}


@pytest.mark.parametrize(("objects", "boxes", "expected"), CASES.values(), ids=CASES)
def test_worked_case(objects, boxes, expected):
    frames = [labelled(*objects)], [detected(*boxes)]
    figures = {name: score(*frames, CLASSES, protocol=name).ap for name in expected}
    assert figures == pytest.approx(expected)


def test_visdrone_weights_a_class_by_the_frames_that_contain_it():
    """Cars, in three frames, score 100. Buses, twice in one frame, score 0."""
    records = [labelled((*A, CAR), id=1), labelled((*A, CAR), id=2)]
    records.append(labelled((*A, CAR), (*B, BUS), (*C, BUS), id=3))
    detections = [detected(FOUND_A)] * 3
    assert score(records, detections, CLASSES, protocol="coco").ap == pytest.approx(50)
    assert score(records, detections, CLASSES, protocol="visdrone").ap == pytest.approx(75)


def test_uavdt_pools_the_frames_of_all_sequences():
    """Three cars of four are found. The mean of the two sequences would be 50."""
    records = [labelled((*A, CAR), id=i, flight="M1" if i else "M2") for i in range(4)]
    detections = [detected(), *[detected(FOUND_A)] * 3]
    assert score(records, detections, CLASSES, protocol="uavdt").ap == pytest.approx(75)


def test_an_unknown_protocol_is_refused():
    with pytest.raises(SettingError, match="coco, visdrone, uavdt"):
        score([], [], CLASSES, protocol="voc")
