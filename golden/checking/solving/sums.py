"""From the dump back to a convolution's sums, which are linear in its weights and in its input.

The steps after the sum are run, by bisection, to find the range of sums that each dumped value allows.
That also works through an undumped activation and max pool: the range is then that of the largest sum.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ...formats.steps import Clamp
from ...layers import Window
from ...network import Action, Array
from ..diagnosis.evidence import Evidence
from ..replay.datapath import Datapath, FloatDatapath, IntegerDatapath
from ..replay.editing import without_wrapping
from ..replay.segment import IMPOSSIBLE
from ..replay.site import Site
from ..replay.windows import tap_places

_POINTWISE = (Action.ACTIVATE, Action.COPY, Action.CAST)
_MOST_POINTS = 150_000
_MOST_TAPS = 4_000_000
_FEWEST_PIXELS, _MOST_PIXELS = 384, 2048
_LARGEST_POOL = 9
# How far beyond the right sums those of a faulty design are looked for.
_REACH = 64
_FLOAT_HALVINGS = 40
_FLOAT_NOISE = 2e-7
_NOISE_MARGIN = 4


@dataclass(frozen=True, eq=False)
class SumSample:
    """What the dump says of the sums of some ``filters`` at some pixels, in units of one product.

    Each of the dump's ``places`` is the largest of a few ``pixels``, which are (image, row, column) arrays
    of (place, member). ``sums`` are the right ones, as (filter, place, member). The dump allows ``low`` to
    ``high`` for each (filter, place), and the accumulator's own rounding adds ``noise``.
    """

    datapath: Datapath
    filters: Array
    places: Array
    pixels: tuple[Array, ...]
    sums: Array
    low: Array
    high: Array
    noise: Array

    def part(self, rows: Array | slice, count: int | Array) -> "SumSample":
        """Those ``rows`` of the filters, at the first ``count`` places, or at the places so numbered."""
        chosen = count if isinstance(count, np.ndarray) else slice(count)
        sums, low, high = (one[rows][:, chosen] for one in (self.sums, self.low, self.high))
        pixels = tuple(one[chosen] for one in self.pixels)
        return SumSample(
            self.datapath, self.filters[rows], self.places[chosen], pixels, sums, low, high, self.noise[rows]
        )

    def windows(self, x: Array, fill: float, reach: tuple[int, int] = (0, 0)) -> Array:
        """The taps of ``x`` at each pixel, as (pixel, channel, tap)."""
        taps = self.datapath.windows_at(tuple(one.ravel() for one in self.pixels), x, fill, reach)
        return np.ascontiguousarray(taps).reshape(*taps.shape[:2], -1)

    @cached_property
    def patches(self) -> Array:
        return self.windows(self.datapath.x, self.datapath.zero)

    @cached_property
    def weights(self) -> Array:
        """The right ones, as (filter, channel, tap)."""
        weights = self.datapath.weights[self.filters].astype(np.float64)
        return weights.reshape(*weights.shape[:2], -1)

    @cached_property
    def groups(self) -> list[tuple[Array, slice]]:
        """The rows of the filters that read the same channels, and those channels."""
        group, depth = self.datapath.group_of_filters[self.filters], self.datapath.weights.shape[1]
        return [
            (np.flatnonzero(group == one), slice(one * depth, (one + 1) * depth)) for one in np.unique(group)
        ]

    def products(self, weights: Array, patches: Array | None = None) -> Array:
        """The sums of ``weights`` (..., filter, channel, tap) on ``patches``, as (..., filter, pixel)."""
        patches = self.patches if patches is None else patches
        weights = weights.reshape(*weights.shape[:-2], -1)
        result = np.empty((*weights.shape[:-1], len(patches)))
        for rows, channels in self.groups:
            result[..., rows, :] = weights[..., rows, :] @ patches[:, channels].reshape(len(patches), -1).T
        return result

    def products_by_lane(self, patches: Array, lane: Array) -> Array:
        """The sums on ``patches``, apart for each ``lane`` (channel, tap), as (lane, filter, pixel)."""
        result = np.empty((lane.max() + 1, len(self.filters), len(patches)))
        for rows, channels in self.groups:
            is_in_lane = lane[channels] == np.arange(len(result))[:, None, None]
            weights = (self.weights[rows] * is_in_lane[:, None]).reshape(len(result), len(rows), -1)
            result[:, rows] = weights @ patches[:, channels].reshape(len(patches), -1).T
        return result

    @cached_property
    def scale(self) -> Array:
        return np.maximum(np.sqrt(np.square(self.sums).mean(axis=(1, 2))), 1e-30)[:, None]

    def misses(self, change: Array | float = 0.0) -> Array:
        """How far the sums, with a ``change`` for each (..., filter, pixel), lie outside what is allowed."""
        if isinstance(change, np.ndarray):
            change = change.reshape(*change.shape[:-1], *self.sums.shape[1:])
        sums = self.sums + change
        sums = sums[..., 0] if sums.shape[-1] == 1 else sums.max(axis=-1)
        outside = np.maximum(self.low - sums, sums - self.high) - _NOISE_MARGIN * self.noise[:, None]
        return np.where(outside <= 0, 0, np.fmin(outside / self.scale, _REACH))

    @cached_property
    def _error(self) -> float:
        return float(self.misses().sum())

    def left(self, change: Array) -> Array:
        """The share of the error that each ``change`` leaves."""
        return (
            self.misses(change).sum(axis=(-2, -1)) / self._error
            if self._error
            else np.ones(change.shape[:-2])
        )

    def equations(self, change: Array | None = None) -> tuple[Array, Array, Array]:
        """At each (filter, place): the pixel that counts, the change of its sum, and a weight.

        The weight is one over that change's uncertainty, and 0 where the output has saturated.
        """
        sums = self.sums if change is None else self.sums + change.reshape(self.sums.shape)
        member = sums.argmax(axis=2)
        is_usable = np.isfinite(self.low) & np.isfinite(self.high)
        low, high = np.where(is_usable, self.low, 0), np.where(is_usable, self.high, 0)
        target = (low + high) / 2 - np.take_along_axis(self.sums, member[..., None], 2)[..., 0]
        variance = np.square(high - low) / 12 + np.square(self.noise[:, None]) + np.square(1e-9 * self.scale)
        return (
            member + np.arange(sums.shape[1]) * sums.shape[2],
            target * is_usable,
            is_usable / np.sqrt(variance),
        )

    def regression(self, terms: Array) -> Array:
        """The factors by which ``terms`` (term, filter, pixel) best add up to the change of the sums."""
        pixel, target, weight = self.equations()
        rows = (np.take_along_axis(terms, pixel[None], 2) * weight).reshape(len(terms), -1)
        gram = rows @ rows.T
        if not np.isfinite(gram).all():
            return np.zeros(len(terms))
        return np.linalg.solve(
            gram + np.eye(len(gram)) * (1e-9 * gram.diagonal() + 1e-30), rows @ (target * weight).ravel()
        )


@dataclass(frozen=True, eq=False)
class Inversion:
    """The convolution at ``site``, whose output reaches the dump through ``followers``."""

    evidence: Evidence
    site: Site
    datapath: Datapath
    followers: tuple[Site, ...]

    def as_image(self, values: Array) -> Array:
        is_flat = self.datapath.layer.flatten_axis is not None
        return values.reshape(-1, len(self.datapath.filters), 1, 1) if is_flat else values

    @cached_property
    def faulty(self) -> Array:
        return self.as_image(self.evidence.faulty)

    @cached_property
    def faulty_pixels(self) -> Array:
        """By (image, row, column)."""
        return np.asarray(self.faulty.any(axis=1))

    @cached_property
    def faulty_filters(self) -> Array:
        return np.flatnonzero(self.faulty.any(axis=(0, 2, 3)))

    @cached_property
    def stored_weights(self) -> list[tuple[Array, Array | None]]:
        """As a memory may hold them: fused, or with batch norm apart as a gain for each filter."""
        datapath = self.datapath
        if not isinstance(datapath, FloatDatapath) or datapath.layer.norm is None:
            return [(datapath.weights, None)]
        ones = np.ones((len(datapath.filters), 1, 1, 1), np.float32)
        gains = datapath.layer.norm.fuse(ones, datapath.layer.bias)[0].ravel().astype(np.float64)
        return [(datapath.weights, None), (datapath.layer.weights, gains)]

    @property
    def pool(self) -> Window | None:
        return next((site.window for site in self.followers if site.action is Action.MAX_POOL), None)

    @cached_property
    def sample(self) -> SumSample:
        """All filters. Every other place is a faulty one, as long as there are any."""
        is_faulty, random = self.faulty.any(axis=1).ravel(), np.random.default_rng(0)
        count = int(np.clip(4 * self.datapath.weights[0].size, _FEWEST_PIXELS, self.most_places))
        faulty = random.permutation(np.flatnonzero(is_faulty))[:count]
        places = np.stack(
            [np.resize(faulty, count), np.resize(random.permutation(is_faulty.size), count)], 1
        ).ravel()
        return self.sample_at(places[np.sort(np.unique(places, return_index=True)[1])][:count])

    @property
    def most_places(self) -> int:
        members, taps = (
            np.prod(window.size) if window else 1 for window in (self.pool, self.datapath.window)
        )
        by_taps = _MOST_TAPS // int(members * taps * self.datapath.x.shape[1])
        return max(min(_MOST_PIXELS, _MOST_POINTS // len(self.datapath.filters), by_taps), 16)

    def places_left_by(self, output: Array) -> Array:
        """The dump's pixels that are still wrong if the convolution gives this ``output``."""
        evidence, site = self.evidence, self.site
        left = evidence.left_by(evidence.segment.run_with({site.name: output.reshape(site.output.shape)}))
        return np.flatnonzero(self.as_image(left).any(axis=1))

    def faulty_sample(self, filters: int, places: int) -> SumSample:
        """At most so many faulty ``filters``, the first and the last among them. Few places allow more."""
        sample, faulty = self.sample, self.faulty_filters
        count = min(max(filters, min(filters * places // len(sample.places), 8 * filters)), len(faulty))
        return sample.part(faulty[np.linspace(0, len(faulty) - 1, count).round().astype(int)], places)

    def sample_at(self, places: Array) -> SumSample:
        """``places`` number the dump's pixels."""
        datapath, found = self.datapath, self.as_image(self.evidence.actual)
        image, row, column = np.unravel_index(places, (len(found), *found.shape[2:]))
        low, high = self._allowed_sums(found[image, :, row, column].T)
        rows, columns = (
            np.clip(tap_places(self.pool or Window(), axis, at), 0, datapath.sums.shape[2 + axis] - 1)
            for axis, at in enumerate((row, column))
        )
        pixels = tuple(
            one.reshape(len(places), -1)
            for one in np.broadcast_arrays(image[:, None, None], rows[:, :, None], columns[:, None])
        )
        gain = datapath.product_gain[:, None]
        sums = (
            np.moveaxis(datapath.sums[pixels[0], :, pixels[1], pixels[2]].astype(np.float64), 2, 0)
            / gain[..., None]
        )
        sample = SumSample(
            datapath, datapath.filters, places, pixels, sums, low / gain, high / gain, gain[:, 0] * 0
        )
        return replace(sample, noise=self._noise(sample.part(slice(None), 64)))

    def _noise(self, sample: SumSample) -> Array:
        """Measured on the right sums: both they and the design's are so far from exact."""
        rest = sample.sums.reshape(len(sample.filters), -1) - sample.products(sample.weights)
        noise = 2 * np.median(np.abs(rest - np.median(rest, axis=1, keepdims=True)), axis=1)
        if isinstance(self.datapath, IntegerDatapath):
            is_rounded = (self.datapath.product_gain < 1).any() and len(sample.places) < 8
            return (
                noise + is_rounded * np.sqrt(self.datapath.weights[0].size / 6) / self.datapath.product_gain
            )
        terms = sample.products(np.abs(sample.weights), np.abs(sample.patches)).mean(axis=1)
        return noise + _FLOAT_NOISE * (terms + sample.scale[:, 0])

    @cached_property
    def _finish(self) -> Callable[[Array], Array]:
        """From sums as (filter, place) to the dump's values, with saturation for any wrapping."""
        datapath, followers = self.datapath, self.followers
        after = [
            site.with_setting("window", Window()) if site.action is Action.MAX_POOL else site
            for site in followers
            if not site.operation.moves_values
        ]

        def finish(sums: Array) -> Array:
            image = sums[None, :, :, None]
            if isinstance(datapath, IntegerDatapath):
                own = datapath.sum_steps
                values = own.run(
                    (*without_wrapping(own.steps), Clamp(*own.format.limits)), image.astype(np.int64)
                )
            else:
                values = datapath.finish(image.astype(np.float32))
            for site in after:
                values = site.operation.reference(values)
            return values.reshape(sums.shape).astype(np.float64)

        return finish

    def _allowed_sums(self, found: Array) -> tuple[Array, Array]:
        sums, is_integer = self.datapath.sums, isinstance(self.datapath, IntegerDatapath)
        reach = (
            _REACH * (float(np.abs(sums[np.isfinite(sums.astype(np.float64))]).max(initial=0)) + is_integer)
            or 1.0
        )
        reach = min(2.0 ** np.ceil(np.log2(reach)), 2.0**52)
        ends = self._finish(np.tile([-reach, reach], (len(found), 1)))
        sign = np.where(ends[:, 1:] < ends[:, :1], -1, 1)
        slack = self.evidence.printing + 0.5 * self.evidence.reading.is_between_codes
        # The first sum whose output is at least the dump's, and the first whose output is more.
        targets = np.concatenate([found * sign - slack, np.nextafter(found * sign + slack, np.inf)], axis=1)
        below, step = np.full(targets.shape, -reach), reach
        for _ in range(int(np.log2(reach)) + 1 if is_integer else _FLOAT_HALVINGS):
            below += step * (self._finish(below + step) * sign < targets)
            step /= 2
        low, high = np.split(below, 2, axis=1)
        is_known = np.isfinite(found) & (high > -reach) & (low < reach - 2 * step)
        low = np.where(is_known & (low > -reach), np.minimum(low + 2 * step, high), -np.inf)
        return low - 0.5 * is_integer, np.where(
            is_known & (high < reach - 2 * step), high, np.inf
        ) + 0.5 * is_integer


def inversion_of(evidence: Evidence) -> Inversion | None:
    """``None`` unless the dump shows a convolution, and its errors are more than float rounding."""
    return evidence.remember(_inversion)


def _inversion(evidence: Evidence) -> Inversion | None:
    site: Site | None = evidence.site
    followers: list[Site] = []
    while site and site.datapath is None:
        is_pool = site.action is Action.MAX_POOL and not any(one.window for one in followers)
        is_pointwise = site.action in _POINTWISE and site.output.shape == site.inputs[0].shape
        if not (is_pointwise or (is_pool and site.window and np.prod(site.window.size) <= _LARGEST_POOL)):
            return None
        followers.insert(0, site)
        site = evidence.segment.producer_of(site)
    if site is None or site.datapath is None or not evidence.is_thorough or not evidence.errors.any():
        return None
    if not (site.datapath.product_gain > 0).all() or not np.isfinite(site.datapath.x).all():
        return None
    inversion = Inversion(evidence, site, site.datapath, tuple(followers))
    try:
        return inversion if inversion.sample.misses().any() else None
    except IMPOSSIBLE:
        return None
