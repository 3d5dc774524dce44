"""Training and fine-tuning small networks on a CPU; see docs/training.md."""

from .options import TrainingOptions
from .session import Monitor, TrainingResult, train
from .trainer import DivergenceError

__all__ = ["DivergenceError", "Monitor", "TrainingOptions", "TrainingResult", "train"]
