"""The handshakes between the engine's buffers."""

from macc9.golden.formats import parse_arithmetic
from macc9.hw.designs import Design
from macc9.hw.spec import EngineConfig

from .designs import design
from .proof import Bug
from .temporal import ForAllTime, properties

_SMALL = EngineConfig(parse_arithmetic("int8"), pes=1, tile=16, line=16)


def _buffers(name, config, bugs):
    return ForAllTime(
        name=f"buffers of {name}",
        design=design(name.replace(" ", "-"), Design("engine", config).verilog),
        properties={"": properties("buffers").replace("TILE", str(config.tile))},
        cuts=("drain.finisher",),
        bugs=bugs,
    )


PROOFS = [
    _buffers(
        "a small engine",
        _SMALL,
        (Bug("lines_in_use_are_not_written", "loading & (free_halves != 2'd0)", "loading", "lines"),),
    ),
    ForAllTime(
        name="output queue of zynq-7020",
        design="zynq-7020",
        path="engine.drain",
        properties={"": properties("drain")},
        cuts=("finisher",),
        depth=24,
        bugs=(Bug("no_beat_is_lost", "has_room <= queue__level <", "has_room <= queue__level - 8 <"),),
    ),
]
