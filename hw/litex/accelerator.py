"""The core as a LiteX module, and the call that adds it to an SoC."""

import re
from pathlib import Path
from typing import Any, Unpack

from litex.gen import LiteXModule
from litex.soc.integration.soc import SoCRegion
from litex.soc.interconnect.axi import AXIInterface, AXILiteInterface
from litex.soc.interconnect.csr_eventmanager import EventManager, EventSourceLevel
from migen import ClockSignal, Instance, ResetSignal, Signal

from ...golden.errors import Macc9Error
from ...golden.files import StrPath, atomic_path
from ..circuits.accelerator.axi import AXI4, AXI4_LITE, ID_BITS
from ..designs import Choices, generate_verilog
from .bridge import BEAT_BITS, NativeBridge

__all__ = ["add_accelerator"]

REGISTER_BYTES = 0x100


class Core(LiteXModule):
    """The Verilog of an accelerator, in the ``sys`` clock domain.

    Attributes
    ----------
    registers : AXILiteInterface
    masters : list of AXIInterface
    irq : Signal
    """

    def __init__(self, platform: Any, verilog: str, module: str, masters: list[str]) -> None:
        self._platform, self._verilog, self._module = platform, verilog, module
        self.registers = AXILiteInterface()
        self.masters = [AXIInterface(data_width=BEAT_BITS, id_width=ID_BITS) for _ in masters]
        self.irq = Signal()
        ports = _ports("s_axi", AXI4_LITE.flip(), self.registers)
        for name, bus in zip(masters, self.masters, strict=True):
            ports |= _ports(name, AXI4, bus)
        self.specials += Instance(
            module, i_aclk=ClockSignal(), i_aresetn=~ResetSignal(), o_irq=self.irq, **ports
        )

    def do_finalize(self) -> None:
        # LiteX's builder names its folder only now.
        path = Path(self._platform.output_dir or "build", "gateware", f"{self._module}.v")
        with atomic_path(path) as scratch:
            scratch.write_text(self._verilog, encoding="utf-8")
        self._platform.add_source(str(path))


def _ports(prefix: str, signature: Any, bus: Any) -> dict[str, Any]:
    """Arguments of an ``Instance``, such as ``o_m_axi_awaddr=bus.aw.addr``."""
    ports = {}
    for name, member in signature.members.items():
        cut = 2 if name.startswith("a") else 1
        signal = getattr(getattr(bus, name[:cut]), name[cut:])
        ports[f"{member.flow.name[0].lower()}_{prefix}_{name}"] = signal[: member.shape]
    return ports


def _find_top(verilog: str, source: object) -> tuple[str, list[str]]:
    """The name of the module that has the registers, and the prefixes of its masters."""
    for module in re.split(r"^module ", verilog, flags=re.MULTILINE)[1:]:
        ports = module[: module.find(");\n")]
        masters = dict.fromkeys(re.findall(r"\b(m\d?_axi)_araddr\b", ports))
        if masters and "aresetn" in ports:
            return re.split(r"\W", module, maxsplit=1)[0], list(masters)
    raise Macc9Error(f"{source}: expected an accelerator from `macc9 verilog`, found no such module")


def add_accelerator(
    soc: Any,
    *,
    name: str = "macc9",
    origin: int | None = None,
    verilog: StrPath | None = None,
    **choices: Unpack[Choices],
) -> Any:
    """Add the core to a LiteX ``SoCCore`` that has had its ``add_sdram``. Gives the new module.

    ``choices`` pick the core as in `generate_verilog`, such as ``preset="ecp5-85f"``. Or ``verilog`` is a
    file that ``macc9 verilog`` wrote. The registers go to ``origin``, by default a free uncached address.
    """
    if not hasattr(soc, "sdram") or "main_ram" not in soc.bus.regions:
        raise Macc9Error("expected an SoC whose main_ram is LiteDRAM, found none: call add_sdram first")
    if verilog is not None and choices:
        raise Macc9Error(f"{verilog} is a finished core, so {', '.join(choices)} cannot be used with it")
    text = generate_verilog("accelerator", **choices) if verilog is None else Path(verilog).read_text("utf-8")

    accelerator = LiteXModule()
    accelerator.core = core = Core(soc.platform, text, *_find_top(text, verilog))
    soc.add_module(name=name, module=accelerator)
    soc.bus.add_slave(name, core.registers, SoCRegion(origin=origin, size=REGISTER_BYTES, cached=False))

    memory, crossbar = soc.bus.regions["main_ram"], soc.sdram.crossbar
    for number, bus in enumerate(core.masters):
        # Never a port narrower than the controller's: AXI behind LiteDRAM's up-converter has hung.
        port = crossbar.get_port(data_width=max(BEAT_BITS, crossbar.controller.data_width))
        bridge = NativeBridge(bus, port, origin=memory.origin, size=memory.size_pow2)
        accelerator.add_module(name=f"bridge{number}", module=bridge)

    if soc.irq.enabled:
        accelerator.ev = events = EventManager()
        events.done = EventSourceLevel(name="done", description="The core's irq port.")
        events.finalize()
        accelerator.comb += events.done.trigger.eq(core.irq)
        soc.irq.add(name, use_loc_if_exists=True)
    return accelerator
