"""Writing a dump as the layers are computed."""

import os
import tempfile
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np

from ...errors import Macc9Error
from ...files import StrPath, atomic_path
from ...network import Array, Layer, Network, Tensor
from ..forms import SUFFIXES, find_writer, written_radix
from ..forms.form import StoredArray
from ..forms.numpy_files import add_to_npz, open_npz
from ..forms.raw import write_raw
from ..layout import Layout
from ..naming import blob_stems, convolutions, identifier, pick_layers, pick_names
from ..options import DumpOptions
from ..storage import FLOAT32_CODE_BITS, Storage, code_bits
from .conversion import stored_values
from .folder import open_folder

# Takes the name, the role (`output` or a stage), the values with their batch axis, and how to store them.
Sink = Callable[[str, str, Array, Storage], None]


class DumpWriter:
    """What :func:`write_dump` gives. ``layers`` are those that go into the dump; others are passed over."""

    def __init__(self, sink: Sink, storages: Mapping[Tensor, Storage], stage_storage: Storage | None) -> None:
        self._sink, self._storages, self._stage_storage = sink, storages, stage_storage
        layers = [tensor for tensor in storages if isinstance(tensor, Layer)]
        parts = {part for layer in layers for part in layer.parts}
        self.layers = tuple(layer for layer in layers if layer not in parts)

    @property
    def holds_stages(self) -> bool:
        """Whether the form has names, and so a place for inner stages."""
        return self._stage_storage is not None

    def add(self, layer: Tensor, output: Array, stages: Mapping[str, Array] | None = None) -> None:
        """Write ``output`` as ``run_layers`` yields it, and ``stages`` as ``Operation.stages`` gives them."""
        if layer not in self._storages:
            return
        storage = self._storages[layer]
        if output.dtype == np.float64 or (code_bits(layer) or 0) > FLOAT32_CODE_BITS:
            storage = self._widened(storage)
        self._sink(layer.name, "output", stored_values(layer.name, output, layer, storage), storage)
        for role, values in (stages or {}).items():
            self._add_real(layer.name, role, values)

    def add_input(self, tensor: Tensor, values: Array) -> None:
        """Write an input as the first layers take it. Only one that is given as codes is written as codes."""
        if tensor in self._storages:
            self.add(tensor, values)
        else:
            self.add_named(tensor.name, tensor.decode(values))

    def add_named(self, name: str, values: Array) -> None:
        """Write the real values of a blob that is hidden in a fused layer."""
        self._add_real(name, "output", values)

    def _add_real(self, name: str, role: str, values: Array) -> None:
        if self._stage_storage is None:
            raise Macc9Error("expected an .npz file or a folder for inner stages, found a dump without names")
        storage = self._widened(self._stage_storage) if values.dtype == np.float64 else self._stage_storage
        self._sink(name, role, values.astype(storage.dtype, copy=False), storage)

    def _widened(self, storage: Storage) -> Storage:
        """Forms that record their type keep the bits that float32 would lose."""
        keeps_type = self.holds_stages and storage.type == "float32" and storage.pack == 1
        return replace(storage, type="float64", width=64, word_bits=64) if keeps_type else storage


@contextmanager
def write_dump(
    path: StrPath,
    network: Network,
    options: DumpOptions | None = None,
    *,
    codes: bool = False,
    fused: Collection[Layer] = (),
) -> Iterator[DumpWriter]:
    """Write a dump, one layer at a time. ``path`` is replaced only if the block succeeds.

    The suffix chooses the form, and a path that ends in a slash is a folder with a file for each layer.
    Folders and ``.npz`` hold every layer, other forms the convolutions, joined. Values are real, unless
    ``codes`` or an integer type asks for the integer codes of a quantised network. The ``fused`` layers
    have no values, and only a form with names can leave them out.
    """
    options = options or DumpOptions()
    options = replace(options, layout=options.layout or Layout.of_file(network))
    is_folder, path = os.fspath(path).endswith(("/", os.sep)), Path(path)
    form = options.form or ("bin" if is_folder else _form_to_write(path))
    named = is_folder or form == "npz"
    layers = _layers_to_write(path, network, options, named=named)
    if not named and (lost := [layer.label for layer in layers if layer in fused]):
        raise Macc9Error(
            f"{path} would hold layer {lost[0]}, but --fuse does not write that layer. "
            "Write an .npz file or a folder, or leave out --fuse"
        )
    layers = [layer for layer in layers if layer not in fused]
    if codes and not any(map(code_bits, network.layers)):
        raise Macc9Error(f"{network.source}: expected a quantised network for integer codes, found float32")
    if not codes and (options.type, options.width, options.fraction_bits) == (None, None, None):
        options = replace(options, type="float32")
    parts: list[Tensor] = [part for layer in layers for part in layer.parts if named]
    parts += [tensor for tensor in network.inputs if tensor.takes_codes and named]
    # An inner tensor of floats stays so beside layers that are written as codes.
    chosen: dict[Tensor, DumpOptions] = dict.fromkeys(layers, options)
    as_floats = DumpOptions(type="float32", layout=options.layout)
    chosen |= {part: options if part.encoding else as_floats for part in parts}
    if named and options.type is None:
        chosen |= {one: as_floats for one in chosen if isinstance(one, Layer) and one.is_real_in_file}
    storages = {layer: Storage.for_tensor(own, layer, binary=form == "bin") for layer, own in chosen.items()}
    if is_folder:
        sink = _folder_sink(path, network, "npy" if form == "npz" else form, options.radix)
    elif form == "npz":
        sink = _npz_sink(path, network)
    elif form == "bin":
        sink = _binary_sink(path)
    else:
        storages = dict.fromkeys(layers, _one_storage(path, list(storages.values())))
        sink = _joining_sink(
            path, network, form, _radix_to_write(path, form, options.radix), storages[layers[0]]
        )
    with sink as opened:
        yield DumpWriter(opened, storages, Storage(layout=storages[layers[0]].layout) if named else None)


def _form_to_write(path: Path) -> str:
    suffix = path.suffix.lower()
    if path.is_dir():
        raise Macc9Error(
            f"{path}: expected a file to write, found a folder. For a file for each layer, end it with /"
        )
    if suffix in ("", ".txt"):
        return "bin"
    if suffix not in SUFFIXES:
        raise Macc9Error(
            f"{path}: expected check.txt or a name ending in {', '.join(SUFFIXES)}, found {suffix}"
        )
    return SUFFIXES[suffix]


def _radix_to_write(path: Path, form: str, asked: int | None) -> int:
    if form != "hex" or path.suffix.lower() != ".memb":
        return written_radix(form, asked)
    if asked not in (None, 2):
        raise Macc9Error(f"{path}: $readmemb reads only binary digits, so --radix {asked} cannot be used")
    return 2


def _layers_to_write(path: Path, network: Network, options: DumpOptions, *, named: bool) -> Sequence[Layer]:
    if options.layers is None:
        layers = network.layers if named else convolutions(network)
        if not layers:
            raise Macc9Error(f"{path}: {network.source} has no convolution to write. Use .npz, or --layers")
        return layers
    picked = pick_layers(network, options.layers)
    if not named and (hidden := set(pick_names(network, options.layers)) - set(network.tensors)):
        raise Macc9Error(
            f"{path}: expected an .npz file or a folder for {min(hidden)}, which is inside a fused layer. "
            "--order gemm keeps the layers apart"
        )
    if not named and picked != sorted(picked, key=lambda layer: layer.index):
        raise Macc9Error(
            f"{path}: expected the layers to join in the network's order, found {options.layers}"
        )
    return picked


def _one_storage(path: Path, storages: Sequence[Storage]) -> Storage:
    if len({storage.type for storage in storages}) > 1:
        raise Macc9Error(
            f"{path}: expected layers of one type in this form, found codes and floats. Write a folder"
        )
    return max(storages, key=lambda storage: storage.width)


@contextmanager
def _binary_sink(path: Path) -> Iterator[Sink]:
    with atomic_path(path) as scratch, scratch.open("wb") as file:

        def sink(name: str, role: str, values: Array, storage: Storage) -> None:
            write_raw(file, StoredArray(name, storage.layout.store(values), storage))

        yield sink


@contextmanager
def _npz_sink(path: Path, network: Network) -> Iterator[Sink]:
    with atomic_path(path) as scratch, scratch.open("wb") as file, open_npz(file) as archive:

        def sink(name: str, role: str, values: Array, storage: Storage) -> None:
            stored = _without_batch(storage.layout.store(values), network)
            key = name if role == "output" else f"{name}.{role}"
            add_to_npz(archive, StoredArray(key, stored, storage))

        yield sink


@contextmanager
def _folder_sink(path: Path, network: Network, form: str, radix: int | None) -> Iterator[Sink]:
    stems = blob_stems(network)
    with open_folder(path) as folder:
        folder.details |= {"model": network.source, "arithmetic": network.arithmetic}
        yield lambda name, role, values, storage: folder.add(
            stems[name], name, role, values, form, radix, storage
        )


@contextmanager
def _joining_sink(path: Path, network: Network, form: str, radix: int, storage: Storage) -> Iterator[Sink]:
    """These forms state their length first, so the values wait in a temporary file."""
    shapes = []
    with atomic_path(path) as scratch, tempfile.TemporaryFile() as spool:

        def sink(name: str, role: str, values: Array, storage: Storage) -> None:
            stored = _without_batch(storage.layout.store(values), network)
            shapes.append(stored.shape)
            spool.write(np.pad(stored.reshape(-1), (0, -stored.size % storage.pack)).data)

        yield sink
        spool.flush()
        joined = np.memmap(spool, storage.dtype, "r") if spool.tell() else np.empty(0, storage.dtype)
        values = joined.reshape(shapes[0]) if len(shapes) == 1 and storage.pack == 1 else joined
        with scratch.open("wb") as file:
            find_writer(form)(file, StoredArray(identifier(path.stem), values, storage, radix))


def _without_batch(stored: Array, network: Network) -> Array:
    return stored if network.batched or len(stored) > 1 else stored[0]
