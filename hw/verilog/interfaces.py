"""The attributes from which Vivado infers an accelerator's buses, clock, reset and interrupt (UG994)."""

from amaranth import Signal

from ..circuits.accelerator.core import Accelerator
from ..spec.accelerator import MAX_BURST

__all__ = ["mark_interfaces"]

# How many bursts an interconnect should be built to keep under way. Its default of 2 hides little latency.
_OUTSTANDING = 16
_MASTER = (
    f"PROTOCOL AXI4, MAX_BURST_LENGTH {MAX_BURST}, SUPPORTS_NARROW_BURST 0, "
    f"NUM_READ_OUTSTANDING {_OUTSTANDING}, NUM_WRITE_OUTSTANDING {_OUTSTANDING}"
)


def mark_interfaces(core: Accelerator) -> None:
    """The clock gets no ``FREQ_HZ``, so it takes that of whatever drives it."""
    buses = {"s_axi": "PROTOCOL AXI4LITE"} | dict.fromkeys(core.config.bus_names, _MASTER)
    _mark(
        core.aclk, "signal:clock", "aclk CLK", f"ASSOCIATED_BUSIF {':'.join(buses)}, ASSOCIATED_RESET aresetn"
    )
    _mark(core.aresetn, "signal:reset", "aresetn RST", "POLARITY ACTIVE_LOW")
    _mark(core.irq, "signal:interrupt", "irq INTERRUPT", "SENSITIVITY LEVEL_HIGH")
    for name, parameters in buses.items():
        bus = getattr(core, name)
        for member in bus.signature.members:
            role = f"{name} {member.upper()}"
            _mark(getattr(bus, member), "interface:aximm", role, parameters if member == "awaddr" else "")


def _mark(port: Signal, kind: str, role: str, parameters: str) -> None:
    port.attrs["X_INTERFACE_INFO"] = f"xilinx.com:{kind}:1.0 {role}"
    if parameters:
        port.attrs["X_INTERFACE_PARAMETER"] = parameters
