"""Random numbers that depend on the seed and on the place in the run alone, so that none is saved."""

from enum import IntEnum

import numpy as np


class Stream(IntEnum):
    DROPOUT = 0
    ORDER = 1
    AUGMENTATION = 2
    RATE = 3
    WEIGHTS = 4


def random_stream(seed: int, stream: Stream, *place: int) -> np.random.Generator:
    return np.random.default_rng([seed, stream, *place])
