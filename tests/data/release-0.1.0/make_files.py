"""Write files.tar.xz and interface.json. Run it with release 0.1.0 installed, and tests/ on PYTHONPATH."""

import contextlib
import importlib
import json
import shutil
import tarfile
import tempfile
from pathlib import Path

import numpy as np

from macc9.golden import Settings, TrainingOptions, train
from macc9.golden.training import Monitor
from support import interface
from support.command import macc9
from support.release import DUMPS, TRAINING_RUNS
from support.training import small_data

HERE = Path(__file__).parent.resolve()
DOCUMENTED = {
    "macc9.golden.checking.diagnosis.cause": "Cause",
    "macc9.golden.training": "TrainingOptions train",
    "macc9.hw.pe": "FixedPE FixedPEPair FloatPE",
    "macc9.hw.engine": "EngineConfig default_config lower pack_tensor pack_weights plan predict_cycles "
    "unpack_tensor",
    "macc9.hw.engine.core": "Engine",
    "macc9.sim.toolchain.tools": "find_icarus require_verilator",
    "macc9.cli": "main",
}


class Stopper(Monitor):
    def step(self, log, steps):
        return len(log.loss) == 3


def command(line):
    outcome = macc9(*line.split())
    assert outcome.status == 0, outcome.stderr


def write_files():
    shutil.copytree(HERE / "sources", ".", dirs_exist_ok=True)
    Path("inputs").mkdir()
    for number, name in enumerate(("input.npy", "inputs/a.npy", "inputs/b.npy")):
        np.save(name, np.random.default_rng(number).random((3, 8, 8), np.float32))
    command("quantize small.cfg --random-weights 1 -i input.npy --format int8 -o small.m9")
    for name, (writer, model, options) in DUMPS.items():
        command(f"{writer} {model} -i input.npy {options} -o {name}")
    command("export small.m9 -i input.npy --preset ecp5-85f -o board")
    command("sim small.m9 -i inputs --pes 2 --record record.jsonl")

    small_data()
    Path("tiny.cfg").write_text(
        "[net]\nwidth=4\nheight=4\nchannels=1\nbatch=4\nadam=1\n"
        "[convolutional]\nfilters=4\nsize=3\nbatch_normalize=1\nactivation=leaky\n"
        "[connected]\noutput=2\nactivation=linear\n[softmax]\n"
    )
    train("tiny.cfg", None, TrainingOptions(data="small.npz", steps=4, output="start.weights"))
    for name, (model, weights, options) in TRAINING_RUNS.items():
        whole = train(model, weights, TrainingOptions(**options, output="whole"))
        Path(f"{name}.json").write_text(json.dumps(whole.log.loss))
        train(model, weights, TrainingOptions(**options, output=name), Stopper())
        for path in Path().glob("whole*"):
            path.unlink()


def describe():
    names = {
        f"macc9.{part}": importlib.import_module(f"macc9.{part}").__all__ for part in ("golden", "hw", "sim")
    }
    names |= {module: listed.split() for module, listed in DOCUMENTED.items()}
    paths = [f"{module}:{name}" for module, listed in names.items() for name in listed]
    commands = interface.GOLDEN_COMMANDS + interface.RTL_COMMANDS
    return {
        "flags": interface.flags(),
        "signatures": {path: interface.signature(path) for path in paths},
        "json": {line: interface.json_keys(line) for line in commands},
        "training_options": repr(TrainingOptions(data="data", quantization=Settings())),
    }


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        write_files()
        with tarfile.open(HERE / "files.tar.xz", "w:xz") as archive:
            for path in sorted(Path().iterdir()):
                archive.add(path)
        parts = describe()
    # One entry on a line keeps the file short, and easy to search.
    entries = (
        json.dumps(part) + ": " + json.dumps(value)
        if isinstance(value, str)
        else json.dumps(part)
        + ": {\n"
        + ",\n".join(json.dumps({k: v})[1:-1] for k, v in value.items())
        + "\n}"
        for part, value in parts.items()
    )
    (HERE / "interface.json").write_text("{\n" + ",\n".join(entries) + "\n}\n")
