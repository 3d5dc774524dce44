"""Presentation that commands share: data on stdout, messages and progress on stderr."""

import json
import math
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import click

from ..golden.errors import brief_names

QUIET_SECONDS = 10


def say(message: str) -> None:
    click.echo(brief_names(message), err=True)


def _plain(value: Any) -> Any:
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    # JSON has no spelling for these.
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value


def print_json(data: dict[str, Any]) -> None:
    click.echo(json.dumps(_plain(data), indent=2, default=str))


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Plain columns that survive being pasted or piped. A heading that starts with ``>`` is right-aligned."""
    lines = [
        [heading.lstrip(">") for heading in headings],
        *([brief_names(str(cell)) for cell in row] for row in rows),
    ]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for number, line in enumerate(lines):
        cells = (
            cell.rjust(width) if heading.startswith(">") else cell.ljust(width)
            for cell, width, heading in zip(line, widths, headings, strict=True)
        )
        click.secho("  ".join(cells).rstrip(), bold=number == 0 or None)


@contextmanager
def progress(title: str) -> Iterator[Callable[..., None]]:
    """Give ``update(done, total, note="")``: a bar on a terminal, and a line now and then in a log."""
    if not (sys.stderr and sys.stderr.isatty()):
        yield _log_progress(title)
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

    columns = (TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn())
    with Progress(
        *columns, TimeRemainingColumn(), console=Console(stderr=True), transient=True, redirect_stdout=False
    ) as bar:
        task = bar.add_task(title, total=None)
        yield lambda done, total, note="": bar.update(
            task, completed=done, total=total, description=f"{title} {note}".strip()
        )


def _log_progress(title: str) -> Callable[..., None]:
    last = time.monotonic()

    def update(done: float, total: float, note: str = "") -> None:
        nonlocal last
        if time.monotonic() - last >= QUIET_SECONDS:
            last = time.monotonic()
            say(f"{title}: {done / max(total, 1):.0%} {note}".rstrip())

    return update
