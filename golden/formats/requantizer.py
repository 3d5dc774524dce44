"""The one step from an accumulator to an output code: activation, rescaling and cast together."""

from dataclasses import dataclass

import numpy as np

from ..errors import Macc9Error
from .encoding import by_channel
from .modes import Codes, shift_right, widen
from .numbers import FixedFormat

__all__ = ["Requantizer"]

MAX_SHIFT = 256


@dataclass(frozen=True, eq=False)
class Requantizer:
    """``fit(round(acc * multiplier >> shift) + zero_point)``, with the modes of ``format``.

    The multiplier of channel ``f`` is ``negative[f]`` where ``acc < 0``, else ``positive[f]``.
    """

    positive: Codes
    negative: Codes
    shift: int
    zero_point: int
    format: FixedFormat

    def __post_init__(self) -> None:
        if self.positive.ndim != 1 or self.positive.shape != self.negative.shape:
            raise Macc9Error(
                f"expected two lists of multipliers of one length, found shapes {self.positive.shape} "
                f"and {self.negative.shape}"
            )
        if not 0 <= self.shift <= MAX_SHIFT:
            raise Macc9Error(f"expected a shift of 0 to {MAX_SHIFT}, found {self.shift}")

    def __call__(self, sums: Codes) -> Codes:
        return self.format.fit(self.rescale(sums))

    def rescale(self, sums: Codes) -> Codes:
        """All but the overflow step. ``sums`` is (..., C, H, W), or any shape if there is one multiplier."""
        multiplier_bits = max(_magnitude_bits(self.positive), _magnitude_bits(self.negative))
        sums = widen(sums, max(_magnitude_bits(sums) + multiplier_bits, self.shift) + 2)
        multipliers = np.where(sums < 0, by_channel(self.negative), by_channel(self.positive))
        return shift_right(sums * multipliers, self.shift, self.format.rounding) + self.zero_point


def _magnitude_bits(values: Codes) -> int:
    return max(int(values.max(initial=0)), -int(values.min(initial=0))).bit_length()
