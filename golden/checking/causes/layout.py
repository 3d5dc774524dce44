"""``layout``: the right values in other places."""

import numpy as np

from ...dumps import Layout
from ...network import Action, Array
from ..diagnosis.cause import Cause
from ..diagnosis.evidence import Evidence
from ..replay.datapath import Datapath
from ..replay.site import Site
from ..result import Finding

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
)
def stored_otherwise(site: Site, layout: Layout) -> Array | None:
    # Padded layouts are large, and no later layer could read one.
    return None if site.is_input and layout.block > 1 else _stored(site.output, layout)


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


@cause.in_layer("The {axis} are in reverse order.", axis={1: "channels", 2: "rows", 3: "columns"})
def reversed_axis(site: Site, axis: int) -> Array | None:
    return None if site.is_input or site.output.ndim <= axis else np.flip(site.output, axis)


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


@cause.in_layer("The sources are joined in reverse order.", Action.CONCATENATE)
def reversed_route(site: Site) -> Array | None:
    is_join = len(site.inputs) > 1
    return site.operation.forward(*site.inputs[::-1]) if is_join else None


@cause.mark
def swapped_bytes(evidence: Evidence) -> Finding | None:
    found, right = evidence.reading.values[: evidence.common], evidence.expected.ravel()[: evidence.common]
    if evidence.is_only_rounding or (evidence.in_codes and not np.isfinite(found).all()):
        return None
    for dtype in (np.int16, np.int32) if evidence.in_codes else (np.float32,):
        restored = found.astype(dtype).byteswap()
        if evidence.resembles(restored, right).mean() > 0.99 and evidence.wrong.sum() >= _LEAST_MOVED:
            is_same = restored == right if evidence.in_codes else evidence.resembles(restored, right)
            text = "The bytes of each value are in reverse order (see --byte-order)."
            return cause.finding(text, "confirmed" if is_same.all() else "likely")
    return None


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
