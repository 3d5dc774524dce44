"""The file that repeats a failure: its frames and stalls, as NumPy arrays and JSON."""

import json
import zipfile
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np

from ...golden.errors import Macc9Error
from ...golden.files import atomic_path
from ...golden.network import format_shape
from ..streams import Pauses
from .design import Run
from .part import Part

VERSION = 1


@dataclass(frozen=True, eq=False)
class Replay:
    """``reading`` is the number of the reading of the design's ports."""

    runs: Sequence[Run]
    reading: int
    seed: int
    linger: int


def write_replay(replay: Replay, part: Part, path: Path) -> None:
    frames = list(dict.fromkeys(frame for run in replay.runs for frame in run.frames))
    runs = [
        {
            "frames": [frames.index(frame) for frame in run.frames],
            "back_to_back": run.back_to_back,
            "gaps": asdict(run.gaps),
            "back_pressure": asdict(run.back_pressure),
            "cut": run.cut,
        }
        for run in replay.runs
    ]
    case = {"version": VERSION, **vars(replay), "runs": runs, "names": [frame.name for frame in frames]}
    inputs = {
        f"input_{number}": np.concatenate([frame.values[tensor.name] for frame in frames])
        for number, tensor in enumerate(part.inputs)
    }
    with atomic_path(path) as scratch:
        np.savez_compressed(scratch, allow_pickle=False, case=np.array(json.dumps(case)), **inputs)


def read_replay(path: Path, part: Part) -> Replay:
    try:
        with np.load(path, allow_pickle=False) as file:
            case = json.loads(file["case"].item())
            if case["version"] != VERSION:
                raise Macc9Error(
                    f"{path} has version {case['version']}, and this macc9 reads version {VERSION}"
                )
            inputs = {tensor.name: file[f"input_{number}"] for number, tensor in enumerate(part.inputs)}
        for tensor in part.inputs:
            values = inputs[tensor.name]
            dtype = tensor.encoding.format.dtype if tensor.encoding else np.float32
            if values.shape != (len(case["names"]), *tensor.shape[1:]) or values.dtype != dtype:
                raise Macc9Error(
                    f"{path} was made for another model: its frames are {format_shape(values.shape[1:])} of "
                    f"{values.dtype}, and this input is {format_shape(tensor.shape[1:])} of {np.dtype(dtype)}"
                )
        frames = [
            part.frame(name, {key: one[n : n + 1] for key, one in inputs.items()})
            for n, name in enumerate(case["names"])
        ]
        runs = [
            Run(
                tuple(frames[n] for n in run["frames"]),
                run["back_to_back"],
                Pauses(**run["gaps"]),
                Pauses(**run["back_pressure"]),
                run["cut"],
            )
            for run in case["runs"]
        ]
        return Replay(runs, int(case["reading"]), int(case["seed"]), int(case["linger"]))
    except (KeyError, IndexError, TypeError, ValueError, EOFError, zipfile.BadZipFile):
        raise Macc9Error(f"{path} is not a case that `macc9 verify` wrote") from None
