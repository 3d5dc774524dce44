"""Reading memory: a reader for each stream, and the AXI port that readers share."""

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from ...spec.accelerator import MAX_BURST, READ_AHEAD
from ..arithmetic import stage
from .axi import READ_CHANNELS, fixed_attributes
from .buffers import BEATS, BeatQueue, fires
from .bursts import BURSTS, TRANSFERS, WINDOW, Splitter

__all__ = ["ReadPort", "Reader"]

CLIENT = wiring.Signature({"bursts": Out(BURSTS), "beats": In(stream.Signature(64, always_ready=True))})


class Reader(wiring.Component):
    """Turns transfers into a stream of beats. It asks only for what it has room for.

    Members
    -------
    window : In(WINDOW)
    transfers : In(TRANSFERS)
    port : Out(CLIENT)
    o : Out(BEATS)
    idle : Out(1)
        As of the last clock, every beat of every transfer had left.
    outside : Out(1)
    """

    def __init__(self) -> None:
        super().__init__(
            {
                "window": In(WINDOW),
                "transfers": In(TRANSFERS),
                "port": Out(CLIENT),
                "o": Out(BEATS),
                "idle": Out(1),
                "outside": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.splitter = splitter = Splitter()
        m.submodules.queue = queue = BeatQueue(READ_AHEAD)
        wiring.connect(m, wiring.flipped(self.window), splitter.window)
        wiring.connect(m, wiring.flipped(self.transfers), splitter.i)
        wiring.connect(m, queue.o, wiring.flipped(self.o))

        owed = Signal(range(READ_AHEAD + 2 * MAX_BURST))
        asked = Signal()
        passed_on = Signal()
        has_room = Signal()
        m.d.sync += [
            asked.eq(fires(splitter.o)),
            passed_on.eq(fires(self.o)),
            owed.eq(owed + Mux(asked, splitter.o.payload.beats, 0) - passed_on),
            # This lags by a burst, so it keeps room for two.
            has_room.eq(owed <= READ_AHEAD - 2 * MAX_BURST),
            self.idle.eq(splitter.idle & ~asked & (owed == 0)),
        ]
        m.d.comb += [
            self.port.bursts.payload.eq(splitter.o.payload),
            self.port.bursts.valid.eq(splitter.o.valid & has_room),
            splitter.o.ready.eq(self.port.bursts.ready & has_room),
            queue.i.payload.eq(self.port.beats.payload),
            queue.i.valid.eq(self.port.beats.valid),
            self.outside.eq(splitter.outside),
        ]
        return m


class ReadPort(wiring.Component):
    """The read channels of one AXI4 master. RREADY is always high.

    A client's number is its AXI ID, and the lowest goes first. Different IDs may be answered in any
    order, or interleaved.

    Parameters
    ----------
    clients : int

    Members
    -------
    clients : In(CLIENT).array(clients)
    bus : Out(READ_CHANNELS)
    halt : In(1)
        Start no more bursts.
    quiet : Out(1)
        No burst is outstanding.
    moved, failed : Out(1)
        A beat has arrived; and it came with an error.
    """

    def __init__(self, clients: int) -> None:
        flags = {"halt": In(1), "quiet": Out(1), "moved": Out(1), "failed": Out(1)}
        super().__init__({"clients": In(CLIENT).array(clients), "bus": Out(READ_CHANNELS)} | flags)

    def elaborate(self, platform: object) -> Module:
        m = Module()
        bus = self.bus
        m.d.comb += [bus.rready.eq(1), *fixed_attributes(bus, "ar")]

        free = ~bus.arvalid & ~self.halt
        wanted = Cat(client.bursts.valid for client in self.clients)
        with m.If(~bus.arvalid):
            m.d.sync += bus.arvalid.eq(wanted.any() & ~self.halt)
            for number, client in reversed(list(enumerate(self.clients))):
                with m.If(client.bursts.valid | (client is self.clients[-1])):
                    burst = client.bursts.payload
                    m.d.sync += [bus.arid.eq(number), bus.araddr.eq(burst.address << 3)]
                    m.d.sync += bus.arlen.eq((burst.beats - 1)[:4])
        with m.Elif(bus.arready):
            m.d.sync += bus.arvalid.eq(0)

        beat = stage(m, "beat", bus.rdata, registered=True)
        for number, client in enumerate(self.clients):
            m.d.comb += [client.bursts.ready.eq(free & ~wanted[:number].any()), client.beats.payload.eq(beat)]
            m.d.sync += client.beats.valid.eq(bus.rvalid & (bus.rid == number) & ~bus.rresp[1])

        outstanding = Signal(range(len(self.clients) * READ_AHEAD + 1))
        finished = Signal()
        m.d.sync += [
            finished.eq(bus.rvalid & bus.rlast),
            outstanding.eq(outstanding + (bus.arvalid & bus.arready) - finished),
            self.moved.eq(bus.rvalid),
            self.failed.eq(bus.rvalid & bus.rresp[1]),
            self.quiet.eq(~bus.arvalid & (outstanding == 0)),
        ]
        return m
