"""Shapes that the parts of the engine pass to each other."""

from typing import Any

from amaranth import Cat, Const, Module, Shape, Signal, Value, signed, unsigned
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from ....golden.formats import Float32
from ...spec.command import COORDINATE_BITS, command_layout
from ...spec.engine import TAPS, EngineConfig
from ...spec.units import Unit


def job_layout(config: EngineConfig, *names: str) -> data.StructLayout:
    """The named fields of a command, or all of them."""
    fields = command_layout(config).members
    return data.StructLayout({name: shape for name, shape in fields.items() if not names or name in names})


def job_flag(job: data.View, *names: str) -> Value:
    """Whether any of these bits of a command is set. A build without the option has no such bit."""
    bits = [job[name] for name in names if name in job.shape().members]
    return Cat(bits).any() if bits else Const(0)


def flip_signs(values: Value, bits: int, job: data.View, flag: str) -> Value:
    """With the job's ``flag``, unsigned codes of ``bits`` become signed ones in the same order, or back."""
    if flag not in job.shape().members:
        return values
    return values.as_unsigned() ^ Cat(Const(0, bits - 1), job[flag]).replicate(len(values) // bits)


def pixel_shape(config: EngineConfig) -> Shape:
    return unsigned(32) if isinstance(config.arithmetic, Float32) else signed(config.arithmetic.data.bits)


def weight_shape(config: EngineConfig) -> Shape:
    return unsigned(32) if isinstance(config.arithmetic, Float32) else signed(config.arithmetic.weights.bits)


def sum_shape(config: EngineConfig) -> Shape:
    if isinstance(config.arithmetic, Float32):
        return unsigned(32)
    return signed(config.arithmetic.accumulator.bits)


def result_shape(config: EngineConfig) -> Shape:
    """Holds a finished sum or the largest pixel of a pool's window."""
    return max(sum_shape(config), pixel_shape(config), key=lambda shape: shape.width)


def tap_layout(config: EngineConfig) -> data.StructLayout:
    """Where a tap lies, from the window's top left corner."""
    return data.StructLayout(
        {"dy": COORDINATE_BITS, "dx": COORDINATE_BITS, "offset": range(config.line), "used": 1}
    )


def role_layout(config: EngineConfig) -> data.StructLayout:
    """What the accumulators do with the windows of a pass.

    A chain is a run of passes whose sums continue one another; each finished chain is added to the total.
    In fixed point every pass is a chain.
    """
    names = ["pool", "starts_chain", "ends_chain", "first_chain", "ends_job"]
    return data.StructLayout(dict.fromkeys(names + ["average"] * (Unit.AVERAGE_POOL in config.units), 1))


def tag_layout(config: EngineConfig) -> data.StructLayout:
    """What travels down the pipeline beside a window."""
    return data.StructLayout(
        {
            "pixel": range(config.tile),
            "valid": 1,
            "first_pixel": 1,
            "last_pixel": 1,
            "role": role_layout(config),
        }
    )


def pass_signature(config: EngineConfig) -> wiring.Signature:
    """A stream of passes. Its payload is several signals, which simulate faster than one wide one."""
    return wiring.Signature(
        {
            "valid": Out(1),
            "ready": In(1),
            "job": Out(job_layout(config)),
            "taps": Out(tap_layout(config)).array(TAPS),
            "loaded": Out(config.lanes * TAPS),
            "role": Out(role_layout(config)),
            "claims_lines": Out(1),
            "releases_lines": Out(1),
        }
    )


def join(targets: Any, values: Any) -> list[Any]:
    """The assignments of nested lists of values to like lists of signals."""
    if not isinstance(targets, list):
        return [targets.eq(values)]
    return [each for pair in zip(targets, values, strict=True) for each in join(*pair)]


def delay_tag(m: Module, tag: data.View, cycles: int, *, name: str = "tag") -> list[data.View]:
    """``tag`` as it was 0 to ``cycles`` clocks ago. Unlike the data beside them, tags are reset."""
    tags = [tag]
    for age in range(1, cycles + 1):
        tags.append(Signal(tag.shape(), name=f"{name}_d{age}"))
        m.d.sync += tags[-1].eq(tags[-2])
    return tags
