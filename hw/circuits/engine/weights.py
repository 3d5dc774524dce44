"""The weight buffers: the weights in use, and the next pass's arriving behind them."""

from amaranth import Cat, Module, Signal
from amaranth.lib import fifo, stream, wiring
from amaranth.lib.wiring import In, Out

from ...spec.command import record_beats, record_layout
from ...spec.engine import TAPS, EngineConfig
from ...spec.units import Unit
from ..arithmetic import delay, stage
from .layouts import job_layout, join, weight_shape


class WeightBuffers(wiring.Component):
    """Splits the weight stream into each pass's weights and each filter's record.

    Ports
    -----
    jobs : In(stream)
    i : In(stream)
        For each job, ``passes`` sets of weights and then ``filters`` records, and last any ``tables``.
    ready : Out(1)
        A whole set is waiting, and no pass has claimed it.
    claim : In(1)
    swap : In(1)
        Puts the claimed set on ``weights`` from the next clock.
    weights : Out(weight).array(filters, lanes, 9)
    records : Out(stream)
    tables : Out(stream)
        Only with the unit ``table``.
    """

    def __init__(self, config: EngineConfig) -> None:
        self.config = config
        super().__init__(
            {
                "jobs": In(stream.Signature(job_layout(config, "pool", "passes", "filters", "tables"))),
                "i": In(stream.Signature(config.beat_bits)),
                "ready": Out(1),
                "claim": In(1),
                "swap": In(1),
                "weights": Out(weight_shape(config)).array(config.filters, config.lanes, TAPS),
                "records": Out(stream.Signature(record_layout(config))),
            }
            | ({"tables": Out(stream.Signature(config.beat_bits))} if Unit.TABLE in config.units else {})
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        config, job = self.config, self.jobs.payload
        m.submodules.records = records = fifo.SyncFIFOBuffered(
            width=record_layout(config).size, depth=2 * config.filters + 1
        )
        m.d.comb += [
            self.records.payload.eq(records.r_data),
            self.records.valid.eq(records.r_rdy),
            records.r_en.eq(self.records.ready),
        ]

        passes_left = Signal.like(job.passes)
        records_left = Signal.like(job.filters)
        beat = Signal(range(max(config.pass_beats, record_beats(config))))
        occupied = Signal()
        takes_weights = Signal()
        record = Signal(record_beats(config) * config.beat_bits, reset_less=True)
        m.d.comb += records.w_data.eq(record)

        has_tables = Unit.TABLE in config.units
        table_beats_left = Signal(range(config.filters * config.table_beats + 1))

        with m.If(self.claim):
            m.d.sync += self.ready.eq(0)
        with m.If(self.swap):
            m.d.sync += occupied.eq(0)

        with m.FSM():
            with m.State("JOB"):
                m.d.comb += self.jobs.ready.eq(1)
                m.d.sync += [passes_left.eq(job.passes), records_left.eq(job.filters)]
                if has_tables:
                    m.d.sync += table_beats_left.eq(
                        job.tables.shift_left((config.table_beats - 1).bit_length())
                    )
                with m.If(self.jobs.valid & ~job.pool):
                    m.next = "WEIGHTS"

            with m.State("WEIGHTS"):
                m.d.comb += [self.i.ready.eq(~occupied), takes_weights.eq(self.i.valid & ~occupied)]
                with m.If(takes_weights & (beat == config.pass_beats - 1)):
                    m.d.sync += [
                        beat.eq(0),
                        occupied.eq(1),
                        self.ready.eq(1),
                        passes_left.eq(passes_left - 1),
                    ]
                    with m.If(passes_left == 1):
                        m.next = "RECORD"
                with m.Elif(takes_weights):
                    m.d.sync += beat.eq(beat + 1)

            with m.State("RECORD"):
                m.d.comb += self.i.ready.eq(1)
                with m.If(self.i.valid):
                    m.d.sync += [
                        record.eq(Cat(record[config.beat_bits :], self.i.payload)),
                        beat.eq(beat + 1),
                    ]
                    with m.If(beat == record_beats(config) - 1):
                        m.d.sync += beat.eq(0)
                        m.next = "QUEUE"

            with m.State("QUEUE"):
                m.d.comb += records.w_en.eq(1)
                with m.If(records.w_rdy):
                    m.d.sync += records_left.eq(records_left - 1)
                    m.next = "RECORD"
                    with m.If(records_left == 1):
                        m.next = "JOB"
                        if has_tables:
                            with m.If(table_beats_left.any()):
                                m.next = "TABLES"

            if has_tables:
                with m.State("TABLES"):
                    m.d.comb += [self.i.ready.eq(self.tables.ready), self.tables.valid.eq(self.i.valid)]
                    with m.If(self.i.valid & self.tables.ready):
                        m.d.sync += table_beats_left.eq(table_beats_left - 1)
                        with m.If(table_beats_left == 1):
                            m.next = "JOB"

        if has_tables:
            m.d.comb += self.tables.payload.eq(self.i.payload)
        self._hold_weights(m, takes_weights)
        return m

    def _hold_weights(self, m: Module, takes_weights: Signal) -> None:
        config = self.config
        count = config.pass_beats
        waiting = [Signal(config.beat_bits, name=f"waiting_{n}", reset_less=True) for n in range(count)]
        in_use = [Signal(config.beat_bits, name=f"in_use_{n}", reset_less=True) for n in range(count)]
        arrived = stage(m, "arrived", self.i.payload, registered=True)
        with m.If(delay(m, "takes_weights", takes_weights, 1)):
            m.d.sync += join(waiting, [*waiting[1:], arrived])
        with m.If(self.swap):
            m.d.sync += join(in_use, waiting)

        weights = (weight for lanes in self.weights for taps in lanes for weight in taps)
        for index, weight in enumerate(weights):
            beat, place = divmod(index * config.weight_bits, config.beat_bits)
            m.d.comb += weight.eq(in_use[beat][place : place + len(weight)])
