"""``layout``: the right values in other places."""

import itertools
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from ...dumps import Layout
from ...dumps.layout import MAX_ROW
from ...network import Action, Array
from ..diagnosis.cause import Cause
from ..diagnosis.evidence import Evidence
from ..diagnosis.orders import StreamOrder
from ..replay.datapath import Datapath
from ..replay.fault import Fault
from ..replay.site import Site
from ..result import Finding
from ..solving.copies import copied_channels, copied_from
from ..solving.maps import format_map, is_one_swap, is_permutation, map_size, rule_of, sentence
from ..wording import format_list, format_numbered

cause = Cause("layout", moves_values=True)

_BLOCKS = (2, 4, 8, 16, 32, 64)
_LAYOUTS = {
    Layout("hwc"): "in HWC order, with channels fastest",
    Layout("cwh"): "with rows and columns swapped",
    **{Layout(order): f"in {order.upper()} order" for order in ("hcw", "whc", "wch")},
    **{
        Layout(order, block): f"with channels in interleaved blocks of {block}"
        for order in ("chw", "hcw")
        for block in _BLOCKS
    },
    **{
        Layout("hwc", block): f"in HWC order, with channels padded to a multiple of {block}"
        for block in _BLOCKS
    },
}
_LEAST_MOVED = 8


def _stored(values: Array, layout: Layout) -> Array | None:
    if values.ndim != 4 or (
        layout.block > 1 and layout.size(values.shape) == values.size and layout.order == "hwc"
    ):
        return None
    stored = layout.store(values)
    if stored.size == values.size:
        return stored.reshape(values.shape)
    return np.ma.masked_array(stored, ~layout.store(np.ones(values.shape, bool))).ravel()


@cause.in_layer(
    "The values lie {layout}",
    layout={key: f"{words} (see --layout {key})." for key, words in _LAYOUTS.items()},
    pads_with_zeros=(True, False),
)
def stored_otherwise(site: Site, layout: Layout, pads_with_zeros: bool) -> Array | None:
    # Padded layouts are large, and no later layer could read one.
    stored = None if site.is_input and layout.block > 1 else _stored(site.output, layout)
    if stored is None or not np.ma.isMaskedArray(stored):
        return stored if pads_with_zeros else None
    return np.ma.filled(stored, site.zero) if pads_with_zeros else stored


@cause.in_layer("The values lie in CHW order, but were taken for HWC (see --layout).")
def taken_for_hwc(site: Site) -> Array | None:
    output = site.output
    return Layout("hwc").load(output.ravel(), output.shape) if output.ndim == 4 else None


@cause.in_convolution(
    "The layer's input lies in {is_hwc[0]} order, but it is read as {is_hwc[1]}.",
    is_hwc={True: ("HWC", "CHW"), False: ("CHW", "HWC")},
)
def input_read_otherwise(datapath: Datapath, is_hwc: bool) -> Array:
    x = datapath.x
    return datapath.run(
        x=Layout("hwc").store(x).reshape(x.shape) if is_hwc else Layout("hwc").load(x.ravel(), x.shape)
    )


@cause.in_layer(
    "Each word of {lanes} values is in reverse order (see --byte-order and --lane-order).",
    lanes=(2, 4, 8, 16),
)
def reversed_lanes(site: Site, lanes: int) -> Array | None:
    output = site.output
    if site.is_input or output.size % lanes:
        return None
    return output.reshape(-1, lanes)[:, ::-1].reshape(output.shape)


@cause.in_layer("The layer arranges its output as another Darknet program does (see --dialect).")
def other_dialect(site: Site) -> Array | None:
    for name in ("reinterpreted", "cells_first"):
        if (choice := site.setting(name)) is not None:
            return site.with_setting(name, not choice).output.reshape(site.output.shape)
    return None


@cause.in_layer(
    "The upsampling repeats {axes}, and should repeat each pixel.",
    Action.UPSAMPLE,
    axes={(3,): "each whole row", (2,): "each whole column", (2, 3): "the whole map"},
)
def repeated_as_a_whole(site: Site, axes: tuple[int, ...]) -> Array:
    (x,), output = site.inputs, site.output
    for axis in axes:
        stride = output.shape[axis] // x.shape[axis]
        output = output.take(np.arange(output.shape[axis]) % x.shape[axis] * stride, axis)
    return output


@cause.solver
def any_order_along_an_axis(evidence: Evidence) -> Iterator[Fault]:
    for axis, noun in enumerate(("channel", "row", "column")[: evidence.output.ndim - 1], 1):
        sources = copied_channels(evidence) if axis == 1 else copied_from(evidence, axis)
        if sources is None or not is_permutation(sources):
            continue
        steps = set((sources - np.arange(len(sources))) % len(sources))
        if axis > 1 and len(steps) == 1:
            continue  # That is a moved map.
        if is_one_swap(sources):
            text = sentence(
                f"{format_numbered(noun, np.flatnonzero(sources != np.arange(len(sources))))} are swapped"
            )
        else:
            text = sentence(format_map(sources, noun, "hold{s} the values of"), rule_of(sources))
        yield cause.solved_output(text, evidence.site, evidence.output.take(sources, axis), map_size(sources))


@cause.solver
def swapped_bytes(evidence: Evidence) -> Iterator[Fault]:
    output, text = evidence.output, "The bytes of each value are in reverse order (see --byte-order)."
    for dtype in (
        () if evidence.is_only_rounding else (np.int16, np.int32) if evidence.in_codes else (np.float32,)
    ):
        yield cause.solved_output(text, evidence.site, output.astype(dtype).byteswap())


@cause.mark
def swapped_bytes_of_other_rounding(evidence: Evidence) -> Finding | None:
    found, right = evidence.reading.values[: evidence.common], evidence.expected.ravel()[: evidence.common]
    if evidence.in_codes or evidence.wrong.sum() < _LEAST_MOVED:
        return None
    is_swapped = evidence.resembles(found.astype(np.float32).byteswap(), right).mean() > 0.99
    return (
        cause.finding("The bytes of each value are in reverse order (see --byte-order).")
        if is_swapped
        else None
    )


@cause.solver
def another_layout_of_that_length(evidence: Evidence) -> Iterator[Fault]:
    """Every order, block and padded row that gives the file's length, read as the dump was."""
    output, source = evidence.output, evidence.reading.observed.source
    given, length = (source.storage.layout, source.found) if source else (Layout(), evidence.reading.size)
    if output.ndim != 4 or (given == Layout() and length == output.size):
        return
    for order, block in itertools.product(("chw", "hwc", "hcw", "cwh"), (1, *_BLOCKS)):
        row, rest = divmod(length * output.shape[3], Layout(order, block).size(output.shape))
        if (
            rest
            or not output.shape[3] <= row <= MAX_ROW
            or (block > 1 and order == "hwc" and output.shape[1] % block == 0)
        ):
            continue
        layout = Layout(order, block, 1 if row == output.shape[3] else row)
        stored: Any = np.ma.masked_array(
            layout.store(output), ~layout.store(np.ones(output.shape, bool))
        ).ravel()
        if given != Layout():
            stored = StreamOrder(given, output.shape).shaped(np.ma.resize(stored, given.size(output.shape)))
        flags = [f"--layout {Layout(order, block)}"] * (Layout(order, block) != replace(given, row=1))
        flags += [f"--row-length {row}"] * (layout.row > 1)
        words = [
            _LAYOUTS.get(Layout(order, block), "in CHW order"),
            *[f"with each row padded to {row} pixels"] * (layout.row > 1),
        ]
        if flags:
            text = f"The values are right, and lie {format_list(words)}. Give {' '.join(flags)}."
            for padding in (stored, *(stored.filled(zero) for zero in {0, evidence.site.zero})):
                yield cause.solved_output(text, evidence.site, padding, -1)


@cause.mark
def same_values(evidence: Evidence) -> Finding | None:
    if evidence.wrong.sum() < max(_LEAST_MOVED, evidence.output.size / 8):
        return None
    found, right = np.sort(evidence.actual, axis=None), np.sort(evidence.expected, axis=None)
    # Sorted codes of two unrelated maps can lie within one step of each other.
    is_same = found == right if evidence.in_codes else evidence.resembles(found, right)
    if not is_same.all() or evidence.error_rms < 100 * np.abs(found - right).mean():
        return None
    return cause.finding("The dump has the right values, in an order that is none of the usual ones.")
