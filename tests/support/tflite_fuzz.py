"""Read and run damaged .tflite files under a cap on memory.

    python -m support.tflite_fuzz FOLDER SEED COUNT

Anything but a ``Macc9Error`` ends the process with a traceback.
"""

import math
import random
import resource
import sys
import warnings
from pathlib import Path

import numpy as np

from macc9.golden import Macc9Error, load, run
from macc9.golden.seeding import seeded_inputs

from .tflite_graphs import chain

MEMORY_CAP = 2 << 30
MOST_WORK = 1 << 22
ODD_NUMBERS = (0, 1, 2, 3, 4, 5, 7, -1, -2, 127, 1024, 40_000, 2**30, 2**31 - 1, -(2**31))
ODD_SCALES = (0, -1, 1e-44, 1e-30, 1e-9, 1e9, 3e38, math.inf, math.nan)


def damage_bytes(data, rng):
    data = bytearray(data)
    for _ in range(rng.choice((1, 1, 2, 8))):
        place = rng.randrange(8, len(data) - 4)
        if rng.random() < 0.5:
            data[place] = rng.randrange(256)
        else:
            data[place & ~3 : (place & ~3) + 4] = rng.choice(ODD_NUMBERS).to_bytes(4, "little", signed=True)
    return data[: rng.randrange(len(data))] if rng.random() < 0.05 else data


def damage_field(graph, rng):
    """The file stays a valid FlatBuffer, so the damage reaches the operators."""
    tensor, operator = rng.choice(graph.graph.tensors), rng.choice(graph.graph.operators)
    number, other = rng.choice(ODD_NUMBERS), rng.randrange(len(graph.types))
    match rng.randrange(10):
        case 0:
            tensor.shape = [rng.choice((size, size, number)) for size in tensor.shape]
        case 1:
            tensor.shape = rng.choice(([], tensor.shape[1:], [1, *tensor.shape], tensor.shape[::-1]))
        case 2:
            tensor.type = rng.choice((0, 1, 2, 3, 4, 7, 9))
        case 3 if tensor.quantization:
            tensor.quantization.scale = np.float32([rng.choice(ODD_SCALES)] * rng.choice((0, 1, 1, 1, 2)))
        case 4 if tensor.quantization:
            tensor.quantization.zeroPoint = np.int64([number])
        case 5:
            operator.inputs = [rng.choice((one, other, -1)) for one in operator.inputs][: rng.randrange(5)]
        case 6:
            operator.outputs = rng.choice(([], [other], [*operator.outputs, other]))
        case 7:
            operator.opcodeIndex = rng.randrange(len(graph.model.operatorCodes))
        case 8 if operator.builtinOptions and (options := vars(operator.builtinOptions)):
            name = rng.choice([name for name, value in options.items() if value is not None])
            options[name] = (
                number
                if name.endswith(("H", "W", "Factor", "Height", "Mask", "axis", "Size", "alpha", "beta"))
                else 1
            )
        case _ if graph.types[other] == "int32":
            buffer = graph.model.buffers[graph.graph.tensors[other].buffer]
            buffer.data = buffer.data.copy()
            buffer.data.view(np.int32)[rng.randrange(len(buffer.data) // 4)] = number


def try_one(path, seed):
    """Whether the damaged model was still accepted."""
    rng = random.Random(seed)
    graph = chain(seed, rng.choice(("int8", "int8", "float32")), length=3)
    if rng.random() < 0.4:
        path.write_bytes(damage_bytes(graph.save(path).read_bytes(), rng))
    else:
        for _ in range(rng.choice((1, 2, 4))):
            damage_field(graph, rng)
        graph.save(path)
    try:
        network = load(path, dialect=rng.choice(("micro", "ref", "opt", "xnn", "single")))
        sizes = [math.prod(tensor.shape) for tensor in network.tensors.values()]
        if max(*sizes, *map(network.macs, network.layers)) < MOST_WORK:
            run(network, seeded_inputs(network, 0))
    except Macc9Error:
        return False
    return True


if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_CAP, MEMORY_CAP))
    warnings.simplefilter("error", RuntimeWarning)
    folder, first, count = Path(sys.argv[1]), *map(int, sys.argv[2:])
    print(sum(try_one(folder / "damaged.tflite", seed) for seed in range(first, first + count)))
