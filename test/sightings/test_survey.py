import gc
import math
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
import shapely
from support.surveys import HOVER, PICTURE, Faults, fly, look, populate, scatter, there_and_back

from uav_domain_experts.core.frame import Reduction
from uav_domain_experts.messages.codecs import decode_file
from uav_domain_experts.sightings import survey as survey_module
from uav_domain_experts.sightings.settings import SurveySettings
from uav_domain_experts.sightings.survey import Survey
from uav_domain_experts.sources.simulator import Mission, Pose


@pytest.mark.parametrize("seed", range(6))
def test_two_passes_over_twenty_objects_give_twenty_sightings(seed):
    rng = np.random.default_rng(seed)
    faults = Faults.drawn(rng, above_home=seed % 2 == 1)
    layout = scatter(rng, 20, (0, 200), (-9, 9))
    route = there_and_back(200, (90, 60, 45)[seed % 3])
    flight = fly(populate(layout, faults.slope), *route, faults, rate_hz=5, seed=seed)

    assert len({track_id for _, _, track_id, _ in flight.boxes}) >= 36
    assert abs(len(flight.sightings) - 20) <= 1
    counts, truth = Counter(flight.survey.chart.counts), Counter(name for name, *_ in layout)
    assert all(abs(counts[name] - truth[name]) <= 1 for name in truth)
    assert not any(sighting.evidence.moving for sighting in flight.sightings)


def test_friends_stay_apart_and_the_way_back_cancels_the_gimbals_bias():
    world = populate([("person", 10, 0), ("person", 12, 0), ("person", 14, 1)])
    route, duration_s = there_and_back(20, 90)
    one, both = (
        fly(world, route, seconds, Faults(pitch_deg=2), rate_hz=5)
        for seconds in (duration_s / 2, duration_s)
    )
    for flight, least_m, most_m in ((one, 2.5, 3.1), (both, 0, 0.6)):
        assert [sighting.id for sighting in flight.sightings] == [1, 2, 3]
        for identity, sighting in enumerate(flight.sightings):
            assert least_m <= math.dist(sighting.place[:2], flight.truth(identity)) <= most_m


def test_staring_does_not_shrink_the_region():
    flight = fly(populate([("person", 0, 0)]), lambda _: Pose(0, 0, 80, 90, 0), 20, rate_hz=5)
    (sighting,) = flight.sightings
    assert sighting.evidence.frames == 100
    assert sighting.place.radius_m == pytest.approx(flight.boxes[0][3].radius_m, rel=0.01)


def test_a_moving_object_is_one_sighting_where_it_was_last_seen():
    world = populate([("car", 0, 0, 0, 8)])
    flight = fly(world, lambda time_s: Pose(8 * time_s, 0, 80, 90, 0), 10)
    (sighting,) = flight.sightings
    assert sighting.evidence.moving
    assert math.dist(sighting.place[:2], flight.truth(0, 9.9)) < 3


def test_a_flicker_is_no_sighting_and_a_person_is_never_merged_into_a_car():
    survey = Survey()
    look(survey, [0.0, 0.1], [(100, 100)])
    assert survey.chart.sightings == ()
    look(survey, [10.0, 10.1, 10.2], [(300, 300)], class_id=1)
    look(survey, [20.0, 20.1, 20.2], [(300, 300)])
    look(survey, [30.0, 30.1, 30.2], [(310, 300)])
    assert [(s.label, s.evidence.frames) for s in survey.chart.sightings] == [
        ("car 1", 3),
        ("person 2", 6),
    ]
    assert survey.chart.counts == {"car": 1, "person": 1}


@pytest.mark.parametrize("rate_hz", [0.4, 0.5, 1, 2, 5])
def test_at_a_low_rate_each_person_is_mapped_once_however_briefly_in_view(rate_hz):
    """The picture is 20 m long, and the drone flies 15 m from one frame to the next."""
    world = populate([("person", 11 * index, (-6, 6)[index % 2]) for index in range(12)])
    speed_mps = 15 * min(rate_hz, 2)
    flight = fly(
        world, lambda t: Pose(speed_mps * t, 0, 80, 90, 0), 140 / speed_mps, rate_hz=rate_hz
    )
    places = sorted(sighting.place[:2] for sighting in flight.sightings)
    assert np.array(places) == pytest.approx(np.array(list(map(flight.truth, range(12)))), abs=0.5)
    assert flight.survey.short_tracks == 0


def test_walkers_are_not_taken_for_each_other_at_a_frame_in_two_seconds():
    mission = Mission(seed=2, night=False)
    flight = fly(mission.world, mission.route, 30, rate_hz=0.5)
    seen = len({identity for _, identity, _, _ in flight.boxes})
    assert len(flight.sightings) == pytest.approx(seen, rel=0.05)


@pytest.mark.parametrize("rate_hz", [10, 30])
def test_a_false_alarm_of_two_frames_is_counted_and_left_off_even_after_a_stall(rate_hz):
    survey, frames = Survey(), np.arange(rate_hz) / rate_hz
    look(survey, frames, [])
    look(survey, 2.5 + frames[:2], [(100, 100)])
    assert (survey.chart.sightings, survey.short_tracks) == ((), 1)
    look(survey, 6 + frames, [(300, 300)])
    assert (len(survey.chart.sightings), survey.short_tracks) == (1, 1)


def test_a_computer_that_slows_down_asks_for_fewer_frames_unless_told_not_to():
    for settings, count in ((SurveySettings(), 1), (SurveySettings(sighting_time_s=3), 0)):
        survey = look(Survey(settings), [*np.arange(30) / 30, 2, 3, 4], [])
        assert len(look(survey, [5], [(100, 100)]).chart.sightings) == count


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_the_crop_is_from_the_surest_look_of_all_passes(dtype):
    survey, warm = Survey(), PICTURE.astype(dtype)
    warm[292:308, 295:305] = 255
    look(survey, [0.0, 0.1, 0.2], [(300, 300)], score=0.5, image=PICTURE.astype(dtype))
    look(survey, [10.0, 10.1, 10.2], [(300, 300)], score=0.9, image=warm)
    look(survey, [20.0, 20.1, 20.2], [(300, 300)], score=0.6, image=PICTURE.astype(dtype))
    crop = decode_file(survey.chart.sightings[0].evidence.crop.jpeg)
    assert crop.shape == (48, 48)
    assert crop[20:28, 22:26].min() > 200 > crop[:10].max()


def test_a_reduced_frame_is_decoded_in_full_for_crops_but_seldom():
    survey, decoded_at = Survey(), []
    for index, score in enumerate((0.1, 0.2, 0.3, 0.4, 0.5, 0.9)):
        time_s = 0.11 * index

        def decode(time_s=time_s):
            decoded_at.append(time_s)
            return np.full_like(PICTURE, 200)

        small = np.full_like(PICTURE[::2, ::2], 50)
        look(
            survey, [time_s], [(300, 300)], score=score, image=small, reduction=Reduction(2, decode)
        )
        if index >= 4:
            crop = decode_file(survey.chart.sightings[0].evidence.crop.jpeg)
            assert crop.mean() == pytest.approx(50 if index == 4 else 200, abs=2)
    assert decoded_at == pytest.approx([0, 0.55])


def test_the_searched_ground_is_the_swath_and_keeps_its_holes():
    corners = np.array([(0, 0), (100, 0), (100, 100), (0, 100), (0, 0)])

    def route(time_s):
        north_m, east_m = (np.interp(time_s, range(0, 50, 10), axis) for axis in corners.T)
        return Pose(north_m, east_m, 80, 90, 0)

    (searched,) = fly(populate([]), route, 40.1).survey.chart.searched.polygons()
    wide_m, long_m = 80 * 640 / 2050, 80 * 512 / 2050
    ring_m2 = (100 + wide_m) * (100 + long_m) - (100 - wide_m) * (100 - long_m)
    assert searched.area == pytest.approx(ring_m2, rel=0.01)
    assert not searched.contains(shapely.Point(50, 50))


def test_ground_that_is_too_far_or_seen_with_a_stale_gimbal_is_not_searched():
    survey = Survey(SurveySettings(searched_pixel_m=0.2))
    look(survey, [0.0], [], state=replace(HOVER, pitch_deg=12))
    (searched,) = survey.chart.searched.polygons()
    along_axis_m = searched.bounds[3] * math.cos(math.radians(12)) + 80 * math.sin(math.radians(12))
    assert along_axis_m == pytest.approx(0.2 * 2050)

    for unsearched in ({"state": replace(HOVER, altitude_m=500)}, {"gimbal_age_s": 4}):
        assert look(Survey(), [0.0], [], **unsearched).chart is None


def test_a_given_origin_is_used():
    settings = SurveySettings(origin_latitude_deg=46.999, origin_longitude_deg=8)
    chart = look(Survey(settings), [0.0, 0.1, 0.2], [(320, 256)]).chart
    assert chart.sightings[0].place[:2] == pytest.approx((111.2, 0), abs=0.1)
    with pytest.raises(ValueError, match="both"):
        SurveySettings(origin_latitude_deg=47)


def test_a_long_flight_goes_on_new_sheets_so_that_memory_is_bounded_and_nothing_is_lost(
    monkeypatch,
):
    monkeypatch.setattr(survey_module, "SHEET_SIGHTINGS", 20)
    survey, sheets, live_objects = Survey(), {}, []
    survey.on_chart = lambda chart: sheets.update({chart.sheet: [s.id for s in chart.sightings]})
    for stop in range(200):
        state = replace(HOVER, latitude_deg=47 + stop / 1000)
        look(survey, 60 * stop + np.arange(3) / 10, [(100, 100), (500, 400)], state=state)
        if stop % 100 == 99:
            gc.collect()
            live_objects.append(len(gc.get_objects()))

    assert [i for ids in sheets.values() for i in ids] == list(range(1, 401))
    assert survey.chart.counts == {"person": 400}
    assert max(map(len, sheets.values())) <= 22
    assert live_objects[1] - live_objects[0] < 100
