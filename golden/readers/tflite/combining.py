"""Operators that combine values without weights: adds, products, pools and means."""

import math
from dataclasses import replace

import numpy as np

from ...errors import Macc9Error
from ...formats import Rounding
from ...formats.steps import Add, Divide, Multiply, Operand, Shift, Steps, Table, run_steps
from ...integer import Product, Stepped, Total, WindowTotal
from ...layers import AveragePool, Eltwise, GlobalAveragePool, MaxPool, Permute, Reshape, Shortcut, Wrapped
from ...layers.elementwise import Combination, broadcast
from ...layers.transposing import Rearranged
from ...network import Array, Operation
from ...network.builder import check_size
from .activations import fused_activation, nearest, output_limits, to_output
from .moving import check_same_codes, reshaped
from .node import Built, Codes, Node, Unsupported, file_axis, our_axis, our_shape, our_values
from .scaling import INT32, in_float32, once, one_rounding, split, twice_in_blocks, two_roundings
from .weighted import read_window

COMBINATIONS: dict[str, Combination] = {
    "ADD": "sum",
    "SUB": "sub",
    "MUL": "prod",
    "DIV": "div",
    "MAXIMUM": "max",
    "MINIMUM": "min",
}
ADD_HEADROOM = 20


def _activated(operation: Operation, node: Node, inputs: int = 1) -> Operation:
    activation = fused_activation(node)
    return operation if activation.name == "linear" else Wrapped(operation, (None,) * inputs, (activation,))


def _lined_up(values: Array, rank: int) -> Array:
    return our_values(values.reshape((1,) * (rank - values.ndim) + values.shape))


def _operand(name: str, values: Array) -> Operand:
    """A constant that has the axes of the tensor it meets."""
    if values.size == 1:
        return int(values.item())
    is_by_channel = values.ndim > 1 and values.size == values.shape[1]
    return Table(name, values.ravel() if is_by_channel else values, INT32)


def elementwise(node: Node) -> Built:
    first, second = node.input(0), node.input(1)
    if not first.type == second.type == node.output.type:
        raise Unsupported(f"of {first.type} and {second.type}")
    shape = broadcast(first.shape, second.shape)
    check_size("an output", shape)
    # A constant becomes part of the layer, unless it is what gives the result its shape.
    held = next(
        (
            place
            for place in (1, 0)
            if node.input(place).values is not None
            and node.input(1 - place).shape == shape
            and len(shape) > 1
        ),
        None,
    )
    if node.is_integer and node.operator.kind in ("MAXIMUM", "MINIMUM"):
        held = None
    reads = tuple(place for place in (0, 1) if place != held)
    constant = None if held is None else _lined_up(node.constant(held, "values"), len(shape))
    operation = (_on_codes if node.is_integer else _on_floats)(node, reads, constant)
    shapes = [node.input(place).shape for place in reads]
    before = tuple(
        None if len(one) == len(shape) else reshaped(one, (1,) * (len(shape) - len(one)) + one)
        for one in shapes
    )
    return Built(Rearranged(operation, before) if any(before) else operation, reads)


def _on_floats(node: Node, reads: tuple[int, ...], constant: Array | None) -> Operation:
    kind = node.operator.kind
    if kind == "ADD" and constant is None and node.input(0).shape == node.input(1).shape:
        return Shortcut(fused_activation(node))
    operation = Eltwise(COMBINATIONS[kind], broadcasts=True, constant=constant, constant_first=reads == (1,))
    return _activated(operation, node, len(reads))


def _add_steps(node: Node, a: Codes, b: Codes, y: Codes) -> tuple[Steps, Steps, Steps]:
    """Those on each operand less its zero point, and on the sum."""
    ratios = a.scale / y.scale, b.scale / y.scale
    if node.dialect.unless(not 2.0**-10 <= min(ratios) <= max(ratios) < 2.0**8).add == "one shift":
        shift = ADD_HEADROOM + 1 - math.frexp(max(ratios))[1]
        first, second = (
            (Multiply(Table(f"input{place}_multipliers", np.array([round(float(ratio) * 2**shift)]), INT32)),)
            for place, ratio in enumerate(ratios)
        )
        return first, second, (Shift(shift, Rounding.HALF_UP),)
    common, scaling = 2 * float(max(a.scale, b.scale)), node.dialect.other
    return (
        (Shift(-ADD_HEADROOM), *scaling(float(a.scale) / common, "input0_")),
        (Shift(-ADD_HEADROOM), *scaling(float(b.scale) / common, "input1_")),
        scaling(common / (2**ADD_HEADROOM * float(y.scale)), ""),
    )


def _on_codes(node: Node, reads: tuple[int, ...], constant: Array | None) -> Operation:
    kind, (a, b, y) = node.operator.kind, map(Codes.of, (node.input(0), node.input(1), node.output))
    inner: Operation
    own: list[Steps] = [(Add(-a.zero),), (Add(-b.zero),)]
    if kind in ("ADD", "SUB"):
        first, second, steps = _add_steps(node, a, b, y)
        inner, own = Total(), [own[0] + first, own[1] + second + (Multiply(-1),) * (kind == "SUB")]
    elif kind == "MUL":
        is_single = node.dialect.ratio_type == "float32"
        ratio = a.scale * b.scale / y.scale if is_single else float(a.scale) * float(b.scale) / float(y.scale)
        inner, steps = Product(), node.dialect.product(ratio, "")
    elif kind == "DIV":
        raise Unsupported(f"on {node.output.type}")
    else:
        check_same_codes(node, (0, 1))
        inner = Eltwise(COMBINATIONS[kind], broadcasts=True)
        return Stepped(inner=inner, inputs=((y.format, ()),) * 2, steps=(), output_format=y.format)
    if constant is not None:
        operand = _operand("constant", run_steps(own[1 - reads[0]], constant))
        steps = (Multiply(operand) if kind == "MUL" else Add(operand), *steps)
    return Stepped(
        inner=inner if constant is None else Total(),
        inputs=tuple(((a, b)[place].format, own[place]) for place in reads),
        steps=(*steps, *to_output(node)),
        output_format=y.format,
        activation=fused_activation(node),
        name={"ADD": "add", "SUB": "subtract", "MUL": "multiply"}[kind],
    )


def pool(node: Node) -> Built:
    shape = our_shape(node.image())
    window = read_window(
        node, (shape[2], shape[3]), (node.option("FilterHeight"), node.option("FilterWidth"))
    )
    is_max, average = node.operator.kind == "MAX_POOL_2D", AveragePool(window, (0, 0, 0, 0))
    is_whole = window.size == shape[2:] and window.output_size(shape) == (1, 1) and not any(window.pad_before)
    if not node.is_integer:
        return Built(
            _activated(MaxPool(window) if is_max else GlobalAveragePool() if is_whole else average, node)
        )
    format, limits = Codes.of(node.input()).format, output_limits(node)
    if (
        is_max
        and Codes.of(node.input()) == Codes.of(node.output)
        and (limits.low, limits.high) == format.limits
    ):
        return Built(MaxPool(window))
    steps: Steps = (limits,)
    if not is_max:
        counts = average.divisors(shape).astype(np.int64)
        divisor = int(counts.max()) if counts.min() == counts.max() else Table("divisors", counts, INT32)
        steps = (Divide(divisor, Rounding.HALF_AWAY), limits)
    return Built(
        Stepped(
            inner=MaxPool(window) if is_max else WindowTotal(None if is_whole else window),
            inputs=((format, ()),),
            steps=steps,
            output_format=Codes.of(node.output).format,
            activation=fused_activation(node),
        )
    )


def _mean_of_planes(node: Node, count: int, keeps_image: bool) -> Operation:
    if not node.is_integer:
        return GlobalAveragePool()
    x, y = Codes.of(node.input()), Codes.of(node.output)
    if node.dialect.mean == "rounded offset" and keeps_image:
        ratios = np.full(node.input().shape[3], x.scale / (np.float32(count) * y.scale))
        offset = nearest(np.float32(x.zero) * x.scale / y.scale)
        steps = (Add(x.zero * count), *twice_in_blocks(ratios, block=16), Add(-int(offset)))
    elif node.dialect.mean == "float32":
        (product,) = in_float32(x.scale / y.scale * np.float32(1 / count))
        steps = (replace(product, offset=y.zero), Add(-y.zero))  # type: ignore[type-var]
    else:
        (multiplier,), (exponent,) = split(float(x.scale) / float(y.scale))
        if exponent > 30:
            raise Macc9Error("its scales differ by more than the limit of 2^30")
        gained = min(count.bit_length() - 1, 32, 31 + int(exponent))
        divided = np.array([(int(multiplier) << gained) // count]), np.array([exponent - gained])
        is_single = node.dialect.other is once
        steps = one_rounding(*divided, "") if is_single else two_roundings(*divided, "", Rounding.HALF_AWAY)
    return Stepped(
        inner=WindowTotal(),
        inputs=((x.format, (Add(-x.zero),)),),
        steps=(*steps, *to_output(node)),
        output_format=y.format,
    )


def mean(node: Node) -> Built:
    """The axes to average become the planes of an image, unless they are that already."""
    shape = node.input().shape
    axes = sorted({file_axis(axis, len(shape)) for axis in node.integers(1, "axes")})
    kept = [axis for axis in range(len(shape)) if axis not in axes]
    if not axes or axes[0] == 0:
        raise Unsupported("over the batch, or over no axis")
    count, ends = math.prod(shape[axis] for axis in axes), node.option("KeepDims")
    result = tuple(1 if axis in axes else size for axis, size in enumerate(shape) if ends or axis in kept)
    planes = (shape[0], 1, 1, math.prod(result[1:]))
    before = None
    if (len(shape), axes) != (4, [1, 2]):
        order = Permute(tuple(our_axis(axis, len(shape)) for axis in kept + axes))
        before = Rearranged(Reshape((0, -1, 1, count), 0, len(shape)), (order,))
    after = () if result == planes else (reshaped(planes, result),)
    operation = _mean_of_planes(node, count, keeps_image=not (before or after))
    return Built(Rearranged(operation, (before,), after) if before or after else operation)
