"""SiLU, ``x / (1 + exp(-x))``, from float32 additions, multiplications and one division.

So its bits are the same on every processor, and vector code can give them.
"""

import numpy as np

from ..geometry import Array

# exp(v) is 2**n * exp(r), where n is the whole number nearest to v / ln 2, and r is what remains.
LOWEST, HIGHEST = np.float32(-87), np.float32(88)
LOG2_E = np.float32(1.4426950408889634)
# The first part of ln 2 is short, so that its product with n is exact.
LN2_HIGH, LN2_LOW = np.float32(355 / 512), np.float32(0.6931471805599453 - 355 / 512)
TAYLOR = tuple(np.float32(1 / factorial) for factorial in (720, 120, 24, 6, 2, 1, 1))
CONSTANTS = (LOWEST, HIGHEST, LOG2_E, LN2_HIGH, LN2_LOW, *TAYLOR)


def silu(x: Array) -> Array:
    v = np.clip(-x, LOWEST, HIGHEST)
    n = np.rint(v * LOG2_E)
    r = v - n * LN2_HIGH - n * LN2_LOW
    series = TAYLOR[0] * r + TAYLOR[1]
    for coefficient in TAYLOR[2:]:
        series = series * r + coefficient
    return np.where(-x > HIGHEST, x * 0, x / (1 + np.ldexp(series, np.nan_to_num(n).astype(np.int32))))
