"""The optional units of a fixed-point build. docs/units.md says what each computes."""

from enum import IntEnum, StrEnum

from ...golden.formats import Arithmetic, Rounding

__all__ = ["Ties", "Unit", "Units", "max_shift", "multiplier_bits"]

WIDE_MULTIPLIER_BITS = 32
WIDE_MAX_SHIFT = 63
FIRST_SHIFT = 31
"""The bits that the first of two roundings drops from a product."""
FLOAT_DIGITS = 24
"""Significant bits of a float32."""
TABLE_BITS = 8
TABLE_ENTRIES = 1 << TABLE_BITS
COUNT_BITS = 8
"""Of the number of taps in a window that is averaged."""
# An entry of a table sum, its fraction, and the low bits of that which rounding ignores.
TERM_BITS, TERM_FRACTION_BITS, TERM_IGNORED_BITS = 32, 17, 8


class Unit(StrEnum):
    WIDE_MULTIPLIER = "wide-multiplier"
    FLOAT_MULTIPLIER = "float-multiplier"
    CLAMP = "clamp"
    TABLE = "table"
    UNSIGNED = "unsigned"
    LARGE_POOL = "large-pool"
    AVERAGE_POOL = "average-pool"
    TABLE_SUM = "table-sum"
    PLANE_AVERAGE = "plane-average"


Units = frozenset[Unit]
MOVER_UNITS: Units = frozenset({Unit.TABLE_SUM, Unit.PLANE_AVERAGE})
MULTIPLIERS: Units = frozenset({Unit.WIDE_MULTIPLIER, Unit.FLOAT_MULTIPLIER})


class Ties(IntEnum):
    """A rounding that is chosen at run time. ``BUILT`` is that of the build's own format."""

    BUILT = 0
    HALF_UP = 1
    HALF_AWAY = 2
    HALF_EVEN = 3

    def rounding(self, built: Rounding) -> Rounding:
        return built if self is Ties.BUILT else Rounding[self.name]


def multiplier_bits(arithmetic: Arithmetic, units: Units) -> int:
    """Width of the signed multipliers that requantise."""
    widths = {Unit.WIDE_MULTIPLIER: WIDE_MULTIPLIER_BITS, Unit.FLOAT_MULTIPLIER: FLOAT_DIGITS + 1}
    return max([arithmetic.multiplier_bits, *(widths[unit] for unit in units & MULTIPLIERS)])


def max_shift(arithmetic: Arithmetic, units: Units) -> int:
    return max(arithmetic.max_shift, WIDE_MAX_SHIFT if units & MULTIPLIERS else 0)
