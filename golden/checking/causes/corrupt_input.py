"""``corrupt-input``: the layer read something other than what the layer before it wrote."""

import math
from collections.abc import Iterator
from functools import partial

import numpy as np

from ...errors import format_count
from ...layers import MaxPool
from ...network import Array
from ..diagnosis.cause import Cause
from ..diagnosis.evidence import Evidence
from ..diagnosis.orders import StreamOrder, orders_of
from ..diagnosis.shape import shape_of
from ..diagnosis.sizes import choice_size
from ..replay.datapath import Datapath, IntegerDatapath
from ..replay.fault import Fault
from ..result import Finding
from ..solving.inputs import RunSearch, no_input_fits, reading_convolution, solved_input, suspect_pixels
from ..solving.kernels import solved_filters
from ..solving.sums import Inversion
from ..wording import format_list, format_numbered
from . import shifted, stream

cause = Cause("corrupt-input")

_LAGS = (1, 2, 4, 8, 16)
_MOST_NAMED = 3
_MOST_VALUES = 64
_LEAST_FILTERS = 3
_MOST_OF_A_MAP = 0.5


def _reading(x: Array, datapath: Datapath) -> Array:
    return datapath.run(x=x)


def _replacements(
    evidence: Evidence, inversion: Inversion, order: StreamOrder, x: Array
) -> Iterator[tuple[str, Array]]:
    zero = inversion.datapath.zero
    yield "zeros", np.full_like(x, zero)
    if zero:
        yield "the code 0", np.zeros_like(x)
    others = {
        f"the output of layer {layer.label}": values
        for layer, values in evidence.surroundings.earlier_tensors(inversion.site.name)
        if layer.name not in inversion.site.sources
    }
    own = {"the layer's own output, as when their buffers overlap": inversion.site.output}
    for words, values in (own | dict(list(others.items())[:1])).items():
        if (values.dtype.kind == "f") == (x.dtype.kind == "f") and values.ndim == len(order.shape):
            flat = StreamOrder(order.layout, values.shape).flat(values)[: x.size].astype(x.dtype)
            yield words, np.concatenate([flat, x[flat.size :]])


def _runs_in_words(runs: list[tuple[int, int]], order: StreamOrder, size: int) -> tuple[str, float]:
    spans = [
        f"from about value {start:,} on" if end == size else f"from about value {start:,} to {end - 1:,}"
        for start, end in runs[:_MOST_NAMED]
    ]
    spans += [f"in {format_count(len(runs) - _MOST_NAMED, 'more run')}"] * (len(runs) > _MOST_NAMED)
    cuts = sum((start > 0) + (end < size) for start, end in runs)
    return f"{format_list(spans)}, of {size:,}{order.words}", cuts * math.log2(size)


def _is_whole_channels(runs: list[tuple[int, int]], order: StreamOrder) -> bool:
    plane = math.prod(order.shape[2:])
    is_everything = runs == [(0, math.prod(order.shape))]
    return (is_everything or order.layout.order == "chw") and not any(
        cut % plane for run in runs for cut in run
    )


@cause.slow_solver
def replaced_runs(evidence: Evidence) -> Iterator[Fault]:
    inversion, solved = reading_convolution(evidence), solved_filters(evidence)
    if inversion is None or (solved and all(one.fits for one in solved)):
        return
    site = inversion.site
    for order in orders_of(site.operation.core_inputs(*site.inputs)[0].shape):
        search = RunSearch(inversion, order)
        for words, other in _replacements(evidence, inversion, order, search.x):
            if (runs := search.exact_runs(other)) and not _is_whole_channels(runs, order):
                where, size = _runs_in_words(runs, order, search.x.size)
                advice = " Look at the length of the transfer." * (
                    runs[-1][1] == search.x.size and not other.any()
                )
                text = f"In place of its input {where}, the layer read {words}.{advice}"
                yield cause.solved(
                    text, site, partial(_reading, search.read(other, runs)), size, changes_input=True
                )
        yield from _slips(evidence, search)


def _slips(evidence: Evidence, search: RunSearch) -> Iterator[Fault]:
    """Beats lost or repeated on the way in. If the layer before is not dumped, it is the first suspect."""
    site, x, order = search.inversion.site, search.x, search.order
    producer = evidence.segment.producer_of(site)
    if search.inversion.faulty[-1, :, -2:].mean() < _MOST_OF_A_MAP / 4:
        return
    for lag in (sign * size for size in _LAGS for sign in (1, -1) if size < x.size):
        other, sources = np.roll(x, lag), np.arange(x.size) - lag
        if not (runs := search.exact_runs(other, only_the_end=True)):
            continue
        start = 0 if runs[0][0] <= max(lag, 0) else runs[0][0]
        text = f"is {shifted.lateness(lag)}{order.words}" + f", from about value {start:,} on" * bool(start)
        for fill in (other, search.inversion.datapath.zero, x):
            filled = np.where((sources < 0) | (sources >= x.size), fill, other).astype(x.dtype)
            read, size = search.read(filled, [(start, x.size)]), 4 + math.log2(x.size) * bool(start)
            blamed = stream.cause if start else shifted.cause
            if producer and producer.output.size == read.size and producer.output.dtype == read.dtype:
                yield blamed.solved_output(
                    f"The stream {text}.", producer, read.reshape(producer.output.shape), size - 1
                )
            blamed = cause if start and not producer else blamed
            yield blamed.solved(
                f"The layer's input {text}.", site, partial(_reading, read), size, changes_input=True
            )


def _places_in_words(addresses: Array, shape: tuple[int, ...]) -> str:
    _, *axes = np.unravel_index(addresses, shape)
    nouns = zip(("channel", "row", "column"), axes, shape[1:], strict=True)
    return "; ".join(format_numbered(noun, np.unique(axis)) for noun, axis, side in nouns if side > 1)


@cause.slow_solver
def a_few_other_values(evidence: Evidence) -> Iterator[Fault]:
    solved, inversion = solved_input(evidence), reading_convolution(evidence)
    if solved is None or inversion is None or not solved.is_whole:
        return
    datapath = inversion.datapath
    x, is_integer = datapath.x.astype(np.float64), isinstance(datapath, IntegerDatapath)
    x.ravel()[solved.addresses] = np.rint(solved.values) if is_integer else solved.values
    is_changed = ~np.isclose(x, datapath.x, rtol=0, atol=1e-4 * np.abs(datapath.x).max() * (not is_integer))
    if 0 < (count := int(is_changed.sum())) <= _MOST_VALUES:
        where = _places_in_words(np.flatnonzero(is_changed), x.shape)
        text = f"The layer read {format_count(count, 'other input value')}, in {where}."
        size = (
            choice_size(count, x.size) + count * (datapath.layer.input_format.bits if is_integer else 16) + 8
        )
        read = np.where(is_changed, x, datapath.x).astype(np.int64 if is_integer else np.float32)
        yield cause.solved(text, inversion.site, partial(_reading, read), size, changes_input=True)


@cause.weak_mark
def another_input_in_a_patch(evidence: Evidence) -> Finding | None:
    solved, inversion = solved_input(evidence), reading_convolution(evidence)
    if (
        solved is None
        or inversion is None
        or (inversion.faulty.any(axis=1).mean() > 0.9 and not solved.is_sparse)
    ):
        return None
    suspects = suspect_pixels(inversion)
    addresses = (
        solved.addresses
        if solved.is_whole
        else np.flatnonzero(np.broadcast_to(suspects[:, None], inversion.datapath.x.shape))
    )
    text = (
        f"One change of the input, in {_places_in_words(addresses, inversion.datapath.x.shape)}, "
        "explains the errors of all filters there. "
        "Look for buffers that overlap, or for a read before the write has ended."
    )
    return cause.finding(text, suspects=evidence.labels)


@cause.weak_mark
def all_filters_in_one_place(evidence: Evidence) -> Finding | None:
    shape, inversion = shape_of(evidence), reading_convolution(evidence)
    if shape is None or inversion is None or len(inversion.faulty_filters) < _LEAST_FILTERS:
        return None
    is_wrong = inversion.faulty.any(axis=1)
    if shape.kind in ("channels", "lanes") or is_wrong.mean() > _MOST_OF_A_MAP + 0.25:
        return None
    is_in_most_filters = inversion.faulty.sum(axis=1)[is_wrong].mean() >= max(
        len(inversion.faulty_filters) / 4, 2
    )
    window = inversion.datapath.window
    if window.size == (1, 1):
        is_a_footprint = shape.kind != "lines" or not (shape.order and shape.order.is_stored)
    else:
        suspects = suspect_pixels(inversion)[:, None].astype(np.float32)
        is_a_footprint = (
            is_wrong & (MaxPool(window).reference(suspects)[:, 0] <= 0)
        ).sum() <= is_wrong.sum() / 10
    if not (is_in_most_filters and is_a_footprint) or no_input_fits(evidence):
        return None
    text = "All filters are wrong in the same pixels, as when the layer reads a wrong input there."
    return cause.finding(text, suspects=evidence.labels)
