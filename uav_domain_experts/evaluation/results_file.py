"""Reading anyone's detections from a COCO results file."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path, PurePosixPath
from typing import Annotated

import numpy as np
from pydantic import Field

from uav_domain_experts.core.errors import EvaluationError
from uav_domain_experts.datasets.formats.common import Fields, read_json, validate
from uav_domain_experts.datasets.store import Dataset, Record
from uav_domain_experts.evaluation.boxes import Found
from uav_domain_experts.evaluation.runs import Run, find_class

_Place = Annotated[float, Field(gt=-1e9, lt=1e9)]
_Length = Annotated[float, Field(ge=0, lt=1e9)]


class _Result(Fields):
    image_id: int | str
    category_id: int
    bbox: tuple[_Place, _Place, _Length, _Length]
    score: float
    file_name: str | None = None
    category_name: str | None = None


class _Results(Fields):
    detections: list[_Result]


class ResultsFile:
    """A list of `image_id`, `category_id`, `bbox` (left, top, width, height) and `score`.

    The ids are those of the dataset's source, which its COCO exports keep. An `image_id` may also
    be the frame's file name, with or without its suffix.
    """

    def __init__(self, path: Path, dataset: Dataset) -> None:
        content = read_json(path)
        if isinstance(content, dict):
            content = content.get("annotations")
        if not isinstance(content, list):
            raise EvaluationError(f"{path} is not a COCO results file: expected a list of boxes")
        self.path, self._dataset = path, dataset
        self._results = validate(_Results, {"detections": content}, path).detections
        self._named: dict[str, set[Record]] = {}
        for record in dataset.all_records:
            for name in (record.name, PurePosixPath(record.name).stem):
                self._named.setdefault(name, set()).add(record)
        image_ids = dict.fromkeys(result.image_id for result in self._results)
        self._records = {image_id: self._record(image_id) for image_id in image_ids}
        self._check_file_names()
        self._check_category_names()
        self.splits = {record.split for record in self._records.values()}

    def _record(self, image_id: int | str) -> Record:
        found = set(self._named.get(image_id.strip(), ())) if isinstance(image_id, str) else set()
        if not found and (digits := str(image_id).strip()).isdecimal() and len(digits) < 20:
            found = set(filter(None, [self._dataset.by_id.get(int(digits))]))
        if len(found) != 1:
            raise EvaluationError(
                f"{self.path} has boxes for the image {image_id!r}, and {self._dataset.root} has "
                f"{len(found) or 'no'} frames of that id or name. "
                "`uav-experts dataset export --format coco` shows the ids"
            )
        return found.pop()

    def _check_file_names(self) -> None:
        """Results for a folder of photos are numbered from 1, which may be other frames' ids."""
        for image_id, name in dict.fromkeys((r.image_id, r.file_name) for r in self._results):
            record = self._records[image_id]
            if name in self._named and record not in self._named[name]:
                raise EvaluationError(
                    f"{self.path} was numbered for another source: its image {image_id} is {name}, "
                    f"and that of {self._dataset.root} is {record.name}. "
                    "Detect in the dataset itself"
                )

    def _check_category_names(self) -> None:
        """So are its classes, in the model's order."""
        dataset = self._dataset
        categories = dict(zip(dataset.class_names, dataset.category_ids, strict=True))
        for category, name in dict.fromkeys(
            (r.category_id, r.category_name) for r in self._results
        ):
            own = find_class(name, dataset.class_names) if name else None
            if own is not None and categories[own] != category:
                raise EvaluationError(
                    f"{self.path} was numbered for another source: its {name} is category "
                    f"{category}, and that of {dataset.root} is {categories[own]}. "
                    "Detect in the dataset itself"
                )

    def run(self, name: str, records: Sequence[Record]) -> Run:
        """Frames that the file does not mention are those in which it found nothing."""
        results, dataset = self._results, self._dataset
        places = {record: place for place, record in enumerate(records)}
        classes = {category: index for index, category in enumerate(dataset.category_ids)}
        xywh = np.array([result.bbox for result in results], np.float64).reshape(-1, 4)
        found = Found(
            np.array([places.get(self._records[each.image_id], -1) for each in results], np.int64),
            np.hstack([xywh[:, :2], xywh[:, :2] + xywh[:, 2:]]),
            np.array([classes.get(each.category_id, -1) for each in results], np.int64),
            np.array([each.score for each in results], np.float64),
        )
        warnings = []
        if strange := Counter(r.category_id for r in results if r.category_id not in classes):
            known = ", ".join(f"{i} {dataset.class_names[index]}" for i, index in classes.items())
            warnings.append(
                f"{name}: {strange.total()} boxes are not scored, because their categories "
                f"{sorted(strange)} are not among the dataset's ({known})."
            )
        if elsewhere := np.count_nonzero(found.frames < 0):
            warnings.append(f"{name}: {elsewhere} boxes are for frames that are not being scored.")
        found = found.select((found.frames >= 0) & (found.class_ids >= 0))
        if results and not len(found):
            raise EvaluationError(f"nothing is left to score. {' '.join(warnings)}")
        return Run(name, found, warnings=warnings)
