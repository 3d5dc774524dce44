from dataclasses import replace

import numpy as np
import pytest

from macc9.golden import Macc9Error, Settings, check, quantize, run
from macc9.golden.network import run_layers
from support.cases import CASES, load_case


@pytest.fixture(scope="module")
def odd():
    network, x = load_case("odd-direct")
    return network, x, run(network, x)


def with_value(values, position, value):
    values = values.copy()
    values[position] = value
    return values


def with_flipped_kernels(network, x, indices):
    def compute(layer, inputs):
        operation = layer.operation
        if layer.index in indices:
            operation = replace(operation, weights=operation.weights[:, :, ::-1, ::-1].copy())
        return operation.forward(*inputs)

    return {layer.index: output for layer, output in run_layers(network, x, compute)}


def test_a_path_is_read_as_a_dump(odd):
    network, x, _ = odd
    assert check(network, x, CASES / "odd-direct/expected.npz", atol=1e-5).match


def test_one_wrong_bit_is_found_and_measured(odd):
    network, x, right = odd
    value = right["layer_02"][3, 4, 5]
    said = np.nextafter(np.nextafter(value, np.float32(99)), np.float32(99))
    row = check(
        network, x, {0: right["layer_00"], 2: with_value(right["layer_02"], (3, 4, 5), said)}
    ).first_mismatch
    difference = row.difference
    assert (row.layer, difference.mismatches, difference.max_ulp_error) == (2, 1, 2)
    assert (difference.first.position, difference.first.expected, difference.first.actual) == (
        (3, 4, 5),
        value,
        said,
    )
    assert difference.max_abs_error == float(said) - float(value)


@pytest.mark.parametrize(
    ("tolerance", "match"),
    [
        ({}, False),
        ({"atol": 0.02}, True),
        ({"atol": 0.005}, False),
        ({"rtol": 0.02}, True),
        ({"ulp": 100}, False),
    ],
)
def test_tolerances(odd, tolerance, match):
    network, x, right = odd
    values = right["layer_00"]
    position = np.unravel_index(np.abs(values - 1).argmin(), values.shape)
    assert (
        check(network, x, {0: with_value(values, position, values[position] + 0.01)}, **tolerance).match
        == match
    )


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_no_tolerance_passes_a_value_that_is_no_number(odd, value):
    network, x, right = odd
    assert not check(
        network, x, {0: with_value(right["layer_00"], (0, 0, 0), value)}, atol=1e38, ulp=2**33
    ).match


@pytest.mark.parametrize(("length", "cause"), [(0, "truncated"), (4254, "truncated"), (4256, "unknown")])
def test_no_tolerance_passes_another_length(odd, length, cause):
    network, x, right = odd
    assert (
        check(network, x, {0: np.resize(right["layer_00"], length)}, atol=1e9).first_mismatch.cause == cause
    )


def test_own_errors_are_told_from_inherited_ones(odd):
    network, x, _ = odd
    rows = check(network, x, with_flipped_kernels(network, x, {2, 7})).rows
    assert [row.origin for row in rows] == [
        None,
        None,
        "own",
        *["inherited"] * 4,
        "own",
        "inherited",
        "inherited",
    ]
    assert {(row.cause, row.confidence) for row in rows[2:]} == {("kernel-order", "confirmed")}


def test_a_fault_in_a_layer_that_was_not_dumped_is_placed(odd):
    network, x, _ = odd
    finding = check(network, x, {8: with_flipped_kernels(network, x, {2})[8]}).first_mismatch.finding
    assert (finding.cause, finding.confidence, finding.layer) == ("kernel-order", "confirmed", 2)


def test_a_fault_is_found_behind_a_difference_in_rounding(odd):
    network, x, _ = odd
    outputs = with_flipped_kernels(network, x, {5})
    outputs[0] = np.nextafter(outputs[0], np.float32(99))
    result = check(network, x, outputs)
    assert (result.first_mismatch.layer, result.first_mismatch.cause) == (0, "rounding")
    assert (result.first_fault.layer, result.first_fault.cause) == (5, "kernel-order")


def test_two_causes_that_give_the_same_dump_are_not_confirmed(odd):
    """With only the pool dumped, a relu before it looks like a maximum that starts at 0."""
    network, x, _ = odd
    network = quantize(network, Settings(format="ap_fixed<16,6>"))
    row = check(network, x, {1: np.maximum(run(network, x)["layer_01"], 0)}).first_mismatch
    assert (row.cause, row.confidence) == ("pool", "likely")
    assert "(activation) would give the same values" in row.finding.explanation


@pytest.mark.parametrize(
    ("actual", "message"),
    [
        ({}, "at least one layer"),
        ([1.0], "expected outputs by layer"),
        ({99: [1.0]}, r"\(0 to 9\)"),
        ({0: [1.0], "layer_00": [1.0]}, "each layer once"),
        ({0: ["a"]}, "real numbers"),
    ],
)
def test_bad_outputs_are_refused(odd, actual, message):
    with pytest.raises(Macc9Error, match=message):
        check(*odd[:2], actual)
