"""The accelerator's configuration, compiler and cost model. See docs/accelerator.md.

Nothing here imports Amaranth; the component itself is :class:`.core.Accelerator`.
"""

from .compiler import Program, compile_network
from .config import PRESETS, AcceleratorConfig, choose_accelerator, default_accelerator, find_preset
from .prediction import Prediction, predict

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
