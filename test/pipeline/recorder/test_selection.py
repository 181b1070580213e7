from dataclasses import replace

import numpy as np
import pytest
from support.recording import ns, scene

from uav_domain_experts.core.camera import Camera
from uav_domain_experts.core.flight import FlightState
from uav_domain_experts.datasets.records import Record
from uav_domain_experts.pipeline.recorder.selection import Selector
from uav_domain_experts.pipeline.recorder.settings import RecorderSettings

HOVER = Record(
    state=FlightState(50, 45, False, heading_deg=0, latitude_deg=47, longitude_deg=8),
    camera=Camera.centred(160, 128, 300),
)


def moved(**changes):
    return replace(HOVER, state=replace(HOVER.state, **changes))


def taken(frames, existing=(), **settings):
    """The times at which frames, given as (seconds, record, image), are taken."""
    selector = Selector(RecorderSettings(**settings), existing)
    return [at_s for at_s, record, image in frames if selector.take(record, ns(at_s), image.copy)]


def survey(seconds):
    return [(n / 4, moved(latitude_deg=47 + n / 1e4), scene(n)) for n in range(4 * seconds)]


def with_person(image, left):
    image = image.copy()
    image[300:308, left : left + 4] = 255
    return image


def test_new_ground_is_taken_at_the_rate_limit():
    assert taken(survey(3)) == [0, 1, 2]
    assert taken(survey(2), dataset_rate_hz=2) == [0, 0.5, 1, 1.5]


def test_a_thin_domain_gets_more_than_one_that_earlier_flights_filled():
    assert taken(survey(7), [HOVER] * 300) == [0, 3, 6]
    assert taken(survey(3), [moved(altitude_m=100)] * 300) == [0, 1, 2]
    assert taken(survey(3), [HOVER] * 300 + [moved(night=True)] * 900) == [0, 1, 2]
    assert taken(survey(7), thin_below_frames=2) == [0, 1, 4]


@pytest.mark.parametrize(
    "changed",
    [
        moved(altitude_m=60),
        moved(pitch_deg=55),
        moved(heading_deg=20),
        replace(HOVER, camera=Camera.centred(160, 128, 400)),
    ],
)
def test_a_new_view_or_scale_is_taken_where_a_hover_is_not(changed):
    frames = [(0, HOVER, scene(0)), (1, HOVER, scene(1)), (2, changed, scene(2))]
    assert taken(frames) == [0, 2]


def test_a_hover_is_taken_again_now_and_then_only_if_something_has_moved():
    field = scene(0, (640, 512))
    walking = [(at_s, HOVER, with_person(field, 20 + 9 * at_s)) for at_s in range(25)]
    assert taken(walking) == [0, 10, 20]
    assert taken([(at_s, HOVER, field) for at_s in range(25)]) == [0]


def test_without_telemetry_the_picture_decides():
    frames = [(at_s, Record(), scene(seed)) for at_s, seed in enumerate([0, 0, 1, 0, 2])]
    assert taken(frames) == [0, 2, 4]


def test_a_frozen_camera_and_a_closed_shutter_are_not_taken():
    frames = [(at_s, record, scene(0)) for at_s, record, _ in survey(3)]
    assert taken([*frames, (3, moved(altitude_m=90), np.full((128, 160), 7, np.uint8))]) == [0]


def test_a_clock_that_steps_back_does_not_stop_it():
    assert taken([(100, Record(), scene(0)), (0, Record(), scene(1))]) == [100, 0]
