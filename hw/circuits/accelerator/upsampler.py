"""Nearest-neighbour upsampling."""

from amaranth import Array, Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import data, wiring
from amaranth.lib.memory import Memory
from amaranth.lib.wiring import In, Out

from ...spec.accelerator import MAX_UPSAMPLE_STRIDE, MAX_UPSAMPLE_WIDTH
from ..arithmetic import stage
from .buffers import BEATS

__all__ = ["Upsampler"]


class Upsampler(wiring.Component):
    """Keeps the input in a ring of half beats, and plays each row once for each copy of it.

    With a stride of 2, a clock doubles a row's part of one half beat, which gives up to a beat. With another
    stride, a clock gives up to a beat of copies of one value. Each input row takes two more clocks.

    Members
    -------
    i : In(BEATS)
    o : Out(BEATS)
        The padding of a plane has no particular value.
    last_column, last_row, last_copy : In
        The input's width and height and the stride, each less one. They must hold still.
    """

    def __init__(self, value_bits: int) -> None:
        self._bits, self._lanes = value_bits, 64 // value_bits
        self._half_bits = (self._lanes // 2 - 1).bit_length()
        super().__init__(
            {
                "i": In(BEATS),
                "o": Out(BEATS),
                "last_column": In(range(MAX_UPSAMPLE_WIDTH)),
                "last_row": In(16),
                "last_copy": In(range(MAX_UPSAMPLE_STRIDE)),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        depth = 2 * MAX_UPSAMPLE_WIDTH >> self._half_bits
        m.submodules.line = line = Memory(shape=32, depth=depth, init=[], attrs={"no_rw_check": 1})
        store, load = line.write_port(), line.read_port()
        # Places count values, and have one more bit than the ring needs, to tell full from empty.
        row_start = Signal(range(4 * MAX_UPSAMPLE_WIDTH))
        written = Signal(range(2 * depth))
        has_room = Signal()
        m.d.sync += has_room.eq((written - row_start[self._half_bits :])[: len(written)] < depth - 4)
        m.d.comb += [
            store.addr.eq(written),
            store.data.eq(self.i.payload.word_select(written[0], 32)),
            store.en.eq(self.i.valid & has_room),
            self.i.ready.eq(has_room & written[0]),
        ]
        with m.If(store.en):
            m.d.sync += written.eq(written + 1)

        # A piece gives ``count`` values: those of its half beat from ``lane`` on, doubled, or copies of one.
        layout = data.StructLayout(
            {"valid": 1, "pads": 1, "lane": max(self._half_bits, 1), "count": range(self._lanes + 1)}
        )
        piece, loaded, fetched = (Signal(layout, name=name) for name in ("piece", "loaded", "fetched"))
        doubles = stage(m, "doubles", self.last_copy == 1, registered=True)
        word = Signal(32, reset_less=True)
        m.d.comb += load.en.eq(self.o.ready)
        with m.If(self.o.ready):
            place = self._play(m, piece, doubles, row_start, written)
            m.d.sync += [loaded.eq(piece), fetched.eq(loaded), word.eq(load.data)]
            self._pack(m, fetched, word, doubles)
        m.d.comb += load.addr.eq(place)
        return m

    def _play(
        self, m: Module, piece: data.View, doubles: Value, row_start: Signal, written: Signal
    ) -> Signal:
        """Drives ``piece``, and returns the address of its half beat."""
        bits, lanes = self._half_bits, self._lanes
        place, row_end = (Signal.like(row_start, name=name) for name in ("place", "row_end"))
        address = Signal(len(written) - 1, reset_less=True)
        row = Signal(16)
        down, across = (Signal.like(self.last_copy, name=name) for name in ("down", "across"))
        ends_plane = Signal()
        lane = place[:bits] if bits else Const(0)

        m.d.sync += piece.valid.eq(0)
        with m.FSM():
            with m.State("MEASURE"):
                m.d.sync += [
                    place.eq(row_start),
                    row_end.eq(row_start + self.last_column),
                    ends_plane.eq(row == self.last_row),
                    down.eq(self.last_copy),
                    across.eq(self.last_copy),
                ]
                with m.If(written != row_start[bits:]):
                    m.next = "WAIT"

            with m.State("WAIT"):
                # A row is played only when the beat that it ends in is whole.
                with m.If((row_end[bits + 1 :] - written[1:])[len(written) - 2]):
                    m.next = "PLAY"

            with m.State("PLAY"):
                ends_half = stage(m, "ends_half", place[bits:] == row_end[bits:])
                ends_copies = stage(m, "ends_copies", across < lanes)
                last_lane = Mux(ends_half, row_end[:bits], lanes // 2 - 1) if bits else 0
                copies = Mux(ends_copies, across + 1, lanes)
                m.d.sync += [
                    address.eq(place[bits:]),
                    piece.valid.eq(1),
                    piece.pads.eq(0),
                    piece.lane.eq(lane),
                    piece.count.eq(Mux(doubles, (last_lane - lane + 1).shift_left(1), copies)),
                    across.eq(Mux(ends_copies, self.last_copy, across - lanes)),
                ]
                with m.If(doubles):
                    m.d.sync += place.eq((place[bits:] + 1).shift_left(bits))
                with m.Elif(ends_copies):
                    m.d.sync += place.eq(place + 1)
                with m.If(Mux(doubles, ends_half, ends_copies & (place == row_end))):
                    m.d.sync += [place.eq(row_start), down.eq(down - 1)]
                    with m.If(down == 0):
                        m.next = "PAD"
                        with m.If(~ends_plane):
                            m.d.sync += [row_start.eq(row_end + 1), row.eq(row + 1)]
                            m.next = "MEASURE"

            with m.State("PAD"):
                next_plane = (row_end[bits + 1 :] + 1).shift_left(bits + 1)
                m.d.sync += [row_start.eq(next_plane), row.eq(0), piece.valid.eq(1), piece.pads.eq(1)]
                m.next = "MEASURE"
        return address

    def _pack(self, m: Module, piece: data.View, word: Value, doubles: Value) -> None:
        """Turn each piece to where the output beat is filled up to, and add it to that beat."""
        lanes, lane_bits = self._lanes, (self._lanes - 1).bit_length()
        values = Array(word.word_select(n, self._bits) for n in range(lanes // 2))
        filled = Signal(lane_bits)
        turned, held = (Signal(64, name=name, reset_less=True) for name in ("turned", "held"))
        is_held = Signal(lanes, reset_less=True)
        adds = Signal()
        completes = Signal()
        reached = stage(m, "reached", filled + piece.count)
        m.d.sync += [adds.eq(piece.valid), completes.eq(0)]
        with m.If(piece.valid):
            m.d.sync += [
                filled.eq(Mux(piece.pads, 0, reached)),
                completes.eq(Mux(piece.pads, filled.any(), reached[lane_bits])),
            ]
        for lane in range(lanes):
            source = (piece.lane + Mux(doubles, lane // 2 - filled[1:], 0))[: self._half_bits]
            value = values[source] if self._half_bits else values[0]
            m.d.sync += [turned.word_select(lane, self._bits).eq(value), is_held[lane].eq(filled > lane)]

        merged = Cat(
            Mux(is_held[lane], held.word_select(lane, self._bits), turned.word_select(lane, self._bits))
            for lane in range(lanes)
        )
        merged = stage(m, "merged", merged)
        m.d.sync += [self.o.payload.eq(merged), self.o.valid.eq(completes)]
        with m.If(adds):
            m.d.sync += held.eq(Mux(completes, turned, merged))
