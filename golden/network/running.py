"""Running a network, one layer at a time."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from ..errors import Macc9Error, errors_at
from ..formats import Encoding, FixedFormat
from ..formats.fitting import misfit
from ..kernels.steps import encode
from .builder import check_size
from .graph import Input, Layer, Network, Tensor
from .operation import Action, Array, Shape, format_shape, placeholder

Inputs = Array | Mapping[str, Array]
Compute = Callable[[Layer, Sequence[Array]], Array]


def fit_input(tensor: Input, values: Array) -> Array:
    """``values`` with a batch axis, in the file's layout: codes if they are such, and otherwise float32."""
    values = np.asarray(values)
    if values.dtype.kind not in "fiub":
        raise Macc9Error(f"expected an input of real numbers, found {values.dtype}")
    one = tensor.file_shape[1:]
    if values.ndim == 2 and one == (1, *values.shape) and len(values) > 1:
        values = values[None]  # A grey picture needs no axis for its one channel.
    if values.shape == one:
        values = values[None]
    if values.shape[1:] != one or values.size == 0:
        raise Macc9Error(
            f"the model takes an input of shape {format_shape(one)}, "
            f"but this one is {format_shape(values.shape)}"
            + (_layout_hint(tensor, values.shape) or ". Save it in the model's shape")
        )
    if tensor.takes_codes and values.dtype.kind in "iu":
        return as_codes(values, tensor.encoding.format) if tensor.encoding else values
    return np.ascontiguousarray(values, dtype=np.float32)


def _layout_hint(tensor: Input, found: Shape) -> str:
    if len(tensor.shape) != 4:
        return ""
    _, channels, rows, columns = tensor.shape
    if tensor.axes and found[-3:] == (channels, rows, columns):
        return "; it looks like CHW, so transpose it to HWC, as the model's file has it"
    return "; it looks like HWC, so transpose it to CHW" if found[-3:] == (rows, columns, channels) else ""


def as_codes(values: Array, format: FixedFormat) -> Array:
    """Whole numbers in the type of ``format``, which must hold them."""
    low, high = int(values.min()), int(values.max())
    if low < format.lowest or high > format.highest:
        are_pixels = low >= 0 and high <= 255 and format.limits == (-128, 127)
        raise Macc9Error(
            f"the input's codes are {format}, from {format.lowest} to {format.highest}, but these integers "
            f"run from {low} to {high}. "
            + ("If they are pixels, subtract 128. " if are_pixels else "")
            + "Real values must be saved as floats"
        )
    return np.ascontiguousarray(values, format.dtype)


def fit_inputs(network: Network, inputs: Inputs) -> dict[str, Array]:
    """:func:`fit_input` of each, by name. One that Caffe overwrites in place may go by its blob's name."""
    names = [tensor.name for tensor in network.inputs]
    full_names = {name.partition("@")[0]: name for name in names} | {name: name for name in names}
    given = inputs if isinstance(inputs, Mapping) else {names[0]: inputs}
    given = {full_names.get(name, name): values for name, values in given.items()}
    if set(given) != set(names):
        raise Macc9Error(f"expected the inputs {', '.join(names)}, found {', '.join(given) or 'none'}")
    return {tensor.name: fit_input(tensor, given[tensor.name]) for tensor in network.inputs}


def _laid_out(network: Network, inputs: Inputs) -> Iterator[tuple[Tensor, Array]]:
    for name, values in fit_inputs(network, inputs).items():
        tensor = network.tensors[name]
        values = np.ascontiguousarray(tensor.from_file_layout(values))
        if values.dtype.kind != "f" and tensor.encoding is None:
            encoding = _first_encoding(network, tensor)
            values = encoding.decode(as_codes(values, encoding.format)).astype(np.float32)
        yield tensor, values


def _first_encoding(network: Network, tensor: Tensor) -> Encoding:
    """The codes of a float input are those of the quantiser that reads it."""
    steps = (step for layer in network.layers for step in (*layer.parts, layer)[:1])
    readers = [step for step in steps if tensor.name in step.inputs and step.operation.reads_values]
    casts = {step.encoding if step.operation.action is Action.CAST else None for step in readers}
    if len(casts) != 1 or (encoding := casts.pop()) is None:
        raise Macc9Error(
            f"{network.source}: the input {tensor.name} is float32 and no quantiser reads it, "
            "so it cannot be given as codes"
        )
    return encoding


def real_inputs(network: Network, inputs: Inputs) -> dict[str, Array]:
    """The inputs by name as real values, laid out as the layers take them."""
    return {one.name: x if x.dtype.kind == "f" else one.decode(x) for one, x in _laid_out(network, inputs)}


def encode_inputs(network: Network, inputs: Inputs) -> dict[str, Array]:
    """The network's inputs by name, in the form that its first layers take."""
    return {
        one.name: encode(one.encoding, x) if one.encoding and x.dtype.kind == "f" else x
        for one, x in _laid_out(network, inputs)
    }


def input_misfits(network: Network, reals: Mapping[str, Array]) -> dict[str, str]:
    """A sentence for each input that its stated type cannot hold. Calibrated ones are meant to saturate."""
    found = {
        tensor.name: misfit(f"the input {tensor.name!r}", reals[tensor.name], tensor.encoding)
        for tensor in network.inputs
        if tensor.name in reals and tensor.encoding and tensor.encoding == Encoding.of(tensor.encoding.format)
    }
    return {name: sentence for name, sentence in found.items() if sentence}


def blank_inputs(network: Network, batch: int | None = None) -> dict[str, Array]:
    """Zeros, for work that needs only the shapes."""
    return {one.name: placeholder((batch or one.shape[0], *one.file_shape[1:])) for one in network.inputs}


def with_batch(network: Network, inputs: Inputs) -> Network:
    """``network`` with the shapes that it has for these inputs, whatever batch its file declares."""
    given = fit_inputs(network, inputs)
    shapes = {one.name: (len(given[one.name]), *one.shape[1:]) for one in network.inputs}
    if all(tensor.shape == shapes[tensor.name] for tensor in network.inputs):
        return network
    for layer in network.layers:
        with errors_at(layer.origin or layer.name):
            for one in (*layer.parts, layer):
                shapes[one.name] = one.operation.output_shape(*(shapes[name] for name in one.inputs))
            check_size("an output", shapes[layer.name])
    return replace(
        network,
        inputs=tuple(replace(tensor, shape=shapes[tensor.name]) for tensor in network.inputs),
        layers=tuple(_reshaped(layer, shapes) for layer in network.layers),
    )


def _reshaped(layer: Layer, shapes: Mapping[str, Shape]) -> Layer:
    return replace(
        layer, shape=shapes[layer.name], parts=tuple(_reshaped(part, shapes) for part in layer.parts)
    )


def forward(layer: Layer, arguments: Sequence[Array]) -> Array:
    return _as_declared(layer, layer.operation.forward(*arguments))


def reference(layer: Layer, arguments: Sequence[Array]) -> Array:
    return _as_declared(layer, layer.operation.reference(*arguments))


def _as_declared(layer: Layer, output: Array) -> Array:
    """Otherwise a right dump of the declared shape would be blamed."""
    if output.shape[1:] != layer.shape[1:] and layer.operation.core.has_fixed_shape:
        raise Macc9Error(
            f"layer {layer.name}: the operation {layer.operation.kind} gave "
            f"{format_shape(output.shape[1:])}, but its output_shape says {format_shape(layer.shape[1:])}. "
            "Make the two agree"
        )
    return output


def run_parts(layer: Layer, arguments: Sequence[Array]) -> Iterator[tuple[Layer, Array]]:
    """Yield each of the layer's parts with its output, given the layer's own ``arguments``."""
    known = dict(zip(layer.inputs, arguments, strict=True))
    for part in layer.parts:
        known[part.name] = forward(part, [known[name] for name in part.inputs])
        yield part, known[part.name]


def run_layers(network: Network, inputs: Inputs, compute: Compute = forward) -> Iterator[tuple[Layer, Array]]:
    """Yield each layer with its output: codes where it has an encoding, with the batch axis.

    ``inputs`` are as :func:`fit_input` takes them. Outputs are NCHW in any network. A tensor is dropped
    once its last reader has run.
    """
    if not network.has_weights:
        raise Macc9Error(f"{network.source} has no weights. Load it with its weights file")
    live = encode_inputs(network, inputs)
    last_reader = {name: layer for layer in network.layers for name in layer.inputs}
    for layer in network.layers:
        # Infinities and NaN are results like any other here.
        with np.errstate(all="ignore"):
            output = compute(layer, [live[name] for name in layer.inputs])
        for name in layer.inputs:
            if last_reader[name] is layer:
                live.pop(name, None)
        if layer.name in last_reader:
            live[layer.name] = output
        yield layer, output
