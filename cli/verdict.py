"""The options and the output that `check`, `compare` and `sim` share. Importing this file must stay cheap."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from .help_groups import REPORTS, TOLERANCE, Command, group
from .output import print_json, print_table, say
from .paths import JUNIT, PAGE

if TYPE_CHECKING:
    from ..golden.checking import Result
    from ..golden.checking.inquiry import Inquiry
    from ..golden.checking.reports.junit import Outcome
    from ..golden.network import Network
    from .model_choice import ModelChoice

Columns = Mapping[str, Mapping[str, str]]
"""More columns for the table: by heading, then by layer name."""

CHANNELS_SHOWN = 3
_COLOURS = {"right": "green", "mild": "yellow", "wrong": "red"}


@dataclass(frozen=True)
class ComparisonChoice:
    atol: float
    rtol: float
    ulp: int
    place: tuple[str, tuple[int, ...]] | None

    def inquiry(self, model: ModelChoice | None, network: Network | None, inputs: Sequence[Path]) -> Inquiry:
        """The model's files and the input pictures let more faults be tried."""
        from ..golden.checking.causes.from_files import other_quantizations, other_resizings
        from ..golden.checking.inquiry import Inquiry
        from ..golden.checking.measuring.tolerance import Tolerance

        faults = list(other_resizings(network, inputs)) if network else []
        if model and network and network.inputs[0].encoding and model.data_format:
            faults += other_quantizations(network, model.read, model.settings())
        return Inquiry(Tolerance(self.atol, self.rtol, self.ulp), self.place, faults)


@dataclass(frozen=True)
class ReportChoice:
    explain: bool = False
    report: Path | None = None
    junit: Path | None = None

    def write_junit(self, outcomes: Mapping[str, Outcome]) -> None:
        """If it was asked for."""
        if self.junit:
            from ..golden.checking.reports.junit import write_junit

            write_junit(outcomes, self.junit)
            say(f"Wrote {self.junit}")

    def write(self, result: Result, columns: Columns | None, footer: str, report: Mapping[str, Any]) -> None:
        self.write_junit({result.actual or result.expected: report})
        if self.report:
            from ..golden.checking.reports.page import write_report

            write_report(result, self.report, columns, footer)
            say(f"Wrote {self.report}")


def _parse_place(context: click.Context, option: click.Parameter, text: str | None) -> Any:
    if text is None:
        return None
    found = re.fullmatch(r"(.+):\(?([0-9]{1,9}(?:,[0-9]{1,9})*)\)?", "".join(text.split()))
    if found is None:
        raise click.BadParameter(f"{text!r} is not a place. Write LAYER:CHANNEL,Y,X, such as 2:0,5,7")
    return found[1], tuple(map(int, found[2].split(",")))


def passed_as(name: str, choice: Any, *options: Callable[[Command], Command]) -> Callable[[Command], Command]:
    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def collect(**given: Any) -> Any:
            given[name] = choice(**{field.name: given.pop(field.name) for field in fields(choice)})
            return command(**given)

        for option in reversed(options):
            option(collect)
        return collect

    return decorate


tolerance_options = group(
    TOLERANCE,
    click.option(
        "--atol", default=0.0, help="Accept an error up to ATOL + RTOL * |expected|.  [default: exact]"
    ),
    click.option("--rtol", default=0.0, help="The relative part of that tolerance."),
    click.option("--ulp", default=0, help="Accept this many float32 steps, or LSBs in fixed point."),
)
comparison_options = passed_as(
    "comparison",
    ComparisonChoice,
    tolerance_options,
    group(
        REPORTS,
        click.option(
            "--at",
            "place",
            metavar="LAYER:C,Y,X",
            callback=_parse_place,
            help="Show this value's windows, weights and sums.",
        ),
    ),
)
report_options = passed_as(
    "reporting",
    ReportChoice,
    group(
        REPORTS,
        click.option(
            "--explain", is_flag=True, help="Show every channel's window and sums for the first wrong value."
        ),
        click.option("--report", type=PAGE, metavar="FILE.html", help="Write a page with heat maps."),
        click.option(
            "--junit", type=JUNIT, metavar="FILE.xml", help="Write JUnit XML, with a test for each layer."
        ),
    ),
)


def _print_layers(result: Result, columns: Columns) -> None:
    has_errors = not all(row.difference.is_identical for row in result.rows)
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
                *(
                    (f"{row.difference.max_abs_error:.3g}", f"{row.difference.max_ulp_error:,}")
                    if has_errors
                    else ()
                ),
                *(column.get(row.name, "") for column in columns.values()),
                click.style(row.status, fg=_COLOURS[row.severity]),
            ]
            for row in result.rows
        ),
    )


def print_result(
    result: Result, columns: Columns | None = None, footer: str = "", *, explain: bool = False
) -> None:
    """The table, one value's sums, what went wrong, ``footer``, and last the verdict."""
    _print_layers(result, columns or {})
    paragraphs = [row.sentences() for row in result.headline_rows]
    if result.trace and (explain or result.first_fault):
        paragraphs.insert(0, result.trace.lines(None if explain else CHANNELS_SHOWN))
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
    report = {**result.to_json(), **(extra or {})}
    reporting.write(result, columns, footer, report)
    if as_json:
        print_json(report)
    else:
        print_result(result, columns, footer, explain=reporting.explain)
    if not result.match:
        raise click.exceptions.Exit(1)
