"""The drain: reads finished sums one output channel at a time, and packs the outputs into beats."""

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import fifo, stream, wiring
from amaranth.lib.wiring import In, Out

from ...spec.command import record_layout
from ...spec.engine import EngineConfig
from ..arithmetic import delay
from .finish import SETTINGS, Finisher
from .layouts import job_layout, join
from .results import ResultBuffer, result_port

OUTPUT_DEPTH = 32


class Drain(wiring.Component):
    """Reads only while the output queue has room for all that is on its way, so the finishers never stall.

    Ports
    -----
    jobs : In(stream)
    records : In(stream)
        One for each filter of a convolution.
    results : Out(result_port)
    o : Out(stream)
    """

    def __init__(self, config: EngineConfig) -> None:
        self.config = config
        super().__init__(
            {
                "jobs": In(
                    stream.Signature(job_layout(config, "filters", "pixels", "output_beats", *SETTINGS))
                ),
                "records": In(stream.Signature(record_layout(config))),
                "results": Out(result_port(config)),
                "o": Out(stream.Signature(config.beat_bits)),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        config, job, results = self.config, self.jobs.payload, self.results
        m.submodules.finisher = finisher = Finisher(config)
        m.submodules.queue = queue = fifo.SyncFIFOBuffered(width=config.beat_bits, depth=OUTPUT_DEPTH + 1)
        wiring.connect(m, queue.r_stream, wiring.flipped(self.o))
        latency = ResultBuffer.latency + finisher.latency
        steps_per_beat = config.beat_values // config.finishers

        has_room = Signal()
        reads = Signal()
        record = Signal(record_layout(config), reset_less=True)
        last_step = Signal.like(results.step)
        pixels_left = Signal.like(job.pixels)
        m.d.sync += has_room.eq(queue.level < OUTPUT_DEPTH - latency - 4)

        with m.FSM():
            with m.State("JOB"):
                m.d.sync += [results.filter.eq(0), last_step.eq(job.output_beats * steps_per_beat - 1)]
                with m.If(self.jobs.valid & results.ready):
                    m.next = "FILTER"

            with m.State("FILTER"):
                m.d.comb += self.records.ready.eq(~job.pool)
                m.d.sync += [record.eq(self.records.payload), results.step.eq(0), pixels_left.eq(job.pixels)]
                with m.If(self.records.valid | job.pool):
                    m.next = "READ"

            with m.State("READ"):
                with m.If(has_room):
                    m.d.comb += reads.eq(1)
                    m.d.sync += [
                        results.step.eq(results.step + 1),
                        pixels_left.eq(
                            Mux(pixels_left > config.finishers, pixels_left - config.finishers, 0)
                        ),
                    ]
                    with m.If(results.step == last_step):
                        m.d.sync += results.filter.eq(results.filter + 1)
                        m.next = "FILTER"
                        with m.If(results.filter + 1 == job.filters):
                            m.next = "DONE"

            with m.State("DONE"):
                m.d.comb += [self.jobs.ready.eq(1), results.release.eq(1)]
                m.next = "JOB"

        settings = Cat(job[name] for name in finisher.settings.shape().members)
        m.d.comb += [
            finisher.settings.eq(
                delay(m, "settings", finisher.settings.shape()(settings), ResultBuffer.latency)
            ),
            finisher.record.eq(delay(m, "record", record, ResultBuffer.latency)),
        ]
        m.d.comb += join(finisher.i, results.values)

        in_plane = delay(m, "in_plane", Cat(pixels_left > bank for bank in range(config.finishers)), latency)
        outputs = [Signal(config.value_bits, name=f"output_{bank}") for bank in range(config.finishers)]
        for output, value, wanted in zip(outputs, finisher.o, in_plane, strict=True):
            m.d.comb += output.eq(Mux(wanted, value, 0))

        on_the_way = Signal(latency)
        step = Signal(range(steps_per_beat))
        beat = Signal(config.beat_bits, reset_less=True)
        m.d.sync += [
            on_the_way.eq(Cat(reads, on_the_way)),
            queue.w_en.eq(on_the_way[-1] & (step == steps_per_beat - 1)),
        ]
        with m.If(on_the_way[-1]):
            m.d.sync += [beat.eq(Cat(beat[len(Cat(outputs)) :], *outputs)), step.eq(step + 1)]
        m.d.comb += queue.w_data.eq(beat)
        return m
