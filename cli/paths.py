"""The files that a command line names: no output replaces an input, and no report outlives its run.

The type of an option says what the command does with the path, so commands need no checks of their own.
Importing this file must stay cheap.
"""

import os
import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from itertools import combinations, pairwise, product
from pathlib import Path
from typing import Any, NamedTuple

import click

FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
FILE_OR_FOLDER = click.Path(exists=True, path_type=Path)
PICTURES = click.Path(exists=True, path_type=Path)
TEXT_OR_FILE = click.types.StringParamType()
OUTPUT = click.Path(path_type=Path)
DUMP_OUTPUT = click.Path()  # Text, since a Path drops the slash that asks for a folder.
RECORD = click.Path(path_type=Path)  # An output that the next run reads and continues.
PAGE = click.Path(dir_okay=False, path_type=Path)
JUNIT = click.Path(dir_okay=False, path_type=Path)

# No command reads these from a folder of data, or writes them into a folder of dumps.
_NOT_DATA = (".xml", ".html", ".htm", ".jsonl", ".svg", ".pdf", ".fst", ".m9", ".weights", ".caffemodel")
_OWN_NAME = re.compile("_(input[0-9]*|output|sum|biased|weights|bias)$")
_REPORT_HEAD_BYTES = 4096

_files_to_replace: dict[tuple[int, int, int], "NamedPath"] = {}


class NamedPath(NamedTuple):
    option: str
    type: object
    path: Path

    @property
    def is_input(self) -> bool:
        return not isinstance(self.type, click.Path) or self.type.exists

    def includes(self, path: Path) -> bool:
        """Whether reading or writing this path would read or write ``path``."""
        own, other = _resolved(self.path), _resolved(path)
        if other.exists() and not (other.is_file() or other.is_dir()):
            return False  # A device, such as /dev/null.
        if _is_same(own, other):
            return True
        if self.type is PICTURES:
            return own.is_dir() and other.is_file() and any(_is_same(one, other) for one in _pictures(own))
        if other.suffix.lower() in _NOT_DATA:
            return False
        if self.is_input:
            return other.is_file() and own in (*other.parents, _resolved(path.parent))
        return other.parent == own and bool(_OWN_NAME.search(other.stem) or other.name in _written_files(own))


@contextmanager
def guarding_outputs(command: click.Command | None, arguments: Sequence[str]) -> Iterator[None]:
    """Refuse outputs that collide. Remove earlier reports, and after an error let JUnit show that error."""
    if {"-h", "--help"} & set(arguments):
        yield
        return
    junits, pages = _values_of("--junit", arguments), _values_of("--report", arguments)
    error_files = _remove([*junits, *pages])
    try:
        paths = list(_named_paths(command, arguments[1:])) if command else []
        inputs, outputs = [one for one in paths if one.is_input], [one for one in paths if not one.is_input]
        _refuse_collisions(inputs, outputs)
        error_files += [output.path for output in outputs]
        with _refusing_reads([output for output in outputs if output.type is not RECORD]):
            yield
    except click.exceptions.Exit:
        raise
    except BaseException as error:
        with suppress(Exception):  # The first error is the one to tell.
            _remove([*junits, *pages])
            _report_error([path for path in junits if path in error_files], f"macc9 {arguments[0]}", error)
        raise


def _values_of(option: str, arguments: Sequence[str]) -> list[Path]:
    """Without parsing, since a command line with a mistake still names its reports."""
    words = [part for word in arguments for part in (word.split("=", 1) if word[:2] == "--" else [word])]
    return [Path(value) for word, value in pairwise(words) if word == option]


def _named_paths(command: click.Command, arguments: Sequence[str]) -> Iterator[NamedPath]:
    given = command.make_context(
        command.name, list(arguments), resilient_parsing=True, ignore_unknown_options=True
    ).params
    for parameter in command.params:
        types = parameter.type.types if isinstance(parameter.type, click.Tuple) else [parameter.type]
        if isinstance(types[0], click.Path) or types[0] is TEXT_OR_FILE:
            is_option = isinstance(parameter, click.Option)
            option = parameter.opts[0] if is_option else parameter.human_readable_name
            value = given.get(parameter.name or "")
            for one in value if isinstance(value, tuple) else [value]:
                if isinstance(one, str | Path) and (types[0] is not TEXT_OR_FILE or os.access(one, os.F_OK)):
                    yield NamedPath(option, types[0], Path(one))


def _refuse_collisions(inputs: Sequence[NamedPath], outputs: Sequence[NamedPath]) -> None:
    for output, read in product(outputs, inputs):
        if read.includes(output.path) or output.includes(read.path):
            raise _overwrites_input(output, f"{read.option} {read.path}")
    for one, other in combinations(outputs, 2):
        if one.includes(other.path) or other.includes(one.path):
            raise click.UsageError(
                f"{one.option} {one.path} and {other.option} {other.path} would overwrite each other. "
                "Name two files"
            )


@contextmanager
def _refusing_reads(outputs: Sequence[NamedPath]) -> Iterator[None]:
    """A model or a list can name more inputs. Whatever reads one that is also an output is stopped."""
    _files_to_replace.update({_identity(one.path): one for one in outputs if one.path.is_file()})
    if _files_to_replace:
        _watch_opening()
    try:
        yield
    finally:
        _files_to_replace.clear()


@cache
def _watch_opening() -> None:
    def on_event(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" and _files_to_replace and isinstance(arguments[0], str | Path):
            with suppress(OSError, ValueError):
                if output := _files_to_replace.get(_identity(Path(arguments[0]))):
                    raise _overwrites_input(output, "a file that the model or a list names")

    sys.addaudithook(on_event)


def _identity(path: Path) -> tuple[int, int, int]:
    status = path.stat()
    return status.st_dev, status.st_ino, status.st_mtime_ns


def _overwrites_input(output: NamedPath, which: str) -> click.UsageError:
    return click.UsageError(
        f"{output.option} {output.path} would overwrite an input ({which}). Give the output another name"
    )


def _resolved(path: Path) -> Path:
    return Path(os.path.realpath(path))


def _is_same(one: Path, other: Path) -> bool:
    return one == other or (one.exists() and other.exists() and one.samefile(other))


def _pictures(folder: Path) -> list[Path]:
    from ..golden.errors import Macc9Error
    from ..golden.images import image_paths

    try:
        return image_paths(folder)
    except Macc9Error:
        return []


def _written_files(folder: Path) -> list[str]:
    """The files that writing a folder of dumps replaces."""
    from ..golden.dumps.manifest import MANIFEST, read_manifest

    return [MANIFEST, *(entry.file for entry in read_manifest(folder) or ())]


def _remove(reports: Sequence[Path]) -> list[Path]:
    """Gives those removed. Only reports of ours are: a mistyped command must not cost another file."""
    removed = []
    for path in filter(Path.is_file, reports):
        with path.open("rb") as file:
            head = file.read(_REPORT_HEAD_BYTES)
        if b'<testsuites name="macc9"' in head or b"<title>macc9" in head:
            _resolved(path).unlink()
            removed.append(path)
    return removed


def _report_error(junits: Sequence[Path], name: str, error: BaseException) -> None:
    message = error.format_message() if isinstance(error, click.ClickException) else str(error)
    for path in junits:
        if not path.exists():
            from ..golden.checking.reports.junit import write_junit

            write_junit({name: message or "interrupted"}, path)
