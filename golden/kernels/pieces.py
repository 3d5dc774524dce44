"""Running plain NumPy on a few rows at a time, so that its temporaries stay in the cache."""

from collections.abc import Callable

import numpy as np

from ..geometry import Array
from .threads import run_together, threads_for

PIECE_VALUES = 96 * 1024
# A few NumPy passes over one value take about as long as this many multiply-accumulates.
MACS_PER_VALUE = 16


def in_pieces(function: Callable[..., Array], *tensors: Array) -> Array:
    """``function(*tensors)``, where each output value depends on its channel and the values at its place.

    The tensors have one shape. Images are cut between rows, and the pieces are shared among threads.
    """
    shape, size = tensors[0].shape, tensors[0].size
    if len(shape) != 4 or size <= 2 * PIECE_VALUES:
        return function(*tensors)
    step = max(1, PIECE_VALUES * shape[2] // size)
    pieces = iter([np.s_[:, :, row : row + step] for row in range(0, shape[2], step)])

    def compute(piece: tuple[slice, ...]) -> Array:
        return function(*(tensor[piece] for tensor in tensors))

    def work() -> None:
        for piece in pieces:
            output[piece] = compute(piece)

    first = compute(next(pieces))
    output = np.empty(shape, first.dtype)
    output[:, :, :step] = first
    run_together(work, threads_for(MACS_PER_VALUE * size))
    # Which of two NaNs NumPy keeps depends on their place in its loop.
    return function(*tensors) if output.dtype.kind == "f" and np.isnan(output.max()) else output
