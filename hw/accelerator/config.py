"""What is fixed when an accelerator is built, and the builds that are sized for real parts."""

import zlib
from dataclasses import dataclass, replace
from functools import cached_property

from ...golden.errors import Macc9Error
from ...golden.formats import Arithmetic, Float32, parse_arithmetic
from ...golden.network import Network
from ..engine import EngineConfig, choose_config, default_config, place
from ..engine.command import command_fields
from ..engine.config import MAX_BUFFER
from .registers import VERSION

__all__ = [
    "PRESETS",
    "AcceleratorConfig",
    "Preset",
    "choose_accelerator",
    "default_accelerator",
    "find_preset",
]

BEAT_BYTES = 8
MAX_BURST = 16
"""Beats. The limit of AXI3 too, so the ports of a Zynq-7000 need not split a burst."""
MAX_UPSAMPLE_WIDTH = 1024
MAX_UPSAMPLE_STRIDE = 16


@dataclass(frozen=True)
class AcceleratorConfig:
    """An engine, and 1 or 2 AXI4 masters of 64 bits. A second carries descriptors and weights."""

    engine: EngineConfig
    buses: int = 1

    def __post_init__(self) -> None:
        if self.buses not in (1, 2):
            raise Macc9Error(f"expected 1 or 2 buses, found {self.buses}")
        if self.engine.beat_bits != 8 * BEAT_BYTES:
            raise Macc9Error(f"expected an engine with beats of 64 bits, found {self.engine.beat_bits}")

    def describe(self) -> str:
        return f"{self.engine.describe()}, {self.buses} x 64-bit AXI4"

    @property
    def bus_names(self) -> tuple[str, ...]:
        """The prefixes of the masters' ports."""
        return ("m_axi",) if self.buses == 1 else ("m0_axi", "m1_axi")

    @cached_property
    def signature(self) -> int:
        """32 bits that differ between builds that cannot run each other's memory images."""
        engine = self.engine
        formats = (str(engine.arithmetic), str(engine.output))
        sizes = (engine.pes, engine.lanes, engine.tile, engine.line)
        return zlib.crc32(repr((VERSION, formats, sizes, command_fields(engine))).encode())


@dataclass(frozen=True)
class Preset:
    """A build that fits the part of the same name, and the clock that its frame rates assume."""

    config: AcceleratorConfig
    megahertz: int


def default_accelerator(arithmetic: Float32 | Arithmetic, pes: int | None = None) -> AcceleratorConfig:
    """The accelerator that the commands build when given only a number format."""
    engine = default_config(arithmetic, pes)
    finishers = 1 if engine.is_float else 32 // engine.value_bits
    return AcceleratorConfig(replace(engine, beat_bits=8 * BEAT_BYTES, line=4096, finishers=finishers))


_INT8 = parse_arithmetic("int8")
_ECP5 = EngineConfig(_INT8, pes=16, line=4096, finishers=4, finisher_dsps=0)
_ZYNQ = EngineConfig(_INT8, pes=48, lanes=3, line=4096, finishers=8, finisher_dsps=2, paired=True)

PRESETS = {
    "ecp5-85f": Preset(AcceleratorConfig(_ECP5), megahertz=100),
    "zynq-7020": Preset(AcceleratorConfig(_ZYNQ, buses=2), megahertz=100),
}


def find_preset(name: str) -> Preset:
    if name.lower() not in PRESETS:
        raise Macc9Error(f"preset: expected {' or '.join(PRESETS)}, found {name!r}")
    return PRESETS[name.lower()]


def choose_accelerator(
    network: Network, preset: str | None = None, pes: int | None = None
) -> AcceleratorConfig:
    """The ``preset``, or the default in the network's format, with longer lines if a layer needs them."""
    arithmetic = choose_config(network).arithmetic
    if preset is not None:
        config = find_preset(preset).config
        if arithmetic != config.engine.arithmetic:
            raise Macc9Error(
                f"{network.source}: expected a model in int8 for preset {preset}, found {arithmetic}. "
                "Add --format int8, or leave out --preset"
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
