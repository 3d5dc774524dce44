"""The tables that are found for a sum must give its bits for all 65,536 pairs of codes."""

import numpy as np
import pytest

from macc9.golden.formats import Rounding, wrap
from macc9.golden.formats.modes import shift_right
from macc9.hw.compiler.sums import summed_by_tables
from macc9.hw.compiler.tabulating import sum_tables
from macc9.hw.spec.units import Ties
from support.units import onnx_sum, tflite_sum

NEARLY = 1 + 2.0**-22
TIES_EVERYWHERE = [
    (0.1, 0.1, 0.2),
    (0.5, 0.25, 1.0),
    (0.3, 0.1, 0.2),
    (0.1, 0.1, 0.2 * NEARLY),
    (0.1, 0.1, 0.2 / NEARLY),
]
FAR_APART = [(1.0, 0.001, 0.02), (0.9, 0.7, 0.02), (0.001, 0.002, 0.5)]
RANDOM = np.random.default_rng(0).uniform(0.02, 0.2, (6, 3)).astype(np.float32).tolist()


def solved(operation, zero_point):
    tables = summed_by_tables(operation, zero_point)
    first, second = np.frombuffer(tables.stream, "<i4").reshape(256, 2).T.astype(np.int64)
    total = shift_right(first[:, None] + second >> 8, 9, tables.ties.rounding(Rounding.HALF_UP))
    codes = wrap(np.arange(256), 8, operation.output_format.signed).reshape(1, 1, 1, 256)
    expected = operation.reference(codes.swapaxes(2, 3), codes)[0, 0]
    np.testing.assert_array_equal(np.clip(total + tables.offset, *tables.limits), expected)
    return tables


@pytest.mark.parametrize("scales", TIES_EVERYWHERE + FAR_APART + RANDOM)
def test_tflite_sums_and_differences(scales):
    for sign in (1, -1):
        solved(tflite_sum(scales, sign=sign), 5)


@pytest.mark.parametrize("scales", TIES_EVERYWHERE[:2] + FAR_APART + RANDOM)
def test_onnx_runtime_sums(scales):
    solved(onnx_sum(scales), 127)


def test_some_sums_need_each_rule_for_ties():
    assert solved(tflite_sum(RANDOM[0]), 5).ties is Ties.HALF_UP
    assert solved(tflite_sum(TIES_EVERYWHERE[3]), 5).ties is Ties.HALF_AWAY
    assert solved(onnx_sum(TIES_EVERYWHERE[1]), 127).ties is Ties.HALF_EVEN


def test_a_product_has_no_tables():
    codes = np.arange(256) - 128
    assert sum_tables(codes[:, None] * codes >> 7, 0) is None
