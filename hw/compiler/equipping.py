"""Which optional units a build needs for a network."""

from collections.abc import Callable, Collection
from dataclasses import replace

from ...golden.errors import Macc9Error, shorten
from ..spec.engine import DEPTHWISE, KEEP_INPUT, OUTPUT_POOL, EngineConfig
from ..spec.units import MULTIPLIERS, Unit, Units

__all__ = ["AUTO", "UNIT_NAMES", "fewest_units", "parse_units", "with_units"]

UNIT_NAMES = (*map(str, Unit), DEPTHWISE, KEEP_INPUT, OUTPUT_POOL)
AUTO = "auto"
"""In a list of units, it stands for those that the network needs."""
MOST_WAYS = 4


def parse_units(text: str) -> list[str]:
    """The names in a list such as ``table,clamp``, or in ``none``."""
    names = [name for each in text.split(",") if (name := each.strip().lower()) not in ("", "none")]
    for name in names:
        if name not in (*UNIT_NAMES, AUTO):
            raise Macc9Error(
                f"units: expected none, auto, or some of {', '.join(UNIT_NAMES)}; found {shorten(name)}"
            )
    return names


def most_ways(config: EngineConfig) -> int:
    room = min(MOST_WAYS, config.beat_values, config.filters // config.lanes, config.beats(config.line) // 2)
    return 1 if config.paired and config.lanes == 1 else 1 << room.bit_length() - 1


def with_units(config: EngineConfig, names: Collection[str]) -> EngineConfig:
    """``config`` with these of ``UNIT_NAMES`` too."""
    units, dsps = config.units | {unit for unit in Unit if unit in names}, config.finisher_dsps
    if dsps and units & MULTIPLIERS and not config.units & MULTIPLIERS:
        dsps //= 2  # A wide multiplier takes twice as many.
    return replace(
        config,
        units=units,
        finisher_dsps=dsps,
        ways=most_ways(config) if DEPTHWISE in names else config.ways,
        keeps_input=config.keeps_input or KEEP_INPUT in names,
        output_pool=config.output_pool or OUTPUT_POOL in names,
    )


def fewest_units(
    config: EngineConfig, offered: Units, left_to_host: Callable[[EngineConfig], int]
) -> EngineConfig:
    """``config``, with those ``offered`` units without which more of a layer would be left to the host."""
    if (left := left_to_host(config)) == 0:
        return config
    added = set(offered & config.possible_units - config.units)
    if (least := left_to_host(with_units(config, added))) >= left:
        return config
    # A table can stand in for a clamp, and it is the larger unit.
    for unit in reversed(Unit):
        if unit in added and left_to_host(with_units(config, added - {unit})) == least:
            added.remove(unit)
    return with_units(config, added)
