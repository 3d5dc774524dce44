"""The engine's configuration, and how layers become its jobs. See docs/hardware.md.

Nothing here imports Amaranth; the component itself is :class:`.core.Engine`.
"""

from .command import command_bits, command_fields
from .config import EngineConfig
from .packing import pack_tensor, pack_weights, tensor_beats, unpack_tensor
from .placement import Placement, config_for, lower, place
from .plan import Job, Transfer, plan
from .sizing import choose_config, default_config
from .task import Task
from .timing import predict_cycles

__all__ = [
    "EngineConfig",
    "Job",
    "Placement",
    "Task",
    "Transfer",
    "choose_config",
    "command_bits",
    "command_fields",
    "config_for",
    "default_config",
    "lower",
    "pack_tensor",
    "pack_weights",
    "place",
    "plan",
    "predict_cycles",
    "tensor_beats",
    "unpack_tensor",
]
