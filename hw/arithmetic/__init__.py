"""Scalar arithmetic units. Each takes one operation a clock and states its ``latency``.

They run freely, with no reset, valid or enable; wrap one in ``EnableInserter`` to stall it.
"""

from .binary32 import FloatAdder, FloatLeaky, FloatMultiplier, float_greater
from .pipeline import delay

__all__ = ["FloatAdder", "FloatLeaky", "FloatMultiplier", "delay", "float_greater"]
