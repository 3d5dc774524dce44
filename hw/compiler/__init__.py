"""From a network to work for the hardware: a build that suits it, jobs, their cycles, and a memory image."""

from .image import Program, compile_network
from .jobs import Job, plan
from .lowering import Placement, config_for, lower, place
from .packing import pack_tensor, pack_weights, tensor_beats, unpack_tensor
from .prediction import Prediction, predict
from .sizing import choose_accelerator, choose_config, default_accelerator, default_config
from .task import Task
from .timing import predict_cycles

__all__ = [
    "Job",
    "Placement",
    "Prediction",
    "Program",
    "Task",
    "choose_accelerator",
    "choose_config",
    "compile_network",
    "config_for",
    "default_accelerator",
    "default_config",
    "lower",
    "pack_tensor",
    "pack_weights",
    "place",
    "plan",
    "predict",
    "predict_cycles",
    "tensor_beats",
    "unpack_tensor",
]
