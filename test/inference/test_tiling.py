"""The slicer, with a stand-in for a model that boxes each patch of one level."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from uav_domain_experts import Detections
from uav_domain_experts.inference.tiling import MAX_TILED_DETECTIONS, Grid, detect_in_tiles

SIZE, TILE = (400, 300), (160, 128)
GRID = Grid.over(SIZE, TILE)  # Columns from 0, 136 and 240; rows from 0, 104 and 172.
NOTHING = Detections.empty()


def boxes(xyxy, scores, class_ids=None):
    classes = np.zeros(len(scores), np.int64) if class_ids is None else np.array(class_ids)
    return Detections(np.float32(xyxy).reshape(-1, 4), np.float32(scores), classes)


def scene(*objects):
    image = np.zeros(SIZE[::-1], np.uint8)
    for level, (left, top, right, bottom) in enumerate(objects, 1):
        image[top:bottom, left:right] = level
    return image


def look(tile, threshold):
    """Pieces score differently, so that any of them may be the best."""
    found = []
    for level in np.unique(tile[tile > 0]):
        rows, columns = np.nonzero(tile == level)
        found.append((columns.min(), rows.min(), columns.max() + 1, rows.max() + 1))
    return boxes(found, [0.55 + sum(box) * 7 % 40 / 100 for box in found])


def answering(*answers):
    """A model that gives the tiles these answers in turn, and then nothing."""
    remaining = iter(answers)

    def answer(_tile, threshold):
        found = next(remaining, NOTHING)
        return found.select(found.scores >= threshold)

    return answer


def detect(image, model=look, overview=NOTHING, threshold=0.5):
    return detect_in_tiles(image, GRID, model, answering(overview), threshold, sure=0.5)


@st.composite
def objects(draw):
    left, top = draw(st.integers(0, 396)), draw(st.integers(0, 296))
    return [left, top, draw(st.integers(left + 4, 400)), draw(st.integers(top + 4, 300))]


@given(st.integers(1, 5000), st.integers(1, 5000))
def test_tiles_of_one_size_cover_any_image_and_overlap(width, height):
    grid = Grid.over((width, height), (640, 512))
    for spans, length, side in ((grid.columns, width, 640), (grid.rows, height, 512)):
        starts, ends = np.array(spans).T
        assert (starts[0], ends[-1]) == (0, length)
        assert set(ends - starts) == {min(side, length)}
        assert (ends[:-1] - starts[1:] >= 96).all()


@given(objects())
def test_an_object_of_any_size_and_place_appears_once_and_whole(box):
    assert detect(scene(box)).xyxy.tolist() == [box]


@pytest.mark.parametrize("shift", range(0, 40, 5))
@pytest.mark.parametrize("side", [6, 30])
def test_neighbours_that_touch_stay_apart_on_every_seam(side, shift):
    crowd = [
        [x, y, x + side, y + side]
        for x in range(100 + shift, 100 + shift + 5 * side, side)
        for y in range(80 + shift, 80 + shift + 3 * side, side)
    ]
    assert sorted(detect(scene(*crowd)).xyxy.tolist()) == crowd


def test_a_slanting_object_is_joined():
    image = scene()
    for step in range(110):
        image[10 + step // 2 : 22 + step // 2, 90 + step] = 1
    assert detect(image).xyxy.tolist() == [[90, 10, 200, 76]]


def test_a_sliver_at_a_tiles_edge_is_left_to_the_tile_that_sees_it_whole():
    assert len(detect(scene(), answering(boxes([153, 20, 160, 30], [0.9])))) == 0


def test_tiles_that_disagree_on_the_class_give_one_box():
    model = answering(boxes([140, 20, 156, 40], [0.7], [0]), boxes([4, 20, 20, 40], [0.8], [1]))
    assert detect(scene(), model).class_ids.tolist() == [1]


@pytest.mark.parametrize(("score", "right"), [(0.45, 200), (0.3, 160)])
@pytest.mark.parametrize("threshold", [0.01, 0.5])
def test_a_weak_piece_completes_a_box_whatever_the_threshold(score, right, threshold):
    model = answering(boxes([100, 20, 160, 40], [0.8]), boxes([0, 20, 64, 40], [score]))
    assert detect(scene(), model, threshold=threshold).xyxy.tolist() == [[100, 20, right, 40]]


def test_the_overview_supplies_what_is_too_large_for_tiles_and_replaces_its_pieces():
    piece, inside = [100, 20, 160, 60], [60, 70, 70, 80]
    whole, too_small_to_trust = [50, 10, 350, 250], [10, 270, 30, 290]
    overview = boxes([whole, too_small_to_trust], [0.85, 0.6])
    found = detect(scene(), answering(boxes([piece, inside], [0.8, 0.75])), overview)
    assert found.xyxy.tolist() == [whole, inside]


def test_an_overview_that_is_surer_than_the_tiles_is_kept_whole_and_so_are_they():
    from_tile, from_overview = [60, 70, 70, 80], [10, 270, 30, 290]
    found = detect(scene(), answering(boxes(from_tile, [0.6])), boxes(from_overview, [0.9]))
    assert found.xyxy.tolist() == [from_overview, from_tile]


@pytest.mark.parametrize("score", [0.5, 0.99])
def test_what_tiles_and_overview_both_find_appears_once(score):
    assert len(detect(scene([50, 10, 350, 250]), overview=boxes([52, 8, 347, 251], [score]))) == 1


def test_a_crowd_is_capped_and_says_so():
    count = MAX_TILED_DETECTIONS + 1
    found = detect(scene(), answering(boxes([[1, 1, 2, 2]] * count, np.linspace(0.6, 0.9, count))))
    assert (len(found), found.capped) == (MAX_TILED_DETECTIONS, True)
    assert found.scores[0] == pytest.approx(0.9)
