"""Writing a folder of weights, inputs and expected outputs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ..dumps import DumpOptions, Layout, pick_layers
from ..dumps.forms import FORMS, written_radix
from ..dumps.naming import file_stems
from ..dumps.options import MAX_WIDTH
from ..dumps.storage import Storage, code_bits
from ..dumps.writing.conversion import stored_values
from ..dumps.writing.folder import Folder, open_folder
from ..errors import Macc9Error, errors_at
from ..files import StrPath
from ..formats import FixedFormat
from ..network import Array, Inputs, Layer, Network, Tensor, run_layers
from .headers import c_header, verilog_header
from .tables import Table, settings, spelled_steps, tables

EXPORT_FORMS = tuple(name for name, form in FORMS.items() if form.write and name != "npz")


@dataclass(frozen=True)
class Export:
    """``files`` are the manifest's entries."""

    folder: Path
    layers: tuple[Layer, ...]
    files: tuple[dict[str, Any], ...]


def export_vectors(
    network: Network,
    inputs: Inputs,
    folder: StrPath,
    forms: Sequence[str] = ("hex",),
    options: DumpOptions | None = None,
    *,
    weight_layout: Layout | None = None,
    weight_pack: int | None = None,
    on_progress: Callable[[int, int], None] = lambda done, total: None,
) -> Export:
    """Write each layer's parameters, input and expected output in each of ``forms``, and a manifest.

    Every array keeps the network's own type. ``options`` choose layers, layout and packing; weights follow
    them, unless ``weight_layout`` or ``weight_pack`` differ. Biases and the like are one to a word.
    Only raw binary has a byte order. Where a word would exceed 64 bits, NumPy, C and decimal are unpacked.
    """
    options = options or DumpOptions()
    _check(forms, options)
    options = replace(options, layout=options.layout or Layout.of_file(network))
    layers = pick_layers(network, options.layers or "all")
    weight_options = replace(options, layout=weight_layout or options.layout)
    if weight_pack is not None:
        weight_options = replace(weight_options, pack=weight_pack, word_bits=None)
    with open_folder(Path(folder)) as opened:
        exporter = _Exporter(network, opened, tuple(dict.fromkeys(forms)), options, weight_options)
        wanted, last = set(layers), max(layer.index for layer in layers)

        def compute(layer: Layer, arguments: Sequence[Array]) -> Array:
            output = layer.operation.forward(*arguments)
            if layer in wanted:
                with errors_at(layer.name):
                    exporter.add_layer(layer, arguments, output)
            return output

        for layer, _ in run_layers(network, inputs, compute):
            on_progress(layer.index + 1, last + 1)
            if layer.index == last:
                break
        exporter.finish()
    return Export(Path(folder), tuple(sorted(layers, key=lambda layer: layer.index)), tuple(opened.files))


def _check(forms: Sequence[str], options: DumpOptions) -> None:
    if not forms or not set(forms) <= set(EXPORT_FORMS):
        raise Macc9Error(
            f"cannot export in the form {', '.join(forms) or 'none'}. Choose from {', '.join(EXPORT_FORMS)}"
        )
    if replace(options, width=None).names_a_type:
        raise Macc9Error(
            "an export keeps the network's own type, so no type can be given. Quantise the network instead"
        )


class _Exporter:
    def __init__(
        self,
        network: Network,
        folder: Folder,
        forms: Sequence[str],
        options: DumpOptions,
        weight_options: DumpOptions,
    ) -> None:
        self.network, self.folder, self.forms = network, folder, forms
        self.options, self.weight_options = options, weight_options
        self.stems = file_stems([layer.name for layer in network.layers])
        self.is_quantized = any(map(code_bits, network.tensors.values()))
        self.layers: list[Layer] = []

    def add_layer(self, layer: Layer, arguments: Sequence[Array], output: Array) -> None:
        self.layers.append(layer)
        for table in tables(layer, arguments):
            options = self.options if table.is_map else DumpOptions(byte_order=self.options.byte_order)
            self._add(layer, table, self.weight_options if table.is_kernel else options)
        for number, (name, values) in enumerate(zip(layer.inputs, arguments, strict=True)):
            role = "input" if len(arguments) == 1 else f"input{number}"
            self._add(layer, Table(role, values, _format(self.network.tensors[name])), self.options)
        self._add(layer, Table("output", output, _format(layer)), self.options)

    def _add(self, layer: Layer, table: Table, options: DumpOptions) -> None:
        if table.format is None and self.is_quantized:
            options = replace(options, width=None, pack=None, word_bits=None)  # Those were meant for codes.
        if table.format and options.width is not None and options.width < table.format.bits:
            raise Macc9Error(
                f"the values of its {table.role} need at least {table.format.bits} bits, "
                f"but --width is {options.width}. "
                "Raise it, or leave it out"
            )
        for form in self.forms:
            storage = _storage(form, options, table.format)
            values = stored_values(table.role, table.values, None, storage)
            self.folder.add(
                self.stems[layer.name], layer.name, table.role, values, form, options.radix, storage
            )

    def finish(self) -> None:
        network, folder = self.network, self.folder
        constants = {self.stems[layer.name]: settings(network, layer) for layer in self.layers}
        headers = {"network.vh": verilog_header(constants)} if "hex" in self.forms else {}
        if "c" in self.forms:
            arrays = [file["file"] for file in folder.files if file["form"] == "c"]
            headers["network.h"] = c_header(constants, arrays)
        for name, text in headers.items():
            (folder.scratch / name).write_text(text, encoding="ascii", newline="\n")
        folder.details |= {
            "model": network.source,
            "arithmetic": network.arithmetic,
            "headers": list(headers),
            "inputs": [_describe(tensor) for tensor in network.inputs],
            "layers": [
                _describe(layer)
                | {"index": layer.index, "inputs": layer.inputs}
                | constants[self.stems[layer.name]]
                | spelled_steps(layer)
                for layer in self.layers
            ],
        }


def _format(tensor: Tensor) -> FixedFormat | None:
    return tensor.encoding.format if tensor.encoding else None


def _storage(form: str, options: DumpOptions, format: FixedFormat | None) -> Storage:
    bits, signed = (format.bits, format.signed) if format else (None, True)
    if form == "bin":
        return Storage.of(options, bits, binary=True, signed=signed)
    storage = Storage.of(replace(options, byte_order=None), bits, binary=False, signed=signed)
    holds_numbers = written_radix(form, options.radix) == 10
    if holds_numbers and storage.word_bits > MAX_WIDTH:
        return Storage.of(DumpOptions(layout=options.layout), bits, binary=False, signed=signed)
    return storage


def _describe(tensor: Tensor) -> dict[str, Any]:
    described = {"name": tensor.name, "shape": tensor.shape}
    if tensor.encoding is None:
        return described
    return described | {"scales": tensor.encoding.scales, "zero_point": tensor.encoding.zero_point}
