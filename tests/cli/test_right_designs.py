"""Right designs whose arithmetic is not quite that of the flags are not blamed."""

import json
import shlex

import numpy as np
import pytest

from macc9.golden import Settings, quantize, run
from support.cases import seeded_network
from support.command import macc9
from support.paths import DATA

WIDE = ["--format", "ap_fixed<16,8>", "--acc-format", "ap_fixed<40,16>"]


def check(number, *flags, input="x"):
    files = [
        DATA / f"own-designs/misjudged/r{number}{end}"
        for end in (".cfg", ".weights", f"_{input}.npy", "_y.npy")
    ]
    status, out, err = macc9("check", *files[:2], "-i", files[2], "--dump", files[3], "--json", *flags)
    return status, json.loads(out)["layers"][0], err


@pytest.mark.parametrize(
    ("number", "flags", "input", "warning"),
    [
        (1, [*WIDE, "--weight-format", "ap_fixed<16,1>"], "x", "Others that do not fit: 2.5"),
        (4, WIDE, "codes", "the input 'input': the value 25"),
        (
            8,
            [
                "--format",
                "ap_fixed<12,5>",
                "--weight-format",
                "ap_fixed<8,1>",
                "--acc-format",
                "ap_fixed<20,6>",
            ],
            "x",
            "layer 0, weights: the value 1 does not fit ap_fixed<8,1>, and wraps to -1",
        ),
    ],
)
def test_a_number_that_does_not_fit_is_named_and_no_fault_is(number, flags, input, warning):
    status, row, err = check(number, *flags, input=input)
    assert (status, row["cause"], row["confidence"]) == (1, "unknown", None)
    assert warning in err and warning in row["explanation"]


@pytest.mark.parametrize(
    ("number", "flags", "input"),
    [
        (1, ["--weight-format", "ap_fixed<16,1>", "--bias-format", "ap_fixed<16,8>"], "x"),
        (2, ["--weight-format", "ap_fixed<16,4>", "--leaky-slope", "3276/32768"], "x"),
        (4, ["--input-codes"], "codes"),
    ],
)
def test_the_flags_can_state_these_designs(number, flags, input):
    status, _, err = check(number, *WIDE, *flags, input=input)
    assert status == 0 and "warning" not in err


@pytest.mark.parametrize(("unsigned", "signed"), [("uint8", "int8"), ("ap_ufixed<12,4>", "ap_fixed<13,5>")])
def test_unsigned_data_gives_the_values_of_its_signed_twin(tmp_path, unsigned, signed):
    layers = "[conv] filters=4 size=3 pad=1 activation=relu "
    layers += "[maxpool] size=2 stride=2 [conv] filters=2 size=1 activation=relu"
    network, x = seeded_network(tmp_path, layers)
    ours, twin = (quantize(network, Settings(format=name), [abs(x)]) for name in (unsigned, signed))
    assert str(ours.layers[2].encoding.format) == unsigned
    found, expected = (run(one, abs(x))["layer_02"] for one in (ours, twin))
    assert expected.any()
    np.testing.assert_array_equal(found, expected)


WINDOWED = ["--format", "ap_fixed<16,8,AP_RND_CONV,AP_SAT>", "--acc-format", "ap_fixed<32,16>"]


def test_other_arithmetic_gets_a_command_that_finds_it(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    status, row, _ = check(3, *WINDOWED)
    assert status == 1 and "This looks like other arithmetic" in row["explanation"]
    for command in row["explanation"].partition("run: ")[2].split(" && "):
        outcome = macc9(*shlex.split(command)[1:])
        assert outcome.status == 0, outcome.stderr
    assert 'window = ["shift 8 half-even"]' in outcome.stdout


@pytest.mark.parametrize("fault", ["pad", "kernel", "chan"])
def test_a_fault_on_top_of_other_arithmetic_is_a_fault(fault):
    dump = DATA / f"own-designs/misjudged/r3_{fault}_bug.npy"
    _, row, _ = check(3, *WINDOWED, "--dump", dump)
    assert row["cause"] not in ("unknown", "rounding") and "infer" not in row["explanation"]


@pytest.mark.parametrize(
    ("number", "flags", "words"),
    [
        (4, ["--format", "int12", "--weight-format", "int8"], "macc9 chose this model's scales itself"),
        (6, ["--format", "ap_fixed<16,6>"], "batch norm as a stage of its own"),
    ],
)
def test_a_designs_own_scales_and_stages_are_no_fault(number, flags, words):
    _, row, _ = check(number, *flags)
    assert row["cause"] == "unknown" and words in row["explanation"] and "macc9 infer" in row["explanation"]
