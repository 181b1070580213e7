"""The nodes' parameters outside ROS, so that a bag is read with the settings it was flown with."""

import difflib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Literal, TypeVar, get_origin

import yaml
from pydantic import BaseModel, ValidationError

from uav_domain_experts.core.errors import SettingError
from uav_domain_experts.core.validation import describe
from uav_domain_experts.sources.tables import read_text

Settings = TypeVar("Settings", bound=BaseModel)

_MAX_NAMESPACE_DEPTH = 4


def read_settings(
    model: type[Settings],
    files: Path | Sequence[Path] | None = None,
    assignments: Sequence[str] = (),
) -> Settings:
    """From ROS parameter files, whose other parameters are passed over, then `name=value`."""
    values: dict[str, object] = {}
    for path in [files] if isinstance(files, Path) else files or ():
        _add_file(values, path, list(model.model_fields))
    for assignment in assignments:
        name, equals, value = (
            part.strip() for part in assignment.replace(":=", "=").partition("=")
        )
        if not equals:
            raise SettingError(f"expected NAME=VALUE, found {assignment!r}")
        if name not in model.model_fields:
            close = difflib.get_close_matches(name, model.model_fields) or list(model.model_fields)
            raise SettingError(f"there is no setting {name!r}: try {', '.join(close)}")
        values[name] = value
    for name, chosen in values.items():
        if isinstance(chosen, str) and get_origin(model.model_fields[name].annotation) is Literal:
            values[name] = chosen.lower()
    try:
        return model.model_validate(values)
    except ValidationError as error:
        raise SettingError(describe(error)) from None


def _add_file(values: dict[str, object], path: Path, names: Sequence[str]) -> None:
    try:
        sections = list(_sections(yaml.safe_load(read_text(path)), _MAX_NAMESPACE_DEPTH))
    except yaml.YAMLError as error:
        raise SettingError(f"{path} is not YAML: {error}") from None
    if not sections:
        raise SettingError(f"{path} is not a ROS parameter file: it has no ros__parameters")
    for section in sections:
        for name in section.keys() & names:
            if values.setdefault(name, section[name]) != section[name]:
                raise SettingError(
                    f"{name} has different values for different nodes: {section[name]!r} in "
                    f"{path}, and {values[name]!r} before"
                )


def _sections(tree: object, depth: int) -> Iterator[dict[str, object]]:
    if isinstance(tree, dict) and depth >= 0:
        for key, value in tree.items():
            if key == "ros__parameters" and isinstance(value, dict):
                yield {str(name).lower(): setting for name, setting in value.items()}
            else:
                yield from _sections(value, depth - 1)
