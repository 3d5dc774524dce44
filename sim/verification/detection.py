"""From a module's ports to its wiring, by the usual names and the user's settings."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from typing import NoReturn

from ...golden.errors import Macc9Error
from ...golden.network import Tensor
from ..streams import Access, Module, Port, Stream, Wiring
from ..streams.rtl import nearest
from ..streams.wiring import Ports
from .bundles import Bundle, find_bundles, named_bundle
from .port_pool import PortPool, name_of
from .settings import LoadSettings, Settings, StreamSettings

START, DONE = "start", "done"
WRITE_ADDRESS, REGISTERS, WRITE_RESPONSE = "register addresses", "registers", "register responses"

# Inputs that a standard gives a neutral value.
_USUAL_TIES = {
    r"ap_continue|ap_ce": 1,
    r".*_(num_data_valid|fifo_cap)|.*[_.]t(id|dest)": 0,
    r".*[_.]tstrb": -1,
}
_IDLE_AXI_LITE = {"awprot": 0, "arprot": 0, "araddr": 0, "arvalid": 0, "rready": 1, "wstrb": -1}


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


def read_requests(stream: Stream | str) -> str:
    """The name of the stream of addresses with which an output is read."""
    return f"addresses of {stream if isinstance(stream, str) else stream.name}"


def detect(
    module: Module, settings: Settings, inputs: Sequence[Tensor], outputs: Sequence[Tensor]
) -> Detected:
    return _Detector(module, settings).run(inputs, outputs)


class _Detector:
    def __init__(self, module: Module, settings: Settings) -> None:
        self.module, self.settings, self.pool = module, settings, PortPool(module)
        self.ties: dict[str, int] = {}
        self.streams: list[Stream] = []
        self.start: Stream | None = None
        self.done: Stream | None = None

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
        control = {
            key: pool.take_named(given, key, is_input=key == START, one_bit=True)
            for key in (START, DONE, "idle")
            if (given := getattr(settings, key)) is not None
        }
        clocks, resets = self._clocks(), self._resets()
        self._tie_usual()
        self._axi_lite()
        self._control(control)
        bundles = find_bundles(
            pool, named, inputs=len(inputs), outputs=len(outputs), has_start=bool(self.start)
        )
        self._finish_control(control, bundles)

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

    def _named(self, names: Sequence[str], key: str) -> Ports:
        return tuple(
            p for name in names for p in self.pool.take_named(name, key, is_input=True, one_bit=True)
        )

    def _clocks(self) -> Ports:
        if self.settings.clock is None:
            clocks = self.pool.take(self.pool.with_role("clock", is_input=True, one_bit=True))
        else:
            clocks = self._named(self.settings.clock, "clock")
        if not clocks:
            self._missing("the clock", "--clock PORT", is_input=True)
        return clocks

    def _resets(self) -> Ports:
        if self.settings.reset is None:
            resets = self.pool.take(self.pool.with_role("reset", is_input=True, one_bit=True))
        else:
            resets = self._named(self.settings.reset, "reset")
        return tuple(replace(port, inverted=_is_active_low(port, self.module.text)) for port in resets)

    def _control(self, named: dict[str, Ports]) -> None:
        pool = self.pool
        starts = named.get(START)
        if starts is None:
            found = pool.with_role("start", is_input=True, one_bit=True)
            starts = pool.take_best(found, lambda port: -len(name_of(port).stem))
        if not starts:
            return
        is_hls = starts[0].name == "ap_start"
        dones = named.get(DONE)
        if dones is None:
            found = pool.with_role("done", "frame_done", is_input=False, one_bit=True)
            dones = pool.take_best(found, lambda port: -len(name_of(port).stem))
        taken = (pool.take_exactly("ap_ready") or next(iter(dones), None)) if is_hls else None
        if is_hls:
            pool.take_exactly("ap_idle")
        self.start = Stream(START, True, valid=starts, ready=(taken,) if taken else ())
        if dones:
            self.done = Stream(
                DONE, False, valid=dones, kind="handshake" if is_hls else "edge", follows=START
            )

    def _finish_control(self, named: dict[str, Ports], bundles: Sequence[Bundle]) -> None:
        """Busy, idle, or a ready that no stream took, says when a start is welcome. It can stand for done."""
        pool = self.pool
        if self.start is None:
            for bundle in bundles:
                if not bundle.is_input and "valid" not in bundle.ports:
                    bundle.ports["valid"] = named.get(DONE) or pool.take(
                        pool.with_role("done", "frame_done", is_input=False, one_bit=True)[:1]
                    )
            return
        idle = named.get("idle")
        if idle is None:
            found = pool.with_role("busy", "idle", "ready", is_input=False, one_bit=True)[:1]
            idle = tuple(replace(port, inverted=name_of(port).role == "busy") for port in pool.take(found))
        if self.done is None and DONE not in named and idle:
            self.done = Stream(DONE, False, valid=idle, kind="edge", follows=START)
        elif not self.start.ready:
            self.start = replace(self.start, idle=idle)
        self.streams += filter(None, (self.start, self.done))

    def _axi_lite(self) -> None:
        found = [name[:-7] for name, port in self.pool.free.items() if name.lower().endswith("awvalid")]
        for prefix in found:
            ports = {
                word: self.pool.take_exactly(prefix + word)
                for word in ("awvalid", "awready", "awaddr", "wvalid", "wready", "wdata", "bvalid", "bready")
            }
            first = ports["awvalid"]
            if first and not first.is_input:
                if any(port and port.is_input for port in ports.values()):
                    raise Macc9Error(
                        f"{self.pool.top} is a master on the AXI bus {prefix}*, "
                        "and verify has no memory for that. "
                        "Verify the core behind it, or check a waveform with `macc9 check`"
                    )
                continue
            if not self.settings.registers.writes:
                raise Macc9Error(
                    f"{self.pool.top} has registers on the AXI4-Lite port {prefix}*. "
                    "Give the writes that start it, "
                    "such as --write 0x00=0x81 for a Vitis HLS core, "
                    f"or leave it idle with --tie '{prefix}*=0'"
                )
            one = {word: (port,) if port else () for word, port in ports.items()}
            once = not self.settings.registers.each_frame
            for name, channel, data in ((WRITE_ADDRESS, "aw", "awaddr"), (REGISTERS, "w", "wdata")):
                valid, ready = one[f"{channel}valid"], one[f"{channel}ready"]
                self.streams.append(
                    Stream(name, True, {"data": one[data]}, valid, ready, follows=WRITE_RESPONSE, once=once)
                )
            self.streams.append(Stream(WRITE_RESPONSE, False, {}, one["bvalid"], one["bready"], once=once))
            for word, value in _IDLE_AXI_LITE.items():
                if port := self.pool.take_exactly(prefix + word):
                    self.ties[port.name] = value
            break
        for prefix in [name[:-7] for name in self.pool.all if name.lower().endswith("awvalid")]:
            bus = re.compile(rf"{re.escape(prefix)}(aw|ar|w|r|b)(valid|ready|data|resp)", re.IGNORECASE)
            self.pool.take([port for port in module_outputs(self.module) if bus.fullmatch(port.name)])

    def _register_bus(self, bundles: list[Bundle]) -> None:
        registers = self.settings.registers
        if not registers.writes or any(stream.name == REGISTERS for stream in self.streams):
            return
        if registers.port or any(bundle.settings is registers for bundle in bundles):
            bundle = self._claim(bundles, registers, "registers")
        else:
            buses = [one for one in bundles if one.is_input and one["valid"] and one["address"]]
            if not buses:
                self._missing(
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
            self._missing(f"the {key} data", f"--set {key}.data=PORT", is_input=is_input)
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
            self._missing(f"the data of {bundle.leader.name}", "the key data", is_input=bundle.is_input)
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
        if stream.valid and stream.valid[0].name.endswith("_ap_vld") and not stream.ready and self.start:
            return replace(stream, ready=self.start.ready, holds=True)
        return replace(stream, holds=not stream.valid)

    def _output(self, stream: Stream, bundle: Bundle, address: Port | None) -> Stream:
        if address and address.is_input:
            if self.done is None:
                self._missing(
                    "a done signal, to know when to read the result", "--set done=PORT", is_input=False
                )
            self.streams.append(
                Stream(read_requests(stream), True, {"data": (address,)}, bundle["enable"], holds=True)
            )
            kind = "handshake" if stream.valid else "read"
            return replace(stream, fields={"data": bundle["data"]}, kind=kind, follows=read_requests(stream))  # type: ignore[arg-type]
        if bundle.accesses and self.done is None:
            (access, *_) = (access for access in bundle.accesses if access.write)
            return replace(stream, kind="handshake", valid=tuple(filter(None, (access.enable, access.write))))
        if (
            address
            and self.done
            and not stream.ready
            and len(stream.fields) == 2
            and len(bundle["data"]) == 1
        ):
            accesses = bundle.accesses or (Access(address, None, None, *stream.valid, *bundle["data"]),)
            return replace(stream, kind="memory", accesses=accesses, follows=DONE, valid=())
        if stream.valid:
            return stream
        if self.done is None:
            self._missing(f"the valid signal of {stream.name}", "--set output.valid=PORT", is_input=False)
        return replace(stream, valid=self.done.valid, kind=self.done.kind, follows=START)

    def _missing(self, what: str, flag: str, *, is_input: bool) -> NoReturn:
        ports = ", ".join(port.name for port in self.module.ports if port.is_input == is_input) or "none"
        raise Macc9Error(
            f"cannot find {what} among the ports of {self.pool.top}. Name it with {flag}. "
            f"The {'inputs' if is_input else 'outputs'} are: {ports}"
        )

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


def module_outputs(module: Module) -> list[Port]:
    return [port for port in module.ports if not port.is_input]


def _is_active_low(reset: Port, text: str) -> bool:
    """By the user's word, by its edge, by its name, or else by the level at which registers get constants."""
    name = rf"{re.escape(reset.name)}(?![\w$])"
    if reset.inverted:
        return True
    if edge := re.search(rf"\b(pos|neg)edge[\s(]+{name}", text):
        return edge[1] == "neg"
    clears = r"\s*\)\s*(?:begin\s+)?[^;=]{1,200}=\s*(?:#\s*\w+\s+)?(?:[\d']|\w*IDLE)"
    low = rf"\bif\s*\(\s*(?:[!~]\s*{name}|{name}\s*==\s*(?:1'b)?0){clears}"
    high = rf"\bif\s*\(\s*{name}(?:\s*==\s*(?:1'b)?1)?{clears}"
    return name_of(reset).is_active_low or len(re.findall(low, text)) > len(re.findall(high, text))
