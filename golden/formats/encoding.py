"""What the codes of one tensor mean."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..errors import Macc9Error
from .modes import Codes, Overflow, round_real
from .numbers import FixedFormat

__all__ = ["Encoding"]

_FLOAT32_EXACT_BITS = 25


def by_channel(values: NDArray[Any]) -> NDArray[Any]:
    """One value as a scalar, or several shaped to broadcast along the channels of an image."""
    return values.reshape((-1, 1, 1) if values.size > 1 else ())


@dataclass(frozen=True)
class Encoding:
    """``real = (code - zero_point) * scale``, with one scale, or one for each channel of an image."""

    format: FixedFormat
    scales: tuple[float, ...]
    zero_point: int = 0

    def __post_init__(self) -> None:
        if not self.scales or not all(0 < scale < np.inf for scale in self.scales):
            raise Macc9Error(f"expected scales that are positive and finite, found {self.scales[:4]}")
        if not self.format.lowest <= self.zero_point <= self.format.highest:
            raise Macc9Error(f"expected a zero point that fits {self.format}, found {self.zero_point}")

    @classmethod
    def of(cls, format: FixedFormat) -> "Encoding":
        """The encoding that an ``ap_fixed`` type states by itself."""
        return cls(format, (2.0**-format.fraction_bits,))

    @property
    def step(self) -> NDArray[np.float64]:
        """The value of one least significant bit. It broadcasts over (C, H, W) and (N, C, H, W)."""
        return by_channel(np.array(self.scales))

    def encode(self, values: ArrayLike) -> Codes:
        """Cast real values to codes, by the format's own rounding and overflow."""
        format, steps = self.format, np.divide(values, self.step, dtype=np.float64)
        if not np.isfinite(steps).all():
            raise Macc9Error(f"cannot cast NaN or infinity to {format}. Check the input and the weights")
        whole, span = round_real(steps, format.rounding), 2.0**format.bits
        whole = np.fmod(whole, span) if format.overflow is Overflow.WRAP else np.clip(whole, -span, span)
        return format.fit(whole.astype(format.dtype_with_room(2)) + self.zero_point)

    def decode(self, codes: ArrayLike) -> NDArray[Any]:
        """The real values of ``codes``: float32, or float64 where float32 would lose bits."""
        values = (np.asarray(codes, np.float64) - self.zero_point) * self.step
        return values.astype(np.float32) if self.format.bits <= _FLOAT32_EXACT_BITS else values

    def nearest_codes(self, values: ArrayLike) -> NDArray[np.float64]:
        """Undo :meth:`decode`, whatever the modes. Values out of range, and NaN, stay so."""
        return np.rint(np.asarray(values, np.float64) / self.step) + self.zero_point
