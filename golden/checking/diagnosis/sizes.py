"""How many bits it takes to state something. An explanation counts only if it is smaller than the errors."""

import math

import numpy as np

from ...network import Array


def number_size(value: int) -> float:
    """For a whole number with no known limit."""
    return 2 * math.log2(abs(value) + 1) + 1


def choice_size(count: int, total: int) -> float:
    """For any ``count`` things out of ``total``."""
    ways = math.lgamma(total + 1) - math.lgamma(count + 1) - math.lgamma(total - count + 1)
    return max(ways / math.log(2), 0)


def subset_size(is_chosen: Array) -> float:
    """Less for a run, or for every Nth one, than for any choice."""
    chosen, total = np.flatnonzero(is_chosen), len(is_chosen)
    if len(chosen) == total:
        return 0
    any_choice = choice_size(len(chosen), total) + math.log2(total)
    return min(any_choice, 2 * math.log2(total)) if len(set(np.diff(chosen))) <= 1 else any_choice
