"""Which pixel each tap read, in a window wider than the right one, and which weight it used."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ...layers import Window
from ...network import Array
from ..diagnosis.evidence import Evidence
from ..figures import KernelFigure
from ..replay.datapath import Datapath
from ..replay.windows import OUTSIDE, addresses_of, margins, tap_grid, tap_offsets, tap_places
from ..wording import format_list
from .assignment import (
    FILTERS,
    MOST_LEFT,
    MOST_TERMS,
    PLACES,
    SPECIAL,
    ZEROS,
    factors_of,
    improved,
    signed,
    with_special,
)
from .sums import Inversion, inversion_of

REACH = (2, 4)
"""How many rows and columns beyond its window a tap is looked for."""

# Past the edge, a moved tap reads padding; runs on in the image, or in the padded one; or reads anything.
_BORDERS = (
    "image",
    "image masked",
    "flat",
    "flat masked",
    "flat circle masked",
    "padded",
    "padded circle",
    "open",
)
_MOST_TAPS = 49
_FEWEST_PLACES = 24


@dataclass(frozen=True, eq=False)
class TapMap:
    """For each tap of ``window`` in row order: the ``weights`` tap that it used, and where it read.

    ``rows`` and ``columns`` count pixels from the window's corner. ``special`` is ``ZEROS``, ``NOTHING`` or
    ``TWICE`` for a tap that does that, and else 0.
    """

    window: Window
    rows: Array
    columns: Array
    weights: Array
    special: Array

    @property
    def moves(self) -> tuple[Array, Array]:
        """How far each tap is from its right pixel."""
        rows, columns = _corner_offsets(self.window)
        return self.rows - rows, self.columns - columns

    @property
    def is_moved(self) -> Array:
        return (self.moves[0] != 0) | (self.moves[1] != 0)

    @property
    def is_reweighted(self) -> Array:
        return self.weights != np.arange(len(self.weights))

    @property
    def is_one_move(self) -> bool:
        return bool(self.is_moved.all()) and not any(np.ptp(axis) for axis in self.moves)

    @property
    def order(self) -> Array | None:
        """For each right pixel of the window, the tap whose weight it met, if each met exactly one."""
        right = {pixel: tap for tap, pixel in enumerate(zip(*_corner_offsets(self.window), strict=True))}
        met = {
            right.get(pixel): tap
            for pixel, tap in zip(zip(self.rows, self.columns, strict=True), self.weights, strict=True)
        }
        if self.special.any() or set(met) != set(right.values()) or len(set(met.values())) < len(right):
            return None
        return np.array([met[tap] for tap in range(len(right))])

    @property
    def borders(self) -> dict[str, float]:
        """The ways in which moved taps may meet the edge of the image, and the bits that each takes."""
        return dict.fromkeys(_BORDERS, 2) | {"image": 0} if self.is_moved.any() else {"image": 0}

    def output(self, datapath: Datapath, border: str = "image") -> Array:
        shape, size = datapath.x.shape, self.window.size
        rows, columns = tap_grid(self.window, shape)
        is_padding = addresses_of(rows, columns, shape) == OUTSIDE
        down, right = (move.reshape(1, size[0], 1, size[1]) for move in self.moves)
        rows, columns = rows + down, columns + right
        if border.startswith(("flat", "padded")):
            (top, bottom), (left, more) = (
                margins(self.window)[2:] if border.startswith("padded") else ((0, 0), (0, 0))
            )
            width, place = shape[3] + left + more, (rows + top) * (shape[3] + left + more) + columns + left
            rows, columns = np.divmod(
                place % (width * (shape[2] + top + bottom)) if "circle" in border else place, width
            )
            rows, columns = rows - top, columns - left
        addresses = addresses_of(rows, columns, shape)
        is_zero = (self.special == ZEROS).reshape(down.shape) | (is_padding & border.endswith("masked"))
        weights = datapath.weights.reshape(*datapath.weights.shape[:2], -1)[:, :, self.weights] * factors_of(
            self.special
        )
        output = datapath.run_on_taps(
            np.where(is_zero, OUTSIDE, addresses), weights=weights.reshape(datapath.weights.shape)
        )
        if border != "open":
            return output
        is_open = ((addresses == OUTSIDE) | is_padding).any(axis=(1, 3))
        return np.ma.masked_array(output, np.broadcast_to(is_open, output.shape))

    def figure(self, datapath: Datapath, filters: Array) -> KernelFigure:
        """The first of those filters' kernels, on a window wide enough for every tap."""
        filters, right = filters[:2], _corner_offsets(self.window)
        weights = datapath.weights[filters, :4].reshape(len(filters), -1, len(self.rows)).astype(np.float64)
        top, left = min(self.rows.min(), 0), min(self.columns.min(), 0)
        shape = (
            max(self.rows.max(), right[0].max()) + 1 - top,
            max(self.columns.max(), right[1].max()) + 1 - left,
        )
        before, after = np.zeros((2, *weights.shape[:2], *shape))
        before[:, :, right[0] - top, right[1] - left] = weights
        used = weights[:, :, self.weights] * factors_of(self.special) * (self.special != ZEROS)
        np.add.at(after.T, (self.columns - left, self.rows - top), used.T)
        return KernelFigure(filters, np.arange(weights.shape[1]), before, after, True)

    def names(self, taps: Array) -> str:
        return f"tap{'s' * (len(taps) > 1)} (ky, kx) = {format_list([self.name(tap) for tap in taps])}"

    def name(self, tap: int) -> str:
        return "({}, {})".format(*divmod(int(tap), self.window.size[1]))


def _corner_offsets(window: Window) -> tuple[Array, Array]:
    rows, columns = np.meshgrid(tap_offsets(window, 0), tap_offsets(window, 1), indexing="ij")
    return rows.ravel(), columns.ravel()


def _usual_taps(window: Window) -> Iterator[tuple[Array, Array]]:
    """Moved, turned, sheared and spread windows, and taps that are numbered from another start."""
    rows, columns = _corner_offsets(window)
    height, width = rows.max(), columns.max()
    for down, right in itertools.product(range(-REACH[0], REACH[0] + 1), repeat=2):
        yield rows + down, columns + right
    for one, other in itertools.product((rows, height - rows), (columns, width - columns)):
        yield from ((one, other), (other, one))
    for shear, still in itertools.product(
        (1, -1, 2, -2, 3, -3, 4, -4), dict.fromkeys((height, 0, height // 2))
    ):
        yield rows, columns + shear * (rows - still) // window.dilation[0]
    for factor in (2, 0.5):
        yield (rows * factor).astype(int), (columns * factor).astype(int)
        yield (
            ((rows - height / 2) * factor + height / 2).astype(int),
            ((columns - width / 2) * factor + width / 2).astype(int),
        )
    for step in range(1, len(rows)):
        yield np.roll(rows, step), np.roll(columns, step)


def _away_from_the_edges(inversion: Inversion) -> Array:
    """The sample's places whose windows lie inside the image with room to spare, if there are enough."""
    sample, window, shape = inversion.sample, inversion.datapath.window, inversion.datapath.x.shape
    rows, columns = (tap_places(window, axis, sample.pixels[1 + axis].ravel()) for axis in (0, 1))
    room = np.minimum(columns[:, 0], shape[3] - 1 - columns[:, -1])
    room = (
        np.where((rows[:, 0] >= 0) & (rows[:, -1] < shape[2]), room, -1)
        .reshape(len(sample.places), -1)
        .min(axis=1)
    )
    is_faulty = inversion.faulty_pixels.ravel()[sample.places]
    for least in range(REACH[1], 0, -1):
        if np.count_nonzero(is_faulty & (room >= least)) >= _FEWEST_PLACES:
            return np.flatnonzero(room >= least)
    return np.arange(len(room))


def tap_maps(evidence: Evidence) -> list[TapMap]:
    """The usual map that fits best, and any better one. On the border they may not hold."""
    return evidence.remember(_tap_maps)


def _tap_maps(evidence: Evidence) -> list[TapMap]:
    inversion = inversion_of(evidence)
    if (
        inversion is None
        or inversion.site.window is None
        or inversion.datapath.weights[0, 0].size > _MOST_TAPS
    ):
        return []
    datapath, window = inversion.datapath, inversion.datapath.window
    height, width = (len(tap_offsets(window, axis, REACH)) for axis in (0, 1))
    taps = np.arange(datapath.weights[0, 0].size)
    options = height * width + len(taps) + SPECIAL
    points = MOST_TERMS // (len(taps) * options * inversion.sample.sums.shape[2])
    places = int(np.clip(points // min(FILTERS, len(inversion.faulty_filters)), 16, PLACES))
    sample = inversion.faulty_sample(min(FILTERS, max(points // places, 1)), places)

    sample = inversion.sample.part(sample.filters, _away_from_the_edges(inversion)[:places])

    def option(rows: Array, columns: Array) -> Array | None:
        rows, columns = rows + REACH[0], columns + REACH[1]
        is_inside = min(rows.min(), columns.min()) >= 0 and rows.max() < height and columns.max() < width
        return rows * width + columns if is_inside else None

    own, wide = option(*_corner_offsets(window)), sample.windows(datapath.x, datapath.zero, REACH)
    assert own is not None
    terms = np.empty((len(taps), height * width, *sample.sums.shape[:1], len(wide)))
    for rows, channels in sample.groups:
        terms[:, :, rows] = np.einsum("fct,pco->tofp", sample.weights[rows], wide[:, channels], optimize=True)
    terms = np.concatenate([terms, terms[:, own].swapaxes(0, 1)], axis=1)
    terms = with_special(terms, own, datapath.zero * sample.weights.sum(axis=1).T)

    def left(choice: Array) -> float:
        return float(sample.left((terms[taps, choice] - terms[taps, own]).sum(axis=0)))

    def tap_map(choice: Array) -> TapMap:
        choice = signed(choice, options, bool(datapath.zero))
        is_pixel, is_weight = (choice >= 0) & (choice < height * width), choice >= height * width
        rows, columns = np.divmod(np.where(is_pixel, choice, own), width)
        weights = np.where(is_weight, choice - height * width, taps)
        return TapMap(window, rows - REACH[0], columns - REACH[1], weights, np.minimum(choice, 0))

    usual = min((one for pixels in _usual_taps(window) if (one := option(*pixels)) is not None), key=left)
    found = [usual]
    if left(usual) > 0:
        found += [
            improved(sample, terms, own, start) for start in ([own, usual] if left(usual) < 1 else [own])
        ]
    distinct = {choice.tobytes(): choice for choice in found}.values()
    return [tap_map(choice) for choice in distinct if left(choice) <= MOST_LEFT]
