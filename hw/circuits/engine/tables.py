"""Tables of 256 codes, for the finishers to look their outputs up in."""

from amaranth import Cat, Module, Signal
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from ...spec.engine import EngineConfig
from ...spec.units import TABLE_BITS
from ..arithmetic import delay, stage
from .ram import BlockRam

SLOTS = 4
"""One table is in use, one is still in the finishers' pipeline, and two may be loading."""


class TableQueue(wiring.Component):
    """Holds the tables of one job, so that the next job's weights need not wait behind them.

    Ports
    -----
    i : In(stream)
    room : In(1)
        Take a beat, if there is one.
    valid : Out(1)
    beat : Out(beat_bits)
        What was taken, two clocks later.
    taken : Out(1)
    """

    def __init__(self, config: EngineConfig) -> None:
        self.config = config
        beats = stream.Signature(config.beat_bits)
        members = {"i": In(beats), "room": In(1), "taken": Out(1), "valid": Out(1)}
        super().__init__(members | {"beat": Out(config.beat_bits)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        config = self.config
        depth = max(8, 1 << (config.filters * config.table_beats - 1).bit_length())
        m.submodules.ram = ram = BlockRam(config.beat_bits, depth, in_logic=config.tables_in_logic)
        level = Signal(range(depth + 1))
        writes = stage(m, "writes", self.i.valid & self.i.ready)
        m.d.comb += [
            self.taken.eq(self.room & level.any()),
            ram.write_data.eq(stage(m, "arrived", self.i.payload, registered=True)),
            self.beat.eq(stage(m, "fetched", ram.read_data, registered=True)),
        ]
        fetching = Signal()
        m.d.sync += [
            # Two beats may be on their way in.
            self.i.ready.eq(level < depth - 2),
            ram.write_enable.eq(writes),
            ram.write_address.eq(ram.write_address + ram.write_enable),
            ram.read_address.eq(ram.read_address + self.taken),
            level.eq(level + ram.write_enable - self.taken),
            fetching.eq(self.taken),
            self.valid.eq(fetching),
        ]
        return m


class Tables(wiring.Component):
    """A ring of tables, with a copy for each finisher. ``o`` follows ``codes`` by ``latency`` clocks.

    Ports
    -----
    i : In(stream)
        Tables, in the order of their use. Entry n is for the code whose bits are n.
    ready : Out(1)
        A whole table is waiting.
    claim : In(1)
        Takes it.
    release : In(1)
        ``codes`` are the last for their table. Those that follow use the next.
    codes : In(8).array(finishers)
    o : Out(8).array(finishers)
    """

    latency = 4

    def __init__(self, config: EngineConfig) -> None:
        self.config = config
        super().__init__(
            {
                "i": In(stream.Signature(config.beat_bits)),
                "ready": Out(1),
                "claim": In(1),
                "release": In(1),
                "codes": In(TABLE_BITS).array(config.finishers),
                "o": Out(TABLE_BITS).array(config.finishers),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        config = self.config
        m.submodules.queue = queue = TableQueue(config)
        wiring.connect(m, wiring.flipped(self.i), queue.i)
        beat_bits, place_bits = ((each - 1).bit_length() for each in (config.table_beats, config.beat_values))
        free = Signal(range(SLOTS + 1), init=SLOTS)
        waiting = Signal(range(SLOTS + 1))
        taken = Signal(beat_bits)
        written = Signal(range(SLOTS * config.table_beats))
        slot = Signal(range(SLOTS))
        m.d.comb += [queue.room.eq(free.any()), self.ready.eq(waiting.any())]
        m.d.sync += [
            taken.eq(taken + queue.taken),
            written.eq(written + queue.valid),
            free.eq(free + self.release - (queue.taken & taken.all())),
            waiting.eq(waiting + (queue.valid & written[:beat_bits].all()) - self.claim),
            slot.eq(slot + self.release),
        ]
        for index, (code, output) in enumerate(zip(self.codes, self.o, strict=True)):
            ram = BlockRam(config.beat_bits, SLOTS * config.table_beats, in_logic=config.tables_in_logic)
            m.submodules[f"copy_{index}"] = ram
            address = stage(m, f"address_{index}", Cat(code[place_bits:], slot), registered=True)
            m.d.comb += [
                ram.write_enable.eq(queue.valid),
                ram.write_address.eq(written),
                ram.write_data.eq(queue.beat),
                ram.read_address.eq(address),
            ]
            entries = stage(m, f"entries_{index}", ram.read_data, registered=True)
            entry = entries.word_select(delay(m, f"place_{index}", code[:place_bits], 3), TABLE_BITS)
            m.d.comb += output.eq(stage(m, f"entry_{index}", entry, registered=True))
        return m
