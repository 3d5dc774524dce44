from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest

from macc9.golden import Macc9Error, load, run
from macc9.golden.network import run_layers
from macc9.golden.network.parameters import with_weights
from macc9.golden.quantization import (
    Settings,
    outline,
    parse_slope,
    quantize,
    report_layers,
)
from support import caffe
from support.cases import seeded_network

CONV = "[conv] filters=8 size=3 pad=1 batch_normalize=1 activation=leaky "
JOINED = (
    CONV
    + "[conv] filters=8 size=3 pad=1 groups=8 activation=linear [shortcut] from=-2 [maxpool] size=2 stride=2 "
    "[conv] filters=4 size=1 activation=relu [upsample] [route] layers=-1,2 "
    + CONV
    + "[shortcut] from=0 activation=leaky [conv] filters=8 size=1 activation=mish [avgpool] "
    "[connected] output=5 activation=linear [softmax]"
)


def snr(network, settings, x):
    """The worst layer's signal-to-noise ratio, in decibels."""
    exact, fixed = run(network, x), run(quantize(network, settings, [x]), x)
    return min(10 * np.log10(np.sum(exact[k] ** 2) / np.sum((exact[k] - fixed[k]) ** 2)) for k in exact)


@pytest.mark.parametrize(
    ("settings", "least"),
    [
        (Settings(format="int16"), 62),
        (Settings(format="int8"), 28),
        (Settings(format="int4"), 6),
        (Settings(format="int16", weight_format="int8"), 33),
        (Settings(format="int16", requantize="shift"), 55),
        (Settings(format="int12", requantize="shift", weight_scale="channel", equalize=True), 36),
        (Settings(format="int12", weight_scale="tensor", zero_points=False), 40),
        (Settings(format="int8", ranges="percentile"), 25),
        (Settings(format="int8", ranges="mse"), 25),
        (Settings(format="ap_fixed<24,8>", acc_format="ap_fixed<40,12>"), 60),
    ],
    ids=str,
)
def test_every_layer_follows_the_float_network(tmp_path, settings, least):
    network, x = seeded_network(tmp_path, JOINED)
    assert snr(network, settings, x) > least


def test_joined_tensors_need_no_rescaling(tmp_path):
    network, x = seeded_network(tmp_path, JOINED)
    fixed = quantize(network, Settings(), [x])
    layers, codes = fixed.layers, [output.astype(int) for _, output in run_layers(fixed, x)]
    assert layers[0].encoding == layers[1].encoding == layers[2].encoding == layers[3].encoding
    np.testing.assert_array_equal(
        codes[2], np.clip(codes[0] + codes[1] - layers[2].encoding.zero_point, -128, 127)
    )
    np.testing.assert_array_equal(codes[6], np.concatenate([codes[5], codes[2]], axis=1))
    real = run(fixed, x)
    np.testing.assert_array_equal(real["layer_06"], np.concatenate([real["layer_05"], real["layer_02"]]))
    operations = [layers[index].operation for index in (0, 2, 9, 10, 11, 12)]
    assert [one.action.name for one in operations] == [
        "CONVOLVE",
        "ADD",
        "CONVOLVE",
        "AVERAGE",
        "CONVOLVE",
        "WRAP",
    ]
    assert [one.is_integer for one in operations] == [True] * 5 + [False]
    assert str(layers[9].operation.steps[-1]) == "lookup activation_table from -128"
    assert layers[12].encoding is None


@pytest.mark.parametrize("requantize", ["multiplier", "shift"])
@pytest.mark.parametrize("text", ["26/256", "1/8", "0.125", "3276/32768", "0"])
def test_the_leaky_slope_is_exactly_as_stated(tmp_path, text, requantize):
    network, x = seeded_network(tmp_path, CONV)
    fixed = quantize(network, Settings(leaky_slope=parse_slope(text), requantize=requantize), [x])
    tables = fixed.layers[0].operation.tables()
    positive, negative = tables["multipliers"].values, tables["negative_multipliers"].values
    assert set(map(Fraction, negative.tolist(), positive.tolist())) == {Fraction(text)}
    assert f", leaky slope {Fraction(text)}, " in fixed.arithmetic
    assert positive.max() < 1 << 15


@pytest.mark.parametrize("text", ["", "1/0", "-1/8", "2", "a tenth", "1/99999", "1e999999999"])
def test_a_bad_slope_is_refused(text):
    with pytest.raises(Macc9Error, match="expected a leaky slope"):
        parse_slope(text)


def test_shifts_alone_give_plain_q_formats(tmp_path):
    network, x = seeded_network(tmp_path, CONV + "[conv] filters=4 size=1 activation=linear")
    fixed = quantize(network, Settings(requantize="shift"), [x])
    for tensor in fixed.tensors.values():
        (scale,) = tensor.encoding.scales
        assert np.log2(scale).is_integer() and tensor.encoding.zero_point == 0
    assert fixed.inputs[0].encoding.scales == (2**-7,)
    assert set(fixed.layers[1].operation.tables()["multipliers"].values) == {1}


def test_a_picture_keeps_its_bytes_in_int8(tmp_path):
    network, x = seeded_network(tmp_path, CONV)
    encoding = quantize(network, Settings(), [x * 0.7]).inputs[0].encoding
    np.testing.assert_array_equal(encoding.encode(np.float32(np.arange(256) / 255)), np.arange(-128, 128))


def test_bias_correction_cancels_the_mean_error(tmp_path):
    network, x = seeded_network(tmp_path, "[conv] filters=16 size=1 activation=linear", (32, 8, 8))

    def mean_error(correct):
        fixed = quantize(
            network, Settings(format="int16", weight_format="int4", bias_correction=correct), [x]
        )
        return np.abs((run(fixed, x)["layer_00"] - run(network, x)["layer_00"]).mean(axis=(1, 2))).max()

    assert mean_error(True) < mean_error(False) / 50


@pytest.mark.parametrize("bias", [0.0, 0.5, -3e4])
@pytest.mark.parametrize("weight", [0.0, 1e-30])
@pytest.mark.parametrize("format", ["int4", "int8", "int16"])
def test_a_layer_of_zeros_gives_its_bias(tmp_path, format, weight, bias):
    network, x = seeded_network(tmp_path, "[conv] filters=2 size=3 pad=1 activation=leaky " * 2)
    arrays = {"weights": np.full((2, 3, 3, 3), weight, np.float32), "bias": np.full(2, bias, np.float32)}
    network = with_weights(network, {"layer_00": arrays})
    exact, network = run(network, x), quantize(network, Settings(format=format), [x])
    fixed = run(network, x)
    np.testing.assert_allclose(fixed["layer_00"], exact["layer_00"], rtol=0.01, atol=1e-20)
    # On a constant input the corrected bias cancels all of the weights' error, but only away from the border.
    inner = np.s_[:, 1:-1, 1:-1]
    step = max(network.layers[1].encoding.scales)
    np.testing.assert_allclose(fixed["layer_01"][inner], exact["layer_01"][inner], atol=step, rtol=1e-5)


@pytest.mark.parametrize("format", ["int8", "ap_fixed<16,6>"])
def test_nan_weights_name_their_filter(tmp_path, format):
    network, x = seeded_network(tmp_path, CONV * 2)
    weights = network.layers[1].operation.weights.copy()
    weights[5, 0, 0, 0] = np.nan
    with pytest.raises(Macc9Error, match=r"layer 1: .* NaN or infinity in filter 5"):
        quantize(with_weights(network, {"layer_01": {"weights": weights}}), Settings(format=format), [x])


def test_bad_calibration_inputs_are_refused(tmp_path):
    network, x = seeded_network(tmp_path, CONV)
    with pytest.raises(Macc9Error, match="at least one calibration input"):
        quantize(network, Settings())
    with pytest.raises(Macc9Error, match="NaN or infinity on calibration input 2"):
        quantize(network, Settings(), [x, x * np.nan])
    with pytest.raises(Macc9Error, match="already quantised"):
        quantize(quantize(network, Settings(), [x]), Settings(), [x])


def test_overrides(tmp_path):
    network, x = seeded_network(tmp_path, CONV * 5)
    settings = Settings(overrides=("0-1=int16", "2 : weights = int4", "3=float32", "layer_04:acc=int24"))
    fixed = quantize(network, settings, [x])
    assert [layer.encoding.format.bits for layer in fixed.layers] == [16, 16, 8, 8, 8]
    assert str(fixed.layers[0].operation.arithmetic) == "int8 data, int16 weights, int40 accumulator"
    assert str(fixed.layers[2].operation.arithmetic) == "int16 data, int4 weights, int36 accumulator"
    assert not fixed.layers[3].operation.core.is_integer
    assert fixed.layers[4].operation.arithmetic.accumulator.bits == 24
    assert snr(network, settings, x) > 15
    mixed = Settings(format="ap_fixed<20,6>", overrides=("1=ap_fixed<24,5>", "input=ap_fixed<12,1>"))
    assert snr(network, replace(mixed, acc_format="ap_fixed<40,10>"), x) > 50


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("9=int8", "numbers from 0 to 0"),
        ("conv1=int8", "no layer 'conv1'"),
        ("0", "LAYERS=FORMAT"),
        ("0:weight=int4", "data, weights or acc after the colon"),
        ("input=float32", "an input and not a layer"),
        ("input:weights=int4", "an input and not a layer"),
        ("0=int", "unknown format"),
        ("0=ap_fixed<8,3>", "same family"),
    ],
)
def test_bad_overrides(tmp_path, override, message):
    network, x = seeded_network(tmp_path, CONV)
    with pytest.raises(Macc9Error, match=f"layer override .*{message}"):
        quantize(network, Settings(overrides=(override,)), [x])


def test_a_later_override_brings_a_layer_back_from_float(tmp_path):
    network, x = seeded_network(tmp_path, CONV)
    fixed = quantize(network, Settings(overrides=("0=float32", "0:weights=int4")), [x])
    assert fixed.layers[0].operation.arithmetic.weights.bits == 4


def test_an_ap_fixed_override_of_the_output_leaves_the_accumulators_alone(tmp_path):
    network, _ = seeded_network(tmp_path, CONV * 3)
    settings = Settings(format="ap_fixed<16,6>", overrides=("0:data=ap_fixed<8,3>", "2=ap_fixed<24,8>"))
    layers = quantize(network, settings).layers
    assert [layer.operation.arithmetic.accumulator.bits for layer in layers] == [16, 16, 24]


def test_an_outline_has_the_formats_but_needs_no_weights(tmp_path):
    network, x = seeded_network(tmp_path, JOINED)
    outlined, fixed = outline(load(tmp_path / "net.cfg"), Settings()), quantize(network, Settings(), [x])
    assert [type(layer.operation) for layer in outlined.layers] == [
        type(layer.operation) for layer in fixed.layers
    ]
    assert outlined.arithmetic == fixed.arithmetic
    with pytest.raises(Macc9Error, match="has no weights"):
        run(outlined, x)


def test_ssds_scores_can_rise_above_those_that_calibration_saw():
    network, x = caffe.load_case("ssd-mini")
    rows = {row.layer: row for row in report_layers(network, quantize(network, Settings(), [x * 0]))}
    (softmax,) = (layer for layer in network.layers if layer.kind == "softmax")
    low, high = rows[softmax.inputs[0]].representable
    assert low <= -6 and high >= 6


def test_the_report_sees_saturation_and_a_narrow_accumulator(tmp_path):
    network, x = seeded_network(tmp_path, CONV, (32, 8, 8))

    def row(**choices):
        return report_layers(network, quantize(network, Settings(**choices), [x]), [x])[1]

    roomy = row()
    assert roomy.saturated == 0 and roomy.snr_db == pytest.approx(snr(network, Settings(), x), abs=0.01)
    assert 16 < roomy.observed_bits < roomy.worst_case_bits <= 24
    assert row(headroom=0.25).saturated > 0.02
    narrow = row(acc_format="int16")
    assert narrow.observed_bits > narrow.accumulator_bits == 16
