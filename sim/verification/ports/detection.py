"""From a module's ports to its wiring, by the usual names and the user's settings."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase

from ....golden.errors import Macc9Error
from ....golden.network import Tensor
from ...streams import Access, Module, Port, Stream, Wiring
from ...streams.rtl import nearest
from ...streams.wiring import Kind
from .axi_lite import REGISTERS, find_axi_lite
from .bundles import Bundle, find_bundles, named_bundle
from .control import DONE, START, Control, find_clocks, find_resets
from .port_pool import PortPool, name_of
from .settings import LoadSettings, Settings, StreamSettings

# Inputs that a standard gives a neutral value.
_USUAL_TIES = {
    r"ap_continue|ap_ce": 1,
    r".*_(num_data_valid|fifo_cap)|.*[_.]t(id|dest)": 0,
    r".*[_.]tstrb": -1,
}


@dataclass(frozen=True, eq=False)
class Carrier:
    """A stream that carries ``tensor``, or only one ``channel`` of it."""

    stream: Stream
    tensor: Tensor
    settings: StreamSettings
    channel: int | None = None


@dataclass(eq=False)
class Detected:
    wiring: Wiring
    carriers: list[Carrier] = field(default_factory=list)
    loads: list[tuple[Stream, LoadSettings]] = field(default_factory=list)


def read_requests(stream: Stream) -> str:
    """The name of the stream of addresses with which an output is read."""
    return f"addresses of {stream.name}"


def detect(
    module: Module, settings: Settings, inputs: Sequence[Tensor], outputs: Sequence[Tensor]
) -> Detected:
    return _Detector(module, settings).run(inputs, outputs)


class _Detector:
    def __init__(self, module: Module, settings: Settings) -> None:
        self.module, self.settings, self.pool = module, settings, PortPool(module)
        self.ties: dict[str, int] = {}
        self.streams: list[Stream] = []

    def run(self, inputs: Sequence[Tensor], outputs: Sequence[Tensor]) -> Detected:
        pool, settings = self.pool, self.settings
        self._tie_named()
        groups = {"input": settings.input, "output": settings.output, "load": settings.load}
        named = [
            bundle
            for key, tables in (groups | {"registers": (settings.registers,)}).items()
            for table in tables
            if (bundle := named_bundle(pool, table, key, is_input=key != "output"))
        ]
        self.control = Control(pool, settings)
        clocks, resets = (
            find_clocks(pool, settings, self.module.text),
            find_resets(pool, settings, self.module.text),
        )
        self._tie_usual()
        self.streams += find_axi_lite(pool, settings.registers, self.ties)
        bundles = find_bundles(
            pool, named, inputs=len(inputs), outputs=len(outputs), has_start=bool(self.control.start)
        )
        self.streams += self.control.finish(bundles)
        loads = [
            (self._stream(self._claim(bundles, load, "load"), once=not load.each_frame), load)
            for load in settings.load
        ]
        self._register_bus(bundles)
        carriers = [
            *self._carriers(bundles, inputs, is_input=True),
            *self._carriers(bundles, outputs, is_input=False),
        ]
        self._refuse_unknown(bundles)
        wiring = Wiring(clocks, resets, self.streams, self.ties)
        return Detected(wiring, carriers, loads)

    def _tie_named(self) -> None:
        inputs = [port for port in self.module.ports if port.is_input]
        for pattern, value in self.settings.tie.items():
            ports = [port for port in inputs if port.name == pattern or fnmatchcase(port.name, pattern)]
            if not ports:
                hint = nearest(pattern, (port.name for port in inputs), "inputs")
                raise Macc9Error(f"tie: {self.pool.top} has no input {pattern}. {hint}")
            for port in self.pool.take(ports):
                if not -(1 << port.width - 1) <= value < 1 << port.width:
                    raise Macc9Error(f"tie: {value} does not fit the {port.width} bits of {port.name}")
                self.ties[port.name] = value

    def _tie_usual(self) -> None:
        for port in [port for port in self.pool.free.values() if port.is_input]:
            values = [
                value for pattern, value in _USUAL_TIES.items() if re.fullmatch(pattern, port.name.lower())
            ]
            for value in values or [1] * (name_of(port).role == "clock_enable"):
                self.ties[self.pool.take([port])[0].name] = value

    def _register_bus(self, bundles: list[Bundle]) -> None:
        registers = self.settings.registers
        if not registers.writes or any(stream.name == REGISTERS for stream in self.streams):
            return
        if registers.port or any(bundle.settings is registers for bundle in bundles):
            bundle = self._claim(bundles, registers, "registers")
        else:
            buses = [one for one in bundles if one.is_input and one["valid"] and one["address"]]
            if not buses:
                self.pool.missing(
                    "a register port", "--set registers.valid=PORT, and .address and .data", is_input=True
                )
            bundles.remove(bundle := max(buses, key=lambda one: one.is_setup))
        self._stream(bundle, once=not registers.each_frame, name=REGISTERS)

    def _claim(self, bundles: list[Bundle], settings: StreamSettings, key: str) -> Bundle:
        """The bundle that ``settings`` name, taken from the list."""
        is_input = key != "output"
        side = [bundle for bundle in bundles if bundle.is_input == is_input]
        found = [bundle for bundle in side if bundle.settings is settings]
        found = found or [bundle for bundle in side if settings.port and bundle.is_called(settings.port)]
        if found:
            bundles.remove(found[0])
            return found[0]
        if not settings.port:
            raise Macc9Error(f"{key}: say which port it is for, with the key port")
        return Bundle(
            is_input, {"data": self.pool.take_named(settings.port, f"{key}.port", is_input=is_input)}
        )

    def _carriers(
        self, bundles: list[Bundle], tensors: Sequence[Tensor], *, is_input: bool
    ) -> Iterator[Carrier]:
        key = "input" if is_input else "output"
        tables: Sequence[StreamSettings] = getattr(self.settings, key)
        chosen = [
            (self._claim(bundles, table, key), table)
            for table in tables
            if table.port or any(bundle.settings is table for bundle in bundles)
        ]
        others = [table for table in tables if all(table is not taken for _, taken in chosen)]
        side = [bundle for bundle in bundles if bundle.is_input == is_input]
        side = [bundle for bundle in side if not bundle.is_setup] or side[: len(tensors)]
        families = {name_of(bundle.leader).family for bundle in side}
        if not chosen and len(tensors) == len(families) == 1 and 1 < len(side) == tensors[0].shape[1]:
            side.sort(key=lambda bundle: name_of(bundle.leader).place_in_family)
            for channel, bundle in enumerate(side):
                bundles.remove(bundle)
                yield Carrier(self._stream(bundle), tensors[0], next(iter(others), StreamSettings()), channel)
            return
        plainly = [one for one in side if name_of(one.leader).stem & {"out", "m"}]
        if not is_input and len(chosen) + len(plainly) == len(tensors):
            side = plainly
        if len(chosen) < len(tensors) < len(chosen) + len(side):
            names = ", ".join(bundle["data"][0].name for bundle in side)
            raise Macc9Error(
                f"{self.pool.top} has {len(side)} {key} streams ({names}), and the model has {len(tensors)}. "
                f"Choose with --set {key}.port=NAME" + (", and give the others --load or --tie" * is_input)
            )
        for number, bundle in enumerate(side[: max(len(tensors) - len(chosen), 0)]):
            bundles.remove(bundle)
            chosen.append((bundle, others[min(number, len(others) - 1)] if others else StreamSettings()))
        if not chosen:
            self.pool.missing(f"the {key} data", f"--set {key}.data=PORT", is_input=is_input)
        if len(chosen) != len(tensors):
            raise Macc9Error(
                f"the model has {len(tensors)} {key}s ({', '.join(tensor.name for tensor in tensors)}), and "
                f"{self.pool.top} has {len(chosen)}. Say which layers the design computes with --layers"
            )
        left = {tensor.name: tensor for tensor in tensors}
        wanted = [table.tensor or next(filter(bundle.is_called, left), None) for bundle, table in chosen]
        for (bundle, table), name in sorted(
            zip(chosen, wanted, strict=True), key=lambda pair: pair[1] is None
        ):
            if name is not None and name not in left:
                raise Macc9Error(
                    f"{key}.tensor: the model has no {key} {name}. {nearest(name, left, f'{key}s')}"
                )
            yield Carrier(self._stream(bundle), left.pop(name or next(iter(left))), table)

    def _stream(self, bundle: Bundle, *, once: bool = False, name: str | None = None) -> Stream:
        """Add the stream that the bundle makes."""
        if not bundle["data"]:
            self.pool.missing(f"the data of {bundle.leader.name}", "the key data", is_input=bundle.is_input)
        name = name or bundle["data"][0].name
        fields = {role: bundle[role] for role in ("data", "last", "first", "keep", "address") if bundle[role]}
        stream = Stream(
            name, bundle.is_input, fields, bundle["valid"], bundle["ready"], bundle.kind, once=once
        )
        address, enable = (next(iter(bundle[role]), None) for role in ("address", "enable"))
        if bundle.is_input:
            stream = self._input(stream, bundle, address, enable)
        else:
            stream = self._output(stream, bundle, address)
        self.streams.append(stream)
        return stream

    def _input(self, stream: Stream, bundle: Bundle, address: Port | None, enable: Port | None) -> Stream:
        if address and not address.is_input:
            accesses = bundle.accesses or (Access(address, enable, bundle["data"][0]),)
            return replace(
                stream, kind="memory", fields={"data": bundle["data"][:1]}, accesses=accesses, valid=()
            )
        if (
            stream.valid
            and stream.valid[0].name.endswith("_ap_vld")
            and not stream.ready
            and self.control.start
        ):
            return replace(stream, ready=self.control.start.ready, holds=True)
        return replace(
            stream,
            holds=not stream.valid,
            idle=() if stream.ready or stream.once else self.control.frame_idle,
        )

    def _output(self, stream: Stream, bundle: Bundle, address: Port | None) -> Stream:
        if address and address.is_input:
            if self.control.done is None:
                self.pool.missing(
                    "a done signal, to know when to read the result", "--set done=PORT", is_input=False
                )
            self.streams.append(
                Stream(read_requests(stream), True, {"data": (address,)}, bundle["enable"], holds=True)
            )
            kind: Kind = "handshake" if stream.valid else "read"
            return replace(stream, fields={"data": bundle["data"]}, kind=kind, follows=read_requests(stream))
        if bundle.accesses and self.control.done is None:
            (access, *_) = (access for access in bundle.accesses if access.write)
            return replace(stream, kind="handshake", valid=tuple(filter(None, (access.enable, access.write))))
        if (
            address
            and self.control.done
            and not stream.ready
            and len(stream.fields) == 2
            and len(bundle["data"]) == 1
        ):
            accesses = bundle.accesses or (Access(address, None, None, stream.valid[0], bundle["data"][0]),)
            return replace(stream, kind="memory", accesses=accesses, follows=DONE, valid=())
        if stream.valid:
            return stream
        if self.control.done is None:
            # A pipeline of fixed latency, which gives a beat for each one that it takes.
            source = next(one for one in reversed(self.streams) if one.is_input)
            return replace(stream, kind="read", follows=source.name)
        return replace(stream, valid=self.control.done.valid, kind=self.control.done.kind, follows=START)

    def _refuse_unknown(self, bundles: Sequence[Bundle]) -> None:
        left = {port.name for bundle in bundles for ports in bundle.ports.values() for port in ports}
        left |= {
            port.name for bundle in bundles for one in bundle.accesses for port in vars(one).values() if port
        }
        unknown = [
            port for port in self.module.ports if port.is_input and port.name in {*left, *self.pool.free}
        ]
        if not unknown:
            return
        first = unknown[0]
        advice = f"Give each a constant, such as --tie {first.name}={int(name_of(first).role == 'enable')}"
        if setup := next((port for port in unknown if name_of(port).is_setup and port.width > 1), None):
            advice += (
                f", or values to load, such as --load {setup.name}=weights, or register writes with --write"
            )
        raise Macc9Error(
            f"cannot tell what to drive on {'these inputs' if unknown[1:] else 'this input'} of "
            f"{self.pool.top}: "
            f"{', '.join(port.name for port in unknown)}. {advice}. If one is part of a stream, "
            "name it, as in "
            f"--set input.valid=PORT"
        )
