"""Layers and keys with no recorded output, against their rules worked out one value at a time."""

import math
import struct

import numpy as np
import pytest

from macc9.golden import Macc9Error, Macc9Warning, load, run
from macc9.golden.quantization import Settings, quantize
from macc9.golden.readers.darknet import write_weights
from macc9.golden.readers.darknet.cfg import read_sections
from macc9.golden.readers.m9 import load_quantized, save_quantized
from macc9.golden.training.darknet.recipe import read_recipe
from support.cases import assert_same_bits, seeded_network, write_cfg

F = np.float32
GAUSSIAN = "[Gaussian_yolo] classes=2 num=3 mask=1,2 anchors=1,1,2,3,5,4 scale_x_y=1.2 uc_normalizer=1 "


def noise(*shape):
    return np.random.default_rng(0).standard_normal(shape, F)


def last_output(network, x):
    return network.layers[-1].operation.forward(x[None])[0]


def test_sam_multiplies_and_then_activates(tmp_path):
    network = load(
        write_cfg(tmp_path, "[activation] [activation] activation=logistic [sam] from=-2 activation=leaky")
    )
    x = noise(3, 8, 8)
    first, gate, result = (run(network, x)[f"layer_0{index}"] for index in range(3))
    np.testing.assert_allclose(gate.ravel(), 1 / (1 + np.exp(-x.ravel())), rtol=1e-6)
    assert_same_bits(result, np.where(first > 0, first * gate, F(0.1) * (first * gate)))


@pytest.mark.parametrize(("dialect", "slope"), [("darknet", np.float64(0.1)), ("alexeyab", F(0.1))])
def test_an_activation_layer_has_its_programs_slope(dialect, slope, tmp_path):
    network, x = load(write_cfg(tmp_path, "[activation] activation=leaky"), dialect=dialect), noise(3, 8, 8)
    assert_same_bits(last_output(network, x), np.where(x > 0, x, slope * x).astype(F))


@pytest.mark.parametrize(("size", "stride", "padding"), [(2, 2, 1), (3, 1, 2), (3, 2, 0), (4, 3, 5)])
def test_local_avgpool_counts_only_pixels(size, stride, padding, tmp_path):
    cfg = write_cfg(tmp_path, f"[local_avg] size={size} stride={stride} padding={padding}", (1, 5, 7))
    x = noise(1, 5, 7)
    expected = np.empty((1, *((side + padding - size) // stride + 1 for side in (5, 7))), F)
    for _, row, column in np.ndindex(expected.shape):
        top, left = row * stride - padding // 2, column * stride - padding // 2
        pixels = x[0, max(top, 0) : top + size, max(left, 0) : left + size]
        expected[0, row, column] = sum(pixels.flat, F(0)) / F(pixels.size)
    assert_same_bits(last_output(load(cfg), x), expected)


def test_reorg3d_is_space_to_depth(tmp_path):
    x = noise(3, 4, 6)
    expected = np.concatenate([x[:, row::2, column::2] for row, column in np.ndindex(2, 2)])
    assert_same_bits(last_output(load(write_cfg(tmp_path, "[reorg3d] stride=2", x.shape)), x), expected)


@pytest.mark.parametrize("dialect", ["darknet", "alexeyab"])
def test_the_weights_tell_whose_batchnorm_it_is(dialect, tmp_path):
    x, arrays = noise(3, 2, 2), np.abs(noise(4, 3))
    stored = arrays if dialect == "alexeyab" else arrays[1:]
    cfg, weights = write_cfg(tmp_path, "[batchnorm]", x.shape), tmp_path / "net.weights"
    weights.write_bytes(struct.pack("<3iQ", 0, 2, 0, 0) + stored.tobytes())
    network, expected = load(cfg, weights), np.empty_like(x)
    for place in np.ndindex(x.shape):
        bias, scale, mean, variance = arrays[:, place[0]]
        deviation = math.sqrt(variance + F(1e-5))
        if dialect == "darknet":
            bias, deviation = F(0), math.sqrt(variance) + float(F(1e-6))
        expected[place] = F(float(x[place] - mean) / deviation) * scale + bias
    assert network.numerics.dialect == dialect
    assert_same_bits(last_output(network, x), expected)
    with pytest.raises(Macc9Error, match=r"expected \d+ bytes"):
        load(cfg, weights, dialect="darknet" if dialect == "alexeyab" else "alexeyab")


@pytest.mark.parametrize(("point", "offset"), [("center", 0), ("left_top", 0.5), ("right_bottom", -0.5)])
def test_gaussian_yolo_lowers_scores_by_the_uncertainty(point, offset, tmp_path, recwarn):
    raw = noise(22, 2, 3)
    network = load(write_cfg(tmp_path, f"{GAUSSIAN} yolo_point={point}", raw.shape))
    output = last_output(network, raw)
    boxes, scores = network.layers[0].operation.candidates(output)
    for number, (row, column, anchor) in enumerate(np.ndindex(2, 3, 2)):
        entries = raw[11 * anchor : 11 * anchor + 11, row, column]
        expected = 1 / (1 + np.exp(-entries))
        expected[[0, 2]], expected[[4, 6]] = expected[[0, 2]] * 1.2 - 0.1, entries[[4, 6]]
        np.testing.assert_allclose(output[11 * anchor : 11 * anchor + 11, row, column], expected, atol=1e-6)
        size = np.exp(entries[[4, 6]]) * [(2, 3), (5, 4)][anchor] / (3, 2)
        centre = (expected[[0, 2]] + (column, row)) / (3, 2) + offset * size
        np.testing.assert_allclose(boxes[number], [*centre, *size], atol=1e-5)
        certainty = 1 - expected[[1, 3, 5, 7]].mean()
        np.testing.assert_allclose(scores[number], expected[8] * expected[9:] * certainty, atol=1e-6)
    assert not recwarn


def test_cbn_is_batch_norm(tmp_path):
    plain, x = seeded_network(tmp_path, "[conv] filters=2 batch_normalize=1", dialect="alexeyab")
    write_weights(tmp_path / "net.weights", plain)
    network = load(write_cfg(tmp_path, "[conv] filters=2 cbn=1"), tmp_path / "net.weights")
    assert_same_bits(*(one.layers[0].operation.reference(x) for one in (network, plain)))


def test_classfix_drops_boxes_whose_objectness_is_below_a_half(tmp_path):
    def scores(classfix, **options):
        network = load(
            write_cfg(tmp_path, f"[region] classes=1 softmax=1 classfix={classfix}", (6, 1, 3)), **options
        )
        x = np.tile(F([-0.1, 0, 1]), (6, 1, 1))
        return network.layers[0].operation.candidates(last_output(network, x))[1].ravel().round(2)

    assert scores(-1) == pytest.approx([0, 0.5, 0.73])
    assert scores(-1, dialect="alexeyab") == pytest.approx([0, 0.5, 0.73])
    assert scores(1) == pytest.approx([0.48, 0.5, 0.73])
    with pytest.warns(Macc9Warning, match="ignoring classfix, as the darknet dialect does"):
        assert scores(-1, dialect="darknet") == pytest.approx([0.48, 0.5, 0.73])


def test_keys_for_the_gpu_and_for_tracking_are_harmless(tmp_path, recwarn):
    layers = "[conv] filters=6 stream=1 [route] layers=0 wait_stream=1 [yolo] classes=1 embedding_layer=-2"
    load(write_cfg(tmp_path, f"show_receptive_field=1 {layers} sim_thresh=0.8"))
    assert not recwarn


def test_they_are_quantised_and_stored(tmp_path):
    layers = (
        "[batchnorm] [activation] activation=leaky [sam] from=0 [local_avgpool] size=2 [reorg3d] stride=2"
    )
    network, x = seeded_network(tmp_path, f"{layers} [conv] filters=22 activation=linear {GAUSSIAN}")
    fixed = quantize(network, Settings(format="int16"), [x])
    save_quantized(fixed, tmp_path / "net.m9")
    exact, before, after = (
        run(one, x)["layer_06"] for one in (network, fixed, load_quantized(tmp_path / "net.m9"))
    )
    assert_same_bits(after, before)
    np.testing.assert_allclose(after, exact, atol=0.01)


@pytest.mark.parametrize("layers", ["[batchnorm] [softmax]", f"[conv] filters=22 {GAUSSIAN}"])
def test_what_cannot_be_trained_is_named(layers, tmp_path):
    cfg = write_cfg(tmp_path, layers)
    with pytest.raises(Macc9Error, match="cannot train it"):
        read_recipe(load(cfg), read_sections(cfg))
