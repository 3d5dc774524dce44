"""Maps that say which channel or filter each one takes its values from, in words."""

import math
from collections.abc import Iterator

import numpy as np

from ...network import Array
from ..diagnosis.sizes import subset_size
from ..wording import format_list, format_numbered

_MOST_PAIRS = 4


def usual_maps(count: int) -> Iterator[tuple[Array, str]]:
    """What a counter or an address does when it goes wrong, with the rule in words."""
    own, powers = np.arange(count), [1 << bit for bit in range(max(count - 1, 1).bit_length())]
    yield own * 0, "the index does not advance"
    yield own * 0 + count - 1, "the index stays at its last value"
    yield own[::-1], "they are in reverse order"
    for size in sorted({*powers[1:], count // 2, count - 1, 3} - {0, 1}):
        yield own % size, f"the index wraps at {size:,}"
    for size in powers[1:]:
        yield np.minimum(own ^ (size - 1), count - 1), f"each group of {size} is in reverse order"
        yield own // size, f"the index advances only once in {size}"
        yield own // size * size, f"each group of {size} takes its first"
    for step in sorted({*powers, 3, count // 2} - {0}):
        for sign, way in ((1, "high"), (-1, "low")):
            yield (own + sign * step) % count, f"the index is {step:,} too {way}"
            yield np.clip(own + sign * step, 0, count - 1), f"the index is {step:,} too {way}"
    for bit, power in enumerate(powers):
        for other, words in (
            (own & ~power, "stuck at 0"),
            (own | power, "stuck at 1"),
            (own ^ power, "inverted"),
        ):
            yield np.where(other < count, other, own), f"bit {bit} of the index is {words}"
    for size in range(2, min(count // 2, 64) + 1):
        if count % size == 0:
            yield own.reshape(size, -1).T.ravel(), f"they are interleaved from {size} groups"


def rule_of(sources: Array) -> str:
    """Nothing if the map follows no usual rule, or moves so little that any rule might be chance."""
    own = np.arange(len(sources))
    moved = np.flatnonzero(sources != own)
    if is_one_swap(sources) or len(moved) < 2:
        return ""
    if rule := next(
        (words for other, words in usual_maps(len(sources)) if np.array_equal(other, sources)), ""
    ):
        return rule
    return f"the index wraps at {moved[0]:,}" if moved[0] and np.array_equal(sources, own % moved[0]) else ""


def is_one_swap(sources: Array) -> bool:
    moved = np.flatnonzero(sources != np.arange(len(sources)))
    return len(moved) == 2 and np.array_equal(sources[moved], moved[::-1])


def is_permutation(sources: Array) -> bool:
    return np.array_equal(np.sort(sources), np.arange(len(sources)))


def map_size(sources: Array) -> float:
    is_moved = sources != np.arange(len(sources))
    if rule_of(sources):
        return 6
    if is_one_swap(sources):
        return 2 * math.log2(len(sources))
    is_one_step = len(set((sources - np.arange(len(sources)))[is_moved])) == 1
    return subset_size(is_moved) + math.log2(len(sources)) * (1 if is_one_step else is_moved.sum())


def format_map(sources: Array, noun: str, verb: str, owner: str = "") -> str:
    """Such as "filters 8 and 9 use the kernels of filters 0 and 1". ``verb`` has ``{s}`` for the singular.

    ``owner`` is that of the sources, if they are another layer's.
    """
    moved = np.flatnonzero(sources != np.arange(len(sources)))
    taken = sources[moved]
    if np.all(np.diff(taken) == 0) or np.all(np.diff(taken) > 0):
        others = format_numbered(noun, np.unique(taken))
    else:
        shown = [f"{source:,}" for source in taken[: 2 * _MOST_PAIRS]]
        others = (
            f"{noun}s {format_list(shown)}"
            if len(taken) == len(shown)
            else f"{noun}s {', '.join(shown)} and so on"
        )
    return f"{format_numbered(noun, moved)} {verb.format(s='s' * (len(moved) == 1))} {others}{owner}"


def sentence(words: str, rule: str = "") -> str:
    return f"{words[0].upper()}{words[1:]}{': ' * bool(rule)}{rule}."
