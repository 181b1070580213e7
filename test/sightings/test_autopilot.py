from dataclasses import replace

import pytest
from support.surveys import HOVER, look

from uav_domain_experts.sightings.autopilot import Aimer, AimError, Announcer
from uav_domain_experts.sightings.survey import Survey
from uav_domain_experts.telemetry.settings import TelemetrySettings

TIMES = [0.0, 0.1, 0.2]
NORTH_EAST = replace(HOVER, latitude_deg=47 + 40 / 111_171, longitude_deg=8 + 40 / 76_056)


def test_each_sighting_is_announced_once_and_no_faster_than_allowed():
    chart, announcer = look(Survey(), TIMES, [(320, 256), (576, 256)]).chart, Announcer(2.0)
    assert [announcer.due(chart, now_s) for now_s in (0, 1.9, 2, 9)] == [
        "person 1 47.00000,8.00000 +-6m",
        None,
        "person 2 47.00000,8.00013 +-6m",
        None,
    ]


def test_a_long_name_is_cut_and_the_place_is_not():
    state = replace(HOVER, latitude_deg=-33.9, longitude_deg=-151.2)
    chart = look(Survey(), TIMES, [(320, 256)], state=state, names=["Rettungsgerät " * 4]).chart
    text = Announcer(2.0).due(chart, 0)
    assert len(text.encode()) == 49
    assert text.endswith(" 1 -33.90000,-151.20000 +-6m")


def test_a_crowd_is_summed_up_in_one_line():
    crowd = [(40 + 60 * (i % 10), 60 + 100 * (i // 10)) for i in range(40)]
    chart, announcer = look(Survey(), TIMES, crowd).chart, Announcer(2.0)
    assert [announcer.due(chart, now_s) for now_s in (0, 5)] == ["40 more: 40 person", None]


@pytest.mark.parametrize(("mount_pitch_deg", "pitch_deg"), [(0, -54.7), (10, -44.7)])
def test_the_gimbal_is_aimed_from_where_the_drone_is_now(mount_pitch_deg, pitch_deg):
    chart = look(Survey(), TIMES, [(320, 256), (576, 256)]).chart
    aimer = Aimer(TelemetrySettings(mount_pitch_deg=mount_pitch_deg))
    assert aimer.aim(chart, 1, NORTH_EAST, 0)[1:] == pytest.approx((pitch_deg, -135), abs=0.1)
    with pytest.raises(AimError, match="at most once"):
        aimer.aim(chart, 1, NORTH_EAST, 0.5)
    assert aimer.aim(chart, 0, NORTH_EAST, 1).sighting.id == 2


def test_what_cannot_be_aimed_at_is_refused_with_the_cause():
    chart, aimer = look(Survey(), TIMES, [(320, 256)]).chart, Aimer(TelemetrySettings())
    for arguments, cause in [
        ((None, 0, HOVER), "no sighting yet"),
        ((chart, 7, HOVER), "no sighting 7"),
        ((chart, 1, replace(HOVER, altitude_m=None)), "no height"),
    ]:
        with pytest.raises(AimError, match=cause):
            aimer.aim(*arguments, 0)
    with pytest.raises(AimError, match="fixed"):
        Aimer(TelemetrySettings(mount="fixed")).aim(chart, 1, HOVER, 0)
