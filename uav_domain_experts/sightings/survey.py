"""One camera's flight over the ground: frames in, and a chart of what was found out."""

import itertools
import math
import statistics
from collections import Counter, deque
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from operator import attrgetter

import numpy as np

from uav_domain_experts.core.detections import Detections
from uav_domain_experts.core.frame import Frame
from uav_domain_experts.core.geometry import Quaternion
from uav_domain_experts.sightings import geolocation
from uav_domain_experts.sightings.evidence import framing, weighted
from uav_domain_experts.sightings.geolocation import Located
from uav_domain_experts.sightings.ground import Floats, Ints, LocalFrame
from uav_domain_experts.sightings.register import Register, Sighting
from uav_domain_experts.sightings.searched import Area, Searched
from uav_domain_experts.sightings.settings import SurveySettings
from uav_domain_experts.sightings.tracker import Boxes, Tracker
from uav_domain_experts.sightings.viewpoint import Viewpoint, Viewpoints

SHEET_SIGHTINGS, SHEET_CORNERS = 2000, 20_000
"""A chart with more sightings, or more corners of searched ground, goes on on a new sheet."""

_CLASS_OF = attrgetter("evidence.class_name")
_SETTLE_EVERY_S = 0.5
_STEPS = 5
"""The frame rate is that of the middle one of the last steps, so that a stall does not lower it."""
_SLOW_STEP_S = 0.25
"""In slower frames, one object may well come into view near to where the last frame had another."""
_LONGEST_TRACKED_STEP_S = 1.25
"""Slower frames are joined by their places alone: the tracker would take one walker for another."""
_FULL_IMAGE_EVERY_S = 0.5
"""In between, crops of a frame that was decoded at a reduced size make do with those pixels."""
_FRESH_S = 0.15
"""Until its sample is this old, a gimbal cannot have turned far unreported."""
_SEARCHED_WITHIN = math.radians(2)
"""If the camera may have turned further unreported, nobody knows which ground was seen."""


@dataclass(frozen=True, slots=True, eq=False)
class Chart:
    """One sheet as it stood at a moment. It never changes, so any thread may read it.

    `counts` are by class, and take in the earlier sheets.
    """

    sheet: int
    origin: LocalFrame
    sightings: tuple[Sighting, ...]
    searched: Area
    counts: Mapping[str, int]

    @property
    def summary(self) -> str:
        return counts_text(self.counts)


def counts_text(counts: Mapping[str, int]) -> str:
    """Such as "3 person, 1 car", or "none"."""
    return ", ".join(f"{count} {name}" for name, count in Counter(counts).most_common()) or "none"


@dataclass(frozen=True, slots=True, eq=False)
class Tracked:
    """`ids` has a track id for each detection."""

    frame: Frame
    detections: Detections
    ids: Ints
    view: Viewpoint
    slip: float


class Survey:
    """Call `track` and then `record` for each judged frame, from one thread, and `settle` last.

    They are two so that detections can be published in between. `on_chart` gets each new state of
    the chart, at most twice in a second of flight. Nothing here reads a clock, so a replay gives
    what the flight gave.
    """

    def __init__(self, settings: SurveySettings | None = None) -> None:
        self.settings = settings = settings or SurveySettings()
        self.on_chart: Callable[[Chart], object] = lambda chart: None
        self.chart: Chart | None = None
        self.view: Viewpoint | None = None
        """The latest frame's."""
        origin = None
        if settings.origin_latitude_deg is not None and settings.origin_longitude_deg is not None:
            origin = LocalFrame(settings.origin_latitude_deg, settings.origin_longitude_deg)
        self._viewpoints = Viewpoints(origin)
        self._tracker = Tracker()
        self._register = Register()
        self._searched = Searched(settings.searched_pixel_m)
        self._slip_px = 0j
        self._steps_s: deque[float] = deque(maxlen=_STEPS)
        self._settled_s = 0.0
        self._full_image_s = -math.inf
        self._sheet, self._retired = 1, Counter[str]()

    @property
    def short_tracks(self) -> int:
        """The tracks that are off the chart because they had a position in too few frames."""
        return self._register.short_tracks

    def track(
        self,
        frame: Frame,
        detections: Detections,
        orientation: Quaternion | None = None,
        arrival_ns: int = 0,
    ) -> Tracked:
        """`orientation` is the camera's, where more is known of it than the state's angles."""
        view = self._viewpoints.of(frame, orientation, arrival_ns)
        earlier, self.view = self.view or view, view
        step_s = view.time_s - earlier.time_s
        if earlier is not view:
            self._steps_s.append(step_s)
        if self._usual_step_s > _LONGEST_TRACKED_STEP_S:
            self._tracker.end_tracks()
        ids = self._tracker.update(
            Boxes.of(detections.xyxy.astype(np.float64), detections.class_ids, frame.camera),
            view.motion_since(earlier),
            step_s,
            complex(*frame.size),
            trust=self._usual_step_s > _SLOW_STEP_S and view.sees_ground and earlier.sees_ground,
        )
        is_held = view.attitude_age_s > max(_FRESH_S, earlier.attitude_age_s)
        self._slip_px = self._slip_px + self._tracker.slip_px if is_held else 0j
        slip = abs(self._slip_px) / (frame.focal_px or math.inf)
        return Tracked(frame, detections, ids, view, slip)

    def record(self, tracked: Tracked, class_names: Sequence[str]) -> Located:
        """Give the frame's detections their places, and put them and its ground on the chart."""
        view, errors = tracked.view, self.settings
        xyxy = tracked.detections.xyxy.astype(np.float64)
        located = geolocation.locate(view, xyxy, errors, tracked.slip)
        is_due = view.time_s >= self._settled_s + _SETTLE_EVERY_S
        if is_due and len(self._steps_s) == 1:
            # The first frame waited to learn the rate. Settled with this one, neither could join
            # the other's sightings.
            self.settle()
        if len(located.rows):
            self._glimpse(tracked, located, xyxy[located.rows], class_names)
        if geolocation.unseen_turn(view, tracked.slip) < _SEARCHED_WITHIN:
            self._searched.add(view)
        if is_due:
            self.settle()
        return located

    def settle(self) -> None:
        """Bring the chart up to date."""
        if not (self.view and (origin := self._viewpoints.origin)):
            return
        self._settled_s, register = self.view.time_s, self._register
        charted = self.chart.searched if self.chart else None
        area = self._searched.area
        changed = register.settle(
            self._settled_s, self.view.state.heading_deg, self._least_frames()
        )
        if not (changed or (area and area is not charted)):
            return
        counts = self._retired + Counter(map(_CLASS_OF, register.sightings.values()))
        if register.resting > SHEET_SIGHTINGS or self._searched.corners > SHEET_CORNERS:
            retired = tuple(register.retire())
            self.on_chart(Chart(self._sheet, origin, retired, area, counts))
            self._retired.update(sighting.class_name for sighting in retired)
            self._sheet, self._searched = self._sheet + 1, Searched(self.settings.searched_pixel_m)
        sightings = tuple(register.sightings.values())
        self.chart = Chart(self._sheet, origin, sightings, self._searched.area, counts)
        self.on_chart(self.chart)

    @property
    def _usual_step_s(self) -> float:
        return statistics.median_low(self._steps_s) if self._steps_s else math.inf

    def _least_frames(self) -> int:
        """With few frames a second, an object may cross the whole picture in one or two."""
        step_s, most = self._usual_step_s, self.settings.sighting_frames
        in_time = math.ceil(self.settings.sighting_time_s / step_s) if step_s else most
        return max(1, min(most, in_time))

    def _glimpse(
        self, tracked: Tracked, located: Located, xyxy: Floats, class_names: Sequence[str]
    ) -> None:
        rows, found, visits = located.rows, tracked.detections, self._register.visits
        frame, scores = tracked.frame, found.scores[rows].astype(np.float64)
        in_full = tracked.view.time_s >= self._full_image_s + _FULL_IMAGE_EVERY_S
        factor = frame.reduction.factor if frame.reduction and not in_full else 1
        width, height = frame.size
        squares, qualities = framing(xyxy / factor, scores, (width // factor, height // factor))
        image = None if in_full else frame.image
        names = [class_names[class_id] for class_id in found.class_ids[rows].tolist()]
        sums = weighted(located.places, located.sizes_m)
        glimpses = zip(itertools.repeat(tracked.view), names, scores.tolist(), sums, strict=False)
        for row, (track_id, quality, glimpse) in enumerate(
            zip(tracked.ids[rows].tolist(), qualities.tolist(), glimpses, strict=True)
        ):
            visit = visits[track_id]
            visit.glimpses.append(glimpse)
            if quality >= visit.quality_to_beat:
                if image is None:
                    image, self._full_image_s = frame.full_image(), tracked.view.time_s
                visit.take_picture(quality, image, squares[row].tolist())
