"""Merging the operators of an imported model into the layers that hardware runs.

A reader builds one layer for each operator. What is merged away stays in ``Layer.parts``.
"""

from collections.abc import Container
from dataclasses import replace

import numpy as np

from .. import layers
from ..formats.steps import Lookup, Table
from ..geometry import MAX_WINDOW_SIDE, Window
from ..integer import IntegerConvolution, Stepped, Total
from ..layers import Activation, Convolution, Wrapped
from ..layers.activation import TABLE
from ..network import Array, Layer, Network, Operation, Tensor
from .draft import Draft
from .pointwise import MAX_GROUP, Reach, evaluate, groups_after, reach, recognize

TABLE_BITS = 8


def fuse(network: Network, unnamed: Container[str] = (), *, keeps_formulas: bool = False) -> Network:
    """``unnamed`` are the reader's own tensors, which the model's file does not have.

    ``keeps_formulas`` leaves a float activation as the file spells it, where its last bit matters.
    """
    draft = Draft(network)
    for layer in draft:
        _take_in_padding(draft, layer)
        match layer.operation:
            case layers.Reduce("mean", (2, 3), True) if len(layer.shape) == 4:
                draft.update(replace(layer, operation=layers.GlobalAveragePool()))
    for name in [*network.tensors]:
        if name in draft.layers or not isinstance(network.tensors[name], Layer):
            source = draft.tensor(name)
            if source.encoding:
                _make_table(draft, source)
            elif not keeps_formulas:
                _name_activation(draft, source)
    for layer in draft:
        last: Layer | None = layer
        while last and len(last.parts) < 4 * MAX_GROUP:
            last = _take_in_reader(draft, last)
    return draft.finish(unnamed)


def _widened(window: Window, pad: layers.Pad) -> Window | None:
    before, after = np.transpose(pad.widths[2:])
    top, left, bottom, right = np.add((*window.pad_before, *window.pad_after), (*before, *after)).tolist()
    if np.any(pad.widths[:2]) or max(top, left, bottom, right) > MAX_WINDOW_SIDE:
        return None
    return replace(window, pad_before=(top, left), pad_after=(bottom, right))


def _padded(operation: Operation, pad: layers.Pad) -> Operation | None:
    match operation:
        case layers.BlockedConvolution(convolution=Convolution(flatten_axis=None) as real) if pad.value == 0:
            if wider := _widened(real.window, pad):
                return replace(operation, convolution=replace(real, window=wider))
        case Wrapped(before=(layers.Unfold(window=Window() as window) as unfold,)):
            if pad.value == unfold.fill and (wider := _widened(window, pad)):
                return replace(operation, before=(replace(unfold, window=wider),))
        case Wrapped(before=(None,)):
            inner = _padded(operation.inner, pad)
            return inner and replace(operation, inner=inner)
        case Wrapped(before=(layers.Decode(encoding=encoding),)) if pad.value == encoding.zero_point:
            inner = _padded(operation.inner, replace(pad, value=0.0))
            return inner and replace(operation, inner=inner)
        case Convolution(flatten_axis=None) | IntegerConvolution(flatten_axis=None):
            fill = operation.input_zero_point if isinstance(operation, IntegerConvolution) else 0
            if pad.value == fill and (wider := _widened(operation.window, pad)):
                return replace(operation, window=wider)
    return None


def _take_in_padding(draft: Draft, layer: Layer) -> None:
    match layer.operation:
        case (layers.Pad(mode="constant") as pad) | Stepped(
            inner=layers.Pad() as pad, inputs=((_, ()),), steps=()
        ):
            if (reader := draft.sole_reader(layer)) and (operation := _padded(reader.operation, pad)):
                draft.merge([layer, reader], operation)


def _name_activation(draft: Draft, source: Tensor) -> None:
    for group in groups_after(draft, source):
        in_float = not any(layer.encoding for layer in group)
        if len(group) > 1 and in_float and (activation := recognize(group, source)):
            draft.merge(group, activation, (source.name,))
            return


def _table_name(group: list[Layer]) -> Activation:
    """What a table is called: by the activation in it, or SiLU for a sigmoid and a product."""
    cores = [layer.operation.core for layer in group]
    named = [core.activation if isinstance(core, Stepped) else core for core in cores]
    activations = [one for one in named if isinstance(one, Activation) and one.name != "linear"]
    others = [core for core in cores if core.kind not in ("activation", "quantize", "identity")]
    if len(activations) == 1 and not others:
        return activations[0]
    gated = {"logistic": "silu", "sigmoid": "silu", "hard_sigmoid": "hard_swish"}.get(
        activations[0].name if activations else ""
    )
    if gated and [core.kind for core in others] == ["multiply"]:
        return layers.Nonlinear(gated)
    return Activation(TABLE) if activations or others else Activation()


def _make_table(draft: Draft, source: Tensor) -> None:
    """Whatever leads from few codes to codes, one value at a time, is a table."""
    assert source.encoding is not None
    format = source.encoding.format
    if format.bits > TABLE_BITS:
        return
    for group in groups_after(draft, source):
        target = group[-1].encoding
        if target is None or all(layer.operation.moves_values for layer in group):
            continue
        low, high = format.limits
        entries = evaluate(group, source, np.arange(low, high + 1).astype(format.dtype))
        lookup = Lookup(Table("activation_table", entries, target.format), low)
        activation, members = _table_name(group), {layer.name for layer in group}
        is_private = draft.reader_names(source.name) <= members and source.name not in draft.outputs
        match source:
            case Layer(operation=IntegerConvolution(linear_encoding=None) as core) if is_private:
                changes = {"steps": (*core.steps, lookup), "linear_encoding": source.encoding}
                fused = replace(core, output_format=target.format, activation=activation, **changes)  # type: ignore[arg-type]
                draft.merge([source, *group], fused)
            case _ if len(group) > 1 or not group[0].operation.is_integer:
                alone = Stepped(
                    inner=Total(),
                    inputs=((format, ()),),
                    steps=(lookup,),
                    output_format=target.format,
                    activation=activation,
                    name="activation",
                )
                draft.merge(group, alone, (source.name,))
        return


def _gain_and_offset(operation: Operation, core: Convolution, rank: int) -> tuple[Array, Array] | None:
    """For each filter, if ``operation`` only scales and shifts each filter's results."""
    axis = core.flatten_axis or 1
    one, zero = np.ones(core.filters), np.zeros(core.filters)
    match operation:
        case layers.Affine(scale=scale, bias=bias, second_input=None) if operation.axis == axis:
            return one if scale is None else one * scale, zero if bias is None else zero + bias
        case layers.Eltwise(constant=np.ndarray() as constant, constant_first=is_first):
            shape = (1,) * (rank - constant.ndim) + constant.shape
            if constant.size == shape[axis]:
                c = zero + constant.ravel()
                forms = {"sum": (one, c), "prod": (c, zero), "sub": (-one, c) if is_first else (one, -c)}
                return (
                    (1 / c, zero)
                    if operation.operation == "div" and not is_first
                    else forms.get(operation.operation)
                )
    return None


def _one_take(first: Operation, second: Operation) -> Operation | None:
    """Slices of rows and then of columns, as exporters write a Focus layer."""
    if isinstance(first, layers.Take) and isinstance(second, layers.Take) and first.name == second.name:
        return layers.Take(first.axes + second.axes, first.indices + second.indices, first.name)
    return None


def _with_reader(layer: Layer, reader: Layer) -> Operation | None:
    operation, follower = layer.operation, reader.operation
    if reader.shape != layer.shape:
        return _one_take(operation, follower)
    match operation, follower:
        case Convolution(activation=Activation(name="linear")) as core, Activation() as activation:
            if core.flatten_axis in (None, 1) or np.size(activation.slope) == 1:  # type: ignore[arg-type]
                return replace(core, activation=activation)
        case Convolution(activation=Activation(name="linear"), norm=None) as core, _:
            with np.errstate(all="ignore"):
                terms = _gain_and_offset(follower, core, len(layer.shape))
                if terms and np.isfinite(terms).all():
                    weights = core.weights * terms[0].astype(np.float32)[:, None, None, None]
                    return replace(
                        core, weights=weights, bias=(core.bias * terms[0] + terms[1]).astype(np.float32)
                    )
        case layers.Shortcut(activation=Activation(name="linear")) as total, Activation() as activation:
            if activation.slope is not None:
                return replace(total, activation=activation)
        case Wrapped(kind="convolutional" | "connected") as wrapped, Stepped(name="activation"):
            return replace(wrapped, after=(*wrapped.after, follower))
        case Wrapped() as wrapped, _ if (
            layer.encoding is None and reach(follower, reader.shape) <= Reach.CHANNEL
        ):
            if wrapped.core.kind in ("convolutional", "connected") or reader.encoding:
                return replace(wrapped, after=(*wrapped.after, follower))
    return None


def _take_in_reader(draft: Draft, layer: Layer) -> Layer | None:
    reader = draft.sole_reader(layer)
    if reader is None or len(reader.inputs) > 1:
        return None
    operation = _with_reader(layer, reader)
    return draft.merge([layer, reader], operation) if operation else None
