"""Finding and reading recipe files."""

from collections.abc import Hashable, Sequence
from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationError

from uav_domain_experts.core.errors import TrainingError
from uav_domain_experts.core.validation import describe
from uav_domain_experts.inference.bundle import shipped_names
from uav_domain_experts.training.recipe import Recipe

MAX_RECIPE_BYTES = 2**16

_PACKAGE = Path(__file__).resolve().parents[1]


class _Loader(yaml.SafeLoader):
    """Leaves scalars as text for the schema to read, so `2021-01-15` and `007` stay names."""

    yaml_implicit_resolvers = {
        first: [each for each in resolvers if each[0].endswith(":null")]
        for first, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        names = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in names:
                    raise yaml.YAMLError(f"line {key.start_mark.line + 1} repeats {key.value!r}")
                names.add(key.value)
        return super().construct_mapping(node, deep)


def shipped_recipes(package: Path = _PACKAGE) -> dict[str, Path]:
    """They are beside the package in a checkout, and under `share` where pip or colcon put it."""
    installed = (prefix / "share" / package.name for prefix in package.parents)
    for base in (package.parent, *installed):
        if files := sorted(base.glob("config/recipes/*.yaml"), key=lambda file: file.stem):
            return {file.stem: file for file in files}
    return {}


def read_recipe(
    name_or_path: str | Path, dataset: Path | None = None, changes: Sequence[str] = ()
) -> Recipe:
    """A string that names a shipped recipe means that one.

    `changes` such as `schedule.steps=500`, and `dataset`, take the place of what the file says.
    Paths in the file start from its folder, and those given here from the working folder.
    """
    shipped = shipped_recipes()
    named = shipped.get(name_or_path) if isinstance(name_or_path, str) else None
    path = named or Path(name_or_path).expanduser()
    if not path.is_file():
        raise TrainingError(
            f"{str(name_or_path)!r} is not a recipe: expected a YAML file, or one of the shipped "
            f"names ({', '.join(shipped)})"
        )
    if path.stat().st_size > MAX_RECIPE_BYTES:
        raise TrainingError(f"{path} is over the {MAX_RECIPE_BYTES:,} byte limit of a recipe")
    fields = _parse(path.read_bytes(), str(path))
    if not isinstance(fields, dict):
        raise TrainingError(f"{path} is not a recipe: expected lines such as `name: my-model`")
    fields = {key: value for key, value in fields.items() if value is not None}
    _anchor_paths(fields, path.parent)
    for change in changes:
        setting, equals, text = change.partition("=")
        if not equals:
            raise TrainingError(f"expected a setting such as schedule.steps=500, found {change!r}")
        _put(fields, setting.strip(), _parse(text, f"the value of {setting}"))
    if dataset is not None:
        _put(fields, "data.dataset", dataset)
    try:
        return Recipe.model_validate(fields)
    except ValidationError as error:
        raise TrainingError(f"{path}: {describe(error)}") from error


def _parse(text: bytes | str, origin: str) -> object:
    try:
        return yaml.load(text, _Loader)
    except (yaml.YAMLError, RecursionError) as error:
        raise TrainingError(f"cannot read {origin} as YAML: {error}") from error


def _anchor_paths(fields: dict[str, object], folder: Path) -> None:
    for name, key in (("data", "dataset"), ("model", "start_from"), ("model", "teacher")):
        section = fields.get(name)
        if not isinstance(section, dict) or not isinstance(value := section.get(key), str):
            continue
        if name == "data" or value not in shipped_names():
            section[key] = str((folder / Path(value).expanduser()).absolute())


def _put(fields: dict[str, object], setting: str, value: object) -> None:
    name, dot, rest = setting.partition(".")
    if not dot:
        fields[name] = value
    elif isinstance(section := fields.setdefault(name, {}), dict):
        _put(section, rest, value)
    else:
        raise TrainingError(f"cannot set {setting}: {name} is not a section")
