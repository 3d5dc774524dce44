"""A result as one HTML page that needs no network and no script."""

from collections.abc import Mapping
from pathlib import Path

import jinja2

from ..files import StrPath, atomic_path
from ..network import format_shape
from . import pictures
from .result import Result
from .wording import format_position, format_values

_CHANNELS_IN_TRACE = 32


def write_report(result: Result, path: StrPath, columns: Mapping[str, Mapping[str, str]] | None = None) -> None:
    """``columns`` adds to the table of layers: by heading, then by layer name."""
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(shape=format_shape, position=format_position, values=format_values)
    page = environment.get_template("report.html.j2").render(
        result=result,
        columns=columns or {},
        pictures=pictures,
        unequal=[row for row in result.rows if row.difference.by_channel is not None],
        traces=["\n".join(trace.lines(_CHANNELS_IN_TRACE)) for trace in result.traces],
    )
    with atomic_path(path) as scratch:
        scratch.write_text(page, encoding="utf-8", errors="replace")
