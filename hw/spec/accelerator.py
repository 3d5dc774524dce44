"""What is fixed when an accelerator is built, and the builds that are sized for real parts."""

import zlib
from dataclasses import dataclass
from functools import cached_property

from ...golden.errors import Macc9Error
from ...golden.formats import parse_arithmetic
from .command import command_fields
from .engine import EngineConfig
from .registers import VERSION

__all__ = [
    "PRESETS",
    "AcceleratorConfig",
    "Preset",
    "find_preset",
]

DEFAULT_CLOCK = 100
"""MHz."""
BEAT_BYTES = 8
MAX_BURST = 16
"""Beats. The limit of AXI3 too, so the ports of a Zynq-7000 need not split a burst."""
READ_AHEAD = 128
"""Beats that a reader may have asked for and not yet passed on. They hide as many clocks of latency."""
QUEUED_BEATS = 128
"""Beats that wait in the writer."""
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
        sizes = (engine.pes, engine.lanes, engine.tile, engine.line, *[engine.ways] * (engine.ways > 1))
        units = sorted(map(str, engine.units))
        return zlib.crc32(repr((VERSION, formats, sizes, command_fields(engine), *units)).encode())


@dataclass(frozen=True)
class Preset:
    """A build that fits the part of the same name, and the clock that its frame rates assume."""

    config: AcceleratorConfig
    megahertz: int


_INT8 = parse_arithmetic("int8")
_ECP5 = EngineConfig(_INT8, pes=16, line=4096, finishers=4, finisher_dsps=0)
_ZYNQ = EngineConfig(
    _INT8, pes=48, lanes=3, line=4096, finishers=8, finisher_dsps=2, paired=True, tables_in_logic=True
)

PRESETS = {
    "ecp5-85f": Preset(AcceleratorConfig(_ECP5), megahertz=DEFAULT_CLOCK),
    "zynq-7020": Preset(AcceleratorConfig(_ZYNQ, buses=2), megahertz=DEFAULT_CLOCK),
}


def find_preset(name: str) -> Preset:
    if name.lower() not in PRESETS:
        raise Macc9Error(f"preset: expected {' or '.join(PRESETS)}, found {name!r}")
    return PRESETS[name.lower()]
