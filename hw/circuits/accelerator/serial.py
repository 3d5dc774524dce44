"""Between beats and single values, for the layers that the mover does one value a clock."""

from amaranth import Module, Signal
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from .buffers import BEATS, fires

__all__ = ["Packer", "Unpacker"]


class Unpacker(wiring.Component):
    """Gives the values of a beat, lowest first, then takes a clock to fetch the next beat.

    Members
    -------
    i : In(BEATS)
    o : Out(stream.Signature(value_bits))
    last : In(1)
        The value being taken ends a plane: drop the rest of its beat.
    """

    def __init__(self, value_bits: int) -> None:
        super().__init__({"i": In(BEATS), "o": Out(stream.Signature(value_bits)), "last": In(1)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        bits = len(self.o.payload)
        beat = Signal(64, reset_less=True)
        index = Signal(range(64 // bits))
        m.d.comb += [self.i.ready.eq(~self.o.valid), self.o.payload.eq(beat)]
        with m.If(~self.o.valid):
            m.d.sync += [beat.eq(self.i.payload), index.eq(0), self.o.valid.eq(self.i.valid)]
        with m.Elif(self.o.ready):
            m.d.sync += [
                beat.eq(beat[bits:]),
                index.eq(index + 1),
                self.o.valid.eq(~(self.last | index.all())),
            ]
        return m


class Packer(wiring.Component):
    """Gathers values into a beat, then takes a clock to pass it on.

    Members
    -------
    i : In(stream.Signature(value_bits))
    last : In(1)
        This value ends a plane: the rest of its beat is padding, of no particular value.
    o : Out(BEATS)
    """

    def __init__(self, value_bits: int) -> None:
        super().__init__({"i": In(stream.Signature(value_bits)), "last": In(1), "o": Out(BEATS)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        bits = len(self.i.payload)
        index = Signal(range(64 // bits))
        m.d.comb += self.i.ready.eq(~self.o.valid)
        with m.If(fires(self.i)):
            m.d.sync += self.o.payload.word_select(index, bits).eq(self.i.payload)
            m.d.sync += [index.eq(index + 1), self.o.valid.eq(self.last | index.all())]
        with m.If(fires(self.o)):
            m.d.sync += [index.eq(0), self.o.valid.eq(0)]
        return m
