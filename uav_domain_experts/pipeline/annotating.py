"""Saving frames with their boxes drawn, as a video or as pictures."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path, PurePosixPath

from uav_domain_experts.core.detections import Detections
from uav_domain_experts.core.drawing import annotate
from uav_domain_experts.core.errors import SettingError
from uav_domain_experts.core.files import staged
from uav_domain_experts.core.frame import Frame
from uav_domain_experts.datasets.writer import safe_name
from uav_domain_experts.messages.codecs import encode_image
from uav_domain_experts.pipeline.naming import numbered
from uav_domain_experts.sources.video import VideoWriter
from uav_domain_experts.sources.walking import PHOTO_SUFFIXES, VIDEO_SUFFIXES

Draw = Callable[[str, Frame, Detections], None]


@contextmanager
def open_annotations(destination: Path, class_names: Sequence[str], fps: float) -> Iterator[Draw]:
    """Yield a function that takes each frame with its name. The output appears only on success."""
    suffix = destination.suffix.lower()
    if suffix != ".mp4" and suffix in (*VIDEO_SUFFIXES, *PHOTO_SUFFIXES):
        raise SettingError(f"annotated frames go to an .mp4 file or a folder, not to {destination}")
    with staged(destination) as path:
        if suffix == ".mp4":
            with VideoWriter(path, fps) as video:
                yield lambda _, frame, found: video.write(annotate(frame, found, class_names))
            return
        path.mkdir()

        def save(name: str, frame: Frame, found: Detections) -> None:
            _free_path(path, name).write_bytes(
                encode_image(annotate(frame, found, class_names)).data
            )

        yield save


def _free_path(folder: Path, name: str) -> Path:
    if PurePosixPath(name).suffix.lower() in PHOTO_SUFFIXES:
        name = name.rpartition(".")[0]
    paths = (folder / f"{stem}.jpg" for stem in numbered(safe_name(name)))
    return next(path for path in paths if not path.exists())
