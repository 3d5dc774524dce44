"""Whole networks in the golden model, against a second implementation of docs/fixed-point.md.

The page's side takes the float network, each tensor's encoding and, in intN, the integers that
calibration chose for each convolution. It works out all else.
"""

import re
from dataclasses import replace

import numpy as np
import pytest

from macc9.golden import load, run
from macc9.golden.formats import Overflow, Rounding, parse_format
from macc9.golden.layers import Activation, Convolution, GlobalAveragePool, MaxPool, Route, Shortcut, Upsample
from macc9.golden.network import run_layers
from macc9.golden.quantization import Settings, light_int8, quantize
from macc9.golden.seeding import seeded_inputs
from support import caffe
from support import fixed_point_page as page
from support.cases import seeded_network
from support.paths import ROOT

DARKNET = (
    "[conv] filters=4 size=3 pad=1 batch_normalize=1 activation=leaky "
    "[conv] filters=4 size=3 pad=1 groups=2 activation=linear [shortcut] from=-2 [maxpool] size=3 stride=2 "
    "[conv] filters=2 size=1 activation=relu [upsample] [route] layers=-1,2 "
    "[conv] filters=4 size=3 pad=1 dilation=2 activation=leaky [shortcut] from=0 activation=leaky "
    "[conv] filters=3 size=3 stride=2 pad=1 activation=logistic [connected] output=4 activation=leaky "
    "[route] layers=9 [avgpool] [softmax]"
)
INTEGER = [
    Settings(),
    Settings(format="int4"),
    Settings(format="int16", weight_format="int6", weight_scale="tensor"),
    Settings(requantize="shift"),
    Settings(acc_format="int16"),
    Settings(acc_format="int16<AP_TRN,AP_SAT>"),
    Settings(overrides=("0=int12", "4:weights=int4", "9:data=int5")),
]
AP_FIXED = [
    Settings(format="ap_fixed<16,6>"),
    Settings(format="ap_fixed<32,4,AP_RND,AP_SAT>", acc_format="ap_fixed<64,8>"),
    Settings(format="ap_fixed<8,2>", weight_format="ap_fixed<4,-1>", acc_format="ap_fixed<24,4>"),
    Settings(format="ap_fixed<12,1>", weight_format="ap_fixed<5,2>", acc_format="ap_fixed<8,3>"),
    Settings(format="ap_fixed<10,3>", overrides=("4=ap_fixed<14,2,AP_RND>", "9:data=ap_fixed<7,1>")),
]
MODES = [(rounding, list(Overflow)[n % 4]) for n, rounding in enumerate([*Rounding, *Rounding])]
INTEGER += [Settings(format=f"int6<{q},{o}>", headroom=0.6) for q, o in MODES]
AP_FIXED += [Settings(format=f"ap_fixed<7,1,{q},{o}>", acc_format=f"ap_fixed<9,2,{q},{o}>") for q, o in MODES]


def scales(encoding, channels):
    return list(encoding.scales) * (channels // len(encoding.scales))


def encoded(values, encoding):
    steps = scales(encoding, len(values))
    return page.each(lambda c, x: page.encode(x, encoding.format, steps[c], encoding.zero_point), values)


def in_float(operation, codes, source, target):
    steps = scales(source, len(codes))
    values = page.each(lambda c, code: page.decode(code, steps[c], source.zero_point), codes)
    result = operation.reference(np.array([values], np.float32))[0].tolist()
    return encoded(result, target) if target else result


def slopes(activation, channels):
    return np.broadcast_to(activation.slope, channels).tolist()


def convolution(real, fixed, image, source, target, size):
    formats, fraction = fixed.arithmetic, page.fraction_bits
    fw, fa = fraction(formats.weights), fraction(formats.accumulator)
    if formats.is_ap_fixed:
        weights = [
            page.each(lambda _, w: page.encode(w, formats.weights), one) for one in real.fused[0].tolist()
        ]
        bias = [page.encode(b, formats.weights) for b in real.fused[1].tolist()]
        bias = [page.cast(b, fw - fa, formats.accumulator) for b in bias]
        u = max(0, fw, fraction(target.format) - fa)
        multipliers = page.ap_fixed_multipliers(slopes(real.activation, len(bias)), formats.weights, u)
        step = *multipliers, fa + u - fraction(target.format)
    else:
        weights, bias, tables = fixed.weights.tolist(), fixed.bias.tolist(), fixed.tables()
        step = (
            *(tables[name].values.tolist() for name in ("multipliers", "negative_multipliers")),
            fixed.constants()["shift"],
        )
        assert all(-(2**15) <= m < 2**15 for m in step[0] + step[1])
        assert 0 <= step[2] <= formats.accumulator.bits + 16 - formats.data.bits
    if real.flatten_axis:
        image, size = [[[x]] for plane in image for row in plane for x in row], (1, 1)
    p = fraction(source.format) + fw - fa
    assert page.order_matters(formats.accumulator, p) == formats.order_matters
    accs = page.sums(image, weights, bias, real.window, size, formats.accumulator, p, source.zero_point)
    return page.requantise(accs, *step, target.format, target.zero_point)


def rectified_sum(activation, images, encoding, weight_format):
    format, zero_point, channels = encoding.format, encoding.zero_point, len(images[0])
    if activation.name == "linear":
        return page.each(lambda _, a, b: page.cast(a + b - zero_point, 0, format), *images)
    if format.is_ap_fixed:
        u = max(0, page.fraction_bits(weight_format))
        step = *page.ap_fixed_multipliers(slopes(activation, channels), weight_format, u), u
    else:
        step = page.nearest_multipliers([1] * channels, slopes(activation, channels))
    accs = page.each(lambda _, *codes: sum(codes) - len(codes) * zero_point, *images)
    return page.requantise(accs, *step, format, zero_point)


def average(image, source, target):
    count = len(image[0]) * len(image[0][0])
    gains = [
        a / b / count for a, b in zip(scales(source, len(image)), scales(target, len(image)), strict=True)
    ]
    accs = [[[sum(map(sum, plane)) - count * source.zero_point]] for plane in image]
    return page.requantise(accs, *page.nearest_multipliers(gains, gains), target.format, target.zero_point)


def by_the_page(real, layer, images, source, weight_format):
    target, size, fixed = layer.encoding, layer.shape[2:], layer.operation
    match real:
        case Convolution() if real.activation.negative_slope is None:
            inner = fixed.core.linear_encoding
            linear = convolution(
                replace(real, activation=Activation()), fixed.core, *images, source, inner, size
            )
            return in_float(real.activation, linear, inner, target)
        case Convolution():
            return convolution(real, fixed, *images, source, target, size)
        case Shortcut():
            return rectified_sum(real.activation, images, target, weight_format)
        case Activation():
            return rectified_sum(real, images, target, weight_format)
        case GlobalAveragePool():
            return average(*images, source, target)
        case MaxPool():
            return page.max_pool(*images, real.window, size)
        case Upsample():
            return page.upsample(*images, real.stride)
        case Route():
            return [plane for image in images for plane in image]
    return in_float(real, *images, source, target)


def assert_follows_the_page(network, x, settings):
    fixed, (first,) = quantize(network, settings, [x * 0.8]), network.inputs
    known = {first.name: encoded(x[0].tolist(), fixed.inputs[0].encoding)}
    for real, (layer, output) in zip(network.layers, run_layers(fixed, x), strict=True):
        images, source = [known[name] for name in layer.inputs], fixed.tensors[layer.inputs[0]].encoding
        known[layer.name] = by_the_page(real.operation, layer, images, source, settings.arithmetic.weights)
        assert output.ravel().tolist() == np.ravel(known[layer.name]).tolist(), layer.name
    assert len(np.unique(known[fixed.layers[1].name])) > 2


def name(settings):
    return f"{settings.format} {settings.acc_format or ''}".strip()


@pytest.mark.parametrize("settings", INTEGER + AP_FIXED, ids=name)
def test_a_darknet_network_follows_the_page(tmp_path, settings):
    assert_follows_the_page(*seeded_network(tmp_path, DARKNET, (2, 6, 4), dialect="alexeyab"), settings)


@pytest.mark.parametrize("settings", [INTEGER[0], INTEGER[3], AP_FIXED[0], AP_FIXED[2]], ids=name)
def test_caffes_own_layers_follow_the_page(tmp_path, settings):
    prototxt = caffe.write_net(
        tmp_path,
        caffe.conv(settings="pad: 1"),
        caffe.layer("PReLU", "conv", "conv", name="fused"),
        caffe.layer("Pooling", "conv", "pool", "pooling_param { pool: MAX kernel_size: 2 stride: 2 }"),
        caffe.layer("PReLU", "pool", "alone"),
        caffe.layer("Eltwise", "pool alone", "sum"),
        caffe.layer("LRN", "sum", "norm", "lrn_param { local_size: 3 alpha: 0.5 }"),
        caffe.conv("norm", "last"),
        shape=(1, 2, 5, 7),
    )
    network = load(prototxt, caffe.write_random_weights(prototxt)[0])
    assert_follows_the_page(network, seeded_inputs(network, 1)["data"], settings)


@pytest.mark.parametrize("gain", [1, 4000], ids=["ordinary", "wrapping"])
@pytest.mark.parametrize("activation", ["leaky", "logistic", "leaky xnor=1"])
def test_yolo2_lights_int8_follows_the_page(tmp_path, activation, gain):
    layers = f"[conv] filters=3 size=1 activation=leaky [conv] filters=2 size=3 pad=1 activation={activation}"
    network, x = seeded_network(tmp_path, "input_calibration=127,24.5 " + layers, (3, 4, 4))
    first, second = run(light_int8(network), x * gain).values()
    real, mi = network.layers[1].operation, 24.5
    real = getattr(real, "convolution", real)
    mw = page.light_weight_multiplier(real.weights.ravel().tolist())
    weights = [page.each(lambda _, w: page.light_weight(w, mw), one) for one in real.weights.tolist()]
    codes = page.each(lambda _, value: page.light_input(value, mi), first.tolist())
    totals = page.sums(codes, weights, [0, 0], real.window, (4, 4), parse_format("int64"), 0, 0)
    bias, is_leaky = real.bias.tolist(), "leaky" in activation
    assert second.tolist() == page.each(lambda f, t: page.light_output(t, mi, mw, bias[f], is_leaky), totals)


def test_the_pages_own_examples():
    text = (ROOT / "docs/fixed-point.md").read_text()
    rows = {row[0]: row for row in (re.split(r"`? \| `?", line.strip("|` ")) for line in text.splitlines())}
    for mode in Rounding:
        assert list(map(int, rows[mode][-2:])) == [page.round_(v, 1, mode) for v in (-13, 13)]
    for mode in Overflow:
        assert list(map(int, rows[mode][-3:])) == [page.fit(v, 8, mode) for v in (130, -128, -130)]
