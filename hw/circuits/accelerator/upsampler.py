"""Nearest-neighbour upsampling."""

from amaranth import Cat, Module, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.memory import Memory
from amaranth.lib.wiring import In, Out

from ...spec.accelerator import MAX_UPSAMPLE_STRIDE, MAX_UPSAMPLE_WIDTH
from .buffers import BEATS, fires
from .serial import Packer, Unpacker

__all__ = ["Upsampler"]


class Upsampler(wiring.Component):
    """Stores a row, then plays it back with each value and the row itself repeated. A value a clock.

    Members
    -------
    i : In(BEATS)
    o : Out(BEATS)
    last_column, last_row, last_copy : In
        The input's width and height and the stride, each less one. They must hold still.
    """

    def __init__(self, value_bits: int) -> None:
        self._bits = value_bits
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
        m.submodules.unpacker = unpacker = Unpacker(self._bits)
        m.submodules.packer = packer = Packer(self._bits)
        m.submodules.line = line = Memory(shape=self._bits, depth=MAX_UPSAMPLE_WIDTH, init=[])
        wiring.connect(m, wiring.flipped(self.i), unpacker.i)
        wiring.connect(m, packer.o, wiring.flipped(self.o))
        store, load = line.write_port(), line.read_port()
        playing = Signal()

        def counter(name: str, last: Value, step: Value) -> tuple[Signal, Signal]:
            """Counts from 0 to ``last`` and round again. Gives the count, and whether it is at the end."""
            count, ends = Signal.like(last, name=name), Signal(name=f"{name}_ends")
            m.d.comb += ends.eq(count == last)
            with m.If(step):
                m.d.sync += count.eq((count + 1) & (~ends).replicate(len(count)))
            return count, ends

        stored, advance = fires(unpacker.o), packer.i.ready
        played = playing & advance
        filled, full = counter("filled", self.last_column, stored)
        _, value_ends = counter("across", self.last_copy, played)
        column, columns_end = counter("column", self.last_column, played & value_ends)
        _, copies_end = counter("down", self.last_copy, played & value_ends & columns_end)
        row_ends = value_ends & columns_end & copies_end
        # The row count moves a clock late, off the long path, and before the next row can be stored.
        row_ended = Signal()
        m.d.sync += row_ended.eq(played & row_ends)
        _, final_row = counter("row", self.last_row, row_ended)

        m.d.comb += [
            unpacker.o.ready.eq(~playing & ~row_ended),
            unpacker.last.eq(full & final_row),
            store.addr.eq(filled),
            store.data.eq(unpacker.o.payload),
            store.en.eq(stored),
            load.addr.eq(column),
            load.en.eq(played),
        ]
        with m.If(stored & full):
            m.d.sync += playing.eq(1)
        with m.If(played & row_ends):
            m.d.sync += playing.eq(0)

        loading = Signal(2)
        with m.If(advance):
            m.d.sync += [
                loading.eq(Cat(playing, row_ends & final_row)),
                Cat(packer.i.valid, packer.last).eq(loading),
                packer.i.payload.eq(load.data),
            ]
        return m
