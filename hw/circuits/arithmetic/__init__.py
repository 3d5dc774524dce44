"""Scalar arithmetic units. Each takes one operation a clock and states its ``latency``.

They run freely, with no reset, valid or enable.
"""

from .binary32 import FloatAdder, FloatLeaky, FloatMultiplier, float_greater
from .integer import DualMultiplier, WideMultiplier
from .pipeline import delay, stage
from .requantizer import Requantizer, fit

__all__ = [
    "DualMultiplier",
    "FloatAdder",
    "FloatLeaky",
    "FloatMultiplier",
    "Requantizer",
    "WideMultiplier",
    "delay",
    "fit",
    "float_greater",
    "stage",
]
