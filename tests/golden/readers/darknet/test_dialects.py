"""Rules of the Darknet programs that no stored case exercises, each worked out here by itself."""

import numpy as np
import pytest

from macc9.golden import run
from support.cases import assert_same_bits, seeded_network

REGION = "[conv] filters=7 activation=linear [region] classes=2 softmax=0"


def outputs_of(folder, layers, shape=(3, 8, 8), **options):
    network, image = seeded_network(folder, layers, shape, **options)
    return list(run(network, image - np.float32(0.5)).values())


@pytest.mark.parametrize(
    ("layer", "single_in_alexeyab"),
    [
        ("[conv] filters=20", False),
        ("[conv] filters=3 activation=linear [shortcut] from=0", False),
        ("[connected] output=200", True),
        ("[local] filters=8", True),
        ("[conv] filters=8 activation=linear [avgpool] [scale_channels] from=0", True),
    ],
)
@pytest.mark.parametrize("dialect", ["darknet", "alexeyab"])
def test_the_precision_of_the_leaky_slope(layer, single_in_alexeyab, dialect, tmp_path):
    plain, leaky = (
        outputs_of(tmp_path, f"{layer} activation={name}", dialect=dialect)[-1]
        for name in ("linear", "leaky")
    )
    single, double = (np.where(plain > 0, plain, low) for low in (plain * np.float32(0.1), plain / 10))
    assert (single != double).any()
    assert_same_bits(leaky, single if single_in_alexeyab and dialect == "alexeyab" else double)


def test_a_shortcut_between_unequal_maps(tmp_path):
    layers = "[conv] filters=2 [conv] filters=3 stride=2 [shortcut] from=0"
    large, small, total = outputs_of(tmp_path, layers, dialect="darknet")
    assert_same_bits(total, np.concatenate([small[:2] + large[:, ::2, ::2], small[2:]]))
    large, small, total = outputs_of(tmp_path, layers, dialect="alexeyab")
    assert_same_bits(total, small + large.ravel()[: small.size].reshape(small.shape))


@pytest.mark.parametrize("dialect", ["yolo2_light", "alexeyab"])
def test_a_region_without_softmax_leaves_its_classes_raw(dialect, tmp_path):
    raw, region = outputs_of(tmp_path, REGION, dialect=dialect)
    assert_same_bits(region[..., 5:], raw[5:].transpose(1, 2, 0))


@pytest.mark.parametrize(
    ("layers", "dialect", "resize", "limit"),
    [
        (REGION, "yolo2_light", "stretch", 0.4),
        (REGION, "darknet", "letterbox", 0.45),
        (REGION, "alexeyab", "stretch", 0.45),
        ("letter_box=1 " + REGION, None, "letterbox", 0.45),
        ("[connected] output=6 [detection] side=1 coords=4", "darknet", "stretch", 0.4),
    ],
)
def test_resizing_and_the_nms_limit(layers, dialect, resize, limit, tmp_path):
    network, _ = seeded_network(tmp_path, layers, dialect=dialect)
    assert network.inputs[0].preprocessing.resize == resize
    assert network.layers[-1].operation.suppression.limit == limit


def test_a_pool_without_padding_rounds_down_as_old_darknets_did(tmp_path):
    before, pooled = outputs_of(tmp_path, "[conv] [max] stride=2 padding=0", (1, 5, 7))
    assert_same_bits(pooled, before[:, :4, :6].reshape(1, 2, 2, 3, 2).max(axis=(2, 4)))


def test_yolo2_light_binarises_fused_weights_even_where_it_does_not_count_bits(tmp_path):
    layer = "[conv] filters=16 xnor=1 batch_normalize=1 activation=linear"
    network, image = seeded_network(tmp_path, layer, (5, 1, 1))
    pixels, real = image.ravel() - np.float32(0.5), network.layers[0].operation.convolution
    deviation = np.sqrt(real.norm.variance) + np.float32(1e-6)
    fused = real.weights[:, :, 0, 0] * real.norm.scale[:, None] / deviation[:, None]
    magnitude = sum(np.abs(fused.T)) / np.float32(5)
    total = sum(np.sign(column) * magnitude * np.sign(x) for column, x in zip(fused.T, pixels, strict=True))
    expected = total + (real.bias - real.norm.scale * real.norm.mean / deviation)
    assert_same_bits(run(network, pixels.reshape(5, 1, 1))["layer_00"].ravel(), expected)


def test_dilation_keeps_the_size_of_a_widely_padded_xnor_layer(tmp_path):
    (output,) = outputs_of(tmp_path, "[conv] size=3 padding=4 dilation=4 xnor=1")
    assert output.shape == (1, 14, 14)
