"""The accelerator: the engine and the mover, fed from memory by a list of descriptors."""

from amaranth import Cat, ClockDomain, Module, Mux, ResetInserter, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import Out

from ..engine.core import Engine
from .axi import core_signature
from .config import AcceleratorConfig
from .control import Controller
from .descriptor import Kind
from .mover import Mover, steer
from .reading import Reader, ReadPort
from .registers import ErrorCode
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
        m.domains.sync = sync = ClockDomain(local=True)
        m.d.comb += [sync.clk.eq(self.aclk), sync.rst.eq(~self.aresetn)]
        m.submodules.control = control = Controller(self.config)
        wiring.connect(m, wiring.flipped(self.s_axi), control.bus)

        def add(name: str, unit: wiring.Component) -> wiring.Component:
            """Add a unit that starts every run from reset."""
            m.submodules[name] = ResetInserter(control.clear)(unit)
            return unit

        sequencer = add("sequencer", Sequencer(self.config))
        engine = add("engine", Engine(self.config.engine))
        mover = add("mover", Mover(self.config))
        writer = add("writer", Writer())
        readers = [add(f"{name}_reader", Reader()) for name in ("descriptor", "weight", "input")]
        descriptors, weights, inputs = readers
        groups = [readers] if self.config.buses == 1 else [[inputs], [descriptors, weights]]
        ports = [add(f"read_port_{n}", ReadPort(len(group))) for n, group in enumerate(groups)]

        for name, port, group in zip(self.config.bus_names, ports, groups, strict=True):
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

        moving = Signal()
        m.d.sync += moving.eq(sequencer.kind != Kind.ENGINE)
        m.d.comb += [
            mover.kind.eq(sequencer.kind),
            mover.command.eq(sequencer.mover_command),
            mover.a.payload.eq(inputs.o.payload),
            mover.b.payload.eq(weights.o.payload),
            engine.i.payload.eq(inputs.o.payload),
            engine.weights.payload.eq(weights.o.payload),
            writer.i.payload.eq(Mux(moving, mover.o.payload, engine.o.payload)),
        ]
        with m.If(moving):
            steer(m, inputs.o, mover.a)
            steer(m, weights.o, mover.b)
            steer(m, mover.o, writer.i)
        with m.Else():
            steer(m, inputs.o, engine.i)
            steer(m, weights.o, engine.weights)
            steer(m, engine.o, writer.i)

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


def _attach(m: Module, channels: wiring.PureInterface, bus: wiring.PureInterface) -> None:
    """Connect the read or the write half of a master to its ports."""
    for name, member in channels.signature.members.items():
        inner, outer = getattr(channels, name), getattr(bus, name)
        m.d.comb += outer.eq(inner) if member.flow == Out else inner.eq(outer)
