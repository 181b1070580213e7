"""Boxes as a labelling tool saves them: by the name of their class."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from uav_domain_experts.datasets.formats.common import REGION_NAMES, attribute_columns
from uav_domain_experts.datasets.formats.writing import attributes_of
from uav_domain_experts.datasets.labels import ALL_CLASSES, NO_IDENTITY, Attribute, Labels
from uav_domain_experts.datasets.schema import Box, check_class_count
from uav_domain_experts.sources.walking import folded

CHECKED = "checked"
"""The flag or tag by which a person accepts a frame that needs no correction."""


@dataclass(frozen=True, slots=True)
class Shape:
    label: str
    box: Box
    ignore: bool = False
    by_model: bool = False
    score: float | None = None
    identity: int | None = None
    attributes: Mapping[str, Attribute] = field(default_factory=dict)


def bounds(points: Sequence[Sequence[float]]) -> Box:
    xs, ys = [point[0] for point in points], [point[1] for point in points]
    return min(xs), min(ys), max(xs), max(ys)


def not_boxes(skipped: Mapping[str, int]) -> list[str]:
    """Notes on the shapes that were left out, from their counts by type."""
    return [
        f"{n} shapes of type {kind} are not boxes, and are left out" for kind, n in skipped.items()
    ]


class ClassList:
    """Numbers the labels as they come. `Person` and `person` are one class."""

    def __init__(self, known: Sequence[str] = ()) -> None:
        self.names = list(known)
        self._known = {name: number for number, name in enumerate(known)}
        self._ids = dict.fromkeys(REGION_NAMES, ALL_CLASSES)
        self._ids |= {folded(name.strip()): number for number, name in enumerate(known)}

    def id_of(self, label: str) -> int:
        if label in self._known:
            return self._known[label]
        key = folded(label.strip())
        if key not in self._ids:
            self._ids[key] = len(self.names)
            self.names.append(label.strip())
            check_class_count(len(self.names))
        return self._ids[key]

    def labels(self, shapes: Sequence[Shape], draft: bool) -> Labels:
        return Labels.of(
            [shape.box for shape in shapes],
            [self.id_of(shape.label) for shape in shapes],
            ignore=[shape.ignore for shape in shapes],
            by_model=[shape.by_model for shape in shapes],
            checked=[not (draft and shape.by_model) for shape in shapes],
            scores=[math.nan if shape.score is None else shape.score for shape in shapes],
            identities=[NO_IDENTITY if s.identity is None else s.identity for s in shapes],
            attributes=attribute_columns([shape.attributes for shape in shapes]),
            draft=draft,
        )


def shapes_of(labels: Labels | None, class_names: Sequence[str]) -> Iterator[Shape]:
    if labels is None:
        return
    for row, (left, top, right, bottom) in enumerate(labels.xyxy.tolist()):
        is_region = labels.class_ids[row] == ALL_CLASSES
        yield Shape(
            REGION_NAMES[0] if is_region else class_names[labels.class_ids[row]],
            (left, top, right, bottom),
            ignore=bool(labels.ignore[row] and not is_region),
            by_model=bool(labels.by_model[row]),
            score=None if math.isnan(labels.scores[row]) else float(labels.scores[row]),
            identity=None if labels.identities[row] == NO_IDENTITY else int(labels.identities[row]),
            attributes=attributes_of(labels, row),
        )
