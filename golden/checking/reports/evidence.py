"""Drawings of the evidence for a finding: kernels, the alignment of streams, and errors by bit."""

from typing import NamedTuple

import numpy as np
from matplotlib import colormaps, rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure as Canvas
from matplotlib.ticker import MaxNLocator

from ...network import Array
from ..figures import AlignmentFigure, BitFigure, Figure, KernelFigure
from .pictures import STYLE, svg

_WIDTH = 10.4
_RIGHT, _WRONG, _OTHER = "#37474f", "#c62828", "#1565c0"


class Drawing(NamedTuple):
    caption: str
    uri: str


def drawing(figure: Figure) -> Drawing:
    with rc_context(STYLE):
        canvas = Canvas(figsize=(_WIDTH, 2.4), layout="constrained")
        if isinstance(figure, KernelFigure):
            caption = _kernels(canvas, figure)
        elif isinstance(figure, AlignmentFigure):
            caption = _alignment(canvas.subplots(), figure)
        else:
            caption = _bits(canvas.subplots(), figure)
        return Drawing(caption, svg(canvas))


def _mosaic(kernels: Array) -> Array:
    """Filters down and channels across, with a gap after each kernel."""
    gap = int(kernels[0, 0].size > 1)
    spaced = np.pad(kernels, [(0, 0), (0, 0), (0, gap), (0, gap)], constant_values=np.nan)
    filters, _, rows, _ = spaced.shape
    mosaic = spaced.transpose(0, 2, 1, 3).reshape(filters * rows, -1)
    return mosaic[: len(mosaic) - gap, : mosaic.shape[1] - gap]


def _kernels(canvas: Canvas, figure: KernelFigure) -> str:
    used = "Solved from the dump" if figure.is_solved else "Used, by this explanation"
    panels = {"Right": figure.right, used: figure.used, "Difference": figure.used - figure.right}
    reach = max(float(np.abs(figure.right).max()), float(np.nanquantile(np.abs(figure.used), 0.98))) or 1
    height, width = _mosaic(figure.right).shape
    canvas.set_figheight(float(np.clip(0.9 + 0.29 * _WIDTH * height / width, 1.4, 3.6)))
    colours, all_axes = colormaps["RdBu_r"].with_extremes(bad="#37474f"), canvas.subplots(1, 3)
    for axes, (title, kernels) in zip(all_axes, panels.items(), strict=True):
        image = axes.imshow(_mosaic(kernels), colours, vmin=-reach, vmax=reach, interpolation="none")
        for axis, numbers, side in (
            (axes.yaxis, figure.filters, kernels.shape[2]),
            (axes.xaxis, figure.channels, kernels.shape[3]),
        ):
            places = np.arange(len(numbers)) * (side + (kernels[0, 0].size > 1)) + (side - 1) / 2
            step = -(-len(numbers) // 12)
            axis.set_ticks(places[::step], list(map(str, numbers[::step])))
        axes.set_title(title, loc="left")
        axes.set_xlabel("input channel")
    all_axes[0].set_ylabel("filter")
    canvas.colorbar(image, ax=all_axes, label="weight", shrink=0.9, aspect=12, pad=0.02)
    return "The right kernels of the first wrong filters, beside those that the hardware used."


def _alignment(axes: Axes, figure: AlignmentFigure) -> str:
    starts, ends, lags = figure.runs.T
    for is_late, colour, label in (
        (False, _RIGHT, "right values, in place"),
        (True, _WRONG, "right values, out of place"),
    ):
        if (chosen := (lags != 0) == is_late).any():
            axes.hlines(lags[chosen], starts[chosen], ends[chosen], colour, lw=3, label=label)
    axes.vlines(starts[1:], lags[:-1], lags[1:], "#90a4ae", lw=0.8)
    gaps = [
        (end, start - end)
        for end, start in zip([0, *ends], [*starts, figure.length], strict=True)
        if start > end
    ]
    if gaps:
        place = axes.get_xaxis_transform()
        axes.broken_barh(gaps, (0, 1), transform=place, color="#f0a830", lw=0.8, label="other values")
    margin = 0.25 * max(np.ptp([0, *lags]), 1)
    axes.set(
        xlim=(-0.005 * figure.length, 1.005 * figure.length),
        ylim=(min(0, *lags) - margin, max(0, *lags) + margin),
    )
    axes.set(xlabel=f"place in the dump {figure.order}", ylabel="values late")
    axes.yaxis.set_major_locator(MaxNLocator(6, integer=True))
    _finish(axes)
    return "How late the right values come. A step up is a repeat or a delay, and a step down is a loss."


def _bits(axes: Axes, figure: BitFigure) -> str:
    bits = np.arange(len(figure.wrongly_set))
    axes.bar(bits - 0.2, figure.wrongly_set, 0.4, color=_WRONG, label="1, and should be 0")
    axes.bar(bits + 0.2, figure.wrongly_clear, 0.4, color=_OTHER, label="0, and should be 1")
    axes.set(xticks=bits[:: -(-len(bits) // 32)], xlim=(len(bits) - 0.4, -0.6), xlabel="bit", ylabel="values")
    axes.yaxis.set_major_locator(MaxNLocator(5, integer=True))
    _finish(axes)
    return f"Errors by bit, in the {figure.values:,} wrong values."


def _finish(axes: Axes) -> None:
    axes.legend(frameon=False, ncols=3, loc="lower left", bbox_to_anchor=(0, 1))
    axes.spines[["top", "right"]].set_visible(False)
