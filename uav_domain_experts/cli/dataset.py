"""`uav-experts dataset`."""

import typer

from uav_domain_experts.cli import (
    dataset_curation,
    dataset_faces,
    dataset_labelling,
    dataset_transfer,
)

app = typer.Typer(name="dataset", no_args_is_help=True, help="Build, curate and export datasets.")
for commands in (dataset_transfer, dataset_curation, dataset_labelling, dataset_faces):
    app.add_typer(commands.app)
