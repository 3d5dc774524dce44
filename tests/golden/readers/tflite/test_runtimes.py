"""Seeded random graphs, against the real runtimes."""

import numpy as np
import pytest

from macc9.golden import load, save_quantized
from macc9.golden.formats.steps import run_steps
from macc9.golden.network.running import reference
from macc9.golden.readers.tflite.scaling import once
from support.tflite_files import RUNTIMES, Graph, file_codes, run_in
from support.tflite_graphs import KINDS, RandomGraph, chain, single

SEEDS = range(6)


def outputs(network, inputs, *compute):
    found = file_codes(network, inputs, *compute)
    return [found[layer.name] for layer in network.outputs]


def assert_exact(graph, path, runtimes=RUNTIMES):
    inputs = graph.feed()
    for runtime in runtimes:
        found = outputs(load(graph.save(path), dialect=runtime), inputs)
        for ours, theirs in zip(found, run_in(runtime, path, inputs), strict=True):
            np.testing.assert_array_equal(ours, theirs, runtime, strict=True)


@pytest.mark.parametrize("kind", KINDS)
def test_an_int8_operator_has_the_bits_of_each_runtime(tmp_path, kind):
    for seed in SEEDS:
        assert_exact(single(kind, seed), tmp_path / "a.tflite")


@pytest.mark.parametrize("kind", KINDS)
def test_a_uint8_operator_has_the_bits_of_the_reference_kernels(tmp_path, kind):
    for seed in SEEDS[:2]:
        assert_exact(single(kind, seed, "uint8"), tmp_path / "a.tflite", ["ref"])


@pytest.mark.parametrize("seed", range(20))
def test_an_int8_graph_has_the_bits_of_each_runtime(tmp_path, seed):
    assert_exact(chain(seed), tmp_path / "a.tflite")


@pytest.mark.parametrize("seed", range(4))
def test_the_kernels_give_the_bits_of_the_plain_statement(tmp_path, monkeypatch, seed):
    monkeypatch.setenv("MACC9_KERNELS", "always")
    graph = chain(seed)
    inputs = graph.feed()
    for dialect in (*RUNTIMES, "single"):
        network = load(graph.save(tmp_path / "a.tflite"), dialect=dialect)
        np.testing.assert_equal(file_codes(network, inputs), file_codes(network, inputs, reference))


def assert_near(graph, path):
    inputs = graph.feed()
    found = outputs(load(graph.save(path)), inputs)
    for ours, theirs in zip(found, run_in("ref", path, inputs), strict=True):
        np.testing.assert_allclose(
            ours, theirs, rtol=0, atol=1e-5 * max(np.abs(theirs).max(), 1), strict=True
        )


@pytest.mark.parametrize("kind", KINDS)
def test_a_float_operator_is_near_the_runtimes(tmp_path, kind):
    for seed in SEEDS:
        assert_near(single(kind, seed, "float32"), tmp_path / "a.tflite")


@pytest.mark.parametrize("seed", range(10))
def test_a_float_graph_is_near_the_runtimes(tmp_path, seed):
    assert_near(chain(seed, "float32"), tmp_path / "a.tflite")


@pytest.mark.parametrize("dtype", ["int8", "float32"])
@pytest.mark.parametrize("kind", KINDS)
def test_a_model_gives_the_same_after_saving_and_for_each_image_of_a_batch(tmp_path, kind, dtype):
    for seed in SEEDS[:3]:
        graph = single(kind, seed, dtype)
        network, first, second = load(graph.save(tmp_path / "a.tflite")), graph.feed(), graph.feed()
        save_quantized(network, tmp_path / "a.m9")
        np.testing.assert_equal(outputs(load(tmp_path / "a.m9"), first), outputs(network, first))
        if all(tensor.shape[0] == 1 < len(tensor.shape) for tensor in network.inputs):
            both = outputs(network, list(map(np.concatenate, zip(first, second, strict=True))))
            apart = zip(outputs(network, first), outputs(network, second), strict=True)
            np.testing.assert_equal(both, list(map(np.concatenate, apart)))


@pytest.mark.parametrize("runtime", RUNTIMES)
def test_floats_on_a_tie_are_quantised_as_each_runtime_does(tmp_path, runtime):
    graph, scale = Graph(), np.float32(0.037)
    graph.add("QUANTIZE", [graph.input((1, 256))], graph.tensor((1, 256), "int8", scale, 3))
    path, ties = graph.save(tmp_path / "a.tflite"), [np.float32((np.arange(-128, 128)[None] + 0.5) * scale)]
    np.testing.assert_equal(outputs(load(path, dialect=runtime), ties), run_in(runtime, path, ties))


@pytest.mark.parametrize("scale", [1e-4, 3.0, 7.0, 12.0])
@pytest.mark.parametrize("kind", ["logistic", "tanh", "softmax"])
def test_functions_at_extreme_scales(tmp_path, kind, scale):
    graph = RandomGraph(0)
    getattr(graph, kind)(graph.input((1, 64, 64), "int8", scale, 5))
    assert_exact(graph, tmp_path / "a.tflite")


def test_single_rounding_is_the_nearest_to_the_exact_product():
    """No runtime on PyPI is built with it, so it is held to its formula."""
    sums, multiplier = np.arange(-2000, 2000)[None], round(0.6 * 2**31)
    expected = [(int(total) * multiplier + 2**31) >> 32 for total in sums[0]]
    assert run_steps(once(0.3), sums)[0].tolist() == expected
