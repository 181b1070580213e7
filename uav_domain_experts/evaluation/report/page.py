"""Gathering what the report shows, and writing it."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import jinja2
import numpy as np

from uav_domain_experts.core.domains import Axis
from uav_domain_experts.core.drawing import describe
from uav_domain_experts.core.errors import SettingError
from uav_domain_experts.core.files import staged
from uav_domain_experts.evaluation import tables
from uav_domain_experts.evaluation.assessment import Assessment, Criteria, Result, assess
from uav_domain_experts.evaluation.bootstrap import flying_order
from uav_domain_experts.evaluation.report import charts
from uav_domain_experts.evaluation.report.crops import Mistakes, ReadImage, worst_mistakes
from uav_domain_experts.evaluation.report.ground_map import ground_map
from uav_domain_experts.evaluation.report.profiles import HeatMap, heat_map, profiles
from uav_domain_experts.evaluation.runs import ClassJoin, Latency, Outcome
from uav_domain_experts.evaluation.sets import SetScores
from uav_domain_experts.evaluation.simulated import mission_record
from uav_domain_experts.sources.simulator import FLIGHT_PREFIX, Mission

_SIGNATURE = b'<meta name="generator" content="uav-experts">'


@dataclass(frozen=True, slots=True)
class _Flight:
    frames: int
    judged: int
    telemetry_gaps: int
    experts: tables.Table
    timeline: str
    latency: Latency | None
    latency_chart: str | None


@dataclass(frozen=True, slots=True)
class _Accuracy:
    result: Result
    heat_map: HeatMap | None
    profiles: str | None
    precision_recall: str
    mistakes: Mistakes | None


@dataclass(frozen=True, slots=True, kw_only=True)
class Report:
    """`flights` has every frame of each run, by its name, where only some frames are labelled.

    `latency_means` says what the outcomes' latency covers. `summary` opens the page. `sightings`
    is the folder of the first flight's GeoJSON files, which lack its `short_tracks`. `sets` are
    all the test sets, where there are several; the first is the one of `assessment`.
    """

    title: str
    subtitle: str
    assessment: Assessment | None = None
    read_image: ReadImage | None = None
    flights: Mapping[str, Sequence[Outcome]] = field(default_factory=dict)
    latency_means: str = "the detector's time for one decoded frame"
    warnings: Sequence[str] = ()
    summary: tables.Table | None = None
    sightings: Path | None = None
    short_tracks: int | None = None
    sets: Sequence[SetScores] = ()

    def write(self, path: Path) -> None:
        """It replaces an earlier report, once the new one is whole."""
        check_destination(path)
        text = self.html()
        with staged(path, replace=True) as scratch:
            scratch.write_text(text, encoding="utf-8", errors="replace")

    def html(self) -> str:
        results = self.assessment.results if self.assessment else []
        records = results[0].matches.records if results else []
        axes = self.assessment.criteria.axes if self.assessment else ()
        flights = self.flights or {result.run.name: _as_flown(result) for result in results}
        by_set = {each.title: each.assessment.results for each in self.sets} or {"": results}
        assessments = [self.assessment, *(each.assessment for each in self.sets[1:])]
        with charts.chart_style():
            curves = [(name, each, charts.attribute_charts(each)) for name, each in by_set.items()]
            accuracy = {result.run.name: self._accuracy(result, axes) for result in results}
            sections = [(name, accuracy.get(name), _flight(each)) for name, each in flights.items()]
            ground = self.sightings and ground_map(self.sightings, next(iter(flights.values())))
        environment = jinja2.Environment(
            loader=jinja2.FileSystemLoader(Path(__file__).parent),
            autoescape=True,
            undefined=jinja2.StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        environment.filters |= {"points": tables.points, "state": describe}
        environment.globals["tables"] = tables
        return environment.get_template("report.html").render(
            report=self,
            results=results,
            sections=sections,
            curves=curves,
            regressions=[fall for each in assessments if each for fall in each.regressions or ()],
            ground=ground,
            simulated=any(record.flight.startswith(FLIGHT_PREFIX) for record in records),
        )

    def _accuracy(self, result: Result, axes: Sequence[Axis]) -> _Accuracy:
        along = profiles(result.matches)
        return _Accuracy(
            result,
            heat_map(result.matches, axes),
            charts.profile_chart(along) if along else None,
            charts.precision_recall_chart(result),
            worst_mistakes(result, self.read_image) if self.read_image else None,
        )


def check_destination(path: Path) -> None:
    """Call this before long work. No file but an earlier report is ever replaced."""
    if path.is_file():
        with path.open("rb") as file:
            if _SIGNATURE in file.read(1000):
                return
    if path.exists():
        raise SettingError(f"{path} already exists and is not a report: choose another name")


def _as_flown(result: Result) -> list[Outcome]:
    """A dataset's frames may be shuffled."""
    pairs = zip(result.matches.records, result.run.outcomes, strict=False)
    return [outcome for _, outcome in sorted(pairs, key=lambda pair: flying_order(pair[0]))]


def _flight(outcomes: Sequence[Outcome]) -> _Flight | None:
    if not outcomes:
        return None
    experts = Counter(o.detections.expert for o in outcomes if o.detections is not None)
    rows = [[name, str(n), f"{100 * n / experts.total():.0f}"] for name, n in experts.most_common()]
    spent_ms = np.array([o.latency_ms for o in outcomes if o.latency_ms is not None])
    return _Flight(
        frames=len(outcomes),
        judged=experts.total(),
        telemetry_gaps=sum(outcome.lacked_telemetry for outcome in outcomes),
        experts=tables.Table("Who answered", ("Expert", "Frames", "%"), rows),
        timeline=charts.timeline_chart(outcomes),
        latency=Latency.of(outcomes),
        latency_chart=charts.latency_chart(spent_ms) if len(spent_ms) else None,
    )


def write_mission_report(
    path: Path,
    mission: Mission,
    frames: Sequence[Outcome],
    *,
    model_name: str,
    class_names: Sequence[str],
    threshold: float,
    sightings: Path | None = None,
) -> Assessment:
    """Score what a live node made of a simulated mission. A frame with no outcome was dropped.

    `class_names` and `threshold` are the model's, and a latency runs from publishing to receipt.
    """
    # The images are drawn again when they are wanted, so each record is said to have one.
    records = [replace(mission_record(mission, i), image="") for i in range(len(mission))]
    received = {outcome.stamp_ns: outcome for outcome in frames}
    outcomes = [
        received.get(record.stamp_ns, Outcome(stamp_ns=record.stamp_ns, detections=None))
        for record in records
    ]
    run = ClassJoin(model_name, class_names, mission.class_names).run(outcomes, threshold)
    assessment = assess(records, mission.class_names, [run], Criteria())
    Report(
        title="The demo flight",
        subtitle=f"{model_name} in the live node, scored on the boxes that it published",
        assessment=assessment,
        read_image=lambda record: mission.image(records.index(record)),
        latency_means="from publishing an image to receiving its detections",
        warnings=assessment.warnings,
        sightings=sightings,
    ).write(path)
    return assessment
