"""Replaying a video or photos, and the source options on a bag."""

import json

import pytest
from PIL.ExifTags import Base
from support.blob_model import CELL, FOCAL_PX, blob_image
from support.recordings import write_bag, write_photo

from uav_domain_experts.core.flight import FlightState
from uav_domain_experts.sources.mavros_messages import camera_messages, telemetry_messages
from uav_domain_experts.sources.simulator import Mission
from uav_domain_experts.sources.video import VideoWriter

HEIGHT_M, STEP_CELLS, SHOTS = 70, 8, 4
CELL_M = CELL * HEIGHT_M / FOCAL_PX
PERSON = Mission.latitude_longitude(13.5 * CELL_M, 10.5 * CELL_M)
LENS = ("--focal-px", FOCAL_PX)


def shots():
    """Flying north and looking down, with one person passing down the picture."""
    for index in range(SHOTS):
        place = Mission.latitude_longitude(index * STEP_CELLS * CELL_M, 0)
        yield index, blob_image((30, 2 + index * STEP_CELLS)), *place


def write_video(folder, angles="[gb_yaw: 0.0 gb_pitch: -90.0 gb_roll: 0.0]", entries=SHOTS):
    pytest.importorskip("av")
    cues = []
    with VideoWriter(folder / "DJI_0001.MP4", 1) as video:
        for index, image, latitude, longitude in shots():
            video.write(image)
            cues.append(
                f"{index + 1}\n00:00:0{index},000 --> 00:00:0{index + 1},000\n[latitude: "
                f"{latitude:.7f}] [longitude: {longitude:.7f}] [rel_alt: {HEIGHT_M}] {angles}\n\n"
            )
    (folder / "DJI_0001.SRT").write_text("".join(cues[:entries]))
    return "DJI_0001.MP4"


def write_photos(folder, clock="2024:06:21 12:00:0{}", offset=None):
    for index, image, latitude, longitude in shots():
        xmp = (
            f'<a d:RelativeAltitude="{HEIGHT_M}" d:GimbalPitchDegree="-90" d:GimbalYawDegree="0" '
            f'd:GimbalRollDegree="0" d:GpsLatitude="{latitude}" d:GpsLongitude="{longitude}"/>'
        )
        exif = {Base.DateTimeOriginal: clock.format(3 * index), Base.OffsetTimeOriginal: offset}
        tags = {tag: value for tag, value in exif.items() if value}
        write_photo(folder / "photos" / f"{index}.jpg", image, xmp, exif=tags)
    return "photos"


@pytest.fixture
def replay(command, blob_bundle):
    return lambda *arguments: command("replay", *arguments, "--model", blob_bundle)


def assert_one_person(out, frames=SHOTS):
    _, person = json.loads((out / "sightings" / "sightings.geojson").read_text())["features"]
    assert person["geometry"]["coordinates"][::-1] == pytest.approx(PERSON, abs=3e-6)
    assert person["properties"]["frames"] == frames
    assert (out / "sightings" / person["properties"]["crop"]).is_file()


def test_a_dji_video_gives_a_map_and_a_report(replay, tmp_path):
    done = replay(write_video(tmp_path), *LENS, "--report", "found.html", "--video", "--json")
    assert (done.json["judged"], done.json["short_tracks"], done.json["warnings"]) == (SHOTS, 0, [])
    assert_one_person(tmp_path / "DJI_0001-replay")
    assert (tmp_path / "DJI_0001-replay" / "annotated.mp4").is_file()
    assert "Sightings: 1 person." in (tmp_path / "found.html").read_text()


def test_short_tracks_are_counted_in_the_summary_and_the_report(replay, tmp_path):
    strict = ("--set", "sighting_frames=9", "--set", "sighting_time_s=9")
    done = replay(write_video(tmp_path), *LENS, *strict, "--report", "found.html")
    assert "Tracks too short for the map 1" in " ".join(done.out.split())
    assert "Tracks left off as too short: 1." in (tmp_path / "found.html").read_text()


@pytest.mark.parametrize(
    ("clock", "offset"),
    [
        ("2024:06:21 12:00:0{}", None),
        ("2024:06:21 12:00:0{}", "+02:00"),
        ("2024:06:21 12:00:00", "+02:00"),
        ("2099:06:21 12:00:0{}", "+02:00"),
        ("", None),
    ],
)
def test_overlapping_photos_give_one_sighting_whatever_their_clock(replay, tmp_path, clock, offset):
    photos = write_photos(tmp_path, clock, offset)
    (tmp_path / photos / "damaged.jpg").write_text("no picture")
    summary = replay(photos, *LENS, "--json").json
    assert (summary["frames"], summary["judged"], summary["skipped"]) == (SHOTS + 1, SHOTS, 1)
    assert_one_person(tmp_path / "photos-replay")
    saved = json.loads((tmp_path / "photos-replay" / "detections.json").read_text())
    assert saved["frames"][0]["name"] == "0.jpg"


def test_one_photo_is_enough(replay, tmp_path):
    assert replay(f"{write_photos(tmp_path)}/1.jpg", *LENS, "--out", "out").code == 0
    assert_one_person(tmp_path / "out", frames=1)


def test_what_is_missing_is_named_with_its_option_and_the_options_mend_it(replay, tmp_path):
    video = write_video(tmp_path, angles="")
    assert replay(video, "--out", "blind", "--json").json["warnings"][-1] == (
        "There is no map, since the lens is unknown (give --field-of-view or --focal-px); the "
        "camera pitch is unknown (give --pitch); the heading is unknown (give camera_heading in "
        "a CSV, with --telemetry)."
    )
    (tmp_path / "log.csv").write_text("time_s,camera_heading\n0,0\n1,0\n2,0\n3,0\n")
    mended = ("--field-of-view", 17.744, "--pitch", 90, "--telemetry", "log.csv")
    assert replay(video, *mended, "--out", "out").code == 0
    assert_one_person(tmp_path / "out")


def test_frames_that_are_not_on_the_map_are_counted(replay, tmp_path):
    video = write_video(tmp_path, entries=2)
    assert "map lacks 2 of 4 frames" in replay(video, *LENS, "--set", "max_age_s=0.5").err
    assert "height is under 3 m" in replay(video, *LENS, "--altitude", 1, "--out", "low").err


def test_the_source_options_overrule_a_bag_too(replay, tmp_path):
    messages = []
    for index, image, latitude, longitude in shots():
        state = FlightState(20, 45, heading_deg=0, latitude_deg=latitude, longitude_deg=longitude)
        stamp_ns = (1000 + index) * 10**9
        messages += [*telemetry_messages(state, stamp_ns), *camera_messages(image, None, stamp_ns)]
    given = ("--altitude", HEIGHT_M, "--pitch", 90, "--every", 2)
    assert replay(write_bag(tmp_path / "bag", messages), *LENS, *given).code == 0
    assert_one_person(tmp_path / "bag-replay", frames=2)


def test_what_needs_a_bag_is_refused_and_leaves_nothing(replay, dataset, tmp_path):
    photos = write_photos(tmp_path)
    for arguments, cause in (
        ((photos, "--without", "gimbal"), "needs a bag"),
        ((photos, "--dataset", dataset), "needs a bag"),
        ((photos, "--out", "photos/found"), "another --out"),
        ((dataset,), "is a dataset"),
    ):
        done = replay(*arguments)
        assert (done.code, cause in done.err) == (1, True)
    assert [path.name for path in tmp_path.rglob("*") if path.suffix != ".jpg"] == [photos]


def test_detect_ends_by_saying_how_to_see_where_things_are(command, blob_bundle, tmp_path):
    hint = command("detect", write_photos(tmp_path), "--model", blob_bundle).err.splitlines()[-1]
    assert all(way in hint for way in ("--annotated", "--json", "uav-experts replay"))
