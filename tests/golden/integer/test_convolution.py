import numpy as np
import pytest
from hypothesis import given, settings

from macc9.golden.layers import Window
from support.kernel_cases import Geometry, seeds
from support.steps import by_hand, random_convolution

GEOMETRY = Geometry((1, 10, 3, 4), (4, 5, 2, 2), Window((2, 2), (2, 1), (1, 0), (0, 0)), 2)


def one_output(layer, x, f, row, column):
    places, acc = layer.accumulation, by_hand(layer.accumulation.start, 0, f)
    padded = np.pad(x[0], [(0, 0), (1, 0), (0, 0)], constant_values=layer.input_zero_point).astype(object)
    pixels = padded[f // 2 * 5 :][:5, 2 * row :, column:][:, :2, :2]
    products = [
        [by_hand(places.product, p) for p in window.flat]
        for window in pixels * layer.weights[f].astype(object)
    ]
    terms = [by_hand(places.window, sum(window)) for window in products]
    if size := places.tile_channels:
        terms = [by_hand(places.tile, sum(terms[first : first + size])) for first in range(0, 5, size)]
    elif not places.window:
        terms = [product for window in products for product in window]
    for term in terms:
        acc = by_hand(places.running, acc + term)
    return acc


@pytest.mark.slow
@settings(max_examples=120)
@given(seeds)
def test_steps_act_at_their_places(rng):
    layer, x = random_convolution(rng, GEOMETRY, plain=rng.random() < 0.2)
    sums = {place: one_output(layer, x, *place) for place in np.ndindex(4, 2, 3)}
    expected = [by_hand(layer.steps, total, place[0]) for place, total in sums.items()]
    assert layer.reference(x).ravel().tolist() == layer.forward(x).ravel().tolist() == expected
    low, high = layer.sum_bounds()
    assert low <= min(sums.values()) <= max(sums.values()) <= high
