"""The result buffer: takes a pixel of every filter at once, and gives one filter's pixels in a row."""

from amaranth import Array, Cat, Module, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ...spec.engine import EngineConfig
from ..arithmetic import delay, stage
from .layouts import delay_tag, result_shape, tag_layout
from .ram import BlockRam

MUX_WAYS = 4


def result_port(config: EngineConfig) -> wiring.Signature:
    """The reading side of the result buffer, as the reader sees it.

    ``ready`` says that a job's results are complete, and ``release`` moves on to the next job's.
    ``values`` are pixels ``step * finishers`` and up of ``filter``, ``ResultBuffer.latency`` clocks later.
    """
    return wiring.Signature(
        {
            "ready": In(1),
            "release": Out(1),
            "filter": Out(range(config.filters)),
            "step": Out(range(config.tile // config.finishers)),
            "values": In(result_shape(config)).array(config.finishers),
        }
    )


class ResultBuffer(wiring.Component):
    """Two halves, so that one job's results leave while the next job's arrive.

    Ports
    -----
    ready : Out(1)
        A half is free.
    claim : In(1)
        Reserves it for a job's last pass.
    tag : In(tag_layout)
        Comes a clock ahead of its results, so that the RAMs' enables are registers.
    i : In(result).array(filters)
    read : In(result_port)
    """

    latency = 5

    def __init__(self, config: EngineConfig) -> None:
        self.config = config
        super().__init__(
            {
                "ready": Out(1),
                "claim": In(1),
                "tag": In(tag_layout(config)),
                "i": In(result_shape(config)).array(config.filters),
                "read": In(result_port(config)),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        config, read = self.config, self.read
        early, tag = delay_tag(m, self.tag, 1)
        free_halves = Signal(range(3), init=2)
        full_halves = Signal(range(3))
        write_half = Signal()
        read_half = Signal()

        completes = tag.valid & tag.role.ends_job & tag.last_pixel
        m.d.comb += [self.ready.eq(free_halves != 0), read.ready.eq(full_halves != 0)]
        m.d.sync += [
            free_halves.eq(free_halves + read.release - self.claim),
            full_halves.eq(full_halves + completes - read.release),
            write_half.eq(write_half ^ completes),
            read_half.eq(read_half ^ read.release),
        ]

        bank_bits = (config.finishers - 1).bit_length()
        write_address = Cat(tag.pixel[bank_bits:], write_half)
        read_address = stage(m, "read_address", Cat(read.step, read_half), registered=True)
        near = delay(m, "filter_in_group", read.filter % MUX_WAYS, self.latency - 2)
        far = delay(m, "group", read.filter // MUX_WAYS, self.latency - 1)
        for bank, value in enumerate(read.values):
            writes = Signal(name=f"writes_{bank}")
            m.d.sync += writes.eq(early.valid & early.role.ends_job & (early.pixel[:bank_bits] == bank))
            stored: list[Value] = []
            for index, result in enumerate(self.i):
                ram = BlockRam(result_shape(config), 2 * config.tile // config.finishers)
                m.submodules[f"filter_{index}_bank_{bank}"] = ram
                m.d.comb += [
                    ram.write_enable.eq(writes),
                    ram.write_address.eq(write_address),
                    ram.write_data.eq(result),
                    ram.read_address.eq(read_address),
                ]
                stored.append(stage(m, f"stored_{index}_bank_{bank}", ram.read_data, registered=True))
            groups = [stored[first : first + MUX_WAYS] for first in range(0, len(stored), MUX_WAYS)]
            nearest = [
                stage(m, f"group_{n}_bank_{bank}", Value.cast(Array(group)[near]), registered=True)
                for n, group in enumerate(groups)
            ]
            m.d.comb += value.eq(stage(m, f"value_{bank}", Value.cast(Array(nearest)[far]), registered=True))
        return m
