"""The registers, and the life of a run: start, finish, or stop with an error."""

from amaranth import C, Cat, Module, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ...spec.accelerator import AcceleratorConfig
from ...spec.descriptor import ADDRESS_BITS, descriptor_words
from ...spec.registers import DEFAULT_TIMEOUT, IDENTITY, VERSION, ErrorCode, Register
from .axi import AXI4_LITE
from .bursts import TRANSFERS, WINDOW

__all__ = ["Controller", "RegisterPort"]

SETTLING_CLOCKS = 7
"""``finished`` and ``quiet`` come through registers, and are stale for fewer clocks than this."""
_SETTINGS = (Register.BASE, Register.SIZE, Register.WRITABLE, Register.PROGRAM, Register.COUNT)


class RegisterPort(wiring.Component):
    """An AXI4-Lite slave. Every access gets OKAY; unused addresses read as zero.

    Members
    -------
    bus : In(AXI4_LITE)
    write : Out(1)
        For one clock, ``data`` goes to ``write_address``, in the bytes that ``strobes`` marks.
    value : In(32)
        The register at ``read_address``.
    """

    def __init__(self) -> None:
        super().__init__(
            {
                "bus": In(AXI4_LITE),
                "write": Out(1),
                "write_address": Out(8),
                "data": Out(32),
                "strobes": Out(4),
                "read_address": Out(8),
                "value": In(32),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        bus = self.bus
        m.d.comb += [bus.awready.eq(self.write), bus.wready.eq(self.write)]
        m.d.sync += [
            self.write.eq(bus.awvalid & bus.wvalid & ~self.write & ~bus.bvalid),
            self.write_address.eq(bus.awaddr[2:] << 2),
            self.data.eq(bus.wdata),
            self.strobes.eq(bus.wstrb),
            bus.bvalid.eq(self.write | (bus.bvalid & ~bus.bready)),
            bus.arready.eq(bus.arvalid & ~bus.arready & ~bus.rvalid),
            self.read_address.eq(bus.araddr[2:] << 2),
            bus.rvalid.eq(bus.arready | (bus.rvalid & ~bus.rready)),
        ]
        with m.If(bus.arready):
            m.d.sync += bus.rdata.eq(self.value)
        return m


class Controller(wiring.Component):
    """Holds the registers, starts the datapath, and stops it without breaking a burst.

    Members
    -------
    bus : In(AXI4_LITE)
    irq : Out(1)
    readable, writable : Out(WINDOW)
    program : Out(TRANSFERS)
        The descriptors to fetch.
    clear : Out(1)
        Holds the datapath in reset between runs.
    halt : Out(1)
        Start no more bursts.
    finished, quiet : In(1)
        All the work is done; no burst is outstanding.
    read_moved, write_moved : In(1)
    faults : In(len(ErrorCode))
        A bit for each error code.
    position, layer : In(32)
    """

    def __init__(self, config: AcceleratorConfig) -> None:
        self._config = config
        super().__init__(
            {
                "bus": In(AXI4_LITE),
                "irq": Out(1),
                "readable": Out(WINDOW),
                "writable": Out(WINDOW),
                "program": Out(TRANSFERS),
                "clear": Out(1, init=1),
                "halt": Out(1),
                "finished": In(1),
                "quiet": In(1),
                "read_moved": In(1),
                "write_moved": In(1),
                "faults": In(len(ErrorCode)),
                "position": In(32),
                "layer": In(32),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.port = port = RegisterPort()
        wiring.connect(m, wiring.flipped(self.bus), port.bus)
        registers = {register: Signal(32, name=f"{register.name.lower()}_register") for register in Register}
        registers[Register.TIMEOUT] = Signal(32, name="timeout_register", init=DEFAULT_TIMEOUT)
        registers[Register.IRQ_ENABLE] = irq_enable = Signal(name="irq_enable")
        registers[Register.ERROR] = error = Signal(range(len(ErrorCode)), name="error")
        busy = Signal()
        done = Signal()
        start = Signal()
        abort = Signal()
        registers |= {
            Register.IDENTITY: C(IDENTITY),
            Register.VERSION: C(VERSION),
            Register.BUILD: C(self._config.signature),
            Register.CONTROL: C(0),
            Register.STATUS: Cat(busy, done, error.any()),
        }
        with m.Switch(port.read_address):
            for register, value in registers.items():
                with m.Case(int(register)):
                    m.d.comb += port.value.eq(value)

        def written(register: Register, byte: int = 0) -> Value:
            return port.write & (port.write_address == register) & port.strobes[byte]

        for register in (*_SETTINGS, Register.TIMEOUT):
            for byte in range(4):
                with m.If(written(register, byte) & ~busy):
                    m.d.sync += registers[register].word_select(byte, 8).eq(port.data.word_select(byte, 8))
        with m.If(written(Register.IRQ_ENABLE)):
            m.d.sync += irq_enable.eq(port.data[0])
        with m.If(written(Register.STATUS) & port.data[1]):
            m.d.sync += done.eq(0)
        m.d.sync += [
            start.eq(written(Register.CONTROL) & port.data[0] & ~busy),
            abort.eq(written(Register.CONTROL) & port.data[1]),
            self.irq.eq(done & irq_enable),
        ]

        bad_setup = self._place_image(m, registers)
        expired = self._count(m, registers, start=start, busy=busy)
        own_faults = {
            ErrorCode.SETUP: bad_setup,
            ErrorCode.NO_RESPONSE: expired & ~self.quiet,
            ErrorCode.STALLED: expired,
            ErrorCode.ABORTED: abort,
        }
        faults = Signal.like(self.faults, name="faults_seen")
        m.d.sync += faults.eq(Cat(self.faults[code] | own_faults.get(code, 0) for code in ErrorCode))

        settling = Signal(range(SETTLING_CLOCKS + 1))
        with m.If(settling != 0):
            m.d.sync += settling.eq(settling - 1)
        with m.If(self.program.ready):
            m.d.sync += self.program.valid.eq(0)
        with m.FSM():
            with m.State("IDLE"):
                with m.If(start):
                    m.d.sync += [busy.eq(1), done.eq(0), error.eq(0), self.halt.eq(0), self.clear.eq(0)]
                    m.d.sync += [self.program.valid.eq(~bad_setup), settling.eq(SETTLING_CLOCKS)]
                    m.next = "RUN"
            with m.State("RUN"):
                for code in reversed(ErrorCode):
                    with m.If(faults[code]):
                        m.d.sync += error.eq(code)
                with m.If(faults.any() | (self.finished & (settling == 0))):
                    m.d.sync += [self.halt.eq(1), settling.eq(SETTLING_CLOCKS)]
                    m.next = "STOP"
            with m.State("STOP"):
                # AXI cannot take a burst back. If the bus is dead, say so and stay busy.
                with m.If(faults[ErrorCode.NO_RESPONSE]):
                    m.d.sync += done.eq(1)
                with m.If(self.quiet & (settling == 0)):
                    m.d.sync += self.clear.eq(1)
                    m.next = "CLEAR"
            with m.State("CLEAR"):
                m.d.sync += [busy.eq(0), done.eq(1)]
                m.next = "IDLE"
        return m

    def _place_image(self, m: Module, registers: dict[Register, Value]) -> Signal:
        """Drive the windows and the program's transfer. Gives whether the settings are unusable."""
        base, size, writable, program, count = (registers[register] for register in _SETTINGS)
        for window in (self.readable, self.writable):
            m.d.comb += [window.base.eq(base[3:]), window.end.eq(size[3:])]
        words = descriptor_words(self._config)
        transfer = self.program.payload
        m.d.comb += [self.writable.start.eq(writable[3:]), transfer.start.eq(program[3:])]
        m.d.comb += [transfer.beats.eq(words), transfer.pitch.eq(words), transfer.count.eq(count)]

        misaligned = Cat(value[:3] for value in (base, size, writable, program)).any()
        too_large = Cat(size[-1], writable[-1], program[-1], count[ADDRESS_BITS:]).any()
        image_end = Signal(30)
        bad_setup = Signal()
        m.d.sync += [
            image_end.eq(base[3:] + size[3:]),
            bad_setup.eq(misaligned | too_large | (image_end > 1 << 29)),
        ]
        return bad_setup

    def _count(self, m: Module, registers: dict[Register, Value], *, start: Value, busy: Value) -> Signal:
        """Keep the counters. Gives a pulse whenever the buses have stood still for TIMEOUT clocks."""
        events = {
            Register.CYCLES: busy,
            Register.READ_CYCLES: self.read_moved,
            Register.WRITE_CYCLES: self.write_moved,
        }
        for register, event in events.items():
            with m.If(start):
                m.d.sync += registers[register].eq(0)
            with m.Elif(event):
                m.d.sync += registers[register].eq(registers[register] + 1)
        with m.If(~self.clear):
            m.d.sync += [
                registers[Register.POSITION].eq(self.position),
                registers[Register.LAYER].eq(self.layer),
            ]

        clocks_left = Signal(32)
        expired = Signal()
        rewind = Signal(init=1)
        m.d.sync += [
            rewind.eq(~busy | self.read_moved | self.write_moved | expired),
            clocks_left.eq(clocks_left - 1),
            expired.eq((clocks_left == 0) & ~rewind),
        ]
        with m.If(rewind):
            m.d.sync += clocks_left.eq(registers[Register.TIMEOUT])
        return expired
