"""`uav-experts dataset stats`, `dedupe` and `split`."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from uav_domain_experts.cli.console import JsonOption, print_json, print_table, progress
from uav_domain_experts.cli.dataset_options import Axes, DatasetPath, OneSplit

if TYPE_CHECKING:
    from uav_domain_experts.datasets.holding_out import SplitReport
    from uav_domain_experts.datasets.stats import Advice, Stats

app = typer.Typer()

Distance = Annotated[
    int, typer.Option(min=0, max=16, help="The most bits in which alike frames' hashes differ.")
]

_BAR_WIDTH = 20
_MOST_LISTED = 5


@app.command()
def stats(
    path: DatasetPath, by: Axes = None, split: OneSplit = None, as_json: JsonOption = False
) -> None:
    """Count frames and objects in each domain, and say what to fly next."""
    from uav_domain_experts.core.domains import Axis
    from uav_domain_experts.datasets.stats import dataset_stats
    from uav_domain_experts.datasets.store import Dataset

    found = dataset_stats(Dataset.open(path), [Axis.parse(text) for text in by or ()], split)
    if as_json:
        print_json(asdict(found))
    else:
        _print_stats(found)


@app.command()
def dedupe(
    path: DatasetPath,
    distance: Distance = 4,
    hash_only: Annotated[
        bool, typer.Option("--hash-only", help="Trust the hash, which misses small objects.")
    ] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only report.")] = False,
    restore: Annotated[
        bool, typer.Option("--restore", help="Bring back every frame that was set aside.")
    ] = False,
    as_json: JsonOption = False,
) -> None:
    """Set aside frames that repeat another. No file is removed."""
    from uav_domain_experts.datasets import dedupe as deduping
    from uav_domain_experts.datasets.store import Dataset

    dataset = Dataset.open(path)
    if restore:
        count = deduping.restore(dataset, dry_run=dry_run)
        if as_json:
            print_json({"restored": count})
        else:
            print(f"{'Would restore' if dry_run else 'Restored'} {count} frames")
        return
    report = deduping.dedupe(
        dataset, max_distance=distance, hash_only=hash_only, dry_run=dry_run, progress=progress
    )
    if as_json:
        print_json(asdict(report))
        return
    print(f"{'Would set' if dry_run else 'Set'} aside {report.set_aside} of {report.frames} frames")
    if report.alike_but_kept:
        print(f"{report.alike_but_kept} more hash alike, but show another object or view")
    if report.without_image:
        print(f"{report.without_image} have no image to compare")
    before, after = report.duplication_rate_before, report.duplication_rate_after
    if before is not None and after is not None:
        print(f"Duplication rate: {before:.2f} % before, {after:.2f} % after")


@app.command()
def split(
    path: DatasetPath,
    val: Annotated[float, typer.Option(help="The share of frames for validation.")] = 0.2,
    test: Annotated[
        float | None, typer.Option(help="The share for testing. [default: what it is now]")
    ] = None,
    by: Annotated[
        Literal["flight", "day", "run"],
        typer.Option(help="What is never divided. A run is a tenth of a flight."),
    ] = "flight",
    balance: Annotated[
        list[str] | None,
        typer.Option(metavar="AXIS[=EDGES]", help="Balance over these domains, not the paper's."),
    ] = None,
    seed: Annotated[int, typer.Option(min=0)] = 0,
    check: Annotated[
        bool, typer.Option("--check", help="Keep the present splits, and report on them.")
    ] = False,
    redo: Annotated[
        bool, typer.Option("--redo", help="Also move flights that lie in one split already.")
    ] = False,
    drop_leaks: Annotated[
        bool, typer.Option("--drop-leaks", help="Set aside the twins of held-out frames.")
    ] = False,
    distance: Distance = 4,
    as_json: JsonOption = False,
) -> None:
    """Hold out whole flights or days, and report near-duplicates that cross splits."""
    from uav_domain_experts.core.domains import Axis
    from uav_domain_experts.datasets.holding_out import SplitOptions, split_dataset
    from uav_domain_experts.datasets.store import Dataset

    options = SplitOptions(
        val=val,
        test=test,
        by=by,
        axes=[Axis.parse(text) for text in balance or ()],
        seed=seed,
        check=check,
        redo=redo,
        drop_leaks=drop_leaks,
        max_distance=distance,
    )
    report = split_dataset(Dataset.open(path), options, progress)
    if as_json:
        print_json(asdict(report))
        return
    if report.moved:
        print(f"{report.moved} frames have a new split")
    elif not check:
        print(f"Every {by} lies in one split already, and stays there. To start again, give --redo")
    _print_split(report)


def _print_stats(found: "Stats") -> None:
    print(f"{found.frames} frames of {found.flights} flights, {found.checked_frames} checked")
    for count, text in (
        *((count, f"in {split}") for split, count in found.splits.items()),
        (found.unchecked_frames, "with boxes that no person has checked"),
        (found.without_image, "without an image"),
        (found.set_aside, "more set aside as duplicates"),
    ):
        if count:
            print(" ", count, text)
    print(
        f"{found.objects} objects", *(f"{n} {name}" for name, n in found.classes.items()), sep=", "
    )
    if found.duplication_rate is not None:
        print(f"Duplication rate: {found.duplication_rate:.2f} %")
    tallies = [*found.domains, *([found.unknown_domain] if found.unknown_domain.frames else [])]
    amounts = [tally.objects if found.objects else tally.frames for tally in tallies]
    rows = [
        (t.name, t.frames, t.objects, 100 * n / sum(amounts), _bar(n / max(amounts)))
        for t, n in zip(tallies, amounts, strict=True)
        if found.frames
    ]
    print_table(("domain", "frames", "objects", "%", ""), rows)
    if found.fly_next:
        print("Fly next, the thinnest first:")
    for advice in found.fly_next:
        print(f"  {_where(advice)}: about {advice.frames} more frames", end="")
        print(f" ({advice.to_label} wait to be labelled)" if advice.to_label else "")


def _bar(fraction: float) -> str:
    return ("#" * round(fraction * _BAR_WIDTH)).ljust(_BAR_WIDTH, ".")


def _where(advice: "Advice") -> str:
    parts = (
        None if advice.altitude_m is None else f"at {advice.altitude_m:g} m",
        None if advice.pitch_deg is None else f"looking {advice.pitch_deg:g} degrees down",
        None if advice.night is None else "by night" if advice.night else "by day",
    )
    return ", ".join(filter(None, parts))


def _print_split(report: "SplitReport") -> None:
    counts = {**report.domains, "all": report.frames}
    rows = [(name, *(each.get(s, 0) for s in report.frames)) for name, each in counts.items()]
    print_table(("domain", *report.frames), rows)
    for name, flights in report.flights.items():
        if name != "train":
            more = len(flights) - _MOST_LISTED
            rest = f" and {more} more" if more > 0 else ""
            print(f"Flights in {name}: {', '.join(flights[:_MOST_LISTED])}{rest}")
    if unscored := [name for name, each in report.domains.items() if set(each) == {"train"}]:
        print(f"No frame is held out, so nothing can be scored, in: {', '.join(unscored)}")
    if report.divided_flights:
        print(f"{report.divided_flights} flights lie in more than one split")
    if report.set_aside:
        print(f"Set aside {report.set_aside} frames that held-out ones repeat")
    if report.without_image:
        print(f"{report.without_image} frames have no image to compare")
    print(f"{report.near_duplicates} held-out frames have a near-duplicate in another split")
    for each in report.crossings[:_MOST_LISTED]:
        print(f"  {each.frame} ({each.split}) and {each.twin} ({each.twin_split})")
    if report.crossings:
        print("--drop-leaks sets their twins aside, and --json lists them all")
