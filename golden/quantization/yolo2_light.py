"""The INT8 mode of yolo2_light (``-quantized``), with its truncations and its special cases."""

from dataclasses import dataclass, replace
from typing import cast

import numpy as np

from ..errors import Macc9Error, errors_at
from ..formats import Codes, FixedFormat, Overflow, Rounding, wrap
from ..formats.accumulation import Accumulation
from ..formats.steps import Shift, fit_steps
from ..geometry import Window
from ..integer import IntegerConvolution
from ..kernels.pieces import in_pieces
from ..layers import Activation, Convolution, Wrapped, Xnor
from ..layers.activation import per_channel
from ..layers.heads import as_head
from ..layers.xnor import stored_convolution
from ..network import Action, Array, Network, Numerics, Operation
from ..network.operation import Constants
from .filters import check_weights, fused_parameters

__all__ = ["LIGHT_INT8", "light_int8"]

LIGHT_INT8 = "yolo2_light-int8"
DEFAULT_INPUT_MULTIPLIER = 40.0
SUM_SHIFT = 5
NMS_LIMIT = 0.2

_INT8 = FixedFormat(8, None, Rounding.TO_ZERO, Overflow.SYMMETRIC)
_INT16 = replace(_INT8, bits=16)
_INT32 = FixedFormat(32, None, Rounding.FLOOR, Overflow.WRAP)


@dataclass(frozen=True, eq=False)
class LightInput(Operation):
    """Float32 to the program's int8."""

    action = Action.CAST

    multiplier: float

    @property
    def kind(self) -> str:
        return "encode"

    def reference(self, *inputs: Array) -> Array:
        scaled = inputs[0] * np.float32(self.multiplier)
        # x86 turns what int32 cannot hold into 0x80000000, whose low half is zero.
        whole = np.where(np.abs(scaled) < 2.0**31, scaled, 0).astype(np.int64)
        return _INT8.fit(wrap(whole, 16))

    def forward(self, *inputs: Array) -> Array:
        return in_pieces(self.reference, *inputs)


@dataclass(frozen=True, eq=False)
class LightOutput(Operation):
    """From the shifted sums to float32. The program skips any activation but leaky."""

    action = Action.ACTIVATE

    bias: Array
    input_multiplier: float
    weight_multiplier: float
    activation: Activation

    @property
    def kind(self) -> str:
        return "activation"

    def reference(self, *inputs: Array) -> Array:
        (sums,) = inputs
        gain = np.float32(1 << SUM_SHIFT) / (
            np.float32(self.input_multiplier) * np.float32(self.weight_multiplier)
        )
        values = sums.astype(np.float32) * gain + per_channel(self.bias, sums)
        return np.where(values > 0, values, values / 10) if self.activation.name == "leaky" else values

    def constants(self) -> Constants:
        multipliers = {"input_multiplier": self.input_multiplier, "weight_multiplier": self.weight_multiplier}
        return multipliers | self.activation.constants()

    def describe(self) -> str:
        return self.activation.name


def light_convolution(
    weights: Codes,
    window: Window,
    groups: int,
    bias: Array,
    input_multiplier: float,
    weight_multiplier: float,
    activation: Activation,
) -> Wrapped:
    """Float32 in and out, around ``clamp(trunc(sum / 32), ±32767)``."""
    integers = IntegerConvolution(
        weights=weights,
        weight_format=_INT8,
        input_format=_INT8,
        output_format=_INT16,
        accumulation=Accumulation(running=fit_steps(_INT32)),
        steps=(Shift(SUM_SHIFT, _INT16.rounding), *fit_steps(_INT16)),
        window=window,
        groups=groups,
    )
    after = LightOutput(bias, input_multiplier, weight_multiplier, activation)
    return Wrapped(integers, (LightInput(input_multiplier),), (after,), "int8")


def weight_multiplier(weights: Array) -> float:
    """From the first run of 8 octaves, among 32, that holds the most positive weights."""
    octaves = np.frexp(weights[weights > 0])[1] + 15
    counts = np.bincount(octaves[(octaves >= 0) & (octaves < 32)], minlength=32)
    runs = [counts[start : start + 8].sum() for start in range(32)]
    return 2.0 ** (16 - int(np.argmax(runs))) / 4


def light_int8(network: Network) -> Network:
    """Every convolution but layer 0 and the linear ones in INT8; those in float, in ``gemm`` order."""
    check_weights(network)
    multipliers = iter(network.input_calibration)
    layers = []
    for layer in network.layers:
        operation = layer.operation
        if operation.kind == "convolutional":
            with errors_at(f"{network.source}: layer {layer.label}"):
                operation = _convolution(operation, layer.index, next(multipliers, DEFAULT_INPUT_MULTIPLIER))
        if (head := as_head(operation)) and head.suppression:
            operation = replace(head, suppression=replace(head.suppression, limit=NMS_LIMIT))
        layers.append(replace(layer, operation=operation))
    numerics = Numerics(
        format=LIGHT_INT8, notes=("with float32 between layers",), dialect=network.numerics.dialect
    )
    return replace(network, layers=tuple(layers), numerics=numerics, arithmetic="")


def _convolution(operation: Operation, index: int, input_multiplier: float) -> Operation:
    """The program's INT8 code never looks at ``xnor``, so only a layer that stays in float is binary."""
    plain = stored_convolution(operation)
    if plain is None:
        return operation
    if index == 0 or plain.activation.name == "linear":
        in_order = replace(plain, order="gemm", fuse_norm=True)
        return in_order if plain is operation else replace(cast(Xnor, operation), convolution=in_order)
    if not 0 < input_multiplier < np.inf:
        raise Macc9Error(f"expected an input_calibration above 0, found {input_multiplier:g}")
    return _in_int8(plain, input_multiplier)


def _in_int8(layer: Convolution, input_multiplier: float) -> Wrapped:
    weights, bias = fused_parameters(layer)
    multiplier = weight_multiplier(weights)
    codes = np.clip(weights * np.float32(multiplier), -127, 127).astype(np.int8)
    return light_convolution(
        codes, layer.window, layer.groups, bias, input_multiplier, multiplier, layer.activation
    )
