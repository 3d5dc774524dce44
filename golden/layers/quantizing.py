"""The quantisers of imported models, which divide and round in float32."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from ..errors import Macc9Error
from ..formats import FixedFormat
from ..formats.steps import Table
from ..kernels.pieces import in_pieces
from ..network import Action, Array, Operation, Shape, format_shape
from ..network.operation import parameters
from .elementwise import broadcast

Round = Literal["half-even", "half-away", "half-to-zero", "floor", "ceil", "away", "to-zero", "sign"]
ROUNDINGS: dict[Round, Callable[[Array], Array]] = {
    "half-even": np.rint,
    "half-away": lambda v: np.copysign(np.floor(np.abs(v, dtype=np.float64) + 0.5), v),
    "half-to-zero": lambda v: np.copysign(np.ceil(np.abs(v, dtype=np.float64) - 0.5), v),
    "floor": np.floor,
    "ceil": np.ceil,
    "away": lambda v: np.copysign(np.ceil(np.abs(v)), v),
    "to-zero": np.trunc,
    "sign": lambda v: np.where(v >= 0, 1.0, -1.0),
}


@dataclass(frozen=True, eq=False)
class Quantize(Operation):
    """``round(x / scale) + zero_point``, clamped to ``format``, or with ``narrow`` to one code less.

    With ``adds_first`` the zero point is added before rounding. A ``divisor`` truncates: the value is
    rounded to even, then divided, then rounded as ``rounding`` says. NaN gives the lowest code.
    One that ``multiplies`` uses the scale's reciprocal in place of the division.
    """

    action = Action.CAST

    scale: Array
    zero_point: Array
    format: FixedFormat
    rounding: Round = "half-even"
    adds_first: bool = False
    narrow: bool = False
    divisor: Array | None = None
    multiplies: bool = False

    @property
    def kind(self) -> str:
        return "quantize"

    @property
    def limits(self) -> tuple[int, int]:
        low, high = self.format.limits
        return (low + self.narrow, high) if self.format.signed else (low, high - self.narrow)

    def output_shape(self, *shapes: Shape) -> Shape:
        (shape,) = shapes
        if broadcast(shape, *(array.shape for array in parameters(self).values())) != shape:
            raise Macc9Error(
                f"scales of {format_shape(self.scale.shape)} do not fit a tensor of {format_shape(shape)}"
            )
        return shape

    def reference(self, *inputs: Array) -> Array:
        steps = inputs[0] * (1 / self.scale) if self.multiplies else inputs[0] / self.scale
        if self.adds_first:
            steps = steps + self.zero_point.astype(np.float32)
        if self.divisor is not None:
            steps = np.rint(steps) / self.divisor
        whole = ROUNDINGS[self.rounding](steps)
        whole = whole.astype(np.float64 if self.format.bits > 16 else np.float32, copy=False)
        if not self.adds_first:
            whole = whole + self.zero_point.astype(whole.dtype)
        low, high = self.limits
        return np.asarray(np.minimum(np.fmax(whole, low), high)).astype(self.format.dtype)

    def forward(self, *inputs: Array) -> Array:
        is_uniform = all(array.size == 1 for array in parameters(self).values())
        return in_pieces(self.reference, *inputs) if is_uniform else self.reference(*inputs)

    def tables(self) -> dict[str, Table]:
        return {
            f"quantizer_{name}": Table(f"quantizer_{name}", table.values)
            for name, table in super().tables().items()
        }

    def describe(self) -> str:
        return "bipolar" if self.rounding == "sign" else f"{self.format} {self.rounding}"


@dataclass(frozen=True, eq=False)
class Dequantize(Operation):
    """``(code - zero_point) * scale`` in float32, where either may differ along any axes."""

    action = Action.CAST

    scale: Array
    zero_point: Array

    @property
    def kind(self) -> str:
        return "dequantize"

    def output_shape(self, *shapes: Shape) -> Shape:
        return broadcast(shapes[0], self.scale.shape, self.zero_point.shape)

    def reference(self, *inputs: Array) -> Array:
        return np.asarray(
            np.subtract(inputs[0], self.zero_point, dtype=np.float64).astype(np.float32) * self.scale
        )
