"""Parts of the study in support/faults, through the command line."""

import numpy as np
import pytest

from macc9.golden.checking.causes import CAUSES
from macc9.golden.network.running import encode_inputs
from macc9.golden.quantization import Settings, quantize
from support.cases import load_case
from support.faults.cases import FORMATS, make_case
from support.faults.design import Conv
from support.faults.moving.faults import FAULTS
from support.faults.study import ask
from support.faults.variants import VARIANTS


def test_every_cause_is_injected():
    injected = {*VARIANTS, *(injection.causes[0] for injection in FAULTS)}
    assert injected == {cause.name for cause in CAUSES} | {"truncated", "unknown", "none"}


@pytest.mark.parametrize(("format", "accumulator"), [one for one in FORMATS if one[0] != "float32"])
def test_the_injector_is_exact_without_a_fault(format, accumulator):
    network, x = load_case("odd-direct")
    network = quantize(network, Settings(format=format, acc_format=accumulator), [x])
    conv = Conv(network.layers[0], list(encode_inputs(network, x).values()), None)
    np.testing.assert_array_equal(conv.run(), conv.right)


@pytest.mark.slow
@pytest.mark.parametrize("cause", VARIANTS)
def test_each_variant_is_named(cause, tmp_path):
    for number in range(len(VARIANTS[cause])):
        answer = ask(make_case(cause, number, tmp_path, seed=1))
        assert answer.has_right_layer and answer.has_right_cause, answer


def test_another_epsilon_is_not_taken_for_the_two_weights_that_it_changes(tmp_path):
    answer = ask(make_case("batch-norm", 33, tmp_path, seed=7))
    assert (answer.case.variant, answer.cause) == ("other_epsilon", "batch-norm")


@pytest.mark.slow
def test_the_rates_over_many_cases(tmp_path):
    answers = [ask(make_case(cause, number, tmp_path, seed=7)) for cause in VARIANTS for number in range(18)]
    assert [answer for answer in answers if not answer.has_right_layer or answer.is_wrongly_confirmed] == []
    assert np.mean([answer.has_right_cause for answer in answers]) >= 0.95
    assert all(answer.has_right_cause for answer in answers if answer.case.cause in ("none", "unknown"))
