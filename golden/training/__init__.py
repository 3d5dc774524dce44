"""Training and fine-tuning small networks on a CPU; see docs/training.md."""

from .descent.trainer import DivergenceError
from .loop import Monitor, TrainingResult, train
from .options import TrainingOptions

__all__ = ["DivergenceError", "Monitor", "TrainingOptions", "TrainingResult", "train"]
