"""Turning a float network into one that computes on integer codes. See docs/quantization.md."""

from .convolution import FixedConvolution
from .operations import FixedAverage, FixedSum, FloatActivated, FloatOperation
from .plan import Plan, calibrate, quantize
from .settings import Settings, parse_slope
from .storage import is_quantized_file, load_quantized, save_quantized
from .yolo2_light import LIGHT_INT8, light_int8

__all__ = [
    "LIGHT_INT8",
    "FixedAverage",
    "FixedConvolution",
    "FixedSum",
    "FloatActivated",
    "FloatOperation",
    "Plan",
    "Settings",
    "calibrate",
    "is_quantized_file",
    "light_int8",
    "load_quantized",
    "parse_slope",
    "quantize",
    "save_quantized",
]
