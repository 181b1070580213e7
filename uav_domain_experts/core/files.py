"""Reading within limits, and writing so that an interruption leaves nothing that looks finished."""

import errno
import os
import shutil
import stat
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
    if os.path.ismount(destination):  # It could not be replaced, once all the work was done.
        raise SettingError(f"{destination} is a mounted disk: name a new folder inside it")
    destination.parent.mkdir(parents=True, exist_ok=True)
    scratch = Path(tempfile.mkdtemp(prefix=".partial-", dir=destination.parent))
    try:
        yield scratch / destination.name
        os.replace(scratch / destination.name, destination)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def is_inside(folder: Path, relative: str) -> bool:
    """Whether a path named by a file's contents stays within `folder`, links followed."""
    try:  # Before Python 3.13, `Path.resolve` raises on a loop of links.
        return Path(os.path.realpath(folder / relative)).is_relative_to(os.path.realpath(folder))
    except ValueError:  # It has a character that no path can hold.
        return False


def is_utf8(name: str) -> bool:
    """False for a file's name in an older encoding, which Python hands on as broken text."""
    return name == name.encode(errors="ignore").decode()


def read_limited(path: Path, limit_bytes: int) -> bytes:
    """Raises `OSError`, also for a larger file, and for a pipe or device, which may never end."""
    status = path.stat()
    if not stat.S_ISREG(status.st_mode):
        raise OSError(errno.EINVAL, "it is not a plain file", str(path))
    if status.st_size > limit_bytes:
        cause = f"its {status.st_size:,} bytes are past the limit of {limit_bytes:,}"
        raise OSError(errno.EFBIG, cause, str(path))
    return path.read_bytes()


def write_durably(path: Path, data: bytes | memoryview) -> None:
    """The name is durable only once the folder has been synced too."""
    path.unlink(missing_ok=True)  # What a crash left here may be a link to someone's original.
    with path.open("xb") as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())


def replace_durably(path: Path, data: bytes) -> None:
    """After a power cut, the file is either as it was or as it is to be."""
    partial = path.with_name(f".partial-{path.name}")
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        write_durably(partial, data)
        os.replace(partial, path)
    finally:
        partial.unlink(missing_ok=True)
    sync_folder(path.parent)


def sync_folder(folder: Path) -> None:
    """A new file survives a power cut only once its folder's entry has."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
