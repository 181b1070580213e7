import pytest
from hypothesis import given
from hypothesis import strategies as st

from uav_domain_experts.core.errors import SourceError
from uav_domain_experts.sources.dji_srt import read_srt
from uav_domain_experts.sources.options import SourceOptions
from uav_domain_experts.sources.problems import Problems
from uav_domain_experts.sources.readings import completed
from uav_domain_experts.telemetry.settings import TelemetrySettings

MODERN = """1
00:00:00,000 --> 00:00:01,000
<font size="28">FrameCnt: 1, DiffTime: 33ms
2024-06-21 14:00:00.250
[focal_len: 40.00] [dzoom_ratio: 1.00], [latitude: 48.5] [longitude: -9.25] \
[rel_alt: 50.000 abs_alt: 450.0] [gb_yaw: -10.0 gb_pitch: -40.0 gb_roll: 0.0] </font>

2
00:00:01,000 --> 00:00:02,000
<font size="28">FrameCnt: 2, DiffTime: 33ms
2024-06-21 14:00:01.250
[focal_len: 40.00] [dzoom_ratio: 1.00], [latitude: 48.5] [longitude: -9.25] \
[rel_alt: 60.000 abs_alt: 460.0] [gb_yaw: 30.0 gb_pitch: -60.0 gb_roll: 0.0] </font>
"""


def read(path, at_s=0.0, **options):
    problems = Problems()
    log = read_srt(path, TelemetrySettings(), problems)
    return completed(log.at(round(at_s * 1e9)), SourceOptions(**options)), " ".join(problems)


def read_cue(tmp_path, text, **options):
    (tmp_path / "a.srt").write_text(f"1\n00:00:00,000 --> 00:00:01,000\n{text}\n", "utf-8")
    return read(tmp_path / "a.srt", **options)[0]


@pytest.mark.parametrize(
    ("name", "at_s", "altitude_m", "pitch_deg", "place", "day", "night"),
    [
        ("air2s.srt", 0, None, None, (41.424724, 2.234156), "2022-08-07", False),
        ("mavic_air2.srt", 0, None, None, (41.420684, 2.162162), "2022-05-01", False),
        ("mavic_air.SRT", 0, None, None, (None, None), "2018-02-19", None),
        ("mavic_2_style.SRT", 467, None, None, (-20.2532, 149.0251), "2017-08-05", False),
        ("mavic_pro.SRT", 2.5, 1.95, None, (-20.2533, 149.0251), "2017-08-05", False),
        ("broken_incomplete.SRT", 20, 7.7, None, (-34.7383, -58.4563), "2017-07-03", False),
        ("p4_rtk.SRT", 1, 85.83, 24.4, (-34.237911, -58.85174), None, None),
        ("p4p_sample.SRT", 4, 45.6, None, (47.4692, 8.209), None, None),
    ],
)
def test_real_files(shared_data, name, at_s, altitude_m, pitch_deg, place, day, night):
    reading, problems = read(shared_data / "dji-srt" / name, at_s)
    state = reading.state
    found = (state.altitude_m, state.pitch_deg, state.latitude_deg, state.longitude_deg)
    assert found == pytest.approx((altitude_m, pitch_deg, *place), abs=1e-9)
    assert (reading.day, state.night, state.utc_ns) == (day, night, None)
    assert ("no height" in problems) == (altitude_m is None)
    assert ("no camera pitch" in problems) == (pitch_deg is None)
    assert ("cut short" in problems) == name.startswith("broken")


def test_the_real_empty_file_is_refused(shared_data):
    with pytest.raises(SourceError, match="holds no DJI telemetry: it is empty"):
        read(shared_data / "dji-srt/broken_empty.SRT")


@pytest.mark.parametrize("text", [MODERN, "\ufeff" + MODERN.replace("\n", "\r\n"), MODERN.upper()])
def test_values_are_interpolated_between_entries(tmp_path, text):
    (tmp_path / "a.srt").write_bytes(text.encode())
    reading, problems = read(tmp_path / "a.srt", 0.5, utc_offset_h=2)
    state = reading.state
    assert (state.altitude_m, state.altitude_reference) == (55, "home")
    assert (state.pitch_deg, state.heading_deg, state.roll_deg) == (50, 10, 0)
    assert state.utc_ns == 1_718_971_200_750_000_000
    assert (reading.focal_35mm, problems) == (40, "")
    assert reading.provenance["altitude_m"].age_s == 0.5
    assert read(tmp_path / "a.srt", 10)[0].known() == {}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("GPS(36.61,-6.11,0.0M) BAROMETER:0.3M", (36.61, -6.11, 0.3)),
        ("GPS(-6.11,36.61,19) Hb:12.5 Hs:1", (36.61, -6.11, 12.5)),
        ("GPS(37.8,-122.3,19) BAROMETER: 5", (37.8, -122.3, 5)),
        ("GPS (n/a, n/a, 0), D 9.0m, H 100.0ft, H.S 3.0ft/s", (None, None, 30.48)),
        ("[latitude: 0.000000] [longitude: 0.000000] [rel_alt: 0.0]", (None, None, 0)),
    ],
)
def test_each_model_s_way_of_writing_position_and_height(tmp_path, text, expected):
    state = read_cue(tmp_path, text).state
    assert (state.latitude_deg, state.longitude_deg, state.altitude_m) == pytest.approx(expected)


def test_the_flip_straight_down_is_undone(tmp_path):
    state = read_cue(tmp_path, "[gb_yaw: -150.0 gb_pitch: -90.0 gb_roll: 180.0]").state
    assert (state.pitch_deg, state.roll_deg, state.heading_deg) == (90, 0, 30)


@pytest.mark.parametrize(
    ("time", "offset_h", "night"),
    [("12:00", None, False), ("01:00", None, True), ("21:00", None, None), ("21:00", 2, False)],
)
def test_the_light_is_not_guessed_from_a_clock_of_unknown_zone(tmp_path, time, offset_h, night):
    text = f"2024-06-21 {time}:00 [latitude: 40.4] [longitude: -3.7]"
    assert read_cue(tmp_path, text, utc_offset_h=offset_h).state.night is night


@pytest.mark.parametrize("length", range(MODERN.index("\n2\n") + 3, len(MODERN), 7))
def test_a_number_that_was_cut_is_never_read(tmp_path, length):
    (tmp_path / "a.srt").write_text(MODERN[:length])
    state = read(tmp_path / "a.srt", 1)[0].state
    assert (state.altitude_m, state.pitch_deg) in [(50, 40), (60, 60)]


@given(st.integers(0, len(MODERN)), st.text("0123456789.,:-( )\n", max_size=40))
def test_any_damage_is_survived(tmp_path_factory, at, junk):
    path = tmp_path_factory.getbasetemp() / "fuzz.srt"
    path.write_text(MODERN[:at] + junk + MODERN[at:])
    assert read(path, 0.5)[0].state.altitude_m is not None
