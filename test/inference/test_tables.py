import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError
from support.blob_model import write_blob_bundle
from support.exports import floats

from uav_domain_experts.core.errors import ModelError
from uav_domain_experts.core.tensors import AnchorsDecoder, BoxesDecoder, Columns, QueriesDecoder
from uav_domain_experts.inference.decode import MAX_DETECTIONS, decode
from uav_domain_experts.inference.manifest import ImageInput
from uav_domain_experts.inference.preprocess import Placement

WHOLE = Placement.of((100, 200), ImageInput(width=200, height=100, channels="rgb"))
NEAR, ALMOST, FAR = [10, 10, 30, 30], [11, 10, 31, 30], [100, 50, 120, 70]


def read(decoder, class_count=2, threshold=0.5, **outputs):
    arrays = {name: floats(values) for name, values in outputs.items()}
    found = decode(arrays, decoder, class_count, threshold, WHOLE)
    scores = [round(float(score), 3) for score in found.scores]
    return list(zip(found.xyxy.round(3).tolist(), scores, found.class_ids.tolist(), strict=True))


@pytest.mark.parametrize("batched", [False, True])
def test_finished_boxes_are_sorted_and_not_suppressed(batched):
    outputs = {"boxes": [NEAR, ALMOST, FAR], "scores": [0.6, 0.9, 0.4], "classes": [1, 1, 0]}
    outputs = {name: [rows] if batched else rows for name, rows in outputs.items()}
    assert read(BoxesDecoder(), **outputs) == [(ALMOST, 0.9, 1), (NEAR, 0.6, 1)]


@pytest.mark.parametrize("count", [0, 1, 4, 6])
def test_any_number_of_packed_rows(count):
    parts = {"boxes": 0, "scores": 4, "classes": 5}
    decoder = BoxesDecoder(**{k: Columns(tensor="rows", first=v) for k, v in parts.items()})
    rows = np.tile([*NEAR, 0.7, 1], (1, count, 1))
    assert read(decoder, rows=rows) == [(NEAR, 0.7, 1)] * count


def test_spare_rows_do_not_pass_a_threshold_of_zero():
    outputs = {"boxes": [NEAR, FAR], "scores": [0.1, 0], "classes": [0, -1]}
    assert read(BoxesDecoder(), threshold=0, **outputs) == [(NEAR, 0.1, 0)]


def test_skipped_classes_are_dropped_and_the_rest_close_ranks():
    outputs = {"boxes": [NEAR] * 4, "scores": [0.9, 0.8, 0.7, 0.6], "classes": [0, 1, 2, 3]}
    found = read(BoxesDecoder(skipped_classes=(2, 0)), **outputs)
    assert found == [(NEAR, 0.8, 0), (NEAR, 0.6, 1)]


def test_a_skipped_best_class_does_not_promote_the_second():
    decoder = AnchorsDecoder(skipped_classes=(0,))
    assert read(decoder, class_count=1, boxes=[NEAR], scores=[[0.9, 0.6]]) == []


@pytest.mark.parametrize("skipped", [(3,), (0, 0)])
def test_a_manifest_cannot_skip_classes_that_are_not_there(tmp_path, skipped):
    with pytest.raises((ModelError, ValidationError), match="skipped_classes"):
        write_blob_bundle(tmp_path / "b", decoder=BoxesDecoder(skipped_classes=skipped))


@pytest.mark.parametrize(("threshold", "capped"), [(0.5, True), (0.7, False)])
def test_a_full_table_is_marked_capped(threshold, capped):
    outputs = {"boxes": [NEAR, FAR], "scores": [0.9, 0.6], "classes": [0, 0]}
    arrays = {name: floats(values) for name, values in outputs.items()}
    assert decode(arrays, BoxesDecoder(max_rows=2), 1, threshold, WHOLE).capped is capped


def test_the_best_of_too_many_are_kept():
    scores = np.random.default_rng(0).uniform(0.5, 1, (5000, 1)).astype(np.float32)
    arrays = {"boxes": floats([NEAR] * 5000), "scores": scores}
    found = decode(arrays, QueriesDecoder(), 1, 0.5, WHOLE)
    assert found.capped
    assert found.scores.tolist() == sorted(scores[:, 0], reverse=True)[:MAX_DETECTIONS]


def test_softmax_queries_leave_out_the_last_column():
    decoder = QueriesDecoder(activation="softmax", box_format="cxcywh", box_unit="fractions")
    logits = np.log([[0.1, 0.3, 0.6], [0.05, 0.05, 0.9]]) + 500
    found = read(decoder, threshold=0.2, boxes=[[[0.1, 0.2, 0.1, 0.2]] * 2], scores=[logits])
    assert found == [(NEAR, 0.3, 1)]


@pytest.mark.parametrize(("multi_label", "classes"), [(False, [1]), (True, [1, 0])])
def test_a_row_gives_one_class_or_each(multi_label, classes):
    decoder = QueriesDecoder(activation="sigmoid", multi_label=multi_label)
    found = read(decoder, boxes=[NEAR, FAR], scores=[[1, 2], [-1000, -1]])
    assert [each[2] for each in found] == classes
    assert found[0][1] == 0.881


def test_anchors_are_suppressed_within_each_class():
    boxes, scores = [NEAR, ALMOST, ALMOST], [[0.9, 0], [0.8, 0], [0, 0.7]]
    wanted = [(NEAR, 0.9, 0), (ALMOST, 0.7, 1)]
    assert read(AnchorsDecoder(), boxes=[boxes], scores=[scores]) == wanted
    turned = {"boxes": [np.transpose(boxes)], "scores": [np.transpose(scores)]}
    assert read(AnchorsDecoder(transposed=True), **turned) == wanted
    assert len(read(AnchorsDecoder(nms_iou=0.95), boxes=boxes, scores=scores)) == 3


def test_a_box_that_is_inside_out_suppresses_nothing():
    found = read(AnchorsDecoder(), boxes=[[190, 0, 140, 90], NEAR], scores=[[0.9, 0], [0.8, 0]])
    assert found == [(NEAR, 0.8, 0)]


def test_objectness_multiplies_the_scores():
    decoder = AnchorsDecoder(objectness=Columns(tensor="sure"))
    found = read(decoder, boxes=[NEAR, FAR], scores=[[0.9, 0], [0, 0.9]], sure=[0.5, 0.8])
    assert found == [(FAR, 0.72, 1)]


@pytest.mark.parametrize(
    ("decoder", "changes", "message"),
    [
        (BoxesDecoder(), {"scores": [np.nan]}, "not finite"),
        (BoxesDecoder(), {"boxes": [[0, 0, np.inf, 1]]}, "not finite"),
        (BoxesDecoder(), {"classes": [2]}, "class number 2"),
        (BoxesDecoder(), {"classes": [0.5]}, "class number 0.5"),
        (BoxesDecoder(), {"scores": [0.9, 0.9]}, r"expected 1 rows.*\(2,\)"),
        (AnchorsDecoder(), {"scores": [[0, np.nan]]}, "not finite"),
        (AnchorsDecoder(), {"scores": [[0.9]]}, "at least 2 columns"),
        (QueriesDecoder(activation="softmax"), {"scores": [[0, 0, np.nan]]}, "not finite"),
    ],
)
def test_a_broken_output_is_never_taken_for_an_empty_frame(decoder, changes, message):
    with pytest.raises(ModelError, match=message):
        read(decoder, **{"boxes": [NEAR], "scores": [0.9], "classes": [0]} | changes)


@given(st.integers(0, 999), st.floats(0.01, 0.99))
def test_queries_agree_with_a_plain_reading(seed, threshold):
    logits = np.random.default_rng(seed).normal(0, 2, (20, 3)).astype(np.float32)
    decoder = QueriesDecoder(activation="sigmoid", multi_label=True)
    found = read(decoder, 3, threshold, boxes=[NEAR] * 20, scores=logits)
    assert len(found) == (1 / (1 + np.exp(-logits)) >= threshold).sum()
