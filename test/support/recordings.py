"""Small videos, photos and bags with known telemetry."""

import io

import numpy as np
import PIL.Image
from PIL.ExifTags import IFD, Base

from support.images import picture
from uav_domain_experts.sources.bag_writer import BagWriter
from uav_domain_experts.sources.frames import SourceOptions, open_frames
from uav_domain_experts.sources.video import VideoWriter

START_NS = 1_718_971_200 * 10**9  # Noon UTC on 21 June 2024.


def read_frames(path, **options):
    with open_frames(path, SourceOptions(**options)) as source:
        return list(source), source.problems


def write_video(path, frames=20, fps=10):
    """Frame i has the level 20 + 10 i."""
    with VideoWriter(path, fps) as video:
        for index in range(frames):
            video.write(np.full((32, 48), 20 + 10 * index, np.uint8))
    return path


def write_photo(path, image=None, xmp="", orientation=1, exif=(), gps=()):
    tags = PIL.Image.Exif()
    tags[Base.Orientation] = orientation
    tags[IFD.Exif], tags[IFD.GPSInfo] = dict(exif), dict(gps)
    file = io.BytesIO()
    pixels = picture(channels=1) if image is None else image
    PIL.Image.fromarray(pixels).save(file, "JPEG", exif=tags, xmp=xmp.encode(), quality=95)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(file.getvalue())
    return path


def write_bag(path, messages):
    with BagWriter(path) as writer:
        for message in messages:
            writer.write(message.topic, message.type, message.arrival_ns, message.data)
    return path
