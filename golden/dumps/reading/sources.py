"""The arrays at a path: those of one file, or one for each file of a folder."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from ...errors import Macc9Error, warn
from ..contents import Contents, printable
from ..forms import SUFFIXES, find_form, form_of
from ..forms.form import DumpFile
from ..forms.numpy_files import is_own_npz
from ..layout import Layout
from ..manifest import MANIFEST, Entry, read_manifest
from ..naming import is_named_like_a_layer, name_key
from ..options import DumpOptions
from ..result import Scope

MAX_FILES = 100_000
STAGES = ("sum", "biased")

# Reports, pictures, traces and source files. hls4ml calls its dumps .log; other logs are a simulator's.
_NO_DUMP = re.compile(
    r".*\.(?:xml|html?|jsonl?|md|png|jpe?g|svg|pdf|fst|vcd|wlf|wdb|s?vh?|vhdl?|py|sh|tcl|do)"
    r"|(?!.*(?:output|results|[0-9])).*\.log",
    re.I,
)


@dataclass(frozen=True, eq=False)
class Source:
    """An array that is loaded only if it turns out to be wanted. ``label`` stands for it in messages."""

    name: str
    label: str
    options: DumpOptions
    load: Callable[[], Contents]
    has_unknown_suffix: bool = False


class Sources(NamedTuple):
    """``named`` tells that each array is one tensor, so that even a single one goes by its name."""

    arrays: list[Source]
    named: bool
    scope: Scope

    def dumps(self, is_known: Callable[[str], object]) -> "Sources":
        """Without files of unknown suffix, unless their name is known, a layer's, or like that of a dump."""
        patterns = {_pattern(one) for one in self.arrays if not one.has_unknown_suffix}
        arrays, unread = [], [*self.scope.unread]
        for one in self.arrays:
            if (
                not patterns
                or _pattern(one) in patterns
                or is_named_like_a_layer(one.name)
                or is_known(one.name)
            ):
                arrays.append(one)
            else:
                unread.append(one.label)
        return self._replace(arrays=arrays, scope=self.scope._replace(unread=tuple(unread)))


def _pattern(source: Source) -> object:
    pattern, numbers = re.subn("[0-9]+", "0", source.name)
    return pattern if numbers else source


def find_sources(dump: DumpFile) -> Sources:
    path, options = dump.path, dump.options
    if path.is_dir():
        entries = read_manifest(path)
        return _folder(dump) if entries is None else _listed(dump, entries)
    if not path.is_file():
        found = "a pipe or a device" if path.exists() else "no such file"
        raise Macc9Error(f"{path}: expected a dump in a file or a folder, found {found}")
    for entry in read_manifest(path.parent) or []:
        if entry.file == path.name:
            return Sources([_from_entry(replace(dump, path=path.parent), entry)], named=True, scope=Scope())
    form = options.form or form_of(path, options)
    if form == "waveform":
        options = options.over(DumpOptions(layout=Layout("hwc")))
    arrays = [_loaded(contents, options) for contents in find_form(form).read(dump)]
    named = len(arrays) != 1 or (form == "npz" and arrays[0].name != "arr_0")
    return Sources(arrays, named, Scope(is_whole=not named or (form == "npz" and is_own_npz(path))))


def _loaded(contents: Contents, options: DumpOptions) -> Source:
    return Source(contents.name, contents.name, options, lambda: contents)


def _unloaded(name: str, file: DumpFile, has_unknown_suffix: bool = False) -> Source:
    load = cache(partial(_read_one, file))
    return Source(printable(name), printable(file.path.name), file.options, load, has_unknown_suffix)


def _folder(folder: DumpFile) -> Sources:
    paths = list(islice(folder.path.iterdir(), MAX_FILES + 1))
    if len(paths) > MAX_FILES:
        raise Macc9Error(f"{folder.path}: expected at most {MAX_FILES:,} files, found more")
    paths = sorted((one for one in paths if one.name[0] != "." and one.name != MANIFEST), key=_natural_order)
    asked, arrays, unread = folder.options.form, [], []
    has_asked_form = asked and any(SUFFIXES.get(path.suffix.lower()) == asked for path in paths)
    for path in paths:
        if _NO_DUMP.fullmatch(path.name):
            unread.append(printable(path.name))
            continue
        form = "" if path.is_dir() else SUFFIXES.get(path.suffix.lower() or ".bin", "")
        is_other_form = has_asked_form and path.suffix and form not in ("", asked)
        file = replace(
            folder, path=path, options=replace(folder.options, form=None if is_other_form else asked)
        )
        arrays.append(_unloaded(path.name if path.suffix[1:].isdigit() else path.stem, file, not form))
    if unread and not arrays:
        raise Macc9Error(f"{folder.path}: expected files ending in {', '.join(SUFFIXES)}, found none")
    return Sources(arrays, named=True, scope=Scope(is_whole=False, unread=tuple(unread)))


def _natural_order(path: Path) -> list[int | str]:
    """Puts ``layer2`` before ``layer10``."""
    parts = re.split(r"([0-9]{1,18})", path.name.lower())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)]


def _listed(folder: DumpFile, entries: list[Entry]) -> Sources:
    form = folder.options.form
    wanted = [entry for entry in entries if form in (None, entry.options.form)]
    if entries and not wanted:
        raise Macc9Error(f"{folder.path}: expected files of the form {form} in its manifest, found none")
    listed = {"network.h", "accelerator", *(entry.file for entry in entries)}
    others = [source for source in _folder(folder).arrays if source.label not in listed]
    unread = tuple(other.label for other in others)
    if unread:
        warn(f"{folder.path}: read only the files that manifest.json lists, and not such as {unread[0]}")
    keys = {name_key(entry.layer) for entry in entries if entry.role == "output"}
    doubts = tuple(
        f"{folder.path / other.label} is named like a layer, but was not read, since {MANIFEST} does not "
        "list it. Put your design's dump into a folder of its own, and remove the files of earlier runs"
        for other in others
        if is_named_like_a_layer(other.name) or name_key(other.name) in keys
    )
    arrays = [_from_entry(folder, entry) for entry in wanted if entry.role in ("output", *STAGES)]
    return Sources(arrays, named=True, scope=Scope(is_whole=True, unread=unread, doubts=doubts))


def _from_entry(folder: DumpFile, entry: Entry) -> Source:
    retyped = folder.options.type or folder.options.width
    options = folder.options.over(DumpOptions(layout=entry.options.layout) if retyped else entry.options)
    name = entry.layer if entry.role == "output" else f"{entry.layer}.{entry.role}"
    return _unloaded(name, replace(folder, path=folder.path / entry.file, options=options))


def _read_one(file: DumpFile) -> Contents:
    if not file.path.is_file():
        if file.path.exists() or file.path.is_symlink():
            raise Macc9Error(
                f"{file.path}: expected a dump in a file, found a folder, a pipe or a broken link"
            )
        raise Macc9Error(f"{file.path}: expected the file that the manifest lists, found none")
    arrays = find_form(file.options.form or form_of(file.path, file.options)).read(file)
    if len(arrays) != 1:
        raise Macc9Error(f"{file.path}: expected one array in each file of a folder, found {len(arrays)}")
    return arrays[0]
