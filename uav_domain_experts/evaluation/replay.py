"""Running a recorded flight through the flight code, with no ROS, and saving what it finds."""

import json
import logging
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from uav_domain_experts.core.errors import SourceError, WrongCameraError
from uav_domain_experts.core.files import staged
from uav_domain_experts.core.progress import Progress, quietly
from uav_domain_experts.evaluation.feeds import Job, bag_jobs, file_jobs
from uav_domain_experts.evaluation.handicap import Handicap
from uav_domain_experts.evaluation.runs import Outcome, scoring_threshold
from uav_domain_experts.evaluation.team import Team
from uav_domain_experts.evaluation.unplaced import why_unplaced
from uav_domain_experts.inference.detector import Detector
from uav_domain_experts.messages import serialise
from uav_domain_experts.pipeline import outgoing
from uav_domain_experts.pipeline.annotating import open_annotations
from uav_domain_experts.pipeline.detecting import (
    WRONG_CAMERA_FRAMES,
    DetectionRun,
    pipeline_for,
    shown_fps,
)
from uav_domain_experts.pipeline.detection_files import run_report
from uav_domain_experts.pipeline.flight import FlightPipeline, FrameResult
from uav_domain_experts.pipeline.live import LiveSettings
from uav_domain_experts.pipeline.playback import PlayedFrame
from uav_domain_experts.sightings.files import ChartFiles
from uav_domain_experts.sightings.geolocation import Located
from uav_domain_experts.sightings.survey import Chart
from uav_domain_experts.sources.bag_frames import BagFrames
from uav_domain_experts.sources.bag_streams import BagStreams
from uav_domain_experts.sources.bag_writer import BagWriter
from uav_domain_experts.sources.bags import Bag
from uav_domain_experts.sources.frames import FrameSource, SourceOptions

BAG_NAME, JSON_NAME, VIDEO_NAME = "detections", "detections.json", "annotated.mp4"
SIGHTINGS_NAME = "sightings"

_log = logging.getLogger(__name__)


class _Feed(NamedTuple):
    jobs: Iterator[Job]
    total: int | None
    rate_hz: Callable[[], float | None]


@dataclass(slots=True, eq=False)
class Flown:
    """`run` is what the node would have published, and `outcomes` has every frame that was played.

    For scoring, an outcome's boxes go on below the threshold. A zero stamp is its arrival time.
    """

    run: DetectionRun
    outcomes: list[Outcome] = field(default_factory=list)
    dropped: list[int] = field(default_factory=list)
    """Frames count from 1."""
    seconds: float = 0.0
    charts: dict[int, Chart] = field(default_factory=dict)
    """Each sheet as it was at the end, by its number."""
    unplaced: Counter[str] = field(default_factory=Counter)
    """The judged frames in which nothing could have a position, by the cause."""
    short_tracks: int = 0


@dataclass(frozen=True, slots=True)
class Replay:
    """`for_scoring` keeps the weak boxes that AP needs, and changes none of the outputs."""

    source: Bag | FrameSource
    team: Team
    settings: LiveSettings
    for_scoring: bool = False

    @property
    def detector(self) -> Detector:
        return self.team.detectors[0]

    @property
    def bag(self) -> Bag | None:
        if isinstance(self.source, BagFrames):
            return self.source.bag
        return self.source if isinstance(self.source, Bag) else None

    @property
    def options(self) -> SourceOptions:
        own = self.source.options if isinstance(self.source, FrameSource) else SourceOptions()
        return replace(own, telemetry=self.settings)

    def fly(
        self,
        handicap: Handicap | None = None,
        out: Path | None = None,
        *,
        video: bool = False,
        progress: Progress = quietly,
    ) -> Flown:
        """No frame is lost, but to the handicap. The new folder `out` appears only on success."""
        started = time.perf_counter()
        names, threshold = self.detector.class_names, self.detector.threshold
        flown = Flown(DetectionRun(names, tuple(range(1, len(names) + 1)), self.source.problems))
        is_photos = isinstance(self.source, FrameSource) and self.source.kind == "photos"
        pipeline = pipeline_for(self.detector, self.options, in_sequence=not is_photos)
        pipeline.survey.on_chart = lambda chart: flown.charts.update({chart.sheet: chart})
        feed = self._feed(pipeline, handicap or Handicap())
        with ExitStack() as stack:
            fps = shown_fps(feed.rate_hz(), self.options.every_s) if video else None
            save = out and stack.enter_context(self._outputs(out, flown, fps))
            for detector in self.team.detectors if self.for_scoring else ():
                stack.enter_context(scoring_threshold(detector))
            for frame in progress(self.team.run(feed.jobs), "Replaying", feed.total):
                if published := _note(flown, frame, threshold):
                    published = pipeline.track(published)
                    located = pipeline.locate(published)
                    self._note_if_unplaced(flown, published)
                    if save:
                        save(published, located)
            pipeline.survey.settle()
            flown.short_tracks = pipeline.survey.short_tracks
            flown.run.skipped += self.source.skipped if isinstance(self.source, FrameSource) else 0
            if not flown.run.frames:
                cause = f": {self.source.problems[-1]}" if self.source.problems else ""
                raise SourceError(f"no frame of {self.source.path} could be judged{cause}")
        flown.seconds = time.perf_counter() - started
        return flown

    def _feed(self, pipeline: FlightPipeline, handicap: Handicap) -> _Feed:
        options, source = self.options, self.source
        if isinstance(source, FrameSource) and not self.bag:
            return _Feed(file_jobs(source, pipeline, handicap), source.total, source.rate_hz)
        assert self.bag, "a source is a bag or files"
        streams = BagStreams(self.bag, self.settings, options.image_topic, options.given)
        jobs = bag_jobs(streams, pipeline, handicap, options.every_s)
        return _Feed(jobs, None if options.every_s else streams.images.count, streams.rate_hz)

    def _note_if_unplaced(self, flown: Flown, result: FrameResult) -> None:
        """Files that lack something at first mostly lack it throughout, so that is said at once."""
        assert result.tracked, "it has been located"
        if cause := why_unplaced(result.tracked.view, from_bag=self.bag is not None):
            flown.unplaced[cause] += 1
            if len(flown.run.frames) == 1 and not self.bag:
                _log.warning("The first frame is not on the map, since %s", cause)

    @contextmanager
    def _outputs(
        self, out: Path, flown: Flown, video_fps: float | None
    ) -> Iterator[Callable[[FrameResult, Located], None]]:
        names = self.detector.class_names
        as_names, frame_id = self.settings.use_class_names, self.settings.sightings_frame
        labels = outgoing.class_labels(names, use_class_names=as_names)
        used = {"model": self.detector.bundle.manifest.name, "threshold": self.detector.threshold}
        with staged(out) as folder, ExitStack() as stack:
            bag = stack.enter_context(BagWriter(folder / BAG_NAME))
            draw = None
            if video_fps:
                draw = stack.enter_context(open_annotations(folder / VIDEO_NAME, names, video_fps))

            arrival_ns = 0

            def save(result: FrameResult, located: Located) -> None:
                nonlocal arrival_ns
                arrival_ns = result.arrival_ns
                boxes = outgoing.detections_message(result, names, use_class_names=as_names)
                state = outgoing.frame_state_message(result)
                bag.write("/detections", serialise.DETECTIONS, arrival_ns, boxes)
                bag.write("/frame_state", serialise.FRAME_STATE, arrival_ns, state)
                if places := outgoing.positions_message(result, located, labels, frame_id):
                    bag.write("/positions", serialise.POSITIONS, arrival_ns, places)
                if draw:
                    draw("", result.frame, result.detections)

            yield save
            files = ChartFiles(folder / SIGHTINGS_NAME)
            for chart in flown.charts.values():
                files.write(chart)
                final = outgoing.sightings_message(chart, names, labels, arrival_ns, frame_id)
                bag.write("/sightings", serialise.POSITIONS, arrival_ns, final, latched=True)
            content = {**used, "classes": names, "dropped": flown.dropped, **run_report(flown.run)}
            (folder / JSON_NAME).write_text(json.dumps(content) + "\n", encoding="utf-8")


def _note(flown: Flown, frame: PlayedFrame, threshold: float) -> FrameResult | None:
    """Returns the frame's result as the node would have published it."""
    run, result, number = flown.run, frame.result, frame.index + 1
    stamp = frame.stamp_ns or frame.arrival_ns
    if result is None:
        flown.outcomes.append(Outcome(stamp_ns=stamp, detections=None))
        if frame.error is None:
            flown.dropped.append(number)
            return None
        run.skipped += 1
        hopeless = not run.frames and run.skipped >= WRONG_CAMERA_FRAMES
        if hopeless and isinstance(frame.error, WrongCameraError):
            raise frame.error
        run.problems.left_out(frame.name or f"Frame {number}", frame.error)
        return None
    found, spent_ms = result.detections, result.timings.total_ms
    flown.outcomes.append(
        Outcome(stamp_ns=stamp, detections=found, state=result.frame.state, latency_ms=spent_ms)
    )
    if not (strong := found.scores >= threshold).all():
        result = replace(result, detections=replace(found.select(strong), capped=False))
    run.keep(number, frame.name or f"{number:06d}", result)
    return result
