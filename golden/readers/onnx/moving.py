"""Operators that move values about: reshapes, slices, joins, padding and resizing."""

import math
from collections.abc import Mapping
from dataclasses import replace
from itertools import accumulate
from typing import get_args

import numpy as np

from ... import layers
from ...errors import Macc9Error
from ...layers.elementwise import broadcast
from ...layers.resizing import Grid
from ...network import Array, Operation, format_shape
from ...network.builder import check_size
from .context import Context, Translate
from .file import Node
from .integer_rules import padded_codes
from .layout import CHANNELS_FIRST, CHANNELS_LAST

MAX_RESIZED_SIDE = 1 << 16


def _copy(context: Context, node: Node) -> None:
    if node.input(2) and context.number(node.input(2), "training_mode"):
        raise Macc9Error("it is in training mode. Export the model for inference")
    context.copy(node.output, node.input(0))


def _reshape(context: Context, node: Node) -> None:
    before, sizes = context.shape(node.input(0)), list(context.integers(node, 1, "shape"))
    if not node.get("allowzero", 0):
        sizes = [
            before[axis] if size == 0 and axis < len(before) else size for axis, size in enumerate(sizes)
        ]
    if sizes.count(-1) == 1 and (others := -math.prod(sizes)) > 0 and math.prod(before) % others == 0:
        sizes[sizes.index(-1)] = math.prod(before) // others
    context.reshape(node.output, node.input(0), tuple(sizes))


def _flatten(context: Context, node: Node) -> None:
    shape, axis = context.shape(node.input(0)), node.get("axis", 1)
    context.reshape(node.output, node.input(0), (math.prod(shape[:axis]), math.prod(shape[axis:])))


def _squeeze(context: Context, node: Node) -> None:
    shape = context.shape(node.input(0))
    axes = {context.axis(axis, len(shape)) for axis in context.integers(node, 1, "axes")}
    kept = (size for axis, size in enumerate(shape) if (axis not in axes if axes else size != 1))
    context.reshape(node.output, node.input(0), tuple(kept))


def _unsqueeze(context: Context, node: Node) -> None:
    shape, axes = list(context.shape(node.input(0))), context.integers(node, 1, "axes")
    for axis in sorted(context.axis(axis, len(shape) + len(axes)) for axis in axes):
        shape.insert(axis, 1)
    context.reshape(node.output, node.input(0), tuple(shape))


def _transpose(context: Context, node: Node) -> None:
    source, axes = node.input(0), tuple(range(len(context.shape(node.input(0)))))
    order = node.integers("perm", axes[::-1])
    if tuple(sorted(order)) != axes:
        raise Macc9Error(f"perm={list(order)} is not an order of {len(axes)} axes")
    value = context.values.get(source)
    if value and (value.encoding is None or len(value.encoding.scales) == 1):
        shape = tuple(value.shape[axis] for axis in order)
        if value.axes and order == CHANNELS_FIRST:
            return context.rename(node.output, replace(value, shape=shape, axes=()))
        if not value.axes and order == CHANNELS_LAST and node.output in context.wanted_channels_first:
            return context.rename(node.output, replace(value, shape=shape, axes=order))
    context.apply(node.output, layers.Permute(order), source)
    return None


def _concat(context: Context, node: Node) -> None:
    operands = [name for name in node.inputs if 0 not in context.shape(name)] or list(node.inputs[:1])
    axis = context.axis(node.get("axis", 1), len(context.shape(operands[0])))
    context.apply(node.output, layers.Route(axis), *operands)


def _run(context: Context, source: str, axis: int, start: int, stop: int) -> Operation:
    """Neighbouring entries. An equal share of the channels is a route, which hardware reads in place."""
    shape, count = context.shape(source), stop - start
    if axis == 1 and len(shape) == 4 and count > 0 and shape[1] % count == start % count == 0:
        return layers.Route(1, shape[1] // count, start // count)
    return _taken(context, {axis: range(start, stop)})


def _taken(context: Context, spans: Mapping[int, range]) -> layers.Take:
    context.reserve([sum(map(len, spans.values()))])
    return layers.Take(
        tuple(spans), tuple(np.arange(span.start, span.stop, span.step) for span in spans.values())
    )


def _split(context: Context, node: Node) -> None:
    source, shape = node.input(0), context.shape(node.input(0))
    axis, count = context.axis(node.get("axis", 0), len(shape)), len(node.outputs)
    share = -(-shape[axis] // count)
    sizes = context.integers(node, 1, "split") or (*[share] * (count - 1), shape[axis] - share * (count - 1))
    if len(sizes) != count or sum(sizes) != shape[axis] or min(sizes) < 0:
        raise Macc9Error(f"{shape[axis]} entries cannot be split into {count} parts of {list(sizes[:16])}")
    for name, size, stop in zip(node.outputs, sizes, accumulate(sizes), strict=True):
        if name:
            context.apply(name, _run(context, source, axis, stop - size, stop), source)


def _slice(context: Context, node: Node) -> None:
    source, shape = node.input(0), context.shape(node.input(0))
    starts, ends = context.integers(node, 1, "starts"), context.integers(node, 2, "ends")
    axes = context.integers(node, 3, "axes") or range(len(starts))
    steps = context.integers(node, 4, "steps") or (1,) * len(starts)
    spans = {}
    for given, start, end, step in zip(axes, starts, ends, steps, strict=True):
        length = shape[axis := context.axis(given, len(shape))]
        # Unlike Python, ONNX moves a start before the first entry to that entry, even going backwards.
        span = range(length)[max(start, -length) : end : max(-length - 1, min(step, length + 1))]
        if span != range(length):
            spans[axis] = span
    if len(spans) == 1 and (span := spans[axis := min(spans)]).step == 1:
        context.apply(node.output, _run(context, source, axis, span.start, span.stop), source)
    else:
        context.apply(node.output, _taken(context, spans), source)


def _gather(context: Context, node: Node) -> None:
    source, shape = node.input(0), context.shape(node.input(0))
    axis = context.axis(node.get("axis", 0), len(shape))
    if not context.is_constant(node.input(1)):
        operation = layers.TakeAlong(axis, takes_slices=True)
        context.apply(node.output, operation, *node.inputs, whole=context.is_whole(source))
        return
    indices = context.constant(node.input(1)).astype(np.int64)
    context.apply(
        node.output,
        layers.Take((axis,), (np.asarray(indices + shape[axis] * (indices < 0)),), "gather"),
        source,
    )


def _gather_elements(context: Context, node: Node) -> None:
    axis = context.axis(node.get("axis", 0), len(context.shape(node.input(0))))
    context.apply(node.output, layers.TakeAlong(axis), *node.inputs, whole=context.is_whole(node.input(0)))


def _scatter(context: Context, node: Node) -> None:
    """PyTorch's assignment to a slice, as in the heads of early YOLOv5 and of YOLOX."""
    node.choice("reduction", "none")
    places = context.constant(node.input(1), "indices").astype(np.int64)
    context.apply(node.output, layers.Overwrite(places), node.input(0), node.input(2))


def _repeat(context: Context, node: Node) -> None:
    source, shape, given = node.input(0), context.shape(node.input(0)), context.integers(node, 1, "shape")
    if node.operator == "Tile":
        target = tuple(size * times for size, times in zip(shape, given, strict=True))
    else:
        target = broadcast(shape, given)
    if len(target) > len(shape):
        shape = (*[1] * (len(target) - len(shape)), *shape)
        source = context.reshape(context.helper_name(node.output, "axes"), source, shape)
    axes = tuple(axis for axis, size in enumerate(target) if size != shape[axis])
    context.reserve([sum(target)])
    indices = tuple(np.arange(target[axis]) % shape[axis] for axis in axes)
    context.apply(node.output, layers.Take(axes, indices, "repeat"), source)


def _pad(context: Context, node: Node) -> None:
    source, shape = node.input(0), context.shape(node.input(0))
    pads, widths = context.integers(node, 1, "pads"), [(0, 0)] * len(shape)
    axes = context.integers(node, 3, "axes") or range(len(shape))
    for axis, before, after in zip(axes, pads[: len(axes)], pads[len(axes) :], strict=True):
        widths[context.axis(axis, len(shape))] = before, after
    if crops := {
        axis: range(shape[axis])[max(-before, 0) : max(shape[axis] + min(after, 0), 0)]
        for axis, (before, after) in enumerate(widths)
        if min(before, after) < 0
    }:
        source = context.apply(context.helper_name(node.output, "cropped"), _taken(context, crops), source)
    has_value = node.input(2) and context.constant(node.input(2), "value").size
    operation = layers.Pad(
        tuple((max(before, 0), max(after, 0)) for before, after in widths),
        float(context.number(node.input(2), "value")) if has_value else node.get("value", 0.0),
        node.choice("mode", "constant", "reflect", "edge", "wrap"),
    )
    value = context.values.get(source)
    if not (value and (encoding := value.encoding) and (value.is_code or operation.value == 0)):
        context.apply(node.output, operation, source)
        return
    code = operation.value if value.is_code else encoding.zero_point
    if not encoding.format.lowest <= code <= encoding.format.highest:
        raise Macc9Error(f"its value {code:g} does not fit {encoding.format}")
    padded = padded_codes(replace(operation, value=float(code)), encoding.format)
    context.add_layer(node.output, padded, [value], encoding=encoding, is_code=value.is_code)


def _blocks(context: Context, node: Node) -> None:
    if (stride := node.get("blocksize", 0)) < 1:
        raise Macc9Error(f"blocksize={stride} is not possible")
    if node.operator == "SpaceToDepth":
        node.choice("mode", "DCR")
        context.apply(node.output, layers.Reorg(stride), node.input(0))
    else:
        channels_first = node.choice("mode", "DCR", "CRD") == "CRD"
        context.apply(node.output, layers.DepthToSpace(stride, channels_first), node.input(0))


def _sizes_and_scales(context: Context, node: Node, lengths: Array) -> tuple[Array, Array]:
    """Of the axes that the node names. Before opset 11, the scales were the second input or an attribute."""
    if node.input(3) and (sizes := context.integers(node, 3, "sizes")):
        scales = np.array(sizes, np.float32) / lengths
        policy = node.choice("keep_aspect_ratio_policy", "stretch", "not_larger", "not_smaller")
        if policy == "stretch":
            return np.array(sizes), scales
        scales[:] = scales.min() if policy == "not_larger" else scales.max()
        return np.floor(scales * lengths + 0.5), scales
    name = node.input(1 if context.opset < 11 or node.operator == "Upsample" else 2)
    scales = context.real(name, "scales") if name else np.array(node.get("scales", ()), np.float32)
    if scales.shape != lengths.shape:
        raise Macc9Error(f"it needs {len(lengths)} scales or sizes, but has {scales.size}")
    return np.floor(scales * lengths), scales


def _resize(context: Context, node: Node) -> None:
    shape, is_old = context.shape(node.input(0)), context.opset < 11 or node.operator == "Upsample"
    axes = [context.axis(axis, len(shape)) for axis in node.integers("axes", tuple(range(len(shape))))]
    sizes, scales = _sizes_and_scales(context, node, np.array([shape[axis] for axis in axes], np.float32))
    changed = {
        axis: (size, scale) for axis, size, scale in zip(axes, sizes, scales, strict=True) if scale != 1
    }
    if not all(1 <= size <= MAX_RESIZED_SIDE for size, _ in changed.values()):
        raise Macc9Error(
            f"it resizes to {format_shape(sizes.tolist())}; a side must be from 1 to {MAX_RESIZED_SIDE:,}"
        )
    mode = node.choice("mode", "nearest", "linear", "cubic")
    if node.get("antialias", 0) and mode != "nearest" and scales.min() < 1:
        raise Macc9Error("antialias=1 is not supported")
    grids = dict.fromkeys(("asymmetric" if is_old else "half_pixel", *get_args(Grid)))
    roundings = ("round_prefer_floor", "round_prefer_ceil", "floor", "ceil")
    operation = layers.Resize(
        axes=tuple(changed),
        sizes=tuple(int(size) for size, _ in changed.values()),
        mode=mode,
        grid=node.choice("coordinate_transformation_mode", *grids),
        nearest=("floor" if scales.min() >= 1 else "ceil")
        if is_old
        else node.choice("nearest_mode", *roundings),
        scales=tuple(float(scale) for _, scale in changed.values()),
        cubic_coefficient=node.get("cubic_coeff_a", -0.75),
        excludes_outside=bool(node.get("exclude_outside", 0)),
    )
    check_size("an output", operation.output_shape(shape))
    context.apply(node.output, operation.simplified(shape), node.input(0))


OPERATORS: dict[str, Translate] = {
    "Concat": _concat,
    "DepthToSpace": _blocks,
    "Dropout": _copy,
    "Expand": _repeat,
    "Flatten": _flatten,
    "Gather": _gather,
    "GatherElements": _gather_elements,
    "Identity": _copy,
    "Pad": _pad,
    "Reshape": _reshape,
    "Resize": _resize,
    "ScatterND": _scatter,
    "Slice": _slice,
    "SpaceToDepth": _blocks,
    "Split": _split,
    "Squeeze": _squeeze,
    "Tile": _repeat,
    "Transpose": _transpose,
    "Unsqueeze": _unsqueeze,
    "Upsample": _resize,
}
