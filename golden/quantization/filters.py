"""Casting one convolution's weights, bias and slope to codes."""

from collections.abc import Iterator
from dataclasses import replace
from fractions import Fraction

import numpy as np

from ..errors import Macc9Error
from ..formats import Arithmetic, Codes, Encoding, FixedFormat, Requantizer, round_real, widen
from ..formats.fitting import misfit
from ..integer import IntegerConvolution
from ..kernels.pieces import MACS_PER_VALUE, PIECE_VALUES
from ..kernels.threads import run_together, threads_for
from ..layers import Activation, Convolution, as_float_convolution
from ..layers.activation import activation_of
from ..layers.xnor import stored_convolution
from ..network import Array, Layer, Network
from ..network.parameters import parameters
from . import recipe
from .settings import MAX_SLOPE_DENOMINATOR, Settings

__all__ = ["ap_fixed_requantizer", "check_weights", "fused_parameters", "misfits", "quantize_convolution"]

# With multipliers that are powers of two, a slope that is no binary fraction is rounded to this grid.
BINARY_SLOPE_GRID = 2048
# Slopes that differ by channel are rounded with their multipliers, which must not be too small for that.
LEAST_MULTIPLIER_FOR_ODD_SLOPES = 64
CLIPPED_BELOW_BITS = 7
CLIPPING_CANDIDATES = np.linspace(1, 0.4, 13)


def fused_parameters(layer: Convolution) -> tuple[Array, Array]:
    """Weights and bias with the batch norm folded in, even where the float program keeps it apart."""
    fused = layer.for_inference()
    return fused.weights, fused.bias


def check_weights(network: Network) -> None:
    """Refuse a network that has no weights, or any that no code could stand for."""
    if not network.has_weights:
        raise Macc9Error(f"{network.source} has no weights. Load it with its weights file")
    for layer in network.layers:
        operation, place = layer.operation, f"{network.source}: layer {layer.label}"
        if convolution := stored_convolution(operation):
            with np.errstate(all="ignore"):
                weights, bias = fused_parameters(convolution)
            if not (finite := np.isfinite(weights).all(axis=(1, 2, 3)) & np.isfinite(bias)).all():
                raise Macc9Error(
                    f"{place}: the weights, bias or batch norm have NaN or infinity in filter "
                    f"{finite.argmin()}. Check that the weights file belongs to this model"
                )
            operation = convolution.activation
        for name, values in parameters(operation).items():
            if not np.isfinite(values).all():
                raise Macc9Error(
                    f"{place}: NaN or infinity in its {name}. Check that the weights file belongs to this "
                    "model"
                )


def quantize_convolution(
    layer: Convolution,
    source: Encoding,
    target: Encoding,
    arithmetic: Arithmetic,
    settings: Settings,
    input_mean: Array | None = None,
) -> IntegerConvolution:
    """``layer`` on codes, from an input in ``source`` to an output in ``target``.

    With ``input_mean``, one for each channel, the bias cancels the mean error of the rounded weights.
    """
    if arithmetic.is_ap_fixed:
        (real_weights, real_bias), bias_format = fused_parameters(layer), _bias_format(arithmetic, settings)
        weights = Encoding.of(arithmetic.weights).encode(real_weights)
        bias = arithmetic.accumulator.cast(Encoding.of(bias_format).encode(real_bias), bias_format)
        requantizer = ap_fixed_requantizer(
            layer.activation, layer.filters, replace(arithmetic, data=target.format), settings
        )
        sum_scales = np.full(layer.filters, 2.0**-arithmetic.accumulator.fraction_bits)
    else:
        weights, bias, requantizer = _integer_parameters(
            layer, source, target, arithmetic, settings, input_mean
        )
        sum_scales = np.ldexp(requantizer.positive * np.array(target.scales), -requantizer.shift)
    slopes = requantizer.negative / requantizer.positive
    slope = float(slopes[0]) if np.ptp(slopes) == 0 else slopes
    return recipe.convolution(
        weights=weights,
        bias=bias.astype(np.int64),
        arithmetic=arithmetic,
        requantizer=requantizer,
        input_zero_point=source.zero_point,
        window=layer.window,
        groups=layer.groups,
        flatten_axis=layer.flatten_axis,
        activation=layer.activation
        if layer.activation.slope is None
        else replace(layer.activation, slope=slope),
        sum_scales=sum_scales,
    )


def _bias_format(arithmetic: Arithmetic, settings: Settings) -> FixedFormat:
    return arithmetic.weights if settings.bias_format is None else settings.bias_type


def _exact_slope(activation: Activation, settings: Settings) -> Fraction | None:
    """The slope that the user gave, if a shift can divide by it."""
    if activation.name != "leaky" or settings.leaky_slope is None:
        return None
    slope = Fraction(settings.leaky_slope)
    return (
        slope if slope.denominator.bit_count() == 1 and slope.denominator <= MAX_SLOPE_DENOMINATOR else None
    )


def misfits(layer: Layer, arithmetic: Arithmetic, settings: Settings) -> Iterator[str]:
    """A sentence for each of a layer's weights, bias and slope that overflows its ``ap_fixed`` type."""
    activation, casts = activation_of(layer.operation), []
    if convolution := as_float_convolution(layer.operation):
        weights, bias = fused_parameters(convolution)
        bias_formats = _bias_format(arithmetic, settings), arithmetic.accumulator
        casts += [("weights", weights, arithmetic.weights), ("bias", bias, min(bias_formats, key=_range))]
    if activation.slope is not None and _exact_slope(activation, settings) is None:
        casts.append(("slope", np.asarray(activation.slope), arithmetic.weights))
    for name, values, format in casts:
        if sentence := misfit(f"layer {layer.label}, {name}", values, Encoding.of(format)):
            yield sentence


def _range(format: FixedFormat) -> float:
    return (format.highest - format.lowest) * 2.0**-format.fraction_bits


def ap_fixed_requantizer(
    activation: Activation, channels: int, arithmetic: Arithmetic, settings: Settings
) -> Requantizer:
    """From the accumulator to the data format, with the slope as given or cast like a weight."""
    if (exact := _exact_slope(activation, settings)) is not None:
        extra = max(exact.denominator.bit_length() - 1 - arithmetic.unit_shift, 0)
        one = 1 << arithmetic.unit_shift + extra
        above, below = (np.full(channels, int(gain * one), np.int64) for gain in (1, exact))
        return Requantizer(above, below, arithmetic.output_shift + extra, 0, arithmetic.data)
    unit, weights = arithmetic.unit_shift, arithmetic.weights
    positive = widen(np.full(channels, 1 << unit, object), arithmetic.multiplier_bits)
    negative = positive
    if activation.slope is not None:
        slopes = Encoding.of(weights).encode(np.broadcast_to(activation.slope, channels))
        negative = widen(slopes, arithmetic.multiplier_bits) << (unit - weights.fraction_bits)
    return Requantizer(positive, negative, arithmetic.output_shift, 0, arithmetic.data)


def _integer_parameters(
    layer: Convolution,
    source: Encoding,
    target: Encoding,
    arithmetic: Arithmetic,
    settings: Settings,
    input_mean: Array | None,
) -> tuple[Codes, Codes, Requantizer]:
    real_weights, real_bias = fused_parameters(layer)
    input_scales, output_scales = np.array(source.scales), np.broadcast_to(target.scales, layer.filters)
    # From here on the units are codes: output codes for each input code.
    weights = real_weights.astype(np.float64, order="C").reshape(*real_weights.shape[:2], -1)
    weights /= output_scales[:, None, None]
    weights *= _by_filter(input_scales, layer)[:, :, None]
    bias = real_bias / output_scales

    least_gain = np.abs(bias) / (arithmetic.accumulator.highest // 2)
    gains = np.maximum(_reach(weights, arithmetic.weights, settings) / arithmetic.weights.highest, least_gain)
    if not settings.weights_by_channel:
        gains[:] = gains.max()
    requantizer = _requantizer(gains, layer.activation, target, arithmetic, settings.powers_of_two)
    gains = np.ldexp(requantizer.positive.astype(np.float64), -requantizer.shift)

    codes, lost = _round_weights(weights, gains, arithmetic.weights, settings.bias_correction)
    bias /= gains
    if input_mean is not None:
        bias += (lost * _by_filter(input_mean / input_scales, layer)).sum(axis=1)
    reach = arithmetic.accumulator.highest
    totals = codes.sum(axis=(1, 2), dtype=np.float64)
    folded = np.clip(np.rint(bias), -reach, reach) - source.zero_point * totals
    return (
        codes.reshape(real_weights.shape),
        arithmetic.accumulator.fit(folded.astype(np.int64)),
        requantizer,
    )


def _round_weights(weights: Array, gains: Array, format: FixedFormat, balances: bool) -> tuple[Codes, Array]:
    """The codes of (filters, channels, taps) over their ``gains``, and what each kernel's sum has lost."""
    codes, lost = np.empty(weights.shape, format.dtype), np.empty(weights.shape[:2])
    step = max(1, PIECE_VALUES // weights[0].size)
    pieces = iter([slice(first, first + step) for first in range(0, len(weights), step)])

    def work() -> None:
        for piece in pieces:
            exact = weights[piece] / gains[piece, None, None]
            whole = np.clip(round_real(exact, format.rounding), -format.highest, format.highest)
            if balances:
                _balance_kernels(whole, exact, format.highest)
            codes[piece], lost[piece] = whole, exact.sum(axis=2) - whole.sum(axis=2)

    run_together(work, threads_for(MACS_PER_VALUE * weights.size))
    return codes, lost


def _balance_kernels(codes: Array, exact: Array, limit: int) -> None:
    """Round a few weights the other way, until each kernel's errors cancel to within half a code.

    Neighbouring pixels are alike, so a kernel's sum matters more than any one of its weights.
    """
    taps = codes.shape[2]
    flat, errors = codes.reshape(-1, taps), (codes - exact).reshape(-1, taps)
    excess = np.rint(errors.sum(axis=1))
    for _ in range(taps // 2):
        (kernels,) = np.nonzero(excess)
        sign = np.sign(excess[kernels])
        movable = np.abs(flat[kernels] - sign[:, None]) <= limit
        furthest = np.where(movable, errors[kernels] * sign[:, None], -np.inf).argmax(axis=1)
        move = sign * movable.any(axis=1)
        flat[kernels, furthest] -= move
        errors[kernels, furthest] -= move
        excess[kernels] -= sign


def _by_filter(values: Array, layer: Convolution) -> Array:
    """Values of the input's channels, arranged as (filters, channels / groups)."""
    channels = layer.weights.shape[1] * layer.groups
    if len(values) == 1 or layer.flatten_axis not in (None, 1):
        return np.full((1, 1), values.mean())
    by_group = values.repeat(channels // len(values)).reshape(layer.groups, -1)
    return by_group if layer.groups == 1 else by_group.repeat(layer.filters // layer.groups, axis=0)


def _reach(weights: Array, format: FixedFormat, settings: Settings) -> Array:
    """The magnitude that each filter's highest code should stand for."""
    rows = weights.reshape(len(weights) if settings.weights_by_channel else 1, -1)
    largest = np.maximum(rows.max(axis=1), -rows.min(axis=1))
    if format.bits >= CLIPPED_BELOW_BITS:
        return largest
    codes = rows * (format.highest / np.where(largest > 0, largest, 1))[:, None]
    errors = [
        np.square(np.clip(np.rint(codes / share), -format.highest, format.highest) * share - codes).sum(
            axis=1
        )
        for share in CLIPPING_CANDIDATES
    ]
    return largest * CLIPPING_CANDIDATES[np.argmin(errors, axis=0)]


def _slope_and_grid(activation: Activation, powers_of_two: bool) -> tuple[Array, int]:
    """The slopes, and the number whose multiples they turn into whole numbers."""
    slopes = np.asarray(activation.negative_slope, np.float64).ravel()
    exact = Fraction(slopes[0]).limit_denominator(MAX_SLOPE_DENOMINATOR)
    grid = exact.denominator
    is_fraction = np.allclose(slopes, float(exact), rtol=1e-7, atol=0)
    if powers_of_two and not (is_fraction and grid.bit_count() == 1):
        return np.rint(slopes * BINARY_SLOPE_GRID) / BINARY_SLOPE_GRID, BINARY_SLOPE_GRID
    is_coarse = grid <= 1024 or grid.bit_count() == 1
    return slopes, grid if is_fraction and is_coarse else LEAST_MULTIPLIER_FOR_ODD_SLOPES


def _requantizer(
    gains: Array, activation: Activation, target: Encoding, arithmetic: Arithmetic, powers_of_two: bool
) -> Requantizer:
    """Multipliers just above ``gains``, under one shift. The weights are then scaled to fit them."""
    slopes, grid = _slope_and_grid(activation, powers_of_two)
    limit = (1 << (arithmetic.multiplier_bits - 1)) - 1
    most = max(int(limit / max(1, np.abs(slopes).max())) // grid, 1)
    if powers_of_two:
        most = 1 << (most.bit_length() - 1)
    room = most * grid / max(gains.max(), 2.0**-100)
    shift = int(np.clip(np.frexp(room)[1] - 1, 0, arithmetic.max_shift))
    counts = np.clip(np.ceil(np.ldexp(gains, shift) / grid), 1, most)
    if powers_of_two:
        counts = np.ldexp(1.0, np.frexp(counts - 1)[1])
        spare = min(int(counts.min()).bit_length() - 1, shift)
        counts, shift = counts / 2**spare, shift - spare
    positive = counts.astype(np.int64) * grid
    negative = np.clip(np.rint(positive * slopes), -limit, limit).astype(np.int64)
    return Requantizer(positive, negative, shift, target.zero_point, target.format)
