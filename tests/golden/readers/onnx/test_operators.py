"""Float operators, each against ONNX Runtime."""

from itertools import product

import numpy as np
import pytest

from macc9.golden import run
from support.onnx_cases import CASES, OLD_CASES
from support.onnx_graphs import Graph, assert_close, random_cnn


@pytest.mark.parametrize("name", CASES)
def test_operator(name, tmp_path):
    CASES[name](graph := Graph(2, 6, 7, 6, opset=21))
    assert_close(graph, tmp_path)


@pytest.mark.parametrize(("opset", "name"), OLD_CASES)
def test_operator_of_another_opset(opset, name, tmp_path):
    OLD_CASES[opset, name](graph := Graph(2, 6, 7, 6, opset=opset))
    assert_close(graph, tmp_path)


@pytest.mark.parametrize(
    "grid", ["asymmetric", "align_corners", "half_pixel", "pytorch_half_pixel", "half_pixel_symmetric"]
)
def test_resizing(grid, tmp_path):
    g = Graph(1, 2, 6, 7, opset=19)
    nearest = [
        {"nearest_mode": mode} for mode in ("floor", "ceil", "round_prefer_floor", "round_prefer_ceil")
    ]
    sizes = [([1.0, 1.0, 2.0, 2.0],), ([1.0, 1.0, 0.6, 1.7],), (None, [1, 2, 1, 10]), (None, [1, 2, 9, 4])]
    for mode, size in product([*nearest, {"mode": "linear"}, {"mode": "cubic"}], sizes):
        g.Resize(g.x, None, *size, coordinate_transformation_mode=grid, **mode)
    assert_close(g, tmp_path)


@pytest.mark.parametrize("seed", range(8))
def test_pools_of_any_size(seed, tmp_path):
    g = Graph(1, 2, 11, 12, opset=19, seed=seed)
    for _ in range(12):
        size = g.random.integers(1, 6, 2)
        window = {
            "kernel_shape": size.tolist(),
            "strides": g.random.integers(1, 4, 2).tolist(),
            "pads": g.random.integers(0, [*size, *size]).tolist(),
            "ceil_mode": g.pick(0, 1),
            "dilations": g.pick([1, 1], [2, 1]),
        }
        g.MaxPool(g.x, **window)
        g.AveragePool(g.x, **window, count_include_pad=g.pick(0, 1))
    assert_close(g, tmp_path)


@pytest.mark.parametrize("seed", range(30))
def test_random_networks(seed, tmp_path):
    assert_close(random_cnn(seed, opset=11 + seed % 14), tmp_path, order="gemm" if seed % 5 == 0 else None)


def test_a_batch_gives_each_image_its_own_result(tmp_path):
    graph = random_cnn(3, blocks=10)
    network, images = graph.load(tmp_path), graph.normal(3, 4, 14, 14)
    together = run(network, images)
    for name, values in run(network, images[1]).items():
        np.testing.assert_array_equal(together[name][1:2], values)
