"""A run's whole state in one file, so that replacing it is atomic. It is an .npz with a JSON header."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import Macc9Error
from ..files import StrPath, atomic_path
from ..network import Array
from .descent.recipe import Key
from .descent.trainer import State, Trainer
from .log import Log
from .samples.archives import DAMAGE

VERSION = 1
SUFFIX = ".snapshot"


def snapshot_path(weights: StrPath) -> Path:
    return Path(f"{weights}{SUFFIX}")


@dataclass(frozen=True)
class Snapshot:
    """``command`` is a hash of all that the run was started with. ``rule`` names its update rule."""

    state: State
    log: Log
    rule: str
    command: str

    def fits(self, trainer: Trainer) -> bool:
        return self.rule == trainer.recipe.rule.name and _shapes(self.state) == _shapes(trainer.state)


def _shapes(state: State) -> list[dict[Key, tuple[int, ...]]]:
    return [{key: array.shape for key, array in own.items()} for own in (state.arrays, state.history)]


def write_snapshot(path: Path, snapshot: Snapshot) -> None:
    state = snapshot.state
    header = {
        "version": VERSION,
        "rule": snapshot.rule,
        "command": snapshot.command,
        "seen": state.seen,
        "updates": state.updates,
        "arrays": list(state.arrays),
        "history": list(state.history),
        "log": asdict(snapshot.log),
    }
    members: dict[str, Any] = {"header": np.frombuffer(json.dumps(header).encode(), np.uint8)}
    for kind, arrays in (("arrays", state.arrays), ("history", state.history)):
        members |= {f"{kind}_{index}": array for index, array in enumerate(arrays.values())}
    with atomic_path(path) as scratch, scratch.open("wb") as file:
        np.savez(file, **members)


def read_snapshot(path: Path) -> Snapshot:
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file) as members:
            header = json.loads(members["header"].tobytes())
            if header["version"] > VERSION:
                raise Macc9Error(
                    f"{path}: expected a snapshot of version {VERSION}, found version {header['version']}; "
                    "it needs a newer macc9"
                )

            def arrays(kind: str) -> dict[Key, Array]:
                return {(name, part): members[f"{kind}_{i}"] for i, (name, part) in enumerate(header[kind])}

            state = State(arrays("arrays"), arrays("history"), int(header["seen"]), int(header["updates"]))
            return Snapshot(state, Log(**header["log"]), header["rule"], header["command"])
    except (*DAMAGE, KeyError, TypeError):
        raise Macc9Error(
            f"{path} is not a snapshot of macc9 train, but a damaged or different file. Delete it to "
            "continue without it"
        ) from None
