"""Operations of the older classes as lists of steps."""

from dataclasses import fields, replace
from typing import Any

from ..layers import in_float
from ..network import Layer, Network, Operation
from . import recipe
from .convolution import FixedConvolution
from .operations import FixedAverage, FixedSum, FloatActivated, FloatOperation
from .yolo2_light import LightConvolution, light_convolution


def upgrade(network: Network) -> Network:
    return replace(
        network, layers=tuple(replace(layer, operation=_layer(network, layer)) for layer in network.layers)
    )


def _layer(network: Network, layer: Layer) -> Operation:
    old: Any = layer.operation
    if isinstance(old, FixedSum):
        return recipe.rectified_sum(len(layer.inputs), old.requantizer, old.activation, old.name)
    if isinstance(old, FixedAverage):
        source: Any = network.tensors[layer.inputs[0]].encoding
        return recipe.global_average(source.format, old.input_zero_point, old.requantizer)
    return upgrade_operation(old)


def upgrade_operation(old: Any) -> Any:
    if isinstance(old, FixedConvolution):
        return recipe.convolution(**{field.name: getattr(old, field.name) for field in fields(old)})
    if isinstance(old, FloatOperation):
        return in_float(old.operation, old.input_encodings, old.output_encoding)
    if isinstance(old, FloatActivated):
        inner: Any = old.activation.operation
        return recipe.activated(
            upgrade_operation(old.core), old.linear_encoding, inner, old.activation.output_encoding
        )
    if isinstance(old, LightConvolution):
        core = old.integers
        return light_convolution(
            core.weights,
            core.window,
            core.groups,
            old.bias,
            old.input_multiplier,
            old.weight_multiplier,
            old.activation,
        )
    return old
