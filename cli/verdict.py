"""The options and the output that `check`, `compare` and `sim` share. Importing this file must stay cheap."""

from __future__ import annotations

import functools
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from .options import OUTPUT, Command
from .output import print_json, print_table, say

if TYPE_CHECKING:
    from ..golden.checking import Result, Row
    from ..golden.checking.comparison import Inquiry
    from ..golden.network import Network
    from .model_choice import ModelChoice

Columns = Mapping[str, Mapping[str, str]]
"""More columns for the table: by heading, then by layer name."""

_CHANNELS_SHOWN = 3


def _parse_place(context: click.Context, option: click.Parameter, text: str | None) -> Any:
    if text is None:
        return None
    found = re.fullmatch(r"(.+):\(?([0-9]{1,9}(?:,[0-9]{1,9})*)\)?", "".join(text.split()))
    if found is None:
        raise click.BadParameter(f"expected LAYER:CHANNEL,Y,X, such as 2:0,5,7, found {text!r}")
    return found[1], tuple(map(int, found[2].split(",")))


_OPTIONS = [
    click.option("--atol", type=float, default=0.0, help="Accept an error up to ATOL + RTOL * |expected|.  [default: exact]"),
    click.option("--rtol", type=float, default=0.0, help="See --atol."),
    click.option("--ulp", type=int, default=0, help="Accept this many float32 steps, or LSBs in fixed point."),
    click.option("--explain", is_flag=True, help="Show every channel's window, weights and sums for the first wrong value."),
    click.option("--at", "place", metavar="LAYER:C,Y,X", callback=_parse_place, help="Explain this value instead."),
    click.option("--report", type=OUTPUT, metavar="FILE.html", help="Write a page with heat maps."),
    click.option("--junit", type=OUTPUT, metavar="FILE.xml", help="Write JUnit XML, a test for each layer."),
]


@dataclass(frozen=True)
class ReportChoice:
    atol: float = 0.0
    rtol: float = 0.0
    ulp: int = 0
    explain: bool = False
    place: tuple[str, tuple[int, ...]] | None = None
    report: Path | None = None
    junit: Path | None = None

    def inquiry(self, model: ModelChoice | None = None, network: Network | None = None, input_paths: Sequence[Path] = ()) -> Inquiry:
        """The model's files and the input pictures let more faults be tried."""
        from ..golden.checking.alternatives import other_resizings, other_rounding_modes
        from ..golden.checking.comparison import Inquiry
        from ..golden.checking.tolerance import Tolerance

        faults = list(other_resizings(network, input_paths)) if network else []
        if model and network and network.has_weights and "ap_fixed" in (model.data_format or "").lower():
            faults += other_rounding_modes(model.read, model.settings())
        return Inquiry(Tolerance(self.atol, self.rtol, self.ulp), self.place, faults)

    def refuse_to_overwrite(self, *inputs: Path | None) -> None:
        for output in filter(None, (self.report, self.junit)):
            if output.exists() and any(path and path.samefile(output) for path in inputs):
                raise click.UsageError(f"{output}: expected a file to write, found one of the inputs")


def report_options(command: Command) -> Command:
    """Tolerances and kinds of output, passed as one ``reporting: ReportChoice``."""

    @functools.wraps(command)
    def collect(**given: Any) -> Any:
        return command(reporting=ReportChoice(**{field.name: given.pop(field.name) for field in fields(ReportChoice)}), **given)

    for option in reversed(_OPTIONS):
        option(collect)
    return collect


def _colour(row: Row) -> str:
    if row.match:
        return "green"
    return "yellow" if row.origin == "inherited" or row.cause == "rounding" else "red"


def _print_layers(result: Result, columns: Columns) -> None:
    has_errors = any(row.difference.by_channel is not None for row in result.rows)
    numbers = ["values", "mismatches", *(("max error", result.error_unit) if has_errors else ()), *columns]
    print_table(
        ["layer", "kind", "shape", *(f">{heading}" for heading in numbers), "result"],
        (
            [
                row.layer,
                row.kind.replace("convolutional", "conv") or "-",
                "x".join(map(str, row.shape)),
                f"{row.difference.values:,}",
                f"{row.difference.mismatches:,}",
                *((f"{row.difference.max_abs_error:.3g}", f"{row.difference.max_ulp_error:.6g}") if has_errors else ()),
                *(column.get(row.name, "") for column in columns.values()),
                click.style(row.status, fg=_colour(row)),
            ]
            for row in result.rows
        ),
    )


def print_result(result: Result, columns: Columns | None = None, footer: str = "", *, explain: bool = False) -> None:
    """The table, one value's sums, what went wrong, ``footer``, and last the verdict."""
    _print_layers(result, columns or {})
    paragraphs = [row.sentences() for row in result.headline_rows]
    if explain or result.first_fault:
        paragraphs[:0] = [trace.lines(None if explain else _CHANNELS_SHOWN) for trace in result.traces]
    for lines in [*paragraphs, *([[footer]] if footer else [])]:
        click.echo("\n" + "\n".join(lines))
    click.secho("\n" + result.verdict(), fg="green" if result.match else "red", bold=True)


def conclude(
    result: Result,
    *,
    as_json: bool,
    reporting: ReportChoice | None = None,
    columns: Columns | None = None,
    footer: str = "",
    extra: Mapping[str, Any] | None = None,
) -> None:
    """Write and print ``result``, with the ``extra`` keys if as JSON. Exit with 1 unless it matched."""
    reporting = reporting or ReportChoice()
    for note in result.notes:
        say(note)
    if reporting.junit:
        from ..golden.checking.junit import write_junit

        write_junit({result.actual or result.expected: result}, reporting.junit)
        say(f"Wrote {reporting.junit}")
    if reporting.report:
        from ..golden.checking.report import write_report

        write_report(result, reporting.report, columns)
        say(f"Wrote {reporting.report}")
    if as_json:
        print_json({**result.to_json(), **(extra or {})})
    else:
        print_result(result, columns, footer, explain=reporting.explain or reporting.place is not None)
    if not result.match:
        raise click.exceptions.Exit(1)
