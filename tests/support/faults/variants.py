"""The ways in which each cause is injected: inside a layer, into its output, or into the model's files."""

from collections import defaultdict
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from macc9.golden.layers import Activation

from .design import Conv, Pool, Spot, margins, require, windows


class Variant(NamedTuple):
    """``place`` is a class of design.py, or else "model" (a float layer), "input" or "file"."""

    place: object
    inject: object
    reaches_next_layer: bool


VARIANTS = defaultdict(list)


def fault(cause, place=Conv, *, reaches_next_layer=True):
    def register(inject):
        VARIANTS[cause].append(Variant(place, inject, reaches_next_layer))
        return inject

    return register


def image(spot):
    require(spot.right.ndim == 4 and min(spot.right.shape[2:]) > 1)
    return spot.right


@fault("none", Spot)
def nothing(spot):
    return spot.right


@fault("rounding")
def wider_sums(conv):
    require(not conv.is_fixed)
    return conv.run()


@fault("rounding")
def channels_summed_backwards(conv):
    require(not conv.is_fixed and conv.operation.groups == 1)
    taps = windows(conv.padded(), conv.window)
    total = conv.bias.astype(np.float32)
    for channel in reversed(range(conv.x.shape[1])):
        total = total + conv.products(taps[:, [channel]], conv.weights[:, [channel]]).astype(np.float32)
    return conv.finish(total)


@fault("rounding")
def other_tie_rule(conv):
    require(conv.is_fixed)
    return conv.finish(conv.sums(), rounding=conv.pick("floor", "up", "zero", "away"))


@fault("rounding")
def last_bits(conv):
    require(not conv.is_fixed)
    steps = conv.random.integers(-2, 3, conv.right.shape, np.int32) * (conv.right != 0)
    return (conv.right.view(np.int32) + steps).view(np.float32)


@fault("padding")
def border_from_the_image(conv):
    require(conv.is_padded)
    return conv.run(conv.padded(mode=conv.pick("edge", "edge", "reflect", "wrap")))


@fault("padding")
def border_from_the_next_row(conv):
    require(conv.window.pad_before == conv.window.pad_after == (1, 1))
    padded = conv.padded()
    padded[:, :, 1:-2, -1] = conv.x[:, :, 1:, 0]
    if conv.pick(True, False):
        padded[:, :, 2:-1, 0] = conv.x[:, :, :-1, -1]
    return conv.run(padded)


@fault("padding")
def stale_window_registers(conv):
    require(conv.is_padded)
    taps = windows(conv.padded(), conv.window).copy()
    inside = windows(conv.padded(np.ones_like(conv.x[:1, :1]), fill=0), conv.window)[0, 0] == 1
    held = np.full_like(taps[:, :, 0, 0], conv.input_zero)
    for y, x in np.ndindex(*taps.shape[2:4]):
        taps[:, :, y, x] = held = np.where(inside[y, x], taps[:, :, y, x], held)
    return conv.finish(conv.products(taps) + conv.bias)


@fault("padding")
def line_buffer_left_from_another_image(conv):
    require(conv.is_padded)
    padded = conv.padded()
    padded[:, :, 0] = conv.random.choice(conv.x.ravel(), padded[:, :, 0].shape)
    return conv.run(padded)


@fault("padding")
def zero_code_for_zero_point(conv):
    require(conv.is_padded and conv.input_zero)
    return conv.run(conv.padded(fill=0))


@fault("layout", Spot, reaches_next_layer=False)
def channels_last(spot):
    return image(spot).transpose(0, 2, 3, 1).reshape(spot.right.shape)


@fault("layout", Spot)
def columns_first(spot):
    return image(spot).swapaxes(2, 3).reshape(spot.right.shape)


@fault("layout", Spot, reaches_next_layer=False)
def channels_in_blocks(spot):
    batch, channels, rows, columns = image(spot).shape
    block = spot.pick(4, 8, 32)
    padded = np.pad(spot.right, [(0, 0), (0, -channels % block), (0, 0), (0, 0)], constant_values=spot.zero)
    stored = padded.reshape(batch, -1, block, rows, columns).transpose(0, 1, 3, 4, 2).ravel()
    if spot.pick(True, False):
        return stored.reshape(batch, -1, rows, columns)
    return stored[: spot.right.size].reshape(spot.right.shape)


@fault("layout", Spot)
def channels_shuffled(spot):
    return image(spot)[:, spot.random.permutation(spot.right.shape[1])]


@fault("layout", Spot, reaches_next_layer=False)
def other_byte_order(spot):
    require(spot.right.itemsize > 1)
    return spot.right.byteswap()


@fault("shifted", Spot)
def rolled(spot):
    return np.roll(image(spot), spot.pick(1, -1, 2), spot.pick(2, 3))


@fault("shifted", Spot)
def moved_with_zeros(spot):
    axis = spot.pick(2, 3)
    moved = np.roll(image(spot), 1, axis)
    moved.swapaxes(0, axis)[0] = spot.zero
    return moved


@fault("shifted", Spot)
def late(spot):
    beats, flat = spot.pick(1, 2, 3, 5, 9), spot.right.ravel()
    require(flat.size > 4 * beats)
    start = spot.pick(flat[-beats:], np.full_like(flat[:beats], spot.zero))
    return np.concatenate([start, flat[:-beats]]).reshape(spot.right.shape)


@fault("shifted", Spot)
def early(spot):
    return np.roll(spot.right, -spot.pick(1, 2, 4, 7))


@fault("shifted")
def padded_after_instead_of_before(conv):
    require(conv.window.stride == (2, 2) and conv.window.pad_before == (1, 1))
    return conv.run(np.pad(conv.x, [(0, 0), (0, 0), (0, 2), (0, 2)], constant_values=conv.input_zero))


@fault("kernel-order")
def kernel_flipped(conv):
    return conv.run(weights=np.flip(conv.weights, conv.pick((2, 3), (2, 3), 2, 3)))


@fault("kernel-order", "model")
def kernel_transposed(layer, random):
    return replace(layer, weights=layer.weights.swapaxes(2, 3).copy())


@fault("kernel-order", "model")
def axes_swapped_in_the_file(layer, random):
    return replace(layer, weights=layer.weights.swapaxes(0, 1).reshape(layer.weights.shape))


@fault("kernel-order")
def filters_and_channels_swapped(conv):
    filters, depth, *size = conv.weights.shape
    written, read = conv.weights.swapaxes(0, 1), conv.weights.reshape(depth, filters, *size).swapaxes(0, 1)
    return conv.run(weights=conv.pick(written, read).reshape(conv.weights.shape))


@fault("bias")
def bias_missing_or_doubled(conv):
    return conv.finish(conv.products() + conv.pick(0, 2) * conv.bias)


@fault("bias", "model")
def bias_zeroed_or_doubled_in_the_file(layer, random):
    return replace(layer, bias=layer.bias * np.float32(random.choice([0, 2])))


@fault("bias")
def bias_wrapped(conv):
    span = 2.0 ** np.ceil(np.log2(np.abs(conv.bias).max()))
    narrow = (conv.bias + span / 2) % span - span / 2
    return conv.finish(conv.products() + narrow.astype(conv.bias.dtype))


@fault("bias")
def bias_of_other_filters(conv):
    return conv.finish(conv.products() + conv.random.permutation(conv.bias))


@fault("bias")
def bias_after_saturation(conv):
    require(conv.is_fixed and conv.format.overflow == "AP_SAT" and conv.slope.min() == 1)
    return np.clip(
        conv.finish(conv.products()) + conv.finish(conv.bias[None]) - conv.zero,
        conv.format.lowest,
        conv.format.highest,
    )


@fault("bias")
def offsets_on_the_sums(conv):
    sums = conv.sums()
    return conv.finish(sums + (conv.by_channel(-0.3, 0.3) * sums.std()).astype(sums.dtype))


@fault("bias")
def offsets_on_the_output(conv):
    return conv.changed(lambda values: values + conv.by_channel(-0.3, 0.3) * values.std())


@fault("activation")
def other_slope(conv):
    slope = conv.pick(1, 0, 1 / 8, 26 / 256, 25 / 256)
    require(np.any(conv.slope != slope) and np.any(conv.sums() < 0))
    return conv.finish(conv.sums(), slope=slope)


@fault("activation", "model")
def other_activation_in_the_cfg(layer, random):
    name = random.choice(["linear", "relu", "leaky"])
    require(name != layer.activation.name)
    return replace(layer, activation=Activation.named(name))


@fault("activation")
def negatives_rescaled(conv):
    ratio = conv.pick(10, 1.25, 0, 2)
    require(conv.slope.max() < 1 and conv.right.min() < conv.zero)
    return conv.changed(lambda values: np.where(values < 0, values * ratio, values))


@fault("batch-norm", "model")
def not_fused(layer, random):
    require(layer.norm)
    return replace(layer, norm=None)


@fault("batch-norm", "model")
def other_epsilon(layer, random):
    require(layer.norm)
    epsilon = random.choice([1e-5, 1e-3]) if layer.norm.epsilon < 5e-6 else 1e-3
    return replace(layer, norm=replace(layer.norm, epsilon=float(epsilon), inside_root=True))


@fault("batch-norm", "model")
def variance_of_one(layer, random):
    require(layer.norm and layer.filters > 1)
    return replace(layer, norm=replace(layer.norm, variance=np.ones_like(layer.norm.variance)))


@fault("batch-norm")
def other_gains(conv):
    require(len(conv.weights) > 1 and not conv.is_fixed and conv.operation.norm)
    return conv.finish(conv.sums() * conv.by_channel(0.8, 1.2))


@fault("missing-channel")
def channel_dropped(conv):
    weights = conv.weights.copy()
    require(weights.shape[1] > 1)
    weights[:, conv.pick(-1, -1, conv.random.integers(weights.shape[1]))] = 0
    return conv.run(weights=weights)


@fault("missing-channel", "model")
def last_channel_zeroed_in_the_file(layer, random):
    require(layer.weights.shape[1] > 1)
    return replace(layer, weights=np.concatenate([layer.weights[:, :-1], 0 * layer.weights[:, -1:]], axis=1))


@fault("missing-channel")
def channel_read_as_zeros(conv):
    require(conv.weights.shape[1] > 1)
    x = conv.x.copy()
    x[:, conv.pick(-1, conv.random.integers(x.shape[1]))] = conv.input_zero
    return conv.run(conv.padded(x))


@fault("missing-channel")
def accumulator_runs_on(conv):
    products = conv.products()
    along_pixels = np.cumsum(products.reshape(*products.shape[:2], -1), axis=2).reshape(products.shape)
    return conv.finish(conv.pick(np.cumsum(products, axis=1), along_pixels) + conv.bias)


@fault("missing-channel")
def previous_sum_left_in(conv):
    products, axis = conv.products(), conv.pick(1, 2)
    flat = products.reshape(*products.shape[:2], -1)
    previous = np.roll(flat, 1, axis)
    if conv.pick(True, False):
        previous.swapaxes(0, axis)[0] = 0
    return conv.finish(products + previous.reshape(products.shape) + conv.bias)


@fault("overflow")
def wraps_or_saturates_instead(conv):
    require(conv.is_fixed)
    return conv.finish(conv.sums(), wraps=conv.format.overflow != "AP_WRAP")


@fault("overflow")
def narrow_accumulator(conv):
    sums = conv.sums()
    span = 2.0 ** np.ceil(np.log2(np.abs(sums).max())) / conv.pick(1, 2)
    return conv.finish(((sums + span / 2) % span - span / 2).astype(sums.dtype))


@fault("overflow")
def narrow_output(conv):
    span = 2.0 ** np.ceil(np.log2(np.abs(conv.right.astype(float)).max()))
    return ((conv.right + span / 2) % span - span / 2).astype(conv.right.dtype)


@fault("signedness", Spot, reaches_next_layer=False)
def read_as_unsigned(spot):
    span = 1 << spot.format.bits if spot.is_fixed else spot.pick(64, 256)
    return np.where(spot.right < 0, spot.right.astype(np.float64) + span, spot.right)


@fault("signedness")
def unsigned_operand(conv):
    require(conv.is_fixed)
    span = 1 << conv.format.bits
    return conv.run(conv.padded() % span) if conv.pick(True, False) else conv.run(weights=conv.weights % span)


@fault("signedness")
def logical_shift(conv):
    require(conv.is_fixed and conv.shift > 0)
    sums = conv.sums()
    scaled = sums * np.where(sums < 0, conv.negative[:, None, None], conv.positive[:, None, None])
    half = (conv.format.rounding == "AP_RND") << (conv.shift - 1)
    codes = ((scaled + half) % (1 << conv.pick(48, 56)) >> conv.shift) + conv.zero
    require(conv.format.overflow == "AP_SAT")
    return np.minimum(codes, conv.format.highest)


@fault("signedness")
def leaky_by_a_logical_shift(conv):
    require(conv.is_fixed and conv.zero == 0 and 0 < conv.slope.min() < 1)
    linear = conv.finish(conv.sums(), slope=1)
    return np.where(linear < 0, linear % (1 << conv.format.bits) >> 3, linear)


@fault("scale")
def binary_point_moved(conv):
    return conv.finish(conv.sums(), shift=conv.pick(1, -1, 2, -3))


@fault("scale", Spot)
def output_rescaled(spot):
    ratio = spot.pick(2, 0.5, 4, 1 / 4, 0.7, 256)
    require(ratio < 256 or not spot.is_fixed)
    return spot.changed(lambda values: values * ratio)


@fault("pool", Pool)
def maximum_starts_at_zero(pool):
    return np.maximum(pool.right, pool.right.dtype.type(pool.zero))


@fault("pool", Pool)
def pool_padded_with_zeros(pool):
    return pool.run(np.pad(pool.x, margins(pool.window), constant_values=pool.zero))


@fault("pool", Pool)
def pool_unpadded(pool):
    require(min(pool.x.shape[2:]) >= max(pool.window.size))
    smaller = pool.run(pool.x)
    require(smaller.shape != pool.right.shape)
    return smaller


@fault("input", "input")
def blue_first(x, random):
    return x[:, ::-1].copy()


@fault("input", "input")
def bytes_undivided(x, random):
    return x * np.float32(255)


@fault("input", "input")
def other_mean_and_deviation(x, random):
    mean, deviation = random.uniform(0.2, 0.6, (2, x.shape[1], 1, 1)) * np.abs(x).max()
    return ((x - mean) / (2 * deviation / np.abs(x).max())).astype(np.float32)


@fault("input", "input")
def letterboxed(x, random):
    require(x.min() >= 0 and x.max() <= 1)
    rows = x.shape[2]
    kept = int(rows * random.uniform(0.5, 0.8))
    boxed, top = np.full_like(x, 0.5), (rows - kept) // 2
    boxed[:, :, top : top + kept] = x[:, :, np.linspace(0, rows - 1, kept).round().astype(int)]
    return boxed


def with_runs(spot, value):
    flat, length = spot.right.astype(np.float64).ravel(), spot.pick(8, 16, 32, 64)
    require(flat.size >= 3 * length)
    for line in spot.random.integers(flat.size // length, size=spot.pick(1, 2, 4)):
        flat[line * length : (line + 1) * length] = value
    return flat.reshape(spot.right.shape)


@fault("unwritten", Spot)
def cache_lines_of_zeros(spot):
    return with_runs(spot, spot.zero).astype(spot.right.dtype)


@fault("unwritten", Spot, reaches_next_layer=False)
def runs_of_nan(spot):
    return with_runs(spot, np.nan)


@fault("unwritten", Spot)
def end_never_written(spot):
    output = spot.right.copy()
    output.ravel()[-spot.pick(output.size // 3, output.shape[-1] * 2, output.size) :] = spot.zero
    return output


@fault("truncated", "file")
def stopped_early(values, random):
    return values[: random.integers(1, len(values))]


@fault("truncated", "file")
def last_word_lost(values, random):
    return values[:-1]


@fault("unknown", Spot)
def scattered_damage(spot):
    share = spot.pick(0.002, 0.02, 0.2)
    is_hit = spot.random.random(spot.right.shape) < share
    size = spot.random.choice([-1, 1], is_hit.shape) * spot.random.uniform(0.3, 2, is_hit.shape)
    return spot.changed(lambda values: values + is_hit * size * max(values.std(), 10 * spot.is_fixed))


@fault("unknown", Spot)
def noise(spot):
    level = spot.pick(0.1, 1)
    return spot.changed(
        lambda values: (
            values + spot.random.normal(0, max(level * values.std(), 3 * spot.is_fixed), values.shape)
        )
    )


@fault("unknown", Spot)
def unrelated_values(spot):
    return spot.changed(lambda values: spot.random.uniform(values.min(), values.max(), values.shape))
