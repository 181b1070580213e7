"""AP against a value that belongs to each object and not to its frame, such as a face's pitch."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise

import numpy as np

from uav_domain_experts.core.errors import SettingError
from uav_domain_experts.datasets.labels import Attribute
from uav_domain_experts.datasets.store import Record
from uav_domain_experts.evaluation.boxes import Floats, Mask
from uav_domain_experts.evaluation.matching import Matches
from uav_domain_experts.evaluation.metrics import Figures, score_slice

POSE = ("pitch_deg", "yaw_deg", "distance_m")

_SHORT_NAMES = {name.partition("_")[0]: name for name in (*POSE, "roll_deg")}
_MOST_STEPS = 40
_USUAL_STEPS = 12
_ANGLE_STEP_DEG = 15.0


@dataclass(frozen=True, slots=True)
class Step(Figures):
    """The figures of the objects whose values run from `low` to `high`, both included."""

    low: float
    high: float
    mean: float


@dataclass(frozen=True, slots=True)
class AttributeCurve:
    """`title` adds to `name` the values at which other attributes were held."""

    name: str
    title: str
    steps: Sequence[Step]


@dataclass(frozen=True, slots=True)
class CurveChoice:
    """`edges` names the curves, each with its band edges or none. By default they are the pose.

    `held` keeps, in every curve but an attribute's own, only the objects within its range.
    """

    edges: Mapping[str, Sequence[float]] = field(default_factory=dict)
    held: Mapping[str, tuple[float, float]] = field(default_factory=dict)

    @classmethod
    def parse(cls, curves: Sequence[str], held: Sequence[str]) -> "CurveChoice":
        """From texts such as `blur` or `pitch=-30,0,30`, and `yaw=0` or `yaw=-10,10`."""
        edges, ranges = dict(map(_named_numbers, curves)), {}
        for name, numbers in map(_named_numbers, held):
            if len(numbers) not in (1, 2):
                raise SettingError(f"hold {name} at one value or in a range, as in yaw=-10,10")
            ranges[name] = numbers[0], numbers[-1]
        return cls(edges, ranges)

    def check_known(self, records: Sequence[Record]) -> None:
        """Every attribute that is named must be a number on some object, within what is held."""
        for name in (*self.edges, *self.held):
            if np.isnan(_values(records, name)).all():
                keys = {key for r in records if r.labels for key in r.labels.attributes}
                known = sorted(key for key in keys if not np.isnan(_values(records, key)).all())
                advice = f"they have {', '.join(known)}" if known else "see `dataset attributes`"
                raise SettingError(f"no object has a number called {name!r}: {advice}")
        for name, (low, high) in self.held.items():
            values = _values(records, name)
            if not ((low <= values) & (values <= high)).any():
                raise SettingError(
                    f"no object has the {name} that is held: hold a range, as in {name}=LOW,HIGH. "
                    f"The values run from {np.nanmin(values):g} to {np.nanmax(values):g}"
                )


def _named_numbers(text: str) -> tuple[str, tuple[float, ...]]:
    name, equals, listed = (part.strip() for part in text.partition("="))
    try:
        numbers = tuple(map(float, listed.split(","))) if equals else ()
    except ValueError:
        raise SettingError(f"expected numbers, as in pitch=-30,0,30, and found {text!r}") from None
    rising = all(low < high for low, high in pairwise((-math.inf, *numbers, math.inf)))
    if not rising or len(numbers) >= _MOST_STEPS:
        raise SettingError(f"{text!r}: give rising numbers, and fewer than {_MOST_STEPS}")
    return _SHORT_NAMES.get(name.lower(), name), numbers


def attribute_curves(matches: Matches, choice: CurveChoice) -> list[AttributeCurve]:
    """An object without the value is left out. So is a default curve with only one step."""
    records, places = matches.records, matches.truth.places
    held = {name: _values(records, name)[places] for name in choice.held}
    curves = []
    for name, edges in (choice.edges or dict.fromkeys(POSE, ())).items():
        values, title = _values(records, name)[places], name
        counted = matches.wanted[0] & ~np.isnan(values)
        for other, (low, high) in choice.held.items():
            if other != name:
                counted &= (low <= held[other]) & (held[other] <= high)
                title += f", {other} {low:g}" + (f" to {high:g}" if high > low else "")
        if not counted.any():
            continue
        bands = np.searchsorted(edges or _usual_edges(name, values[counted]), values, "right")
        masks = [counted & (bands == band) for band in np.unique(bands[counted])]
        if len(masks) > 1 or choice.edges:
            curves.append(AttributeCurve(name, title, [_step(matches, m, values) for m in masks]))
    return curves


def _values(records: Sequence[Record], name: str) -> Floats:
    """For every label in turn, and NaN where there is no number."""
    labels = [record.labels for record in records if record.labels]
    values = np.full(sum(map(len, labels)), np.nan)
    start = 0
    for each in labels:
        if name in each.attributes:
            values[start : start + len(each)] = list(map(_number, each.attributes[name]))
        start += len(each)
    return np.where(np.isfinite(values), values, np.nan)


def _number(value: Attribute) -> float:
    """Labelling tools keep numbers as text."""
    try:
        return math.nan if value is None else float(value)
    except (ValueError, OverflowError):
        return math.nan


def _usual_edges(name: str, values: Floats) -> Floats:
    """A step for each value of a grid. Else bands, with an angle's centred on 0°, 15°, 30°..."""
    distinct = np.unique(values)
    if len(distinct) <= _MOST_STEPS and 2 * len(distinct) <= len(values):
        return distinct
    if name.endswith("_deg"):
        return np.arange(-360 - _ANGLE_STEP_DEG / 2, 360, _ANGLE_STEP_DEG)
    return np.unique(np.quantile(values, np.arange(1, _USUAL_STEPS) / _USUAL_STEPS))


def _step(matches: Matches, chosen: Mask, values: Floats) -> Step:
    """A hit on any other object is excused, and the false alarms are those of the same frames."""
    frames = np.zeros(len(matches.records), bool)
    frames[matches.truth.frames[chosen]] = True
    wanted = np.zeros_like(matches.wanted)
    wanted[0] = chosen
    hits = matches.hits[:1] & chosen[matches.taken]
    scores = score_slice(replace(matches, wanted=wanted, hits=hits), "", frames)
    own = values[chosen]
    return Step(
        *(scores.objects, scores.ap, scores.ap50, scores.ap70),
        *(float(own.min()), float(own.max()), float(own.mean())),
    )
