"""When two numbers count as the same."""

import math
from dataclasses import dataclass

import numpy as np

from ...errors import Macc9Error
from ...network import Array

MAX_ULP = 2**64


@dataclass(frozen=True)
class Tolerance:
    """A value passes if its error is at most ``atol + rtol * |expected|``, or at most ``ulp``.

    ``ulp`` counts float32 steps, or least significant bits in fixed point. All zero means exact.
    """

    atol: float = 0.0
    rtol: float = 0.0
    ulp: int = 0

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if not 0 <= value < math.inf:
                raise Macc9Error(f"expected a finite {name} of 0 or more, found {value}")
        if self.ulp > MAX_ULP:
            raise Macc9Error(f"ulp can be at most {MAX_ULP:,}, which already accepts every number")

    @property
    def is_exact(self) -> bool:
        return not any(vars(self).values())

    def __str__(self) -> str:
        return ", ".join(f"{name} {value:g}" for name, value in vars(self).items() if value) or "exact"

    def allows(self, expected: Array, errors: Array, ulps: Array) -> Array:
        """An error that is not finite is never allowed."""
        if self.is_exact:
            return np.zeros(errors.shape, bool)
        close = (errors <= self.atol + self.rtol * np.abs(expected)) | (ulps <= self.ulp)
        return close & np.isfinite(errors)


EXACT = Tolerance()


def identical(a: Array, b: Array) -> Array:
    """Equality of bits, except that any NaN equals any other."""
    return ((a == b) & (np.signbit(a) == np.signbit(b))) | ((a != a) & (b != b))


def ulp_distance(a: Array, b: Array) -> Array:
    """How many float32 values lie from ``a`` up to ``b``. The two zeros are one value here."""

    def rank(values: Array) -> Array:
        bits = values.astype(np.float32, copy=False).view(np.int32).astype(np.int64)
        return np.where(bits < 0, -(bits & 0x7FFFFFFF), bits)

    return np.abs(rank(a) - rank(b))
