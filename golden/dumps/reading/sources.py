"""The arrays at a path: those of one file, or one for each file of a folder."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import islice
from typing import NamedTuple

from ...errors import Macc9Error, warn
from ..contents import Contents, printable
from ..forms import SUFFIXES, find_form, form_of
from ..forms.form import DumpFile
from ..manifest import MANIFEST, Entry, read_manifest
from ..options import DumpOptions

MAX_FILES = 100_000
STAGES = ("sum", "biased")

# hls4ml calls its dumps .log. Other logs are a simulator's.
_OTHER_LOG = re.compile(r"(?!.*(?:output|results|[0-9])).*\.log", re.I)


@dataclass(frozen=True, eq=False)
class Source:
    """An array that is loaded only if it turns out to be wanted. ``label`` stands for it in messages."""

    name: str
    label: str
    options: DumpOptions
    load: Callable[[], Contents]


class Sources(NamedTuple):
    """``named`` tells that each array is one tensor, so that even a single one goes by its name."""

    arrays: list[Source]
    named: bool


def find_sources(dump: DumpFile) -> Sources:
    path, options = dump.path, dump.options
    if path.is_dir():
        entries = read_manifest(path)
        return Sources(_folder(dump) if entries is None else _listed(dump, entries), named=True)
    if not path.is_file():
        found = "a pipe or a device" if path.exists() else "no such file"
        raise Macc9Error(f"{path}: expected a dump in a file or a folder, found {found}")
    for entry in read_manifest(path.parent) or []:
        if entry.file == path.name:
            return Sources([_from_entry(replace(dump, path=path.parent), entry)], named=True)
    form = options.form or form_of(path)
    arrays = [_loaded(contents, options) for contents in find_form(form).read(dump)]
    return Sources(arrays, named=len(arrays) != 1 or (form == "npz" and arrays[0].name != "arr_0"))


def _loaded(contents: Contents, options: DumpOptions) -> Source:
    return Source(contents.name, contents.name, options, lambda: contents)


def _unloaded(name: str, file: DumpFile) -> Source:
    return Source(printable(name), printable(file.path.name), file.options, cache(partial(_read_one, file)))


def _folder(folder: DumpFile) -> list[Source]:
    paths = list(islice(folder.path.iterdir(), MAX_FILES + 1))
    if len(paths) > MAX_FILES:
        raise Macc9Error(f"{folder.path}: expected at most {MAX_FILES:,} files, found more")
    files = [
        path for path in paths if path.is_file() and not path.name.startswith(".") and path.name != MANIFEST
    ]
    dumps = [path for path in files if path.suffix.lower() in (*SUFFIXES, "")]
    dumps = [path for path in dumps if not _OTHER_LOG.fullmatch(path.name)]
    if files and not dumps:
        raise Macc9Error(f"{folder.path}: expected files ending in {', '.join(SUFFIXES)}, found none")
    if form := folder.options.form:
        dumps = [path for path in dumps if SUFFIXES.get(path.suffix.lower()) == form] or dumps
    dumps.sort(key=lambda path: _natural_order(path.name))
    return [_unloaded(path.stem, replace(folder, path=path)) for path in dumps]


def _natural_order(name: str) -> list[int | str]:
    """Puts ``layer2`` before ``layer10``."""
    parts = re.split(r"([0-9]{1,18})", name.lower())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)]


def _listed(folder: DumpFile, entries: list[Entry]) -> list[Source]:
    form = folder.options.form
    wanted = [entry for entry in entries if form in (None, entry.options.form)]
    if entries and not wanted:
        raise Macc9Error(f"{folder.path}: expected files of the form {form} in its manifest, found none")
    listed = {"network.h", *(entry.file for entry in entries)}
    if others := [source.label for source in _folder(folder) if source.label not in listed]:
        warn(f"{folder.path}: read only the files that manifest.json lists, and not such as {others[0]}")
    return [_from_entry(folder, entry) for entry in wanted if entry.role in ("output", *STAGES)]


def _from_entry(folder: DumpFile, entry: Entry) -> Source:
    retyped = folder.options.type or folder.options.width
    options = folder.options.over(DumpOptions(layout=entry.options.layout) if retyped else entry.options)
    name = entry.layer if entry.role == "output" else f"{entry.layer}.{entry.role}"
    return _unloaded(name, replace(folder, path=folder.path / entry.file, options=options))


def _read_one(file: DumpFile) -> Contents:
    if not file.path.is_file():
        raise Macc9Error(f"{file.path}: expected the file that the manifest lists, found none")
    arrays = find_form(file.options.form or form_of(file.path)).read(file)
    if len(arrays) != 1:
        raise Macc9Error(f"{file.path}: expected one array in each file of a folder, found {len(arrays)}")
    return arrays[0]
