"""The ends of the mover's pipelines: between beats and single values, and a queue for results."""

from amaranth import Cat, Module, Signal
from amaranth.lib import stream, wiring
from amaranth.lib.fifo import SyncFIFOBuffered
from amaranth.lib.wiring import In, Out

from .buffers import BEATS, fires

__all__ = ["Packer", "ResultQueue", "Unpacker"]


class Unpacker(wiring.Component):
    """Gives the values of a beat, lowest first, then takes a clock to fetch the next beat.

    Members
    -------
    i : In(BEATS)
    o : Out(stream.Signature(value_bits))
    """

    def __init__(self, value_bits: int) -> None:
        super().__init__({"i": In(BEATS), "o": Out(stream.Signature(value_bits))})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        bits = len(self.o.payload)
        beat = Signal(64, reset_less=True)
        index = Signal(range(64 // bits))
        m.d.comb += [self.i.ready.eq(~self.o.valid), self.o.payload.eq(beat)]
        with m.If(~self.o.valid):
            m.d.sync += [beat.eq(self.i.payload), index.eq(0), self.o.valid.eq(self.i.valid)]
        with m.Elif(self.o.ready):
            m.d.sync += [beat.eq(beat[bits:]), index.eq(index + 1), self.o.valid.eq(~index.all())]
        return m


class Packer(wiring.Component):
    """Gathers values into a beat, then takes a clock to pass it on.

    Members
    -------
    i : In(stream.Signature(value_bits))
    o : Out(BEATS)
    """

    def __init__(self, value_bits: int) -> None:
        super().__init__({"i": In(stream.Signature(value_bits)), "o": Out(BEATS)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        bits = len(self.i.payload)
        index = Signal(range(64 // bits))
        m.d.comb += self.i.ready.eq(~self.o.valid)
        with m.If(fires(self.i)):
            m.d.sync += self.o.payload.word_select(index, bits).eq(self.i.payload)
            m.d.sync += [index.eq(index + 1), self.o.valid.eq(index.all())]
        with m.If(fires(self.o)):
            m.d.sync += [index.eq(0), self.o.valid.eq(0)]
        return m


class ResultQueue(wiring.Component):
    """Ends a pipeline of ``latency`` clocks that never stalls, and so needs no enable.

    Members
    -------
    has_room : Out(1)
        A result may be started.
    started : In(1)
    i : In(bits)
        The result that was started ``latency`` clocks ago.
    o : Out(stream.Signature(bits))
    """

    def __init__(self, bits: int, latency: int) -> None:
        self._latency = latency
        super().__init__(
            {"has_room": Out(1), "started": In(1), "i": In(bits), "o": Out(stream.Signature(bits))}
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        depth = 1 << (self._latency + 6).bit_length()
        m.submodules.queue = queue = SyncFIFOBuffered(width=len(self.i), depth=depth + 1)
        wiring.connect(m, queue.r_stream, wiring.flipped(self.o))
        on_the_way = Signal(self._latency)
        m.d.sync += [
            on_the_way.eq(Cat(self.started, on_the_way)),
            self.has_room.eq(queue.level < depth - self._latency - 2),
        ]
        m.d.comb += [queue.w_data.eq(self.i), queue.w_en.eq(on_the_way[-1])]
        return m
