from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.scoring import REGION, as_coco, coco_precision, detected, labelled

from uav_domain_experts.core.domains import Axis, Band, Domain, grid
from uav_domain_experts.core.errors import EvaluationError, SettingError
from uav_domain_experts.datasets.store import Labels, Record
from uav_domain_experts.evaluation import boxes
from uav_domain_experts.evaluation.metrics import score

CLASSES = ("person", "car", "bicycle")
BOX = (0, 0, 10, 10)
ALTITUDE = [Axis("altitude", (30, 80))]


def random_frames(seed):
    """Boxes on a coarse grid, so that ties in overlap, score and size are common."""
    rng = np.random.default_rng(seed)
    step = rng.choice([0.37, 8, 16])
    records, detections = [], []
    for image_id in rng.permutation(30)[: rng.integers(1, 9)].tolist():
        count = rng.integers(0, 9)
        corners = rng.integers(0, 4, (count, 2)) * step
        xyxy = np.hstack([corners, corners + rng.choice([0, 16, 32, 40, 96, 120], (count, 2))])
        class_ids = rng.choice([REGION, 0, 0, 0, 1, 1], count)
        area = rng.choice([np.nan, np.nan, 32**2, 500], count)
        labels = Labels.of(xyxy, class_ids, ignore=rng.random(count) < 0.1, areas=area)
        altitude_m, pitch_deg = rng.choice([None, 10, 30, 100]), rng.choice([45, 90])
        record = labelled(id=image_id, altitude_m=altitude_m, pitch_deg=pitch_deg)
        records.append(replace(record, labels=labels))
        guesses = rng.choice([0, 5, 20, 260])
        near = np.vstack([xyxy, BOX])[rng.integers(0, count + 1, guesses)]
        near += np.tile(rng.integers(-1, 2, (guesses, 2)), 2) * step / 2
        scores = rng.integers(1, 12, guesses) / 12
        detections.append(detected(*np.column_stack([near, rng.choice(3, guesses), scores])))
        if rng.random() < 0.5:
            detections[-1].class_ids[:] = 0
    return records, detections


def assert_same(figures, precision):
    for ours, theirs in ((figures.ap, precision), (figures.ap50, precision[0]),
                         (figures.ap70, precision[4])):  # fmt: skip
        expected = None if np.isnan(theirs).all() else pytest.approx(np.nanmean(theirs), abs=1e-6)
        assert ours == expected


@given(st.integers(0, 2**32))
def test_agrees_with_pycocotools_overall_and_by_domain_class_and_size(seed):
    records, detections = random_frames(seed)
    axes = [*ALTITUDE, Axis("pitch", (70,))]
    scores = score(records, detections, CLASSES, axes)
    indexes = as_coco(records, detections, len(CLASSES))
    for ours, domain in zip((scores, *scores.domains), (Domain(), *grid(axes)), strict=True):
        ids = [record.id for record in records if domain.contains(record.state)]
        assert ours.frames == len(ids)
        if not ids:
            assert ours.ap is None
            continue
        theirs = coco_precision(indexes, ids)
        for figures, classes in zip(
            (ours, *ours.classes.values()), (slice(3), 0, 1, 2), strict=True
        ):
            for size, by_size in enumerate((figures, *figures.sizes.values())):
                assert_same(by_size, theirs[:, :, classes, size])


def test_batching_the_pairs_changes_nothing(monkeypatch):
    frames = [random_frames(seed) for seed in range(5)]
    whole = [score(*each, CLASSES) for each in frames]
    monkeypatch.setattr(boxes, "_PAIRS_AT_ONCE", 7)
    assert [score(*each, CLASSES) for each in frames] == whole


@pytest.fixture
def unbalanced():
    """Three low frames are perfect, one high frame is missed, and one has no altitude."""
    heights = (10, 10, 10, 100, None)
    records = [labelled((*BOX, 0), id=i, altitude_m=height) for i, height in enumerate(heights)]
    return records, [detected() if height == 100 else detected((*BOX, 0, 1)) for height in heights]


def test_the_domain_mean_leaves_out_empty_domains_absent_classes_and_unknown_frames(unbalanced):
    scores = score(*unbalanced, CLASSES, ALTITUDE)
    assert [(each.name, each.frames, each.ap50) for each in scores.domains] == [
        ("under30m", 3, pytest.approx(100)),
        ("30-80m", 0, None),
        ("from80m", 1, 0),
    ]
    assert scores.ap50_avg == pytest.approx(50)
    assert scores.worst_domain == "from80m"
    assert scores.ap50 == pytest.approx(100 * 81 / 101)
    assert (scores.unknown.frames, scores.unknown.ap50) == (1, pytest.approx(100))
    assert scores.classes["car"].ap50 is None


def test_domains_take_the_users_weights(unbalanced):
    scores = score(*unbalanced, CLASSES, ALTITUDE, weights={"from80m": 3, "30-80m": 9})
    assert scores.ap50_avg == pytest.approx(25)


@pytest.mark.parametrize(
    "weights",
    [{"high": 1}, {"from80m": -1}, {"from80m": np.nan}, {"under30m": 0, "30-80m": 0, "from80m": 0}],
)
def test_unusable_weights_are_refused(unbalanced, weights):
    with pytest.raises(SettingError):
        score(*unbalanced, CLASSES, ALTITUDE, weights=weights)


def test_without_axes_the_domain_mean_is_the_overall_figure(unbalanced):
    scores = score(*unbalanced, CLASSES)
    assert scores.ap50_avg == scores.ap50
    assert (scores.worst_domain, scores.unknown) == (None, None)


def test_a_coarse_label_counts_only_where_a_band_holds_all_of_it():
    record = replace(labelled((*BOX, 0)), label_domain=Domain(altitude_m=Band(30, 80)))
    assert score([record], [detected()], CLASSES, ALTITUDE).domains[1].frames == 1
    assert score([record], [detected()], CLASSES, [Axis("altitude", (50,))]).unknown.frames == 1


def test_no_frames_give_no_figures():
    scores = score([], [], CLASSES, ALTITUDE)
    assert (scores.frames, scores.ap, scores.ap50_avg, scores.worst_domain) == (0, None, None, None)


@pytest.mark.parametrize(
    ("records", "detections", "message"),
    [
        ([Record(name="bare")], [detected()], "bare has no labels"),
        ([labelled()], [], "detections for 0"),
        ([labelled()], [detected((*BOX, 3, 1))], "class is not one of"),
    ],
)
def test_what_cannot_be_scored_is_refused(records, detections, message):
    with pytest.raises(EvaluationError, match=message):
        score(records, detections, CLASSES)
