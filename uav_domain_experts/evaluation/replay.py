"""Running a recorded flight through the flight code, with no ROS, and saving what it finds."""

import json
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

from uav_domain_experts.core.errors import ImageError, SourceError, WrongCameraError
from uav_domain_experts.core.files import staged
from uav_domain_experts.core.progress import Progress, quietly
from uav_domain_experts.evaluation.handicap import Handicap, Turn
from uav_domain_experts.evaluation.runs import Outcome, scoring_threshold
from uav_domain_experts.evaluation.team import Team
from uav_domain_experts.inference.detector import Detector
from uav_domain_experts.messages import serialise
from uav_domain_experts.messages.stamps import stamp_ns
from uav_domain_experts.pipeline import outgoing
from uav_domain_experts.pipeline.annotating import open_annotations
from uav_domain_experts.pipeline.detecting import WRONG_CAMERA_FRAMES, DetectionRun
from uav_domain_experts.pipeline.detection_files import run_report
from uav_domain_experts.pipeline.flight import FlightPipeline, FrameResult
from uav_domain_experts.pipeline.live import LiveSettings
from uav_domain_experts.pipeline.playback import PlayedFrame
from uav_domain_experts.sightings.files import ChartFiles
from uav_domain_experts.sightings.geolocation import Located
from uav_domain_experts.sightings.survey import Chart
from uav_domain_experts.sources.bag_streams import BagStreams
from uav_domain_experts.sources.bag_writer import BagWriter
from uav_domain_experts.sources.bags import Bag

BAG_NAME, JSON_NAME, VIDEO_NAME = "detections", "detections.json", "annotated.mp4"
SIGHTINGS_NAME = "sightings"

_Job = Callable[[Detector], PlayedFrame]


@dataclass(slots=True, eq=False)
class Flown:
    """`run` is what the node would have published, and `outcomes` has every frame of the bag.

    For scoring, an outcome's boxes go on below the threshold. A zero stamp is its arrival time.
    """

    run: DetectionRun
    outcomes: list[Outcome] = field(default_factory=list)
    dropped: list[int] = field(default_factory=list)
    """Frames count from 1."""
    seconds: float = 0.0
    charts: dict[int, Chart] = field(default_factory=dict)
    """Each sheet as it was at the end, by its number."""
    unplaced: str | None = None
    """What the last frame lacked for a position."""


@dataclass(frozen=True, slots=True)
class Replay:
    """`for_scoring` keeps the weak boxes that AP needs, and changes none of the outputs."""

    bag: Bag
    team: Team
    settings: LiveSettings
    image_topic: str | None = None
    for_scoring: bool = False

    @property
    def detector(self) -> Detector:
        return self.team.detectors[0]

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
        streams = BagStreams(self.bag, self.settings, self.image_topic)
        names, threshold = self.detector.class_names, self.detector.threshold
        flown = Flown(DetectionRun(names, tuple(range(1, len(names) + 1)), self.bag.problems))
        pipeline = FlightPipeline(self.detector, self.settings, streams.telemetry)
        pipeline.survey.on_chart = lambda chart: flown.charts.update({chart.sheet: chart})
        with ExitStack() as stack:
            save = out and stack.enter_context(self._outputs(out, streams, flown, video))
            for detector in self.team.detectors if self.for_scoring else ():
                stack.enter_context(scoring_threshold(detector))
            frames = self.team.run(_jobs(streams, pipeline, handicap or Handicap()))
            for frame in progress(frames, "Replaying", streams.images.count):
                if published := _note(flown, frame, threshold):
                    published = pipeline.track(published)
                    located = pipeline.locate(published)
                    if save:
                        save(published, located)
            pipeline.survey.settle()
            flown.unplaced = pipeline.survey.view.lacks() if pipeline.survey.view else None
            if not flown.run.frames:
                cause = f": {self.bag.problems[-1]}" if self.bag.problems else ""
                raise SourceError(f"no frame of {self.bag.path} could be judged{cause}")
        flown.seconds = time.perf_counter() - started
        return flown

    @contextmanager
    def _outputs(
        self, out: Path, streams: BagStreams, flown: Flown, video: bool
    ) -> Iterator[Callable[[FrameResult, Located], None]]:
        names = self.detector.class_names
        as_names, frame_id = self.settings.use_class_names, self.settings.sightings_frame
        labels = outgoing.class_labels(names, use_class_names=as_names)
        used = {"model": self.detector.bundle.manifest.name, "threshold": self.detector.threshold}
        with staged(out) as folder, ExitStack() as stack:
            bag = stack.enter_context(BagWriter(folder / BAG_NAME))
            draw = None
            if video:
                fps = min(max(streams.rate_hz() or 10.0, 1.0), 120.0)
                draw = stack.enter_context(open_annotations(folder / VIDEO_NAME, names, fps))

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


def _jobs(streams: BagStreams, pipeline: FlightPipeline, handicap: Handicap) -> Iterator[_Job]:
    """Routing has a memory, and happens here, in order. Detecting has none."""
    for step in handicap.schedule(streams):
        if isinstance(step, Turn):
            yield _job(step, pipeline)
        else:
            streams.feed(step, pipeline.on_camera_info)


def _job(turn: Turn, pipeline: FlightPipeline) -> _Job:
    """A dropped frame has neither a result nor an error."""
    frame = PlayedFrame(turn.index, turn.message.arrival_ns, None)
    try:
        message = turn.message.message
        frame = replace(frame, stamp_ns=stamp_ns(message.header))
        routed = None if turn.dropped else pipeline.route(message, frame.arrival_ns)
    except (SourceError, ImageError) as error:
        frame, routed = replace(frame, error=ImageError(str(error))), None

    def detect(detector: Detector) -> PlayedFrame:
        try:
            return replace(frame, result=routed.detect(detector)) if routed else frame
        except ImageError as error:
            return replace(frame, error=error)

    return detect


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
        run.problems.left_out(f"Frame {number}", frame.error)
        return None
    found, spent_ms = result.detections, result.timings.total_ms
    flown.outcomes.append(
        Outcome(stamp_ns=stamp, detections=found, state=result.frame.state, latency_ms=spent_ms)
    )
    if not (strong := found.scores >= threshold).all():
        result = replace(result, detections=replace(found.select(strong), capped=False))
    run.keep(number, f"{number:06d}", result)
    return result
