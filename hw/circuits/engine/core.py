"""The engine: line buffers, windows, weights, the PE array and the drain, joined."""

from amaranth import Cat, Module
from amaranth.lib import fifo, stream, wiring
from amaranth.lib.wiring import In, Out

from ...spec.command import command_bits
from ...spec.engine import QUEUED_JOBS, EngineConfig
from ...spec.units import Unit
from ..arithmetic import stage
from .array import PEArray
from .drain import Drain
from .layouts import job_layout, join
from .lines import LineBuffers
from .passes import PassSequencer
from .quads import QuadPool
from .results import ResultBuffer
from .weights import WeightBuffers
from .window import WindowGenerator

__all__ = ["Engine"]


class Engine(wiring.Component):
    """Runs convolutions and max pools, one job after another. docs/hardware.md has the stream orders.

    Parameters
    ----------
    config : EngineConfig

    Ports
    -----
    jobs : In(stream)
        Commands, as ``plan`` makes them.
    i : In(stream)
        Beats of input.
    weights : In(stream)
        Beats of weights and filter records.
    o : Out(stream)
        Beats of output.
    """

    def __init__(self, config: EngineConfig) -> None:
        self.config = config
        beats = stream.Signature(config.beat_bits)
        super().__init__(
            {
                "jobs": In(stream.Signature(command_bits(config))),
                "i": In(beats),
                "weights": In(beats),
                "o": Out(beats),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        config = self.config
        m.submodules.lines = lines = LineBuffers(config)
        m.submodules.weights = weights = WeightBuffers(config)
        m.submodules.passes = passes = PassSequencer(config)
        m.submodules.window = window = WindowGenerator(config)
        m.submodules.array = array = PEArray(config)
        m.submodules.results = results = ResultBuffer(config)
        m.submodules.drain = drain = Drain(config)

        readers = {"lines": lines.jobs, "weights": weights.jobs, "passes": passes.jobs, "drain": drain.jobs}
        outputs = drain.o
        if config.output_pool:
            m.submodules.quads = quads = QuadPool(config)
            wiring.connect(m, drain.o, quads.i)
            readers["quads"], outputs = quads.jobs, quads.o

        self._share_jobs(m, **readers)
        wiring.connect(m, wiring.flipped(self.i), lines.i)
        wiring.connect(m, wiring.flipped(self.weights), weights.i)
        wiring.connect(m, passes.o, window.passes)
        wiring.connect(m, window.lines, lines.read)
        wiring.connect(m, weights.records, drain.records)
        if Unit.TABLE in config.units:
            wiring.connect(m, weights.tables, drain.tables)
        wiring.connect(m, drain.results, results.read)
        wiring.connect(m, outputs, wiring.flipped(self.o))
        m.d.comb += [
            window.weights_ready.eq(weights.ready),
            window.results_ready.eq(results.ready),
            weights.claim.eq(window.weights_claim),
            weights.swap.eq(array.swap),
            array.tag.eq(window.tag),
            array.skip.eq(window.skip),
            *join(array.pixels, window.pixels),
            *join(array.weights, weights.weights),
            results.claim.eq(window.results_claim),
            results.tag.eq(array.result_tag),
            *join(results.i, array.results),
        ]
        return m

    def _share_jobs(self, m: Module, **readers: stream.Interface) -> None:
        """Give each part a queue of the fields that it reads, so that each works at its own pace."""
        job = stage(m, "job", job_layout(self.config)(self.jobs.payload))
        queues = []
        for name, reader in readers.items():
            layout = reader.payload.shape()
            m.submodules[f"{name}_jobs"] = queue = fifo.SyncFIFOBuffered(width=layout.size, depth=QUEUED_JOBS)
            m.d.comb += [
                queue.w_data.eq(Cat(job[field] for field in layout.members)),
                queue.w_en.eq(self.jobs.valid & self.jobs.ready),
                queue.r_en.eq(reader.ready),
                reader.payload.eq(queue.r_data),
                reader.valid.eq(queue.r_rdy),
            ]
            queues.append(queue)
        taken = self.jobs.valid & self.jobs.ready
        m.d.sync += self.jobs.ready.eq(Cat(queue.w_rdy for queue in queues).all() & ~taken)
