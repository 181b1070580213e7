"""A photo or a folder of them, with the telemetry in their tags or in a CSV."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from uav_domain_experts.core.errors import ImageError, SourceError
from uav_domain_experts.core.files import read_limited
from uav_domain_experts.core.pixels import MAX_IMAGE_BYTES, Image
from uav_domain_experts.messages.codecs import EncodedImage
from uav_domain_experts.sources.options import SourceOptions
from uav_domain_experts.sources.photo_tags import read_tags
from uav_domain_experts.sources.readings import camera_for, completed
from uav_domain_experts.sources.source import FrameSource, SourceFrame, Thinning
from uav_domain_experts.sources.tables import NoHeader
from uav_domain_experts.sources.telemetry_csv import PhotoLookup, TelemetryCsv
from uav_domain_experts.sources.walking import PHOTO_SUFFIXES, VIDEO_SUFFIXES, find_files


class PhotoFrames(FrameSource):
    """In order of name, subfolders included. Each is turned upright as its EXIF tag says."""

    kind = "photos"

    def __init__(self, path: Path, options: SourceOptions) -> None:
        super().__init__(path, options)
        self._folder = path if path.is_dir() else path.parent
        self._photos = find_files(path, PHOTO_SUFFIXES) if path.is_dir() else [path]
        self.total = None if options.every_s else len(self._photos)
        self._table = self._find_table()
        if path.is_dir() and (videos := find_files(path, VIDEO_SUFFIXES)):
            self.problems.report(f"Videos such as {videos[0]} are not read: name each by itself")

    def __iter__(self) -> Iterator[SourceFrame]:
        thinning = Thinning(self.options.every_s)
        unlisted = []
        for index, path in enumerate(self._photos):
            name = path.relative_to(self._folder).as_posix()
            try:
                photo = read_photo(path)
            except ImageError as error:
                self.skip(name, error)
                continue
            reading, orientation = read_tags(photo)
            if self._table is not None:
                if listed := self._table[1](name, index, reading):
                    reading = listed.over(reading)
                else:
                    unlisted.append(name)
            reading = completed(reading, self.options)
            clock_ns = reading.state.utc_ns or reading.local_ns
            if not thinning.keeps(clock_ns):
                continue
            size = (photo.width, photo.height) if orientation < 5 else (photo.height, photo.width)
            yield SourceFrame(
                index=index,
                name=name,
                stamp_ns=reading.state.utc_ns,
                state=reading.state,
                provenance=reading.provenance,
                camera=camera_for(*size, self.options, reading),
                read=partial(upright, photo, orientation),
                original=photo if orientation == 1 else None,
                lossless=True,
                day=reading.day,
                clock_ns=clock_ns,
            )
        if unlisted and self._table is not None:
            self.problems.report(
                f"{self._table[0]} has no row for {len(unlisted)} photos, such as {unlisted[0]}"
            )

    def _find_table(self) -> tuple[Path, PhotoLookup] | None:
        """The CSV given by hand, or else the one telemetry CSV in the folder."""
        if (named := self.options.telemetry_file) is not None:
            return named, TelemetryCsv(named, self.options).for_photos()
        tables = {}
        for path in sorted(self.path.glob("[!.]*.[cC][sS][vV]")):
            try:
                tables[path] = TelemetryCsv(path, self.options).for_photos()
            except NoHeader as error:
                self.problems.report(f"{error}, so it is not used")
        if len(tables) > 1:
            names = " and ".join(path.name for path in tables)
            raise SourceError(f"{self.path} has telemetry in {names}: choose with --telemetry")
        return next(iter(tables.items()), None)


def read_photo(path: Path) -> EncodedImage:
    try:
        return EncodedImage.from_bytes(read_limited(path, MAX_IMAGE_BYTES))
    except OSError as error:
        raise ImageError(f"it cannot be read: {error.strerror}") from None


def upright(photo: EncodedImage, orientation: int) -> Image:
    """Decoded, and turned as an EXIF orientation says."""
    image = photo.decode()
    if orientation >= 5:
        image = image.swapaxes(0, 1)
    if orientation in (2, 3, 6, 7):
        image = image[:, ::-1]
    if orientation in (3, 4, 7, 8):
        image = image[::-1]
    return np.ascontiguousarray(image)
