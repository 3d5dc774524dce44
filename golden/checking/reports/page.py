"""A result as one HTML page that needs no network and no script."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import jinja2

from ...files import StrPath, atomic_path
from ...network import format_shape
from ..result import Result
from ..wording import format_values
from . import evidence, pictures

_CHANNELS_IN_TRACE = 32
_FAULTS_DRAWN = 3


def write_report(
    result: Result,
    path: StrPath,
    columns: Mapping[str, Mapping[str, str]] | None = None,
    scope: str = "",
    sections: Mapping[str, Sequence[Sequence[str]]] | None = None,
) -> None:
    """``columns`` adds to the table of layers: by heading, then by layer name.

    The lines of ``scope`` stand under the verdict, and say what it covers. ``sections`` are more tables,
    by title, each with its headings first.
    """
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(shape=format_shape, values=format_values)
    page = environment.get_template("page.html.j2").render(
        result=result,
        columns=columns or {},
        scope=scope.splitlines(),
        sections=sections or {},
        pictures=pictures,
        drawings=[
            (row, evidence.drawing(figure))
            for row in result.faults[:_FAULTS_DRAWN]
            if row.finding
            for figure in row.finding.figures
        ],
        warnings=[note for note in result.notes if note.startswith("Warning")],
        unequal=[row for row in result.rows if not row.difference.is_identical],
        trace=result.trace and "\n".join(result.trace.lines(_CHANNELS_IN_TRACE)),
    )
    with atomic_path(path) as scratch:
        scratch.write_text(page, encoding="utf-8", errors="replace")
