"""The bit layouts of a job's command and of a filter's record, shared by the RTL and the planner."""

from collections.abc import Mapping
from enum import IntEnum
from typing import NamedTuple

from amaranth import Shape, signed
from amaranth.lib import data

from ...golden.formats import Float32
from ...golden.formats.steps import signed_bits
from .engine import EngineConfig
from .units import MULTIPLIERS, Unit, max_shift, multiplier_bits

__all__ = [
    "FloatActivation",
    "Transfer",
    "command_bits",
    "command_fields",
    "command_layout",
    "pack",
    "record_beats",
    "record_layout",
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


def command_layout(config: EngineConfig) -> data.StructLayout:
    """docs/hardware.md gives the meanings of the fields."""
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
        "left": signed(COORDINATE_BITS),
        "first_y": signed(COORDINATE_BITS),
        "first_x": signed(COORDINATE_BITS),
        "first_columns": COORDINATE_BITS,
        "first_address": address_bits,
        "row_step": address_bits,
        "tap_row_step": address_bits,
        "pad_value": Shape(config.value_bits, signed=not config.is_float),
    }
    if isinstance(config.arithmetic, Float32):
        fields |= {"chained": 1, "activation": 2}
    else:
        shift_bits = max(1, config.arithmetic.max_shift.bit_length())
        zero_point = signed(signed_bits(*(config.output or config.arithmetic.data).limits))
        fields |= {"shift": shift_bits, "zero_point": zero_point}
    # An optional unit's fields come last, so that a build without it keeps its commands.
    if config.output_pool:
        fields |= {"quads": 1, "down_step": address_bits}
    if config.ways > 1:
        fields |= {"depthwise": 1}
    if config.keeps_input:
        fields |= {"keep_input": 1, "reuse_input": 1}
    code = signed(config.value_bits)
    by_unit: dict[Unit, dict[str, Shape | int]] = {
        Unit.CLAMP: {"low": code, "high": code},
        Unit.TABLE: {"tables": config.filters.bit_length()},
        Unit.UNSIGNED: {"unsigned_input": 1, "unsigned_output": 1},
        Unit.AVERAGE_POOL: {"average": 1, "ties_up": 1},
    }
    for unit, own in by_unit.items():
        fields |= own if unit in config.units else {}
    return data.StructLayout(fields)


def command_fields(config: EngineConfig) -> dict[str, int]:
    """The width of each field of a command, from bit 0 up."""
    return {name: field.width for name, field in command_layout(config)}


def command_bits(config: EngineConfig) -> int:
    return command_layout(config).size


def record_layout(config: EngineConfig) -> data.StructLayout:
    """What the finishers need for one filter."""
    if isinstance(config.arithmetic, Float32):
        return data.StructLayout({"bias": 32, "slope": 32})
    arithmetic, units = config.arithmetic, config.units
    bias, multiplier = signed(arithmetic.accumulator.bits), signed(multiplier_bits(arithmetic, units))
    fields = {"bias": bias, "positive": multiplier, "negative": multiplier}
    if units & MULTIPLIERS:
        fields |= {"shift": max_shift(arithmetic, units).bit_length(), "ties": 2}
    if Unit.WIDE_MULTIPLIER in units:
        fields |= {"twice": 1}
    if Unit.FLOAT_MULTIPLIER in units:
        fields |= {"in_float32": 1}
    return data.StructLayout(fields)


def record_beats(config: EngineConfig) -> int:
    return -(-record_layout(config).size // config.beat_bits)


def pack(layout: data.Layout, values: Mapping[str, int]) -> int:
    """Join ``values`` into one word. A field that is left out is zero.

    Raises ``ValueError`` for a name that is no field, or a value that does not fit its field.
    """
    # ``layout.const`` does the same, and takes a millisecond for each command.
    word = 0
    for name, value in values.items():
        try:
            field = layout[name]
        except KeyError:
            raise ValueError(f"{name} is not a field of {layout!r}") from None
        shape = Shape.cast(field.shape)
        lowest = -(1 << shape.width >> 1) if shape.signed else 0
        if not lowest <= value < lowest + (1 << shape.width):
            raise ValueError(f"{name} = {value} does not fit in {field.shape!r}")
        word |= int(value) % (1 << shape.width) << field.offset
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
