"""A training recipe: a validated YAML file."""

from pathlib import Path
from typing import Annotated, Literal

import yaml
from pydantic import Field, PositiveFloat, PositiveInt, ValidationError, model_validator

from uav_domain_experts.core.domains import Axis, AxisName
from uav_domain_experts.core.errors import TrainingError
from uav_domain_experts.core.validation import Fraction, Section, describe
from uav_domain_experts.datasets.splitting import Grouping
from uav_domain_experts.inference.manifest import MAX_INPUT_SIDE, TrainingCamera

_MAX_RECIPE_BYTES = 2**20

Side = Annotated[int, Field(gt=0, le=MAX_INPUT_SIDE, multiple_of=32)]


class Data(Section):
    """Frames outside the splits `val` and `test` are trained on, less those that are held out.

    Held-out frames stop training, gate the experts and set the threshold. They are whole flights
    or days: those named in `held_out`, or else about `held_out_share` of the frames.
    """

    dataset: Path | None = None
    held_out: tuple[str, ...] = ()
    held_out_by: Grouping = "flight"
    held_out_share: float = Field(default=0.15, gt=0, lt=1)
    unchecked_labels: bool = False
    memory_mb: PositiveInt = 2048

    model_config = Section.model_config | {"coerce_numbers_to_str": True}


class Model(Section):
    """`start_from` and `teacher` are bundles that have weights."""

    family: str = "realtime"
    variant: str = "small"
    input_size: tuple[Side, Side] = (640, 512)
    conditioned: bool = True
    pretrained: bool = True
    start_from: str | None = None
    teacher: str | None = None


class Augmentation(Section):
    """Shares are of the crops. `zoom` is the most that a crop is shrunk and enlarged."""

    crop_px: Side = 320
    zoom: tuple[PositiveFloat, PositiveFloat] = (0.55, 1.8)
    near_object_share: Fraction = 0.6
    tone: float = Field(default=1.0, ge=0, le=2)
    inverted_share: Fraction = 0.0
    missing_telemetry_share: Fraction = 0.12
    wrong_telemetry_share: Fraction = 0.03

    @model_validator(mode="after")
    def _check_zoom(self) -> "Augmentation":
        if not self.zoom[0] <= 1 <= self.zoom[1]:
            raise ValueError("zoom runs from at most 1 to at least 1, such as [0.6, 1.6]")
        return self


class Schedule(Section):
    """Training keeps its best check, and stops after `patience` checks in a row without a gain."""

    steps: PositiveInt = 20000
    batch: int = Field(default=64, ge=2)
    learning_rate: PositiveFloat = 3e-3
    weight_decay: float = Field(default=0.05, ge=0)
    checks: PositiveInt = 10
    patience: PositiveInt = 5


class ExpertSchedule(Schedule):
    steps: PositiveInt = 600
    learning_rate: PositiveFloat = 5e-4
    checks: PositiveInt = 3
    patience: PositiveInt = 2


class Experts(Section):
    """`split` is the paper's notation: axes joined by hyphens, then `@` and the stages shared."""

    split: str = Field(pattern=r"^(altitude|pitch|light)(-(altitude|pitch|light))*@(\d+|backbone)$")
    edges: dict[Literal["altitude", "pitch"], tuple[float, ...]] = {}
    schedule: ExpertSchedule = ExpertSchedule()
    min_held_out_objects: PositiveInt = 100
    min_gain_ap: float = Field(default=0.1, ge=0)

    @property
    def axes(self) -> list[Axis]:
        given: dict[AxisName, tuple[float, ...]] = dict(self.edges.items())
        usual = map(Axis.parse, self.split.partition("@")[0].split("-"))
        return [Axis(axis.name, given.get(axis.name, axis.edges)) for axis in usual]

    @property
    def shared_stages(self) -> int | None:
        """`None` shares the whole backbone."""
        stages = self.split.partition("@")[2]
        return None if stages == "backbone" else int(stages)

    @model_validator(mode="after")
    def _check_axes(self) -> "Experts":
        names = [axis.name for axis in self.axes]
        if len(set(names)) < len(names):
            raise ValueError(f"{self.split!r} names an axis twice")
        if unused := set(self.edges) - set(names):
            raise ValueError(f"edges are given for {unused.pop()}, which {self.split!r} lacks")
        return self


class Recipe(Section):
    name: str = Field(pattern=r"^\w[\w.-]*$")
    description: str = ""
    licence: str = "unknown"
    credits: tuple[str, ...] = ()
    seed: int = Field(default=0, ge=0)
    camera: TrainingCamera
    data: Data = Data()
    model: Model = Model()
    augmentation: Augmentation = Augmentation()
    schedule: Schedule = Schedule()
    experts: Experts | None = None


def read_recipe(path: Path, dataset: Path | None = None) -> Recipe:
    """`dataset` takes the place of the one that the recipe names."""
    try:
        if path.stat().st_size > _MAX_RECIPE_BYTES:
            raise TrainingError(f"{path} is over the {_MAX_RECIPE_BYTES:,} byte limit of a recipe")
        recipe = Recipe.model_validate(yaml.safe_load(path.read_bytes()))
    except OSError as error:
        raise TrainingError(f"cannot read the recipe {path}: {error.strerror}") from error
    except yaml.YAMLError as error:
        raise TrainingError(f"{path} is not YAML: {error}") from error
    except ValidationError as error:
        raise TrainingError(f"{path}: {describe(error)}") from error
    data = recipe.data.model_copy(update={"dataset": dataset or recipe.data.dataset})
    return recipe.model_copy(update={"data": data})
