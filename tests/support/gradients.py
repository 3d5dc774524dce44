"""Backward passes against central differences of the training forward pass."""

import numpy as np

from macc9.golden.layers.scoring import Judge
from macc9.golden.network.operation import Training
from macc9.golden.network.parameters import parameters, with_parameters

STEP = 1 / 256
PROBES = 12
MEASURED = ("mean", "variance", "factor")


def slope_error(function, array, gradient, probes=PROBES):
    """The worst error at some entries of ``array``, as a share of the largest derivative."""
    assert gradient.shape == array.shape
    assert gradient.dtype == np.float32
    places = np.random.default_rng(2).permutation(array.size)[:probes]
    places, slopes = [np.abs(gradient).argmax(), *places], []
    for place in places:
        nudge = np.zeros(array.shape, np.float32)
        nudge.flat[place] = STEP
        slopes.append((function(array + nudge) - function(array - nudge)) / (2 * STEP))
    assert np.any(slopes)
    return np.abs(gradient.ravel()[places] - slopes).max() / np.abs(slopes).max()


def gradient_errors(operation, *inputs):
    """By the input's position or the parameter's path, for a random weighted sum of the outputs."""

    def trace(operation, inputs):
        return operation.trace(Training(np.random.default_rng(0)), *inputs)

    traced = trace(operation, inputs)
    weights = np.asarray(np.random.default_rng(1).standard_normal(traced.output.shape), np.float32)
    weights.flags.writeable = False
    found = traced.backward(weights)

    def loss(key):
        def changed(array):
            if isinstance(key, int):
                output = trace(operation, (*inputs[:key], array, *inputs[key + 1 :])).output
            else:
                output = trace(with_parameters(operation, {key: array}), inputs).output
            return np.vdot(output.astype(np.float64), weights)

        return changed

    learned = {path: a for path, a in parameters(operation).items() if not path.endswith(MEASURED)}
    assert found.parameters.keys() == learned.keys()
    arrays, gradients = dict(enumerate(inputs)) | learned, dict(enumerate(found.inputs)) | found.parameters
    return {
        key: slope_error(loss(key), array, gradients[key])
        for key, array in arrays.items()
        if gradients[key] is not None
    }


def assert_gradients(operation, *inputs):
    errors = gradient_errors(operation, *inputs)
    differentiable = 1 if isinstance(operation, Judge) else len(inputs)
    assert errors.keys() >= set(range(differentiable))
    assert max(errors.values()) < 2e-3, errors
