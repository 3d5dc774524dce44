"""The drain: reads finished sums one output channel at a time, and packs the outputs into beats."""

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import fifo, stream, wiring
from amaranth.lib.wiring import In, Out

from ...spec.command import record_layout
from ...spec.engine import EngineConfig
from ...spec.units import Unit
from ..arithmetic import delay, stage
from .finish import SETTINGS, Finisher
from .layouts import flip_signs, job_layout, join
from .results import ResultBuffer, result_port
from .tables import Tables

OUTPUT_DEPTH = 32
_FIELDS = ("filters", "pixels", "output_beats", "tables", "unsigned_output", *SETTINGS)


class Drain(wiring.Component):
    """Reads only while the output queue has room for all that is on its way, so the finishers never stall.

    Ports
    -----
    jobs : In(stream)
    records : In(stream)
        One for each filter of a convolution.
    tables : In(stream)
        Only with the unit ``table``. A job has none, one for all its filters, or one for each.
    results : Out(result_port)
    o : Out(stream)
    """

    def __init__(self, config: EngineConfig) -> None:
        self.config = config
        super().__init__(
            {
                "jobs": In(stream.Signature(job_layout(config, *_FIELDS))),
                "records": In(stream.Signature(record_layout(config))),
                "results": Out(result_port(config)),
                "o": Out(stream.Signature(config.beat_bits)),
            }
            | ({"tables": In(stream.Signature(config.beat_bits))} if Unit.TABLE in config.units else {})
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        config, job, results = self.config, self.jobs.payload, self.results
        m.submodules.finisher = finisher = Finisher(config)
        tables = Tables(config) if Unit.TABLE in config.units else None
        to_codes = ResultBuffer.latency + finisher.latency
        latency = to_codes + (tables.latency + 1 if tables else 0)
        depth = max(OUTPUT_DEPTH, (latency + 24) // 16 * 16)
        m.submodules.queue = queue = fifo.SyncFIFOBuffered(width=config.beat_bits, depth=depth + 1)
        wiring.connect(m, queue.r_stream, wiring.flipped(self.o))
        steps_per_beat = config.beat_values // config.finishers

        has_room = Signal()
        reads = Signal()
        record = Signal(record_layout(config), reset_less=True)
        last_step = Signal.like(results.step)
        pixels_left = Signal.like(job.pixels)
        m.d.sync += has_room.eq(queue.level < depth - latency - 4)
        needs_table = (job.tables > 1) | (job.tables.any() & ~results.filter.any()) if tables else Const(0)
        has_table = ~needs_table | tables.ready if tables else Const(1)

        with m.FSM():
            with m.State("JOB"):
                m.d.sync += [results.filter.eq(0), last_step.eq(job.output_beats * steps_per_beat - 1)]
                with m.If(self.jobs.valid & results.ready):
                    m.next = "FILTER"

            with m.State("FILTER"):
                m.d.comb += self.records.ready.eq(~job.pool & has_table)
                m.d.sync += [record.eq(self.records.payload), results.step.eq(0), pixels_left.eq(job.pixels)]
                with m.If(self.records.valid & has_table | job.pool):
                    if tables:
                        m.d.comb += tables.claim.eq(needs_table)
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

        codes = list(finisher.o)
        if tables:
            is_spent = (job.tables > 1) | (job.tables.any() & (results.filter + 1 == job.filters))
            codes = self._look_up(m, tables, codes, reads & (results.step == last_step) & is_spent, to_codes)
        if Unit.UNSIGNED in config.units:
            signs = job_layout(config, "unsigned_output")(delay(m, "unsigned", job.unsigned_output, latency))
            codes = [flip_signs(code, config.value_bits, signs, "unsigned_output") for code in codes]

        in_plane = delay(m, "in_plane", Cat(pixels_left > bank for bank in range(config.finishers)), latency)
        outputs = [Signal(config.value_bits, name=f"output_{bank}") for bank in range(config.finishers)]
        for output, value, wanted in zip(outputs, codes, in_plane, strict=True):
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

    def _look_up(
        self, m: Module, tables: Tables, codes: list[Value], spent: Value, clocks: int
    ) -> list[Value]:
        """``codes`` come so many ``clocks`` after their read. ``spent`` marks the last read for a table."""
        m.submodules.lookup = tables
        wiring.connect(m, wiring.flipped(self.tables), tables.i)
        releases = Signal(clocks)
        m.d.sync += releases.eq(Cat(spent, releases))
        m.d.comb += [tables.release.eq(releases[-1]), *join(tables.codes, codes)]
        is_used = delay(m, "uses_table", self.jobs.payload.tables.any(), clocks + tables.latency)
        plain = (delay(m, f"plain_{n}", code, tables.latency) for n, code in enumerate(codes))
        return [
            stage(m, f"looked_up_{n}", Mux(is_used, entry, code.as_unsigned()), registered=True)
            for n, (entry, code) in enumerate(zip(tables.o, plain, strict=True))
        ]
