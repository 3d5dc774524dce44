from .checking import Mismatch, Result, Row, assert_layer_matches, assert_matches, check, compare
from .detection import Detection, find_objects
from .dumps import DumpOptions, Layout
from .errors import Macc9Error, Macc9Warning
from .evaluation import Evaluation, evaluate
from .export import export_vectors
from .forward import dump_network, run
from .images import read_input
from .images.samples import calibration_inputs
from .inference import Inference, infer
from .layers.detection_output import detection_output
from .loading import load
from .network import Layer, Network
from .preparation import ModelChoice
from .quantization import Settings, quantize
from .readers.m9 import save_quantized
from .training import TrainingOptions, TrainingResult, train

__all__ = [
    "Detection",
    "DumpOptions",
    "Evaluation",
    "Inference",
    "Layer",
    "Layout",
    "Macc9Error",
    "Macc9Warning",
    "Mismatch",
    "ModelChoice",
    "Network",
    "Result",
    "Row",
    "Settings",
    "TrainingOptions",
    "TrainingResult",
    "assert_layer_matches",
    "assert_matches",
    "calibration_inputs",
    "check",
    "compare",
    "detection_output",
    "dump_network",
    "evaluate",
    "export_vectors",
    "find_objects",
    "infer",
    "load",
    "quantize",
    "read_input",
    "run",
    "save_quantized",
    "train",
]
