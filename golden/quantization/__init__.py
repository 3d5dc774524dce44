"""Turning a float network into one that computes on integer codes. See docs/quantization.md."""

from .plan import Plan, calibrate, outline, quantize
from .report import LayerReport, report_layers
from .settings import Settings, parse_slope
from .yolo2_light import LIGHT_INT8, light_int8

__all__ = [
    "LIGHT_INT8",
    "LayerReport",
    "Plan",
    "Settings",
    "calibrate",
    "light_int8",
    "outline",
    "parse_slope",
    "quantize",
    "report_layers",
]
