from .checking import Mismatch, Result, assert_layer_matches, assert_matches, check
from .detection import Detection, find_objects
from .detection.ssd import detection_output
from .errors import Macc9Error, Macc9Warning
from .forward import run
from .images import read_input
from .loading import load
from .network import Layer, Network
from .quantization import Settings, quantize, save_quantized

__all__ = [
    "Detection",
    "Layer",
    "Macc9Error",
    "Macc9Warning",
    "Mismatch",
    "Network",
    "Result",
    "Settings",
    "assert_layer_matches",
    "assert_matches",
    "check",
    "detection_output",
    "find_objects",
    "load",
    "quantize",
    "read_input",
    "run",
    "save_quantized",
]
