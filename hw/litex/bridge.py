"""From one of the core's AXI4 masters to a native port of LiteDRAM."""

from typing import Any

from litex.gen import LiteXModule
from litex.soc.interconnect.axi import RESP_DECERR, RESP_OKAY
from litex.soc.interconnect.stream import SyncFIFO
from migen import FSM, Array, Cat, If, Mux, NextState, NextValue, Signal, log2_int

__all__ = ["BEAT_BITS", "NativeBridge"]

BEAT_BITS = 64
QUEUED_WORDS = 16
"""Each way. A read of the ECP5's DDR3 takes about as long as this many words do."""


class NativeBridge(LiteXModule):
    """Serves bursts in order, reads and writes in turn. Beats that share a word share a command.

    A native port cannot wait: it takes write data, and gives read data, when it chooses. So a write's
    command follows its data, and a read's command waits for room. A write is answered when LiteDRAM has
    taken its last word. A burst outside the memory writes nothing, and is answered with DECERR.

    It relies on what the core promises: INCR bursts of whole beats, with RREADY and BREADY always high.

    Parameters
    ----------
    bus : AXIInterface
        64 bits wide.
    port : LiteDRAMNativePort
        64 bits wide, or a power of two times that.
    origin, size : int
        The memory's bytes on the bus. ``size`` is a power of two, and ``origin`` a multiple of it.
    """

    def __init__(self, bus: Any, port: Any, *, origin: int, size: int) -> None:
        self.lanes = port.data_width // BEAT_BITS
        answer = [("id", len(bus.ar.id)), ("resp", 2)]
        lane_bits = log2_int(self.lanes)
        span = [("first_lane", lane_bits or 1), ("last_lane", lane_bits or 1)]
        self.commands = commands = SyncFIFO(port.cmd.description, QUEUED_WORDS // 2, buffered=True)
        self.reads = reads = SyncFIFO(answer + span, QUEUED_WORDS)
        self.writes = writes = SyncFIFO(answer + port.wdata.description.payload_layout, QUEUED_WORDS)

        word, lane = Signal(len(port.cmd.addr)), Signal(lane_bits or 1)
        later_beats, burst_id, resp = Signal(len(bus.ar.len)), Signal(len(bus.ar.id)), Signal(2)
        wrote_last = Signal()
        later_lanes = self.lanes - 1 - lane

        def take(channel: Any, state: str) -> list[Any]:
            beat = channel.addr[3 : log2_int(size)]
            inside = channel.addr[log2_int(size) :] == origin // size
            return [
                channel.ready.eq(1),
                NextValue(word, beat[lane_bits:]),
                NextValue(lane, beat & (self.lanes - 1)),
                NextValue(later_beats, channel.len),
                NextValue(burst_id, channel.id),
                NextValue(resp, Mux(inside, RESP_OKAY, RESP_DECERR)),
                NextValue(wrote_last, state == "WRITE"),
                NextState(state),
            ]

        def command(queue: Any) -> list[Any]:
            return [
                commands.sink.valid.eq(1),
                queue.sink.valid.eq(1),
                NextValue(word, word + 1),
                NextValue(lane, 0),
                If(queue.sink.last, NextState("IDLE")),
            ]

        self.fsm = fsm = FSM()
        write_next = bus.aw.valid & ~(wrote_last & bus.ar.valid)
        fsm.act("IDLE", If(write_next, take(bus.aw, "WRITE")).Elif(bus.ar.valid, take(bus.ar, "READ")))
        fsm.act(
            "READ",
            If(
                commands.sink.ready & reads.sink.ready,
                NextValue(later_beats, later_beats - later_lanes - 1),
                command(reads),
            ),
        )
        ends_word = bus.w.last | (lane == self.lanes - 1)
        fsm.act(
            "WRITE",
            commands.sink.we.eq(1),
            bus.w.ready.eq(commands.sink.ready & writes.sink.ready),
            If(bus.w.valid & bus.w.ready, If(ends_word, command(writes)).Else(NextValue(lane, lane + 1))),
        )
        self.comb += [
            commands.sink.addr.eq(word),
            commands.source.connect(port.cmd),
            [[queue.sink.id.eq(burst_id), queue.sink.resp.eq(resp)] for queue in (reads, writes)],
            reads.sink.last.eq(later_beats <= later_lanes),
            reads.sink.first_lane.eq(lane),
            reads.sink.last_lane.eq(Mux(reads.sink.last, lane + later_beats, self.lanes - 1)),
            writes.sink.last.eq(bus.w.last),
        ]
        self._gather_beats(bus.w, lane, Mux(resp == RESP_OKAY, bus.w.strb, 0))
        self._answer_writes(bus.b, port.wdata)
        self._answer_reads(bus.r, port.rdata)

    def _gather_beats(self, beats: Any, lane: Any, strobes: Any) -> None:
        """The word to write: the beat on the bus, beside those that came before it."""
        data, enables = [], []
        for number in range(self.lanes):
            held, held_strobes, is_current = Signal(BEAT_BITS, reset_less=True), Signal(8), lane == number
            self.sync += If(is_current, held.eq(beats.data))
            self.sync += If(self.writes.sink.valid, held_strobes.eq(0)).Elif(
                beats.valid & beats.ready & is_current, held_strobes.eq(strobes)
            )
            data.append(beats.data if number == self.lanes - 1 else Mux(is_current, beats.data, held))
            enables.append(Mux(is_current, strobes, held_strobes))
        self.comb += [self.writes.sink.data.eq(Cat(data)), self.writes.sink.we.eq(Cat(enables))]

    def _answer_writes(self, answers: Any, words: Any) -> None:
        write = self.writes.source
        self.comb += write.connect(words, keep={"valid", "ready", "data", "we"})
        self.sync += [
            answers.valid.eq(write.valid & write.ready & write.last),
            answers.id.eq(write.id),
            answers.resp.eq(write.resp),
        ]

    def _answer_reads(self, beats: Any, words: Any) -> None:
        self.words = queue = SyncFIFO(words.description, QUEUED_WORDS)
        read, word = self.reads.source, queue.source
        sent, lane = Signal.like(read.first_lane), Signal.like(read.first_lane)
        ends_word = word.valid & (lane == read.last_lane)
        parts = Array(word.data[BEAT_BITS * n : BEAT_BITS * (n + 1)] for n in range(self.lanes))
        self.comb += [
            words.connect(queue.sink),
            lane.eq(read.first_lane + sent),
            read.ready.eq(ends_word),
            word.ready.eq(ends_word),
        ]
        self.sync += [
            If(word.valid, sent.eq(Mux(ends_word, 0, sent + 1))),
            beats.valid.eq(word.valid),
            beats.data.eq(parts[lane]),
            beats.last.eq(ends_word & read.last),
            beats.id.eq(read.id),
            beats.resp.eq(read.resp),
        ]
