"""``kernel-order``: the right weights, at the wrong taps."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from ...layers import Convolution
from ...network import Array
from ..diagnosis.cause import Cause
from ..diagnosis.evidence import Evidence
from ..replay.datapath import Datapath
from ..replay.fault import Fault
from ..solving.sums import inversion_of
from ..solving.taps import tap_maps

cause = Cause("kernel-order")

_TURNS: dict[str, Callable[[Array], Array]] = {
    "flipped in both directions, as in a true convolution": lambda w: w[:, :, ::-1, ::-1],
    "transposed": lambda w: w.swapaxes(2, 3),
    "flipped left to right": lambda w: w[:, :, :, ::-1],
    "flipped top to bottom": lambda w: w[:, :, ::-1],
    "flipped and transposed": lambda w: w[:, :, ::-1, ::-1].swapaxes(2, 3),
}
_ORDERS = {
    (1, 0, 2, 3): "[channel][filter][ky][kx]",
    (0, 2, 3, 1): "[filter][ky][kx][channel]",
    (2, 3, 1, 0): "[ky][kx][channel][filter]",
    (2, 3, 0, 1): "[ky][kx][filter][channel]",
    (1, 2, 3, 0): "[channel][ky][kx][filter]",
}
_OURS = "[filter][channel][ky][kx]"


@cause.in_convolution("The kernel is {turn}.", turn=list(_TURNS))
def turned(datapath: Datapath, turn: str) -> Array | None:
    weights = _TURNS[turn](datapath.weights)
    if weights.shape != datapath.weights.shape or weights.shape[2:] == (1, 1):
        return None
    return datapath.run(weights=np.ascontiguousarray(weights))


def _reordered(weights: Array, filters: Array, order: tuple[int, ...], is_stored_so: bool) -> Array:
    if not is_stored_so:
        return weights.reshape([weights.shape[axis] for axis in order]).transpose(np.argsort(order))[filters]
    size = weights[0].size
    return (
        weights.transpose(order)
        .flat[filters[:, None] * size + np.arange(size)]
        .reshape(-1, *weights.shape[1:])
    )


_DIRECTIONS = {False: ("read", "stored"), True: ("stored", "read")}


@cause.in_convolution(
    "The weights are {is_stored_so[0]} as {order}, but {is_stored_so[1]} as " + _OURS + ".",
    order=_ORDERS,
    is_stored_so=_DIRECTIONS,
)
def other_axes(datapath: Datapath, order: tuple[int, ...], is_stored_so: bool) -> Array:
    return datapath.run(weights=_reordered(datapath.whole.weights, datapath.filters, order, is_stored_so))


@cause.in_model(
    "The weights file is {is_stored_so[0]} with its filter and channel axes swapped.",
    is_stored_so=_DIRECTIONS,
)
def swapped_before_fusing(layer: Convolution, is_stored_so: bool) -> Convolution:
    weights = layer.weights
    if is_stored_so:
        return replace(layer, weights=weights.swapaxes(0, 1).reshape(weights.shape))
    return replace(layer, weights=weights.reshape(weights.swapaxes(0, 1).shape).swapaxes(0, 1))


@cause.slow_solver
def any_order_of_taps(evidence: Evidence) -> Iterator[Fault]:
    for taps in tap_maps(evidence):
        order, inversion = taps.order, inversion_of(evidence)
        if (
            order is None
            or inversion is None
            or not (moved := np.flatnonzero(order != np.arange(len(order)))).size
        ):
            continue
        if len(moved) == 2:
            text = f"The weights of {taps.names(moved)} are swapped."
        else:
            text = f"In row order, the window's pixels meet the weights of taps {', '.join(map(str, order))}."
        figure = taps.figure(inversion.datapath, inversion.faulty_filters)
        yield cause.solved(text, inversion.site, taps.output, 2 * len(moved), figure=figure)
