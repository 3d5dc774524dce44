"""What quantisation did to each layer: ranges, noise, saturation and accumulator widths."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import cast

import numpy as np

from ..formats import Codes, Encoding, Rounding, shift_right, widen
from ..formats.steps import Clamp, Wrap, bounds_of, run_steps, signed_bits
from ..integer import IntegerConvolution, IntegerOperation, as_integer, as_integer_convolution
from ..layers import Wrapped
from ..network import Action, Array, Inputs, Layer, Network, Tensor
from .observing import every_tensor
from .ranges import head_inputs

__all__ = ["LayerReport", "report_layers", "worst_case_bits"]


@dataclass(frozen=True, kw_only=True)
class LayerReport:
    """One tensor. What needs inputs is ``None`` without them, as is what does not apply.

    ``range`` is that of the float network, and ``representable`` that of the widest channel's codes.
    ``snr_db`` compares the two whole networks; ``own_snr_db`` gives the layer exact inputs instead.
    ``clips_scores`` marks a head's input, whose range leaves out the scores that are too low to matter.
    """

    layer: int | str
    kind: str
    format: str
    weight_format: str | None = None
    zero_point: int | None = None
    scale: tuple[float, float] | None = None
    representable: tuple[float, float] | None = None
    range: tuple[float, float] | None = None
    snr_db: float | None = None
    own_snr_db: float | None = None
    saturated: float | None = None
    clips_scores: bool = False
    accumulator_bits: int | None = None
    worst_case_bits: int | None = None
    observed_bits: int | None = None


@dataclass
class _Tally:
    values: int = 0
    low: float = math.inf
    high: float = -math.inf
    signal: float = 0.0
    noise: float = 0.0
    own_noise: float = 0.0
    saturated: int = 0
    sum_bits: int = 0

    def add(self, exact: Array, whole: Array, own: Array) -> None:
        self.values += exact.size
        self.low, self.high = min(self.low, float(exact.min())), max(self.high, float(exact.max()))
        self.signal += _energy(exact)
        # A layer that selects, as SSD's last one does, may return another number of rows.
        self.noise += _energy(whole - exact) if whole.shape == exact.shape else math.nan
        self.own_noise += _energy(own - exact) if own.shape == exact.shape else math.nan

    def decibels(self, noise: float) -> float | None:
        if not (0 < self.signal < math.inf and 0 < noise < math.inf):
            return None
        return 10 * math.log10(self.signal / noise)


def report_layers(original: Network, quantized: Network, samples: Iterable[Inputs] = ()) -> list[LayerReport]:
    """A row for each input and layer, measured by running both networks on ``samples``."""
    tallies = {name: _Tally() for name in quantized.tensors}
    last_reader = {name: layer for layer in quantized.layers for name in layer.inputs}
    for sample in samples:
        live: dict[str, tuple[Array, Array]] = {}
        for source, exact in every_tensor(original, sample):
            tensor, tally = quantized.tensors[source.name], tallies[source.name]
            if isinstance(tensor, Layer):
                with np.errstate(all="ignore"):
                    codes = _run(tensor, [live[name][0] for name in tensor.inputs], tally)
                    own = tensor.operation.forward(*(live[name][1] for name in tensor.inputs))
                live = {
                    name: pair for name, pair in live.items() if last_reader.get(name, tensor) is not tensor
                }
            else:
                codes = own = tensor.encode(exact)
                tally.saturated += _outside(exact, tensor.encoding)
            live[tensor.name] = codes, tensor.encode(exact)
            tally.add(exact, tensor.decode(codes), tensor.decode(own))
    clipped = {name for name, head in head_inputs(original).items() if head.action is Action.DETECT}
    return [_row(tensor, tallies[name], name in clipped) for name, tensor in quantized.tensors.items()]


def worst_case_bits(layer: IntegerConvolution) -> int:
    """The accumulator width with which no input at all can overflow these weights and biases."""
    arithmetic = layer.arithmetic
    assert arithmetic is not None
    shift = arithmetic.product_shift
    weights = layer.weights.reshape(layer.filters, -1)
    gain = np.maximum(weights, 0).sum(axis=1, dtype=np.int64).astype(object)
    loss = np.minimum(weights, 0).sum(axis=1, dtype=np.int64).astype(object)
    lowest, highest = arithmetic.data.lowest, arithmetic.data.highest
    # Rounding moves each product by less than one unit; flooring never moves it up.
    slack = weights.shape[1] if shift > 0 else 0
    slack_up = 0 if arithmetic.accumulator.rounding is Rounding.FLOOR else slack
    most = shift_right(gain * highest + loss * lowest, shift, Rounding.FLOOR) + slack_up
    least = shift_right(gain * lowest + loss * highest, shift, Rounding.FLOOR) - slack
    bias = widen(layer.bias, 128)
    return signed_bits(*bounds_of(bias + most), *bounds_of(bias + least))


def _energy(values: Array) -> float:
    return float(np.square(values, dtype=np.float64).sum())


def _outside(values: Array, encoding: Encoding | None) -> int:
    if encoding is None:
        return 0
    codes = encoding.nearest_codes(values)
    return int(np.count_nonzero((codes < encoding.format.lowest) | (codes > encoding.format.highest)))


def _exact_sum_bits(layer: IntegerConvolution, x: Codes, sums: Codes) -> int:
    """The width that the accumulator needed for ``x``, even if it overflowed into these ``sums``."""
    arithmetic, places = layer.arithmetic, layer.accumulation
    assert arithmetic is not None
    if worst_case_bits(layer) > arithmetic.accumulator.bits:
        running = tuple(step for step in places.running if not isinstance(step, Wrap | Clamp))
        sums = replace(layer, accumulation=replace(places, running=running)).accumulate(x)
    return signed_bits(*bounds_of(sums >> layer.held_bits))


def _rescale(operation: IntegerOperation, sums: Codes, tally: _Tally) -> Codes:
    """The steps, with a count of the values that the last wrap or clamp changes."""
    steps = operation.steps
    last = max(number for number, step in enumerate(steps) if isinstance(step, Wrap | Clamp))
    exact = run_steps(steps[:last], sums)
    fitted = run_steps(steps[last : last + 1], exact)
    tally.saturated += int(np.count_nonzero(fitted != exact))
    return run_steps(steps[last + 1 :], fitted).astype(operation.output_format.dtype)


def _run(layer: Layer, inputs: Sequence[Array], tally: _Tally) -> Array:
    """The layer's forward pass, taken apart far enough to count what overflows."""
    operation = layer.operation
    if integer := as_integer(operation.core):
        codes = operation.core_inputs(*inputs)
        sums = integer.accumulate(*codes)
        if convolution := as_integer_convolution(integer):
            tally.sum_bits = max(tally.sum_bits, _exact_sum_bits(convolution, codes[0], sums))
        shape = integer.output_shape(*(x.shape for x in codes))
        return operation.from_core(_rescale(integer, sums, tally).reshape(shape))
    if operation.action is Action.WRAP and layer.encoding:
        values = replace(cast(Wrapped, operation), after=()).forward(*inputs)
        tally.saturated += _outside(values, layer.encoding)
        return layer.encode(values)
    return operation.forward(*inputs)


def _row(tensor: Tensor, tally: _Tally, feeds_head: bool) -> LayerReport:
    convolution = as_integer_convolution(tensor.operation.core) if isinstance(tensor, Layer) else None
    encoding, arithmetic = tensor.encoding, convolution and convolution.arithmetic
    scale = representable = None
    if encoding is not None:
        scale = min(encoding.scales), max(encoding.scales)
        representable = (
            (encoding.format.lowest - encoding.zero_point) * scale[1],
            (encoding.format.highest - encoding.zero_point) * scale[1],
        )
    return LayerReport(
        layer=tensor.label if isinstance(tensor, Layer) else tensor.name,
        kind=tensor.kind if isinstance(tensor, Layer) else "input",
        format=str(encoding.format) if encoding else "float32",
        weight_format=str(arithmetic.weights) if arithmetic else None,
        zero_point=encoding.zero_point if encoding else None,
        scale=scale,
        representable=representable,
        range=(tally.low + 0.0, tally.high + 0.0) if tally.values else None,
        snr_db=tally.decibels(tally.noise),
        own_snr_db=tally.decibels(tally.own_noise),
        saturated=tally.saturated / tally.values if tally.values and encoding else None,
        clips_scores=feeds_head and encoding is not None and not encoding.format.is_ap_fixed,
        accumulator_bits=arithmetic.accumulator.bits if arithmetic else None,
        worst_case_bits=worst_case_bits(convolution) if convolution else None,
        observed_bits=tally.sum_bits or None,
    )
