from dataclasses import replace

import cv2
import numpy as np
import pytest
from support.datasets import FULL_STATE, field, make, snapshot

from uav_domain_experts.datasets.dedupe import dedupe, duplication_rate, restore
from uav_domain_experts.datasets.hashes import distance, phash
from uav_domain_experts.datasets.store import Dataset, Labels, Record
from uav_domain_experts.messages.codecs import encode_image

GRASS = cv2.GaussianBlur(np.random.default_rng(0).normal(0, 12, (400, 520)), (0, 0), 1.5)
GROUND = field(1, 520, 400) + GRASS


def shot(seed, person=None, shake=0, brighter=0, contrast=60):
    """A noisy JPEG of one field, perhaps with a person of 4 by 6 pixels."""
    image = GROUND[10 + shake : 370 + shake, 10 + shake : 490 + shake] + brighter
    if person:
        image[person[1] : person[1] + 6, person[0] : person[0] + 4] += contrast
    image += np.random.default_rng(seed).normal(0, 2, image.shape)
    return encode_image(image.round().astype(np.uint8))


def person(x, y, class_id=0, **more):
    return Labels.of([[x, y, x + 4, y + 6]], [class_id], **more)


def test_a_hover_is_thinned_and_nothing_is_destroyed(tmp_path):
    hover = [shot(0), shot(1), shot(2, shake=1), shot(3, brighter=9), shot(4, shake=3)]
    dataset = make(tmp_path / "d", [*((Record(), image) for image in hover), Record()])
    before = snapshot(dataset.root)
    assert dedupe(dataset, dry_run=True).set_aside == 4
    assert snapshot(dataset.root) == before
    assert dedupe(dataset).duplicates == {2: 1, 3: 1, 4: 1, 5: 1}
    after = Dataset.open(dataset.root)
    assert [record.id for record in after.records] == [1, 6]
    assert before.items() < snapshot(dataset.root).items()
    assert dedupe(after).set_aside == 0
    assert restore(after) == 4
    assert len(Dataset.open(dataset.root).records) == 6


@pytest.mark.parametrize("contrast", [60, -60, 25])
@pytest.mark.parametrize("labelled", [False, True])
def test_a_different_small_person_in_the_same_field_is_kept(tmp_path, labelled, contrast):
    places = [(50, 60), (300, 200), (476, 354), (0, 0), None]
    frames = [
        (
            Record(labels=(person(*place) if place else Labels.of()) if labelled else None),
            shot(seed, place, contrast=contrast),
        )
        for seed, place in enumerate(places)
    ]
    assert all(distance(phash(frames[0][1].decode()), phash(f[1].decode())) < 5 for f in frames)
    dataset = make(tmp_path / "d", frames)
    report = dedupe(dataset)
    assert (report.set_aside, report.alike_but_kept) == (0, 4)
    assert dedupe(dataset, hash_only=True).set_aside == 4


def test_a_red_jacket_as_bright_as_the_grass_is_seen(tmp_path):
    grass = np.dstack([field(1, 480, 360)] * 3)
    jacket = grass.copy()
    jacket[100:106, 100:104] += np.array([0, -30, 59]).astype(np.uint8)
    assert dedupe(make(tmp_path / "d", [(Record(), grass), (Record(), jacket)])).set_aside == 0


@pytest.mark.parametrize(
    ("changes", "is_duplicate"),
    [
        ({}, True),
        ({"labels": None}, True),
        ({"labels": person(50.5, 60, identities=[1])}, True),
        ({"state": replace(FULL_STATE, altitude_m=30.5, heading_deg=121.0)}, True),
        ({"labels": person(50, 60, 1, identities=[1])}, False),
        ({"labels": person(50, 60, identities=[2])}, False),
        ({"labels": person(90, 60, identities=[1])}, False),
        ({"labels": Labels.of([[50, 60, 54, 66]] * 2, [0, 0], identities=[1, 1])}, False),
        ({"split": "val"}, False),
        ({"state": replace(FULL_STATE, altitude_m=60.0)}, False),
        ({"state": replace(FULL_STATE, pitch_deg=45.0)}, False),
        ({"state": replace(FULL_STATE, heading_deg=300.0)}, False),
        ({"state": replace(FULL_STATE, latitude_deg=47.501)}, False),
        ({"state": replace(FULL_STATE, night=True)}, False),
    ],
)
def test_the_same_pixels_are_kept_for_another_object_view_or_split(tmp_path, changes, is_duplicate):
    first = Record(state=FULL_STATE, labels=person(50, 60, identities=[1]))
    dataset = make(tmp_path / "d", [(first, field()), (replace(first, **changes), field())])
    assert dedupe(dataset).duplicates == ({2: 1} if is_duplicate else {})


def test_checked_objects_vouch_for_a_frame_whose_background_stirred(tmp_path):
    images = shot(0, (50, 60)), shot(1, (50, 60), shake=5)
    for name, labels, count in (("a", person(50, 60), 1), ("b", Labels.of(), 0), ("c", None, 0)):
        dataset = make(tmp_path / name, [(Record(labels=labels), image) for image in images])
        assert dedupe(dataset).set_aside == count


def test_the_checked_one_of_three_is_kept(tmp_path):
    labels = (None, person(5, 5, checked=[False], draft=True), person(5, 5))
    dataset = make(tmp_path / "d", [(Record(labels=each), field()) for each in labels])
    assert dedupe(dataset).duplicates == {1: 3, 2: 3}


def test_the_duplication_rate_is_the_papers():
    """Three individuals, in 3, 1 and 1 of 4 frames: a number holds within a flight."""
    frames = [("a", [1]), ("a", [1, 2]), ("a", [1]), ("b", [1])]
    records = [
        Record(
            flight=flight,
            labels=Labels.of([[0, 0, 1, 1]] * len(ids), [0] * len(ids), identities=ids),
        )
        for flight, ids in frames
    ]
    assert duplication_rate(records) == pytest.approx(100 * (3 / 4 + 1 / 4 + 1 / 4) / 3)
    assert duplication_rate([Record(labels=person(1, 1))]) is None
