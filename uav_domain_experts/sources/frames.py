"""Opening a bag, a video or photos as a run of frames with their flight states."""

from pathlib import Path

from uav_domain_experts.core.errors import SourceError
from uav_domain_experts.sources.bag_frames import BagFrames
from uav_domain_experts.sources.bags import is_bag
from uav_domain_experts.sources.options import SourceOptions
from uav_domain_experts.sources.source import FrameSource, SourceFrame, SourceKind
from uav_domain_experts.sources.walking import PHOTO_SUFFIXES, VIDEO_SUFFIXES, find_files

__all__ = [
    "FrameSource",
    "SourceFrame",
    "SourceKind",
    "SourceOptions",
    "open_frames",
    "source_kind",
]


def source_kind(path: Path) -> SourceKind | None:
    if not path.exists():
        return None
    if is_bag(path):
        return "bag"
    if path.is_dir():
        return "photos" if find_files(path, PHOTO_SUFFIXES) else None
    suffix = path.suffix.lower()
    return "photos" if suffix in PHOTO_SUFFIXES else "video" if suffix in VIDEO_SUFFIXES else None


def open_frames(
    path: Path, options: SourceOptions | None = None, kind: SourceKind | None = None
) -> FrameSource:
    """Use the result in a `with` block. `kind` is for a file whose name does not tell."""
    path, options = Path(path), options or SourceOptions()
    for named in (path, options.telemetry_file):
        if named is not None and not named.exists():
            raise SourceError(f"{named} does not exist")
    kind = kind or source_kind(path)
    if kind == "bag":
        return BagFrames(path, options)
    if kind == "video":
        from uav_domain_experts.sources.video_frames import VideoFrames

        return VideoFrames(path, options)
    if kind == "photos":
        from uav_domain_experts.sources.photo_frames import PhotoFrames

        return PhotoFrames(path, options)
    raise SourceError(f"{path} is not a bag, a video or photos{_advice(path)}")


def _advice(path: Path) -> str:
    if path.suffix.lower() in (".srt", ".csv"):
        return ": name the video or the folder of photos, and give this file with --telemetry"
    inside = find_files(path, (*VIDEO_SUFFIXES, ".mcap", ".db3", ".bag")) if path.is_dir() else []
    if inside:
        first = inside[0].parent if inside[0].suffix in (".mcap", ".db3") else inside[0]
        return f": name one of those in it, such as {first}"
    return ""
