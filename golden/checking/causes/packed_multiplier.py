"""``packed-multiplier``: two products share one DSP, and the borrow between them is not corrected.

A negative low product takes 1 from the high one.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from ...formats.accumulation import Accumulation
from ...formats.steps import Clamp
from ...network import Array
from ..diagnosis.cause import Cause
from ..diagnosis.evidence import Evidence
from ..diagnosis.shape import shape_of
from ..replay.datapath import IntegerDatapath
from ..replay.fault import Fault
from ..result import Finding

cause = Cause("packed-multiplier")

_BORROW = (Clamp(-1, 0),)
_ONE_SIGN = 0.8
_LEAST_ERRORS = 12
_SMALL = 0.1
_ADVICE = "Two products share one multiplier, and the borrow is not corrected"


def _sign_of_errors(evidence: Evidence) -> int:
    return evidence.sign_of_errors(_ONE_SIGN, least=3) if evidence.in_codes else 0


def _unpackings(depth: int, taps: int) -> Iterator[tuple[str, Accumulation]]:
    """Where the two halves are taken apart, as steps that count the negative low halves."""
    yield "each negative product", Accumulation(product=_BORROW)
    if taps > 1 and depth > 1:
        yield "each negative window sum", Accumulation(window=_BORROW)
    for channels in (size for size in (2, 4, 7, 8, 16, 32) if size < depth):
        yield (
            f"each negative sum over {channels} channels",
            Accumulation(tile=_BORROW, tile_channels=channels),
        )
    yield "a negative sum", Accumulation(tile=_BORROW, tile_channels=depth)


def _with_borrows(
    datapath: IntegerDatapath, count: Accumulation, low: Array | None, centred: bool, sign: int
) -> Array:
    """``low`` is the filter in the low half beside each, or -1. With none, the pixel to the left is."""
    x, whole = datapath.padded().astype(np.int64) - datapath.zero * centred, datapath.whole
    weights = datapath.weights if low is None else whole.weights[low[datapath.filters]]
    counter = datapath.computing(replace(datapath.layer, input_zero_point=0))
    borrows = counter.accumulate(x, weights=weights, window=datapath.bare_window, accumulation=count)
    if low is None:
        borrows = np.roll(borrows, 1, axis=3) * (np.arange(borrows.shape[3]) % 2)
    else:
        borrows *= (low[datapath.filters] >= 0)[:, None, None]
    extra = np.rint(-sign * borrows * datapath.product_gain[:, None, None]).astype(np.int64)
    return datapath.finish(datapath.add(datapath.sums, extra))


def _pairings(evidence: Evidence, count: int) -> Iterator[tuple[str, Array | None]]:
    own, half = np.arange(count), count // 2
    pairings = {
        "each odd filter {} of the filter before it": np.where(own % 2, own - 1, -1),
        "each even filter {} of the filter after it": np.where(
            (own % 2 == 0) & (own + 1 < count), own + 1, -1
        ),
        f"each filter from {half} on {{}} of the filter {half} before it": np.where(
            own >= half, own - half, -1
        ),
        f"each filter below {half} {{}} of the filter {half} after it": np.where(own < half, own + half, -1),
    }
    is_faulty = evidence.faulty_channels
    yield from (
        (words, low)
        for words, low in pairings.items()
        if len(is_faulty) != count or (low[is_faulty] >= 0).all()
    )
    if evidence.faulty.ndim == 4 and not evidence.faulty[..., ::2].any():
        yield "each odd column {} of the column before it", None


@cause.slow_solver
def uncorrected_borrow(evidence: Evidence) -> Iterator[Fault]:
    site = next((site for site in reversed(evidence.layers) if site.datapath), None)
    if (
        site is None
        or not isinstance(site.datapath, IntegerDatapath)
        or not (sign := _sign_of_errors(evidence))
    ):
        return
    weights = site.datapath.weights
    for words, low in _pairings(evidence, len(weights)):
        for what, count in _unpackings(weights.shape[1], weights[0, 0].size):
            text = f"{_ADVICE}: {words.format(('loses' if sign < 0 else 'gains') + f' 1 for {what}')}."
            for centred in {False, bool(site.datapath.zero)}:
                yield cause.solved(
                    text, site, partial(_with_borrows, count=count, low=low, centred=centred, sign=sign)
                )


@cause.mark
def one_sign_in_every_second_lane(evidence: Evidence) -> Finding | None:
    faulty, sign = evidence.faulty, _sign_of_errors(evidence)
    if (
        not sign
        or np.count_nonzero(faulty) < _LEAST_ERRORS
        or evidence.error_rms > _SMALL * evidence.signal_rms
    ):
        return None
    filters = np.flatnonzero(evidence.faulty_channels)
    if (
        len(filters) < 2
        or np.ptp(filters % 2)
        or 4 * len(filters) < faulty.shape[1]
        or not shape_of(evidence, "channels")
    ):
        return None
    return cause.finding(
        f"The errors are small, {'negative' if sign < 0 else 'positive'}, and only in every second filter. "
        "That is typical of two products in one DSP, with no correction of the borrow."
    )
