"""An AXI4-Lite port for register writes, as three streams."""

import re

from ....golden.errors import Macc9Error
from ...streams import Stream
from ...streams.wiring import Ports
from .port_pool import PortPool
from .settings import RegisterSettings

WRITE_ADDRESS, REGISTERS, WRITE_RESPONSE = "register addresses", "registers", "register responses"

_IDLE = {"awprot": 0, "arprot": 0, "araddr": 0, "arvalid": 0, "rready": 1, "wstrb": -1}


def find_axi_lite(pool: PortPool, settings: RegisterSettings, ties: dict[str, int]) -> list[Stream]:
    """Adds the bus's other inputs to ``ties``. A bus whose inputs the user has tied is left alone."""
    streams: list[Stream] = []
    for name, port in list(pool.all.items()):
        if found := re.fullmatch(r"(.*)a([wr])valid", name, re.IGNORECASE):
            prefix = found[1]
            if not port.is_input and pool.take_exactly(f"{prefix}a{found[2]}ready"):
                raise Macc9Error(
                    f"{pool.top} is a master on the AXI bus {prefix}*, and verify has no memory for that. "
                    "Verify the core behind it, or check a waveform with `macc9 check`"
                )
            if found[2] in "wW" and port.is_input and name in pool.free and not streams:
                streams = _streams(pool, prefix, settings)
                ties |= {
                    one.name: value
                    for word, value in _IDLE.items()
                    if (one := pool.take_exactly(prefix + word))
                }
    for prefix in [name[:-7] for name in pool.all if name.lower().endswith(("awvalid", "arvalid"))]:
        bus = re.compile(rf"{re.escape(prefix)}(aw|ar|w|r|b)(valid|ready|data|resp|addr)", re.IGNORECASE)
        pool.take([port for port in pool.all.values() if not port.is_input and bus.fullmatch(port.name)])
    return streams


def _streams(pool: PortPool, prefix: str, settings: RegisterSettings) -> list[Stream]:
    if not settings.writes:
        raise Macc9Error(
            f"{pool.top} has registers on the AXI4-Lite port {prefix}*. Give the writes that start it, "
            f"such as --write 0x00=0x81 for a Vitis HLS core, or leave it idle with --tie '{prefix}*=0'"
        )

    def port(word: str) -> Ports:
        found = pool.take_exactly(prefix + word)
        if found is None:
            raise Macc9Error(f"the AXI4-Lite port {prefix}* of {pool.top} lacks {prefix}{word}")
        return (found,)

    once = not settings.each_frame
    requests = [
        Stream(
            name,
            True,
            {"data": port(data)},
            port(f"{channel}valid"),
            port(f"{channel}ready"),
            follows=WRITE_RESPONSE,
            once=once,
        )
        for name, channel, data in ((WRITE_ADDRESS, "aw", "awaddr"), (REGISTERS, "w", "wdata"))
    ]
    return [*requests, Stream(WRITE_RESPONSE, False, {}, port("bvalid"), port("bready"), once=once)]
