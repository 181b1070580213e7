"""The `uav-experts` command. Each command imports what it needs when it runs."""

import logging
import signal
import sys
from typing import Annotated, NoReturn

import typer

from uav_domain_experts import __version__
from uav_domain_experts.cli import (
    benchmark,
    dataset,
    demo,
    detect,
    doctor,
    evaluate,
    model,
    replay,
    train,
)
from uav_domain_experts.cli.console import remark
from uav_domain_experts.core.errors import UavExpertsError

app = typer.Typer(
    help="Object detection for drones that uses altitude, camera pitch and daylight.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
for commands in (demo, detect, dataset, train, evaluate, replay, model, doctor, benchmark):
    app.add_typer(commands.app)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"uav-experts {__version__}")
        raise typer.Exit


@app.callback()
def _own_options(
    _: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    pass


def main() -> None:
    logging.basicConfig(format="%(message)s")
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) == signal.SIG_DFL:  # Under nohup it is ignored, and stays so.
            signal.signal(number, _unwind)
    try:
        app(prog_name="uav-experts")
    except UavExpertsError as error:
        _fail(str(error))
    except OSError as error:
        _fail(f"{error.filename}: {error.strerror}" if error.filename else str(error))
    except MemoryError:
        _fail("there is not enough memory for this input")


def _unwind(number: int, _: object) -> NoReturn:
    """As on Ctrl-C, half-made outputs are removed and child processes are ended."""
    sys.exit(128 + number)


def _fail(cause: str) -> NoReturn:
    remark(f"Error: {cause}")
    sys.exit(1)
