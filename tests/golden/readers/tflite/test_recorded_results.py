"""Every tensor of real models, against what the runtimes gave."""

import hashlib

import numpy as np
import pytest

from macc9.golden import evaluate, load, run
from support.paths import DATA
from support.tflite_files import RUNTIMES, file_codes

SINGLE = DATA / "tflite"
INT8_MODELS = (
    "anomaly-autoencoder",
    "kws-dscnn",
    "mobilenetv2-035",
    "person-detect",
    "resnet8",
    "vww-mobilenetv1",
    "yolo-fastest-face",
)


@pytest.mark.parametrize("dialect", RUNTIMES)
@pytest.mark.parametrize("name", sorted(path.stem for path in SINGLE.glob("*.tflite")))
def test_one_operator_has_the_bits_of_each_runtime(name, dialect):
    network, expected = load(SINGLE / f"{name}.tflite", dialect=dialect), np.load(SINGLE / "expected.npz")
    inputs = [expected[f"{name}:input{place}"] for place in range(len(network.inputs))]
    found = file_codes(network, inputs)[network.outputs[0].name]
    np.testing.assert_array_equal(found, expected[f"{name}:{dialect}"], strict=True)


def by_index(network, values):
    tensors = [
        *network.tensors.values(),
        *network.parts.values(),
    ]
    return {tensor.aliases[0]: values[tensor.name] for tensor in tensors if tensor.name in values}


@pytest.mark.parametrize("name", INT8_MODELS)
def test_every_tensor_of_an_int8_model_is_exact(shared, name):
    folder = shared / f"imported/tflite-{name}-int8"
    expected = np.load(folder / "expected.npz")
    runs = sorted({tuple(key.split(":")[:2]) for key in expected})
    assert ("0", "micro") in runs
    for number, dialect in runs:
        network = load(folder / "model.tflite", dialect=dialect)
        found = by_index(network, file_codes(network, [np.load(folder / f"input{number}.npy")]))
        own = {key.split(":")[2]: expected[key] for key in expected if key.startswith(f"{number}:{dialect}:")}
        for index in filter(str.isdecimal, own):
            np.testing.assert_array_equal(found[index], own[index], f"{dialect} {index}", strict=True)
        for index, digest in zip(own.get("#names", ()), own.get("#sha256", ()), strict=True):
            assert hashlib.sha256(found[str(index)].tobytes()).hexdigest() == digest, f"{dialect} {index}"


def test_every_tensor_of_a_float_model_is_near(shared):
    folder = shared / "imported/tflite-resnet8-float"
    network, expected = load(folder / "model.tflite"), np.load(folder / "expected.npz")
    found = by_index(network, run(network, np.load(folder / "input0.npy")))
    keys = [key for key in expected if key.startswith("0:")]
    assert len(keys) > len(network.layers)
    for key in keys:
        values = expected[key]
        np.testing.assert_allclose(found[key.split(":")[2]], values, rtol=0, atol=1e-5 * np.abs(values).max())


@pytest.mark.parametrize(
    ("model", "data", "dialect", "correct"),
    [
        ("resnet8-int8", "cifar10", None, 142),
        ("resnet8-int8", "cifar10", "xnnpack", 143),
        ("resnet8-float", "cifar10", None, 144),
        ("kws-dscnn-int8", "kws", None, 183),
    ],
)
def test_a_classifier_scores_as_in_its_runtime(shared, model, data, dialect, correct):
    network = load(shared / f"imported/tflite-{model}/model.tflite", dialect=dialect)
    assert evaluate(network, shared / f"imported/set-{data}-200/data.npz").score.top1 == correct / 200
