"""An import path that is kept for users. The code is in ``hw.spec`` and ``hw.compiler``."""

from ..compiler import (
    Job,
    Placement,
    Task,
    choose_config,
    config_for,
    default_config,
    lower,
    pack_tensor,
    pack_weights,
    place,
    plan,
    predict_cycles,
    tensor_beats,
    unpack_tensor,
)
from ..spec import EngineConfig, Transfer, command_bits, command_fields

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
