"""The engine's one kind of block RAM."""

from amaranth import Module, Shape
from amaranth.lib import memory
from amaranth.lib.wiring import In, Out

from ..library import Repeated


class BlockRam(Repeated):
    """A simple dual-port RAM; ``read_data`` follows ``read_address`` by one clock.

    The engine uses a word only after writing it, and never in the clock of a write to it. So neither
    the initial contents nor the result of a collision matter, and any vendor's RAM can stand in.
    ``in_logic`` asks synthesis for LUT memory, on a part that has no block to spare.

    Ports
    -----
    write_enable : In(1)
    write_address, read_address : In(range(depth))
    write_data : In(shape)
    read_data : Out(shape)
    """

    def __init__(self, shape: Shape | int, depth: int, *, in_logic: bool = False) -> None:
        self.shape, self.depth, self.in_logic = self.parameters = Shape.cast(shape), depth, in_logic
        self.kind = f"{'lut_' * in_logic}ram_{depth}x{self.shape.width}"
        super().__init__(
            {
                "write_enable": In(1),
                "write_address": In(range(depth)),
                "write_data": In(shape),
                "read_address": In(range(depth)),
                "read_data": Out(shape),
            }
        )

    def logic(self) -> Module:
        m = Module()
        attributes = {"no_rw_check": 1} | ({"ram_style": "distributed"} if self.in_logic else {})
        m.submodules.words = words = memory.Memory(
            shape=self.shape, depth=self.depth, init=[], attrs=attributes
        )
        writer, reader = words.write_port(), words.read_port()
        m.d.comb += [
            writer.en.eq(self.write_enable),
            writer.addr.eq(self.write_address),
            writer.data.eq(self.write_data),
            reader.addr.eq(self.read_address),
            self.read_data.eq(reader.data),
        ]
        return m
