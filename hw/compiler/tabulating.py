"""The two tables with which the mover gives a sum's bits for every pair of 8-bit codes.

The unit computes ``clamp(round(first[a] + second[b]) + offset)``. Each pair of codes bounds one sum of two
entries from below and from above. Those are difference constraints, which Bellman and Ford's method solves
if any entries can. So the steps themselves do not matter, only their results.
"""

from dataclasses import dataclass

import numpy as np

from ...golden.formats import Codes, Rounding
from ...golden.formats.steps import bounds_of, signed_bits
from ..spec.units import TABLE_ENTRIES, TERM_BITS, TERM_FRACTION_BITS, TERM_IGNORED_BITS, Ties

__all__ = ["SumTables", "map_tables", "sum_tables"]

_ONE = 1 << TERM_FRACTION_BITS
_FAR = 1 << 40


@dataclass(frozen=True, eq=False)
class SumTables:
    first: Codes
    second: Codes
    ties: Ties
    offset: int
    limits: tuple[int, int]

    @property
    def fields(self) -> dict[str, int]:
        """Those of the mover's command."""
        return {"ties": self.ties, "offset": self.offset, "low": self.limits[0], "high": self.limits[1]}

    @property
    def stream(self) -> bytes:
        return np.stack([self.first, self.second], axis=1).astype(f"<i{TERM_BITS // 8}").tobytes()


def map_tables(results: Codes) -> SumTables:
    """For one input. ``results[n]`` is for the code whose bits are n."""
    entries = results.astype(np.int64) * _ONE
    return SumTables(entries, np.zeros_like(entries), Ties.HALF_UP, 0, bounds_of(results))


def sum_tables(results: Codes, zero_point: int) -> SumTables | None:
    """For ``results[a, b]``, if any tables give them. Ties may be decided about ``zero_point``."""
    results = results.astype(np.int64)
    low, high = limits = bounds_of(results)
    ways = (Ties.HALF_UP, 0), (Ties.HALF_AWAY, zero_point), (Ties.HALF_EVEN, 0), (Ties.HALF_EVEN, 1)
    for ties, offset in ways:
        rounding = ties.rounding(Rounding.HALF_UP)
        least = np.where(results == low, -_FAR, _least_total(results - offset, rounding))
        most = np.where(results == high, _FAR, _least_total(results - offset + 1, rounding) - 1)
        if entries := _solve(least, most):
            return SumTables(*entries, ties, offset, limits)
    return None


def _least_total(wholes: Codes, rounding: Rounding) -> Codes:
    """The least sum of entries that rounds to each of ``wholes``."""
    goes_down = {Rounding.HALF_AWAY: wholes <= 0, Rounding.HALF_EVEN: wholes % 2 == 1}.get(rounding, False)
    return wholes * _ONE - _ONE // 2 + goes_down * (1 << TERM_IGNORED_BITS)


def _solve(least: Codes, most: Codes) -> tuple[Codes, Codes] | None:
    """Entries with ``least <= first[:, None] + second <= most``."""
    first = second = np.zeros(TABLE_ENTRIES, np.int64)
    # A shortest path has each entry at most once, and a round follows it through two.
    for _ in range(TABLE_ENTRIES + 1):
        first = np.minimum(first, (most - second).min(axis=1))
        raised = np.maximum(second, (least - first[:, None]).max(axis=0))
        if np.array_equal(raised, second):
            middle = sum(bounds_of(first)) // 2
            entries = first - middle, second + middle
            return entries if signed_bits(*bounds_of(np.array(entries))) <= TERM_BITS else None
        second = raised
    return None
