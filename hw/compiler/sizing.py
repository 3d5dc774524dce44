"""The engines and accelerators that the commands build."""

from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import replace
from functools import partial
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
from ...golden.layers import as_float_convolution
from ...golden.network import Action, Layer, Network, Shape
from ..spec.accelerator import BEAT_BYTES, AcceleratorConfig, find_preset
from ..spec.descriptor import Kind
from ..spec.engine import DEPTHWISE, KEEP_INPUT, MAX_BUFFER, OUTPUT_POOL, EngineConfig
from ..spec.units import Unit
from .builds import stated_formats, steps_left, suitable_formats
from .equipping import AUTO, fewest_units, most_ways, parse_units, with_units
from .fusing import pooled_convolutions
from .lowering import ALL_OF_IT, ENGINE_UNITS, chain_of, lower, place, steps_on_host
from .matching import Chain
from .moves import is_for_mover, plan_moves
from .pools import pooled_format
from .rescaling import Declined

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
    """The default engine in formats that suit the network, with the units and the lines that it needs."""

    def equip(engine: EngineConfig) -> EngineConfig:
        for layer in network.layers:
            engine = fewest_units(engine, ENGINE_UNITS, partial(_left_by_engine, network, layer))
        return engine

    return _with_lines_for(network, default_config(_choose_arithmetic(network), pes), equip)


def _with_lines_for(
    network: Network, config: EngineConfig, equip: Callable[[EngineConfig], EngineConfig]
) -> EngineConfig:
    config = replace(equip(replace(config, line=MAX_BUFFER)), line=config.line)
    for layer in network.layers:
        while config.line < MAX_BUFFER and not _fits(layer, network.input_shapes(layer)[0], config):
            config = replace(config, line=2 * config.line)
    return config


def _left_by_engine(network: Network, layer: Layer, engine: EngineConfig) -> int:
    if not layer.inputs or not engine.possible_units:
        return 0
    with suppress(Macc9Error):
        if task := lower(layer, network.input_shapes(layer)[0], engine):
            return int(bool(task.host_part))
    return ALL_OF_IT


def _choose_arithmetic(network: Network) -> Float32 | Arithmetic:
    encodings = [each.encoding for each in network.tensors.values() if isinstance(each.encoding, Encoding)]
    if not encodings:
        return FLOAT32
    convolutions = [
        each for layer in network.layers if (each := as_integer_convolution(layer.operation.core))
    ]
    chains = {layer: chain for layer in network.layers if (chain := chain_of(layer))}
    int8 = parse_arithmetic("int8")
    is_imported = any(chain.multiplier for chain in chains.values())
    only_bytes = not convolutions and all(each.format == FixedFormat(8, signed=False) for each in encodings)
    if only_bytes or (is_imported and _runs_every_convolution(chains.values(), default_config(int8))):
        return int8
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


def _runs_every_convolution(chains: Collection[Chain], engine: EngineConfig) -> bool:
    """With its units, of those that any build could run, and with no more help from the host."""
    equipped = with_units(engine, engine.possible_units)
    return bool(chains) and all(steps_on_host(chain, equipped) <= len(chain.host_steps) for chain in chains)


def choose_accelerator(
    network: Network,
    preset: str | None = None,
    pes: int | None = None,
    *,
    fuse: bool = False,
    units: str | None = None,
) -> AcceleratorConfig:
    """The ``preset``, or the default in the network's format, with the units that the network needs.

    Without a preset the lines are longer if a layer needs that. With ``fuse`` it also has the units that
    only make the network faster. ``units``, such as ``"table,clamp"`` or ``"none"``, names them all instead.
    A Darknet or Caffe network gets none without ``fuse`` or ``"auto"``, so that its image still runs on the
    core of release 0.1.0.
    """
    usual = AUTO if fuse or network.numerics.is_imported else "none"
    names = parse_units(usual if units is None else units)
    arithmetic = default_config(_choose_arithmetic(network)).arithmetic
    config = (
        default_accelerator(arithmetic, pes) if preset is None else _preset_for(network, arithmetic, preset)
    )

    def equip(engine: EngineConfig) -> EngineConfig:
        engine = with_units(engine, names)
        if AUTO not in names:
            return engine
        for layer in network.layers:
            engine = fewest_units(engine, frozenset(Unit), partial(_left_by_core, network, layer, fuse))
        return with_units(engine, _options_for_speed(network, engine, fuse=fuse))

    return replace(
        config, engine=equip(config.engine) if preset else _with_lines_for(network, config.engine, equip)
    )


def _preset_for(network: Network, arithmetic: Float32 | Arithmetic, preset: str) -> AcceleratorConfig:
    config = find_preset(preset).config
    if network.is_quantized and arithmetic is FLOAT32:
        raise Macc9Error(
            f"{network.source}: none of its layers computes in int8, so preset {preset} has nothing to "
            "run. `macc9 info` shows where each layer runs, and why"
        )
    if arithmetic == config.engine.arithmetic:
        return config
    chains = [chain for layer in network.layers if network.has_weights and (chain := chain_of(layer))]
    if not _runs_every_convolution(chains, config.engine):
        advice = "Quantise the float model with" if network.is_quantized else "Add"
        raise Macc9Error(
            f"{network.source}: expected a model in int8 for preset {preset}, found {arithmetic}. "
            f"{advice} --format int8, or leave out --preset"
        )
    return config


def _left_by_core(network: Network, layer: Layer, fuse: bool, engine: EngineConfig) -> int:
    """With ``fuse``, a sum that takes a value a clock counts as not quite done."""
    if not is_for_mover(layer):
        return _left_by_engine(network, layer, engine)
    try:
        moves = plan_moves(network, layer, AcceleratorConfig(engine)).moves
    except Declined:
        return ALL_OF_IT
    return int(fuse and any(move.kind is Kind.ADD_ACTIVATE for move in moves))


def _options_for_speed(network: Network, engine: EngineConfig, *, fuse: bool) -> list[str]:
    """Keeping the input comes with any other unit. Alone, it comes only with ``fuse``."""
    has_long_pools = engine.units & {Unit.LARGE_POOL, Unit.AVERAGE_POOL}
    wanted = {
        DEPTHWISE: most_ways(engine) > 1 and (has_long_pools or any(map(_is_depthwise, network.layers))),
        OUTPUT_POOL: fuse and engine.beat_values > 1 and any(pooled_convolutions(network)),
    }
    names = [name for name, is_wanted in wanted.items() if is_wanted]
    return [*names, KEEP_INPUT] if names or engine.units or (fuse and engine.lanes > 1) else []


def _is_depthwise(layer: Layer) -> bool:
    core = layer.operation.core
    convolution = as_integer_convolution(core) or as_float_convolution(core)
    return bool(
        convolution and 1 < convolution.groups == convolution.filters and convolution.weights.shape[1] == 1
    )
