import pytest
from support.recordings import START_NS

from uav_domain_experts.core.errors import SourceError
from uav_domain_experts.core.flight import FlightState
from uav_domain_experts.sources.options import SourceOptions
from uav_domain_experts.sources.telemetry_csv import TelemetryCsv


def at_one_second(tmp_path, text, **options):
    """For a video of two seconds, at ten frames a second."""
    (tmp_path / "log.csv").write_text(text.replace(" / ", "\n"), "utf-8")
    table = TelemetryCsv(tmp_path / "log.csv", SourceOptions(**options))
    return table.for_video(10, 2 * 10**9).at(10**9)


@pytest.mark.parametrize(
    "text",
    [
        "time_s,altitude_m,pitch_deg / 0,30,40 / 2,50,60",
        "Time (ms);Height (m);Gimbal Pitch (°) / 2000;50,0;-60 / 0;30,0;-40",
        "time,rel_alt,gb_pitch / 0,30,-40 / 2,50,-60",
        "time,relativeAltitude,cameraPitch / 00:00:00.0,30,40 / 00:00:02.0,50,60",
        "frame,alt [cm],pitch_rad / 0,3000,-0.6981317 / 20,5000,-1.0471976",
        "time(millisecond),height_above_takeoff(feet),altitude(feet),pitch(degrees),"
        "gimbal_pitch(degrees) / 0,98.4252,900,3,-40 / 2000,164.042,900,-2,-60",
        "time_s,altitude_m,pitch_deg / 0,30, / 0.5,,45 / 1.5,,55 / 2,50,",
    ],
)
def test_names_units_and_signs(tmp_path, text):
    state = at_one_second(tmp_path, text).state
    assert (state.altitude_m, state.pitch_deg) == pytest.approx((40, 50), abs=1e-3)


def test_every_field_of_the_state_can_be_given(tmp_path):
    header = (
        "time_s,altitude_m,pitch_deg,night,altitude_reference,roll_deg,heading_deg,latitude_deg,"
        "longitude_deg,velocity_north_mps,velocity_east_mps,velocity_down_mps,utc_ns,focal_px"
    )
    reading = at_one_second(
        tmp_path, f"{header} / 1,80,60,TRUE,Ground,2,-90,48,9,1,2,3,{START_NS + 1},900"
    )
    assert reading.state == FlightState(
        80, 60, True, "ground", 2, 270, 48, 9, 1, 2, 3, START_NS + 1
    )
    assert reading.focal_px == 900


@pytest.mark.parametrize(
    ("title", "first", "last"),
    [
        ("utc", "2024-06-21 12:00:00", "2024-06-21 12:00:02"),
        ("datetime(utc)", "2024/06/21 12:00", "2024/06/21 12:00:02.000"),
        ("time", "2024-06-21T14:00:00+02:00", "2024-06-21T12:00:02Z"),
        ("utc", "21.06.2024 12:00:00", "21.06.2024 12:00:02"),
        ("utc", "6/21/2024 12:00", "6/21/2024 12:00:02"),
        ("timestamp", "1718971200", "1718971202.0"),
        ("timestamp", "1718971200000", "1718971202000"),
    ],
)
def test_a_log_as_long_as_its_video_needs_only_a_clock(tmp_path, title, first, last):
    state = at_one_second(tmp_path, f"{title},altitude_m / {first},30 / {last},50").state
    assert (state.altitude_m, state.utc_ns) == (40, START_NS + 10**9)


def test_the_airframe_s_angles_and_the_picture_s_height_are_not_the_camera_s(tmp_path):
    text = "time_s,width,height,roll,yaw,gimbal_pitch / 1,640,512,9,9,-90"
    assert at_one_second(tmp_path, text).state == FlightState(pitch_deg=90)


@pytest.mark.parametrize(
    ("text", "cause", "options", "expected"),
    [
        ("time_s,altitude / 1,100", "has no unit", {"altitude_unit": "ft"}, (30.48, None)),
        ("time_s,pitch / 0,-10 / 1,20", "which sign", {"pitch_down": "positive"}, (None, 20)),
        ("time_s,pitch / 1,-20", "which sign", {"pitch_down": "negative"}, (None, 20)),
        ("time_s,pitch_deg / 1,-60", "which sign", {"pitch_down": "negative"}, (None, 60)),
        (
            "utc,agl_m / 2024-06-21 12:00:00,1 / 2024-06-21 12:01:00,7",
            "covers 60 s and the video 2 s",
            {"video_start_s": 59},
            (7, None),
        ),
    ],
)
def test_what_is_ambiguous_is_asked_for(tmp_path, text, cause, options, expected):
    with pytest.raises(SourceError, match=cause):
        at_one_second(tmp_path, text)
    state = at_one_second(tmp_path, text, **options).state
    assert (state.altitude_m, state.pitch_deg) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("time_s,altitude_m", "no rows"),
        ("time_s,speed / 1,2", "expected a header with"),
        ("time,altitude_m / 0,1 / 2000,2", "time_s or time_ms"),
        ("time,altitude_m / 14:03:21,1 / 14:03:23,2", "times of day"),
        ("time_s,altitude (fathoms) / 0,1", "unknown unit 'fathoms'"),
        ("time_s,gimbal_pitch / 0,-1.57", "may be radians"),
        ("time_s,gimbal_pitch / 0,-9000", "line 2, gimbal_pitch: '-9000' is not within 180"),
        ("time_s,lat,lon / 0,120,30", "not within 90"),
        ("time_s,night / 0,dusk", "'dusk' is none of"),
        ("utc,altitude_m / 01/02/2024 10:00,1", "day or its month first"),
        ("time_s,utc,altitude_m / 0,45464.5,1", "year first"),
        ("utc,altitude_m / 2024-13-01 10:00,1", "not a real date"),
        ("utc,altitude_m / 9999999999999,1", "not a real date"),
        ("file,altitude_m / a.jpg,1", "no column that joins"),
    ],
)
def test_what_cannot_be_read_is_refused_with_its_cause(tmp_path, text, cause):
    with pytest.raises(SourceError, match=cause):
        at_one_second(tmp_path, text)
