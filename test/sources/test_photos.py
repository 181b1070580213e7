import cv2
import numpy as np
import pytest
from PIL.ExifTags import GPS, Base
from support.images import difference, file_bytes, picture
from support.recordings import START_NS, read_frames, write_photo

from uav_domain_experts.core.errors import SettingError, SourceError
from uav_domain_experts.core.flight import FlightState
from uav_domain_experts.sources.frames import SourceOptions, open_frames

TAKEN = {Base.DateTimeOriginal: "2024:06:21 14:00:00"}


def test_real_photos(shared_data):
    (xt2, m3t), problems = read_frames(shared_data / "dji-photos")
    place = [pytest.approx(degrees) for degrees in (9.9721574, 76.3777859)]
    assert xt2.state == FlightState(1.9, 0, False, "home", 0, 82.4, *place)
    assert (xt2.day, xt2.camera, xt2.provenance["pitch_deg"].source) == ("2018-07-27", None, "XMP")
    assert (m3t.state, m3t.day, problems) == (FlightState(), "2022-07-23", [])
    assert m3t.camera.focal_px == pytest.approx(9.1 / 0.012, rel=0.01)  # Its pixels are 12 µm.
    for frame in (xt2, m3t):
        assert frame.encode().data == (shared_data / "dji-photos" / frame.name).read_bytes()
        assert frame.read().shape[:2] == (512, 640)


@pytest.mark.parametrize(
    "xmp",
    [
        '<a drone-dji:RelativeAltitude="+80.50" drone-dji:GimbalPitchDegree="-60.0"/>',
        "<a drone:RelativeAltitude='80.5' x:FlightPitchDegree='3' x:GimbalPitchDegree='-60'/>",
        "<d:RelativeAltitude>80.5</d:RelativeAltitude><d:GimbalPitchDegree>-60</d:Gimbal>",
    ],
)
def test_xmp_under_any_prefix(tmp_path, xmp):
    (frame,), _ = read_frames(write_photo(tmp_path / "a.jpg", xmp=xmp))
    assert frame.state == FlightState(80.5, 60, altitude_reference="home")


def test_exif_gives_the_place_the_time_and_the_lens_of_a_shrunken_photo(tmp_path):
    exif = TAKEN | {
        Base.OffsetTimeOriginal: "+02:00",
        Base.SubsecTimeOriginal: "25",
        Base.FocalLength: 10.0,
        Base.FocalPlaneXResolution: 1000.0,
        Base.FocalPlaneResolutionUnit: 3,
        Base.ExifImageWidth: 480,
    }
    gps = {
        GPS.GPSLatitude: (33.0, 30.0, 0.0),
        GPS.GPSLatitudeRef: "S",
        GPS.GPSLongitude: (150.0, 15.0, 0.0),
        GPS.GPSLongitudeRef: "W",
    }
    (frame,), _ = read_frames(write_photo(tmp_path / "a.jpg", exif=exif, gps=gps))
    state = frame.state
    assert (state.latitude_deg, state.longitude_deg, state.night) == (-33.5, -150.25, True)
    assert (state.utc_ns, frame.camera.focal_px) == (START_NS + 250_000_000, 100)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_photos_are_upright_as_viewers_show_them(tmp_path, orientation):
    path = write_photo(tmp_path / "a.jpg", picture(), orientation=orientation)
    (frame,), _ = read_frames(path, field_of_view_deg=90)
    shown = cv2.imread(str(path))
    np.testing.assert_array_equal(frame.read(), shown)
    np.testing.assert_array_equal(frame.encode().decode(), shown)
    assert (frame.camera.height, frame.camera.width) == shown.shape[:2]


def test_a_memory_card_is_read_in_order_and_bad_files_are_named(tmp_path):
    for name in ("DCIM/b/img10.JPG", "DCIM/b/img2.jpg", "DCIM/b/._img2.jpg", ".Trash/old.jpg"):
        write_photo(tmp_path / name)
    counts = picture(channels=1, dtype=np.uint16)
    (tmp_path / "a.tiff").write_bytes(file_bytes(counts, ".tiff"))
    (tmp_path / "cut.jpg").write_bytes(file_bytes(picture())[:700])
    (tmp_path / "notes.csv").write_text("who,what\n")
    (tmp_path / "clip.mp4").touch()
    with open_frames(tmp_path) as source:
        found = {frame.name: encoded.decode() for frame, encoded in source.encoded()}
    assert list(found) == ["DCIM/b/img2.jpg", "DCIM/b/img10.JPG", "a.tiff"]
    assert difference(found["a.tiff"], counts) == 0
    assert source.skipped == 1
    notes, video, cut = source.problems
    assert "notes.csv" in notes
    assert "clip.mp4" in video
    assert "cut.jpg is left out: the JPEG is cut short" in cut


def test_a_csv_joins_by_file_name_and_overrules_the_tags(tmp_path):
    for name in ("a/1.jpg", "b/1.jpg", "two.jpg", "unlisted.jpg"):
        write_photo(tmp_path / name, xmp='<a d:RelativeAltitude="5" d:GimbalPitchDegree="-60"/>')
    rows = "File;Altitude (m)\nC:\\shots\\A\\1.JPG;10\nb/1.jpg;20\ntwo;30\n"
    (tmp_path / "log.CSV").write_text(rows)
    frames, (problem,) = read_frames(tmp_path)
    assert [(f.state.altitude_m, f.state.pitch_deg) for f in frames] == [
        (height, 60) for height in (10, 20, 30, 5)
    ]
    assert "no row for 1 photos, such as unlisted.jpg" in problem

    (tmp_path / "log.CSV").write_text(rows + "two;31\n")
    with pytest.raises(SourceError, match=r"line 5, File: 'two' is also on line 4"):
        read_frames(tmp_path)
    (tmp_path / "other.csv").write_text(rows)
    with pytest.raises(SourceError, match="choose with --telemetry"):
        read_frames(tmp_path)
    assert len(read_frames(tmp_path, telemetry_file=tmp_path / "other.csv")[0]) == 4


def test_a_dji_flight_log_with_the_names_first_and_no_gimbal(tmp_path):
    write_photo(tmp_path / "a.jpg")
    (tmp_path / "meta.csv").write_text(
        ",HEIGHT_ABOVE_TAKEOFF(FEET),XSPEED(MPH),pitch(degrees)\na.jpg,98.4251968,10,-40"
    )
    (frame,), _ = read_frames(tmp_path)
    assert frame.state == FlightState(30, None, None, "home", velocity_north_mps=4.4704)


def test_a_csv_joins_by_the_time_that_a_photo_was_taken(tmp_path):
    write_photo(tmp_path / "a.jpg", exif=TAKEN)
    (tmp_path / "log.csv").write_text(
        "utc,altitude_m\n2024-06-21 11:59:59,10\n2024-06-21 12:00:01,20"
    )
    with pytest.raises(SourceError, match="give --utc-offset"):
        read_frames(tmp_path)
    (frame,), _ = read_frames(tmp_path, utc_offset_h=2)
    assert (frame.state.altitude_m, frame.state.utc_ns) == (15, START_NS)


def test_a_csv_joins_by_a_photo_s_place_in_the_folder(tmp_path):
    for name in ("f9.jpg", "f10.jpg"):
        write_photo(tmp_path / name)
    (tmp_path / "log.csv").write_text("frame,altitude_m\n1,20\n0,10")
    frames, _ = read_frames(tmp_path)
    assert [(f.name, f.state.altitude_m) for f in frames] == [("f9.jpg", 10), ("f10.jpg", 20)]


def test_what_is_no_source_says_what_to_name(tmp_path):
    (tmp_path / "a.srt").touch()
    (tmp_path / "a.mp4").touch()
    for path, advice in (("", r"such as .*a\.mp4"), ("a.srt", "--telemetry"), ("b", "not exist")):
        with pytest.raises(SourceError, match=advice):
            open_frames(tmp_path / path)


@pytest.mark.parametrize(
    "options",
    [
        {"given": FlightState(pitch_deg=-90)},
        {"given": FlightState(altitude_m=float("nan"))},
        {"every_s": -1},
        {"focal_px": 900, "field_of_view_deg": 40},
    ],
)
def test_impossible_options_are_refused(options):
    with pytest.raises(SettingError):
        SourceOptions(**options)
