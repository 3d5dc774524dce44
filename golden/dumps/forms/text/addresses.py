"""Indices and addresses, which place values in any order and from any base."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import accumulate, pairwise, permutations

import numpy as np

from ....errors import Macc9Error, format_count
from ....network import Array
from ...contents import Contents, Grid
from ..form import DumpFile
from .memory import check_filled_size

MAX_RESTARTS = 1000

# Gives the line of each of some indices.
Lines = Callable[[Array], Array]

_KEY_BITS = 62
_FEW_GAPS = 2
_MAX_LOOPS = 4
_SAMPLE = 4096
_BLOCK = 1 << 20


class Addresses:
    """Runs of values whose addresses follow each other.

    An address counts ``unit`` for each value. With ``axes`` above one it is several indices, the slowest
    first. If it ``falls``, the values after an address lie below it. ``advice`` ends each error.
    ``order`` has the letters of the axes, if the file names them.
    """

    def __init__(
        self,
        file: DumpFile,
        *,
        radix: int,
        unit: int = 1,
        axes: int = 1,
        order: str = "",
        falls: bool = False,
        advice: str = "",
    ) -> None:
        self.file, self.radix, self.unit, self.axes, self.advice = file, radix, unit, axes, advice
        self.order, self.may_repeat = order, False
        self._sign = -1 if falls else 1
        self._axis_bits = _KEY_BITS // axes
        self._origin: int | None = None
        self._runs: list[Array] = []

    def add(self, indices: Sequence[Array], offsets: Array, lines: Lines) -> None:
        """``indices`` has an array for each axis, and ``offsets`` counts the file's values before each."""
        if not len(offsets):
            return
        if self._origin is None and offsets[0] > 0:
            self.add([np.zeros(1, np.int64)] * self.axes, np.zeros(1, np.int64), np.ones_like)
        keys = self._keys(indices, lines)
        begins_run = np.flatnonzero(np.append(True, np.diff(keys - offsets) != 0))
        self._runs.append(np.stack([keys[begins_run], offsets[begins_run], lines(begins_run)]))

    def _keys(self, indices: Sequence[Array], lines: Lines) -> Array:
        if self.axes > 1:
            self._origin = 0
            if (large := np.any([index >> self._axis_bits - 1 != 0 for index in indices], axis=0)).any():
                raise self._error(
                    lines(np.flatnonzero(large))[0], f"an index is above {1 << self._axis_bits - 1:,}"
                )
            keys: Array = sum(index << self._axis_bits * n for n, index in enumerate(reversed(indices)))  # type: ignore[assignment]
            return keys
        self._origin = int(indices[0][0]) if self._origin is None else self._origin
        if self.unit == 1:
            return self._sign * (indices[0] - self._origin)
        keys, rest = np.divmod(indices[0] - self._origin, self.unit)
        if rest.any():
            raise self._error(
                lines(np.flatnonzero(rest))[0], f"the address is not at the start of a {self.unit}-byte word"
            )
        return self._sign * keys

    def place(
        self, contents: Contents, *, may_be_cleared: bool = False, may_be_time: bool = False
    ) -> Contents:
        """``contents`` is in the file's order. A value whose address is skipped becomes unknown.

        If it ``may_be_cleared``, the file may fill the memory with zeros first. If the index ``may_be_time``
        and only rises, with many gaps, it places nothing.
        """
        runs = np.hstack(self._runs) if self._runs else np.empty((3, 0), np.int64)
        runs = np.vstack([runs, np.diff(runs[1], append=len(contents))])
        keys, offsets, lines, counts = runs[:, runs[3] > 0]
        if not len(keys):
            return contents
        if may_be_time and self.axes == 1 and _is_time(keys, counts):
            doubt = self._error(lines[1], "the counter has gaps, and the values do not fit the layers")
            notes = (*contents.notes, "Took the counter for a time, since it rises with gaps.")
            return replace(contents, notes=notes, doubt=str(doubt))
        if may_be_cleared and _is_cleared_first(contents, keys, counts):
            self.may_repeat = True
            note = f"The values from line {lines[1]} on replace the zeros or X before them."
            contents = replace(contents, notes=(*contents.notes, note))
        # An index may start again with each layer. Only the network can tell whether that is where it did.
        restarts = [] if self.may_repeat else np.flatnonzero(keys == keys[0])[1:].tolist()
        repeat = self._repeat(keys[0], lines[restarts[0]]) if restarts else None
        if repeat and len(restarts) > MAX_RESTARTS:
            raise repeat
        parts = [slice(*ends) for ends in pairwise([0, *restarts, len(keys)])]
        starts, grids = zip(*(self._starts(keys[p], offsets[p], counts[p]) for p in parts), strict=True)
        spans = [self._span(s, keys[p], counts[p], lines[p]) for s, p in zip(starts, parts, strict=True)]
        *bases, length = accumulate((span for span, _ in spans), initial=0)
        places = np.concatenate([start + base for start, base in zip(starts, bases, strict=True)])
        if (places != offsets).any():
            check_filled_size(self.file, int(lines[places.argmax()]), length, 8 * contents.data[:1].nbytes)
            contents = _moved(contents, places - offsets, offsets, length)
        gap = next(filter(None, (gap for _, gap in spans)), None)
        is_simple = not restarts and self.axes == self._sign == 1
        is_shaped = not restarts and self.axes > 2 and np.prod(grids[0].shape) == length
        return replace(
            contents.rearranged(np.flipud) if self._sign < 0 else contents,
            shape=grids[0].shape if is_shaped else None,
            grids=grids if self.axes > 1 else (),
            notes=(*contents.notes, *self._notes(keys, gap)),
            first_address=self._address(keys.min()) // self.unit if is_simple else 0,
            restarts=tuple(bases[1:]),
            doubt=str(repeat) if repeat else gap or contents.doubt,
        )

    def _starts(self, keys: Array, offsets: Array, counts: Array) -> tuple[Array, Grid]:
        """The place of each run's first value, and what several indices span."""
        if self.axes == 1:
            return keys - keys.min(), Grid(())
        shifts = self._axis_bits * np.arange(self.axes)[::-1, None]
        indices = keys >> shifts & (1 << self._axis_bits) - 1
        indices -= indices.min(axis=1, keepdims=True)
        shape = (*(indices[:-1].max(axis=1) + 1).tolist(), int((indices[-1] + counts).max()))
        grid = Grid(shape, _loops(indices, shape, offsets - offsets[0]), self.order)
        return np.ravel_multi_index(tuple(indices), shape), grid

    def _span(self, starts: Array, keys: Array, counts: Array, lines: Array) -> tuple[int, str | None]:
        """The length of the memory, and a sentence about its first gap."""
        order = np.argsort(starts, kind="stable")
        ends = np.maximum.accumulate((starts + counts)[order])
        skips, later = starts[order][1:] - ends[:-1], order[1:]
        if not self.may_repeat and (skips < 0).any():
            run = later[skips < 0].min()
            raise self._repeat(keys[run], lines[run])
        gaps, length = np.flatnonzero(skips > 0), int(ends[-1])
        if not len(gaps):
            return length, None
        is_far = length > self.file.address_limit or starts.min() < 0
        first = skips.argmax() if is_far else gaps[0]
        run, holes = later[first], int(skips[gaps].sum())
        problem = f"there is a gap of {skips[first]:,} before {self._name(keys[run])}"
        problem += f", and {format_count(len(gaps) - 1, 'more gap')}" * (len(gaps) > 1)
        is_sparse = len(gaps) > _FEW_GAPS and 5 * holes > length and self.file.options.layout is None
        if is_far or is_sparse:
            raise self._error(lines[run], problem)
        return length, str(self._error(lines[run], problem))

    def _notes(self, keys: Array, gap: str | None) -> list[str]:
        notes = [f"Took the addresses as byte addresses, {self.unit} for each word."] * (self.unit > 1)
        lowest = keys.min() if self._sign > 0 else None
        if lowest is not None and self.axes == 1 and self._address(lowest):
            notes.append(f"The values start at {self._name(lowest)}.")
        return notes + ([f"Took skipped addresses as unwritten: {gap}."] if gap else [])

    def _address(self, key: int) -> int:
        return (int(key) * self._sign * self.unit + (self._origin or 0)) % (1 << 64)

    def _name(self, key: int) -> str:
        if self.axes > 1:
            shifts = reversed(range(0, self.axes * self._axis_bits, self._axis_bits))
            return "index " + "".join(f"[{key >> shift & (1 << self._axis_bits) - 1}]" for shift in shifts)
        return f"address {self._address(key):#x}" if self.radix == 16 else f"index {self._address(key)}"

    def _repeat(self, key: int, line: int) -> Macc9Error:
        return self._error(
            line, f"{self._name(key)} has more than one value, so it wraps, repeats or is stuck"
        )

    def _error(self, line: int, problem: str) -> Macc9Error:
        return Macc9Error(
            f"{self.file.path}, line {line}: {problem}" + f". {self.advice}" * bool(self.advice)
        )


def _is_time(keys: Array, counts: Array) -> bool:
    skips = np.diff(keys) - counts[:-1]
    return bool(len(skips) > _FEW_GAPS and (skips > 0).all() and 4 * skips.sum() > counts.sum())


def _is_cleared_first(contents: Contents, keys: Array, counts: Array) -> bool:
    """Whether the first run has only zeros and X, and the others lie within it and apart from each other."""
    order = 1 + np.argsort(keys[1:])
    starts, ends = keys[order], (keys + counts)[order]
    is_within = (np.append(starts, keys[0] + counts[0]) >= np.append(keys[0], ends)).all()
    return bool(is_within and not contents.data[: counts[0]].any() and contents.data.any())


def _loops(indices: Array, shape: tuple[int, ...], offsets: Array) -> tuple[int, ...]:
    """The nested loops that reach each of ``indices`` after ``offsets`` values. Empty if none do."""
    some = slice(None, None, len(offsets) // _SAMPLE | 1)
    for loops in permutations(range(len(shape))) if len(shape) <= _MAX_LOOPS else ():
        reached = np.ravel_multi_index([indices[n, some] for n in loops], [shape[n] for n in loops])
        if np.array_equal(reached, offsets[some]):
            return loops
    return ()


def _moved(contents: Contents, distances: Array, offsets: Array, length: int) -> Contents:
    """The run that starts at each of ``offsets``, moved by its distance."""

    def move(rows: Array, fill: int = 0) -> Array:
        moved = np.full((length, *rows.shape[1:]), fill, rows.dtype)
        for start in range(0, len(rows), _BLOCK):
            sources = np.arange(start, min(start + _BLOCK, len(rows)))
            moved[sources + distances[np.searchsorted(offsets, sources, "right") - 1]] = rows[
                start : start + _BLOCK
            ]
        return moved

    unknown = move(contents.unknown_bits(), 255)
    return replace(
        replace(contents, unknown=None).rearranged(move), unknown=unknown if unknown.any() else None
    )
