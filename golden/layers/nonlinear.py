"""The functions of one value that ONNX and TFLite have, and Darknet and Caffe lack."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ..errors import Macc9Error, shorten
from ..kernels.sigmoid import silu
from ..network import Array
from .activation import Activation, wide

SIGMOID_ODD = (
    4.37031012579801e-11,
    1.15627324459942e-07,
    6.08574864600143e-05,
    8.51377133304701e-03,
    2.48287947061529e-01,
)
SIGMOID_EVEN = (
    6.10247389755681e-13,
    5.76102136993427e-09,
    6.29106785017040e-06,
    1.70198817374094e-03,
    1.16817656904453e-01,
    9.93151921023180e-01,
)


def _erf(x: Array) -> Array:
    return np.fromiter(map(math.erf, x.ravel().tolist()), np.float64, x.size).reshape(x.shape)


def _hard_sigmoid(x: Array, gain: float = 1 / 6, offset: float = 0.5) -> Array:
    return np.clip(x * gain + offset, 0, 1)


def _gelu_tanh(x: Array) -> Array:
    return x / 2 * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3)))


def _polynomial(x: Array, coefficients: tuple[float, ...]) -> Array:
    """Horner's rule, where a product and its sum are rounded to float32 together."""
    total, *others = np.array(coefficients, np.float32)
    for coefficient in others:
        total = (wide(x) * total + coefficient).astype(np.float32)
    return total


def _rational_sigmoid(x: Array) -> Array:
    """ONNX Runtime's on x86. It is off by up to 2e-7, which can change a code of the quantiser after it."""
    x = np.clip(x, -18, 18)
    odd, even = (_polynomial(x * x, coefficients) for coefficients in (SIGMOID_ODD, SIGMOID_EVEN))
    return np.clip(odd * x / even + 0.5, 0, 1)


def _widened(function: Callable[..., Array]) -> Callable[..., Array]:
    """NumPy's float32 functions vary with the CPU. Rounded from float64, they do not."""
    return lambda x, *settings: function(wide(x), *settings)


FORMULAS: dict[str, Callable[..., Array]] = {
    "abs": np.abs,
    "ceil": np.ceil,
    "clip": lambda x, low, high: np.minimum(np.maximum(x, low), high),
    "cos": _widened(np.cos),
    "scaled_elu": _widened(lambda x, alpha, gain: gain * np.where(x < 0, alpha * np.expm1(x), x)),
    "erf": _erf,
    "exp": _widened(np.exp),
    "floor": np.floor,
    "gelu": _widened(lambda x: x / 2 * (1 + _erf(x / math.sqrt(2)))),
    "gelu_tanh": _widened(_gelu_tanh),
    "hard_sigmoid": _hard_sigmoid,
    "hard_swish": lambda x: x * _hard_sigmoid(x),
    "log": _widened(np.log),
    "mish": _widened(lambda x: x * np.tanh(np.logaddexp(0, x))),
    "negate": np.negative,
    "reciprocal": lambda x: 1 / x,
    "round": np.rint,
    "sigmoid": _rational_sigmoid,
    "sign": np.sign,
    "silu": silu,
    "sin": _widened(np.sin),
    "softplus": _widened(lambda x: np.logaddexp(0, x)),
    "softsign": lambda x: x / (1 + np.abs(x)),
    "sqrt": np.sqrt,
    "tanh": _widened(np.tanh),
    "truncate": np.trunc,
}


@dataclass(frozen=True, eq=False)
class Nonlinear(Activation):
    """The function ``name`` of :data:`FORMULAS`. ``settings`` are its further arguments."""

    settings: tuple[float, ...] = ()

    def __post_init__(self) -> None:
        if self.name not in FORMULAS:
            raise Macc9Error(f"there is no function called {shorten(self.name)}")

    def reference(self, *inputs: Array) -> Array:
        return np.asarray(FORMULAS[self.name](*inputs, *self.settings), np.float32)

    def describe(self) -> str:
        return " ".join([self.name, *(f"{setting:g}" for setting in self.settings)])
