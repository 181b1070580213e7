"""`uav-experts dataset`."""

from pathlib import Path

import typer

from uav_domain_experts.cli.console import progress

app = typer.Typer(name="dataset", no_args_is_help=True, help="Build and curate datasets.")


@app.command("import")
def import_(source: Path, destination: Path) -> None:
    """Build a dataset."""
    from uav_domain_experts.datasets.importing import import_dataset

    print(f"Imported {import_dataset(source, destination, progress=progress)} frames")
