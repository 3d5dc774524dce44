"""Printing the result of a comparison, for `check`, `compare` and `sim`."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import click
from rich.console import Console
from rich.table import Table
from rich.text import Text

if TYPE_CHECKING:
    from ..golden.checking import Result, Row

Columns = Mapping[str, Mapping[str, str]]
"""More columns for the table: by heading, then by layer name."""

_UNLIMITED_WIDTH = 10_000


def _style(row: Row) -> str:
    if row.match:
        return "green"
    return "yellow" if row.origin == "inherited" or row.cause == "rounding" else "bold red"


def layer_table(result: Result, columns: Columns) -> Table:
    has_errors = any(row.difference.by_channel is not None for row in result.rows)
    unit = "LSB" if any(row.difference.in_codes for row in result.rows) else "ulp"
    table = Table(box=None, pad_edge=False, header_style="bold")
    for heading in ("layer", "kind", "shape"):
        table.add_column(heading, overflow="fold")
    for heading in ("values", "mismatches", *(("max error", unit) if has_errors else ()), *columns):
        table.add_column(Text(heading), justify="right", overflow="fold")
    table.add_column("result", overflow="fold")
    for row in result.rows:
        difference = row.difference
        errors = (f"{difference.max_abs_error:.3g}", f"{difference.max_ulp_error:.6g}") if has_errors else ()
        cells = (
            str(row.layer),
            row.kind.replace("convolutional", "conv"),
            "x".join(map(str, row.shape)),
            f"{difference.values:,}",
            f"{difference.mismatches:,}",
            *errors,
            *(column.get(row.name, "") for column in columns.values()),
        )
        table.add_row(*map(Text, cells), Text(row.status, _style(row)))
    return table


def print_result(result: Result, columns: Columns | None = None, footer: str = "") -> None:
    """The table, what went wrong, ``footer``, and last the verdict."""
    console = Console(highlight=False, markup=False, emoji=False)
    if not console.is_terminal:
        console.width = _UNLIMITED_WIDTH
    console.print(layer_table(result, columns or {}))
    for row in result.headline_rows:
        console.print("\n" + "\n".join(row.sentences()))
    if footer:
        console.print("\n" + footer)
    console.print("\n" + result.verdict(), style="bold green" if result.match else "bold red")


def conclude(
    result: Result,
    *,
    as_json: bool,
    columns: Columns | None = None,
    footer: str = "",
    extra: Mapping[str, Any] | None = None,
) -> None:
    """Print ``result``, with the ``extra`` keys if as JSON, and exit with 1 unless it matched."""
    for note in result.notes:
        click.echo(note, err=True)
    if as_json:
        click.echo(json.dumps({**result.to_json(), **(extra or {})}, allow_nan=False))
    else:
        print_result(result, columns, footer)
    if not result.match:
        raise click.exceptions.Exit(1)
