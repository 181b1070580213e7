"""What a replay amounts to: its counts, its scores, and what a handicap costs."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from uav_domain_experts.core.errors import EvaluationError, SettingError, SourceError
from uav_domain_experts.core.progress import Progress, quietly
from uav_domain_experts.datasets.formats.rosbag import FrameFinder
from uav_domain_experts.datasets.store import Dataset, Record
from uav_domain_experts.evaluation.assessment import Assessment, Criteria, assess
from uav_domain_experts.evaluation.handicap import Handicap
from uav_domain_experts.evaluation.replay import Flown, Replay
from uav_domain_experts.evaluation.runs import ClassJoin, Latency, check_renames
from uav_domain_experts.evaluation.selection import seen_in_training, with_checked_labels
from uav_domain_experts.evaluation.tables import Table
from uav_domain_experts.messages.stamps import stamp_ns
from uav_domain_experts.sources.bag_streams import choose_image_topic
from uav_domain_experts.sources.bags import Bag


@dataclass(frozen=True, slots=True)
class Tally:
    """Counts of frames. Each is `judged`, `dropped` by a handicap, or `skipped` as unsound.

    `short_tracks` had a position in too few frames to become `sightings`.
    """

    frames: int
    judged: int
    dropped: int
    skipped: int
    without_telemetry: int
    boxes: Mapping[str, int]
    experts: Mapping[str, int]
    fallbacks: Mapping[str, int]
    sightings: Mapping[str, int]
    short_tracks: int
    frames_per_s: float
    latency: Latency | None

    @classmethod
    def of(cls, flown: Flown) -> "Tally":
        run = flown.run
        return cls(
            len(run.frames) + len(flown.dropped) + run.skipped,
            *(len(run.frames), len(flown.dropped), run.skipped),
            sum(outcome.lacked_telemetry for outcome in flown.outcomes),
            *(run.objects_per_class(), run.frames_per_expert(), dict(run.fallbacks)),
            dict(flown.charts[max(flown.charts)].counts) if flown.charts else {},
            flown.short_tracks,
            len(run.frames) / flown.seconds,
            Latency.of(flown.outcomes),
        )


@dataclass(frozen=True, slots=True)
class Scoring:
    dataset: Dataset
    criteria: Criteria
    renames: Mapping[str, str]
    leak_check: bool = True


@dataclass(frozen=True, slots=True, eq=False)
class Review:
    """`flights` has the replay that was asked for, and after a handicapped one, the plain one."""

    handicap: Handicap
    flights: Mapping[str, Flown]
    assessment: Assessment | None
    warnings: Sequence[str]

    @property
    def other_expert(self) -> int:
        """The frames that both flights judged, but with different experts."""
        return sum(
            len({each.detections.expert for each in frame if each.detections is not None}) > 1
            for frame in zip(*(flown.outcomes for flown in self.flights.values()), strict=True)
        )

    def as_json(self) -> dict[str, object]:
        asked, *plain = (asdict(Tally.of(flown)) for flown in self.flights.values())
        return {
            **asked,
            "as_recorded": {**plain[0], "other_expert": self.other_expert} if plain else None,
            "scores": self.assessment and self.assessment.as_json(),
            "warnings": list(self.warnings),
        }

    def table(self) -> Table:
        tallies = [Tally.of(flown) for flown in self.flights.values()]
        counts = {
            "Frames": [each.frames for each in tallies],
            "Unreadable or blank": [each.skipped for each in tallies],
            "Dropped": [each.dropped for each in tallies],
            "Judged": [each.judged for each in tallies],
            "Judged without altitude or pitch": [each.without_telemetry for each in tallies],
            **{
                f"Judged by {name}": [each.experts.get(name, 0) for each in tallies]
                for tally in tallies
                for name in tally.experts
            },
            "Boxes": [sum(each.boxes.values()) for each in tallies],
            "Sightings": [sum(each.sightings.values()) for each in tallies],
            "Tracks too short for the map": [each.short_tracks for each in tallies],
        }
        if self.handicap:
            counts["Frames whose expert changed"] = [self.other_expert, 0]
        rows = [[name, *map(str, row)] for name, row in counts.items()]
        title = f"What if: {self.handicap}" if self.handicap else "As recorded"
        return Table(title, ("Count", *self.flights), rows)


def review(
    replay: Replay,
    out: Path,
    handicap: Handicap,
    scoring: Scoring | None = None,
    *,
    video: bool = False,
    progress: Progress = quietly,
) -> Review:
    """The outputs are those of the handicapped replay, where there is a handicap."""
    names = ["what if", "as recorded"] if handicap else [replay.detector.bundle.manifest.name]
    scorer = scoring and _Scorer(replay, scoring, names)
    replay = replace(replay, for_scoring=scoring is not None)
    flights = [replay.fly(handicap, out, video=video, progress=progress)]
    if handicap:
        flights.append(replay.fly(progress=progress))
    warnings = []
    if flights[0].run.focal_assumed:
        warnings.append("The lens is unknown, and was taken to be the training camera's.")
    warnings += _map_warnings(flights[0])
    assessment = scorer.assess(flights, progress) if scorer else None
    warnings += assessment.warnings if assessment else ()
    return Review(handicap, dict(zip(names, flights, strict=True)), assessment, warnings)


def _map_warnings(flown: Flown) -> list[str]:
    causes, judged = flown.unplaced.most_common(), len(flown.run.frames)
    if flown.unplaced.total() == judged:
        return [f"There is no map, since {causes[0][0]}."]
    return [f"The map lacks {count} of {judged} frames, since {cause}." for cause, count in causes]


class _Scorer:
    """Made before the replay, so that a dataset that cannot score it fails at once."""

    def __init__(self, replay: Replay, scoring: Scoring, names: Sequence[str]) -> None:
        if (bag := replay.bag) is None:
            raise SettingError(
                "--dataset needs a bag: score other frames with uav-experts evaluate"
            )
        detector, labels = replay.detector, scoring.dataset.class_names
        self._scoring, self._threshold = scoring, detector.threshold
        check_renames(scoring.renames, [detector])
        self._finder = FrameFinder(scoring.dataset, bag)
        self._joins = [ClassJoin(n, detector.class_names, labels, scoring.renames) for n in names]
        self._check_frames(bag, replay.options.image_topic)

    def _check_frames(self, bag: Bag, image_topic: str | None) -> None:
        """It decodes no image, and stops at the first that can be scored."""
        matched = []
        topic = choose_image_topic(bag, image_topic)
        for image in bag.messages([topic.name]):
            with suppress(SourceError):
                if record := self._finder.find(stamp_ns(image.message.header) or image.arrival_ns):
                    matched.append(record)
                    if record.is_checked:
                        break
        if not matched:
            raise EvaluationError(
                f"{self._scoring.dataset.root} has no frame of this bag: it must be recorded with "
                "the bag, imported from it or exported to it"
            )
        with_checked_labels(matched)

    def assess(self, flights: Sequence[Flown], progress: Progress) -> Assessment:
        dataset = self._scoring.dataset
        places: dict[Record, int] = {}
        for place, outcome in enumerate(flights[0].outcomes):
            if outcome.stamp_ns is not None and (record := self._finder.find(outcome.stamp_ns)):
                places.setdefault(record, place)
        records, warnings = with_checked_labels(list(places))
        runs = [
            join.run([flown.outcomes[places[record]] for record in records], self._threshold)
            for join, flown in zip(self._joins, flights, strict=True)
        ]
        seen = seen_in_training(dataset, records, (), progress) if self._scoring.leak_check else ()
        found = assess(records, dataset.class_names, runs, self._scoring.criteria, seen, progress)
        return replace(found, warnings=[*warnings, *found.warnings])
