"""Reading other people's text files, within limits."""

from pathlib import Path

import yaml

from uav_domain_experts.core.errors import SourceError
from uav_domain_experts.core.files import read_limited

MAX_TEXT_BYTES = 2**28
"""256 MiB: a day of telemetry at 30 Hz."""
MAX_YAML_BYTES = 2**22


def read_text(path: Path, limit_bytes: int = MAX_TEXT_BYTES) -> str:
    """Every line ends in a line feed, however it was saved."""
    try:
        text = read_limited(path, limit_bytes).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise SourceError(f"{path} is not UTF-8 (byte {error.start}): save it as UTF-8") from None
    except OSError as error:
        raise SourceError(f"cannot read {path}: {error.strerror}") from None
    return text.replace("\r\n", "\n").replace("\r", "\n")


def read_yaml(path: Path) -> object:
    """Lists, mappings and text, for a schema to read: a name may well be `no` or `007`.

    No tag is acted on. An alias is the same object again, so never walk the whole result.
    """
    try:
        return yaml.load(read_text(path, MAX_YAML_BYTES), yaml.BaseLoader)
    except (yaml.YAMLError, ValueError, OverflowError, RecursionError) as error:
        raise SourceError(f"{path} is not valid YAML: {error}") from None
