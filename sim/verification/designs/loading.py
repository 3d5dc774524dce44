"""What a design is sent before its frames: weights, other tables, and register writes."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from ....golden.dumps import DumpOptions, Layout
from ....golden.errors import Macc9Error, errors_at
from ....golden.network import Array
from ...streams import Stream, Traffic, Wiring
from ...streams.rtl import nearest
from ...streams.wiring import width_of
from ..packing import MAX_LANE_BITS, Packing, lane_order, pack_lanes
from ..part import Part
from ..ports.axi_lite import REGISTERS, WRITE_ADDRESS, WRITE_RESPONSE
from ..ports.settings import LoadSettings, RegisterSettings


def register_traffic(wiring: Wiring, settings: RegisterSettings, stage: int) -> dict[str, Traffic]:
    if REGISTERS not in wiring:
        return {}
    count, bus = len(settings.writes), wiring[REGISTERS]
    if WRITE_ADDRESS not in wiring and "address" not in bus.fields:
        raise Macc9Error("the register port has no address. Name it with --set registers.address=PORT")
    address_ports = wiring[WRITE_ADDRESS].fields["data"] if WRITE_ADDRESS in wiring else bus.fields["address"]
    columns = []
    for numbers, ports in zip(
        zip(*settings.writes, strict=True), (address_ports, bus.fields["data"]), strict=True
    ):
        bits = width_of(ports)
        for number in numbers:
            if not -(1 << bits - 1) <= number < 1 << bits:
                raise Macc9Error(f"write: {number:#x} does not fit the {bits} bits of {ports[0].name}")
        rows = [list((number % (1 << bits)).to_bytes(-(-bits // 8), "little")) for number in numbers]
        columns.append(np.array(rows, np.uint8))
    marks = dict.fromkeys(("last", "first"), np.zeros(count)) | {"keep": np.full(count, -1)}
    traffic = {
        REGISTERS: Traffic(
            count, bus.join(count, {"address": columns[0], "data": columns[1], **marks}), stage
        )
    }
    if WRITE_ADDRESS in wiring:
        traffic |= {
            WRITE_ADDRESS: Traffic(count, columns[0], stage),
            WRITE_RESPONSE: Traffic(count, stage=stage),
        }
    return traffic


def load_traffic(part: Part, stream: Stream, settings: LoadSettings, stage: int) -> Traffic:
    """The tables one after another, each from the start of a beat."""
    with errors_at(f"load {stream.name}"):
        if not settings.values:
            raise Macc9Error("nothing is named to send. Give values, such as weights or a file")
        tables = [table for name in settings.values for table in _tables(part, name, stream, settings)]
        data = np.concatenate([_data(stream, settings, values, bits) for values, bits in tables])
        if not stream.valid and not stream.accesses and len(data) > 1:
            raise Macc9Error(
                f"the port has {stream.data_bits} bits and no valid, so it holds one beat, "
                f"but the values need {len(data)}"
            )
    whole = Packing(stream, np.zeros((len(data), 1), int), stream.data_bits)
    return Traffic(len(data), stream.join(len(data), {"data": data, **whole.marks}), stage)


def _tables(part: Part, name: str, stream: Stream, settings: LoadSettings) -> Iterator[tuple[Array, int]]:
    """Values, and the bits of one."""
    known = {
        f"{layer.label}.{key}": table
        for layer in part.layers
        for key, table in layer.operation.tables().items()
    }
    chosen = [table for key, table in known.items() if name in (key, key.rpartition(".")[2])]
    for table in chosen:
        values = table.values
        yield values, table.format.bits if table.format else 8 * values.itemsize
    if chosen:
        return
    if not Path(name).is_file():
        names = dict.fromkeys(key.rpartition(".")[2] for key in known)
        raise Macc9Error(
            f"{name} is neither a file nor a table of the model. {nearest(name, names, 'tables')}"
        )
    from ....golden.dumps.integers import read_integers

    bits = settings.width or stream.data_bits // (settings.pack or 1)
    if bits > MAX_LANE_BITS:
        pack = next(
            count for count in range(2, bits + 1) if bits % count == 0 and bits // count <= MAX_LANE_BITS
        )
        options, bits = DumpOptions(type="int", width=bits // pack, pack=pack), bits // pack
    else:
        options = DumpOptions(type="int", width=bits)
    yield np.ravel(read_integers(Path(name), options=options)), bits


def _data(stream: Stream, settings: LoadSettings, values: Array, bits: int) -> Array:
    word = stream.data_bits
    if values.dtype.kind != "f":
        needed = max(int(values.max()), ~int(values.min())).bit_length() + bool(values.min() < 0)
        alone = settings.pack == 1 or word < 2 * bits
        bits = settings.width or (min(word, MAX_LANE_BITS) if alone else bits)
        if needed > bits:
            raise Macc9Error(f"the values need {needed} bits, and a lane has {bits}")
    pack = settings.pack or word // bits
    if not 0 < pack * bits <= word:
        raise Macc9Error(f"{max(pack, 1)} values of {bits} bits do not fit the port's {word} bits")
    layout = Layout.parse(settings.layout or "oihw") if values.ndim == 4 else Layout()
    order = lane_order(values.shape, layout, pack)
    packing = Packing(stream, order, bits)
    if settings.lane_order == "msb":
        packing = replace(packing, order=order[:, ::-1])
    data = pack_lanes(packing.lanes(values), bits)
    data = np.pad(data, ((0, 0), (0, -(-word // 8) - data.shape[1])))
    return data[:, ::-1] if settings.byte_order == "big" else data
