"""Options under headings in ``--help``. Importing this file must stay cheap."""

from collections.abc import Callable
from typing import Any
from weakref import WeakKeyDictionary

import click

Command = Callable[..., Any]

# Headings that many commands share. They follow a command's own, in this order.
TOLERANCE = "Tolerance"
REPORTS = "Reports"
MODEL = "Reading the model"
FORMATS = "Number formats"
SCALES = "Choosing scales"
PICTURES = "Preparing a picture"
STORAGE = "How the dump stores its values"
LOGS = "Logs and tables"
WAVEFORMS = "Waveforms"
_SHARED = (TOLERANCE, REPORTS, FORMATS, SCALES, MODEL, PICTURES, STORAGE, LOGS, WAVEFORMS)
_DEFAULT = "Options"

_headings: WeakKeyDictionary[click.Parameter, str] = WeakKeyDictionary()


def group(heading: str, *options: Callable[[Command], Command]) -> Callable[[Command], Command]:
    """Add these options to a command, under one heading."""

    def decorate(command: Command) -> Command:
        before = len(getattr(command, "__click_params__", ()))
        for option in reversed(options):
            command = option(command)
        _headings.update(dict.fromkeys(getattr(command, "__click_params__", ())[before:], heading))
        return command

    return decorate


class GroupedCommand(click.Command):
    def get_help_option_names(self, ctx: click.Context) -> list[str]:
        """Click keeps the first answer, so it must not depend on which context asks."""
        return ["-h", "--help"]

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        groups: dict[str, list[tuple[str, str]]] = {_DEFAULT: []}
        for option in self.get_params(ctx):
            if isinstance(option, click.Option) and (record := option.get_help_record(ctx)):
                groups.setdefault(_headings.get(option, _DEFAULT), []).append(record)
        for heading in sorted(groups, key=lambda one: _SHARED.index(one) if one in _SHARED else -1):
            with formatter.section(heading):
                formatter.write_dl(groups[heading], col_max=26)
