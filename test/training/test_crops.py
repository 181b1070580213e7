"""Labels follow the pixels, and telemetry stays true, under every augmentation."""

from dataclasses import replace

import numpy as np
import pytest
from support.training import (
    CPU,
    HIGH,
    LOW,
    examples_of,
    flight,
    reader_of,
    tiny_recipe,
    torch,
    write_frames,
)

from uav_domain_experts.core.camera import Camera
from uav_domain_experts.core.domains import EVERYWHERE, Axis, Band, Domain
from uav_domain_experts.core.flight import FlightState
from uav_domain_experts.core.tensors import UNKNOWN
from uav_domain_experts.datasets.store import ALL_CLASSES, Labels, Record
from uav_domain_experts.inference.manifest import TrainingCamera
from uav_domain_experts.training.augment import render
from uav_domain_experts.training.bands import oversampled
from uav_domain_experts.training.pool import FramePool
from uav_domain_experts.training.telemetry import seen_values

ZOOMING = {"zoom": [0.55, 1.8], "tone": 0}
TRUTHFUL = {"missing_telemetry_share": 0, "wrong_telemetry_share": 0}
UNDER_80, FROM_80 = Domain(Band(high=80)), Domain(Band(low=80))


def pool_of(folder, frames, size=(64, 64), weigh=list, memory_mb=64, **augmentation):
    reader = reader_of(write_frames(folder / "data", frames), size)
    recipe = tiny_recipe(folder, augmentation=augmentation, data={"memory_mb": memory_mb})
    examples = weigh(examples_of(reader))
    use = seen_values(examples, recipe.augmentation.zoom, "flight")
    return FramePool(reader, examples, use, recipe, CPU)


def pictures(pool, crops):
    return render(pool.frames, crops, 0, torch.zeros(1))[:, 0].numpy()


def slab(state, scale=1, class_id=0):
    """A white box, wider than tall, on black."""
    image = np.zeros((96 * scale, 128 * scale), np.uint8)
    image[30 * scale : 46 * scale, 70 * scale : 98 * scale] = 255
    labels = Labels.of([np.array([70, 30, 98, 46]) * scale], [class_id])
    return Record(state=state, labels=labels), image


@pytest.mark.parametrize("scale", [1, 3])
@pytest.mark.parametrize("pitch_deg", [45, 90])
def test_boxes_follow_the_pixels(tmp_path, pitch_deg, scale):
    frames = [slab(FlightState(60, pitch_deg), scale)]
    pool = pool_of(tmp_path, frames, (128, 128), **ZOOMING)
    crops = pool.crops(0, 200, EVERYWHERE)
    whole = cut = 0
    for row, image in enumerate(pictures(pool, crops)):
        rows, columns = np.nonzero(image > 127)
        if len(rows) > 12:
            seen = [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]
            assert crops.xyxy[row, 0].tolist() == pytest.approx(seen, abs=0.8)
            assert crops.is_object[row, 0] != crops.is_ignored[row, 0]
            whole += int(crops.is_object[row, 0])
            cut += int(crops.is_ignored[row, 0])
        elif not len(rows):
            assert not crops.is_object[row, 0]
    assert whole > 100
    assert cut > 0, "a box that is mostly cut off is neither taught nor called background"


def test_in_spliced_crops_the_boxes_cover_the_object_and_nothing_else(tmp_path):
    pool = pool_of(tmp_path, [slab(FlightState(60, 90))], (128, 128), spliced_share=0.8, **ZOOMING)
    crops = pool.crops(0, 200, EVERYWHERE)
    labelled = crops.is_object | crops.is_ignored
    for image, boxes, real in zip(pictures(pool, crops), crops.xyxy, labelled, strict=True):
        covered = np.zeros_like(image, bool)
        for left, top, right, bottom in boxes[real].round().long().tolist():
            covered[top:bottom, left:right] = True
        assert (covered != (image > 127)).sum() < 60
    assert crops.is_object.all(dim=1).sum() > 5, "some show the object on both sides of the line"


def two_slabs(tmp_path, **augmentation):
    """Crops of two frames, which differ in the class of their object."""
    frames = [slab(FlightState(60, 90), class_id=class_id) for class_id in (0, 1)]
    pool = pool_of(tmp_path, frames, (128, 96), zoom=[1, 1], tone=0, **augmentation)
    crops = pool.crops(0, 200, EVERYWHERE)
    images, targets = pool.rendered(crops, torch.zeros(1))
    return crops, pictures(pool, crops), images[:, 0].numpy(), targets


@pytest.mark.parametrize("share", ["pasted_share", "mixed_share"])
def test_a_partners_objects_come_with_their_labels(tmp_path, share):
    crops, _, images, targets = two_slabs(tmp_path, **{share: 0.5})
    labelled, gained = targets.is_object | targets.is_ignored, 0
    for row, image in enumerate(images):
        covered = np.zeros_like(image, bool)
        for left, top, right, bottom in targets.xyxy[row, labelled[row]].round().long().tolist():
            covered[max(top - 1, 0) : bottom + 1, max(left - 1, 0) : right + 1] = True
        assert image[~covered].max() < 127, "nothing as bright as an object goes unlabelled"
        if targets.is_object[row, 1]:
            left, top, right, bottom = targets.xyxy[row, 1].round().long().tolist()
            assert image[top:bottom, left:right].mean() > np.median(image) + 40
            assert targets.class_ids[row, 1] != crops.class_ids[row, 0]
            gained += 1
    assert 20 < gained < 120


def test_fading_changes_the_contrast_of_objects_and_leaves_the_ground(tmp_path):
    crops, before, after, targets = two_slabs(tmp_path, faded_share=0.5)
    assert torch.equal(targets.xyxy, crops.xyxy)
    assert np.abs(after - before)[before == 0].max() < 1
    peaks = after[crops.is_object[:, 0]].max(axis=(1, 2))
    assert 85 < peaks.min() < 130
    assert 0.25 < (peaks < 250).mean() < 0.55


def test_zoom_changes_the_altitude_as_it_changes_the_scale(tmp_path):
    pool = pool_of(tmp_path, [slab(FlightState(60, 45, True))], (128, 96), **ZOOMING, **TRUTHFUL)
    crops = pool.crops(0, 200, EVERYWHERE)
    inside = ((crops.xyxy[:, 0] > 0) & (crops.xyxy[:, 0] < 64)).all(dim=1).numpy()
    sides = np.sqrt(pictures(pool, crops).sum(axis=(1, 2)) / 255 / (28 * 16))[inside]
    altitude_m, pitch_deg, night = crops.true_flight[inside].T.numpy()
    assert sides.min() < 0.7 < 1.4 < sides.max()
    assert altitude_m * sides == pytest.approx(60, rel=0.02)
    assert (set(pitch_deg), set(night)) == ({45}, {1})
    assert (crops.flight[:, 0] / crops.true_flight[:, 0]).log().std() == pytest.approx(
        0.06, abs=0.02
    )


@pytest.mark.parametrize(("pitch_deg", "ways"), [(30, 2), (79, 2), (None, 2), (90, 8)])
def test_only_a_view_straight_down_is_ever_turned_over(tmp_path, pitch_deg, ways):
    rows, columns = np.mgrid[:64, :64]
    ramp = (2 * rows + columns + 30).astype(np.uint8)
    record = Record(state=FlightState(60, pitch_deg), labels=Labels.of([[5, 5, 20, 20]], [0]))
    pool = pool_of(tmp_path, [(record, ramp)], tone=0)
    images = pictures(pool, pool.crops(0, 200, EVERYWHERE))
    slopes = {
        (round((each[42, 32] - each[22, 32]) / 20), round((each[32, 42] - each[32, 22]) / 20))
        for each in images
    }
    assert len(slopes) == ways
    assert slopes >= {(2, 1), (2, -1)}


def test_tone_and_inversion_change_levels_and_move_nothing(tmp_path):
    settings = {"tone": 2, "inverted_share": 0.5, "near_object_share": 1}
    pool = pool_of(tmp_path, [slab(LOW)], (128, 96), **settings)
    crops = pool.crops(0, 50, EVERYWHERE)
    images = pictures(pool, crops)
    assert 0 <= images.min() < images.max() <= 255
    assert len({round(float(image.mean())) for image in images}) > 20
    for image, box, inverted in zip(
        images, crops.xyxy[:, 0].round().int(), crops.inverted, strict=True
    ):
        left, top, right, bottom = box.tolist()
        assert (image[top:bottom, left:right].mean() < image.mean()) == inverted


def test_a_region_to_ignore_is_never_an_object(tmp_path):
    pool = pool_of(tmp_path, [slab(LOW, class_id=ALL_CLASSES)], (128, 96))
    crops = pool.crops(0, 50, EVERYWHERE)
    assert crops.is_ignored.any()
    assert not crops.is_object.any()
    assert crops.class_ids.min() == 0


def test_telemetry_is_sometimes_missing_or_wrong_and_never_out_of_range(tmp_path):
    pool = pool_of(tmp_path, [*flight("a", 2, LOW), *flight("b", 2, HIGH)])
    crops = pool.crops(0, 2000, EVERYWHERE)
    told, missing = crops.flight, crops.flight == UNKNOWN
    assert missing.all(dim=1).float().mean() == pytest.approx(0.12, abs=0.03)
    assert 0 < ((told[:, 2] != crops.true_flight[:, 2]) & ~missing[:, 2]).float().mean() < 0.04
    altitudes = told[~missing[:, 0], 0]
    assert (altitudes.min(), altitudes.max()) == (40, 120)


@pytest.mark.parametrize(("noise", "crosses"), [(1, True), (0, False)])
def test_a_frame_near_an_edge_trains_both_sides_unless_boundaries_are_hard(
    tmp_path, noise, crosses
):
    frames = [f for metres in (40, 78, 120) for f in flight(str(metres), 1, FlightState(metres))]
    pool = pool_of(tmp_path, frames, telemetry_noise=noise, **TRUTHFUL)
    low, high = (set(pool.crops(0, 100, each).frames.tolist()) for each in (UNDER_80, FROM_80))
    assert (low, high) == ({0, 1}, {1, 2} if crosses else {2})


def test_a_small_domain_is_not_swamped_by_frames_with_wrong_telemetry(tmp_path):
    pool = pool_of(tmp_path, [*flight("high", 1, HIGH), *flight("low", 40, LOW)])
    assert set(pool.crops(0, 100, FROM_80).frames.tolist()) == {0}


@pytest.mark.parametrize(("power", "share"), [(0, 0.1), (0.5, 0.25), (1, 0.5)])
def test_oversampling_draws_a_small_domain_more_often(tmp_path, power, share):
    frames = [*flight("high", 1, HIGH), *flight("low", 9, LOW)]
    pool = pool_of(tmp_path, frames, weigh=lambda e: oversampled(e, [Axis("light")], power))
    drawn = pool.crops(0, 2000, EVERYWHERE).frames
    assert (drawn == 0).float().mean() == pytest.approx(share, abs=0.03)


def test_altitude_is_scaled_to_the_training_lens(tmp_path):
    record, image = slab(FlightState(100))
    record = replace(record, camera=Camera.centred(128, 96, 400))
    reader = reader_of(write_frames(tmp_path / "data", [(record, image)]))
    reader = replace(reader, camera=TrainingCamera(kind="thermal", focal_px=100))
    assert examples_of(reader)[0].state.altitude_m == 50


def test_memory_holds_a_changing_sample_of_a_large_dataset(tmp_path):
    frames = [
        (record, np.full_like(image, level))
        for level, (record, image) in enumerate(flight("a", 12))
    ]
    pool = pool_of(tmp_path, frames, (512, 512), memory_mb=1, tone=0)

    def levels(step):
        return pictures(pool, pool.crops(step, 16, EVERYWHERE))[:, 32, 32].round().tolist()

    drawn = [levels(step) for step in range(40)]
    assert pool.frames.numel() == 2**20
    assert set(np.ravel(drawn)) == set(range(12))
    assert levels(7) == drawn[7], "a resumed run must draw the same crops"


def test_crops_of_a_4k_frame_keep_its_smallest_objects(tmp_path):
    image = np.zeros((2160, 3840), np.uint8)
    image[2000:2006, 3700:3706] = 255
    record = Record(state=LOW, labels=Labels.of([[3700, 2000, 3706, 2006]], [0]))
    pool = pool_of(tmp_path, [(record, image)], (3840, 2176), tone=0, near_object_share=1)
    images = pictures(pool, pool.crops(0, 8, EVERYWHERE))
    assert images.shape == (8, 64, 64)
    assert images.sum(axis=(1, 2)) / 255 == pytest.approx(36, abs=3)
