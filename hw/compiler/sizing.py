"""The engines and accelerators that the commands build."""

from dataclasses import replace

from ...golden.errors import Macc9Error
from ...golden.formats import FLOAT32, Arithmetic, Encoding, Float32, Overflow, Rounding, parse_arithmetic
from ...golden.network import Layer, Network, Shape
from ...golden.quantization import FixedConvolution
from ..spec.accelerator import BEAT_BYTES, AcceleratorConfig, find_preset
from ..spec.engine import MAX_BUFFER, EngineConfig
from .lowering import core_of, place

__all__ = ["choose_accelerator", "choose_config", "default_accelerator", "default_config"]

DEFAULT_LINE = 8192
BEAT_VALUES = 8


def default_config(arithmetic: Float32 | Arithmetic = FLOAT32, pes: int | None = None) -> EngineConfig:
    """The engine for a number format, when nothing else is asked for."""
    if isinstance(arithmetic, Float32):
        return EngineConfig(pes=8 if pes is None else pes, line=DEFAULT_LINE, beat_bits=32 * BEAT_VALUES)
    config = EngineConfig(arithmetic, pes=16 if pes is None else pes, line=DEFAULT_LINE)
    return replace(config, beat_bits=config.value_bits * BEAT_VALUES, finishers=2)


def choose_config(network: Network, pes: int | None = None) -> EngineConfig:
    """The default engine in the network's widest format, with longer lines if a layer needs them."""
    config = default_config(_widest_arithmetic(network), pes)
    for layer in network.layers:
        while config.line < MAX_BUFFER and not _fits(layer, network.input_shapes(layer)[0], config):
            config = replace(config, line=2 * config.line)
    return config


def _widest_arithmetic(network: Network) -> Float32 | Arithmetic:
    operations = [core_of(layer.operation) for layer in network.layers]
    if formats := [each.arithmetic for each in operations if isinstance(each, FixedConvolution)]:
        return max(formats, key=lambda each: each.data.bits)
    # With no convolution in fixed point, only pools can use the engine, and any accumulator will do.
    encodings = [layer.encoding for layer in network.layers if isinstance(layer.encoding, Encoding)]
    if not encodings:
        return FLOAT32
    data = max((each.format for each in encodings), key=lambda each: each.bits)
    wrapping = replace(data, rounding=Rounding.FLOOR, overflow=Overflow.WRAP)
    return Arithmetic(data, data, wrapping) if data.is_ap_fixed else parse_arithmetic(str(data))


def _fits(layer: Layer, input_shape: Shape, config: EngineConfig) -> bool:
    try:
        place(layer, input_shape, config)
    except Macc9Error:
        return False
    return True


def default_accelerator(arithmetic: Float32 | Arithmetic, pes: int | None = None) -> AcceleratorConfig:
    """The accelerator that the commands build when given only a number format."""
    engine = default_config(arithmetic, pes)
    finishers = 1 if engine.is_float else 32 // engine.value_bits
    return AcceleratorConfig(replace(engine, beat_bits=8 * BEAT_BYTES, line=4096, finishers=finishers))


def choose_accelerator(
    network: Network, preset: str | None = None, pes: int | None = None
) -> AcceleratorConfig:
    """The ``preset``, or the default in the network's format, with longer lines if a layer needs them."""
    arithmetic = choose_config(network).arithmetic
    if preset is not None:
        config = find_preset(preset).config
        if network.is_quantized and arithmetic is FLOAT32:
            raise Macc9Error(
                f"{network.source}: none of its layers computes in int8, so preset {preset} has nothing to "
                "run. `macc9 info` shows where each layer runs, and why"
            )
        if arithmetic != config.engine.arithmetic:
            advice = "Quantise the float model with" if network.is_quantized else "Add"
            raise Macc9Error(
                f"{network.source}: expected a model in int8 for preset {preset}, found {arithmetic}. "
                f"{advice} --format int8, or leave out --preset"
            )
        return config
    engine = default_accelerator(arithmetic, pes).engine
    while True:
        try:
            for layer in network.layers:
                place(layer, network.input_shapes(layer)[0], engine)
        except Macc9Error:
            if engine.line == MAX_BUFFER:
                raise
            engine = replace(engine, line=2 * engine.line)
        else:
            return AcceleratorConfig(engine)
