"""The engines and accelerators that the commands build."""

from dataclasses import replace
from typing import cast

from ...golden.errors import Macc9Error
from ...golden.formats import (
    FLOAT32,
    Arithmetic,
    Encoding,
    FixedFormat,
    Float32,
    Overflow,
    Rounding,
    parse_arithmetic,
)
from ...golden.formats.arithmetic import INTEGER_WIDTHS, MAX_AP_FIXED_OPERAND_BITS
from ...golden.formats.steps import signed_bits
from ...golden.integer import as_integer_convolution
from ...golden.network import Action, Layer, Network, Shape
from ..spec.accelerator import BEAT_BYTES, AcceleratorConfig, find_preset
from ..spec.engine import MAX_BUFFER, EngineConfig
from .builds import stated_formats, steps_left, suitable_formats
from .fusing import pooled_convolutions
from .lowering import chain_of, place, pooled_format
from .matching import Chain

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
    """The default engine in formats that suit the network, with longer lines if a layer needs them."""
    config = default_config(_choose_arithmetic(network), pes)
    for layer in network.layers:
        while config.line < MAX_BUFFER and not _fits(layer, network.input_shapes(layer)[0], config):
            config = replace(config, line=2 * config.line)
    return config


def _choose_arithmetic(network: Network) -> Float32 | Arithmetic:
    encodings = [each.encoding for each in network.tensors.values() if isinstance(each.encoding, Encoding)]
    if not encodings:
        return FLOAT32
    convolutions = [
        each for layer in network.layers if (each := as_integer_convolution(layer.operation.core))
    ]
    chains = {layer: chain for layer in network.layers if (chain := chain_of(layer))}
    stated = [each.arithmetic for each in convolutions if each.arithmetic]
    is_stated = (
        all(map(stated_formats, chains.values())) if chains else all(each.order_matters for each in stated)
    )
    if is_stated and stated and len(stated) == len(convolutions):
        # If none can run because the order of its sum matters, the engine refuses these and says so.
        return max(stated, key=lambda each: (bool(chains) and not each.order_matters, each.data.bits))
    return _most_useful(network, chains) or _for_moving(
        max((each.format for each in encodings), key=_signed_bits)
    )


def _signed_bits(format: FixedFormat) -> int:
    return signed_bits(*format.limits)


def _most_useful(network: Network, chains: dict[Layer, Chain]) -> Arithmetic | None:
    """Of the builds that suit one convolution and take the inputs of all, the one that runs the most."""
    if not chains:
        return None
    pools = [
        layer for layer in network.layers if layer.operation.action is Action.MAX_POOL and layer.encoding
    ]
    inputs = [*(chain.operation.input_format for chain in chains.values()), *map(pooled_format, pools)]
    outputs = [chain.operation.output_format for chain in chains.values()]
    weight_bits = max(_signed_bits(chain.operation.weight_format) for chain in chains.values())
    widths = sorted({max(map(_signed_bits, formats)) for formats in (inputs, inputs + outputs)})
    found = (suitable_formats(chain, bits, weight_bits) for bits in widths for chain in chains.values())

    def score(arithmetic: Arithmetic) -> tuple[int, int]:
        left = {layer: steps_left(chain, arithmetic) for layer, chain in chains.items()}
        runs = {layer: steps for layer, steps in left.items() if steps is not None}
        return sum(map(network.macs, runs)), -sum(runs.values())

    return max(dict.fromkeys(formats[0] for formats in found if formats), key=score, default=None)


def _for_moving(widest: FixedFormat) -> Arithmetic:
    """With no convolution to run, any accumulator will do."""
    bits = min(max(_signed_bits(widest), INTEGER_WIDTHS[0]), MAX_AP_FIXED_OPERAND_BITS)
    data = replace(widest, bits=bits, signed=True)
    if not data.is_ap_fixed and bits in INTEGER_WIDTHS:
        return cast(Arithmetic, parse_arithmetic(str(data)))
    data = data if data.is_ap_fixed else replace(data, integer_bits=bits)
    return Arithmetic(data, data, replace(data, rounding=Rounding.FLOOR, overflow=Overflow.WRAP))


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


def _runs_every_convolution(network: Network, engine: EngineConfig) -> bool:
    """Of those that any build could run, and with no more help from the host."""
    chains = list(filter(None, map(chain_of, network.layers)))
    arithmetic = cast(Arithmetic, engine.arithmetic)
    is_known = network.has_weights and any(each.encoding for each in network.inputs) and bool(chains)
    return is_known and all(steps_left(chain, arithmetic) == len(chain.host_steps) for chain in chains)


def choose_accelerator(
    network: Network, preset: str | None = None, pes: int | None = None, *, fuse: bool = False
) -> AcceleratorConfig:
    """The ``preset``, or the default in the network's format, with longer lines if a layer needs them.

    With ``fuse`` it can pool on the way out, if the network has such a pool.
    """
    config = _sized_accelerator(network, preset, pes)
    output_pool = fuse and config.engine.beat_values > 1 and any(pooled_convolutions(network))
    return replace(config, engine=replace(config.engine, output_pool=output_pool))


def _sized_accelerator(network: Network, preset: str | None, pes: int | None) -> AcceleratorConfig:
    arithmetic = choose_config(network).arithmetic
    if preset is not None:
        config = find_preset(preset).config
        if network.is_quantized and arithmetic is FLOAT32:
            raise Macc9Error(
                f"{network.source}: none of its layers computes in int8, so preset {preset} has nothing to "
                "run. `macc9 info` shows where each layer runs, and why"
            )
        if arithmetic != config.engine.arithmetic and not _runs_every_convolution(network, config.engine):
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
