"""Published models, against what their runtimes gave."""

import hashlib

import numpy as np
import pytest

from macc9.golden import load, run
from support.onnx_graphs import as_stored, assert_exact

# The runtime's order of summing a plane is that of its linear algebra library. The codes after it are exact.
FLOAT_MEAN = {("onnx-shufflenetv2-qoperator", "611")}


def case(shared, name, oracle):
    folder = shared / "imported" / name
    with np.load(folder / "expected.npz") as archive:
        expected = {
            key.split(":", 2)[2]: archive[key] for key in archive.files if key.split(":")[1] == oracle
        }
    lists = {key: expected.pop(key) for key in list(expected) if key.startswith("#")}
    return folder / "model.onnx", np.load(folder / "input0.npy"), expected, lists


def digest(values):
    return hashlib.sha256(np.ascontiguousarray(values).tobytes()).hexdigest()


@pytest.mark.parametrize(
    ("name", "oracle", "dialect"),
    [
        *(
            (f"onnx-{name}-qdq", rule, rule)
            for name in ("mnist", "yunet", "yolox-nano")
            for rule in ("exact", "unfused")
        ),
        *((f"onnx-{name}-qoperator", "exact", None) for name in ("mnist", "shufflenetv2", "yolox-nano")),
        *((f"onnx-{name}-qoperator", "default", "avx2") for name in ("mnist", "shufflenetv2")),
    ],
)
def test_integer_models_are_exact(name, oracle, dialect, shared):
    path, x, expected, lists = case(shared, name, oracle)
    network = load(path, dialect=dialect)
    ours = assert_exact(network, x, expected)
    for tensor, recorded in zip(lists.get("#names", ()), lists.get("#sha256", ()), strict=True):
        forms = [ours[tensor]]
        if encoding := (network.parts.get(tensor) or network.tensors[tensor]).encoding:
            forms.append(
                as_stored(network, tensor, ours[tensor], encoding.format.dtype).astype(encoding.format.dtype)
            )
        assert recorded in map(digest, forms) or (name, tensor) in FLOAT_MEAN, tensor


@pytest.mark.parametrize(("name", "count"), [("espcn-w4a4", 9), ("tfc-1w1a", 22), ("tfc-2w2a", 22)])
def test_qonnx_models_are_exact(name, count, shared):
    path, x, expected, _ = case(shared, f"qonnx-{name}", "qonnx")
    network = load(path)
    computed = {
        name: values for name, values in expected.items() if name in {*network.tensors, *network.parts}
    }
    assert len(computed) == count
    assert_exact(network, x, computed)


@pytest.mark.parametrize("name", ["mnist", "yunet", "yolox-nano"])
def test_float_models_are_within_the_stated_tolerance(name, shared):
    path, x, expected, lists = case(shared, f"onnx-{name}-float", "ort")
    ours = run(load(path), x)
    expected.pop("Parameter193_reshape1", None)
    pairs = [(tensor, ours[tensor], values) for tensor, values in expected.items()]
    for tensor, samples in zip(lists.get("#names", ()), lists.get("#samples", ()), strict=True):
        pairs.append((tensor, ours[tensor].ravel()[np.arange(128) * ours[tensor].size // 128], samples))
    for tensor, found, values in pairs:
        assert np.abs(found - values).max() <= 1e-4 * max(np.abs(ours[tensor]).max(), 1), tensor


@pytest.mark.parametrize("name", ["qlinear_add", "qlinear_mul"])
def test_single_operators(name, shared):
    folder = shared / "imported/single-ops"
    network, recorded = load(folder / f"{name}.onnx"), np.load(folder / "expected.npz")
    feeds = {tensor.name: recorded[f"{name}:input{n}"] for n, tensor in enumerate(network.inputs)}
    assert_exact(network, feeds, {network.layers[-1].name: recorded[f"{name}:ort"]})
