"""Writing a stream of beats to memory."""

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import wiring
from amaranth.lib.fifo import SyncFIFOBuffered
from amaranth.lib.wiring import In, Out

from ...spec.accelerator import MAX_BURST, QUEUED_BEATS
from .axi import WRITE_CHANNELS, fixed_attributes
from .buffers import BEATS, BeatQueue, Slice, fires
from .bursts import TRANSFERS, WINDOW, Splitter

__all__ = ["Writer"]

QUEUED_BURSTS = 4
MAX_OUTSTANDING = 32


class Writer(wiring.Component):
    """The write channels of an AXI4 master. BREADY is always high.

    A burst starts only when all its beats are at hand, so it can finish whatever else goes wrong.

    Members
    -------
    window : In(WINDOW)
    transfers : In(TRANSFERS)
    i : In(BEATS)
    bus : Out(WRITE_CHANNELS)
    halt : In(1)
        Start no more bursts.
    quiet : Out(1)
        No burst is outstanding.
    idle : Out(1)
        As of the last clock, every transfer was in memory and no beat was left over.
    stored : Out(1)
        One more transfer is in memory. The pulse comes before ``idle``.
    moved, failed, outside : Out(1)
        A beat has left; a response was an error; a transfer does not lie inside the window.
    """

    def __init__(self) -> None:
        super().__init__(
            {
                "window": In(WINDOW),
                "transfers": In(TRANSFERS),
                "i": In(BEATS),
                "bus": Out(WRITE_CHANNELS),
                "halt": In(1),
                "quiet": Out(1),
                "idle": Out(1),
                "stored": Out(1),
                "moved": Out(1),
                "failed": Out(1),
                "outside": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        bus = self.bus
        m.submodules.splitter = splitter = Splitter()
        m.submodules.first = first = Slice(64)
        m.submodules.queue = queue = BeatQueue(QUEUED_BEATS)
        m.submodules.lengths = lengths = SyncFIFOBuffered(width=4, depth=QUEUED_BURSTS + 1)
        m.submodules.last = last = Slice(65)
        wiring.connect(m, wiring.flipped(self.window), splitter.window)
        wiring.connect(m, wiring.flipped(self.transfers), splitter.i)
        wiring.connect(m, wiring.flipped(self.i), first.i)
        wiring.connect(m, first.o, queue.i)
        m.d.comb += [self.outside.eq(splitter.outside), *fixed_attributes(bus, "aw")]

        # Addresses. Deciding takes a clock, and claiming the beats another.
        unclaimed = Signal(range(2 * QUEUED_BEATS))
        outstanding = Signal(range(MAX_OUTSTANDING + 1))
        arrived = Signal()
        answered = Signal()
        start = Signal()
        burst = splitter.o.payload
        has_room = (~bus.awvalid | bus.awready) & lengths.w_rdy & (outstanding < MAX_OUTSTANDING)
        m.d.sync += [
            start.eq(splitter.o.valid & (unclaimed >= burst.beats) & has_room & ~start & ~self.halt),
            arrived.eq(fires(queue.i)),
            answered.eq(bus.bvalid),
            unclaimed.eq(unclaimed + arrived - Mux(start, burst.beats, 0)),
            outstanding.eq(outstanding + start - answered),
        ]
        m.d.comb += [splitter.o.ready.eq(start), lengths.w_en.eq(start), lengths.w_data.eq(burst.beats - 1)]
        with m.If(start):
            m.d.sync += [bus.awvalid.eq(1), bus.awaddr.eq(burst.address << 3), bus.awlen.eq(lengths.w_data)]
        with m.Elif(bus.awready):
            m.d.sync += bus.awvalid.eq(0)

        # Data.
        sent = Signal(range(MAX_BURST))
        ends_burst = sent == lengths.r_data
        m.d.comb += [
            last.i.payload.eq(Cat(queue.o.payload, ends_burst)),
            last.i.valid.eq(queue.o.valid & lengths.r_rdy),
            queue.o.ready.eq(last.i.ready & lengths.r_rdy),
            lengths.r_en.eq(fires(last.i) & ends_burst),
            Cat(bus.wdata, bus.wlast).eq(last.o.payload),
            bus.wvalid.eq(last.o.valid),
            last.o.ready.eq(bus.wready),
            bus.wstrb.eq(0xFF),
            bus.bready.eq(1),
        ]
        with m.If(fires(last.i)):
            m.d.sync += sent.eq(Mux(ends_burst, 0, sent + 1))

        # Responses, which come in the order of their bursts.
        m.submodules.endings = endings = SyncFIFOBuffered(width=1, depth=MAX_OUTSTANDING + 1)
        m.d.comb += [
            endings.w_en.eq(start),
            endings.w_data.eq(splitter.ends_transfer),
            endings.r_en.eq(answered),
        ]
        m.d.sync += self.stored.eq(answered & endings.r_data)

        quiet = ~start & (outstanding == 0)
        m.d.sync += [
            self.moved.eq(bus.wvalid & bus.wready),
            self.failed.eq(bus.bvalid & bus.bresp[1]),
            self.quiet.eq(quiet),
            self.idle.eq(quiet & splitter.idle & (unclaimed == 0)),
        ]
        return m
