"""The faults. Each takes the layer that it sits in, and gives that layer's wrong output."""

import itertools
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from macc9.golden.layers import Window

from ..design import require
from .networks import pick


class Injection(NamedTuple):
    """``causes`` count as right. One that ``may_hide`` is also put in layers that are not dumped."""

    causes: tuple
    kinds: tuple
    inject: object
    may_hide: bool


FAULTS = []
CONV, ANY = ("convolutional",), ("convolutional", "maxpool", "upsample", "route", "shortcut")


def fault(*causes, kinds=CONV, may_hide=False):
    def register(inject):
        FAULTS.append(Injection(causes, kinds, inject, may_hide))
        return inject

    return register


class Unit:
    """One layer in the design. ``before`` has the earlier layers' outputs, and ``last_frame`` this one's."""

    def __init__(self, layer, inputs, before, last_frame, is_hwc, random):
        self.layer, self.operation, self.inputs, self.x = layer, layer.operation, inputs, inputs[0]
        self.before, self.last_frame, self.is_hwc, self.random = before, last_frame, is_hwc, random
        self.right = self.operation.forward(*inputs)
        self.zero = layer.encoding.zero_point if layer.encoding else 0
        self.input_zero = getattr(self.operation, "input_zero_point", 0)
        if layer.kind == "convolutional" and not layer.encoding and random.random() < 0.5:
            weights, bias = self.operation.fused
            self.operation = replace(self.operation, weights=weights, bias=bias, norm=None)

    def pick(self, *choices):
        require(choices)
        return pick(self.random, *choices)

    def between(self, low, high):
        require(low < high)
        return int(self.random.integers(low, high))

    @property
    def weights(self):
        return self.operation.weights.copy()

    def run(self, x=None, **changes):
        if "weights" in changes:
            changes["weights"] = np.ascontiguousarray(changes["weights"], self.weights.dtype).reshape(
                self.weights.shape
            )
        return replace(self.operation, **changes).forward(np.ascontiguousarray(self.x if x is None else x))

    def stream(self, values):
        return (values.transpose(0, 2, 3, 1) if self.is_hwc else values).flatten()

    def from_stream(self, flat, like=None):
        _, channels, rows, columns = shape = (self.right if like is None else like).shape
        return (
            flat.reshape(1, rows, columns, channels).transpose(0, 3, 1, 2)
            if self.is_hwc
            else flat.reshape(shape)
        )

    def padded(self, more=0):
        window = self.operation.window
        sides = [
            (before + more, max(after, 0) + more)
            for before, after in zip(window.pad_before, window.pad_after, strict=True)
        ]
        return np.pad(self.x, [(0, 0), (0, 0), *sides], constant_values=self.input_zero)

    def run_taps(self, read):
        """``read(y, x, ky, kx)`` gives the channels of one tap. Its y and x count in the padded image."""
        window, (rows, columns) = self.operation.window, self.right.shape[2:]
        size, stride = window.size[0], window.stride[0]
        image = np.empty((*self.x.shape[:2], rows * size, columns * size), self.x.dtype)
        for y, x, ky, kx in itertools.product(range(rows), range(columns), range(size), range(size)):
            image[:, :, y * size + ky, x * size + kx] = read(y * stride, x * stride, ky, kx)
        return self.run(image, window=Window((size, size), (size, size)))


def dense(unit):
    require(unit.operation.groups == 1)
    return unit.weights


def windowed(unit):
    require(unit.operation.window.size[0] > 1)
    return unit.operation.window.size[0]


def with_bits(values, format, random):
    """One bit stuck or inverted, or two swapped. In float32, one that moves a value by 0.1% or more."""
    width, low = (format.bits, 0) if format else (32, 14)
    words = (
        values.astype(np.int64) if format else np.ascontiguousarray(values).view(np.uint32).astype(np.int64)
    )
    usable = [bit for bit in range(low, width) if format or bit < 25 or bit == 31]
    a, b = map(int, random.choice(usable, 2, replace=False))
    swapped = words ^ ((words >> a ^ words >> b) & 1) * (1 << a | 1 << b)
    words = pick(
        random, words | 1 << a, words & ~(1 << a), words | 1 << a, words & ~(1 << a), words ^ 1 << a, swapped
    )
    if format:
        return ((words + (1 << width - 1)) % (1 << width) - (1 << width - 1)).astype(values.dtype)
    return words.astype(np.uint32).view(np.float32)


@fault("weights", may_hide=True)
def address_wraps(unit):
    weights = unit.weights
    step = unit.pick(1, weights[0, 0].size)
    end = unit.pick(*(step << bit for bit in range(20) if weights[0].size <= step << bit < weights.size))
    return unit.run(weights=np.resize(weights.ravel()[:end], weights.size))


@fault("weights", may_hide=True)
def address_is_off(unit):
    weights = unit.weights
    offset = unit.pick(1, 2, 4, 8, weights[0].size, unit.between(1, weights.size)) * unit.pick(1, -1)
    return unit.run(weights=np.roll(weights.ravel(), offset))


@fault("weights")
def tile_of_filters_not_reloaded(unit):
    weights, tile = unit.weights, unit.pick(1, 2, 4)
    first = tile * unit.between(1, -(-len(weights) // tile))
    weights[first : first + tile] = weights[first - tile : first][: len(weights) - first]
    return unit.run(weights=weights)


@fault("weights")
def weights_of_the_layer_before(unit):
    weights = unit.weights.ravel()
    old = unit.pick(*[layer for layer in unit.before if layer.kind == "convolutional"][-1:]).operation
    require(getattr(old, "norm", None) is None)
    count = min(old.weights.size, unit.between(unit.weights[0].size, weights.size + 1))
    weights[:count] = old.weights.ravel()[:count]
    return unit.run(weights=weights)


@fault("weights", "kernel-order")
def weights_in_tiles(unit):
    weights, across, along = dense(unit), unit.pick(2, 4, 8), unit.pick(2, 4, 8)
    require(len(weights) % across == 0 and weights.shape[1] % along == 0 and weights.shape[1] > along)
    tiles = weights.reshape(len(weights) // across, across, -1, along, weights[0, 0].size)
    order = unit.pick((0, 2, 1, 3, 4), (0, 2, 4, 1, 3), (0, 2, 4, 3, 1), (2, 0, 3, 1, 4))
    if unit.pick(True, False):
        return unit.run(weights=tiles.transpose(order))
    return unit.run(weights=weights.reshape(tiles.transpose(order).shape).transpose(np.argsort(order)))


@fault("weights")
def weights_cut_short(unit):
    weights = unit.weights.ravel()
    weights[unit.between(weights.size // 4, weights.size - unit.weights[0].size) :] = 0
    return unit.run(weights=weights)


@fault("weights")
def kernels_from_another_file(unit):
    weights = unit.weights
    filter, channel = unit.between(0, len(weights)), unit.between(0, weights.shape[1])
    windowed(unit)
    if unit.pick(True, False):
        weights[filter, channel] = unit.weights[
            (filter + 1) % len(weights), unit.between(0, weights.shape[1])
        ]
    else:
        weights[filter, channel] = unit.random.choice(weights.ravel(), weights.shape[2:])
    return unit.run(weights=weights)


@fault("wiring", may_hide=True)
def input_channels_mixed_up(unit):
    count = unit.x.shape[1]
    require(count > 3)
    own, swapped, (a, b) = np.arange(count), np.arange(count), unit.random.choice(count, 2, replace=False)
    swapped[[a, b]] = b, a
    return unit.run(
        unit.x[:, unit.pick(swapped, unit.random.permutation(count), np.roll(own, 1), own % (count // 2))]
    )


@fault("wiring")
def depthwise_on_other_channels(unit):
    require(unit.operation.groups > 1)
    own = np.arange(unit.x.shape[1])
    return unit.run(unit.x[:, unit.pick(own * 0, own % 4, own // 2, np.roll(own, 1), own ^ 1)])


@fault("wiring", "unwritten", kinds=("route", "shortcut"), may_hide=True)
def source_empty(unit):
    inputs, which = list(unit.inputs), unit.between(0, 2)
    inputs[which] = np.full_like(inputs[which], unit.zero)
    return unit.operation.forward(*inputs)


@fault("wiring", kinds=("route",), may_hide=True)
def sources_swapped(unit):
    return unit.operation.forward(*unit.inputs[::-1])


@fault("layout", kinds=ANY)
def output_channels_swapped(unit):
    output, (a, b) = unit.right.copy(), unit.random.choice(unit.right.shape[1], 2, replace=False)
    output[:, [a, b]] = output[:, [b, a]]
    return output


@fault("missing-channel", may_hide=True)
def channels_dropped(unit):
    weights, depth = dense(unit), unit.weights.shape[1]
    require(depth > 2)
    filters = unit.pick(slice(None), slice(None), unit.between(0, len(weights)), slice(1, None, 2))
    weights[filters, unit.pick(unit.between(0, depth), slice(unit.between(1, depth), None))] = 0
    return unit.run(weights=weights)


@fault("kernel-order")
def taps_in_another_order(unit):
    weights, taps = unit.weights, np.arange(windowed(unit) ** 2)
    swapped, (a, b) = taps.copy(), unit.random.choice(taps, 2, replace=False)
    swapped[[a, b]] = b, a
    return unit.run(
        weights=weights.reshape(*weights.shape[:2], -1)[
            :, :, unit.pick(swapped, np.roll(taps, 1), unit.random.permutation(taps))
        ]
    )


@fault("window")
def one_tap_reads_another_pixel(unit):
    size, padded = windowed(unit), unit.padded()
    wrong, other = (tuple(unit.random.integers(size, size=2)) for _ in range(2))

    def read(y, x, *tap):
        ky, kx = other if tap == wrong else tap
        return padded[:, :, y + ky, x + kx]

    return unit.run_taps(read)


@fault("window")
def line_buffer_of_the_wrong_length(unit):
    size, padded, error = windowed(unit), unit.padded(), unit.pick(1, -1, 1, -1, 2, -2)
    width, flat = padded.shape[3], padded.reshape(*padded.shape[:2], -1)

    def read(y, x, ky, kx):
        place = (y + size - 1) * width + x + kx - (size - 1 - ky) * (width + error)
        return flat[:, :, place] if 0 <= place < flat.shape[2] else unit.input_zero

    return unit.run_taps(read)


@fault("window", may_hide=True)
def tiles_without_overlap(unit):
    require(windowed(unit) and unit.operation.window.pad_before[0] and unit.operation.window.stride[0] == 1)
    rows, columns = unit.x.shape[2:]
    down, across = unit.pick(
        (unit.between(3, rows - 1), columns), (rows, unit.between(3, columns - 1)), (unit.pick(4, 6, 8),) * 2
    )
    tiles = [
        [unit.run(unit.x[:, :, y : y + down, x : x + across]) for x in range(0, columns, across)]
        for y in range(0, rows, down)
    ]
    return np.block(tiles)


@fault("stream", kinds=ANY)
def beats_dropped_or_repeated(unit):
    beat, flat = unit.pick(1, 2, 4, 8, 16), unit.stream(unit.right)
    require(flat.size % beat == 0 and flat.size > 24 * beat)
    beats = list(flat.reshape(-1, beat))
    for _ in range(unit.pick(1, 1, 2, 3, 5)):
        at = unit.between(2, len(beats) - 8)
        beats[at : at + 1] = unit.pick([], [beats[at]] * 2, [np.full_like(beats[at], unit.zero), beats[at]])
    rest = unit.pick(np.full_like(flat, unit.zero), unit.stream(unit.last_frame)[::-1])
    return unit.from_stream(np.concatenate([*beats, rest])[: flat.size])


@fault("stream", kinds=ANY)
def burst_slips(unit):
    beat, length, flat = unit.pick(2, 4, 8, 16), unit.pick(8, 16, 32), unit.stream(unit.right)
    for burst in unit.random.permutation(flat.size // (beat * length))[: unit.pick(1, 2, 3)]:
        start, end = (burst * length + unit.between(0, length - 4)) * beat, (burst + 1) * length * beat
        flat[start + beat : end] = flat[start : end - beat].copy()
    return unit.from_stream(flat)


@fault("shifted", kinds=ANY)
def wrong_latency(unit):
    flat, lag = unit.stream(unit.right), unit.between(1, 40)
    require(flat.size > 8 * lag)
    other = unit.pick(np.full_like(flat, unit.zero), unit.stream(unit.last_frame))[-lag:]
    return unit.from_stream(np.concatenate(unit.pick([other, flat[:-lag]], [flat[lag:], other])))


@fault("stuck-bit", kinds=ANY, may_hide=True)
def bit_of_the_results(unit):
    return with_bits(unit.right, unit.layer.encoding and unit.layer.encoding.format, unit.random)


@fault("stuck-bit", kinds=ANY)
def bit_of_one_lane(unit):
    flat, lanes = unit.stream(unit.right), unit.pick(2, 4, 8)
    lane = slice(unit.between(0, lanes), None, lanes)
    flat[lane] = with_bits(flat[lane], unit.layer.encoding and unit.layer.encoding.format, unit.random)
    return unit.from_stream(flat)


@fault("stuck-bit")
def bit_of_the_weights(unit):
    return unit.run(
        weights=with_bits(unit.weights, getattr(unit.operation, "weight_format", None), unit.random)
    )


@fault("stuck-bit")
def bit_of_the_input(unit):
    return unit.run(with_bits(unit.x, getattr(unit.operation, "input_format", None), unit.random))


@fault("packed-multiplier")
def borrow_not_corrected(unit):
    require(unit.layer.encoding and not unit.operation.accumulation.product)
    weights, window, padded = (
        dense(unit).astype(np.int64),
        unit.operation.window,
        unit.padded().astype(np.int64),
    )
    taps = np.lib.stride_tricks.sliding_window_view(padded[0], window.size, (1, 2))[
        :, :: window.stride[0], :: window.stride[1]
    ]
    sums, high, is_each = (
        unit.operation.accumulate(unit.x).astype(np.int64),
        unit.pick(1, 1, 0),
        unit.pick(True, True, False),
    )
    for filter in range(high, len(weights) - len(weights) % 2, 2):
        products = taps * weights[filter ^ 1][:, None, None]
        sums[0, filter] -= (
            (products < 0).sum(axis=(0, 3, 4)) if is_each else (products.sum(axis=(3, 4)) < 0).sum(axis=0)
        )
    return unit.operation.rescale(sums)


@fault("stale", kinds=ANY)
def cache_lines_of_the_last_frame(unit):
    flat, old, line = (
        unit.stream(unit.right),
        unit.stream(unit.last_frame),
        unit.pick(32, 64) // unit.right.itemsize,
    )
    require(flat.size >= 16 * line)
    for start in unit.random.permutation(flat.size // line)[: unit.between(2, 8)] * line:
        flat[start : start + line] = old[start : start + line]
    return unit.from_stream(flat)


@fault("stale", "input")
def the_last_frame(unit):
    require(unit.layer.index == 0)
    return unit.last_frame


@fault("unwritten", kinds=ANY)
def lanes_or_lines_not_written(unit):
    flat, line = unit.stream(unit.right), unit.pick(8, 16, 32)
    start = line * unit.between(0, flat.size // line - 1)
    flat[
        unit.pick(
            slice(start, start + 2 * line),
            slice(start, None),
            slice(unit.between(0, 4), None, unit.pick(4, 8)),
        )
    ] = unit.zero
    return unit.from_stream(flat)


@fault("corrupt-input")
def transfer_cut_short(unit):
    flat, plane = unit.stream(unit.x), unit.x[0, 0].size
    start = unit.between(flat.size // 3, flat.size - 8)
    require(unit.is_hwc or 4 < start % plane < plane - 4)
    flat[start:] = unit.pick(0, unit.input_zero)
    return unit.run(unit.from_stream(flat, unit.x))


@fault("corrupt-input")
def input_overwritten(unit):
    flat, length = unit.stream(unit.x), unit.pick(1, 4, 16, 32, 64)
    require(unit.operation.groups == 1 and flat.size > 8 * length)
    start = unit.between(0, flat.size - length)
    flat[start : start + length] = unit.pick(unit.random.choice(flat, length), unit.input_zero)
    return unit.run(unit.from_stream(flat, unit.x))


@fault("pool", kinds=("maxpool",), may_hide=True)
def pool_windows_misplaced(unit):
    window, (rows, columns) = unit.operation.window, unit.right.shape[2:]
    size, stride, first = window.size[0], window.stride[0], -window.pad_before[0]
    down, right, size = unit.pick(
        (1, 1, size), (0, 1, size), (1, 0, size), (-1, -1, size), (0, 0, size - 1), (0, 0, size + 1)
    )
    output = np.empty_like(unit.right)
    for y, x in np.ndindex(rows, columns):
        top, left = y * stride + first + down, x * stride + first + right
        taps = unit.x[:, :, max(top, 0) : top + size, max(left, 0) : left + size]
        require(taps.size)
        output[:, :, y, x] = taps.max(axis=(2, 3))
    return output


@fault("shifted", kinds=("upsample",), may_hide=True)
def upsampled_one_late(unit):
    axis = unit.pick(2, 3)
    return unit.right.take(np.maximum(np.arange(unit.right.shape[axis]) - 1, 0), axis)


@fault("unwritten", kinds=("upsample",), may_hide=True)
def upsampled_with_holes(unit):
    output = np.full_like(unit.right, unit.zero)
    output[:, :, ::2, ::2] = unit.x
    return output
