"""Global average pools: the sum of each plane, requantised."""

from amaranth import Cat, Module, Mux, Signal, Value, signed
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ...spec.accelerator import AcceleratorConfig
from ...spec.command import record_beats, record_layout
from ...spec.descriptor import mover_layout
from ..arithmetic import delay, stage
from ..engine.finish import feed_requantizer, make_requantizer
from ..engine.layouts import flip_signs, pixel_shape, sum_shape
from .buffers import BEATS, fires
from .serial import ResultQueue

__all__ = ["PlaneAverage"]


class PlaneAverage(wiring.Component):
    """Takes a beat a clock, and gives a beat for each plane, with its one value first.

    Members
    -------
    a : In(BEATS)
        Planes of ``command.last_beat + 1`` beats. ``command.last_values`` has a one for each value of
        that last beat which is not padding.
    b : In(BEATS)
        For each plane, a record like those of the engine's filters.
    o : Out(BEATS)
    command : In(mover_layout(config))
    """

    def __init__(self, config: AcceleratorConfig) -> None:
        self._config = config.engine
        command = In(mover_layout(config))
        super().__init__({"a": In(BEATS), "b": In(BEATS), "o": Out(BEATS), "command": command})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        config, command = self._config, self.command
        m.submodules.requantizer = requantizer = make_requantizer(config, use_dsp=False)
        tree = 1 + (config.beat_values - 1).bit_length()
        m.submodules.results = results = ResultQueue(config.value_bits, tree + 2 + requantizer.latency)
        m.d.comb += [self.o.payload.eq(results.o.payload), self.o.valid.eq(results.o.valid)]
        m.d.comb += results.o.ready.eq(self.o.ready)

        count = record_beats(config)
        words = Signal(64 * count, reset_less=True)
        filled = Signal(count)
        with m.If(fires(self.b)):
            m.d.sync += [words.eq(Cat(words[64:], self.b.payload)), filled.eq(Cat(1, filled))]

        beat = Signal.like(command.last_beat)
        is_last = Signal()
        begun = Signal()
        with m.If(fires(self.a)):
            m.d.sync += [beat.eq(beat + 1), is_last.eq(beat + 1 == command.last_beat), begun.eq(1)]
            with m.If(is_last):
                m.d.sync += [beat.eq(0), is_last.eq(command.last_beat == 0), begun.eq(0), filled.eq(0)]
        with m.Elif(~begun):
            m.d.sync += is_last.eq(command.last_beat == 0)
        m.d.comb += [
            self.b.ready.eq(~filled[-1]),
            self.a.ready.eq(~is_last | filled[-1] & results.has_room),
            results.started.eq(fires(self.a) & is_last),
        ]

        adds = Signal(tree)
        restarts = Signal(tree + 1, init=(2 << tree) - 1)
        m.d.sync += [adds.eq(Cat(fires(self.a), adds)), restarts.eq(Cat(results.started, restarts))]
        total = Signal(sum_shape(config), reset_less=True)
        m.d.sync += total.eq(Mux(restarts[-1], 0, total) + Mux(adds[-1], self._beat_sum(m, is_last, tree), 0))

        layout = record_layout(config)
        record = delay(m, "record", layout(words[: layout.size]), tree + 1)
        biased = stage(m, "biased", (total + record.bias)[: len(total)], registered=True)
        feed_requantizer(m, requantizer, biased, delay(m, "scaling", record, 1), command)
        code = Signal(signed(config.value_bits))
        m.d.comb += [
            code.eq(requantizer.o),
            results.i.eq(flip_signs(code, len(code), command, "unsigned_output")),
        ]
        return m

    def _beat_sum(self, m: Module, is_last: Value, clocks: int) -> Value:
        config, terms = self._config, []
        beat = stage(
            m, "codes", flip_signs(self.a.payload, config.value_bits, self.command, "unsigned_input")
        )
        for lane in range(config.beat_values):
            code = beat.word_select(lane, config.value_bits)[: pixel_shape(config).width].as_signed()
            terms.append(Mux(~is_last | self.command.last_values[lane], code, 0))
        for level in range(clocks):
            held = [stage(m, f"sum_{level}_{n}", each, registered=True) for n, each in enumerate(terms)]
            terms = [first + second for first, second in zip(held[::2], held[1::2], strict=False)]
        return held[0]
