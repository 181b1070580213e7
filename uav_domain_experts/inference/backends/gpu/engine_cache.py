"""Where built engines are kept between runs."""

import hashlib
import logging
import os
import stat
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from uav_domain_experts.core.files import staged

log = logging.getLogger(__name__)

FOLDER_VARIABLE = "UAV_EXPERTS_ENGINES"

_NAME_LENGTH = 24


class EngineCache:
    """Reads from all of its folders, and writes to the first that can be written.

    A file's name holds its checksum, since TensorRT would load an engine with damaged weights.
    An engine that cannot be kept is only a warning, unless that is `required`.
    """

    def __init__(self, folders: Sequence[Path], *, required: bool = False) -> None:
        self.folders, self._required = tuple(folders), required

    @classmethod
    def usual(cls) -> "EngineCache":
        """The folder that the user chose, the user's cache, then one among the temporary files."""
        folders = [Path(chosen).expanduser()] if (chosen := os.getenv(FOLDER_VARIABLE)) else []
        with suppress(RuntimeError):  # A service may have no home.
            home = os.getenv("XDG_CACHE_HOME") or Path.home() / ".cache"
            folders.append(Path(home, "uav_domain_experts", "engines"))
        with suppress(OSError):
            temporary = Path(tempfile.gettempdir(), f"uav-experts-engines-{os.getuid()}")
            temporary.mkdir(mode=0o700, exist_ok=True)
            # An engine is a program, and anybody may have made a folder of this name.
            found = temporary.lstat()
            if (found.st_uid, found.st_mode) == (os.getuid(), stat.S_IFDIR | 0o700):
                folders.append(temporary)
        return cls(folders)

    def read(self, key: str) -> bytes | None:
        for folder in self.folders:
            with suppress(OSError):
                for path in folder.glob(f"{key[:_NAME_LENGTH]}-*.engine"):
                    if path.name == _name(key, plan := path.read_bytes()):
                        return plan
        return None

    def write(self, key: str, plan: bytes) -> None:
        for folder in self.folders:
            try:
                for stale in folder.glob(f"{key[:_NAME_LENGTH]}-*.engine"):
                    stale.unlink()
                with staged(folder / _name(key, plan), replace=True) as path:
                    path.write_bytes(plan)
                return
            except OSError as error:
                if self._required:
                    raise
                log.warning("Cannot keep the engine in %s: %s", folder, error.strerror)
        log.warning("It will be built again next time: set %s to a folder", FOLDER_VARIABLE)


def _name(key: str, plan: bytes) -> str:
    return f"{key[:_NAME_LENGTH]}-{hashlib.sha256(plan).hexdigest()[:_NAME_LENGTH]}.engine"
