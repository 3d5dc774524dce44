"""Stream buffers with a register on every side, so that no long path crosses them."""

from amaranth import Module, Signal
from amaranth.hdl import ShapeLike
from amaranth.lib import stream, wiring
from amaranth.lib.fifo import SyncFIFOBuffered
from amaranth.lib.wiring import In, Out

__all__ = ["BEATS", "BeatQueue", "Slice", "fires"]

BEATS = stream.Signature(64)


def fires(port: stream.Interface) -> Signal:
    """Whether a transfer happens on this clock."""
    return port.valid & port.ready


class Slice(wiring.Component):
    """One clock of latency at full rate, with ``i.ready`` and ``o`` straight from registers.

    Members
    -------
    i : In(stream.Signature(shape))
    o : Out(stream.Signature(shape))
    """

    def __init__(self, shape: ShapeLike) -> None:
        super().__init__({"i": In(stream.Signature(shape)), "o": Out(stream.Signature(shape))})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        held = Signal.like(self.i.payload, name="held", reset_less=True)
        spare = Signal.like(self.i.payload, name="spare", reset_less=True)
        overfull = Signal()
        m.d.comb += [self.i.ready.eq(~overfull), self.o.payload.eq(held)]
        with m.If(~overfull):
            m.d.sync += spare.eq(self.i.payload)
        with m.If(self.o.ready | ~self.o.valid):
            m.d.sync += [self.o.valid.eq(overfull | self.i.valid), overfull.eq(0), held.eq(self.i.payload)]
            with m.If(overfull):
                m.d.sync += held.eq(spare)
        with m.Elif(self.i.valid):
            m.d.sync += overfull.eq(1)
        return m


class BeatQueue(wiring.Component):
    """At least ``depth`` beats in block RAM, whose slow output goes straight into a register.

    Members
    -------
    i : In(BEATS)
    o : Out(BEATS)
    """

    def __init__(self, depth: int) -> None:
        self._depth = depth
        super().__init__({"i": In(BEATS), "o": Out(BEATS)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        # One entry is the read register, which leaves a power of two for the memory.
        m.submodules.fifo = fifo = SyncFIFOBuffered(width=64, depth=self._depth + 1)
        m.submodules.last = last = Slice(64)
        wiring.connect(m, wiring.flipped(self.i), fifo.w_stream)
        wiring.connect(m, last.o, wiring.flipped(self.o))
        fetched = Signal(64, reset_less=True)
        m.d.comb += [fifo.r_en.eq(last.i.ready), last.i.payload.eq(fetched)]
        with m.If(last.i.ready):
            m.d.sync += [fetched.eq(fifo.r_data), last.i.valid.eq(fifo.r_rdy)]
        return m
