"""Bare arrays: datapaths that are found, and faults that must not be taken for arithmetic."""

import numpy as np
import pytest

from macc9.golden import Macc9Error, check, infer
from support.random_datapaths import Design, limited, shifted

RANDOM = np.random.default_rng(5)
X, OTHER_X = RANDOM.integers(-128, 128, (2, 4, 12, 12)).astype(np.int8)
W, B = RANDOM.integers(-100, 100, (6, 4, 3, 3)), RANDOM.integers(-3000, 3000, 6)
M, E = RANDOM.integers(1 << 30, 1 << 31, 6), np.array([8, 9, 10, 8, 9, 9])


def sums(x, w=W, pad=((1, 1), (1, 1)), **how):
    padded = np.pad(x.astype(np.int64), [(0, 0), *pad], **how)
    return np.einsum(
        "cyxij,fcij->fyx", np.lib.stride_tricks.sliding_window_view(padded, (3, 3), axis=(1, 2)), w
    )


def each(table):
    return table[:, None, None]


def usual(total, bias=B):
    return limited(shifted(total + each(bias), 9, "up"), 8, "saturate")


def found_for(tmp_path, y, **more):
    return infer(**{"input": X, "weights": W, "bias": B} | more, dump=y, output=tmp_path / "found.toml")


@pytest.mark.slow
def test_random_datapaths_hold_on_a_second_input(tmp_path):
    """benchmarks/infer_speed.py scores 200 others. A second input may show a tie that the first lacked."""
    held = 0
    for seed in range(1000, 1012):
        design = Design(seed)
        found, x = infer(**design.arrays(), output=tmp_path / "found.toml"), design.input(1)
        assert found.match, seed
        held += check(found.network, x, {found.network.layers[-1].name: design.output(x)}).match
    assert held >= 11


def tflite(x):
    total = sums(x.astype(int) + 7) + each(B)
    return limited(shifted(shifted(total * each(M), 31, "up"), each(E), "away") - 20, 8, "saturate")


DATAPATHS = {
    "zero points and two shifts": (tflite, {"multipliers": M}),
    "a table of shifts": (tflite, {"multipliers": M, "shifts": -E}),
    "a zero point of the weights": (lambda x: usual(sums(x, W + 3)), {"weights": W + 120}),
    "a small one, of signed weights": (lambda x: usual(sums(x.astype(int) + 9, W - 3)), {}),
    "a constant multiplier": (lambda x: limited((sums(x) + each(B)) * 83 >> 15, 8, "saturate"), {}),
    "a division": (lambda x: limited(np.trunc((sums(x) + each(B)) / 300).astype(int), 8, "saturate"), {}),
    "a slope of a tenth": (lambda x: np.where((v := sums(x) + each(B) >> 4) < 0, -(-v // 10), v), {}),
    "many wraps": (lambda x: limited((sums(x) + each(B)) >> 6, 8, "wrap"), {}),
    "a bias between two shifts": (lambda x: shifted(shifted(sums(x), 3, "up") + each(B), 3, "even"), {}),
    "relu6": (lambda x: usual(sums(x)).clip(0, 48), {}),
    "uneven padding": (lambda x: usual(sums(x, pad=((0, 1), (1, 0)))), {}),
    "stride": (lambda x: usual(sums(x, pad=((0, 1), (0, 1)))[:, ::2, ::2]), {}),
}


@pytest.mark.parametrize("name", DATAPATHS)
def test_datapaths_that_the_generator_lacks(tmp_path, name):
    design, tables = DATAPATHS[name]
    found = found_for(tmp_path, design(X), **tables)
    assert found.match and check(found.network, OTHER_X, {"conv": design(OTHER_X)}).match


def one_wrong_value():
    y = usual(sums(X))
    y[2, 3, 4] ^= 1
    return y


FAULTS = {
    "border": (lambda: usual(sums(X, mode="edge")), "padding"),
    "flipped": (lambda: usual(sums(X, W[:, :, ::-1, ::-1])), "kernel"),
    "unsigned": (lambda: usual(sums(X.view(np.uint8))), "signedness"),
    "shifted window": (lambda: usual(sums(X, pad=((2, 0), (2, 0)))), ""),
    "dropped channel": (lambda: usual(sums(X * np.array([1, 1, 1, 0])[:, None, None])), "channel"),
    "one value": (one_wrong_value, "unknown"),
    "no bias": (lambda: usual(sums(X), 0 * B), "bias"),
}


@pytest.mark.parametrize("name", FAULTS)
def test_a_fault_gets_the_true_arithmetic_and_a_diagnosis(tmp_path, name):
    dump, cause = FAULTS[name]
    found = found_for(tmp_path, dump().astype(np.int8))
    assert not found.match and cause in found.check.first_mismatch.cause
    assert check(found.network, OTHER_X, {"conv": usual(sums(OTHER_X))}).match


def test_an_overflow_inside_the_sum_is_marked(tmp_path):
    windows = (limited(sums(X[[channel]], W[:, [channel]]), 16, "wrap") for channel in range(4))
    (layer,) = found_for(tmp_path, usual(sum(windows))).layers
    assert layer.keys["window"] == ["wrap 16"] and "A window's sum overflows 16 bits" in layer.remarks[0]


def test_a_dump_of_zeros_is_no_arithmetic(tmp_path):
    found = found_for(tmp_path, np.zeros((6, 12, 12), np.int8))
    assert not found.match and "is the same" in found.layers[0].fault


def test_open_choices_are_said_and_written(tmp_path):
    found = found_for(tmp_path, (sums(X) + each(B) >> 4).astype(np.int16))
    assert any(
        "No output overflowed, so wrap and saturate both fit" in one for one in found.layers[0].undecided
    )
    assert "# infer: Not decided: no output overflowed" in found.path.read_text()
    assert not any("output" in one for one in found_for(tmp_path, usual(sums(X))).layers[0].undecided)


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"bias": B[:5]}, "fit no convolution"),
        ({"weights": W / 3}, "weights: .* needs integer codes"),
        ({"weights": None}, "--weights"),
        ({"stride": 0}, "--stride"),
        ({"input_type": "uint8"}, "fit uint8"),
    ],
)
def test_bad_arguments_write_nothing(tmp_path, keywords, message):
    with pytest.raises(Macc9Error, match=message):
        found_for(tmp_path, usual(sums(X)), **keywords)
    assert not list(tmp_path.iterdir())
