"""Activation functions, each with the roundings of the C code that defines it.

A function that widens its argument computes in float64 and is rounded once, by the caller.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np

from ..kernels.pieces import in_pieces
from ..network import Action, Array, Operation
from ..network.operation import Constants, Gradients

LEAKY_SLOPE = 0.1
# What an integer layer calls its activation if only its table states the function.
TABLE = "table"


def wide(x: Array) -> Array:
    return x.astype(np.float64)


def per_channel(values: Array, like: Array) -> Array:
    """``values``, shaped to broadcast along the channel axis of ``like``."""
    return values.reshape(-1, *[1] * (like.ndim - 2))


def _single(function: Callable[[Array], Array], x: Array) -> Array:
    # NumPy's own float32 exp and log vary with the CPU; these are correctly rounded everywhere.
    return function(wide(x)).astype(np.float32)


def logistic(x: Array) -> Array:
    # In place, since fresh memory costs more than the arithmetic.
    values = np.asarray(np.negative(x, dtype=np.float64))
    np.exp(values, out=values)
    values += 1
    return np.reciprocal(values, out=values).astype(np.float32)


def _logistic_single(x: Array) -> Array:
    return 1 / (1 + _single(np.exp, -x))


def _tanh(x: Array) -> Array:
    growth = np.exp(wide(2 * x))
    # The C formula gives inf/inf above 354.
    return np.where(np.isinf(growth), 1, (growth - 1) / (growth + 1))


def _tanh_single(x: Array) -> Array:
    return 2 / (1 + _single(np.exp, -2 * x)) - 1


def _mish(x: Array) -> Array:
    growth = _single(np.exp, x)
    softplus = np.where(x > 20, x, np.where(x < -20, growth, _single(np.log, growth + 1)))
    return x * _tanh_single(softplus)


def _lhtan(x: Array) -> Array:
    return np.where(x < 0, 0.001 * wide(x), np.where(x > 1, 0.001 * wide(x - 1) + 1, x))


def _plse(x: Array) -> Array:
    return np.where(x < -4, 0.01 * wide(x + 4), np.where(x > 4, 0.01 * wide(x - 4) + 1, wide(x) / 8 + 0.5))


FUNCTIONS: dict[str, Callable[[Array], Array]] = {
    "linear": lambda x: x,
    "logistic": logistic,
    "tanh": _tanh,
    "swish": lambda x: x * _logistic_single(x),
    "mish": _mish,
    "relu6": lambda x: np.where(x < 0, np.float32(0), np.where(x > 6, np.float32(6), x)),
    "ramp": lambda x: x * (x > 0) + 0.1 * wide(x),
    "hardtan": lambda x: np.clip(x, -1, 1),
    "lhtan": _lhtan,
    "plse": _plse,
    "loggy": lambda x: 2 / (1 + np.exp(-wide(x))) - 1,
    "elu": lambda x: np.where(x < 0, np.exp(wide(x)) - 1, x),
    "selu": lambda x: np.where(x < 0, 1.0507 * 1.6732 * (np.exp(wide(x)) - 1), 1.0507 * wide(x)),
}


def _mish_derivative(x: Array, y: Array) -> Array:
    gate = np.tanh(np.logaddexp(0, x))
    return gate + x * (1 - gate * gate) * logistic(x)


# Each takes the function's input and its output.
DERIVATIVES: dict[str, Callable[[Array, Array], Array]] = {
    "linear": lambda x, y: np.ones(()),
    "logistic": lambda x, y: y * (1 - y),
    "tanh": lambda x, y: 1 - y * y,
    "swish": lambda x, y: y + logistic(x) * (1 - y),
    "mish": _mish_derivative,
    "relu6": lambda x, y: (x > 0) & (x < 6),
    "ramp": lambda x, y: (x > 0) + 0.1,
    "hardtan": lambda x, y: np.abs(x) < 1,
    "lhtan": lambda x, y: np.where((x > 0) & (x < 1), 1, 0.001),
    "plse": lambda x, y: np.where(np.abs(x) > 4, 0.01, 0.125),
    "loggy": lambda x, y: (1 - y * y) / 2,
    "elu": lambda x, y: np.where(x < 0, y + 1, 1),
    "selu": lambda x, y: np.where(x < 0, y + 1.0507 * 1.6732, 1.0507),
}
SINGLE_PRECISION: dict[str, Callable[[Array], Array]] = {"logistic": _logistic_single, "tanh": _tanh_single}
RECTIFIERS = {"leaky": LEAKY_SLOPE, "relu": 0.0, "relie": 0.01}


@dataclass(frozen=True, eq=False)
class Activation(Operation):
    """An activation, inside another layer or as a layer of its own.

    One with a ``slope`` is a rectifier: ``float32(float64(slope) * x) if x < 0 else x``. The slope
    is a number or one for each channel. That of Darknet's relu is 0, so its negatives become -0;
    Caffe's is -0, so they become +0.
    ``single_precision`` picks the float32 formulas for logistic and tanh.
    """

    action = Action.ACTIVATE

    name: str = "linear"
    slope: float | Array | None = None
    single_precision: bool = False

    @classmethod
    def named(cls, name: str, *, single_precision: bool = False) -> "Activation":
        return cls(name, RECTIFIERS.get(name), single_precision)

    @property
    def kind(self) -> str:
        return "activation"

    @property
    def negative_slope(self) -> float | Array | None:
        """The gain below zero if the function is two straight lines (1 for linear), else None."""
        return 1.0 if self.name == "linear" else self.slope

    def reference(self, *inputs: Array) -> Array:
        (x,) = inputs
        if self.slope is not None:
            slope = per_channel(np.asarray(self.slope, np.float64), x)
            return np.where(x < 0, (slope * x).astype(np.float32), x)
        function = FUNCTIONS[self.name]
        if self.single_precision:
            function = SINGLE_PRECISION.get(self.name, function)
        return function(x).astype(np.float32, copy=False)

    def forward(self, *inputs: Array) -> Array:
        return self.reference(*inputs) if self.name == "linear" else in_pieces(self.reference, *inputs)

    def backward(self, gradient: Array, output: Array, *inputs: Array) -> Gradients:
        (x,) = inputs
        if self.slope is None and self.name not in DERIVATIVES:
            return super().backward(gradient, output, x)
        if self.slope is None:
            return Gradients((gradient * DERIVATIVES[self.name](x, output).astype(np.float32, copy=False),))
        above = x > 0
        result = gradient * (above + ~above * per_channel(np.asarray(self.slope, np.float32), x))
        if not isinstance(self.slope, np.ndarray):
            return Gradients((result,))
        by_channel = (gradient * np.minimum(x, 0)).swapaxes(0, 1).reshape(self.slope.size, -1)
        return Gradients((result,), {"slope": by_channel.sum(1).reshape(self.slope.shape)})

    def constants(self) -> Constants:
        """Slopes that differ by channel are a table."""
        slope = self.negative_slope
        return {"activation": self.name} | ({"slope": float(slope)} if isinstance(slope, float | int) else {})

    def describe(self) -> str:
        return self.name


def activation_of(operation: Operation) -> Activation:
    """The activation that an operation is, or that ends a convolution or a sum; else the linear one."""
    if operation.action is Action.ACTIVATE and not operation.is_integer:
        return cast(Activation, operation)
    ends_in_one = operation.is_integer or operation.action in (Action.CONVOLVE, Action.ADD)
    return getattr(operation, "activation", Activation()) if ends_in_one else Activation()


def with_activation(operation: Operation, activation: Activation) -> Operation:
    """A float operation with another :func:`activation_of`."""
    return (
        activation
        if operation.action is Action.ACTIVATE
        else replace(cast(Any, operation), activation=activation)
    )
