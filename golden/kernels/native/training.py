"""The loops of training. They are repeatable on one machine, but follow no reference's order of sums.

Tensors are flat, in (N, C, H, W) order.
"""

import numba
import numpy as np

from ...geometry import Array
from .compiling import helper
from .pooling import Axis

reordering = numba.njit(fastmath={"reassoc", "contract"}, error_model="numpy", _nrt=False)
ZERO = np.float32(0)


@helper
def _inside(axis: Axis, k: int, start: int, stop: int) -> tuple[int, int, int]:
    """The outputs from ``start`` to ``stop`` whose tap ``k`` is in the image, and that tap's offset."""
    offset = k * axis.dilation - axis.pad
    first = min(max(start, -(offset // axis.stride)), stop)
    return first, max(first, min(stop, (axis.pixels - 1 - offset) // axis.stride + 1)), offset


@helper
def _clear(values: Array) -> None:
    for i in range(len(values)):
        values[i] = 0


@helper
def _move(entries: Array, pixels: Array, stride: int, scatter: bool) -> None:
    if scatter and stride == 1:
        for i in range(len(entries)):
            pixels[i] += entries[i]
    elif scatter:
        for i in range(len(entries)):
            pixels[i * stride] += entries[i]
    elif stride == 1:
        for i in range(len(entries)):
            entries[i] = pixels[i]
    else:
        for i in range(len(entries)):
            entries[i] = pixels[i * stride]


@helper
def _clear_sides(entries: Array, width: int, left: int, right: int) -> None:
    for column in range(left):
        _clear(entries[column::width])
    for column in range(right, width):
        _clear(entries[column::width])


@helper
def _move_tap(
    entries: Array, plane: Array, rows: Axis, columns: Axis, ky: int, kx: int, top: int, scatter: bool
) -> None:
    width = columns.outputs
    first, last, dy = _inside(rows, ky, top, top + len(entries) // width)
    left, right, dx = _inside(columns, kx, 0, width)
    if first == last or left == right:
        _clear(entries)
        return
    start, stop = (first - top) * width + left, (last - 1 - top) * width + right
    pixel = (first * rows.stride + dy) * columns.pixels + left * columns.stride + dx
    if scatter:
        _clear_sides(entries, width, left, right)
    if rows.stride == columns.stride == 1 and width == columns.pixels:
        # One long run; what it carries across the sides is cleared.
        _move(entries[start:stop], plane[pixel:], 1, scatter)
    else:
        for at in range(start, stop, width):
            _move(entries[at : at + right - left], plane[pixel:], columns.stride, scatter)
            pixel += rows.stride * columns.pixels
    if not scatter:
        _clear(entries[:start])
        _clear(entries[stop:])
        _clear_sides(entries, width, left, right)


def move_patches(
    matrix: Array, images: Array, channels: int, rows: Axis, columns: Axis, top: int, scatter: bool
) -> None:
    """Fill a (channel, tap; image, output) matrix from output row ``top`` on, or add it to the images."""
    area = rows.pixels * columns.pixels
    count = len(images) // (channels * area)
    run = len(matrix) // (channels * rows.size * columns.size * count)
    at = 0
    for channel in range(channels):
        for ky in range(rows.size):
            for kx in range(columns.size):
                for image in range(count):
                    plane = images[(image * channels + channel) * area :]
                    _move_tap(matrix[at : at + run], plane, rows, columns, ky, kx, top, scatter)
                    at += run


@reordering
def _sums_about(x: Array, centre: np.float32) -> tuple[np.float32, np.float32]:
    total = squares = ZERO
    for i in range(len(x)):
        total += x[i] - centre
        squares += (x[i] - centre) * (x[i] - centre)
    return total, squares


def measure(x: Array, area: int, mean: Array, spread: Array) -> None:
    """Each channel's mean, and its sum of squared distances from that mean."""
    channels = len(mean)
    count = len(x) // channels
    for channel in range(channels):
        # Summing about a rough mean keeps the subtraction below from cancelling.
        centre = _sums_about(x[channel * area : (channel + 1) * area], ZERO)[0] / np.float32(area)
        total = squares = 0.0
        for at in range(channel * area, len(x), channels * area):
            plane_total, plane_squares = _sums_about(x[at : at + area], centre)
            total += plane_total
            squares += plane_squares
        mean[channel] = centre + total / count
        spread[channel] = max(squares - total * total / count, 0.0)


def rectify(output: Array, x: Array, area: int, mean: Array, gain: Array, bias: Array, slope: float) -> None:
    """``(x - mean) * gain + bias``, with negatives times ``slope``."""
    below = np.float32(slope)
    for plane in range(len(x) // area):
        channel = plane % len(mean)
        m, g, b = mean[channel], gain[channel], bias[channel]
        source, target = x[plane * area :], output[plane * area :]
        for i in range(area):
            value = (source[i] - m) * g + b
            target[i] = value if value > 0 else value * below


@reordering
def _gradient_sums(
    gradient: Array, x: Array, m: np.float32, g: np.float32, b: np.float32, below: np.float32
) -> tuple[np.float32, np.float32]:
    total = moment = ZERO
    for i in range(len(x)):
        passed = gradient[i] if (x[i] - m) * g + b > 0 else gradient[i] * below
        total += passed
        moment += passed * (x[i] - m)
    return total, moment


def unrectify(
    x: Array,
    gradient: Array,
    area: int,
    mean: Array,
    gain: Array,
    bias: Array,
    slope: float,
    factors: Array,
    totals: Array,
) -> None:
    """Replace ``x`` by its gradient through :func:`rectify`.

    With d the gradient past the rectifier, ``totals`` gets each channel's Σd and Σd(x - mean). The
    result is ``p*d - q*Σd - r*(x - mean)*Σd(x - mean)``, for the channel's ``factors`` p, q and r.
    """
    channels, below = len(mean), np.float32(slope)
    for channel in range(channels):
        m, g, b = mean[channel], gain[channel], bias[channel]
        total = moment = 0.0
        for at in range(channel * area, len(x), channels * area):
            plane_total, plane_moment = _gradient_sums(gradient[at:], x[at : at + area], m, g, b, below)
            total += plane_total
            moment += plane_moment
        totals[channel], totals[channels + channel] = total, moment
        p = factors[channel]
        q = np.float32(factors[channels + channel] * total)
        r = np.float32(factors[2 * channels + channel] * moment)
        for at in range(channel * area, len(x), channels * area):
            source, target = gradient[at:], x[at:]
            for i in range(area):
                centred = target[i] - m
                passed = source[i] if centred * g + b > 0 else source[i] * below
                target[i] = p * passed - q - r * centred


def unpool(result: Array, x: Array, output: Array, gradient: Array, rows: Axis, columns: Axis) -> None:
    """Add each gradient to the first pixel of its window that equals the output."""
    at = 0
    for plane in range(0, len(x), rows.pixels * columns.pixels):
        for row in range(rows.outputs):
            for column in range(columns.outputs):
                winner = -1
                for ky in range(rows.size - 1, -1, -1):
                    y = row * rows.stride - rows.pad + ky * rows.dilation
                    for kx in range(columns.size - 1, -1, -1):
                        side = column * columns.stride - columns.pad + kx * columns.dilation
                        if 0 <= y < rows.pixels and 0 <= side < columns.pixels:
                            pixel = plane + y * columns.pixels + side
                            winner = pixel if x[pixel] == output[at] else winner
                if winner >= 0:
                    result[winner] += gradient[at]
                at += 1


def unpool_halves(result: Array, x: Array, output: Array, gradient: Array, width: int) -> None:
    """:func:`unpool` for 2x2 windows that tile the image, without branches. ``width`` is the output's."""
    for at in range(0, len(output), width):
        best, incoming = output[at:], gradient[at:]
        upper, lower = x[4 * at :], x[4 * at + 2 * width :]
        upper_result, lower_result = result[4 * at :], result[4 * at + 2 * width :]
        for i in range(width):
            first, second, third = (
                upper[2 * i] == best[i],
                upper[2 * i + 1] == best[i],
                lower[2 * i] == best[i],
            )
            left = incoming[i]
            upper_result[2 * i] = left if first else ZERO
            left = ZERO if first else left
            upper_result[2 * i + 1] = left if second else ZERO
            left = ZERO if second else left
            lower_result[2 * i] = left if third else ZERO
            lower_result[2 * i + 1] = ZERO if third else left


@helper
def _level(hue: np.float32, phase: float, top: np.float32, chroma: np.float32) -> np.uint8:
    """One of red, green and blue, for a ``hue`` in sixths of the circle."""
    place = hue + np.float32(phase)
    place -= np.float32(6) * np.floor(place * np.float32(1 / 6))
    value = top - chroma * max(ZERO, min(place, np.float32(4) - place, np.float32(1)))
    return np.uint8(np.int32(min(max(value, ZERO), np.float32(255)) + np.float32(0.5)))


def recolour(red: Array, green: Array, blue: Array, turn: float, saturation: float, exposure: float) -> None:
    """Turn the hue of these bytes by a part of the circle, and scale their saturation and value."""
    for i in range(len(red)):
        r, g, b = np.float32(red[i]), np.float32(green[i]), np.float32(blue[i])
        top = max(r, g, b)
        chroma = top - min(r, g, b)
        rise = g - b if r == top else b - r if g == top else r - g
        start = ZERO if r == top else np.float32(2) if g == top else np.float32(4)
        hue = start + rise / max(chroma, np.float32(1)) + np.float32(6 * turn)
        top, chroma = top * np.float32(exposure), chroma * np.float32(saturation * exposure)
        red[i] = _level(hue, 5.0, top, chroma)
        green[i] = _level(hue, 3.0, top, chroma)
        blue[i] = _level(hue, 1.0, top, chroma)
