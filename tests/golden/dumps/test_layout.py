import itertools

import numpy as np
import pytest

from macc9.golden import Macc9Error
from macc9.golden.dumps import Layout

TENSOR = np.arange(1, 2 * 5 * 3 * 4 + 1).reshape(2, 5, 3, 4)


@pytest.mark.parametrize(
    ("name", "address"),
    [
        ("chw", lambda n, c, y, x: ((n * 5 + c) * 3 + y) * 4 + x),
        ("NHWC", lambda n, c, y, x: ((n * 3 + y) * 4 + x) * 5 + c),
        ("cwh", lambda n, c, y, x: ((n * 5 + c) * 4 + x) * 3 + y),
        ("hwc8", lambda n, c, y, x: ((n * 3 + y) * 4 + x) * 8 + c),
        ("chw4", lambda n, c, y, x: (((n * 2 + c // 4) * 3 + y) * 4 + x) * 4 + c % 4),
        ("blocks:4", lambda n, c, y, x: (((n * 2 + c // 4) * 3 + y) * 4 + x) * 4 + c % 4),
        ("hwio", lambda n, c, y, x: ((y * 4 + x) * 5 + c) * 2 + n),
    ],
)
def test_each_value_lies_at_its_address_and_the_rest_is_zero(name, address):
    layout = Layout.parse(name)
    expected = np.zeros(layout.size(TENSOR.shape), int)
    for index in np.ndindex(TENSOR.shape):
        expected[address(*index)] = TENSOR[index]
    np.testing.assert_array_equal(layout.store(TENSOR).ravel(), expected)
    np.testing.assert_array_equal(layout.load(expected, TENSOR.shape), TENSOR)


@pytest.mark.parametrize("shape", [(2, 5), (1, 2, 7), (1, 33, 2, 2), (3,), (1, 2, 3, 4, 5)])
def test_tensors_of_any_rank_come_back(shape):
    tensor = np.arange(np.prod(shape)).reshape(shape)
    for order, block in itertools.product(("chw", "hwc", "hcw"), (1, 32)):
        layout = Layout(order, block)
        np.testing.assert_array_equal(layout.load(layout.store(tensor).ravel(), shape), tensor)


@pytest.mark.parametrize("name", ["", "chh", "rgb", "chw0", "chw99999"])
def test_bad_names_are_refused(name):
    with pytest.raises(Macc9Error, match="expected a layout"):
        Layout.parse(name)


@pytest.mark.parametrize("order", ["chw", "hwc"])
def test_rows_are_padded_to_a_multiple_of_their_length(order):
    tensor = np.arange(1, 61).reshape(1, 2, 3, 10)
    layout, padded = Layout(order, row=4), np.pad(tensor, [(0, 0)] * 3 + [(0, 2)])
    np.testing.assert_array_equal(layout.store(tensor), Layout(order).store(padded))
    np.testing.assert_array_equal(layout.load(layout.store(tensor).ravel(), tensor.shape), tensor)
    assert Layout.parse(str(layout)) == layout
