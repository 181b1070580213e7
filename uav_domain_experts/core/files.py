"""Writing so that an interrupted command leaves nothing that looks finished."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from uav_domain_experts.core.errors import SettingError


@contextmanager
def staged(destination: Path, *, replace: bool = False) -> Iterator[Path]:
    """Yield a path at which to make a file or folder; it becomes `destination` on success.

    The path has the same name as `destination`. An existing file is replaced only if `replace`
    says so, and a folder with anything in it never is.
    """
    destination = destination.resolve()
    taken = any(destination.iterdir()) if destination.is_dir() else destination.exists()
    if taken and not (replace and destination.is_file()):
        raise SettingError(f"{destination} already exists: choose another name, or remove it")
    destination.parent.mkdir(parents=True, exist_ok=True)
    scratch = Path(tempfile.mkdtemp(prefix=".partial-", dir=destination.parent))
    try:
        yield scratch / destination.name
        os.replace(scratch / destination.name, destination)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def is_inside(folder: Path, relative: str) -> bool:
    """Whether a path named by a file's contents stays within `folder`, links followed."""
    return "\0" not in relative and (folder / relative).resolve().is_relative_to(folder.resolve())


def sync_folder(folder: Path) -> None:
    """A new file survives a power cut only once its folder's entry has."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
