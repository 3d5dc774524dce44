"""The steps from an accumulator to an output code that macc9's quantiser chooses and its RTL computes."""

from dataclasses import dataclass

from ..errors import Macc9Error
from .modes import Codes
from .numbers import FixedFormat
from .steps import (
    MAX_SHIFT,
    Add,
    IfNegative,
    Multiply,
    Shift,
    Steps,
    Table,
    bounds_of,
    fit_steps,
    run_steps,
    signed_bits,
)

__all__ = ["Requantizer"]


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

    def steps(self, multiplier_bits: int = 16) -> Steps:
        """The multipliers' tables are at least ``multiplier_bits`` wide."""
        bits = signed_bits(*bounds_of(self.positive), *bounds_of(self.negative))
        stored = FixedFormat(min(max(bits, multiplier_bits), 64))
        positive = Multiply(Table("multipliers", self.positive, stored))
        negative = Multiply(Table("negative_multipliers", self.negative, stored))
        return (
            IfNegative((negative,), (positive,)),
            Shift(int(self.shift), self.format.rounding),
            Add(int(self.zero_point)),
            *fit_steps(self.format),
        )

    def __call__(self, sums: Codes) -> Codes:
        return self.format.fit(self.rescale(sums))

    def rescale(self, sums: Codes) -> Codes:
        """All but the overflow step. ``sums`` is (N, C, H, W), or any shape if there is one multiplier."""
        return run_steps(self.steps()[:-1], sums)
