"""Quantisation in two steps: calibrate a plan, then apply it to the weights."""

import math
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from fractions import Fraction

import numpy as np

from ..errors import Macc9Error, errors_at, format_count, warn
from ..formats import Encoding, Requantizer
from ..integer import as_integer_convolution
from ..layers import Activation, as_float_convolution, in_float
from ..layers.activation import activation_of, with_activation
from ..network import Action, Array, Inputs, Layer, Network, Operation
from . import recipe
from .calibration import choose_encodings, stated_encodings
from .description import describe
from .filters import ap_fixed_requantizer, check_weights, misfits, quantize_convolution
from .observing import Progress, no_progress, observe
from .settings import LayerFormats, Settings, layer_formats
from .structure import Role, Structure

__all__ = ["Plan", "calibrate", "outline", "quantize"]

BEFORE_ACTIVATION = " (before its activation)"
MAX_WARNINGS = 10
MULTIPLIER_MAGNITUDE_BITS = 15


@dataclass(frozen=True, eq=False)
class Plan:
    """All that calibration found. It holds no weights, so fine-tuning can apply it again and again."""

    settings: Settings
    formats: Mapping[str, LayerFormats]
    roles: Mapping[str, Role]
    encodings: Mapping[str, Encoding]
    means: Mapping[str, Array]
    shapes_only: bool = False

    def apply(self, network: Network) -> Network:
        """``network``, or one of the same structure with other weights, on integer codes."""
        if not self.shapes_only:
            check_weights(network)
        prepared = _prepared(network, self.settings, self.formats)
        layers = []
        for layer in network.layers:
            with errors_at(f"{network.source}: layer {layer.label}"):
                operation = self._operation(prepared, layer.name)
            layers.append(
                replace(layer, operation=operation, encoding=self.encodings.get(layer.name), parts=())
            )
        return replace(
            network,
            inputs=tuple(
                replace(tensor, encoding=self.encodings.get(tensor.name)) for tensor in network.inputs
            ),
            layers=tuple(layers),
            numerics=describe(self.settings, layers, network.numerics),
            arithmetic="",
        )

    def _operation(self, prepared: Network, name: str) -> Operation:
        layer = prepared.tensors[name]
        assert isinstance(layer, Layer)
        operation, role = layer.operation, self.roles[name]
        if role is Role.MOVE:
            return operation
        if role is Role.FLOAT:
            sources, result = tuple(map(self.encodings.get, layer.inputs)), self.encodings.get(name)
            if layer.inputs != (name + BEFORE_ACTIVATION,):
                return in_float(operation, sources, result)
            core = as_integer_convolution(self._operation(prepared, layer.inputs[0]))
            assert core is not None
            return recipe.activated(core, self.encodings[layer.inputs[0]], activation_of(operation), result)
        source, target = self.encodings[layer.inputs[0]], self.encodings[name]
        if convolution := as_float_convolution(operation):
            arithmetic = self.formats[name].arithmetic(source.format)
            mean = self.means.get(layer.inputs[0])
            if not self.shapes_only:
                return quantize_convolution(convolution, source, target, arithmetic, self.settings, mean)
            # One weight a filter stands for all, which would take seconds and gigabytes.
            blank = replace(
                convolution, weights=np.zeros((convolution.filters, 1, 1, 1), np.float32), norm=None
            )
            fixed = quantize_convolution(blank, source, target, arithmetic, self.settings)
            return replace(fixed, weights=np.broadcast_to(fixed.weights, convolution.weights.shape))
        if role is Role.AVERAGE:
            pixels = math.prod(prepared.input_shapes(layer)[0][2:])
            gains = np.array(source.scales) / target.scales / pixels
            return recipe.global_average(
                source.format, source.zero_point, _nearest_requantizer(gains, gains, target)
            )
        activation = activation_of(operation)
        requantizer = self._rectifier(name, activation, target)
        return recipe.rectified_sum(len(layer.inputs), requantizer, activation, operation.kind)

    def _rectifier(self, name: str, activation: Activation, encoding: Encoding) -> Requantizer:
        slopes = np.asarray(activation.negative_slope, np.float64).ravel()
        if encoding.format.is_ap_fixed and activation.slope is not None:
            arithmetic = replace(self.formats[name].arithmetic(encoding.format), accumulator=encoding.format)
            return ap_fixed_requantizer(activation, len(slopes), arithmetic, self.settings)
        return _nearest_requantizer(np.ones_like(slopes), slopes, encoding)


def calibrate(
    network: Network, settings: Settings, samples: Collection[Inputs] = (), progress: Progress = no_progress
) -> Plan:
    """Choose every tensor's encoding. ``samples`` are real inputs; ``ap_fixed`` needs none."""
    structure = _structure(network, settings)
    check_weights(network)
    if not settings.needs_calibration:
        return Plan(settings, structure.formats, structure.roles, stated_encodings(structure), {})
    seen = observe(structure.network, structure.coded, progress(samples, "Calibrating"))
    encodings = choose_encodings(structure, seen, samples, settings, progress)
    means = {name: record.mean for name, record in seen.items() if settings.bias_correction}
    return Plan(settings, structure.formats, structure.roles, encodings, means)


def quantize(
    network: Network, settings: Settings, samples: Collection[Inputs] = (), progress: Progress = no_progress
) -> Network:
    """``network`` in fixed point. ``samples`` are real inputs to calibrate on; ``ap_fixed`` needs none."""
    quantized = calibrate(network, settings, samples, progress).apply(network)
    found = [] if settings.needs_calibration else list(_misfits(network, settings))
    for _, sentence in found[:MAX_WARNINGS]:
        warn(f"{network.source}: {sentence}")
    if found[MAX_WARNINGS:]:
        more = format_count(len(found) - MAX_WARNINGS, "more table")
        warn(f"{network.source}: there are values that do not fit in {more}")
    return replace(quantized, numerics=replace(quantized.numerics, misfits=tuple(found)))


def _misfits(network: Network, settings: Settings) -> Iterator[tuple[str, str]]:
    formats = layer_formats(network, settings)
    for layer in network.layers:
        if not formats[layer.name].in_float:
            sentences = misfits(layer, formats[layer.name].arithmetic(), settings)
            yield from ((layer.name, sentence) for sentence in sentences)


def outline(network: Network, settings: Settings) -> Network:
    """The layers and formats that :func:`quantize` would give, with no calibration. It cannot run."""
    structure = _structure(network, settings)
    plan = Plan(
        settings, structure.formats, structure.roles, stated_encodings(structure), {}, shapes_only=True
    )
    return replace(plan.apply(network), has_weights=False)


def _structure(network: Network, settings: Settings) -> Structure:
    if any(tensor.encoding for tensor in network.tensors.values()):
        raise Macc9Error(
            f"{network.source} is already quantised, to {network.arithmetic}. Give the float model instead"
        )
    formats = layer_formats(network, settings)
    prepared = _prepared(network, settings, formats)
    return Structure(
        prepared, {name: formats[name.removesuffix(BEFORE_ACTIVATION)] for name in prepared.tensors}
    )


def _prepared(network: Network, settings: Settings, formats: Mapping[str, LayerFormats]) -> Network:
    """With the chosen leaky slope, and with activations that have no integer form as layers of their own."""
    layers = []
    for layer in network.layers:
        operation = _with_slope(layer.operation, settings.leaky_slope)
        activation = activation_of(operation)
        is_nonlinear = operation.action is Action.CONVOLVE and activation.negative_slope is None
        if is_nonlinear and not formats[layer.name].in_float:
            linear = with_activation(operation, Activation())
            layers.append(replace(layer, name=layer.name + BEFORE_ACTIVATION, operation=linear))
            layers.append(replace(layer, operation=activation, inputs=(layers[-1].name,)))
        else:
            layers.append(replace(layer, operation=operation))
    return replace(network, layers=tuple(layers))


def _with_slope(operation: Operation, slope: Fraction | None) -> Operation:
    activation = activation_of(operation)
    if slope is None or activation.name != "leaky":
        return operation
    return with_activation(operation, replace(activation, slope=float(slope)))


def _nearest_requantizer(positive: Array, negative: Array, target: Encoding) -> Requantizer:
    """The 16-bit multipliers nearest to two real gains, under the smallest shift that gives them."""
    limit = (1 << MULTIPLIER_MAGNITUDE_BITS) - 1
    gains = np.array([positive, negative])
    shift = int(np.clip(MULTIPLIER_MAGNITUDE_BITS - np.frexp(np.abs(gains).max())[1], 0, 40))
    multipliers = np.clip(np.rint(np.ldexp(gains, shift)), -limit, limit).astype(np.int64)
    while shift and not (multipliers & 1).any():
        multipliers, shift = multipliers >> 1, shift - 1
    return Requantizer(multipliers[0], multipliers[1], shift, target.zero_point, target.format)
