"""What quantisation did to each layer: ranges, noise, saturation and accumulator widths."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from ..formats import Codes, Encoding, Requantizer, Rounding, shift_right, widen
from ..layers.heads import AnchorHead
from ..network import Array, Inputs, Layer, Network, Operation, Tensor
from .convolution import FixedConvolution
from .observing import every_tensor
from .operations import FixedAverage, FixedSum, FloatActivated, FloatOperation
from .ranges import head_inputs
from .yolo2_light import LightConvolution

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
                    codes = _run(tensor.operation, [live[name][0] for name in tensor.inputs], tally)
                    own = tensor.operation.forward(*(live[name][1] for name in tensor.inputs))
                live = {
                    name: pair for name, pair in live.items() if last_reader.get(name, tensor) is not tensor
                }
            else:
                codes = own = tensor.encode(exact)
                tally.saturated += _outside(exact, tensor.encoding)
            live[tensor.name] = codes, tensor.encode(exact)
            tally.add(exact, tensor.decode(codes), tensor.decode(own))
    clipped = {name for name, head in head_inputs(original).items() if isinstance(head, AnchorHead)}
    return [_row(tensor, tallies[name], name in clipped) for name, tensor in quantized.tensors.items()]


def worst_case_bits(layer: FixedConvolution) -> int:
    """The accumulator width with which no input at all can overflow these weights and biases."""
    arithmetic, shift = layer.arithmetic, layer.arithmetic.product_shift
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
    return max(_signed_bits(bias + most), _signed_bits(bias + least))


def _signed_bits(values: Codes) -> int:
    return max(int(values.max()), ~int(values.min()), 0).bit_length() + 1


def _energy(values: Array) -> float:
    return float(np.square(values, dtype=np.float64).sum())


def _outside(values: Array, encoding: Encoding | None) -> int:
    if encoding is None:
        return 0
    codes = encoding.nearest_codes(values)
    return int(np.count_nonzero((codes < encoding.format.lowest) | (codes > encoding.format.highest)))


def _finish(step: Requantizer, sums: Codes, tally: _Tally) -> Codes:
    exact = step.rescale(sums)
    tally.saturated += int(np.count_nonzero((exact < step.format.lowest) | (exact > step.format.highest)))
    return step.format.fit(exact)


def _run(operation: Operation, inputs: Sequence[Array], tally: _Tally) -> Array:
    """``operation.forward``, taken apart far enough to count what overflows."""
    match operation:
        case FixedConvolution():
            sums = unbounded = operation.accumulate(*inputs)
            if (needed := worst_case_bits(operation)) > operation.arithmetic.accumulator.bits:
                unbounded = operation.with_accumulator_bits(needed).accumulate(*inputs)
            tally.sum_bits = max(tally.sum_bits, _signed_bits(unbounded))
            return _finish(operation.requantizer, sums, tally).reshape(
                operation.output_shape(inputs[0].shape)
            )
        case FixedSum() | FixedAverage():
            return _finish(operation.requantizer, operation.accumulate(*inputs), tally)
        case FloatActivated():
            return operation.finish(_run(operation.core, inputs, tally))
        case LightConvolution():
            codes = operation.prepare(*inputs)
            tally.sum_bits = max(tally.sum_bits, _signed_bits(operation.integers.accumulate(codes)))
        case FloatOperation():
            values = operation.operation.forward(*operation.decode(*inputs))
            tally.saturated += _outside(values, operation.output_encoding)
            return operation.encode(values)
    return operation.forward(*inputs)


def _integer_convolution(tensor: Tensor) -> FixedConvolution | None:
    match tensor.operation if isinstance(tensor, Layer) else None:
        case FixedConvolution() as found:
            return found
        case FloatActivated(core=found) | LightConvolution(integers=found):
            return found
    return None


def _row(tensor: Tensor, tally: _Tally, feeds_head: bool) -> LayerReport:
    encoding, convolution = tensor.encoding, _integer_convolution(tensor)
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
        weight_format=str(convolution.arithmetic.weights) if convolution else None,
        zero_point=encoding.zero_point if encoding else None,
        scale=scale,
        representable=representable,
        range=(tally.low + 0.0, tally.high + 0.0) if tally.values else None,
        snr_db=tally.decibels(tally.noise),
        own_snr_db=tally.decibels(tally.own_noise),
        saturated=tally.saturated / tally.values if tally.values and encoding else None,
        clips_scores=feeds_head and encoding is not None and not encoding.format.is_ap_fixed,
        accumulator_bits=convolution.arithmetic.accumulator.bits if convolution else None,
        worst_case_bits=worst_case_bits(convolution) if convolution else None,
        observed_bits=tally.sum_bits or None,
    )
