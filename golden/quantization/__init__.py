"""Turning a float network into one that computes on integer codes."""

from .convolution import FixedConvolution
from .operations import FixedAverage, FixedSum, FloatActivated, FloatOperation

__all__ = ["FixedAverage", "FixedConvolution", "FixedSum", "FloatActivated", "FloatOperation"]
