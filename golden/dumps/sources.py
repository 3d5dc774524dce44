"""The arrays at a path: those of one file, or one for each file of a folder."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

from ..errors import Macc9Error
from .contents import Contents, printable
from .forms import SUFFIXES, form_of, read_file
from .manifest import Entry, read_manifest
from .naming import natural_order
from .options import DumpOptions

MAX_FILES = 100_000
DUMPED_ROLES = ("output", "sum", "biased")


@dataclass(eq=False)
class Source:
    """An array that is loaded only if it turns out to be wanted."""

    name: str
    label: str
    options: DumpOptions
    load: Callable[[], Contents]

    @cached_property
    def contents(self) -> Contents:
        return self.load()


@dataclass
class Sources:
    """``named`` tells that each array is one tensor, so that even a single one goes by its name."""

    arrays: list[Source]
    named: bool


def find_sources(path: Path, options: DumpOptions, max_words: int) -> Sources:
    if path.is_dir():
        entries = read_manifest(path)
        if entries is None:
            return Sources(_folder(path, options, max_words), named=True)
        return Sources(_listed(path, entries, options, max_words), named=True)
    if not path.is_file():
        found = "a pipe or a device" if path.exists() else "no such file"
        raise Macc9Error(f"{path}: expected a dump in a file or a folder, found {found}")
    for entry in read_manifest(path.parent) or []:
        if entry.file == path.name:
            return Sources([_from_entry(path.parent, entry, options, max_words)], named=True)
    form = options.form or form_of(path)
    arrays = [_loaded(contents, options) for contents in read_file(path, form, options, max_words)]
    return Sources(arrays, named=form == "npz" or len(arrays) != 1)


def _loaded(contents: Contents, options: DumpOptions) -> Source:
    return Source(contents.name, contents.name, options, lambda: contents)


def _folder(folder: Path, options: DumpOptions, max_words: int) -> list[Source]:
    files = [file for file in folder.iterdir() if file.is_file() and not file.name.startswith(".")]
    if len(files) > MAX_FILES:
        raise Macc9Error(f"{folder}: expected at most {MAX_FILES:,} files, found {len(files):,}")
    dumps = [file for file in files if file.suffix.lower() in (*SUFFIXES, "")]
    if files and not dumps:
        raise Macc9Error(f"{folder}: expected files ending in {', '.join(SUFFIXES)}, found none")
    return [
        Source(
            printable(file.stem), printable(file.name), options, partial(_read_one, file, options, max_words)
        )
        for file in sorted(dumps, key=lambda file: natural_order(file.name))
    ]


def _listed(folder: Path, entries: list[Entry], options: DumpOptions, max_words: int) -> list[Source]:
    wanted = [entry for entry in entries if options.form in (None, entry.options.form)]
    if entries and not wanted:
        raise Macc9Error(f"{folder}: expected files of the form {options.form} in its manifest, found none")
    return [_from_entry(folder, entry, options, max_words) for entry in wanted if entry.role in DUMPED_ROLES]


def _from_entry(folder: Path, entry: Entry, options: DumpOptions, max_words: int) -> Source:
    name = printable(entry.layer if entry.role == "output" else f"{entry.layer}.{entry.role}")
    retyped = options.type or options.width
    options = options.over(DumpOptions(layout=entry.options.layout) if retyped else entry.options)
    return Source(name, entry.file, options, partial(_read_one, folder / entry.file, options, max_words))


def _read_one(file: Path, options: DumpOptions, max_words: int) -> Contents:
    if not file.is_file():
        raise Macc9Error(f"{file}: expected the file that the manifest lists, found none")
    arrays = read_file(file, options.form or form_of(file), options, max_words)
    if len(arrays) != 1:
        raise Macc9Error(f"{file}: expected one array in each file of a folder, found {len(arrays)}")
    return arrays[0]
