"""Reading a dump in any form into layers."""

import math
from dataclasses import replace
from pathlib import Path

from ...errors import Macc9Error
from ...files import StrPath
from ...network import Inputs, Network
from ..forms import form_of
from ..forms.form import DumpFile, Progress
from ..forms.text_file import holds_bare_numbers
from ..options import DumpOptions
from ..result import Dump
from .collector import Collector
from .model import Model
from .modelless import pick_sources, read_alone, read_both
from .named import read_named
from .sources import find_sources
from .unnamed import read_unnamed

MIN_ADDRESS_LIMIT = 1 << 22
_ADDRESS_HEADROOM = 4


def read_dump(
    path: StrPath,
    network: Network | None = None,
    options: DumpOptions | None = None,
    *,
    inputs: Inputs | None = None,
    on_progress: Progress = lambda done, total: None,
) -> Dump:
    """Read a file, or a folder with a file for each layer. See docs/dumps.md.

    A dump of the wrong length is no error here: it has a ``length_fault``. ``inputs`` give the batch size,
    and tell a dump that was cut short from a whole one of some later layer.
    """
    file = _dump_file(path, network, options, on_progress)
    sources = find_sources(file)
    if network is None:
        return read_alone(file, pick_sources(sources.dumps(lambda name: False), file))
    model = Model(network, inputs, file.options.layers)
    sources = sources.dumps(lambda name: model.find(name) in model.blobs)
    dump = Collector(file.path, file.options, sources.scope)
    if sources.named:
        read_named(sources, model, dump)
    else:
        read_unnamed(sources.arrays[0], model, dump)
    for layer, layout in dump.rivals:
        if model.resembles(layer.reread(layout=layout)) and not model.resembles(layer):
            raise Macc9Error(
                f"{layer.contents.source}: the indices of {layer.name} could be in {layer.storage.layout} or "
                f"{layout} order, and the values look like {layout}. Name the axes, as in "
                "--line 'out[{y}][{x}][{c}] = {value}'"
            )
    return dump.finish(network.layers[0].name)


def read_pair(
    first: StrPath,
    second: StrPath,
    network: Network | None = None,
    options: DumpOptions | None = None,
    *,
    inputs: Inputs | None = None,
    on_progress: Progress = lambda done, total: None,
) -> tuple[Dump, Dump]:
    """Read two dumps to compare. With no ``network``, each tells what the other does not record."""
    if network is not None:
        one, other = (
            read_dump(path, network, options_beside(path, options), inputs=inputs, on_progress=on_progress)
            for path in (first, second)
        )
        return one, other
    return read_both(
        *(_dump_file(one, None, options_beside(one, options), on_progress) for one in (first, second))
    )


def options_beside(path: StrPath, options: DumpOptions | None) -> DumpOptions:
    """For one of two dumps. Flags that choose a log's fields are not meant for bare numbers beside it."""
    file = _dump_file(path, None, options, lambda done, total: None)
    has_fields = file.options.line is not None or file.options.names_columns
    if (
        has_fields
        and file.path.is_file()
        and form_of(file.path) in ("text", "hex")
        and holds_bare_numbers(file)
    ):
        return replace(file.options, line=None, column=None, index_column=None, where=None)
    return file.options


def _dump_file(
    path: StrPath, network: Network | None, options: DumpOptions | None, on_progress: Progress
) -> DumpFile:
    values = sum(math.prod(layer.shape) for layer in network.layers) if network else 0
    max_words = max(MIN_ADDRESS_LIMIT, _ADDRESS_HEADROOM * values)
    return DumpFile(Path(path), options or DumpOptions(), max_words, on_progress)
