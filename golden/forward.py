"""A network's results, as real values or into a dump."""

from collections.abc import Callable, Sequence
from itertools import islice

from .dumps import DumpOptions, DumpWriter, write_dump
from .errors import Macc9Error, warn
from .files import StrPath
from .layers.folding import recover, unrecoverable
from .network import Array, Compute, Inputs, Layer, Network, run_layers
from .network.running import encode_inputs, forward, run_parts, with_batch


def _input_blobs(network: Network, inputs: Inputs) -> dict[str, Array]:
    """Caffe counts the inputs among its blobs. They are given as the first layers see them."""
    encoded = encode_inputs(network, inputs) if network.batched else {}
    return {name: network.tensors[name].decode(x) for name, x in encoded.items()}


def _in_file_layout(network: Network, name: str, values: Array) -> Array:
    tensor = network.tensors.get(name) or network.parts.get(name)
    return tensor.to_file_layout(values) if tensor else values


def run(network: Network, inputs: Inputs) -> dict[str, Array]:
    """Every layer's output by name, as real values, in the shape that a dump holds.

    ``inputs`` is one array, or one for each input name. A Darknet network's outputs have no batch
    axis unless several images were given. A Caffe network's always have it, and they include its
    inputs and the blobs inside fused layers that can be recovered.
    """
    outputs = _input_blobs(network, inputs)

    def compute(layer: Layer, arguments: Sequence[Array]) -> Array:
        outputs.update(recover(layer, arguments))
        outputs.update({part.name: part.decode(values) for part, values in run_parts(layer, arguments)})
        return forward(layer, arguments)

    for layer, output in run_layers(network, inputs, compute):
        outputs[layer.name] = layer.decode(output)
    outputs = {name: _in_file_layout(network, name, values) for name, values in outputs.items()}
    keep_batch = network.batched or len(next(iter(outputs.values()))) > 1
    return outputs if keep_batch else {name: output[0] for name, output in outputs.items()}


def dump_network(
    network: Network,
    inputs: Inputs,
    path: StrPath,
    options: DumpOptions | None = None,
    *,
    codes: bool = False,
    stages: bool = False,
    on_progress: Callable[[int, int], None] = lambda done, total: None,
) -> list[Layer]:
    """Run ``network`` into the dump ``path``, whose suffix chooses the form. Gives the layers written.

    ``codes`` asks for a quantised network's integers, and ``stages`` for each layer's raw sum and its
    value after the bias too. An older file is replaced only once the new one is whole.
    """
    network = with_batch(network, inputs)
    with write_dump(path, network, options, codes=codes) as dump:
        if stages and not dump.holds_stages:
            raise Macc9Error(
                f"{path} cannot hold the names that --stages needs. Write an .npz file or a folder"
            )
        dump_layers(dump, network, inputs, stages=stages, on_progress=on_progress)
    return list(dump.layers)


def dump_layers(
    dump: DumpWriter,
    network: Network,
    inputs: Inputs,
    *,
    compute: Compute = forward,
    stages: bool = False,
    on_progress: Callable[[int, int], None] = lambda done, total: None,
) -> None:
    """Run ``network`` into ``dump``, holding no layer longer than needed."""
    wanted = set(dump.layers)
    needed = max(layer.index for layer in wanted) + 1

    def add_blobs(blobs: dict[str, Array]) -> None:
        for name, values in blobs.items():
            dump.add_named(name, values)

    def compute_and_add(layer: Layer, arguments: Sequence[Array]) -> Array:
        output = compute(layer, arguments)
        if layer in wanted:
            add_blobs(recover(layer, arguments) if dump.holds_stages else {})
            for part, values in run_parts(layer, arguments) if dump.holds_stages else ():
                dump.add(part, values)
            dump.add(layer, output, layer.operation.stages(*arguments) if stages else None)
        return output

    if dump.holds_stages and len(wanted) == len(network.layers):
        for name, codes in encode_inputs(network, inputs).items() if network.batched else ():
            dump.add_input(network.tensors[name], codes)
    for layer, _ in islice(run_layers(network, inputs, compute_and_add), needed):
        on_progress(layer.index + 1, needed)
    if dump.holds_stages and (lost := unrecoverable(dump.layers)):
        warn(f"not in the dump, because a batch norm or scale is fused into the weights: {', '.join(lost)}")
