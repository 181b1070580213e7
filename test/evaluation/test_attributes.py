"""Curves against each object's own pose, the least size, and the table of sets."""

from dataclasses import replace

import numpy as np
import pytest
from support.labelled_blobs import posed_sets
from support.scoring import REGION, detected, labelled

from uav_domain_experts.core.errors import SettingError
from uav_domain_experts.evaluation.attributes import CurveChoice, attribute_curves
from uav_domain_experts.evaluation.boxes import Found
from uav_domain_experts.evaluation.matching import match
from uav_domain_experts.evaluation.metrics import score, score_slice

HALF = 100 * 51 / 101
A, B, C, NOWHERE = ((left, 0, left + 20, 20, 0) for left in (0, 100, 200, 500))


def posed(*objects, id=1, **attributes):
    record = labelled(*objects, id=id)
    return replace(record, labels=replace(record.labels, attributes=attributes))


def curves(records, found, names=(), held=(), protocol="coco"):
    matches = match(records, Found.of(found), ["face"], protocol)
    return {
        curve.name: {step.mean: (step.objects, step.ap50) for step in curve.steps}
        for curve in attribute_curves(matches, CurveChoice.parse(names, held))
    }


def test_objects_of_one_frame_are_scored_apart_and_share_its_false_alarms():
    records = [
        posed(A, B, C, pitch_deg=(0, -60, None)),
        posed(A, id=2, pitch_deg=(-60,)),
        posed(A, id=3, pitch_deg=(30,)),
    ]
    first = detected((*C, 0.95), (*A, 0.9), (*NOWHERE, 0.8), (*B, 0.7))
    found = [first, detected(), detected((*A, 0.1))]
    # At -60, one of two is found, after one false alarm. The hits on A and C count for nothing.
    wanted = {-60: (2, pytest.approx(HALF / 2)), 0: (1, 100), 30: (1, 100)}
    assert curves(records, found) == {"pitch_deg": wanted}


@pytest.mark.parametrize("protocol", ["coco", "visdrone", "uavdt"])
def test_values_stay_with_their_objects_when_a_protocol_drops_labels(protocol):
    records = [posed((800, 800, 900, 900, REGION), A, B, yaw_deg=(None, "15", -90))]
    found = curves(records, [detected((*A, 0.9))], protocol=protocol)
    assert found == {"yaw_deg": {-90: (1, 0), 15: (1, 100)}}


def test_with_one_face_a_frame_a_step_is_the_score_of_those_frames():
    random = np.random.default_rng(0)
    pitches = random.choice([-30, 0, 30], 60).tolist()
    records = [posed(A, id=id, pitch_deg=(pitch,)) for id, pitch in enumerate(pitches)]
    found = [
        detected(*[(*random.normal(A[:4], 3), 0, random.random()) for _ in range(2)])
        for _ in records
    ]
    (curve,) = attribute_curves(match(records, Found.of(found), ["face"]), CurveChoice())
    for step, pitch in zip(curve.steps, (-30, 0, 30), strict=True):
        rows = [row for row, own in enumerate(pitches) if own == pitch]
        alone = score([records[row] for row in rows], [found[row] for row in rows], ["face"])
        assert (step.ap, step.ap50, step.ap70) == pytest.approx((alone.ap, alone.ap50, alone.ap70))
        assert 0 < step.ap < step.ap50 < 100


def test_angles_fall_in_bands_round_each_15_degrees_unless_edges_are_given():
    records, found = [posed(A, B, C, yaw_deg=(-7, 7, 8))], [detected((*C, 0.9))]
    assert curves(records, found) == {"yaw_deg": {0: (2, 0), 8: (1, 100)}}
    assert curves(records, found, ["yaw=7"]) == {
        "yaw_deg": {-7: (1, 0), 7.5: (2, pytest.approx(HALF))}
    }


def test_holding_the_yaw_leaves_turned_faces_out_of_the_pitch_curve_only():
    records = [posed(A, B, C, pitch_deg=(0, 0, -30), yaw_deg=(0, 60, 0))]
    found = curves(records, [detected((*A, 0.9))], held=["yaw=-5,5"])
    assert found["pitch_deg"] == {-30: (1, 0), 0: (1, 100)}
    assert found["yaw_deg"] == {0: (2, pytest.approx(HALF)), 60: (1, 0)}


def test_a_hold_that_keeps_nothing_and_a_curve_of_text_are_refused():
    records = [posed(A, B, yaw_deg=(-0.4, 31), who=("Ann", "Bo"))]
    CurveChoice.parse([], ["yaw=-5,5"]).check_known(records)
    with pytest.raises(SettingError, match=r"hold a range.* from -0\.4 to 31"):
        CurveChoice.parse([], ["yaw=0"]).check_known(records)
    with pytest.raises(SettingError, match=r"they have yaw_deg$"):
        CurveChoice.parse(["who"], []).check_known(records)


def test_under_the_least_size_nothing_is_missed_and_nothing_is_a_false_alarm():
    records = [labelled(A, (100, 0, 114, 40, 0), (200, 0, 214, 14, 0), (300, 0, 315, 15, 0))]
    small_alarm, on_a_small_label = (500, 0, 510, 30, 0, 0.9), (200, 0, 216, 16, 0, 0.8)
    found = detected(small_alarm, on_a_small_label, (*A, 0.7), (300, 0, 314, 14, 0, 0.6))

    def scored(least):
        matches = match(records, Found.of([found]), ["face"], min_size_px=least)
        scores = score_slice(matches, "", matches.every_frame())
        return scores.objects, scores.ap50

    assert scored(15) == (2, pytest.approx(100))
    assert scored(0) == (4, pytest.approx(75 * 76 / 101))


def test_every_model_is_scored_on_every_set(command, tmp_path):
    sets, models = posed_sets(tmp_path)
    first = command("evaluate", *sets, *models, "--json").json
    table = {
        (each["dataset"], run["model"]): run["ap50"]
        for each in (first, *first["other_sets"])
        for run in (each, *each["others"])
    }
    assert table == pytest.approx(
        {
            ("posed", "keen"): HALF,
            ("posed", "blind"): 0,
            ("plain", "keen"): 100,
            ("plain", "blind"): 0,
        }
    )
    assert [step["ap50"] for step in first["attributes"][0]["steps"]] == [0, 100]
    gated = command("evaluate", *sets, *models, "--max-drop", "60")
    assert (gated.code, "blind on plain: AP50 fell" in gated.err) == (3, True)
    assert "keen 50.5 (50.5) 100.0 (100.0)" in " ".join(gated.out.split())


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        (["--attribute", "blur"], "no object has a number called 'blur'"),
        (["--attribute", "pitch=9,1"], "rising numbers"),
        (["--hold", "yaw"], "at one value or in a range"),
        (["--min-size", "17"], "no labelled object of 17 pixels"),
        (["--min-size", "nan"], "least size"),
    ],
)
def test_an_analysis_that_cannot_be_made_says_why(
    command, dataset, blob_bundle, options, complaint
):
    finished = command("evaluate", dataset, "--model", blob_bundle, *options)
    assert (finished.code, complaint in finished.err) == (1, True)
