"""``shifted``: the right map, moved by some pixels or some beats."""

import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np

from ...network import Array
from ..diagnosis.cause import Cause
from ..diagnosis.evidence import Evidence
from ..diagnosis.symptom import stream_orders
from ..replay.datapath import Datapath
from ..replay.site import Site
from ..result import Finding
from ..wording import format_count

cause = Cause("shifted")

_STEPS = [step for step in itertools.product((0, 1, -1), repeat=2) if any(step)]
_LEAST_MOVED = 12
_ANCHORS = 24
_MOST_LAGS = 16


def _words(rows: int, columns: int) -> str:
    parts = ((rows, "row", "down", "up"), (columns, "column", "right", "left"))
    return " and ".join(
        f"{format_count(abs(count), noun)} {ahead if count > 0 else back}"
        for count, noun, ahead, back in parts
        if count
    )


def _moved(values: Array, steps: tuple[int, ...]) -> np.ma.MaskedArray[Any, Any]:
    """``values`` moved along their last axes, and masked where nothing moved in."""
    moved = np.ma.masked_array(np.zeros_like(values), True)
    target = (..., *(slice(step, None) if step >= 0 else slice(step) for step in steps))
    source = (..., *(slice(-step) if step > 0 else slice(-step, None) for step in steps))
    moved[target] = values[source]
    return moved


@cause.in_convolution(
    "Every window lies {step} of its place, as when the padding is on the wrong side.",
    step={step: _words(*step) for step in _STEPS},
)
def misplaced_windows(datapath: Datapath, step: tuple[int, int]) -> Array | None:
    if datapath.layer.flatten_axis is not None:
        return None
    x = _moved(datapath.padded(), (-step[0], -step[1])).filled(datapath.zero)
    return datapath.run(x=x, window=datapath.bare_window)


@cause.in_layer(
    "The map has moved {step}, and zeros have moved in.", step={step: _words(*step) for step in _STEPS}
)
def moved_map(site: Site, step: tuple[int, int]) -> Array | None:
    if site.output.ndim != 4 or min(site.output.shape[2:]) < 2:
        return None
    return _moved(site.output, step).filled(site.zero)


@cause.in_layer("The values come one beat {lag}.", lag={1: "late", -1: "early"})
def one_beat(site: Site, lag: int) -> Array:
    return _moved(site.output.ravel(), (lag,)).filled(site.zero).reshape(site.output.shape)


def _verdict(evidence: Evidence, prediction: Array, text: str) -> Finding | None:
    """What moved in may be anything, so enough of the error must lie elsewhere."""
    explained = np.count_nonzero(evidence.wrong & ~np.ma.getmaskarray(prediction))
    if explained < max(_LEAST_MOVED, evidence.wrong.sum() / 5):
        return None
    compared = np.ma.getdata(prediction)[evidence.wrong & ~np.ma.getmaskarray(prediction)]
    confidence = evidence.confidence_in(prediction) if compared.min() < compared.max() else None
    return confidence and cause.finding(text, confidence)


@cause.mark
def moved_by_pixels(evidence: Evidence) -> Finding | None:
    if evidence.output.ndim != 4 or evidence.is_only_rounding:
        return None
    channel = int(evidence.wrong[0].sum(axis=(1, 2)).argmax())
    right, found = evidence.expected[0, channel, :64, :64], evidence.actual[0, channel, :64, :64]
    steps = sorted(itertools.product(range(-3, 4), repeat=2), key=lambda step: abs(step[0]) + abs(step[1]))
    for step in steps[1:]:
        if abs(step[0]) < right.shape[0] and abs(step[1]) < right.shape[1]:
            moved = _moved(right, step)
            if evidence.resembles(moved.data, found)[~np.ma.getmaskarray(moved)].mean() > 0.9 and (
                finding := _verdict(
                    evidence, _moved(evidence.output, step), f"The map has moved {_words(*step)}."
                )
            ):
                return finding
    return None


@cause.mark
def moved_by_beats(evidence: Evidence) -> Finding | None:
    if np.count_nonzero(evidence.wrong) < _LEAST_MOVED:
        return None
    findings = []
    for order, words in stream_orders(evidence.output.ndim).items():
        right, found, wrong = (
            one.transpose(order) for one in (evidence.output, evidence.actual, evidence.wrong)
        )
        for lag in _lags(evidence, right.ravel(), found.ravel(), np.flatnonzero(wrong)):
            text = f"The values come {format_count(abs(lag), 'beat')} {'late' if lag > 0 else 'early'}{words}"
            for moved, ending in _delayed(right, lag, start=int(wrong.argmax())):
                prediction = moved.reshape(right.shape).transpose(np.argsort(order))
                if finding := _verdict(evidence, prediction, text + ending):
                    if finding.confidence == "confirmed":
                        return finding
                    findings.append(finding)
    return next(iter(findings), None)


def _delayed(right: Array, lag: int, start: int) -> Iterator[tuple[Array, str]]:
    """The whole stream, the stream from ``start`` on, and each plane by itself."""
    yield (stream := _moved(right.ravel(), (lag,))), ": check the pipeline's latency."
    slipped = stream.copy()
    slipped[: start + max(lag, 0)] = np.ma.masked
    slipped[:start] = right.ravel()[:start]
    yield slipped, f", from value {start:,} on."
    if right.ndim == 4:
        yield _moved(right.reshape(*right.shape[:2], -1), (lag,)), " in each plane."


def _lags(evidence: Evidence, right: Array, found: Array, wrong: Array) -> list[int]:
    """The distances at which some wrong values of the dump are found among the right ones."""
    reach = evidence.printing + (0 if evidence.in_codes else evidence.largest_noise)
    votes = np.zeros(2 * right.size, np.int8)
    for anchor in np.unique(wrong[np.linspace(0, len(wrong) - 1, _ANCHORS).astype(int)]):
        places = np.flatnonzero((right >= found[anchor] - reach) & (right <= found[anchor] + reach))
        votes[anchor - places + right.size] += 1
    lags = np.flatnonzero(votes >= _ANCHORS // 3)
    best = lags[np.lexsort((np.abs(lags - right.size), -votes[lags]))[:_MOST_LAGS]] - right.size
    sample = wrong[np.linspace(0, len(wrong) - 1, 256).astype(int)]
    return [
        int(lag)
        for lag in best
        if lag and evidence.resembles(found[sample], right.take(sample - lag, mode="clip")).mean() > 0.3
    ][:3]
