"""A bundle on disk: a folder with a manifest and the files that it names."""

import hashlib
import json
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from pydantic import ValidationError

from uav_domain_experts.core.errors import ModelError
from uav_domain_experts.core.files import is_inside, read_limited, staged
from uav_domain_experts.core.validation import describe
from uav_domain_experts.inference.arguments import require
from uav_domain_experts.inference.manifest import FORMAT_VERSION, Manifest
from uav_domain_experts.inference.self_contained import is_self_contained

DEFAULT_MODEL = "thermal"
MANIFEST = "manifest.json"
MAX_MANIFEST_BYTES = 2**24
MAX_FILE_BYTES = 2**31

_SHIPPED = Path(__file__).resolve().parents[1] / "models"


def shipped_names() -> list[str]:
    return sorted(path.parent.name for path in _SHIPPED.glob(f"*/{MANIFEST}"))


@dataclass(frozen=True)
class Bundle:
    path: Path
    manifest: Manifest

    @classmethod
    def open(cls, name_or_path: str | Path = DEFAULT_MODEL) -> "Bundle":
        """A string that names a shipped bundle means that one; `./thermal` means a folder."""
        require("the model", name_or_path, (str, os.PathLike), "a name or a path")
        shipped = name_or_path in shipped_names()
        path = _SHIPPED / name_or_path if shipped else Path(name_or_path).expanduser()
        if path.name == MANIFEST:
            path = path.parent
        if path.suffix.lower() == ".onnx" and path.is_file():
            raise ModelError(
                f"{path} is not a bundle: make one of it with `uav-experts model import`"
            )
        if not (path / MANIFEST).is_file():
            raise ModelError(
                f"{str(name_or_path)!r} is not a model: expected a folder with a {MANIFEST}, "
                f"or one of the shipped names ({', '.join(shipped_names())})"
            )
        manifest = _parse(path / MANIFEST)
        for name in manifest.files:
            if not is_inside(path, name) and not shipped:
                raise ModelError(f"{path / MANIFEST} names {name!r}, which is outside the bundle")
        return cls(path, manifest)

    @classmethod
    def write(cls, path: Path, manifest: Manifest, files: Mapping[str, bytes]) -> "Bundle":
        """Make a new bundle. `files` holds the contents of each file that the manifest names."""
        sums = {name: hashlib.sha256(files[name]).hexdigest() for name in manifest.files}
        text = manifest.model_copy(update={"sha256": sums}).model_dump_json(indent=2) + "\n"
        with staged(path) as folder:
            for name, content in {**files, MANIFEST: text.encode()}.items():
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                (folder / name).write_bytes(content)
        return cls.open(path)

    def read(self, name: str) -> bytes:
        """The contents of a file that the manifest names, checked against its checksum."""
        content = _read(self.path / name, MAX_FILE_BYTES)
        if hashlib.sha256(content).hexdigest() != self.manifest.sha256.get(name):
            raise ModelError(
                f"{self.path / name} does not match its sha256 in {MANIFEST}: it is damaged or "
                "was changed. Copy the bundle again"
            )
        is_graph = name in (*self.manifest.graphs, *self.manifest.int8.values())
        if is_graph and not is_self_contained(content):
            raise ModelError(
                f"{self.path / name} is damaged, holds a compiled engine or keeps tensors in other "
                "files: make the bundle from a plain export with `uav-experts model import`"
            )
        return content


def read_text(path: Path) -> str:
    """A small text file that describes a model."""
    try:
        return _read(path, MAX_MANIFEST_BYTES).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise ModelError(f"{path} is not text in UTF-8: {error}") from error


def read_json(path: Path) -> object:
    try:
        return json.loads(read_text(path))
    except (ValueError, RecursionError) as error:
        raise ModelError(f"{path} is not JSON in UTF-8: {error}") from error


def _read(path: Path, limit_bytes: int) -> bytes:
    try:
        return read_limited(path, limit_bytes)
    except FileNotFoundError:
        raise ModelError(f"{path} is missing") from None
    except OSError as error:
        raise ModelError(f"cannot read {path}: {error.strerror}") from error


def _parse(path: Path) -> Manifest:
    fields = read_json(path)
    version = fields.get("format_version") if isinstance(fields, dict) else None
    if not isinstance(version, int):
        raise ModelError(f"{path} is not a bundle's manifest: it has no format_version")
    if version > FORMAT_VERSION:
        raise ModelError(
            f"{path} has format version {version}, and this release reads up to "
            f"{FORMAT_VERSION}: upgrade uav_domain_experts"
        )
    try:
        return Manifest.model_validate(fields)
    except ValidationError as error:
        raise ModelError(f"{path}: {describe(error)}") from error
