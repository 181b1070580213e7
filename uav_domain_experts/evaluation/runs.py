"""One detector's answers for some labelled frames, ready to be scored."""

import re
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

import numpy as np

from uav_domain_experts.core.detections import Detections
from uav_domain_experts.core.errors import EvaluationError, ImageError, SettingError
from uav_domain_experts.core.flight import FlightState
from uav_domain_experts.core.progress import Progress, quietly
from uav_domain_experts.datasets.store import Dataset, Record
from uav_domain_experts.evaluation.boxes import Found
from uav_domain_experts.evaluation.falsify import Falsehood
from uav_domain_experts.inference.detector import Detector

SCORING_THRESHOLD = 0.01


@dataclass(frozen=True, slots=True, eq=False, kw_only=True)
class Outcome:
    """What became of one frame. `detections` is `None` if it was dropped or could not be judged.

    `state` is what the detector was told, which need not be the truth.
    """

    stamp_ns: int | None
    detections: Detections | None
    state: FlightState = field(default_factory=FlightState)
    latency_ms: float | None = None

    @property
    def lacked_telemetry(self) -> bool:
        return self.detections is not None and None in (self.state.altitude_m, self.state.pitch_deg)


@dataclass(frozen=True, slots=True)
class Latency:
    median_ms: float
    p95_ms: float
    max_ms: float

    @classmethod
    def of(cls, outcomes: Sequence[Outcome]) -> "Latency | None":
        spent_ms = [outcome.latency_ms for outcome in outcomes if outcome.latency_ms is not None]
        return cls(*map(float, np.percentile(spent_ms, [50, 95, 100]))) if spent_ms else None


@dataclass(frozen=True, slots=True, eq=False)
class Run:
    """`found` numbers its frames and classes as the labels do.

    `threshold` is the one at which the model flies. A results file has none, and no `outcomes`.
    """

    name: str
    found: Found
    threshold: float | None = None
    outcomes: Sequence[Outcome] = ()
    warnings: Sequence[str] = ()
    lacking_classes: Sequence[str] = ()


class ClassJoin:
    """Joins a model's classes to the labels' by name, whatever the case and the word separators.

    `renames` gives the labels' name for any of the model's classes.
    """

    def __init__(
        self,
        model: str,
        model_classes: Sequence[str],
        label_classes: Sequence[str],
        renames: Mapping[str, str] | None = None,
    ) -> None:
        ids = {_plain(name): index for index, name in enumerate(label_classes)}
        ids |= {name: index for index, name in enumerate(label_classes)}
        renamed = {_plain(old): new for old, new in (renames or {}).items()}
        for new in renamed.values():
            if _plain(new) not in ids:
                raise SettingError(f"the labels have no class {new!r}: {', '.join(label_classes)}")
        names = [renamed.get(_plain(name), name) for name in model_classes]
        self._ids = np.array([ids.get(name, ids.get(_plain(name), -1)) for name in names])
        if (self._ids < 0).all():
            raise EvaluationError(
                f"{model} finds {', '.join(model_classes)}, and the labels are "
                f"{', '.join(label_classes)}: join them with --rename MODEL_CLASS=LABEL_CLASS"
            )
        self.model = model
        self._unlabelled = [name for name, i in zip(model_classes, self._ids, strict=True) if i < 0]
        self._lacking = [name for i, name in enumerate(label_classes) if i not in self._ids]

    def run(self, outcomes: Sequence[Outcome], threshold: float) -> Run:
        """A frame with no result counts as one in which nothing was found."""
        nothing = Detections.empty()
        found = Found.of([outcome.detections or nothing for outcome in outcomes])
        found = replace(found, class_ids=self._ids[found.class_ids])
        warnings = []
        if self._unlabelled:
            names = ", ".join(self._unlabelled)
            warnings.append(
                f"{self.model}: the labels lack its classes {names}, which go unscored."
            )
        if lost := sum(outcome.detections is None for outcome in outcomes):
            warnings.append(
                f"{self.model}: {lost} of {len(outcomes)} labelled frames got no result, and their "
                "objects count as missed."
            )
        found = found.select(found.class_ids >= 0)
        return Run(self.model, found, threshold, outcomes, warnings, self._lacking)


def check_renames(renames: Mapping[str, str], detectors: Sequence[Detector]) -> None:
    known = {_plain(name): name for detector in detectors for name in detector.class_names}
    for name in renames:
        if _plain(name) not in known:
            raise SettingError(f"no model has a class {name!r}: {', '.join(known.values())}")


def find_class(name: str, class_names: Sequence[str]) -> str | None:
    """The labels' own spelling of `name`."""
    if name in class_names:
        return name
    return next((each for each in class_names if _plain(each) == _plain(name)), None)


def class_called(name: str, class_names: Sequence[str]) -> str:
    if (found := find_class(name, class_names)) is None:
        raise SettingError(f"no class is called {name!r}: they are {', '.join(class_names)}")
    return found


def _plain(name: str) -> str:
    return re.sub(r"[\s_-]+", "", name).casefold()


@contextmanager
def scoring_threshold(detector: Detector) -> Iterator[None]:
    """AP needs the whole precision-recall curve, so a model is scored far below its threshold."""
    threshold = detector.threshold
    detector.threshold = min(threshold, SCORING_THRESHOLD)
    try:
        yield
    finally:
        detector.threshold = threshold


def _told(record: Record, falsehoods: Sequence[Falsehood]) -> tuple[FlightState, float | None]:
    """The state and lens to give a model."""
    state = record.typical_state
    for falsehood in falsehoods:
        state = falsehood(state)
    return state, record.focal_px_for(state)


def run_model(
    detector: Detector,
    join: ClassJoin,
    dataset: Dataset,
    records: Sequence[Record],
    *,
    falsehoods: Sequence[Falsehood] = (),
    focal_px: float | None = None,
    expert: str | None = None,
    progress: Progress = quietly,
) -> Run:
    """Each frame is judged on its own, as `Detector.detect` judges it, with no hysteresis."""
    if bare := sum(record.image is None for record in records):
        raise EvaluationError(
            f"{bare} of the {len(records)} frames were imported without their images, so a model "
            "cannot be run on them: import them again beside their images"
        )
    outcomes = []
    with scoring_threshold(detector):
        for record in progress(records, f"Running {join.model}", len(records)):
            image = dataset.read_image(record)
            state, own_focal_px = _told(record, falsehoods)
            started = time.perf_counter()
            try:
                found = detector.detect(
                    image, state, focal_px=focal_px or own_focal_px, expert=expert
                )
            except ImageError as error:
                raise EvaluationError(f"{record.name}: {error}") from None
            spent_ms = 1000 * (time.perf_counter() - started)
            outcomes.append(
                Outcome(
                    stamp_ns=record.stamp_ns, detections=found, state=state, latency_ms=spent_ms
                )
            )
    return join.run(outcomes, detector.threshold)
