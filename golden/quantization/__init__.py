"""Turning a float network into one that computes on integer codes. See docs/quantization.md."""

from .convolution import FixedConvolution
from .operations import FixedAverage, FixedSum, FloatActivated, FloatOperation
from .plan import Plan, calibrate, outline, quantize
from .report import LayerReport, report_layers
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
    "LayerReport",
    "Plan",
    "Settings",
    "calibrate",
    "is_quantized_file",
    "light_int8",
    "load_quantized",
    "outline",
    "parse_slope",
    "quantize",
    "report_layers",
    "save_quantized",
]
