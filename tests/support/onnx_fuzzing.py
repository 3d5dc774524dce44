"""``python -m support.onnx_fuzzing FIRST COUNT FOLDER``: damaged ONNX models, under a memory cap.

Each must load and run, or be refused with a message that is not about running out of memory.
"""

import math
import os
import random
import resource
import sys
import traceback
import warnings
from collections import Counter
from pathlib import Path

import numpy as np
import onnx
import psutil

from macc9.golden import Macc9Error, load, run
from support.onnx_cases import CASES, OTHER_QDQ, QOPERATORS, from_tensorflow, random_qonnx, terms
from support.onnx_graphs import Graph, random_cnn

SPARE_BYTES = 1 << 30
MAX_RUN_VALUES = 1 << 20
NUMBERS = (0, 1, 2, 3, 4, -1, -2, 5, 7, 64, 1000, 10**5, 2**31 - 1, 2**31, 2**63 - 1, -(2**63))
REALS = (0.0, -1.0, 0.5, 1e-40, 1e9, 3e38, math.inf, math.nan)


def models():
    graphs = [random_cnn(0, blocks=2), random_qonnx(0), random_qonnx(1), from_tensorflow()] * 8
    for build in CASES.values():
        build(graph := Graph(2, 6, 7, 6, opset=21))
        graphs.append(graph)
    for build in [*OTHER_QDQ.values()] * 2:
        build(graph := Graph(2, 6, 8, 8, opset=21))
        graphs.append(graph)
    for build in [*QOPERATORS.values()] * 3:
        graph = Graph(2, 6, 8, 8, dtype=np.uint8)
        build(graph, (graph.x, *terms(graph, np.uint8)), np.uint8)
        graphs.append(graph)
    return [graph.model().SerializeToString() for graph in graphs]


def damage_tensor(tensor, dice):
    if dice.random() < 0.2:
        tensor.data_type = dice.randrange(25)
    elif dice.random() < 0.2:
        tensor.dims[:] = dice.choices(NUMBERS, k=dice.randrange(4))
    else:
        values = onnx.numpy_helper.to_array(tensor).copy()
        if dice.random() < 0.3:
            values = np.resize(values, dice.choices((0, 1, 2, 4, 6), k=dice.randrange(5)))
        elif values.size:
            values.flat[dice.randrange(values.size)] = np.array(
                dice.choice(REALS if values.dtype.kind == "f" else NUMBERS)
            ).astype(values.dtype)
        tensor.CopyFrom(onnx.numpy_helper.from_array(values, tensor.name))


def damage_graph(model, dice, others):
    graph = model.graph
    node, other = (
        dice.choice(graph.node),
        dice.choice(onnx.ModelProto.FromString(dice.choice(others)).graph.node),
    )
    names = ["", "x", *(tensor.name for tensor in graph.initializer), *(one.output[0] for one in graph.node)]
    match dice.randrange(9):
        case 0 | 1 if graph.initializer:
            damage_tensor(dice.choice(graph.initializer), dice)
        case 2 | 3 if node.attribute:
            attribute = dice.choice(node.attribute)
            attribute.i, attribute.f = dice.choice(NUMBERS), dice.choice(REALS)
            if attribute.ints:
                attribute.ints[dice.randrange(len(attribute.ints))] = dice.choice(NUMBERS)
        case 4:
            node.op_type, node.domain = other.op_type, other.domain
        case 5:
            node.attribute.extend(other.attribute)
        case 6:
            place = dice.randrange(len(node.input) + 1)
            node.input[place : place + dice.randrange(2)] = dice.choices(names, k=dice.randrange(2))
        case 7:
            dice.choice(graph.input[0].type.tensor_type.shape.dim).dim_value = dice.choice(NUMBERS)
        case _:
            model.opset_import[0].version = dice.randrange(30)


def damaged(data, dice, others):
    if dice.random() < 0.15:
        data = bytearray(data)
        for _ in range(dice.randint(1, 3)):
            data[dice.randrange(min(len(data), 600))] = dice.randrange(256)
        return data
    model = onnx.ModelProto.FromString(data)
    damage_graph(model, dice, others)
    return model.SerializeToString()


def outcome(path):
    try:
        network = load(path)
        work = sum(math.prod(x.shape) for x in (*network.tensors.values(), *network.parts.values()))
        if work + sum(map(network.macs, network.layers)) // 8 < MAX_RUN_VALUES:
            results = run(network, {x.name: np.ones(x.file_shape, np.float32) for x in network.inputs})
            assert all(results[layer.name].shape == layer.file_shape for layer in network.layers)
    except Macc9Error as error:
        assert "not enough memory" not in str(error)
        return "refused"
    return "loaded"


def main(first, count, folder):
    os.environ["MACC9_KERNELS"] = "never"
    warnings.simplefilter("ignore")
    originals, counts = models(), Counter()
    resource.setrlimit(
        resource.RLIMIT_AS, (psutil.Process().memory_info().vms + SPARE_BYTES, resource.RLIM_INFINITY)
    )
    for seed in range(first, first + count):
        dice = random.Random(seed)
        (folder / "model.onnx").write_bytes(damaged(dice.choice(originals), dice, originals))
        try:
            counts[outcome(folder / "model.onnx")] += 1
        except Exception:
            print(f"seed {seed}: {traceback.format_exc(-2)}", file=sys.stderr)
            counts["crashed"] += 1
    print(counts["loaded"], "loaded", counts["refused"], "refused")
    return bool(counts["crashed"])


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]), int(sys.argv[2]), Path(sys.argv[3])))
