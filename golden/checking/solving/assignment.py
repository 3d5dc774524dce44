"""Choosing one source for each of some slots, such as channels or taps, so that the sums fit the dump.

Every filter shares the answer, so it can be found where there are too few pixels to solve for one filter.
"""

import numpy as np

from ...network import Array
from .sums import SumSample

# What a channel or a tap may read besides another: the zero point, nothing at all, or its own values twice.
ZEROS, NOTHING, TWICE = -1, -2, -3
SPECIAL = 3

FILTERS, PLACES = 12, 96
MOST_TERMS = 2_000_000
_LEAST_GAIN = 0.01
MOST_LEFT = 0.6


def improved(sample: SumSample, terms: Array, own: Array, start: Array) -> Array:
    """``terms`` are (slot, option, filter, pixel). The best single change is made until none helps."""
    slots, choice = np.arange(len(terms)), start.copy()
    change = (terms[slots, choice] - terms[slots, own]).sum(axis=0)
    left = float(sample.left(change))
    # More changes than there are values would fit anything.
    for _ in range(min(3 * len(terms), change.size)):
        if left == 0:
            break
        trials = sample.left(change + terms - terms[slots, choice][:, None])
        # Of equal choices, the right one.
        trials[slots, own] *= 1 - 1e-9
        # Two slots may have to trade their options at once.
        trades = terms[:, choice] - terms[slots, choice][:, None]
        traded = sample.left(change + trades + trades.swapaxes(0, 1))
        if min(trials.min(), traded.min()) > left * (1 - _LEAST_GAIN):
            break
        if traded.min() < trials.min():
            pair = np.array(np.unravel_index(traded.argmin(), traded.shape))
            choice[pair] = choice[pair[::-1]]
        else:
            slot, option = np.unravel_index(trials.argmin(), trials.shape)
            choice[slot] = option
        change = (terms[slots, choice] - terms[slots, own]).sum(axis=0)
        left = float(sample.left(change))
    # Reading a channel that is 0 everywhere is the same as reading nothing, which is simpler.
    for slot in np.flatnonzero(choice != own):
        for option in (own[slot], terms.shape[1] + ZEROS):
            other = change + terms[slot, option] - terms[slot, choice[slot]]
            if sample.left(other) <= left:
                choice[slot], change = option, other
                break
    return choice


def with_special(terms: Array, own: Array, zeros: Array) -> Array:
    """Three more options at the end, so that ``ZEROS``, ``NOTHING`` and ``TWICE`` index them."""
    right = terms[np.arange(len(terms)), own]
    special = np.stack([2 * right, 0 * right, np.broadcast_to(zeros[..., None], right.shape)], axis=1)
    return np.concatenate([terms, special], axis=1)


def signed(choice: Array, options: int, has_zero_point: bool) -> Array:
    choice = np.where(choice >= options - SPECIAL, choice - options, choice)
    return choice if has_zero_point else np.where(choice == NOTHING, ZEROS, choice)


def factors_of(sources: Array) -> Array:
    return np.select([sources == NOTHING, sources == TWICE], [0, 2], 1)
