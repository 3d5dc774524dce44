"""A solver prototxt: its settings, checked, and the nets that it names."""

import math
import re
from dataclasses import dataclass
from pathlib import Path

from ...errors import Macc9Error, shorten
from ...files import read_text
from ...readers.caffe import TextFile, enum_name, messages, read_text_message
from ...readers.caffe.schema import Message

SOLVER_KEY = re.compile(r"^[^#\n]*?\b(?:(?:base_lr|lr_policy|(?:train_)?net)\s*:|net_param\b)", re.MULTILINE)
NET_KEYS = ("net", "train_net", "net_param", "train_net_param")
LEAST = {"iter_size": 1, "average_loss": 1} | dict.fromkeys(
    ("base_lr", "momentum", "weight_decay", "delta", "max_iter", "snapshot", "display", "test_interval"), 0
)
FOR_A_BARE_NET = {
    "base_lr": 0.001,
    "lr_policy": "fixed",
    "momentum": 0.9,
    "weight_decay": 0.0005,
    "display": 1,
}


@dataclass(frozen=True)
class Net:
    """The ``message`` in ``file``, as it is in ``state``."""

    file: TextFile
    message: Message
    state: Message


@dataclass(frozen=True)
class Solver:
    """``tests`` pairs each test net with its ``test_iter``."""

    path: Path
    settings: Message
    train: Net
    tests: tuple[tuple[Net, int], ...] = ()

    def error(self, key: str, expected: str) -> Macc9Error:
        return _error(self.path, self.settings, key, expected)


def _error(path: Path, settings: Message, key: str, expected: str) -> Macc9Error:
    value = getattr(settings, key)
    found = shorten(value) if isinstance(value, str) else f"{value:g}"
    return Macc9Error(
        f"{path}: {key}: expected {expected}, found {found if settings.HasField(key) else 'none'}"
    )


def is_solver(path: Path) -> bool:
    return SOLVER_KEY.search(read_text(path, "a .cfg or .prototxt")) is not None


def find_named(name: str, beside: Path, what: str) -> Path:
    """Caffe resolves a name from the working folder, but such files mostly travel together."""
    named = Path(name.replace("\\", "/"))
    for path in (beside.parent / named, named, beside.parent / named.name):
        if len(named.name) < 256 and path.is_file():
            return path
    raise Macc9Error(
        f"{beside}: {what} {shorten(name, 200)} is not beside it or in the working folder. Correct the path"
    )


def _net(solver: TextFile, source: str | Message, phase: str, extra: Message) -> Net:
    state = messages.NetState(phase=phase)
    state.MergeFrom(extra)
    if not isinstance(source, str):
        return Net(solver, source, state)
    file = read_text_message(find_named(source, Path(solver.path), "the net"), "NetParameter")
    return Net(file, file.message, state)


def _tests(file: TextFile, train: Net, shares_net: bool) -> tuple[tuple[Net, int], ...]:
    settings = file.message
    counts, own = settings.test_iter, [*settings.test_net_param, *settings.test_net]
    if len(counts) < len(own) or (len(counts) > len(own) and not shares_net):
        raise Macc9Error(
            f"{file.path}: expected a test_iter for each of {len(own)} test nets, found {len(counts)}"
        )
    if counts and min(*counts, settings.test_interval) < 1:
        raise Macc9Error(f"{file.path}: expected test_iter and test_interval of at least 1 for a test net")
    if len(settings.test_state) not in (0, len(counts)):
        found = len(settings.test_state)
        raise Macc9Error(
            f"{file.path}: expected a test_state for each of {len(counts)} test nets, found {found}"
        )
    states = settings.test_state or [messages.NetState()] * len(counts)
    nets = [_net(file, source, "TEST", state) for source, state in zip(own, states, strict=False)]
    nets += [_net(train.file, train.message, "TEST", state) for state in states[len(own) :]]
    return tuple(zip(nets, counts, strict=True))


def read_solver(path: Path) -> Solver:
    """A net's own prototxt gets a plain solver."""
    if not is_solver(path):
        file = read_text_message(path, "NetParameter")
        settings = messages.SolverParameter(**FOR_A_BARE_NET)
        return Solver(path, settings, Net(file, file.message, messages.NetState(phase="TRAIN")))
    file = read_text_message(path, "SolverParameter")
    settings = file.message
    for key, least in LEAST.items():
        if not least <= getattr(settings, key) < math.inf:
            raise _error(path, settings, key, f"a number of at least {least}")
    if settings.HasField("solver_type") and not settings.HasField("type"):
        settings.type = enum_name(settings, "solver_type")
    keys = list(filter(settings.HasField, NET_KEYS))
    if len(keys) != 1:
        raise Macc9Error(
            f"{path}: expected one of {', '.join(NET_KEYS)}, found {' and '.join(keys) or 'none'}"
        )
    train = _net(file, getattr(settings, keys[0]), "TRAIN", settings.train_state)
    return Solver(path, settings, train, _tests(file, train, shares_net=keys[0].startswith("net")))
