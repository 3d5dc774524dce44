"""The bit layouts of a job's command and of a filter's record, shared by the RTL and the planner."""

from collections.abc import Mapping
from enum import IntEnum
from typing import NamedTuple

from ...golden.formats import Float32
from .engine import EngineConfig

__all__ = [
    "FloatActivation",
    "Transfer",
    "command_bits",
    "command_fields",
    "pack_fields",
    "record_beats",
    "record_fields",
]

COORDINATE_BITS = 16
CHANNEL_BITS = 20
PASS_BITS = 24
STEP_BITS = 8
LOWEST_FLOAT = 0xFF7F_FFFF


class FloatActivation(IntEnum):
    """What a float engine makes of a value ``v`` below zero."""

    LINEAR = 0
    LEAKY = 1  # v times the float64 0.1, rounded once
    SLOPE = 2  # v * slope
    RELU6 = 3  # 0, and no value goes above 6


def command_fields(config: EngineConfig) -> dict[str, int]:
    """The width of each field of a command, from bit 0 up. docs/hardware.md gives their meanings."""
    address_bits = (config.line - 1).bit_length()
    fields = {
        "pool": 1,
        "pointwise": 1,
        "channels": CHANNEL_BITS,
        "filters": config.filters.bit_length(),
        "passes": PASS_BITS,
        "pixels": config.tile.bit_length(),
        "input_beats": config.beats(config.line).bit_length(),
        "output_beats": config.beats(config.tile).bit_length(),
        "height": COORDINATE_BITS,
        "width": COORDINATE_BITS,
        "output_width": COORDINATE_BITS,
        "kernel_height": STEP_BITS,
        "kernel_width": STEP_BITS,
        "stride_y": STEP_BITS,
        "stride_x": STEP_BITS,
        "dilation_y": STEP_BITS,
        "dilation_x": STEP_BITS,
        "left": COORDINATE_BITS,
        "first_y": COORDINATE_BITS,
        "first_x": COORDINATE_BITS,
        "first_columns": COORDINATE_BITS,
        "first_address": address_bits,
        "row_step": address_bits,
        "tap_row_step": address_bits,
        "pad_value": config.value_bits,
    }
    if isinstance(config.arithmetic, Float32):
        return fields | {"chained": 1, "activation": 2}
    return fields | {
        "shift": max(1, config.arithmetic.max_shift.bit_length()),
        "zero_point": (config.output or config.arithmetic.data).bits,
    }


def command_bits(config: EngineConfig) -> int:
    return sum(command_fields(config).values())


def record_fields(config: EngineConfig) -> dict[str, int]:
    """The width of each field of a filter's record, from bit 0 up."""
    if isinstance(config.arithmetic, Float32):
        return {"bias": 32, "slope": 32}
    multiplier_bits = config.arithmetic.multiplier_bits
    return {
        "bias": config.arithmetic.accumulator.bits,
        "positive": multiplier_bits,
        "negative": multiplier_bits,
    }


def record_beats(config: EngineConfig) -> int:
    return -(-sum(record_fields(config).values()) // config.beat_bits)


def pack_fields(fields: Mapping[str, int], values: Mapping[str, int]) -> int:
    """Join ``values`` into one word. Each is taken modulo its field's size, and one left out is zero."""
    word = 0
    for name, bits in reversed(list(fields.items())):
        word = word << bits | values.get(name, 0) % (1 << bits)
    return word


class Transfer(NamedTuple):
    """``count`` runs of ``beats`` beats. The first begins at beat ``start``, and they are ``pitch`` apart."""

    start: int
    beats: int
    count: int = 1  # type: ignore[assignment]
    pitch: int = 0

    @property
    def total(self) -> int:
        return self.beats * self.count
