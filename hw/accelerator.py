"""An import path that is kept for users. The code is in ``hw.spec`` and ``hw.compiler``."""

from .compiler import Prediction, Program, choose_accelerator, compile_network, default_accelerator, predict
from .spec import PRESETS, AcceleratorConfig, find_preset

__all__ = [
    "PRESETS",
    "AcceleratorConfig",
    "Prediction",
    "Program",
    "choose_accelerator",
    "compile_network",
    "default_accelerator",
    "find_preset",
    "predict",
]
