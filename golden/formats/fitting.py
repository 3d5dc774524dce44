"""Saying so when real values do not fit the type that they are cast to."""

import numpy as np
from numpy.typing import ArrayLike

from .encoding import Encoding
from .modes import Overflow, round_real

_FATES = {Overflow.WRAP: "wraps to", Overflow.ZERO: "becomes"}


def misfit(what: str, values: ArrayLike, encoding: Encoding) -> str | None:
    """A sentence about the values that overflow, with the worst of them; None if all fit."""
    reals, format = np.asarray(values), encoding.format
    ends = encoding.nearest_codes(np.array([reals.min(initial=0), reals.max(initial=0)]).reshape(2, 1, 1, 1))
    if format.limits[0] < ends.min() and ends.max() < format.limits[1]:
        return None
    codes = (
        round_real(np.divide(reals, encoding.step, dtype=np.float64), format.rounding) + encoding.zero_point
    )
    excess = np.maximum(format.limits[0] - codes, codes - format.limits[1])
    if not np.isfinite(reals).all() or not (count := np.count_nonzero(excess > 0)):
        return None
    place = int(excess.argmax())
    held = encoding.decode(encoding.encode(reals)).flat[place]
    rest = [f"{reals.flat[one]:g}" for one in np.flatnonzero(excess > 0)[:4] if one != place][:3]
    more = f" and {count - 1 - len(rest):,} more" if count - 1 > len(rest) else ""
    others = f" Others that do not fit: {', '.join(rest)}{more}." if rest else ""
    fate = _FATES.get(format.overflow, "saturates to")
    return f"{what}: the value {reals.flat[place]:g} does not fit {format}, and {fate} {held:g}.{others}"
