"""Each kind of described layer: its keys, and the operation that they state."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ...errors import Macc9Error, errors_at, shorten
from ...formats import Encoding
from ...formats.accumulation import Accumulation
from ...formats.steps import Add, Table, bounds_after, bounds_of
from ...geometry import Shape, Window, format_shape
from ...integer import IntegerConvolution, Product, Stepped, Total, WindowTotal
from ...layers import MaxPool, Route, Upsample
from ...network import Action, Operation, Tensor
from ...network.builder import check_size
from ..m9 import load_quantized
from .arithmetic import RESULT_KEYS, SUM_KEYS, Arithmetic, activation_in
from .arrays import Source, narrowest_format
from .entries import Entry, checked
from .spelling import point_of

Built = tuple[Operation, Encoding | None]
WINDOW_KEYS = ("size", "stride", "padding")
ZERO_POINT_KEYS = ("input_zero_point", "weight_zero_point")
MAX_ZERO_POINT = 1 << 24
STEP_KEYS = ("each_input", "steps", *RESULT_KEYS)


class OpenArithmetic(Macc9Error):
    """A layer with weights says nothing of its arithmetic."""


class Kind(NamedTuple):
    build: Callable[[Entry, Arithmetic, Sequence[Tensor]], Built]
    keys: tuple[str, ...]
    has_weights: bool = False
    joins: bool = False


def _codes(tensor: Tensor) -> Encoding:
    if tensor.encoding is None:
        raise Macc9Error(f"its input {tensor.name} holds floats, and this kind of layer needs integers")
    return tensor.encoding


def _window(entry: Entry, shape: Shape, size: tuple[int, int], stride: tuple[int, int]) -> Window:
    window = Window(size, entry.pair("stride", stride), dilation=entry.pair("dilation", (1, 1)))
    padding = entry.values.get("padding", 0)
    if isinstance(padding, str) and padding.lower() in ("same", "valid") and len(shape) == 4:
        sides = zip(shape[2:], window.size, window.stride, window.dilation, strict=True)
        totals = [
            max((side - 1) // step * step + (k - 1) * gap + 1 - side, 0) for side, k, step, gap in sides
        ]
        padding = (
            [total // 2 for total in totals] + [total - total // 2 for total in totals]
            if padding.lower() == "same"
            else 0
        )
    numbers = padding if isinstance(padding, list) else [padding]
    if len(numbers) not in (1, 2, 4) or any(type(number) is not int for number in numbers):
        raise Macc9Error(
            "padding: expected a number, [rows, columns], [top, left, bottom, right], 'same' or 'valid'; "
            f"found {shorten(str(padding))}"
        )
    top, left, bottom, right = (numbers * 4)[:4]
    return replace(window, pad_before=(top, left), pad_after=(bottom, right))


def _kernel_shape(entry: Entry, weights: Source, depth: int, size: tuple[int, ...] | None) -> Shape:
    """What the layer leaves out is taken from its file, where that is certain."""
    if size is None:
        recorded = None if "size" in entry else weights.recorded_shape()
        size = recorded[2:] if recorded else entry.pair("size")
    length, one = None if "filters" in entry else weights.length(), depth * math.prod(size)
    filters = length // one if length and one > 0 and length % one == 0 else entry.count("filters")
    check_size("weights", shape := (filters, depth, *size))
    return shape


def _convolution(kind: str) -> Callable[[Entry, Arithmetic, Sequence[Tensor]], Built]:
    def build(entry: Entry, arithmetic: Arithmetic, sources: Sequence[Tensor]) -> Built:
        shape, source, is_connected = sources[0].shape, _codes(sources[0]), kind == "connected"
        if len(shape) != 4 and not is_connected:
            raise Macc9Error(f"expected an image as input, found a tensor of {format_shape(shape[1:])}")
        groups = shape[1] if kind == "depthwise" else entry.count("groups", 1)
        if shape[1] % groups:
            raise Macc9Error(f"groups: {groups} does not divide the {shape[1]} input channels")
        image = shape[1:] if len(shape) == 4 else (math.prod(shape[1:]), 1, 1)
        settings = entry.need("weights", str, dict, list)
        with errors_at("weights"):
            file = arithmetic.source("weights", settings)
            weights = file.kernel(
                _kernel_shape(entry, file, image[0] // groups, image[1:] if is_connected else None)
            )
            if weights.format is None:
                raise Macc9Error("expected an integer type, such as int8")
        filters, _, rows, columns = weights.values.shape
        if filters % groups:
            raise Macc9Error(f"expected filters that divide into {groups} groups, found {filters}")
        points = point_of(source.format), point_of(weights.format)
        accumulation, point = arithmetic.accumulation(filters, None if None in points else sum(points))  # type: ignore[arg-type]
        weights, accumulation = _less_zero_points(entry, weights, accumulation)
        assert weights.format is not None
        pad_value = entry.get(
            "pad_value", int, default=entry.values.get("input_zero_point", source.zero_point)
        )
        if not source.format.limits[0] <= pad_value <= source.format.highest:
            raise Macc9Error(f"pad_value: {pad_value} does not fit the input's type, {source.format}")
        layer = IntegerConvolution(
            weights=weights.values.reshape(filters, -1, 1, 1) if is_connected else weights.values,
            weight_format=weights.format,
            input_format=source.format,
            accumulation=accumulation,
            input_zero_point=pad_value,
            window=Window() if is_connected else _window(entry, shape, (rows, columns), (1, 1)),
            groups=groups,
            flatten_axis=1 if is_connected else None,
            steps=(),
            output_format=source.format,
        )
        is_typed = point is not None and "type" in entry
        if not is_typed and not any(key in entry.values for key in SUM_KEYS):
            raise OpenArithmetic(
                "its arithmetic is not stated. Give sum, such as sum = ['shift 8', 'saturate 8'], "
                "or let 'macc9 infer' find it. "
                "Types alone are enough only if the input and the weights both have binary points"
            )
        if source.zero_point and not {"pad_value", "input_zero_point"} & set(entry.values):
            zero = source.zero_point
            arithmetic.doubts.append(
                f"the input's zero point is not subtracted. Give input_zero_point = {zero} to subtract it, "
                f"or pad_value = {zero} if the bias already makes up for it"
            )
        steps, encoding = arithmetic.ending("sum", arithmetic.chain(filters, point), layer.sum_bounds())
        scales = layer.sum_scales if point is None else np.full(filters, 2.0 ** (layer.held_bits - point))
        layer = replace(
            layer,
            steps=steps,
            output_format=encoding.format,
            activation=activation_in(steps),
            sum_scales=scales,
        )
        layer.check_tables(shape)
        return layer, encoding

    return build


def _less_zero_points(entry: Entry, weights: Table, accumulation: Accumulation) -> tuple[Table, Accumulation]:
    """The input's zero point takes a constant from each filter's sum, so it joins the bias."""
    input_zero, weight_zero = (entry.get(key, int, default=0) for key in ZERO_POINT_KEYS)
    if max(abs(input_zero), abs(weight_zero)) > MAX_ZERO_POINT:
        raise Macc9Error(f"expected zero points from {-MAX_ZERO_POINT:,} to {MAX_ZERO_POINT:,}")
    if weight_zero:
        values = weights.values.astype(np.int64) - weight_zero
        format = narrowest_format(*bounds_of(values))
        weights = Table(weights.name, values.astype(format.dtype), format)
    if not input_zero:
        return weights, accumulation
    if not accumulation.is_plain:
        raise Macc9Error(
            "input_zero_point cannot be used with steps inside the sum. Subtract it in an activation layer "
            f"before this one, with steps = ['subtract {input_zero}']"
        )
    term = Table("zero_point_term", -input_zero * weights.values.sum(axis=(1, 2, 3), dtype=np.int64))
    return weights, replace(accumulation, start=(*accumulation.start, Add(term)))


def _input_steps(entry: Entry, count: int) -> list[list[str]]:
    listed = entry.items("each_input", str, list)
    lists = listed if any(isinstance(item, list) for item in listed) else [listed] * count
    with errors_at("each_input"):
        if len(lists) != count:
            raise Macc9Error(f"expected one list of steps, or {count} lists; found {len(lists)}")
        return [[checked(text, str) for text in checked(texts, list)] for texts in lists]


def _stepped(
    inner_of: Callable[[Entry, Shape], Operation], name: str = "", default: tuple[str, ...] = ()
) -> Callable[[Entry, Arithmetic, Sequence[Tensor]], Built]:
    def build(entry: Entry, arithmetic: Arithmetic, sources: Sequence[Tensor]) -> Built:
        shapes, encodings = [source.shape for source in sources], list(map(_codes, sources))
        inner = inner_of(entry, shapes[0])
        check_size("an output", shape := inner.output_shape(*shapes))
        if inner.action is Action.AVERAGE:
            counts = inner.reference(np.ones((1, 1, *shapes[0][2:]), np.int64))[0, 0].clip(1)
            arithmetic.given["count"] = Table("count", counts if np.ptp(counts) else counts[0, :1])
        chains = [arithmetic.chain(source.shape[1], point_of(_codes(source).format)) for source in sources]
        with errors_at("each_input"):
            for chain, texts in zip(chains, _input_steps(entry, len(sources)), strict=True):
                chain.read(texts)
        known = [chain.point for chain in chains if chain.point is not None]
        multiplies = inner.kind == "multiply"
        point = (sum if multiplies else max)(known) if len(known) == len(chains) else None
        for chain in [] if multiplies else chains:
            chain.move_point(point)
        inputs = tuple((one.format, tuple(chain.steps)) for one, chain in zip(encodings, chains, strict=True))
        bounds = inner.result_bounds(
            [bounds_after(steps, *format.limits) for format, steps in inputs], *shapes
        )
        like = encodings[0] if len(set(encodings)) == 1 else None
        words = tuple(text for text in default if "bias" not in text or "bias" in entry)
        steps, encoding = arithmetic.ending("steps", arithmetic.chain(shape[1], point), bounds, like, words)
        is_unchanged = not steps and inputs == ((encoding.format, ()),) * len(inputs)
        if inner.moves_values and is_unchanged:
            return inner, encoding
        layer = Stepped(
            inner=inner,
            inputs=inputs,
            steps=steps,
            output_format=encoding.format,
            activation=activation_in(steps),
            name=name,
        )
        layer.check_tables(*shapes)
        return layer, encoding

    return build


def _pool_window(entry: Entry, shape: Shape) -> Window:
    size = entry.pair("size")
    return _window(entry, shape, size, size)


def _stored(entry: Entry, arithmetic: Arithmetic, sources: Sequence[Tensor]) -> Built:
    """A layer that a description cannot state, taken from an .m9 file by its name."""
    folder, names, _ = arithmetic.place
    network = load_quantized(path := Path(folder, entry.need("file", str)))
    layer = next((layer for layer in network.layers if layer.name == names["name"]), None)
    if layer is None or len(layer.inputs) != len(sources):
        raise Macc9Error(f"{path} has no layer of this name with {len(sources)} inputs")
    for source, own in zip(sources, map(network.tensors.__getitem__, layer.inputs), strict=True):
        if _form(source) != _form(own):
            raise Macc9Error(
                f"it was stored for an input of {_form(own)}, but {source.name} is {_form(source)}"
            )
    return layer.operation, layer.encoding


def _form(tensor: Tensor) -> str:
    return f"{format_shape(tensor.shape[1:])} {tensor.encoding.format if tensor.encoding else 'float32'}"


_WEIGHTED = ("filters", "weights", "pad_value", *ZERO_POINT_KEYS, *SUM_KEYS, *RESULT_KEYS)
_SLIDING = (*_WEIGHTED, *WINDOW_KEYS, "dilation")
KINDS = {
    "conv": Kind(_convolution("conv"), (*_SLIDING, "groups"), has_weights=True),
    "depthwise": Kind(_convolution("depthwise"), _SLIDING, has_weights=True),
    "connected": Kind(_convolution("connected"), _WEIGHTED, has_weights=True),
    "maxpool": Kind(
        _stepped(lambda entry, shape: MaxPool(_pool_window(entry, shape))), (*WINDOW_KEYS, *STEP_KEYS)
    ),
    "avgpool": Kind(
        _stepped(
            lambda entry, shape: WindowTotal(
                _pool_window(entry, shape) if {*WINDOW_KEYS} & {*entry.values} else None
            ),
            default=("divide count",),
        ),
        (*WINDOW_KEYS, *STEP_KEYS),
    ),
    "activation": Kind(_stepped(lambda *_: Total(), "activation"), STEP_KEYS),
    "batchnorm": Kind(_stepped(lambda *_: Total(), "batchnorm", ("multiply scale", "add bias")), STEP_KEYS),
    "add": Kind(_stepped(lambda *_: Total()), STEP_KEYS, joins=True),
    "multiply": Kind(_stepped(lambda *_: Product()), STEP_KEYS, joins=True),
    "concat": Kind(_stepped(lambda *_: Route()), STEP_KEYS, joins=True),
    "upsample": Kind(_stepped(lambda entry, _: Upsample(entry.count("stride", 2))), ("stride", *STEP_KEYS)),
    "stored": Kind(_stored, ("file",), joins=True),
}
SYNONYMS = {
    "convolution": "conv",
    "convolutional": "conv",
    "dense": "connected",
    "fc": "connected",
    "batch_norm": "batchnorm",
    "shortcut": "add",
    "route": "concat",
}
