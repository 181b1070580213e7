"""Detecting in every frame of a bag, a video, photos or a dataset."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from uav_domain_experts.core.detections import Detections
from uav_domain_experts.core.errors import (
    DatasetError,
    ImageError,
    SettingError,
    SourceError,
    WrongCameraError,
)
from uav_domain_experts.core.flight import FlightState
from uav_domain_experts.core.frame import Frame
from uav_domain_experts.core.progress import Progress, quietly
from uav_domain_experts.datasets.store import Dataset, Record, is_dataset
from uav_domain_experts.inference.detector import Detector
from uav_domain_experts.inference.layouts import Layout
from uav_domain_experts.pipeline.annotating import open_annotations
from uav_domain_experts.pipeline.flight import FlightPipeline, FrameResult, PipelineSettings
from uav_domain_experts.pipeline.playback import play_bag
from uav_domain_experts.sources.bag_frames import BagFrames
from uav_domain_experts.sources.frames import FrameSource, SourceKind, SourceOptions, open_frames
from uav_domain_experts.sources.problems import Problems
from uav_domain_experts.sources.readings import Reading, with_given

WRONG_CAMERA_FRAMES = 20
"""So many with none judged end the run. Fewer may be a dual camera's colour photos."""
_SLIDES_PER_S = 2.0
_SHORTEST_SHOWN_S, _LONGEST_SHOWN_S = 1 / 240, 2.0
"""How long a frame stays in an annotated video, which otherwise keeps the source's pace."""

_Outcome = tuple[int, str, FrameResult | ImageError | DatasetError]


@dataclass(frozen=True, slots=True, eq=False)
class FrameDetections:
    """`id` is a dataset's own, and otherwise the frame's place in its source, from 1."""

    id: int
    name: str
    stamp_ns: int | None
    state: FlightState
    detections: Detections
    layout: Layout


@dataclass(slots=True, eq=False)
class DetectionRun:
    """`skipped` counts the frames that could not be judged, and `problems` says why.

    `category_ids[i]` is the COCO category of class i, and None if the dataset lacks that class.
    `fallbacks` counts frames by the reason that a broader expert answered. A dataset has no `kind`.
    """

    class_names: tuple[str, ...]
    category_ids: tuple[int | None, ...]
    problems: Problems
    frames: list[FrameDetections] = field(default_factory=list)
    skipped: int = 0
    fallbacks: Counter[str] = field(default_factory=Counter)
    focal_assumed: bool = False
    kind: SourceKind | None = None

    def keep(self, number: int, name: str, result: FrameResult) -> None:
        frame = result.frame
        self.frames.append(
            FrameDetections(
                number, name, frame.stamp_ns, frame.state, result.detections, result.layout
            )
        )
        self.focal_assumed |= result.focal_assumed
        if result.fallback:
            self.fallbacks[result.fallback] += 1
        if result.detections.capped:
            self.problems.report(
                "Some frames hold more objects than the model reports in one frame."
            )

    def objects_per_class(self) -> dict[str, int]:
        counts = Counter(i for frame in self.frames for i in frame.detections.class_ids.tolist())
        return {name: counts[index] for index, name in enumerate(self.class_names)}

    def frames_per_scale_limit(self) -> dict[str, int]:
        """Frames by what kept them from a higher resolution."""
        return dict(Counter(f.layout.limit for f in self.frames if f.layout.limit).most_common())

    def frames_per_expert(self) -> dict[str, int]:
        return dict(Counter(frame.detections.expert for frame in self.frames).most_common())


@dataclass(frozen=True, slots=True)
class _Job:
    outcomes: Iterator[_Outcome]
    total: int | None
    fps: float
    problems: Problems
    source: FrameSource | None = None
    dataset: Dataset | None = None


def detect_source(
    path: Path,
    detector: Detector,
    options: SourceOptions | None = None,
    *,
    split: str | None = None,
    annotated: Path | None = None,
    progress: Progress = quietly,
) -> DetectionRun:
    """A bag or video is routed as in flight, with hysteresis. Photos are each judged alone.

    `annotated` is a new .mp4 file, or a new folder for one picture per frame.
    """
    options = options or SourceOptions()
    with ExitStack() as stack:
        if path.is_dir() and is_dataset(path):
            job = _dataset_job(Dataset.open(path), split, detector, options)
        elif split is not None:
            raise SettingError(f"--split is for datasets, and {path} is not one")
        else:
            job = _source_job(path, detector, options, stack)
        run = DetectionRun(tuple(detector.class_names), _category_ids(detector, job), job.problems)
        run.kind = job.source.kind if job.source else None
        draw = annotated and stack.enter_context(
            open_annotations(annotated, detector.class_names, job.fps)
        )
        wrong_camera = 0
        for number, name, outcome in progress(job.outcomes, "Detecting", job.total):
            if isinstance(outcome, FrameResult):
                run.keep(number, name, outcome)
                if draw:
                    draw(name, outcome.frame, outcome.detections)
                continue
            run.skipped += 1
            wrong_camera += isinstance(outcome, WrongCameraError)
            if not run.frames and wrong_camera and wrong_camera in (WRONG_CAMERA_FRAMES, job.total):
                raise outcome
            run.problems.left_out(name, outcome)
        run.skipped += job.source.skipped if job.source else 0
        if not run.frames:
            cause = f": {run.problems[-1]}" if run.problems else ""
            raise SourceError(f"no frame of {path} could be judged{cause}")
    return run


def pipeline_for(
    detector: Detector, options: SourceOptions, *, in_sequence: bool
) -> FlightPipeline:
    """With the options' lens, and with whatever settings their `telemetry` holds for a pipeline."""
    names = set(PipelineSettings.model_fields)
    values = options.telemetry.model_dump(include=names) | options.lens.model_dump(include=names)
    if not in_sequence:
        values["hysteresis"] = False
    return FlightPipeline(detector, PipelineSettings.model_validate(values))


def shown_fps(rate_hz: float | None, every_s: float | None) -> float:
    """The frame rate of a camera's annotated video."""
    shown_s = max(1 / (rate_hz or _SLIDES_PER_S), every_s or 0)
    return 1 / min(max(shown_s, _SHORTEST_SHOWN_S), _LONGEST_SHOWN_S)


def _judge(
    pipeline: FlightPipeline, read: Callable[[], Frame]
) -> FrameResult | ImageError | DatasetError:
    try:
        return pipeline.process_frame(read())
    except (ImageError, DatasetError) as error:
        return error


def _source_job(path: Path, detector: Detector, options: SourceOptions, stack: ExitStack) -> _Job:
    source = stack.enter_context(open_frames(path, options))
    pipeline = pipeline_for(detector, options, in_sequence=source.kind != "photos")
    if isinstance(source, BagFrames):
        played = play_bag(
            source.bag, pipeline, options.image_topic, given=options.given, every_s=options.every_s
        )
        outcomes: Iterator[_Outcome] = (
            (frame.index + 1, source.frame_name(frame.index), outcome)
            for frame in played
            if (outcome := frame.result or frame.error)
        )
    else:
        outcomes = ((f.index + 1, f.name, _judge(pipeline, f.frame)) for f in source)
    fps = shown_fps(source.rate_hz(), options.every_s)
    return _Job(outcomes, source.total, fps, source.problems, source)


def _dataset_job(
    dataset: Dataset, split: str | None, detector: Detector, options: SourceOptions
) -> _Job:
    if options.every_s or options.telemetry_file:
        raise SettingError("--every and --telemetry are not for datasets")
    pipeline = pipeline_for(detector, options, in_sequence=False)
    records = dataset.in_split(split)

    def read(record: Record) -> Frame:
        state = with_given(Reading(state=record.state), options.given).state
        return dataset.read_frame(replace(record, state=state))

    outcomes = ((r.id, r.name, _judge(pipeline, partial(read, r))) for r in records)
    return _Job(outcomes, len(records), _SLIDES_PER_S, Problems(), dataset=dataset)


def _category_ids(detector: Detector, job: _Job) -> tuple[int | None, ...]:
    if job.dataset is None or not job.dataset.class_names:
        return tuple(range(1, len(detector.class_names) + 1))
    names = (name.lower() for name in job.dataset.class_names)
    ids = dict(zip(names, job.dataset.category_ids, strict=True))
    return tuple(ids.get(name.lower()) for name in detector.class_names)
