"""Inputs that give a convolution's sums chosen values."""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ....golden.formats.steps import Shift, run_steps
from ....golden.integer import IntegerConvolution
from ....golden.network import Array, Tensor
from .events import TIES, possible_events, signature

_GRID = 96
_SCANNED_SUMS = 1 << 21
_TIES_OF_EACH_SIGN = 3
_PAIRED_TAPS = 32
_CORRECTIONS = 3


@dataclass(frozen=True, eq=False)
class Aimer:
    """A frame has room for several windows that do not overlap, and each is aimed at one filter."""

    operation: IntegerConvolution
    tensor: Tensor
    random: np.random.Generator

    @property
    def limits(self) -> tuple[int, int]:
        assert self.tensor.encoding is not None
        return self.tensor.encoding.format.lowest, self.tensor.encoding.format.highest

    @cached_property
    def _shape(self) -> tuple[int, ...]:
        return self.operation.image_shape(self.tensor.shape)

    @cached_property
    def _places(self) -> list[tuple[tuple[int, Array], ...]]:
        """For each window, and each axis, its output's index and its taps' pixels. Outside is -1."""
        window, axes = self.operation.window, []
        for axis, outputs in enumerate(window.output_size(self._shape)):
            offsets = np.arange(window.size[axis]) * window.dilation[axis] - window.pad_before[axis]
            pixels = np.arange(outputs)[:, None] * window.stride[axis] + offsets
            pixels[(pixels < 0) | (pixels >= self._shape[2 + axis])] = -1
            inside = (pixels >= 0).sum(axis=1)
            first = int(inside.argmax())
            apart = -(-(int(np.ptp(offsets)) + 1) // window.stride[axis])
            axes.append(
                [
                    (at, pixels[at])
                    for at in range(first, outputs, apart)
                    if (pixels[at] >= 0).tolist() == (pixels[first] >= 0).tolist()
                ]
            )
        return list(itertools.product(*axes))

    @cached_property
    def _weights(self) -> Array:
        """A row for each filter, with zeros for the taps that lie outside the image."""
        (_, rows), (_, columns) = self._places[0]
        inside = np.outer(rows >= 0, columns >= 0)
        return (self.operation.weights * inside).reshape(self.operation.filters, -1).astype(np.int64)

    @property
    def windows_in_frame(self) -> int:
        return len(self._places)

    def extreme(self, filter: int, sign: int) -> Array:
        low, high = self.limits
        return np.where(self._weights[filter] * sign > 0, high, low)

    def frame(self, windows: Sequence[tuple[int, Array]]) -> Array:
        """The input with each (filter, values) in a window of its own."""
        operation, depth = self.operation, self.operation.weights.shape[1]
        image = np.full(self._shape, np.clip(operation.input_zero_point, *self.limits), np.int64)
        for (filter, values), ((_, rows), (_, columns)) in zip(windows, self._places, strict=False):
            first = filter // (operation.filters // operation.groups) * depth
            patch = values.reshape(operation.weights.shape[1:])[:, rows >= 0][:, :, columns >= 0]
            image[0][np.ix_(np.arange(first, first + depth), rows[rows >= 0], columns[columns >= 0])] = patch
        assert self.tensor.encoding is not None
        return image.reshape(self.tensor.shape).astype(self.tensor.encoding.format.dtype)

    @cached_property
    def _unwrapped(self) -> IntegerConvolution:
        accumulation = self.operation.accumulation
        return (
            self.operation
            if accumulation.order_matters
            else replace(self.operation, accumulation=replace(accumulation, running=()))
        )

    def _sums(self, windows: Sequence[tuple[int, Array]]) -> list[int]:
        sums = self._unwrapped.accumulate(self.frame(windows))
        return [
            int(sums[0, filter, y, x])
            for (filter, _), ((y, _), (x, _)) in zip(windows, self._places, strict=False)
        ]

    @cached_property
    def _scale(self) -> float:
        """How much a sum grows for one unit of a product."""
        places = self.operation.accumulation
        shifts = (
            step.bits for step in (*places.product, *places.window, *places.tile) if isinstance(step, Shift)
        )
        return 2.0 ** -sum(bits for bits in shifts if isinstance(bits, int))

    @cached_property
    def _ranges(self) -> Array:
        """The least and the greatest sum of each filter, as the linear part of the arithmetic gives them."""
        low, high = self.limits
        (y, _), (x, _) = self._places[0]
        blank = self.frame([])
        base = self._unwrapped.accumulate(blank)[0, :, y, x].astype(float)
        ends = self._weights[..., None] * (np.array([low, high], float) - float(blank.flat[0]))
        reach = np.stack([ends.min(axis=2).sum(axis=1), ends.max(axis=2).sum(axis=1)], axis=1)
        return np.clip(base[:, None] + self._scale * reach, -(2.0**61), 2.0**61).astype(np.int64)

    def extremes(self) -> list[tuple[int, Array]]:
        """The windows for each filter's largest and smallest sum, those that need the most bits first."""
        order = np.argsort(-np.abs(self._ranges.astype(float)).ravel(), kind="stable").tolist()
        return [(place // 2, self.extreme(place // 2, 1 if place % 2 else -1)) for place in order]

    def targets(self) -> list[tuple[int, int]]:
        """(filter, sum) for sums on ties, and on both sides of each limit and of a step in the output."""
        operation = self.operation
        steps = (
            *(() if operation.accumulation.order_matters else operation.accumulation.running),
            *operation.steps,
        )
        if any(table.values.ndim > 2 for name, table in operation.tables().items() if name != "weights"):
            return []

        def look(sums: Array) -> tuple[Array, Array, Array]:
            values = sums[None, :, :, None]
            limits, ties = signature(steps, values)
            return run_steps(steps, values)[0, :, :, 0], limits[0, :, :, 0], ties[0, :, :, 0]

        low, high = self._ranges[:, :1], self._ranges[:, 1:]
        near_zero = np.geomspace(1, max(float(np.abs(self._ranges).max()), 2), _GRID)
        spread = low + np.linspace(0, 1, _GRID) * (high - low)
        grid = np.sort(
            np.clip(np.hstack([spread, near_zero + 0 * low, 0 * low - near_zero]), low, high).astype(np.int64)
        )
        edges: list[tuple[Array, ...]] = []
        for which in (1, 0):
            left, right = grid[:, :-1], grid[:, 1:]
            start = look(left)[which]
            differs = start != look(right)[which]
            while (right - left > 1).any():
                middle = (left + right) // 2
                is_same = look(middle)[which] == start
                left, right = np.where(is_same, middle, left), np.where(is_same, right, middle)
            sides = np.stack([left, right], axis=2).reshape(len(grid), -1)
            edges.append((sides, differs.repeat(2, axis=1), look(sides)[2]))
        if any(event in TIES for event in possible_events(steps, (int(low.min()), int(high.max())))):
            # After a multiplier, only a few of the output's steps are ties, so every sum is tried.
            count = min(_SCANNED_SUMS // operation.filters, int((high - low).max()) + 1, 1 << 17)
            sums = np.clip(
                np.clip(0, low + count // 2, high - count // 2) + np.arange(count) - count // 2, low, high
            )
            outputs, _, is_tie = look(sums)
            shows = np.pad(outputs[:, 2:] != outputs[:, :-2], ((0, 0), (1, 1)))[:, :count]
            edges[1] = tuple(map(np.hstack, zip(edges[1], (sums, shows & is_tie, is_tie), strict=True)))
        chosen = [list(self._choose(filter, *edges)) for filter in range(operation.filters)]
        # Each filter takes its turn from another place in its list, so that a few frames hold every kind.
        turned = [
            sums[n % len(sums) :] + sums[: n % len(sums)] if sums and len(chosen) > 8 else sums
            for n, sums in enumerate(chosen)
        ]
        rounds = itertools.zip_longest(*turned)
        return [(filter, total) for sums in rounds for filter, total in enumerate(sums) if total is not None]

    def _choose(self, filter: int, limits: tuple[Array, ...], steps: tuple[Array, ...]) -> Iterator[int]:
        sums, is_edge, is_tie = (part[filter] for part in steps)
        ties = [
            self.random.permutation(np.unique(sums[is_edge & is_tie & side]))[:_TIES_OF_EACH_SIGN].tolist()
            for side in (sums < 0, sums >= 0)
        ]
        at_limits = list(dict.fromkeys(limits[0][filter][limits[1][filter]].tolist()))[:12]
        plain = sums[is_edge].tolist()
        mixed = itertools.chain.from_iterable(itertools.zip_longest(*ties, at_limits[::-1], at_limits))
        yield from dict.fromkeys(total for total in (*mixed, *plain[:2], *plain[-2:]) if total is not None)

    def aimed(self, targets: Sequence[tuple[int, int]]) -> Array:
        """A frame whose windows have these sums, or sums as near as can be found."""
        windows = []
        for filter, total in targets:
            least, most = map(float, self._ranges[filter])
            share = (total - least) / max(most - least, 1)
            values = self.extreme(filter, -1) * (1 - share) + self.extreme(filter, 1) * share
            noise = self.random.uniform(-1, 1, values.shape) * (self.limits[1] - self.limits[0]) / 8
            windows.append((filter, np.clip(np.rint(values + noise), *self.limits).astype(np.int64)))
        for _ in range(1 if self.operation.accumulation.is_plain else _CORRECTIONS):
            for (filter, window), (_, total), found in zip(
                windows, targets, self._sums(windows), strict=True
            ):
                self._move(self._weights[filter], window, math.trunc((total - found) / self._scale))
        return self.frame(windows)

    def _move(self, weights: Array, values: Array, change: int) -> None:
        """Change ``values`` so that their weighted sum changes by ``change``."""
        low, high = self.limits
        taps = [tap for tap in np.argsort(-np.abs(weights)).tolist() if weights[tap]]
        for tap in taps:
            if change == 0:
                return
            weight, old = int(weights[tap]), int(values[tap])
            values[tap] = min(max(old + round(change / weight), low), high)
            change -= weight * (int(values[tap]) - old)
        # What is left is less than any weight, so two taps must move against each other.
        for one, other in itertools.permutations(taps[::-1][:_PAIRED_TAPS], 2) if change else ():
            first, second = int(weights[one]), int(weights[other])
            if change % (common := math.gcd(first, second)):
                continue
            period = abs(second) // common
            step = (change // common * pow(first // common, -1, period) + period // 2) % period - period // 2
            moved = int(values[one]) + step, int(values[other]) + (change - step * first) // second
            if low <= min(moved) and max(moved) <= high:
                values[one], values[other] = moved
                return
