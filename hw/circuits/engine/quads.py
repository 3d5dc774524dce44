"""A 2x2 max pool on a convolution's way out."""

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from ...spec.command import LOWEST_FLOAT
from ...spec.engine import EngineConfig
from ..arithmetic import float_greater
from .layouts import flip_signs, job_layout


class QuadPool(wiring.Component):
    """Three clocks of latency at a beat a clock. Beats of a job without ``quads`` pass unchanged.

    With ``quads``, the four pixels of each window arrive one after another, and the largest is kept. They
    are finished outputs, so the activation need not keep their order.

    Ports
    -----
    jobs : In(stream)
    i : In(stream)
        ``output_beats`` for each of the job's ``filters``: with ``quads``, a multiple of four.
    o : Out(stream)
    """

    latency = 3

    def __init__(self, config: EngineConfig) -> None:
        self.config = config
        jobs = stream.Signature(job_layout(config, "filters", "output_beats", "quads", "unsigned_output"))
        beats = stream.Signature(config.beat_bits)
        super().__init__({"jobs": In(jobs), "i": In(beats), "o": Out(beats)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        job = Signal.like(self.jobs.payload, name="job", reset_less=True)
        beats_left = Signal.like(job.output_beats, reset_less=True)
        working = Signal()
        advance = Signal()
        m.d.comb += [
            advance.eq(self.o.ready | ~self.o.valid),
            self.jobs.ready.eq(~working),
            self.i.ready.eq(working & advance),
        ]
        with m.If(~working):
            m.d.sync += [
                working.eq(self.jobs.valid),
                job.eq(self.jobs.payload),
                beats_left.eq(self.jobs.payload.output_beats),
            ]
        with m.Elif(self.i.valid & advance):
            m.d.sync += beats_left.eq(beats_left - 1)
            with m.If(beats_left == 1):
                m.d.sync += [
                    working.eq(job.filters != 1),
                    job.filters.eq(job.filters - 1),
                    beats_left.eq(job.output_beats),
                ]

        beats = [
            Signal(self.config.beat_bits, name=f"beat_{n}", reset_less=True) for n in range(self.latency)
        ]
        signs = job_layout(self.config, "unsigned_output").members
        marks = data.StructLayout({"valid": 1, "quads": 1, **signs})
        bits = self.config.value_bits
        tags = [Signal(marks, name=f"tag_{n}") for n in range(self.latency)]
        with m.If(advance):
            m.d.sync += [
                beats[0].eq(
                    self._as_candidates(flip_signs(self.i.payload, bits, job, "unsigned_output"), job.quads)
                ),
                tags[0].valid.eq(self.i.valid & working),
                tags[0].quads.eq(job.quads),
            ]
            for name in signs:
                m.d.sync += [
                    later[name].eq(tag[name]) for later, tag in zip(tags, [job, *tags], strict=False)
                ]
            for level in (0, 1):
                self._halve(m, level, beats, tags)
        codes = flip_signs(beats[-1], bits, tags[-1], "unsigned_output")
        m.d.comb += [self.o.payload.eq(codes), self.o.valid.eq(tags[-1].valid)]
        return m

    def _halve(self, m: Module, level: int, beats: list[Signal], tags: list[data.View]) -> None:
        """Two beats become one, of the larger of each two neighbours."""
        beat, tag, halved = beats[level], tags[level], beats[level + 1]
        values = self._values(beat)
        winners = Cat(map(self._larger, values[::2], values[1::2]))
        half_full = Signal(name=f"half_full_{level}")
        m.d.sync += [
            tags[level + 1].valid.eq(tag.valid & (half_full | ~tag.quads)),
            tags[level + 1].quads.eq(tag.quads),
        ]
        with m.If(tag.valid):
            m.d.sync += [
                halved.eq(Mux(tag.quads, Cat(halved[len(winners) :], winners), beat)),
                half_full.eq(tag.quads & ~half_full),
            ]

    def _values(self, beat: Value) -> list[Value]:
        return [beat.word_select(n, self.config.value_bits) for n in range(self.config.beat_values)]

    def _larger(self, first: Value, second: Value) -> Value:
        is_float = self.config.is_float
        second_wins = float_greater(second, first) if is_float else second.as_signed() > first.as_signed()
        return Mux(second_wins, second, first)

    def _as_candidates(self, beat: Value, quads: Value) -> Value:
        """A float search starts from -FLT_MAX, so NaN and -inf never win."""
        if not self.config.is_float:
            return beat
        return Mux(
            quads, Cat(self._larger(Const(LOWEST_FLOAT, 32), each) for each in self._values(beat)), beat
        )
