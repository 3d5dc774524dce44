"""The engines that the commands build."""

from dataclasses import replace

from ...golden.errors import Macc9Error
from ...golden.formats import FLOAT32, Arithmetic, Float32
from ...golden.network import Layer, Network, Shape
from ...golden.quantization import FixedConvolution
from .config import MAX_BUFFER, EngineConfig
from .placement import core_of, place

__all__ = ["choose_config", "default_config"]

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
    operations = [core_of(layer.operation) for layer in network.layers]
    formats = [each.arithmetic for each in operations if isinstance(each, FixedConvolution)]
    config = default_config(max(formats, key=lambda each: each.data.bits) if formats else FLOAT32, pes)
    for layer in network.layers:
        while config.line < MAX_BUFFER and not _fits(layer, network.input_shapes(layer)[0], config):
            config = replace(config, line=2 * config.line)
    return config


def _fits(layer: Layer, input_shape: Shape, config: EngineConfig) -> bool:
    try:
        place(layer, input_shape, config)
    except Macc9Error:
        return False
    return True
