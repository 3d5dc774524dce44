"""The PE array with its accumulators, and the max pool beside it."""

from collections.abc import Sequence

from amaranth import Module, Mux, Signal, Value
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from ....golden.formats import Arithmetic
from ...spec.engine import TAPS, EngineConfig
from ..arithmetic import FloatAdder, delay, stage
from ..pe import FixedPE, FixedPEPair, FloatPE
from .layouts import delay_tag, join, pixel_shape, result_shape, sum_shape, tag_layout, weight_shape
from .pool import CARRYING_POOLS, CarryingPool, MaxOfNine
from .ram import BlockRam
from .window import WindowGenerator

# A sum is read from block RAM, and registered, before it is needed.
RECALL_LATENCY = 2


class PEArray(wiring.Component):
    """Every filter sees the same windows, and keeps one running total for each pixel of the tile.

    Window ``n`` of a further way goes to filter ``n`` alone. It repeats its lane's first way, except in a
    depthwise job, whose weights are zero in the filter's other lanes.

    Ports
    -----
    tag : In(tag_layout)
        Comes ``WindowGenerator.latency`` clocks ahead of its window.
    pixels : In(pixel).array(windows, 9)
    skip : In(9)
    weights : In(weight).array(filters, lanes, 9)
    swap : Out(1)
        Asks for the next weights, one clock before a convolution's pass arrives.
    result_tag : Out(tag_layout)
        Comes a clock ahead of its results.
    results : Out(result).array(filters)
        The totals so far or, for a pool, the largest pixel of each window.
    """

    def __init__(self, config: EngineConfig) -> None:
        self.config = config
        super().__init__(
            {
                "tag": In(tag_layout(config)),
                "pixels": In(pixel_shape(config)).array(config.windows, TAPS),
                "skip": In(TAPS),
                "weights": In(weight_shape(config)).array(config.filters, config.lanes, TAPS),
                "swap": Out(1),
                "result_tag": Out(tag_layout(config)),
                "results": Out(result_shape(config)).array(config.filters),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        config = self.config
        early = delay_tag(m, self.tag, WindowGenerator.latency - RECALL_LATENCY)[-1]
        m.d.sync += self.swap.eq(early.first_pixel & ~early.role.pool)

        if isinstance(config.arithmetic, Arithmetic):
            sums, sum_latency = self._fixed_sums(m, config.arithmetic)
            add_latency = 1
            tags = delay_tag(m, early, RECALL_LATENCY + sum_latency + add_latency, name="pe_tag")
        else:
            pes = [FloatPE(stages=config.float_stages) for _ in range(config.filters)]
            sum_latency, add_latency = pes[0].latency, config.float_stages
            tags = delay_tag(m, early, RECALL_LATENCY + sum_latency + add_latency, name="pe_tag")
            sums = self._float_sums(m, pes, tags)

        # From here on, tags[n] is RECALL_LATENCY ahead of what entered the PEs n clocks ago.
        done = tags[-1]
        keeps = stage(m, "keeps", tags[-2].valid & tags[-2].role.ends_chain, registered=True)
        # The RAMs lie all over the chip. Fixed point has a clock to spare for the way back from them.
        travel = 0 if config.is_float else 1
        totals = []
        for index, addend in enumerate(sums):
            total = Signal(sum_shape(config), name=f"total_{index}", reset_less=True)
            is_carried = index < config.windows and bool(config.units & CARRYING_POOLS)
            result = Signal.like(total, name=f"result_{index}") if is_carried else total
            previous = self._recall(
                m,
                f"totals_{index}",
                read=tags[sum_latency - travel],
                clear=tags[sum_latency + 1].role.first_chain,
                write=done,
                enable=keeps,
                value=result,
                travel=travel,
            )
            if config.is_float:
                m.submodules[f"adder_{index}"] = adder = FloatAdder(latency=add_latency)
                m.d.comb += [adder.a.eq(previous), adder.b.eq(addend), total.eq(adder.o)]
            else:
                m.d.sync += total.eq(previous + addend)
            if is_carried:
                m.submodules[f"pool_{index}"] = carried = CarryingPool(config, sum_latency)
                m.d.comb += join(carried.i, self.pixels[index])
                m.d.comb += [
                    carried.skip.eq(self.skip),
                    carried.role.eq(tags[RECALL_LATENCY + sum_latency].role),
                    carried.previous.eq(previous),
                    result.eq(Mux(done.role.pool, carried.o, total)),
                ]
            totals.append(result)

        for lane, pixels in enumerate(() if config.units & CARRYING_POOLS else self.pixels):
            m.submodules[f"pool_{lane}"] = pool = MaxOfNine(config)
            m.d.comb += join(pool.i, pixels)
            largest = delay(m, f"largest_{lane}", pool.o, sum_latency + add_latency - pool.latency)
            totals[lane] = Mux(done.role.pool, largest, totals[lane])
        m.d.comb += join(self.results, totals)
        m.d.comb += self.result_tag.eq(tags[-2])
        return m

    def _float_sums(self, m: Module, pes: Sequence[FloatPE], tags: Sequence[data.View]) -> list[Value]:
        """One PE a filter. Its sum is kept, so that the next pass can carry on with the chain."""
        for index, pe in enumerate(pes):
            m.submodules[f"pe_{index}"] = pe
            done = tags[RECALL_LATENCY + pe.latency]
            carry = self._recall(
                m,
                f"chains_{index}",
                read=tags[0],
                clear=tags[1].role.starts_chain,
                write=done,
                enable=done.valid & ~done.role.ends_chain,
                value=pe.o,
            )
            m.d.comb += [pe.skip.eq(self.skip), pe.carry.eq(carry)]
            m.d.comb += join(pe.x, self._window(index, 0)) + join(pe.w, self.weights[index][0])
        return [pe.o for pe in pes]

    def _window(self, first: int, lane: int) -> list[Value]:
        """What the PE of filter ``first`` sees in ``lane``, or the pair that begins with it."""
        config = self.config
        own = (n for n in range(lane, config.windows, config.lanes) if first <= n <= first + config.paired)
        return list(self.pixels[next(own, lane)])

    def _fixed_sums(self, m: Module, arithmetic: Arithmetic) -> tuple[list[Value], int]:
        """The sum over each filter's lanes, and its latency."""
        config = self.config
        lane_sums: list[list[Value]] = [[] for _ in range(config.filters)]
        for lane in range(config.lanes):
            for first in range(0, config.filters, 1 + config.paired):
                pe = FixedPEPair(arithmetic) if config.paired else FixedPE(arithmetic)
                m.submodules[f"pe_{first}_{lane}"] = pe
                m.d.comb += join(pe.x, self._window(first, lane))
                halves = zip(pe.w, pe.o, strict=True) if config.paired else [(pe.w, pe.o)]
                for index, (weights, output) in enumerate(halves, first):
                    m.d.comb += join(weights, self.weights[index][lane])
                    lane_sums[index].append(output)
        extra = int(config.lanes > 1)
        sums = [sum(terms[1:], terms[0]) for terms in lane_sums]
        return [delay(m, f"lanes_sum_{n}", each, extra) for n, each in enumerate(sums)], pe.latency + extra

    def _recall(
        self,
        m: Module,
        name: str,
        *,
        read: data.View,
        clear: Value,
        write: data.View,
        enable: Value,
        value: Value,
        travel: int = 0,
    ) -> Value:
        """Keep ``value`` for each pixel. Returns what was kept for pixel ``read``, or zero on ``clear``."""
        m.submodules[name] = kept = BlockRam(sum_shape(self.config), self.config.tile)
        m.d.comb += [
            kept.write_enable.eq(enable),
            kept.write_address.eq(write.pixel),
            kept.write_data.eq(value),
            kept.read_address.eq(read.pixel),
        ]
        recalled = Signal(sum_shape(self.config), name=f"{name}_recalled", reset_less=True)
        m.d.sync += recalled.eq(Mux(clear, 0, delay(m, f"{name}_word", kept.read_data, travel)))
        return recalled
