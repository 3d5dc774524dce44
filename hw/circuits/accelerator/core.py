"""The accelerator: the engine and the mover, fed from memory by a list of descriptors."""

from amaranth import Cat, ClockDomain, DomainRenamer, Module, Mux, ResetInserter
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import Out

from ...spec.accelerator import AcceleratorConfig
from ...spec.descriptor import Kind
from ...spec.registers import ErrorCode
from ..arithmetic import stage
from ..engine.core import Engine
from .axi import core_signature
from .control import Controller
from .mover import Mover
from .reading import Reader, ReadPort
from .sequencer import Sequencer
from .writing import Writer

__all__ = ["Accelerator"]


class Accelerator(wiring.Component):
    """Runs a whole network from memory: one start, one interrupt. See docs/accelerator.md.

    Parameters
    ----------
    config : AcceleratorConfig

    Members
    -------
    aclk, aresetn : In(1)
        The one clock, and its synchronous reset, active low.
    s_axi : In(AXI4_LITE)
        The registers.
    m_axi : Out(AXI4)
        With two buses: ``m0_axi`` for tensors, and ``m1_axi``, which only reads, for the rest.
    irq : Out(1)
        High from the end of a run until software clears it.
    layer : Out(16)
        The layer that is running, for a logic analyser. It may be left open.
    """

    def __init__(self, config: AcceleratorConfig) -> None:
        self.config = config
        super().__init__(core_signature(config))

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.control = control = Controller(self.config)
        wiring.connect(m, wiring.flipped(self.s_axi), control.bus)

        # Every run starts from reset. The resets of the many registers come straight from two flip-flops;
        # only the units that drive VALID on a bus must also follow aresetn at once.
        late_clear = stage(m, "late_clear", control.clear, registered=True)
        for name, reset in {"sync": ~self.aresetn, "fetch": control.clear, "compute": late_clear}.items():
            domain = ClockDomain(name, local=True)
            m.domains += domain
            m.d.comb += [domain.clk.eq(self.aclk), domain.rst.eq(reset)]
        on_bus, fetching, computing = ResetInserter(control.clear), *map(DomainRenamer, ("fetch", "compute"))

        m.submodules.engine = engine = computing(Engine(self.config.engine))
        m.submodules.mover = mover = computing(Mover(self.config))
        m.submodules.sequencer = sequencer = fetching(Sequencer(self.config))
        m.submodules.descriptor_reader = descriptors = fetching(Reader())
        m.submodules.weight_reader = weights = fetching(Reader())
        m.submodules.input_reader = inputs = fetching(Reader())
        m.submodules.writer = writer = on_bus(Writer())
        readers = [descriptors, weights, inputs]
        groups = [readers] if self.config.buses == 1 else [[inputs], [descriptors, weights]]
        ports = [on_bus(ReadPort(len(group))) for group in groups]

        for name, port, group in zip(self.config.bus_names, ports, groups, strict=True):
            m.submodules[f"{name}_reads"] = port
            _attach(m, port.bus, getattr(self, name))
            m.d.comb += port.halt.eq(control.halt)
            for reader, client in zip(group, port.clients, strict=True):
                wiring.connect(m, reader.port, client)
                wiring.connect(m, control.readable, reader.window)
        _attach(m, writer.bus, getattr(self, self.config.bus_names[0]))
        wiring.connect(m, control.writable, writer.window)

        wiring.connect(m, control.program, descriptors.transfers)
        wiring.connect(m, descriptors.o, sequencer.i)
        wiring.connect(m, sequencer.input, inputs.transfers)
        wiring.connect(m, sequencer.weights, weights.transfers)
        wiring.connect(m, sequencer.output, writer.transfers)
        wiring.connect(m, sequencer.jobs, engine.jobs)
        _share_streams(m, sequencer, engine, mover, inputs=inputs.o, weights=weights.o, outputs=writer.i)

        faults = {
            ErrorCode.READ_RESPONSE: Cat(port.failed for port in ports).any(),
            ErrorCode.WRITE_RESPONSE: writer.failed,
            ErrorCode.CHECKSUM: sequencer.damaged,
            ErrorCode.WRONG_BUILD: sequencer.wrong_build,
            ErrorCode.KIND: sequencer.unknown_kind,
            ErrorCode.READ_RANGE: Cat(reader.outside for reader in readers).any(),
            ErrorCode.WRITE_RANGE: writer.outside,
        }
        drained = inputs.idle & weights.idle & writer.idle
        m.d.sync += control.finished.eq(drained & descriptors.idle & sequencer.idle)
        m.d.comb += [control.faults[code].eq(fault) for code, fault in faults.items()]
        m.d.comb += [
            sequencer.drained.eq(drained),
            sequencer.fetched.eq(inputs.idle & weights.idle),
            sequencer.stored.eq(writer.stored),
            writer.halt.eq(control.halt),
            control.quiet.eq(Cat(unit.quiet for unit in (*ports, writer)).all()),
            control.read_moved.eq(Cat(port.moved for port in ports).any()),
            control.write_moved.eq(writer.moved),
            control.position.eq(sequencer.position),
            control.layer.eq(sequencer.layer),
            self.layer.eq(sequencer.layer),
            self.irq.eq(control.irq),
        ]
        return m


def _share_streams(
    m: Module,
    sequencer: Sequencer,
    engine: Engine,
    mover: Mover,
    *,
    inputs: stream.Interface,
    weights: stream.Interface,
    outputs: stream.Interface,
) -> None:
    """The engine and the mover never share a stream, and an engine with no job takes and gives nothing."""
    moving = stage(m, "moving", sequencer.kind != Kind.ENGINE, registered=True)
    for source, to_engine, to_mover in ((inputs, engine.i, mover.a), (weights, engine.weights, mover.b)):
        m.d.comb += [
            to_engine.payload.eq(source.payload),
            to_engine.valid.eq(source.valid),
            to_mover.payload.eq(source.payload),
            to_mover.valid.eq(source.valid & moving),
            source.ready.eq(Mux(moving, to_mover.ready, to_engine.ready)),
        ]
    m.d.comb += [
        mover.kind.eq(sequencer.kind),
        mover.command.eq(sequencer.mover_command),
        outputs.payload.eq(Mux(mover.o.valid, mover.o.payload, engine.o.payload)),
        outputs.valid.eq(mover.o.valid | engine.o.valid),
        mover.o.ready.eq(outputs.ready),
        engine.o.ready.eq(outputs.ready),
    ]


def _attach(m: Module, channels: wiring.PureInterface, bus: wiring.PureInterface) -> None:
    """Connect the read or the write half of a master to its ports."""
    for name, member in channels.signature.members.items():
        inner, outer = getattr(channels, name), getattr(bus, name)
        m.d.comb += outer.eq(inner) if member.flow == Out else inner.eq(outer)
