"""Adding frames to a dataset, so that a power cut costs only those since the last sync."""

import os
import re
import unicodedata
from collections import deque
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from pathlib import Path, PurePosixPath
from types import TracebackType

from uav_domain_experts.core.errors import DatasetError
from uav_domain_experts.core.files import is_inside, is_utf8, staged, sync_folder, write_durably
from uav_domain_experts.datasets import folder, schema
from uav_domain_experts.datasets.labels import Labels
from uav_domain_experts.datasets.records import NEW, Record, ScoringProtocol, local_day
from uav_domain_experts.messages.codecs import EncodedImage

_THREADS = 4
_IMAGES_IN_FLIGHT = 8
_FRAMES_PER_SYNC = 512


class DatasetWriter:
    """Creates the dataset at `root`, or appends to the one that is there.

    The class ids of added labels index `class_names`; they are joined to the dataset's classes by
    name. A frame's line is written only after its image is on the disk, so no line ever names an
    image that a power cut took. Use it from one thread at a time.

    With `all_or_nothing`, no frame counts until a clean close.
    """

    def __init__(
        self,
        root: Path,
        class_names: Sequence[str] = (),
        *,
        category_ids: Sequence[int] | None = None,
        protocol: ScoringProtocol = "coco",
        all_or_nothing: bool = False,
    ) -> None:
        self.root = root = Path(root)
        self._all_or_nothing = all_or_nothing
        names = tuple(class_names)
        wanted = tuple(range(1, len(names) + 1) if category_ids is None else category_ids)
        if not (root / schema.MANIFEST_FILE).exists():
            _create(root, schema.Manifest(protocol=protocol).with_classes(names, wanted))
        folder.read_manifest(root)
        self._log = folder.lock(root)
        try:
            self._resume(names, wanted)
        except BaseException:
            self._log.close()
            raise
        self._pool = ThreadPoolExecutor(_THREADS, thread_name_prefix="dataset")
        self._in_flight: deque[Future[None]] = deque()
        self._lines: list[bytes] = []
        self._unlisted_images: list[Path] = []
        self._unsynced_folders: set[Path] = set()
        self._flight_folders: dict[str, str] = {}
        self._failure: BaseException | None = None

    def _resume(self, names: tuple[str, ...], category_ids: tuple[int, ...]) -> None:
        found = folder.read_manifest(self.root)
        self._ids: set[int] = set()
        intact = 0
        for record, end in folder.read_frames(self.root, found):
            self._ids.add(record.id)
            intact = end
        self._next_id = max(self._ids, default=0) + 1
        self._log.truncate(intact)
        if intact:
            with (self.root / schema.FRAMES_FILE).open("rb") as file:
                file.seek(intact - 1)
                if file.read() != b"\n":
                    self._log.write(b"\n")
        self._manifest = found.with_classes(names, category_ids)
        self._class_ids = [self._manifest.class_names.index(name) for name in names]
        self._has_new_classes = self._manifest != found

    def add(self, record: Record, image: EncodedImage | None = None) -> Record:
        """Queue a frame, and return it as stored. It waits only while the disk is behind.

        The image is kept byte for byte. The record keeps its id if that is free, takes the
        image's size, and gets a name and a day if it has none.
        """
        self._raise_failure()
        number = self._next_id if record.id == NEW or record.id in self._ids else record.id
        relative, width, height = None, record.width, record.height
        name = record.name or f"{number:06d}"
        if not is_utf8(record.flight + name):
            raise DatasetError(f"{name!r} of {record.flight!r} is not named in UTF-8: rename it")
        if image is not None:
            suffix, width, height = image.suffix, image.width, image.height
            stem = f"{number:06d}-{safe_name(PurePosixPath(name).stem)}" if record.name else name
            relative = f"{self._flight_folder(record.flight)}/{stem}{suffix}"
            name = record.name or name + suffix
        try:
            stored = replace(
                record,
                id=number,
                name=name,
                image=relative,
                width=width,
                height=height,
                day=record.day or local_day(record.state),
                labels=self.numbered(record.labels),
            )
            line = schema.format_frame(stored, len(self._manifest.class_names))
        except (ValueError, OverflowError) as error:
            raise DatasetError(f"cannot store {name}: {schema.explain(error)}") from None
        if image is not None and relative is not None:
            self.wait(_IMAGES_IN_FLIGHT - 1)
            path = self.root / relative
            self._in_flight.append(self._pool.submit(write_durably, path, image.data))
            self._unlisted_images.append(path)
            self._unsynced_folders.add(path.parent)
        self._lines.append(line)
        self._ids.add(number)
        self._next_id = max(self._next_id, number + 1)
        if len(self._lines) >= _FRAMES_PER_SYNC and not self._all_or_nothing:
            self.sync()
        return stored

    def wait(self, leaving: int = 0) -> None:
        """Return once the images can be read, but for the last `leaving`."""
        while len(self._in_flight) > leaving and self._failure is None:
            self._failure = self._in_flight.popleft().exception()
        self._raise_failure()

    def sync(self) -> None:
        """Return once every frame added so far would survive a power cut."""
        self.wait()
        if not self._lines:
            return
        try:
            if self._has_new_classes:
                folder.write_manifest(self.root, self._manifest)
                self._has_new_classes = False
            while self._unsynced_folders:
                sync_folder(self._unsynced_folders.pop())
            self._unlisted_images.clear()
            unwritten = memoryview(b"".join(self._lines))
            while unwritten:
                unwritten = unwritten[self._log.write(unwritten) :]
            os.fsync(self._log.fileno())
        except OSError as error:
            self._failure = error
        self._raise_failure()
        self._lines.clear()

    def close(self) -> None:
        """Sync and let go. After a failure, which has been raised already, it only lets go."""
        try:
            if self._failure is None and not self._log.closed:
                self.sync()
                counted = self._manifest.model_copy(update={"frames": len(self._ids)})
                folder.write_manifest(self.root, counted)
        finally:
            self._release()

    def numbered(self, labels: Labels | None) -> Labels | None:
        """The labels with the class ids that they have in the dataset."""
        return None if labels is None else labels.renumbered(self._class_ids)

    def __enter__(self) -> "DatasetWriter":
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        if error is not None and self._all_or_nothing:
            self._release()
        self.close()

    def _release(self) -> None:
        self._pool.shutdown(cancel_futures=True)
        while self._unlisted_images:
            with suppress(OSError):
                self._unlisted_images.pop().unlink()
        self._log.close()

    def _flight_folder(self, flight: str) -> str:
        if flight not in self._flight_folders:
            relative = f"{schema.IMAGES_FOLDER}/{safe_name(flight)}"
            if not is_inside(self.root, relative):
                raise DatasetError(f"{self.root / relative} is a link out of the dataset's folder")
            (self.root / relative).mkdir(parents=True, exist_ok=True)
            self._unsynced_folders |= {self.root, self.root / schema.IMAGES_FOLDER}
            self._flight_folders[flight] = relative
        return self._flight_folders[flight]

    def _raise_failure(self) -> None:
        if self._failure is not None:
            raise DatasetError(f"cannot write to {self.root}: {self._failure}") from self._failure


def safe_name(text: str) -> str:
    """Anyone's text as one part of a path that every file system takes, and never a formula."""
    name = re.sub(r'[\x00-\x1f<>:"/\\|?*]', "_", unicodedata.normalize("NFC", text))
    name = name.encode(errors="ignore")[:160].decode(errors="ignore")
    return name.lstrip(".=+-@ ").rstrip(". ") or "_"


def _create(root: Path, manifest: schema.Manifest) -> None:
    with staged(root) as scratch:
        scratch.mkdir()
        write_durably(scratch / schema.FRAMES_FILE, b"")
        folder.write_manifest(scratch, manifest)
    sync_folder(root.resolve().parent)
