"""A training recipe: what to train, on what, and how."""

import re
from pathlib import Path
from typing import Annotated, Literal, NamedTuple

from pydantic import AfterValidator, Field, PositiveFloat, PositiveInt, model_validator

from uav_domain_experts.core.domains import Axis, AxisName
from uav_domain_experts.core.validation import Fraction, Section
from uav_domain_experts.datasets.splitting import Grouping
from uav_domain_experts.inference.manifest import MAX_INPUT_SIDE, TrainingCamera

MAX_BANDS = 12

_AXIS_WORDS: dict[str, AxisName] = {
    "altitude": "altitude",
    "pitch": "pitch",
    "angle": "pitch",
    "light": "light",
    "time": "light",
}
_EXPERT_STEP_SHARE = 0.12
_EXPERT_RATE_DIVISOR = 6

Side = Annotated[int, Field(gt=0, le=MAX_INPUT_SIDE, multiple_of=32)]


class Data(Section):
    """Frames outside the splits `val` and `test` are trained on, less those that are held out.

    Held-out frames stop training, gate the experts and set the threshold. They are whole flights
    or days: those named in `held_out`, or else about `held_out_share` of the frames.
    `oversample` draws small domains more often: at 1, every domain as often as any other.
    `single_class` merges all classes under that name.
    """

    dataset: Path | None = None
    held_out: tuple[str, ...] = ()
    held_out_by: Grouping = "flight"
    held_out_share: float = Field(default=0.15, gt=0, lt=1)
    unchecked_labels: bool = False
    single_class: str | None = Field(default=None, min_length=1)
    oversample: Fraction = 0.0
    memory_mb: PositiveInt = 2048


class Model(Section):
    """`start_from` and `teacher` are bundles that have weights.

    A `start_from` of a wider variant is pruned to fit. `frozen_stages` are never trained.
    """

    family: str = "realtime"
    variant: str = "small"
    input_size: tuple[Side, Side] = (640, 512)
    conditioned: bool = True
    pretrained: bool = True
    start_from: str | None = None
    teacher: str | None = None
    frozen_stages: int = Field(default=0, ge=0)


class Augmentation(Section):
    """Shares are of the crops. `zoom` is the most that a crop is shrunk and enlarged."""

    crop_px: Side = 320
    zoom: tuple[PositiveFloat, PositiveFloat] = (0.55, 1.8)
    near_object_share: Fraction = 0.6
    class_balance: Fraction = 1 / 3
    tone: float = Field(default=1.0, ge=0, le=2)
    inverted_share: Fraction = 0.0
    spliced_share: Fraction = 0.0
    pasted_share: Fraction = 0.0
    mixed_share: Fraction = 0.0
    faded_share: Fraction = 0.0
    telemetry_noise: float = Field(default=1.0, ge=0, le=5)
    missing_telemetry_share: Fraction = 0.12
    wrong_telemetry_share: Fraction = 0.03

    @model_validator(mode="after")
    def _check(self) -> "Augmentation":
        if self.pasted_share + self.mixed_share > 1:
            raise ValueError("pasted_share and mixed_share add up to more than 1")
        if not self.zoom[0] <= 1 <= self.zoom[1]:
            raise ValueError("zoom runs from at most 1 to at least 1, such as [0.6, 1.6]")
        return self


class Schedule(Section):
    """Training keeps its best check, and stops after `patience` checks in a row without a gain.

    `batch` counts the crops of all processes together. The rate defaults to the family's own.
    """

    optimiser: Literal["adamw", "sgd"] = "adamw"
    steps: PositiveInt = 20000
    batch: int = Field(default=64, ge=2)
    learning_rate: PositiveFloat | None = None
    weight_decay: float = Field(default=0.05, ge=0)
    checks: PositiveInt = 10
    patience: PositiveInt = 5

    @model_validator(mode="after")
    def _check_sgd(self) -> "Schedule":
        given = self.learning_rate and "weight_decay" in self.model_fields_set
        if self.optimiser == "sgd" and not given:
            raise ValueError("sgd needs its own learning_rate and weight_decay")
        return self


class ExpertSchedule(Section):
    """What is left out follows from the shared schedule."""

    steps: PositiveInt | None = None
    batch: int | None = Field(default=None, ge=2)
    learning_rate: PositiveFloat | None = None
    weight_decay: float = Field(default=0.05, ge=0)
    checks: PositiveInt = 3
    patience: PositiveInt = 2

    def following(self, shared: Schedule, usual_rate: float, experts: int) -> Schedule:
        """The schedule of each of so many experts."""
        return Schedule(
            steps=self.steps or max(1, round(_EXPERT_STEP_SHARE * shared.steps / experts)),
            batch=self.batch or shared.batch,
            learning_rate=self.learning_rate or usual_rate / _EXPERT_RATE_DIVISOR,
            weight_decay=self.weight_decay,
            checks=self.checks,
            patience=self.patience,
        )


class Refit(Section):
    """Once all is judged, the model and its chosen experts train on the held-out frames as well."""

    steps: PositiveInt
    learning_rate: PositiveFloat | None = None

    def following(self, shared: Schedule) -> Schedule:
        return shared.model_copy(update=self.model_dump(exclude_none=True))


class Cut(NamedTuple):
    """One axis of a split. `bands` is 0 where the axis is cut at edges."""

    axis: AxisName
    bands: int


class Experts(Section):
    """`split` is the paper's notation: axes joined by hyphens, then `@` and the stages shared.

    `3xaltitude` makes three bands, of equal range or with equally many objects as `bands_by` says.
    """

    split: str
    edges: dict[AxisName, Annotated[tuple[float, ...], Field(max_length=MAX_BANDS - 1)]] = {}
    bands_by: Literal["range", "objects"] = "range"
    schedule: ExpertSchedule = ExpertSchedule()
    min_held_out_objects: PositiveInt = 100
    min_gain_ap: float = Field(default=0.1, ge=0)

    @property
    def cuts(self) -> list[Cut]:
        return [_read_cut(word) for word in self.split.lower().partition("@")[0].split("-")]

    @property
    def shared_stages(self) -> int | None:
        """`None` shares the whole backbone."""
        stages = self.split.lower().partition("@")[2]
        return None if stages == "backbone" else int(stages)

    @model_validator(mode="after")
    def _check_split(self) -> "Experts":
        if not re.fullmatch(r"[^@]+@(\d|backbone)", self.split.lower()):
            raise ValueError(
                f"expected a split such as altitude@4 or pitch-light@backbone, not {self.split!r}"
            )
        if len({cut.axis for cut in self.cuts}) < len(self.cuts):
            raise ValueError(f"{self.split!r} names an axis twice")
        for name, edges in self.edges.items():
            if Cut(name, 0) not in self.cuts:
                raise ValueError(f"edges are given for {name}, and {self.split!r} cannot use them")
            Axis(name, edges)
        if self.bands_by == "objects" and not any(cut.bands for cut in self.cuts):
            raise ValueError("bands_by needs a number of bands in the split, as in 3xaltitude@4")
        return self


def _read_cut(word: str) -> Cut:
    count, _, name = word.strip().rpartition("x")
    if name not in _AXIS_WORDS or not (count.isdecimal() or not count):
        raise ValueError(f"unknown axis {word!r}: choose from altitude, pitch, light")
    if count and (_AXIS_WORDS[name] == "light" or not 2 <= int(count) <= MAX_BANDS):
        raise ValueError(
            f"{word!r}: altitude and pitch take 2 to {MAX_BANDS} bands, and light none"
        )
    return Cut(_AXIS_WORDS[name], int(count or 0))


def _folder_name(name: str) -> str:
    if not re.fullmatch(r"\w[\w.-]*", name):
        raise ValueError("it names the run's folder, so use letters, digits and - as in my-model")
    return name


class Recipe(Section):
    name: Annotated[str, AfterValidator(_folder_name)]
    description: str = ""
    licence: str = "unknown"
    credits: tuple[str, ...] = ()
    seed: int = Field(default=0, ge=0)
    mixed_precision: bool = True
    camera: TrainingCamera
    data: Data = Data()
    model: Model = Model()
    augmentation: Augmentation = Augmentation()
    schedule: Schedule = Schedule()
    experts: Experts | None = None
    refit: Refit | None = None
