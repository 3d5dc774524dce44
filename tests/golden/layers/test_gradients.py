"""Every backward pass, against finite differences."""

from dataclasses import replace

import numpy as np
import pytest

from macc9.golden import layers
from macc9.golden.layers import Window, patches
from macc9.golden.layers.activation import FUNCTIONS, RECTIFIERS
from macc9.golden.layers.xnor import mean_magnitude, signs
from macc9.golden.network import Operation
from macc9.golden.network.operation import Training
from support.gradients import assert_gradients, gradient_errors, slope_error

RANDOM = np.random.default_rng(1)


def array(*shape):
    """Away from zero, so that no difference straddles a kink."""
    return (RANDOM.choice([-1, 1], shape) * RANDOM.uniform(0.3, 1.5, shape)).astype(np.float32)


X, Y, Z = RANDOM.permutation(np.linspace(-9, 9, 360, dtype=np.float32)).reshape(3, 2, 4, 5, 3) / 4
STATISTICS = array(4), np.abs(array(4)), np.full(1, 2, np.float32)
TANH, LEAKY = layers.Activation("tanh"), layers.Activation.named("leaky")
SAME = Window.square(3, pad=1)
LABELS = RANDOM.integers(0, 4, (2, 5, 3)).astype(np.float32)
# Between the corners at 0, 1, 4 and 6.
LEVELS = np.array([[-5, -2.5, -0.7, -0.2, 0.3, 0.8, 2, 4.5, 7]], np.float32)


def convolution(shape, *settings, **more):
    return layers.Convolution(array(*shape) / 4, array(shape[0]), *settings, **more)


CASES = {
    **{name: (layers.Activation.named(name), LEVELS) for name in (*FUNCTIONS, *RECTIFIERS)},
    "prelu": (layers.Activation("prelu", array(4)), X),
    "one prelu": (layers.Activation("prelu", array(1)), X),
    "3x3": (convolution((3, 4, 3, 3), SAME), X),
    "1x1": (convolution((3, 4, 1, 1)), X),
    "leaky 1x1": (
        layers.Convolution(np.full((2, 1, 1, 1), 0.8, np.float32), array(2) / 50, activation=LEAKY),
        array(2, 1, 3, 3),
    ),
    "curved": (convolution((3, 4, 3, 3), SAME, activation=TANH), X),
    "learned slopes": (
        layers.Convolution(
            np.full((2, 1, 1, 1), 0.8, np.float32),
            np.zeros(2, np.float32),
            activation=layers.Activation("prelu", np.float32([0.2, -0.5])),
        ),
        LEVELS.reshape(1, 1, 3, 3),
    ),
    "strided groups": (convolution((6, 2, 3, 2), Window((3, 2), (2, 1), (1, 0), (0, 1)), 2), X),
    "depthwise": (convolution((4, 1, 3, 3), SAME, 4), X),
    "dilated": (convolution((2, 4, 3, 3), Window.square(3, pad=2, dilation=2)), X),
    "wider than the image": (convolution((2, 4, 9, 9), Window.square(9, pad=4)), X),
    "connected": (convolution((5, 60, 1, 1), flatten_axis=1), X),
    "local": (layers.Local(array(5, 3, 2, 4, 3, 3) / 4, array(2, 5, 3), SAME, TANH), X),
    "pool by halves": (layers.MaxPool(Window.square(2, 2)), X[:, :, :4, :2]),
    "overlapping pool": (layers.MaxPool(Window((3, 2), (2, 1), (1, 0), (1, 1))), X),
    "global average": (layers.GlobalAveragePool(), X),
    "route": (layers.Route(), X, Y[:, :3]),
    "route in groups": (layers.Route(groups=2, group_id=1), X, Y),
    "shortcut": (layers.Shortcut(TANH, 0.5, -1), X, Y),
    "shortcut across sizes": (layers.Shortcut(), array(2, 3, 2, 2), array(2, 2, 4, 4)),
    "flat shortcut": (layers.Shortcut(by_flat_index=True), array(2, 3, 2, 2), array(2, 2, 2, 2)),
    "scale channels": (layers.ScaleChannels(TANH), array(2, 4, 1, 1), X),
    "scale pixels": (layers.ScaleChannels(spatial=True), array(2, 1, 5, 3), X),
    "sam": (layers.SpatialAttention(TANH), X, X[::-1].copy()),
    "upsample": (layers.Upsample(3, 0.5), X),
    "reorg": (layers.Reorg(), array(2, 4, 4, 2)),
    "Darknet's reorg": (layers.Reorg(reinterpreted=True), array(2, 4, 4, 2)),
    "crop": (layers.Crop(3, 2), X),
    "identity": (layers.Identity(), X),
    "dropout": (layers.Dropout(probability=0.3), X),
    "softmax": (layers.Softmax(1), X),
    "softmax in groups": (layers.Softmax(groups=2, temperature=2), array(3, 6)),
    "softmax loss": (layers.SoftmaxLoss(ignore_label=2), X[:1, :, :2], LABELS[:1, :2]),
    "scale": (layers.Affine(array(4), array(4)), X),
    "scale on inner axes": (layers.Affine(array(5, 3), axis=2), X),
    "one scale": (layers.Affine(np.array(0.7, np.float32), axis=0), X),
    "scale by an input": (layers.Affine(bias=array(2, 4), axis=0, second_input="scale"), X, array(2, 4)),
    "bias by an input": (layers.Affine(second_input="bias"), X, array(4)),
    "stored statistics": (layers.Standardize(*STATISTICS), X),
    "batch statistics": (layers.Standardize(*STATISTICS, use_batch=True), X),
    "average": (layers.AveragePool(Window((3, 2), (2, 2), (1, 0), (1, 1))), X),
    "deconvolution": (
        layers.Deconvolution(array(4, 3, 3, 2), array(6), Window((3, 2), (2, 1), (1, 0), (1, 0)), 2),
        X,
    ),
    "sum": (layers.Eltwise("sum", (0.5, -2, 1)), X, Y, Z),
    "product": (layers.Eltwise("prod"), X, Y, Z),
    "max": (layers.Eltwise("max"), X, Y, Z),
    "power": (layers.Power(1.5, 0.5, 2), X),
    "line": (layers.Power(1, -3, 2), X),
    "absolute": (layers.Absolute(), array(2, 5)),
    "lrn": (layers.LocalResponseNorm(3, 0.8, 0.75, 2), X),
    "lrn within": (layers.LocalResponseNorm(3, 0.8, 0.75, within_channel=True), X),
    "normalize": (layers.Normalize(array(4)), array(2, 4, 3, 2)),
    "normalize the image": (layers.Normalize(array(1), 0.5, across_spatial=True), X),
    "reshape": (layers.Reshape((0, -1), 1, 4), X),
    "permute": (layers.Permute((0, 2, 3, 1)), X),
    "slice": (layers.Slice(2, 1, 3, (1, 4)), X),
}


@pytest.mark.parametrize("name", CASES)
def test_backward(name):
    assert_gradients(*CASES[name])


def test_a_tied_maximum_goes_to_the_second_input():
    ones = np.ones((1, 1), np.float32)
    found = layers.Eltwise("max").backward(ones, ones, ones, ones, ones)
    assert [gradient.item() for gradient in found.inputs] == [0, 1, 0]


def test_every_layer_with_a_backward_pass_has_a_case():
    kinds = (getattr(layers, name) for name in layers.__all__)
    trainable = {
        kind
        for kind in kinds
        if isinstance(kind, type)
        and issubclass(kind, Operation)
        and {"backward", "trace"} & vars(kind).keys()
    }
    # A prior box has no gradient, and that of signs is a convention, which has its own test.
    assert trainable - {layers.PriorBox, layers.Xnor} == {type(case[0]) for case in CASES.values()}


@pytest.mark.parametrize("count", [4, 32, 256])
def test_darknets_batch_norm_rule_lacks_one_part_in_the_count_of_its_variance_term(count):
    random, ones = np.random.default_rng(count), np.ones(1, np.float32)
    operation = layers.Convolution(ones.reshape(1, 1, 1, 1), ones, norm=layers.BatchNorm(ones, ones, ones))
    x, weights = random.standard_normal((2, 2, 1, count // 2, 1), np.float32)
    errors = gradient_errors(operation, x)
    assert max(errors["bias"], errors["norm.scale"]) < 2e-3

    def loss(x):
        return np.vdot(operation.trace(Training(random), x).output.astype(np.float64), weights)

    rule = operation.trace(Training(random), x).backward(weights).first
    centred, variance = x - x.mean(), x.var(ddof=1)
    through_variance = -centred * np.vdot(centred, weights) / ((count - 1) * variance**1.5)
    assert slope_error(loss, x, rule + through_variance / count) < 5e-4
    assert count > 32 or slope_error(loss, x, rule) > 1e-3


@pytest.mark.parametrize("packed", [False, True])
def test_xnor_has_the_gradients_of_its_signs_between_minus_one_and_one(packed):
    real, training, gradient = convolution((3, 4, 3, 3), SAME), Training(RANDOM), array(2, 3, 5, 3)
    traced = layers.Xnor(real, packed).trace(training, X)
    np.testing.assert_allclose(traced.output, layers.Xnor(real, packed).reference(X), atol=1e-5)
    binary = replace(real, weights=signs(real.weights) * mean_magnitude(real.weights))
    expected = binary.trace(training, signs(X)).backward(gradient).first * (np.abs(X) < 1)
    np.testing.assert_allclose(traced.backward(gradient).first, expected, atol=1e-5)


@pytest.mark.parametrize("shape", [(1, 16, 70, 40), (40, 16, 6, 6)], ids=["rows", "images"])
def test_a_convolution_in_several_blocks(shape):
    """It is linear in each of its input and weights, so three sums must agree."""
    operation, x = replace(convolution((2, 16, 3, 3), SAME), bias=np.zeros(2, np.float32)), array(*shape)
    traced, output = operation.trace(Training(RANDOM), x), operation.reference(x)
    np.testing.assert_allclose(traced.output, output, atol=1e-4)
    found, energy = traced.backward(output), np.vdot(output, output)
    assert np.vdot(found.first, x) == pytest.approx(energy, rel=1e-4)
    assert np.vdot(found.parameters["weights"], operation.weights) == pytest.approx(energy, rel=1e-4)


@pytest.mark.parametrize(
    "window", [SAME, Window((3, 2), pad_before=(2, 0), pad_after=(0, 1)), Window.square(3, pad=1, dilation=2)]
)
def test_a_big_convolution_runs_on_the_tuned_kernel(window, monkeypatch):
    monkeypatch.setenv("MACC9_KERNELS", "always")
    monkeypatch.setattr(patches, "BIG_LAYER", 0)
    monkeypatch.delattr(patches.Patches, "store")
    monkeypatch.delattr(patches.Patches, "scatter")
    assert_gradients(convolution((3, 4, *window.size), window), array(2, 4, 6, 5))
