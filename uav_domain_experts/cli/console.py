"""Printing. Results go to standard output; progress and remarks go to standard error."""

import json
import sys
from collections.abc import Iterable, Sequence
from typing import Annotated, TypeVar

import typer

T = TypeVar("T")

_UNWRAPPED = 10_000

JsonOption = Annotated[bool, typer.Option("--json", help="Print only JSON on standard output.")]


def progress(items: Iterable[T], description: str, total: int | None = None) -> Iterable[T]:
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import track

    console = Console(stderr=True)
    if not console.is_terminal:
        remark(f"{description}...")
        return items
    return track(items, escape(description), total, console=console, transient=True)


def remark(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def print_json(value: object) -> None:
    print(json.dumps(value, indent=2, allow_nan=False))


def print_table(columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Floats get one decimal, and `None` a dash."""
    from rich import box
    from rich.console import Console
    from rich.table import Table

    table = Table(box=box.SIMPLE_HEAD)
    for index, column in enumerate(columns):
        table.add_column(column, justify="right" if index else "left", overflow="fold")
    for row in rows:
        table.add_row(*map(_cell, row))
    width = None if sys.stdout.isatty() else _UNWRAPPED
    Console(markup=False, emoji=False, highlight=False, width=width).print(table)


def _cell(value: object) -> str:
    if value is None:
        return "-"
    return f"{value:.1f}" if isinstance(value, float) else str(value)
