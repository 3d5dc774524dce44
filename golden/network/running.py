"""Running a network, one layer at a time."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from ..errors import Macc9Error, errors_at
from .builder import check_size
from .graph import Input, Layer, Network
from .operation import Array, format_shape

Inputs = Array | Mapping[str, Array]
Compute = Callable[[Layer, Sequence[Array]], Array]


def fit_input(tensor: Input, values: Array) -> Array:
    """``values`` as float32 with a batch axis, or an error that names both shapes."""
    values = np.asarray(values)
    if values.dtype.kind not in "fiub":
        raise Macc9Error(f"expected an input of real numbers, found {values.dtype}")
    one = tensor.shape[1:]
    if values.shape == one:
        values = values[None]
    if values.shape[1:] != one or values.size == 0:
        channels_last = len(one) == 3 and values.shape[-3:] == (*one[1:], one[0])
        hint = "; it looks like HWC, so transpose it to CHW" if channels_last else ""
        raise Macc9Error(
            f"expected an input of shape {format_shape(one)}, found {format_shape(values.shape)}{hint}"
        )
    return np.ascontiguousarray(values, dtype=np.float32)


def fit_inputs(network: Network, inputs: Inputs) -> dict[str, Array]:
    """Each input's real values, by name. One that Caffe overwrites in place may go by its blob's name."""
    names = [tensor.name for tensor in network.inputs]
    full_names = {name.partition("@")[0]: name for name in names}
    given = inputs if isinstance(inputs, Mapping) else {names[0]: inputs}
    given = {full_names.get(name, name): values for name, values in given.items()}
    if set(given) != set(names):
        raise Macc9Error(f"expected the inputs {', '.join(names)}, found {', '.join(given) or 'none'}")
    return {tensor.name: fit_input(tensor, given[tensor.name]) for tensor in network.inputs}


def encode_inputs(network: Network, inputs: Inputs) -> dict[str, Array]:
    """The network's inputs by name, in the form that its first layers take."""
    return {name: network.tensors[name].encode(x) for name, x in fit_inputs(network, inputs).items()}


def with_batch(network: Network, inputs: Inputs) -> Network:
    """``network`` with the shapes that it has for these inputs, whatever batch its file declares."""
    shapes = {name: values.shape for name, values in fit_inputs(network, inputs).items()}
    if all(tensor.shape == shapes[tensor.name] for tensor in network.inputs):
        return network
    for layer in network.layers:
        with errors_at(layer.origin or layer.name):
            shapes[layer.name] = layer.operation.output_shape(*(shapes[name] for name in layer.inputs))
            check_size("an output", shapes[layer.name])
    return replace(
        network,
        inputs=tuple(replace(tensor, shape=shapes[tensor.name]) for tensor in network.inputs),
        layers=tuple(replace(layer, shape=shapes[layer.name]) for layer in network.layers),
    )


def forward(layer: Layer, arguments: Sequence[Array]) -> Array:
    return layer.operation.forward(*arguments)


def reference(layer: Layer, arguments: Sequence[Array]) -> Array:
    return layer.operation.reference(*arguments)


def run_layers(network: Network, inputs: Inputs, compute: Compute = forward) -> Iterator[tuple[Layer, Array]]:
    """Yield each layer with its output: codes where it has an encoding, with the batch axis.

    ``inputs`` are real values. A tensor is dropped once its last reader has run.
    """
    if not network.has_weights:
        raise Macc9Error(f"{network.source}: expected a weights file too, found none")
    live = encode_inputs(network, inputs)
    last_reader = {name: layer for layer in network.layers for name in layer.inputs}
    for layer in network.layers:
        # Infinities and NaN are results like any other here.
        with np.errstate(all="ignore"):
            output = compute(layer, [live[name] for name in layer.inputs])
        for name in set(layer.inputs):
            if last_reader[name] is layer:
                del live[name]
        if layer.name in last_reader:
            live[layer.name] = output
        yield layer, output
