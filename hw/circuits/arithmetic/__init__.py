"""Scalar arithmetic units. Each takes one operation a clock and states its ``latency``.

They run freely, with no reset, valid or enable.
"""

from .binary32 import FloatAdder, FloatLeaky, FloatMultiplier, float_greater
from .divider import MeanDivider
from .integer import DualMultiplier, WideMultiplier
from .pipeline import delay, stage
from .requantizer import Requantizer, fit
from .wide_requantizer import WideRequantizer, rounds_up_by

__all__ = [
    "DualMultiplier",
    "FloatAdder",
    "FloatLeaky",
    "FloatMultiplier",
    "MeanDivider",
    "Requantizer",
    "WideMultiplier",
    "WideRequantizer",
    "delay",
    "fit",
    "float_greater",
    "rounds_up_by",
    "stage",
]
