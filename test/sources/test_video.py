import av
import numpy as np
import pytest
from support.images import picture
from support.recordings import read_frames, write_video

from uav_domain_experts.core.errors import SourceError
from uav_domain_experts.core.flight import FlightState
from uav_domain_experts.sources.video import VideoWriter

SRT = "".join(
    f"{s + 1}\n00:00:0{s},000 --> 00:00:0{s + 1},000\n2024-06-21 12:00:0{s}\n"
    f"[focal_len : 240] [rel_alt: {10 * s}.0] [gb_pitch: -45.0]\n\n"
    for s in range(3)
)


@pytest.fixture
def video(tmp_path):
    return write_video(tmp_path / "DJI ü%03d.MP4")


def test_the_writer_makes_h264_from_frames_of_any_size_and_depth(tmp_path):
    with VideoWriter(tmp_path / "a.mp4", 29.97) as writer:
        for image in (picture(33, 47), picture(channels=1, dtype=np.uint16), picture(64, 64)):
            writer.write(image)
    with av.open(str(tmp_path / "a.mp4")) as file:
        stream = file.streams.video[0]
        assert (stream.codec_context.name, float(stream.average_rate)) == (
            "h264",
            pytest.approx(29.97),
        )
        assert [(frame.width, frame.height) for frame in file.decode(stream)] == [(48, 34)] * 3


def test_each_frame_gets_the_telemetry_of_its_own_time(video):
    video.with_suffix(".SRT").write_text(SRT)
    frames, problems = read_frames(video)
    assert [frame.read().mean() for frame in frames] == pytest.approx(range(20, 220, 10), abs=4)
    assert [frame.state.altitude_m for frame in frames] == pytest.approx(range(20))
    assert (frames[5].stamp_ns, frames[5].day, problems) == (500_000_000, "2024-06-21", [])
    assert frames[5].camera.focal_px == pytest.approx(33.3, abs=0.1)


def test_a_csv_overrules_the_srt_and_the_hand_overrules_both(video):
    video.with_suffix(".srt").write_text(SRT)
    video.with_suffix(".csv").write_text("time_s,agl_m,night\n0,70,no\n2,70,no")
    (frame, *_), _ = read_frames(video, given=FlightState(night=True), focal_px=900)
    assert frame.state == FlightState(70, 45, True, "ground")
    sources = {name: origin.source for name, origin in frame.provenance.items()}
    assert sources == {"altitude_m": "CSV", "pitch_deg": "SRT", "night": "given"}
    assert frame.camera.focal_px == 900


def test_thinning_keeps_its_pace(video):
    assert [frame.index for frame in read_frames(video, every_s=0.25)[0]] == [
        *(0, 3, 5, 8, 10, 13, 15, 18)
    ]


def test_an_empty_srt_costs_only_the_telemetry_unless_it_was_asked_for(video):
    video.with_suffix(".srt").touch()
    frames, (problem,) = read_frames(video)
    assert (len(frames), frames[0].state) == (20, FlightState())
    assert "it is empty" in problem
    with pytest.raises(SourceError, match="it is empty"):
        read_frames(video, telemetry_file=video.with_suffix(".srt"))


def test_a_log_that_misses_the_video_is_reported(video):
    video.with_suffix(".csv").write_text("time_s,altitude_m\n100,70\n102,70")
    frames, (problem,) = read_frames(video)
    assert frames[0].state == FlightState()
    assert "covers 100 to 102 s" in problem


def test_a_video_cut_short_keeps_its_first_frames(tmp_path):
    path = tmp_path / "cut.mp4"
    with VideoWriter(path, 10) as writer:
        for image in np.random.default_rng(0).integers(0, 255, (20, 64, 64), np.uint8):
            writer.write(image)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    frames, (problem,) = read_frames(path)
    assert 4 < len(frames) < 16
    assert "of its 20 frames" in problem
    path.write_bytes(path.read_bytes()[:30])
    with pytest.raises(SourceError, match="cannot be read as a video"):
        read_frames(path)
