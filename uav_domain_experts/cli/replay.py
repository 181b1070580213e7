"""`uav-experts replay`."""

from pathlib import Path
from typing import Annotated

import typer

from uav_domain_experts.cli import scoring
from uav_domain_experts.cli.console import JsonOption, print_json, progress, remark
from uav_domain_experts.cli.model_options import ThresholdOption
from uav_domain_experts.cli.source_options import SourceArguments, with_source_arguments
from uav_domain_experts.core.errors import SettingError

app = typer.Typer()


@app.command()
@with_source_arguments
def replay(
    path: Annotated[
        Path,
        typer.Argument(metavar="SOURCE", help="A bag, a video, a photo or a folder of photos."),
    ],
    source: SourceArguments,
    out: Annotated[
        Path | None,
        typer.Option(help="A new folder for the results. [default: SOURCE-replay, here]"),
    ] = None,
    model: Annotated[
        str | None, typer.Option(help="A shipped bundle's name, or a folder. [default: thermal]")
    ] = None,
    threshold: ThresholdOption = None,
    backend: Annotated[str | None, typer.Option(help="[default: the fastest present]")] = None,
    video: Annotated[bool, typer.Option("--video", help="Also write an annotated video.")] = False,
    dataset: Annotated[
        Path | None, typer.Option(help="Score the frames that this dataset has labels for.")
    ] = None,
    by: scoring.By = None,
    rename: scoring.Rename = None,
    leak_check: scoring.LeakCheck = True,
    frame_time_ms: Annotated[
        float, typer.Option(help="What if the computer took this long for each frame?")
    ] = 0.0,
    telemetry_delay_s: Annotated[
        float, typer.Option(help="What if the telemetry came this much later?")
    ] = 0.0,
    telemetry_gap: Annotated[
        list[str] | None,
        typer.Option(metavar="FROM-TO", help="What if it were lost between these seconds?"),
    ] = None,
    without: Annotated[
        list[str] | None,
        typer.Option(metavar="TOPIC", help="What if a topic, such as gimbal, or all, were silent?"),
    ] = None,
    report: scoring.ReportFile = None,
    as_json: JsonOption = False,
) -> None:
    """Map what the flight code finds in a bag, a video or photos, and score it against labels."""
    from uav_domain_experts.core.domains import Axis
    from uav_domain_experts.core.files import is_inside
    from uav_domain_experts.datasets.store import Dataset, is_dataset
    from uav_domain_experts.evaluation.assessment import Criteria
    from uav_domain_experts.evaluation.handicap import Handicap, parse_gap
    from uav_domain_experts.evaluation.replay import SIGHTINGS_NAME, Replay
    from uav_domain_experts.evaluation.review import Scoring, review
    from uav_domain_experts.evaluation.team import Team
    from uav_domain_experts.pipeline.live import LiveSettings
    from uav_domain_experts.sources.frames import open_frames
    from uav_domain_experts.sources.parameters import read_settings

    if report:
        from uav_domain_experts.evaluation.report import Report, check_destination

        check_destination(report)
    chosen = {"model": model, "threshold": threshold, "backend": backend}
    overrides = [f"{name}={value}" for name, value in chosen.items() if value is not None]
    assignments = [*(source.assignments or ()), *overrides]
    settings = read_settings(LiveSettings, source.params_file, assignments)
    handicap = Handicap(
        frame_time_ms=frame_time_ms,
        telemetry_delay_s=telemetry_delay_s,
        gaps_s=[parse_gap(text) for text in telemetry_gap or ()],
        without=without or (),
    )
    labels = None
    if dataset:
        opened = Dataset.open(dataset)
        criteria = Criteria(protocol=opened.protocol, axes=[Axis.parse(text) for text in by or ()])
        labels = Scoring(opened, criteria, scoring.renames(rename), leak_check)
    elif by or rename:
        raise SettingError("--by and --rename are for scoring, which needs a --dataset")
    if path.is_dir() and is_dataset(path):
        raise SettingError(f"{path} is a dataset: replay it after dataset export --format rosbag")
    with open_frames(path, source.options(settings)) as frames:
        name = frames.name
        out = out or Path(f"{name}-replay")
        if frames.kind == "photos" and is_inside(path, str(out.absolute())):
            raise SettingError(f"the crops in {out} would mix with the photos: give another --out")
        flight = Replay(frames, Team(settings), settings)
        found = review(flight, out, handicap, labels, video=video, progress=progress)

    detector = flight.detector
    model = detector.bundle.manifest.name
    used = f"{model} on {detector.backend}, at threshold {detector.threshold:g}"
    if as_json:
        how = {"model": model, "backend": detector.backend, "threshold": detector.threshold}
        print_json({**how, "out": str(out), **found.as_json(), "problems": list(frames.problems)})
    else:
        print(f"Replayed {name} with {used}\n")
        scoring.show(found.table())
        if found.assessment:
            scoring.print_assessment(found.assessment)
    for warning in found.warnings:
        remark(f"Warning: {warning}")
    remark(f"Wrote {out}")
    if report:
        Report(
            title=f"Replay of {name}",
            subtitle=used,
            assessment=found.assessment,
            read_image=labels.dataset.read_image if labels else None,
            flights={title: flown.outcomes for title, flown in found.flights.items()},
            latency_means="decoding, routing and detecting, on one core of this computer",
            warnings=[*frames.problems, *found.warnings],
            summary=found.table() if handicap else None,
            sightings=out / SIGHTINGS_NAME,
            short_tracks=next(iter(found.flights.values())).short_tracks,
        ).write(report)
        remark(f"Wrote {report}")
