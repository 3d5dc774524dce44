"""Reading a dump in any form into layers."""

import math
from pathlib import Path

from ...files import StrPath
from ...network import Inputs, Network
from ..forms.form import DumpFile, Progress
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
            read_dump(path, network, options, inputs=inputs, on_progress=on_progress)
            for path in (first, second)
        )
        return one, other
    return read_both(*(_dump_file(path, None, options, on_progress) for path in (first, second)))


def _dump_file(
    path: StrPath, network: Network | None, options: DumpOptions | None, on_progress: Progress
) -> DumpFile:
    values = sum(math.prod(layer.shape) for layer in network.layers) if network else 0
    max_words = max(MIN_ADDRESS_LIMIT, _ADDRESS_HEADROOM * values)
    return DumpFile(Path(path), options or DumpOptions(), max_words, on_progress)
