"""The nodes' parameters outside ROS, so that a bag is read with the settings it was flown with."""

import difflib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Literal, TypeVar, get_origin

from pydantic import BaseModel, ValidationError

from uav_domain_experts.core.errors import SettingError
from uav_domain_experts.core.validation import describe
from uav_domain_experts.sources.text_files import read_yaml

Settings = TypeVar("Settings", bound=BaseModel)

_SECTION = "ros__parameters"
_MAX_NAMESPACE_DEPTH = 4


def read_settings(
    model: type[Settings],
    files: Path | Sequence[Path] | None = None,
    assignments: Sequence[str] = (),
) -> Settings:
    """From ROS parameter files, whose other parameters are passed over, then `name=value`."""
    values: dict[str, object] = {}
    for path in [files] if isinstance(files, Path) else files or ():
        _add_file(model, values, path)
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
    return _validated(model, values)


def _validated(model: type[Settings], values: Mapping[str, object]) -> Settings:
    words = {
        name: value.lower()
        for name, value in values.items()
        if isinstance(value, str) and get_origin(model.model_fields[name].annotation) is Literal
    }
    try:
        return model.model_validate({**values, **words})
    except ValidationError as error:
        raise SettingError(describe(error)) from None


def _add_file(model: type[BaseModel], values: dict[str, object], path: Path) -> None:
    if not (sections := _sections(read_yaml(path))):
        raise SettingError(f"{path} is not a ROS parameter file: it has no ros__parameters")
    for section in sections:
        for name in section.keys() & model.model_fields:
            old, new = values.setdefault(name, section[name]), section[name]
            if old is not new and _validated(model, {name: old}) != _validated(model, {name: new}):
                raise SettingError(
                    f"{name} has different values for different nodes: {new!r} in {path}, and "
                    f"{old!r} before"
                )


def _sections(tree: object) -> list[dict[str, object]]:
    """Each node's parameters. A mapping that aliases repeat is looked into once on each level."""
    found: list[dict[str, object]] = []
    level = [tree]
    for _ in range(_MAX_NAMESPACE_DEPTH + 1):
        mappings = {id(each): each for each in level if isinstance(each, dict)}.values()
        sections = (each.get(_SECTION) for each in mappings)
        found += [each for each in sections if isinstance(each, dict)]
        level = [value for each in mappings for key, value in each.items() if key != _SECTION]
    return [{name.lower(): value for name, value in each.items()} for each in found]
