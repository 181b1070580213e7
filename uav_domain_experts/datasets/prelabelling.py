"""Handing a model's boxes to a labelling tool."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from uav_domain_experts.core.errors import DatasetError
from uav_domain_experts.core.files import staged
from uav_domain_experts.core.progress import Progress, quietly
from uav_domain_experts.datasets.formats.cvat import write_cvat
from uav_domain_experts.datasets.formats.drawn import ClassList
from uav_domain_experts.datasets.formats.labelme import write_labelme
from uav_domain_experts.datasets.formats.names import LabellingTool
from uav_domain_experts.datasets.formats.writing import unique_stem
from uav_domain_experts.datasets.store import Dataset, Labels, Record
from uav_domain_experts.inference.detector import Detector


@dataclass(frozen=True, slots=True)
class PrelabelReport:
    """`detected` frames went through the model; `blank` ones are held out, and get no boxes."""

    frames: int
    detected: int
    boxes: int
    too_small: int
    blank: int


def prelabel(
    dataset: Dataset,
    destination: Path,
    load_detector: Callable[[], Detector],
    *,
    tool: LabellingTool = "labelme",
    redo: bool = False,
    min_size_px: float = 0.0,
    split: str | None = None,
    draft_held_out: bool = False,
    progress: Progress = quietly,
) -> PrelabelReport:
    """Write every frame that no person has checked, and keep its boxes as a draft.

    The detector is loaded only if a frame has no draft, or if `redo` replaces the drafts.
    Held-out frames get none of a model's boxes, which would make it win every comparison on them.
    """
    records = [r for r in dataset.in_split(split) if r.image is not None and not r.is_checked]
    if not records:
        raise DatasetError(f"{dataset.root} has no image whose labels are still to be checked")
    blank = set() if draft_held_out else {r for r in records if r.split in ("val", "test")}
    wanted = [
        r
        for r in records
        if r not in blank and (r.labels is None or (redo and not r.labels.checked.any()))
    ]
    classes = ClassList(dataset.class_names)
    with staged(destination) as folder:
        found = dict(_detect(dataset, wanted, load_detector(), classes, progress)) if wanted else {}
        drafts = {
            # Still a draft even if every box that nobody has checked is left out below.
            record: replace(found.get(record, record.labels) or Labels.of(), draft=True)
            for record in records
        }
        drafts |= {record: drafts[record].select(drafts[record].checked) for record in blank}
        changed = [
            replace(record, labels=draft.select(draft.checked | draft.reach(min_size_px)))
            for record, draft in drafts.items()
        ]
        dataset = dataset.edit("prelabel", changed, classes.names)
        names = {r: unique_stem(r) + Path(r.image or "").suffix for r in changed}
        if tool == "labelme":
            write_labelme(dataset, names, folder, progress, in_8_bits=True)
        else:
            write_cvat(dataset, names, folder, progress)
    boxes = sum(len(record.labels or ()) for record in changed)
    too_small = sum(map(len, drafts.values())) - boxes
    return PrelabelReport(len(changed), len(found), boxes, too_small, len(blank))


def _detect(
    dataset: Dataset,
    records: Sequence[Record],
    detector: Detector,
    classes: ClassList,
    progress: Progress,
) -> Iterator[tuple[Record, Labels]]:
    class_ids = [classes.id_of(name) for name in detector.class_names]
    for record in progress(records, "Detecting"):
        image, state = dataset.read_image(record), record.typical_state
        found = detector.detect(image, state, focal_px=record.focal_px_for(state))
        yield record, Labels.from_detections(found).renumbered(class_ids)
