"""AXI4 and AXI4-Lite as seen from the master, with the specification's signal names."""

from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ...spec.accelerator import AcceleratorConfig

__all__ = ["AXI4", "AXI4_LITE", "READ_CHANNELS", "WRITE_CHANNELS", "core_signature", "fixed_attributes"]

ID_BITS = 2


def _channel(prefix: str, *, from_master: bool, **widths: int) -> dict[str, wiring.Member]:
    forward, backward = (Out, In) if from_master else (In, Out)
    members = {prefix + name: forward(width) for name, width in widths.items()}
    return members | {f"{prefix}valid": forward(1), f"{prefix}ready": backward(1)}


def _address_channel(prefix: str) -> dict[str, wiring.Member]:
    widths = {"id": ID_BITS, "addr": 32, "len": 8, "size": 3, "burst": 2, "lock": 1, "cache": 4, "prot": 3}
    return _channel(prefix, from_master=True, **widths)


WRITE_CHANNELS = wiring.Signature(
    _address_channel("aw")
    | _channel("w", from_master=True, data=64, strb=8, last=1)
    | _channel("b", from_master=False, id=ID_BITS, resp=2)
)
READ_CHANNELS = wiring.Signature(
    _address_channel("ar") | _channel("r", from_master=False, id=ID_BITS, data=64, resp=2, last=1)
)
AXI4 = wiring.Signature({**WRITE_CHANNELS.members, **READ_CHANNELS.members})
AXI4_LITE = wiring.Signature(
    _channel("aw", from_master=True, addr=8)
    | _channel("w", from_master=True, data=32, strb=4)
    | _channel("b", from_master=False, resp=2)
    | _channel("ar", from_master=True, addr=8)
    | _channel("r", from_master=False, data=32, resp=2)
)


def core_signature(config: AcceleratorConfig) -> wiring.Signature:
    """The ports of the whole accelerator."""
    return wiring.Signature(
        {"aclk": In(1), "aresetn": In(1), "s_axi": In(AXI4_LITE)}
        | dict.fromkeys(config.bus_names, Out(AXI4))
        | {"irq": Out(1), "layer": Out(16)}
    )


def fixed_attributes(bus: wiring.PureInterface, prefix: str) -> list[object]:
    """Every burst increments by 8 bytes, to normal memory that is bufferable but not cached."""
    values = {"size": 3, "burst": 0b01, "cache": 0b0011}
    return [getattr(bus, prefix + name).eq(value) for name, value in values.items()]
