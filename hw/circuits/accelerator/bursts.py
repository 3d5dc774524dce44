"""Cutting transfers into legal bursts, and refusing any that would leave their window."""

from amaranth import Module, Mux, Signal
from amaranth.lib import data, stream, wiring
from amaranth.lib.fifo import SyncFIFOBuffered
from amaranth.lib.wiring import In, Out

from ...spec.accelerator import MAX_BURST
from ...spec.descriptor import ADDRESS_BITS
from ..arithmetic import stage
from .buffers import fires

__all__ = ["BURSTS", "TRANSFERS", "WINDOW", "Splitter"]

QUEUED_TRANSFERS = 8
BUS_ADDRESS_BITS = 29

TRANSFER = data.StructLayout(dict.fromkeys(("start", "beats", "count", "pitch"), ADDRESS_BITS))
TRANSFERS = stream.Signature(TRANSFER)
BURSTS = stream.Signature(data.StructLayout({"address": BUS_ADDRESS_BITS, "beats": range(MAX_BURST + 1)}))
WINDOW = wiring.Signature(
    {"base": Out(BUS_ADDRESS_BITS), "start": Out(ADDRESS_BITS), "end": Out(ADDRESS_BITS)}
)
"""In beats: the image's bus address, and the offsets in it that may be touched."""


class Splitter(wiring.Component):
    """Queues transfers, each ``count`` runs of ``beats`` that start ``pitch`` apart, and gives bursts.

    A burst stays within an aligned 128 bytes, so it never crosses 4 kB. A burst takes two clocks,
    a run one more, and a transfer another. A burst's payload holds for a clock after it is taken.

    Members
    -------
    window : In(WINDOW)
    i : In(TRANSFERS)
    o : Out(BURSTS)
    ends_transfer : Out(1)
        The burst on ``o`` is its transfer's last.
    idle : Out(1)
    outside : Out(1)
        A run does not lie inside the window. None of it is given, nor anything after it.
    """

    def __init__(self) -> None:
        super().__init__(
            {"window": In(WINDOW), "i": In(TRANSFERS), "o": Out(BURSTS)}
            | dict.fromkeys(("ends_transfer", "idle", "outside"), Out(1))
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.queue = queue = SyncFIFOBuffered(width=TRANSFER.size, depth=QUEUED_TRANSFERS + 1)
        wiring.connect(m, wiring.flipped(self.i), queue.w_stream)
        offered = stage(m, "offered", TRANSFER(queue.r_data))
        transfer = Signal(TRANSFER, reset_less=True)
        # A run that is let through starts below 2**28, so the next start cannot wrap in one more bit.
        start = Signal(ADDRESS_BITS + 1, reset_less=True)
        run_end = Signal(ADDRESS_BITS + 2, reset_less=True)
        address = Signal(BUS_ADDRESS_BITS, reset_less=True)
        left = Signal(ADDRESS_BITS, reset_less=True)
        too_low, last_burst, last_run, advance = (
            Signal(name=name, reset_less=True) for name in ("too_low", "last_burst", "last_run", "advance")
        )
        burst = self.o.payload
        place = (MAX_BURST - 1).bit_length()
        room = (MAX_BURST - address[:place])[: place + 1]

        m.d.comb += self.ends_transfer.eq(last_burst & last_run)
        m.d.sync += advance.eq(0)
        with m.If(advance):
            # Every burst but a run's last ends on a boundary.
            m.d.sync += [address.eq((address[place:] + 1) << place), left.eq(left - burst.beats)]

        with m.FSM():
            with m.State("TAKE"):
                m.d.comb += [queue.r_en.eq(1), self.idle.eq(queue.level == 0)]
                m.d.sync += [transfer.eq(offered), start.eq(offered.start)]
                with m.If(queue.r_rdy & offered.beats.any() & offered.count.any()):
                    m.next = "RUN"
            with m.State("RUN"):
                m.d.sync += [
                    address.eq(self.window.base + start),
                    left.eq(transfer.beats),
                    run_end.eq(start + transfer.beats),
                    too_low.eq(start < self.window.start),
                    start.eq(start + transfer.pitch),
                    transfer.count.eq(transfer.count - 1),
                    last_run.eq(transfer.count == 1),
                ]
                m.next = "SIZE"
            with m.State("SIZE"):
                ends_here = ~left[place + 1 :].any() & (left[: place + 1] <= room)
                outside = too_low | (run_end > self.window.end)
                m.d.sync += [
                    burst.address.eq(address),
                    burst.beats.eq(Mux(ends_here, left, room)),
                    last_burst.eq(ends_here),
                    self.outside.eq(outside),
                    self.o.valid.eq(~outside),
                    advance.eq(1),
                ]
                m.next = "OFFER"
            with m.State("OFFER"):
                with m.If(fires(self.o)):
                    m.d.sync += self.o.valid.eq(0)
                    with m.If(~last_burst):
                        m.next = "SIZE"
                    with m.Elif(~last_run):
                        m.next = "RUN"
                    with m.Else():
                        m.next = "TAKE"
        return m
