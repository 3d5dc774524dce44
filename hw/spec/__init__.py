"""What the circuits and the compiler agree on: build parameters, commands, descriptors and registers."""

from .accelerator import PRESETS, AcceleratorConfig, find_preset
from .command import Transfer, command_bits, command_fields
from .engine import EngineConfig

__all__ = [
    "PRESETS",
    "AcceleratorConfig",
    "EngineConfig",
    "Transfer",
    "command_bits",
    "command_fields",
    "find_preset",
]
