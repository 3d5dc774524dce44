"""Sorting ports into bundles that belong together, such as a valid with its ready and its data."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from ...streams import Access, Port
from ...streams.wiring import Kind, Ports
from .port_pool import PortPool, name_of
from .settings import StreamSettings

_ONE_BIT_ROLES = ("valid", "ready", "last", "enable")
_FRAMING_WORDS = frozenset(
    ("in", "out", "s", "m", "frame", "line", "row", "of", "pixel", "pix", "data", "beat", "is")
)


@dataclass(eq=False)
class Bundle:
    """``ports`` are by role. A role that is there with no port is one that the user turned off."""

    is_input: bool
    ports: dict[str, Ports] = field(default_factory=dict)
    kind: Kind = "handshake"
    accesses: tuple[Access, ...] = ()
    settings: StreamSettings | None = None

    def __getitem__(self, role: str) -> Ports:
        return self.ports.get(role, ())

    @property
    def leader(self) -> Port:
        """The port whose name the others are compared with."""
        return next(port for role in ("valid", "address", "data", *self.ports) for port in self[role])

    @property
    def is_setup(self) -> bool:
        ports = (self.leader, *self["data"][:1] * (len(self["data"]) == 1))
        return any(_is_setup(port, self.is_input) for port in ports)

    def is_called(self, text: str) -> bool:
        """Whether ``text`` is one of its ports, or the start of their names."""
        names = [port.name.lower() for ports in self.ports.values() for port in ports]
        start = text.lower().rstrip("_.*")
        return any(name == start or name.startswith((f"{start}_", f"{start}.")) for name in names)


def _is_setup(port: Port, is_input: bool) -> bool:
    """Weights only go in, so an output may well be called `filter_out`."""
    return name_of(port).is_setup if is_input else name_of(port).is_debug


def named_bundle(pool: PortPool, settings: StreamSettings, setting: str, *, is_input: bool) -> Bundle | None:
    """The ports that ``settings`` name, if they name any."""
    bundle = Bundle(is_input, settings=settings)
    for role in ("data", "valid", "ready", "last", "first", "keep", "address", "enable"):
        if (given := getattr(settings, role)) is not None:
            direction = None if role in ("address", "enable") else is_input != (role == "ready")
            bundle.ports[role] = tuple(
                port
                for name in (given if role == "data" else [given])
                for port in pool.take_named(
                    name, f"{setting}.{role}", is_input=direction, one_bit=role in _ONE_BIT_ROLES
                )
            )
    return bundle if any(bundle.ports.values()) else None


def find_bundles(
    pool: PortPool, named: Sequence[Bundle], *, inputs: int, outputs: int, has_start: bool
) -> list[Bundle]:
    """``named`` completed, and the other bundles, in the order of their ports."""
    bundles = [*named, *_hls_bundles(pool)]
    for is_input, wanted in ((False, outputs), (True, inputs)):
        side = [bundle for bundle in bundles if bundle.is_input == is_input]
        open_ones = [bundle for bundle in side if bundle in named]
        _share_out(
            pool, open_ones, "valid", pool.with_role("valid", "write", is_input=is_input, one_bit=True)
        )
        valids = pool.with_role("valid", "write", is_input=is_input, one_bit=True)
        if not side and not has_start and all(name_of(port).is_setup for port in valids):
            enables = pool.with_role("enable", is_input=is_input, one_bit=True)
            valids += [port for port in enables if "rd" not in name_of(port).stem][:1]
        found = [Bundle(is_input, {"valid": pool.take([port])}) for port in valids]
        if is_input:
            if any(not bundle.is_setup for bundle in (*side, *found)):
                addresses = [
                    port for port in pool.with_role("address", is_input=False) if name_of(port).is_setup
                ]
            else:
                addresses = pool.with_role("address", is_input=False)
            found += [Bundle(True, {"address": pool.take([port])}) for port in addresses]
        _add_data(pool, [*open_ones, *found])
        found = [bundle for bundle in found if bundle["data"] or _give_back(pool, bundle)]
        for _ in range(wanted - sum(not bundle.is_setup or bundle in named for bundle in (*side, *found))):
            loose = [port for port in _data_ports(pool, is_input) if not _is_setup(port, is_input)]
            if loose and not any(bundle["valid"] and not bundle.is_setup for bundle in found):
                found.append(Bundle(is_input, {"data": pool.take_best(loose, _data_score)}))
        _complete(pool, [*open_ones, *found], is_input, has_start)
        bundles += found
    order = list(pool.all)
    return sorted(bundles, key=lambda bundle: (bundle not in named, order.index(bundle.leader.name)))


def _give_back(pool: PortPool, bundle: Bundle) -> bool:
    pool.free.update({port.name: port for ports in bundle.ports.values() for port in ports})
    return False


def _data_ports(pool: PortPool, is_input: bool) -> list[Port]:
    """A word such as `last` or `val` does not make a wide port a control signal."""
    plain = pool.with_role("data", None, is_input=is_input)
    return [
        *plain,
        *(port for port in pool.with_role("valid", "write", "enable", is_input=is_input) if port.width > 1),
    ]


def _data_score(port: Port) -> float:
    return 2 * (name_of(port).role == "data") + min(math.log2(port.width), 6) - 3 * (port.width == 1)


def _add_data(pool: PortPool, bundles: Sequence[Bundle]) -> None:
    def score(bundle: Bundle, port: Port) -> float:
        is_other_kind = _is_setup(port, bundle.is_input) != _is_setup(bundle.leader, bundle.is_input)
        return name_of(bundle.leader).likeness(name_of(port)) + _data_score(port) - 6 * is_other_kind

    pairs = [
        (score(bundle, port), bundle, port)
        for bundle in bundles
        for port in _data_ports(pool, bundle.is_input)
    ]
    for _, bundle, port in sorted(pairs, key=lambda pair: -pair[0]):
        if "data" not in bundle.ports and port.name in pool.free:
            bundle.ports["data"] = pool.take([port])


def _share_out(pool: PortPool, bundles: Sequence[Bundle], role: str, ports: Sequence[Port]) -> None:
    """Give each port to the bundle whose name is most like its own."""
    pairs = [
        (name_of(bundle.leader).likeness(name_of(port)), bundle, port)
        for bundle in bundles
        for port in ports
        if _is_setup(port, bundle.is_input) <= bundle.is_setup
    ]
    for _, bundle, port in sorted(pairs, key=lambda pair: -pair[0]):
        if role not in bundle.ports and port.name in pool.free:
            bundle.ports[role] = pool.take([port])


def _complete(pool: PortPool, bundles: Sequence[Bundle], is_input: bool, has_start: bool) -> None:
    for bundle in bundles:
        if len(bundle["data"]) == 1 and not (bundle.settings and bundle.settings.data):
            _add_siblings(pool, bundle)
    with_valid = [bundle for bundle in bundles if bundle["valid"]]
    readies = pool.with_role("ready", is_input=not is_input, one_bit=True)
    if is_input and has_start and all(name_of(bundle.leader).stem for bundle in bundles):
        # Beside `start` and `in_valid`, a bare `ready` belongs to the start.
        readies = [port for port in readies if name_of(port).stem]
    _share_out(pool, with_valid, "ready", readies)
    for bundle in bundles:
        if is_input and not bundle["valid"] and not bundle["address"]:
            alike = [port for port in readies if name_of(bundle.leader).likeness(name_of(port)) > 0]
            _share_out(pool, [bundle], "ready", alike)
    # `last_layer` and `user_mode` are no part of a stream.
    known = _FRAMING_WORDS.union(
        *(name_of(port).stem for one in with_valid for port in (*one["valid"], *one["data"]))
    )
    for role in ("last", "first", "keep"):
        ports = pool.with_role(role, is_input=is_input, one_bit=role == "last")
        ports = [port for port in ports if name_of(port).stem <= known]
        ports.sort(key=lambda port: bool({"strb", "eol", "line", "row"} & {*name_of(port).words}))
        _share_out(pool, with_valid, role, ports)
    _share_out(pool, with_valid, "address", _write_addresses(pool, with_valid, is_input))
    if not is_input:
        loose = [bundle for bundle in bundles if not bundle["valid"]]
        addresses = pool.with_role("address", is_input=True)
        if not pool.with_role("write", is_input=True) or len(addresses) > 1:
            _share_out(pool, loose, "address", addresses)
    readers = [bundle for bundle in bundles if bundle["address"] and not bundle["valid"]]
    _share_out(pool, readers, "enable", pool.with_role("enable", is_input=not is_input, one_bit=True))


def _write_addresses(pool: PortPool, bundles: Sequence[Bundle], is_input: bool) -> list[Port]:
    """The addresses that go with a valid or a write enable. The others read from a memory."""

    def is_for_writing(port: Port) -> bool:
        name = name_of(port)
        reading = max(
            (name.likeness(name_of(data)) for data in _data_ports(pool, not is_input)), default=-math.inf
        )
        return "rd" not in name.stem and any(name.likeness(name_of(one.leader)) > reading for one in bundles)

    return list(filter(is_for_writing, pool.with_role("address", is_input=is_input)))


def _add_siblings(pool: PortPool, bundle: Bundle) -> None:
    """Ports such as ``out_0``, ``out_1`` and ``out_2`` are the lanes of one beat."""
    (first,) = bundle["data"]
    siblings = pool.take(
        port
        for port in _data_ports(pool, bundle.is_input)
        if port.width == first.width and name_of(port).family == name_of(first).family
    )
    bundle.ports["data"] = tuple(sorted((first, *siblings), key=lambda port: name_of(port).place_in_family))


def _hls_bundles(pool: PortPool) -> Iterator[Bundle]:
    """The ``ap_fifo`` and ``ap_memory`` ports of Vitis HLS."""
    for name in list(pool.free):
        if found := re.fullmatch(r"(.+)_(empty|full)_n", name):
            is_input = found[2] == "empty"
            suffixes = ("dout", "empty_n", "read") if is_input else ("din", "write", "full_n")
            names = [f"{found[1]}_{suffix}" for suffix in suffixes]
            if all(one in pool.free for one in names):
                ports = [pool.take([pool.free[one]]) for one in names]
                yield Bundle(is_input, dict(zip(("data", "valid", "ready"), ports, strict=True)), "fifo")
        elif (found := re.fullmatch(r"(.+)_address0", name)) and not pool.all[name].is_input:
            accesses = []
            for number in "01":
                if address := pool.take_exactly(f"{found[1]}_address{number}"):
                    others = (
                        pool.take_exactly(f"{found[1]}_{word}{number}") for word in ("ce", "q", "we", "d")
                    )
                    accesses.append(Access(address, *others))
            written = [access.write_data for access in accesses if access.write_data]
            if data := written or [access.read_data for access in accesses if access.read_data]:
                widest = max((access.address for access in accesses), key=lambda port: port.width)
                yield Bundle(
                    not written, {"data": (data[0],), "address": (widest,)}, "memory", tuple(accesses)
                )
