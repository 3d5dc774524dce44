"""Reading a 500 MB text dump, beside one a tenth as long."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from measuring import LAUNCHER, Cost, Row

MEGABYTES = 500
READ = """
import sys
from macc9.golden.dumps import read_dump
(layer,) = read_dump(sys.argv[1]).layers.values()
print(layer.values.size)
"""


def samples() -> dict[str, bytes]:
    values = np.random.default_rng(1).normal(0, 3, 100_000).astype(np.float32)
    codes = (values * 10).astype(np.int8)
    return {
        "float32 from `$writememh`": b"".join(b"%08x\n" % word for word in values.view("u4").tolist()),
        "int8 from `$writememh`": b"".join(b"%02x\n" % word for word in codes.view("u1").tolist()),
        "float32 from `printf`": b"".join(b"%f\n" % value for value in values.tolist()),
    }


def read_cost(path: Path, block: bytes, megabytes: int) -> Cost:
    repeats = round(megabytes * 1e6 / len(block))
    with path.open("wb") as file:
        file.writelines([block] * repeats)
    command = [sys.executable, "-c", LAUNCHER, sys.executable, "-c", READ, str(path)]
    cost = Cost(*json.loads(subprocess.check_output(command))[1:])
    if cost.stdout.strip() != str(repeats * block.count(b"\n")):
        raise SystemExit(f"expected every value of {path} to be read, found {cost.stdout!r}")
    return cost


def row(name: str, block: bytes) -> Row:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "dump.txt")
        small, large = read_cost(path, block, MEGABYTES // 10), read_cost(path, block, MEGABYTES)
    work = f"Reading {MEGABYTES} MB of text: {name}"
    return work, f"a tenth of it: {small}", str(large), "linear time, under 2 GB"


def rows() -> list[Row]:
    return [row(name, block) for name, block in samples().items()]
