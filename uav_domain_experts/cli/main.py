"""The `uav-experts` command. Each command imports what it needs when it runs."""

import logging
import sys

import typer

from uav_domain_experts.cli import dataset, demo, detect, doctor, evaluate, model, replay, train
from uav_domain_experts.cli.console import remark
from uav_domain_experts.core.errors import UavExpertsError

app = typer.Typer(
    help="Object detection for drones that uses altitude, camera pitch and daylight.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
for commands in (demo, detect, dataset, train, evaluate, replay, model, doctor):
    app.add_typer(commands.app)


def main() -> None:
    logging.basicConfig(format="%(message)s")
    try:
        app(prog_name="uav-experts")
    except (UavExpertsError, OSError) as error:
        remark(f"Error: {error}")
        sys.exit(1)
